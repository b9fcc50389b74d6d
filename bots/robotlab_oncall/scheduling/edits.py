"""How an edited rotation changes the coming shifts: shown beforehand, and told once."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

from robotlab import Transaction
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.scheduling import rota, running
from robotlab_oncall.scheduling.schedules import Shift
from robotlab_oncall.wording import count, names, period

_SHOWN = 4


@dataclass(frozen=True)
class Change:
    start: datetime
    end: datetime
    before: tuple[str, ...]
    after: tuple[str, ...]


@bot.on_preview
async def coming_changes() -> list[str]:
    def look(tx: Transaction) -> list[str]:
        lines: list[str] = []
        for name in settings().schedules:
            if changes := _changes(tx, name):
                lines += _summary(tx, name, changes)
        return lines

    return await bot.read(look)


def announce(tx: Transaction, name: str) -> None:
    if not (changes := _changes(tx, name)):
        return
    schedule = settings().schedules[name]
    if schedule.room:
        tx.post(schedule.room, "\n".join(_summary(tx, name, changes)))
    affected = {person for one in changes for person in set(one.before) ^ set(one.after)}
    for person in sorted(filter(exists, affected)) if schedule.notices else ():
        theirs = [one for one in changes if (person in one.before) != (person in one.after)]
        tx.tell(person, "Your shifts change. " + "\n".join(_summary(tx, name, theirs)))


def _changes(tx: Transaction, name: str) -> list[Change]:
    if (old := running.before_the_edit(tx.records, name)) is None:
        return []
    end = tx.now + rota.YEAR
    overrides = list(rota.stored_overrides(tx.records, name, tx.now).values())
    before, after = old.shifts(tx.now, end, overrides), rota.shifts(tx, name, tx.now, end)
    changes: list[Change] = []
    for start, stop in pairwise([*sorted({one.start for one in (*before, *after)}), end]):
        change = Change(start, stop, _people_at(before, start), _people_at(after, start))
        if changes and replace(changes[-1], start=changes[-1].end, end=stop) == change:
            changes[-1] = replace(changes[-1], end=stop)
        elif set(change.before) != set(change.after):
            changes.append(change)
    return changes


def _people_at(shifts: Sequence[Shift], at: datetime) -> tuple[str, ...]:
    return shifts[bisect_right(shifts, at, key=lambda shift: shift.start) - 1].duty.people


def _summary(tx: Transaction, name: str, changes: list[Change]) -> Iterator[str]:
    yield f"The rotation has been edited. On call now for {rota.describe(tx, name, tx.now)}"
    zone = settings().zone_of(name)
    for one in changes[:_SHOWN]:
        span = period(one.start, one.end, zone)
        yield f"{span}: {names(one.after)} in place of {names(one.before)}."
    if len(changes) > _SHOWN:
        yield f"…and {count(len(changes) - _SHOWN, 'more change')} within a year."
