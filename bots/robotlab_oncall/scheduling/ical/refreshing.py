"""Reads the calendars again and again, and tells people what is wrong with them, once."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable, Container, Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from robotlab import Transaction, format_time
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.scheduling import handovers
from robotlab_oncall.scheduling.ical import copies, fetching, naming
from robotlab_oncall.scheduling.ical.copies import Copy
from robotlab_oncall.scheduling.ical.fetching import Broken
from robotlab_oncall.scheduling.team import tell_team
from robotlab_oncall.wording import ShowTime, in_zone, one_line

log = logging.getLogger("robotlab.oncall")

_EVERY = timedelta(minutes=5)
_DAY = 86_400
#: The span that is worked out moves in such steps, so an unchanged text is seldom expanded again.
_STEP = 28 * _DAY
_SHOWN, _AT_ONCE = 5, 4
_NAME_THEM = (
    "Give each a person's name or mail address as its title, or add that title or address "
    'under [people] as ids = { calendar = "Ana Silva" }.'
)
_MEND_THEM = "Correct them, or delete them and add them again. The other events are in force."
#: How long before a calendar's last shift ends its team is told. It outlasts a weekend.
_NOTICE = 3 * _DAY

T = TypeVar("T")


@bot.repeat
async def refresh() -> timedelta | None:
    if not (names := _calendars()):
        return None
    await _for_each(_refresh, names)
    # A handover may now come before the time for which `handovers` has set its own timer.
    return min(_EVERY, await bot.transaction(handovers.announce))


@bot.on_directory_change
async def match_again() -> None:
    for name in _calendars():
        if last := await bot.read(partial(_last_copy, name=name)):
            await _keep(name, last, is_fresh=False)


async def read_now(names: Iterable[str], at: datetime) -> list[str]:
    """For the command line, where no server may have read them. Returns what is wrong."""

    async def read(name: str) -> list[str]:
        problems, copy = [], await bot.read(partial(_last_copy, name=name))
        show = in_zone(settings().schedules[name].timezone)
        try:
            copy = await _download(name, at, copy)
        except Broken as error:
            problems.append(await bot.read(partial(_why_not, name=name, error=error, show=show)))
        if copy is None:
            return problems
        matched = await asyncio.to_thread(copy.matched)
        schedules = settings().schedules  # These settings last only as long as the command.
        schedules[name] = schedules[name].with_calendar(matched.timeline())
        return problems + _report(name, _unmatched(matched, at, show), _malformed(matched, at))

    found = await _for_each(read, [name for name in _calendars() if name in names])
    return [problem for problems in found for problem in problems]


def _calendars() -> list[str]:
    return [name for name, schedule in settings().schedules.items() if schedule.ical]


async def _for_each(work: Callable[[str], Awaitable[T]], names: list[str]) -> list[T]:
    """A few at a time: each may start a process, and a crowd of them would all run out of time."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def in_turn(name: str) -> T:
        async with slots:
            return await work(name)

    return await asyncio.gather(*map(in_turn, names))


async def _refresh(name: str) -> None:
    now, last = await bot.read(lambda tx: (tx.now, copies.load(tx.records, name)))
    try:
        copy = await _download(name, now, last)
    except Broken as error:
        log.warning("The calendar of %s can't be read: %s.", name, error)
        await bot.transaction(partial(_note_broken, name=name, error=error))
        if last:  # [people] may have been edited.
            await _keep(name, last, is_fresh=False)
    else:
        await _keep(name, copy, is_fresh=True)


def _in_chat(name: str) -> ShowTime:
    return partial(format_time, zone=settings().zone_of(name))


def _last_copy(tx: Transaction, name: str) -> Copy | None:
    return copies.load(tx.records, name)


async def _download(name: str, at: datetime, last: Copy | None) -> Copy:
    schedule, step = settings().schedules[name], int(at.timestamp()) // _STEP * _STEP
    assert schedule.ical
    span = step - 35 * _DAY, step + _STEP + 370 * _DAY
    data = await fetching.fetch(schedule.ical.get_secret_value())
    source = hashlib.sha256(f"{schedule.timezone.key}{span}".encode() + data).hexdigest()
    if last and last.source == source:
        return last
    occurrences, left_out = await fetching.expand(data, schedule.timezone, span)
    # That every event should go at once, past ones too, is more likely a fault than a decision.
    if occurrences is None and last and last.end > at.timestamp():
        raise Broken("it has no events")
    return Copy.of(source, span, occurrences or [])._replace(left_out=left_out)


