"""`robotlab oncall who` and `robotlab oncall rehearse`."""

from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from math import inf
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from robotlab import Transaction, UsageError
from robotlab_oncall import paging
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.fields import find
from robotlab_oncall.scheduling import rota
from robotlab_oncall.scheduling.ical import refreshing
from robotlab_oncall.scheduling.walltime import exact_instant
from robotlab_oncall.wording import names, span, when

At = Annotated[
    str,
    typer.Option(metavar="TIME", help='Such as 2027-10-31T00:57Z or "Monday 9:00".'),
]


@bot.cli("who", needs_secrets=False)
async def who(
    schedule: Annotated[str | None, typer.Argument(help="By default, every one.")] = None,
    at: At = "now",
) -> tuple[str, Any]:
    """Show who is on call, why, and until when."""
    schedules = settings().schedules
    if schedule is not None:
        name = find("schedule", schedule.removeprefix("oncall:"), schedules)
        await _read_calendars([name], at)
        return await bot.read(lambda tx: _who(tx, name, at))
    await _read_calendars(list(schedules), at)
    found = await bot.read(lambda tx: [_who(tx, name, at) for name in schedules])
    text = "\n".join(line for line, _ in found)
    return text or "There is no schedule. Add one under [oncall.schedules].", [f for _, f in found]


async def _read_calendars(schedules: list[str], at: str) -> None:
    """A calendar of which nothing is known is an error, since "nobody" would be a guess."""
    if not (calendars := [name for name in schedules if settings().schedules[name].ical]):
        return
    moment = await bot.read(lambda tx: _moment(tx, at, settings().schedules[calendars[0]].timezone))
    problems = "\n".join(await refreshing.read_now(calendars, moment))
    for name in calendars:
        calendar = settings().schedules[name].calendar
        if not (calendar and calendar.covers(moment)):
            raise UsageError(problems)
    if problems:
        typer.echo(problems, err=True)


def _who(tx: Transaction, name: str, at: str) -> tuple[str, Any]:
    moment = _moment(tx, at, settings().schedules[name].timezone)
    duty, change = rota.duty(tx.records, name, moment), rota.next_change(tx, name, moment)
    return rota.describe(tx, name, moment), {
        "schedule": name,
        "at": _utc(moment),
        "people": duty.people,
        "why": duty.why or None,
        "until": _utc(change.start) if change else None,
        "next": change.duty.people if change else None,
    }


@bot.cli("rehearse", needs_secrets=False)
async def rehearse(policy: str, at: At = "now") -> tuple[str, Any]:
    """Show who would be paged, when and why, if nobody answered."""
    policy = find("policy", policy, settings().policies)
    chosen = settings().policies[policy]
    schedules = settings().schedules
    zone = settings().zone_of_policy(chosen)
    used = [*map(_schedule_in, chosen.audience), chosen.hold_for]
    await _read_calendars([name for name in schedules if name in used], at)

    def look(tx: Transaction) -> tuple[str, Any]:
        start, steps = _moment(tx, at, zone), paging.all_steps(chosen, paging.next_turn(tx, policy))
        lines, pages = [], []

        def note(moment: datetime, text: str) -> None:
            there = moment.astimezone(zone)
            local = "" if there.tzname() == "UTC" else f" ({there:%H:%M %Z})"
            lines.append(f"{when(moment)}{local}  {text}")

        if chosen.delay:
            note(start, f"delayed for {span(chosen.delay)}")
            start += timedelta(seconds=chosen.delay)
        if until := rota.held_until(tx, chosen, start):
            note(start, f"held, until {chosen.hold_for} has someone on call")
        played = tx.rehearse(steps, at=until or start)
        end = played[-1].at if played and played[-1].step is None else None
        for page in played:
            if page.step is None:
                room = chosen.fallback_room
                note(page.at, "nobody is left" + (f": the room {room} is told" if room else ""))
                continue
            passes, step = divmod(page.step - 1, len(chosen.steps))
            why = ", ".join(_why(tx, name, page.at) for name in steps[page.step - 1][0])
            place = f"step {step + 1}" + (f" of pass {passes + 1}" if passes else "")
            note(
                page.at, f"{names(page.people)}: {place}, {why}{'' if page.people else ': skipped'}"
            )
            ladders = {person: rungs for person in page.people if (rungs := tx.ladder(person))}
            left = (end - page.at).total_seconds() if end else inf
            for name, rungs in ladders.items():
                shown = (f"{rung}{' (too late)' if rung.after >= left else ''}" for rung in rungs)
                lines.append(f"    {name}: {', '.join(shown)}")
            if page.people:
                found = {"people": page.people, "step": step + 1, "pass": passes + 1, "why": why}
                pages.append({"at": _utc(page.at), **found})
            if ladders:
                pages[-1]["ladders"] = {
                    name: [asdict(rung) for rung in rungs] for name, rungs in ladders.items()
                }
        return "\n".join(lines), pages

    return await bot.read(look)


def _schedule_in(audience: str) -> str | None:
    return audience.removeprefix("oncall:") if audience.startswith("oncall:") else None


def _why(tx: Transaction, audience: str, at: datetime) -> str:
    if schedule := _schedule_in(audience):
        why = rota.duty(tx.records, schedule, at).why
        return f"{audience} by {why}" if why else f"{audience} is empty"
    return audience if ":" in audience else f"{audience} by name"


def _moment(tx: Transaction, typed: str, zone: ZoneInfo) -> datetime:
    """Unlike a time that is typed in chat, a full date may be in the past."""
    if typed.strip().lower() == "now":
        return tx.now.replace(microsecond=0)
    written = None
    with suppress(ValueError):
        written = datetime.fromisoformat(typed.strip().upper())
    return exact_instant(written, zone) if written else tx.read_time(typed, zone)


def _utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
