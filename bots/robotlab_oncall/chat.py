"""/page and /oncall."""

import inspect
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from zoneinfo import ZoneInfo

from robotlab import Context, Refused, Transaction, UsageError, format_time, seconds, suggest
from robotlab_oncall import incidents, rights
from robotlab_oncall.alerting import alerts, archive, chat_services
from robotlab_oncall.alerting.payloads import Alert, Report
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.fields import find
from robotlab_oncall.incidents import Incident
from robotlab_oncall.scheduling import chat_cover, chat_schedules, rota
from robotlab_oncall.settings import Policy, Step
from robotlab_oncall.wording import one_line, span

_MOST_LISTED = 30
_LONGEST_TIMELINE = 100
_LONGEST_NOTE = 3_000
#: For an incident's alerts in one reply, in characters. One long alert may take the larger room.
_USUAL_ROOM, _MOST_ROOM = 8_000, 80_000
_LONGEST_SNOOZE = "1w"
_LONGEST_ARGUMENT = 500

#: A command that returns its mistake replies with it, and a page shows that as a refusal.
Reply = str | UsageError | Refused

_change = partial(bot.command, idempotent=True)
_look_up = partial(bot.command, idempotent=True, private=True)
#: These answer a page, hold pages back, or choose who is paged and who approves.
_for_people = partial(_change, agents=False)


def _check_page(user: str | None, target: str, text: str) -> None:
    _policy_for(target)


def _targets() -> list[str]:
    return [*settings().services, *settings().schedules]


@_change("page", check=_check_page, complete={"target": _targets})
async def page(ctx: Context, target: str, text: str) -> str:
    """Page a service, a schedule, a group or a person."""

    def open_incident(tx: Transaction) -> str:
        name, policy_name, policy, room = _policy_for(target)
        title = one_line(text, 200) or "Someone needs you"
        note = text if len(text) <= _LONGEST_NOTE else one_line(text, _LONGEST_NOTE)
        incident = incidents.new(
            tx,
            title=title,
            notes=[f"From {ctx.user or 'a program'}.", *[note] * (title != text)],
            is_abridged=note != text,
            service=name,
            source="chat",
            opened_by=ctx.user,
            policy_name=policy_name,
            policy=policy,
            room=room,
        )
        if incident.is_abridged:
            archive.add(tx, incident, title, {"from": ctx.user or "a program", "text": text})
        incidents.begin(tx, incident)
        reply = f"Opened incident {incident.number}" + (f", in the room {room}." if room else ".")
        if until := rota.held_until(tx, policy, tx.now):
            reply += f" Its policy pages nobody until {format_time(until)}."
            reply += f" To page now: /oncall escalate {incident.number}"
        return reply

    return await bot.transaction(open_incident)


def _policy_for(typed: str) -> tuple[str, str, Policy, str | None]:
    """What is paged, the policy's name, the policy and the room."""
    typed, chosen = typed.rstrip(":,"), settings()
    with suppress(UsageError):
        service = chosen.services[name := find("service", typed, chosen.services)]
        return name, service.policy, chosen.policies[service.policy], service.room or chosen.room
    for audience in (f"oncall:{typed}", f"oncall:{typed.lower()}", f"group:{typed}", typed):
        is_ours = audience.startswith(("oncall:", "group:")) or ":" not in audience
        if is_ours and audience != "anyone" and exists(audience):
            policy = Policy(steps=[Step(to=[audience])], repeat=2)
            return audience.removeprefix("@"), "of /page", policy, chosen.room
    raise UsageError(
        f"{typed[:100]!r} is no service, schedule, group or person. "
        + suggest(typed, [*chosen.services, *chosen.schedules])
    )


def _check_oncall(user: str | None, action: str = "who", details: str = "") -> None:
    if action.lower() not in _ACTIONS:
        raise UsageError(f"There is no action {action[:40]!r}. {suggest(action, _ACTIONS)}")


@_look_up("oncall", check=_check_oncall, agents=False)  # It takes any action, `ack` too.
async def oncall(ctx: Context, action: str = "who", details: str = "") -> Reply:
    """Who is on call, shifts, overrides and incidents. See /oncall help."""
    # As on a command line, each parameter takes one word, and the last one the rest.
    command = _ACTIONS[action.lower()]
    wanted = len(inspect.getfullargspec(command).args) - 1
    words = details.split(maxsplit=wanted - 1) + [""] * wanted
    return await command(ctx, *words[:wanted])


@_look_up("oncall who", complete={"schedule": lambda: settings().schedules})
async def who(ctx: Context, schedule: str = "", time: str = "") -> Reply:
    """Who is on call, why, until when, and who is next."""
    return await _execute(ctx, chat_schedules.who, schedule, time)


