"""Jobs that call us regularly. One that goes quiet raises an alert of its service."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from aiohttp import web

from robotlab import StoreError, Transaction, UsageError, format_time
from robotlab.connector import backoff
from robotlab_oncall import incidents
from robotlab_oncall.alerting import alerts, uptime
from robotlab_oncall.alerting.intake import offered_key
from robotlab_oncall.alerting.payloads import Alert, Report
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.fields import find
from robotlab_oncall.settings import InboundHeartbeat
from robotlab_oncall.wording import span

log = logging.getLogger("robotlab.oncall")

_PREFIX = "heartbeat/"
#: The seconds between two looks. An outage that fits between them goes unnoticed.
_SHORTEST_DELAY, _LONGEST_DELAY = 30.0, 900.0
#: Or a daily deploy at the hour of a daily job would hide its silence for good.
_MOST_EXCUSES = 2
#: By key, the tasks that store what this process heard while the database was failing.
_storing: dict[str, asyncio.Task[None]] = {}


@dataclass
class State:
    """Times are Unix seconds."""

    #: When it was last heard, or else first configured.
    origin: float
    #: When the present wait for it began.
    since: float
    was_heard: bool = False
    #: How often an outage of ours has begun that wait again.
    excuses: int = 0
    #: That of its silence.
    incident: int | None = None


def states(tx: Transaction) -> list[tuple[str, str, InboundHeartbeat, State]]:
    """Each heartbeat's service, name, settings and state."""
    now, stored = tx.now.timestamp(), tx.records.list(_PREFIX)
    new = {"origin": now, "since": now}
    return [
        (service, name, heartbeat, State(**stored.get(_key(service, name), new)))
        for service, chosen in settings().services.items()
        for name, heartbeat in chosen.heartbeats.items()
    ]


@bot.route("GET", "/heartbeats/{name}")
@bot.route("POST", "/heartbeats/{name}")
async def beat(request: web.Request) -> web.Response:
    received = bot.now().timestamp()
    if (service := settings().service_with(offered_key(request))) is None:
        raise web.HTTPUnauthorized(
            text="Send the key of the heartbeat's service as a bearer token.\n",
            headers={"WWW-Authenticate": "Bearer"},
        )
    try:
        known = settings().services[service].heartbeats
        name = find("heartbeat", request.match_info["name"], known)
    except UsageError as error:
        text = f"{error} This is the key of the service {service}.\n"
        raise web.HTTPNotFound(text=text) from None
    key, good_until = _key(service, name), received + known[name].limit
    try:
        await bot.transaction(lambda tx: _hear(tx, key, good_until))
    except StoreError as error:
        log.error("A heartbeat of %s was not stored. %s", service, error)
        if key not in _storing:
            _storing[key] = asyncio.create_task(_store_later(key, good_until))
        raise web.HTTPServiceUnavailable(text="It could not be stored. Send it again.\n") from None
    return web.Response(text="OK\n", headers={"Cache-Control": "no-store"})


@bot.repeat
async def listen() -> float:
    return await bot.transaction(_look)


async def _store_later(key: str, good_until: float) -> None:
    """Its sender may not call again, and `listen` may be another process's work.

    A failure that lasts longer than this makes `listen` late, and so counts as an outage.
    """
    waited, failures = 0.0, 1
    try:
        while waited < 2 * _LONGEST_DELAY:
            await asyncio.sleep(delay := backoff(failures, first=0.25, longest=5))
            with suppress(StoreError):
                return await bot.transaction(lambda tx: _hear(tx, key, good_until))
            waited, failures = waited + delay, failures + 1
    finally:
        del _storing[key]


def _hear(tx: Transaction, key: str, good_until: float) -> None:
    now = tx.now.timestamp()
    if now >= good_until and tx.records.get(key, {}).get("incident"):
        return  # It was held up, as in a paused server, and says nothing of the silence since.
    _resolve(tx, key, "its heartbeat was heard again")
    tx.records.put(key, vars(State(origin=now, since=now, was_heard=True)))


def _resolve(tx: Transaction, key: str, why: str) -> None:
    number = tx.records.get(key, {}).get("incident")
    if number and incidents.is_open(tx, number):
        incidents.resolve(tx, incidents.load(tx, number), None, why)


def _look(tx: Transaction) -> float:
    """Returns the seconds until the next look."""
    now, outage, delay = tx.now.timestamp(), uptime.unrecorded_outage(tx), _delay_for_alerts(tx)
    stored = tx.records.list(_PREFIX)
    for service, name, heartbeat, state in states(tx):
        if outage and _may_have_missed(heartbeat, state, outage):
            state.since, state.excuses = now, state.excuses + 1
        # It is reported again after each period, as other senders repeat what is still firing.
        if state.since + heartbeat.limit <= now:
            state.since = now
            state.incident = alerts.receive(tx, service, _report(service, name, heartbeat, state))
        if stored.pop(_key(service, name), None) != vars(state):
            tx.records.put(_key(service, name), vars(state))
        often = min(max(heartbeat.leeway / 2, _SHORTEST_DELAY), _LONGEST_DELAY)
        delay = min(delay, often, state.since + heartbeat.limit - now)
    for key in stored:
        _resolve(tx, key, "its heartbeat is no longer in the configuration")
        tx.records.delete(key)
    uptime.record(tx, delay)
    return delay


def _delay_for_alerts(tx: Transaction) -> float:
    """`stale_after` needs to know of outages too, but only once an incident is open."""
    silence = min((one.stale_after for one in settings().services.values()), default=86_400.0)
    is_needed = tx.records.list("open/", limit=1)
    return max(min(silence / 10, _LONGEST_DELAY) if is_needed else silence / 2, _SHORTEST_DELAY)


def _may_have_missed(heartbeat: InboundHeartbeat, state: State, outage: uptime.Outage) -> bool:
    """A short restart at another hour than the job's must not put off its alarm."""
    length, every, leeway = outage.end - outage.start, heartbeat.every, heartbeat.leeway
    periods = max(ceil((outage.start - leeway - state.origin) / every), 1)
    was_due = state.origin + periods * every <= outage.end + leeway
    return length >= every or (state.excuses < _MOST_EXCUSES and (was_due or length > leeway))


def _report(service: str, name: str, heartbeat: InboundHeartbeat, state: State) -> Report:
    silence = "has gone quiet" if state.was_heard else "has never been heard"
    last = "last heard" if state.was_heard else "first expected"
    at = format_time(state.origin, settings().zone_of_service(service))
    note = f"It is due every {span(heartbeat.every)}, and was {last} {at}."
    labels = {"heartbeat": name, "severity": heartbeat.severity}
    summary = f"The heartbeat {name} {silence}"
    body = {"summary": summary, "description": note, "labels": labels}
    alert = Alert(name, labels, summary, notes=[("description", note)], body=body)
    return Report("heartbeat", name, alerts=[alert])


def _key(service: str, name: str) -> str:
    return f"{_PREFIX}{service}/{name}"
