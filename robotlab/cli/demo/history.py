"""A month of sample incidents for the console, lived through by the real bot on a fake clock."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from typing import Any

import aiohttp

from robotlab.cli.demo import settings
from robotlab.config import Config
from robotlab.connector.phones import CALL, SMS
from robotlab.platform import Platform
from robotlab.testing.chat import MemoryChat
from robotlab.testing.clock import FakeClock
from robotlab.testing.phones import MemoryPhones
from robotlab.web.server import Server

_ALERTS = {
    "checkout": ["Payments take over 2 s", "Card declines are up", "Basket errors over 5%"],
    "search": ["The index is 20 minutes behind", "Queries time out"],
    "database": ["Disk is 90% full", "A replica is lagging"],
}
#: Days ago, the hour in UTC, the service, and the seconds to acknowledge and then to resolve.
_PAST = [
    (27, 14, "checkout", 45, 900),
    (25, 2, "database", 200, 2700),
    (22, 10, "search", 30, 480),
    (22, 16, "checkout", 50, 1260),
    (18, 3, "checkout", 340, 1800),
    (15, 11, "search", 40, 600),
    (12, 1, "checkout", 130, 2100),
    (12, 4, "database", 250, 3000),
    (12, 13, "checkout", 25, 420),
    (9, 15, "search", 55, 780),
    (6, 23, "checkout", 95, 1500),
    (4, 9, "database", 35, 1140),
    (4, 12, "checkout", 20, 360),
    (2, 17, "search", 50, 960),
]


async def make(folder: Path) -> None:
    """It ends with an incident that is paging, and that the assistant has looked into."""
    now = datetime.now(UTC)
    today = now.replace(hour=0, minute=7, second=0)
    clock = FakeClock(today - timedelta(days=_PAST[0][0]))
    titles = {service: cycle(own) for service, own in _ALERTS.items()}

    async def skip_to(moment: datetime) -> None:
        await clock.advance(moment.timestamp() - clock.now(), lambda: asyncio.sleep(0))

    async with _platform(settings.config(folder, web=True, assistant=None), clock) as platform:
        for days, hour, service, to_acknowledge, to_resolve in _PAST:
            await skip_to(today + timedelta(days=-days, hours=hour))
            await _alert(platform, service, next(titles[service]))
            for wait, answer in ((to_acknowledge, "ack"), (to_resolve, "resolve")):
                await clock.advance(wait, platform.idle)
                [question] = await platform.questions()
                await platform.answer(question.id, answer, by=question.asked[-1])
        await platform.idle()

    await skip_to(now - timedelta(seconds=70))
    config = settings.config(folder, web=True, assistant="simulated")
    async with _platform(config, clock) as platform:
        for by, line in _plans(now):
            await platform.start("oncall", line, by=by)
            await platform.idle()
        await _alert(platform, "checkout", _ALERTS["checkout"][0])
        await clock.advance(65, platform.idle)


def _plans(now: datetime) -> list[tuple[str, str]]:
    def days(first: int, last: int) -> str:
        start, end = (now + timedelta(days=n) for n in (first, last))
        return f"from {start:%Y-%m-%d} 09:00 until {end:%Y-%m-%d} 09:00"

    return [
        ("chi", f"override primary chi {days(2, 4)}"),
        ("ben", f"override primary ben {days(17, 18)}"),
        ("chi", f"cover secondary {days(16, 38)}: (sample) I am at a conference"),
        ("ben", f"maintenance database {days(5, 6)}: (sample) a version upgrade"),
    ]


def _platform(config: Config, clock: FakeClock) -> Platform:
    connectors = [MemoryChat(clock), MemoryPhones(clock, (SMS, CALL))]
    return Platform(config, connectors=connectors, clock=clock)


async def _alert(platform: Platform, service: str, title: str) -> None:
    """As a monitor would send it."""
    details = {"description": "This is sample data, and nothing is wrong."}
    details["runbook_url"] = f"https://runbooks.example/{service}"
    payload = {"summary": f"{title} (sample)", "source": f"{service}-1", "severity": "critical"}
    event: dict[str, Any] = {"routing_key": settings.KEYS[service], "event_action": "trigger"}
    event["payload"] = payload | {"custom_details": details}
    async with (
        Server(("127.0.0.1", 0), platform.routes()) as server,
        aiohttp.ClientSession(raise_for_status=True) as session,
        session.post(f"{server.url}/v2/enqueue", json=event),
    ):
        await platform.idle()