async def _keep(name: str, copy: Copy, *, is_fresh: bool) -> None:
    copy = await asyncio.to_thread(copy.matched)
    await bot.transaction(partial(_store, name=name, copy=copy, is_fresh=is_fresh))


def _store(tx: Transaction, name: str, copy: Copy, is_fresh: bool) -> None:
    state = tx.records.get(copies.STATE + name, {})
    is_overtaken = not is_fresh and state.get("source") != copy.source
    if is_overtaken or name not in _calendars():
        return
    unmatched, malformed = _unmatched(copy, tx.now, _in_chat(name)), _malformed(copy, tx.now)
    reported = [*unmatched, *malformed]
    news = {"read": tx.now.timestamp(), "broken": False} if is_fresh else {}
    runs_out = copy.end < tx.now.timestamp() + _NOTICE and not settings().schedules[name].layers
    if copies.save(tx.records, name, copy, reported=reported, runs_out=runs_out, **news):
        handovers.schedule_changed(tx, name)
    if is_fresh and state.get("broken"):
        tell_team(tx, name, f"The calendar of {name} can be read again.")
    if runs_out and not state.get("runs_out"):
        is_over = copy.end <= tx.now.timestamp()
        what = "no coming shift" if is_over else f"no shift after {_in_chat(name)(copy.end)}"
        tell_team(tx, name, f"The calendar of {name} has {what}. Add some, or nobody is paged.")
    for text in _report(name, unmatched, malformed, set(state.get("reported", ()))):
        tell_team(tx, name, text)


def _note_broken(tx: Transaction, name: str, error: Broken) -> None:
    if name not in _calendars():
        return
    if not (state := tx.records.get(copies.STATE + name, {})).get("broken"):
        tell_team(tx, name, _why_not(tx, name, error, _in_chat(name)))
        tx.records.put(copies.STATE + name, state | {"broken": True})


def _why_not(tx: Transaction, name: str, error: Broken, show: ShowTime) -> str:
    text = f"The calendar of {name} can't be read: {error}."
    if read := tx.records.get(copies.STATE + name, {}).get("read"):
        return f"{text} Its copy of {show(read)} is used."
    return f"{text} There is no earlier copy. Check oncall.schedules.{name}.ical."


def _unmatched(copy: Copy, now: datetime, show: ShowTime) -> dict[str, str]:
    """A line about the next event of each label that is in doubt, by a short key."""
    lines: dict[str, str] = {}
    seen = set()
    for start, end, n in copy.events:
        if n not in seen and end > now.timestamp() and not naming.is_certain(copy.people[n]):
            seen.add(n)
            title, guests, *_ = copy.labels[n]
            label = one_line(f'"{title}"' + f" with {', '.join(guests)}" * bool(guests), 200)
            people = max(copy.people[n], key=len, default=[])
            whom = f"could be {' or '.join(people)}" if people else "matches nobody"
            lines.setdefault(_key(label + whom), f"{label}, from {show(start)}, {whom}.")
    return lines


def _malformed(copy: Copy, now: datetime) -> dict[str, str]:
    coming = (why for until, why in copy.left_out if until > now.timestamp())
    return {_key(why): f"{why[0].upper()}{why[1:]}." for why in coming}


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _report(
    name: str, unmatched: dict[str, str], malformed: dict[str, str], told: Container[str] = ()
) -> list[str]:
    heading, reports = f"In the calendar of {name}, these events put nobody on call:", []
    for found, remedy in ((unmatched, _NAME_THEM), (malformed, _MEND_THEM)):
        if lines := [line for key, line in found.items() if key not in told]:
            more = [f"…and {len(lines) - _SHOWN:,} more."] * (len(lines) > _SHOWN)
            reports.append("\n".join([heading, *lines[:_SHOWN], *more, remedy]))
    return reports