@_look_up("oncall shifts")
async def shifts(ctx: Context, person: str = "") -> Reply:
    """The next ten shifts of a person or a schedule."""
    return await _execute(ctx, chat_schedules.next_shifts, person)


@_look_up("oncall calendar", agents=False)  # It ends the earlier address.
async def calendar(ctx: Context) -> Reply:
    """Get the address of your calendar."""
    return await _execute(ctx, chat_schedules.calendar)


@_for_people("oncall override", complete={"schedule": lambda: settings().schedules})
async def override(
    ctx: Context, person: str, period: str, *, schedule: str = "", zone: str = ""
) -> Reply:
    """Put someone on call: [schedule] <person> [from TIME] <until TIME | for 2h>."""
    return await _execute(ctx, chat_schedules.add_override, person, period, schedule, zone=zone)


@_look_up("oncall overrides")
async def overrides(ctx: Context) -> Reply:
    """List the current and coming overrides."""
    return await _execute(ctx, chat_schedules.list_overrides)


@_for_people("oncall remove")
async def remove(ctx: Context, override: str) -> Reply:
    """Remove an override, by its number."""
    return await _execute(ctx, chat_schedules.remove_override, override)


@_change("oncall cover", private=True)  # It lists too, and a note is for those who are asked.
async def cover(
    ctx: Context, period: str = "", *, schedule: str = "", note: str = "", zone: str = ""
) -> Reply:
    """Ask others to take your shifts: "next", or a period. Or list requests, or "withdraw 3"."""
    return await _execute(ctx, chat_cover.arrange_cover, period, schedule, note, zone=zone)


# It lists too. The services' rooms are told of each change.
@_for_people("oncall maintenance", private=True, complete={"service": lambda: settings().services})
async def maintenance(
    ctx: Context, service: str = "", period: str = "", *, reason: str = "", zone: str = ""
) -> Reply:
    """Hold a service's pages, as in "checkout for 2h: upgrade". Or list windows, or "end 3"."""
    return await _execute(
        ctx, chat_services.arrange_maintenance, service, period, reason, zone=zone
    )


@_look_up("oncall heartbeats")
async def heartbeats(ctx: Context) -> Reply:
    """When each job was last heard."""
    return await _execute(ctx, chat_services.list_heartbeats)


@_look_up("oncall incidents")
async def list_incidents(ctx: Context) -> Reply:
    """List the open incidents."""
    return await _execute(ctx, _list_incidents)


@_look_up("oncall incident")
async def show_incident(ctx: Context, number: str) -> Reply:
    """Show an incident's timeline. Add "from 1" for its alerts in full."""
    return await _execute(ctx, _show_incident, number)


@_for_people("oncall ack")
async def ack(ctx: Context, number: str) -> Reply:
    """Take an incident."""
    return await _execute(ctx, partial(_act, incidents.acknowledge), number)


@_for_people("oncall resolve")
async def resolve(ctx: Context, number: str) -> Reply:
    """Resolve an incident."""
    return await _execute(ctx, partial(_act, incidents.resolve), number)


@_for_people("oncall escalate")
async def escalate(ctx: Context, number: str) -> Reply:
    """Page an incident's next step now."""
    return await _execute(ctx, partial(_act, incidents.escalate), number)


@_for_people("oncall snooze")
async def snooze(ctx: Context, number: str, duration: str = "") -> Reply:
    """Pause an incident's pages, for a time such as 30m."""
    return await _execute(ctx, _snooze, number, duration)


@_change("oncall test", complete={"service": lambda: settings().services})
async def raise_sample(ctx: Context, service: str = "") -> Reply:
    """Raise a sample alert, which pages for real."""
    return await _execute(ctx, _test, service)


async def _execute(
    ctx: Context, work: Callable[..., str], *arguments: str, zone: str = ""
) -> Reply:
    """Work that takes a period reads that in `zone`, if it is given one."""
    tidy = [" ".join(one[:_LONGEST_ARGUMENT].split()) for one in arguments]
    try:
        if zone:
            work = partial(work, zone=_zone(zone))
        return await bot.transaction(lambda tx: work(tx, ctx.user, *tidy))
    except (UsageError, Refused) as mistake:
        return mistake


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f'{name[:60]!r} is no time zone. Write it like "Europe/Berlin".') from None


def _list_incidents(tx: Transaction, user: str | None) -> str:
    found = incidents.still_open(tx, _MOST_LISTED + 1)
    lines = [f"{one.heading} [{_state(tx, one)}]" for one in found[:_MOST_LISTED]]
    if len(found) > _MOST_LISTED:
        lines.append("…and older ones.")
    return "\n".join(lines) or "No incident is open."


