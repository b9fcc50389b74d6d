"""Reads the calendars again and again, and tells people what is wrong with them, once."""

import asyncio
import hashlib
import logging
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial

from robotlab import Transaction, format_time
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.scheduling import handovers
from robotlab_oncall.scheduling.ical import copies, fetching
from robotlab_oncall.scheduling.ical.copies import Copy
from robotlab_oncall.scheduling.ical.fetching import Broken
from robotlab_oncall.wording import ShowTime, in_zone, one_line

log = logging.getLogger("robotlab.oncall")

_EVERY = timedelta(minutes=5)
_DAY = 86_400
#: The span that is worked out moves in such steps, so an unchanged text is seldom expanded again.
_STEP = 28 * _DAY
_SHOWN = 5


@bot.repeat
async def refresh() -> timedelta | None:
    if not (names := _calendars()):
        return None
    await asyncio.gather(*map(_refresh, names))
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
        return problems + _report(name, list(_unmatched(matched, at, show).values()))

    found = await asyncio.gather(*(read(name) for name in _calendars() if name in names))
    return [problem for problems in found for problem in problems]


def _calendars() -> list[str]:
    return [name for name, schedule in settings().schedules.items() if schedule.ical]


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
    return Copy.of(source, span, await fetching.expand(data, schedule.timezone, span))


async def _keep(name: str, copy: Copy, *, is_fresh: bool) -> None:
    copy = await asyncio.to_thread(copy.matched)
    await bot.transaction(partial(_store, name=name, copy=copy, is_fresh=is_fresh))


def _store(tx: Transaction, name: str, copy: Copy, is_fresh: bool) -> None:
    state = tx.records.get(copies.STATE + name, {})
    is_overtaken = not is_fresh and state.get("source") != copy.source
    if is_overtaken or name not in _calendars():
        return
    unmatched = _unmatched(copy, tx.now, _in_chat(name))
    news = {"read": tx.now.timestamp(), "broken": False} if is_fresh else {}
    if copies.save(tx.records, name, copy, reported=list(unmatched), **news):
        handovers.schedule_changed(tx, name)
    if is_fresh and state.get("broken"):
        _tell(tx, name, f"The calendar of {name} can be read again.")
    told = set(state.get("reported", ()))
    for text in _report(name, [line for key, line in unmatched.items() if key not in told]):
        _tell(tx, name, text)


def _note_broken(tx: Transaction, name: str, error: Broken) -> None:
    if name not in _calendars():
        return
    if not (state := tx.records.get(copies.STATE + name, {})).get("broken"):
        _tell(tx, name, _why_not(tx, name, error, _in_chat(name)))
        tx.records.put(copies.STATE + name, state | {"broken": True})


def _why_not(tx: Transaction, name: str, error: Broken, show: ShowTime) -> str:
    text = f"The calendar of {name} can't be read: {error}."
    if read := tx.records.get(copies.STATE + name, {}).get("read"):
        return f"{text} Its copy of {show(read)} is used."
    return f"{text} There is no earlier copy. Check oncall.schedules.{name}.ical."


def _unmatched(copy: Copy, now: datetime, show: ShowTime) -> dict[str, str]:
    """A line about the next event of each label that does not mean one person, by a short key."""
    lines: dict[str, str] = {}
    seen = set()
    for start, end, n in copy.events:
        if len(people := copy.people[n]) != 1 and end > now.timestamp() and n not in seen:
            seen.add(n)
            title, guests, *_ = copy.labels[n]
            label = one_line(f'"{title}"' + f" with {', '.join(guests)}" * bool(guests), 200)
            whom = f"could be {' or '.join(people)}" if people else "matches nobody"
            key = hashlib.sha256(f"{label}{whom}".encode()).hexdigest()[:12]
            lines.setdefault(key, f"{label}, from {show(start)}, {whom}.")
    return lines


def _report(name: str, lines: list[str]) -> list[str]:
    if not lines:
        return []
    more = [f"…and {len(lines) - _SHOWN:,} more."] * (len(lines) > _SHOWN)
    remedy = (
        "Give each one person's name or mail address as its title, or add that title or address "
        'under [people] as ids = { calendar = "Ana Silva" }.'
    )
    heading = f"In the calendar of {name}, these events put nobody on call:"
    return ["\n".join([heading, *lines[:_SHOWN], *more, remedy])]


def _tell(tx: Transaction, name: str, text: str) -> None:
    if room := settings().schedules[name].room or settings().room:
        tx.post(room, text)
        return
    timeline = copies.timeline(tx.records, name)
    if (
        people := list(filter(exists, timeline.members if timeline else ()))
        or settings().responders
    ):
        tx.tell(people, text)
    else:
        log.warning("%s", text)
