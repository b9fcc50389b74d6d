"""The on-call bot on the real platform, behind the real HTTP server, and alerts to send it."""

import asyncio
import copy
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from unittest import mock

import aiohttp

from robotlab.testing import FakeClock, Lab
from robotlab.web.server import Server
from robotlab_oncall import bot, incidents

KEY = "0123456789abcdef0123456789abcdef"
PEOPLE = ("ana", "ben", "chi", "dee", "eve")
MONDAY = datetime(2027, 1, 4, 9, tzinfo=UTC)

_TABLE = {
    "room": "ops",
    "schedules": {
        "primary": {
            "timezone": "Europe/Berlin",
            "rotation": ["ana", "ben"],
            "start": datetime(2027, 1, 4, 9),
            "every": "1w",
        }
    },
    "policies": {
        "default": {
            "steps": [
                {"to": "oncall:primary", "wait": "5m"},
                {"to": "chi", "wait": "10m"},
                {"to": "dee", "wait": "15m"},
            ],
            "fallback_room": "fallback",
        }
    },
    "services": {"checkout": {"policy": "default", "key": KEY}},
}


def table(**changes):
    """The [oncall] table. `policies__default__repeat=1` sets a nested key, and None removes one."""
    result = copy.deepcopy(_TABLE)
    for path, value in changes.items():
        *parents, last = path.split("__")
        place = result
        for parent in parents:
            place = place.setdefault(parent, {})
        if value is None:
            del place[last]
        else:
            place[last] = value
    return result


def alert(instance="web1", status="firing", starts="2027-01-04T08:59:00.123456789Z", **labels):
    return {
        "status": status,
        "labels": {"alertname": "SlowPayments", "instance": instance, "severity": "critical"}
        | labels,
        "annotations": {"summary": "Payments take over 2 s"},
        "startsAt": starts,
        "endsAt": "0001-01-01T00:00:00Z" if status == "firing" else "2027-01-04T09:30:00Z",
        "generatorURL": "",
        "fingerprint": instance.encode().hex().zfill(16),
    }


def webhook(*alerts, group="payments", **more):
    alerts = list(alerts or [alert()])
    return {
        "version": "4",
        "receiver": "robotlab",
        "status": "firing" if any(a["status"] == "firing" for a in alerts) else "resolved",
        "groupKey": f'{{}}:{{team="{group}"}}',
        "truncatedAlerts": 0,
        "groupLabels": {"team": group},
        "commonLabels": {},
        "commonAnnotations": {},
        "externalURL": "http://alertmanager.example:9093",
        "alerts": alerts,
    } | more


def event(action="trigger", dedup_key="disk", **payload):
    body = {"routing_key": KEY, "event_action": action, "dedup_key": dedup_key}
    if action == "trigger":
        body["payload"] = {"summary": "Disk full", "source": "db1", "severity": "error"} | payload
    return {key: value for key, value in body.items() if value is not None}


class Desk:
    def __init__(self, lab, url, session):
        self.lab, self.url, self.session = lab, url, session
        self.ops, self.fallback = lab.room("ops"), lab.room("fallback")

    async def post(self, path, body=None, *, key=KEY, settle=True, **options):
        """Gives the status and the JSON reply."""
        options.setdefault("headers", {"Authorization": f"Bearer {key}"} if key else {})
        async with self.session.post(self.url + path, json=body, **options) as response:
            result = response.status, await response.json()
        if settle:
            await self.lab.settle()
        return result

    async def send(self, *alerts, settle=True, **more):
        """As Alertmanager. Gives the incident's number."""
        body = webhook(*alerts, **more)
        status, reply = await self.post("/alerts/alertmanager", body, settle=settle)
        assert status == 200, reply
        return reply["incident"]

    async def enqueue(self, *args, **payload):
        status, reply = await self.post("/v2/enqueue", event(*args, **payload), key=None)
        assert status == 202, reply
        return reply

    @asynccontextmanager
    async def paused_in(self, request):
        """Its server stops short of the commit. In the block, 10 s later, another one serves."""
        paused, woken = asyncio.Event(), asyncio.Event()

        async def pause_first(work):
            paused.set()
            await woken.wait()
            return await bot.transaction(work)

        with mock.patch.object(bot, "transaction", pause_first):
            late = asyncio.create_task(request)
            await paused.wait()
        await self.lab.advance("10s")
        yield late
        woken.set()
        await late

    async def command(self, by, line):
        """Gives the reply, whether private or in the command's thread."""
        thread = await self.lab.command(by, line)
        return thread.reply or thread.last

    async def incident(self, number=1):
        return await bot.read(lambda tx: incidents.load(tx, number))

    async def status(self, number=1):
        return (await self.incident(number)).status

    async def open_numbers(self):
        return sorted(one.number for one in await bot.read(incidents.still_open))

    def pages(self):
        """Each direct page as ("09:05", "chi"), in UTC."""
        return [
            (f"{datetime.fromtimestamp(m.at, UTC):%H:%M}", m.place.channel[1:])
            for m in self.lab.chat.messages
            if m.place.direct and m.sender is None and is_page(m.text)
        ]

    def paged(self):
        return [person for _, person in self.pages()]

    def threads(self):
        return {message.place.thread for message in self.ops.messages}


def is_page(text):
    return "Incident" in text and not any(
        words in text for words in ("pages again at", "You are o", "Nobody has", "is resolved")
    )


@asynccontextmanager
async def serving(lab):
    async with (
        Server(("127.0.0.1", 0), lab.platform.routes()) as server,
        aiohttp.ClientSession() as session,
    ):
        yield Desk(lab, server.url, session)


@asynccontextmanager
async def desk_with(*bots, start=MONDAY, model=None, oncall=None, people=PEOPLE, **changes):
    """A test that keeps `oncall` can change it, and the next restart reads the change."""
    rooms = {name: f"local:{name}" for name in ("ops", "fallback", "quiet")}
    lab = Lab(
        bot,
        *bots,
        people=people,
        groups={"leads": ["chi", "dee"]},
        config={"rooms": rooms, "oncall": oncall or table(**changes)},
        clock=FakeClock(start),
        model=model,
    )
    async with lab, serving(lab) as desk:
        yield desk