def _show_incident(tx: Transaction, user: str | None, text: str) -> str:
    text, _, start = text.lower().partition(" from ")
    incident = _incident(tx, text)
    if start:
        if not (start.isdecimal() and 1 <= int(start) <= incident.archived):
            raise UsageError(f"Incident {incident.number} has no entry {start[:40]!r}.")
        return _whole_alerts(tx, incident, int(start))
    entries = [f"{format_time(at)}  {what}" for at, what in incidents.timeline(tx, incident)]
    if len(entries) > _LONGEST_TIMELINE:
        entries[1:-_LONGEST_TIMELINE] = ["…"]
    heading = f"{incident.heading} [{_state(tx, incident)}]"
    whole = _whole_alerts(tx, incident, 1) if incident.is_abridged else ""
    lines = incident.alert_lines if whole else [incident.detail]
    return "\n".join(filter(None, [heading, incident.times, *lines, *entries, whole]))


def _whole_alerts(tx: Transaction, incident: Incident, start: int) -> str:
    entries, lines = archive.load(tx, incident, start, _MOST_LISTED, _USUAL_ROOM), []
    for entry in entries:
        lines += ["", f"{entry.number} of {incident.archived}. {entry.title}"]
        lines += [f"{label}: {text}" for label, text in entry.fields]
    if len(text := "\n".join(lines[1:])) > _MOST_ROOM:
        text = f"{text[:_MOST_ROOM]}…\nThe rest of this one is under Incidents in the console."
    if entries and (following := entries[-1].number + 1) <= incident.archived:
        text += f"\n\nFor more: /oncall incident {incident.number} from {following}"
    return text


def _act(
    change: Callable[[Transaction, Incident, str | None], None],
    tx: Transaction,
    user: str | None,
    number: str,
) -> str:
    incident = _incident(tx, number)
    if incident.status == "resolved":
        raise Refused(f"Incident {incident.number} is resolved already.")
    if not rights.may_act(tx, user, incident):
        raise Refused(f"Incident {incident.number} is for the people in its policy to act on.")
    change(tx, incident, user)
    return f"Incident {incident.number} is now {incident.status}."


def _snooze(tx: Transaction, user: str | None, number: str, typed: str) -> str:
    typed = typed.removeprefix("for ")
    duration = seconds(typed) if typed else settings().snooze[0]
    if typed.isdigit() or not 60 <= duration <= seconds(_LONGEST_SNOOZE):
        raise UsageError(f'Snooze for 1m to {_LONGEST_SNOOZE}, with a unit: "30m" or "4h".')
    return _act(partial(incidents.snooze, seconds=duration), tx, user, number)


def _test(tx: Transaction, user: str | None, text: str) -> str:
    services = settings().services
    service = next(iter(services)) if len(services) == 1 and not text else text
    if not service:
        raise UsageError(f"Name the service. {suggest(service, services)}")
    alert = Alert(
        id=f"{tx.now.timestamp()}",
        labels={"alertname": "TestAlert", "severity": "critical", "instance": "sample-1"},
        summary=f"a sample alert from {user or 'a program'}, and nothing is wrong",
    )
    alert = replace(alert, body={"summary": alert.summary, "labels": alert.labels})
    report = Report("test", "test", alerts=[alert])
    number = alerts.receive(tx, find("service", service, services), report)
    return f"Raised a sample alert, which pages for real: incident {number}."


def _incident(tx: Transaction, typed: str) -> Incident:
    if not (match := re.fullmatch(r"(?:incident )?#?([0-9]{1,9})\.?", typed, re.IGNORECASE)):
        raise UsageError("Give the incident's number. /oncall incidents lists the open ones.")
    return incidents.load(tx, int(match[1]))


def _state(tx: Transaction, incident: Incident) -> str:
    if incident.status == "resolved":
        return incident.status
    owner = f" by {incident.owner}" if incident.owner else ""
    return f"{incident.status}{owner}, open for {span(tx.now.timestamp() - incident.opened_at)}"


_ACTIONS: dict[str, Callable[..., Awaitable[Reply]]] = {
    "who": who,
    "shifts": shifts,
    "calendar": calendar,
    "override": override,
    "overrides": overrides,
    "remove": remove,
    "cover": cover,
    "maintenance": maintenance,
    "heartbeats": heartbeats,
    "incidents": list_incidents,
    "incident": show_incident,
    "ack": ack,
    "resolve": resolve,
    "escalate": escalate,
    "snooze": snooze,
    "test": raise_sample,
}
