"""Holds an imported schedule against the shifts that the vendor itself has worked out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from robotlab_oncall.scheduling.schedules import Schedule
from robotlab_oncall.wording import names, span, when

AHEAD = timedelta(days=90)


class Entry(NamedTuple):
    start: datetime
    end: datetime
    people: Sequence[str]


@dataclass(frozen=True)
class Rendering:
    start: datetime
    end: datetime
    #: They may overlap, and nobody is on call between them.
    entries: Sequence[Entry]


class Difference(NamedTuple):
    start: datetime
    end: datetime
    theirs: list[str]
    ours: list[str]


def rendering(start: datetime, end: datetime, entries: Sequence[Entry]) -> Rendering | None:
    """None if it is about other dates."""
    is_about_then = not entries or any(one.start < end and start < one.end for one in entries)
    return Rendering(start, end, entries) if start < end and is_about_then else None


def differences(schedule: Schedule, given: Rendering) -> list[Difference]:
    shifts = schedule.shifts(given.start, given.end)
    sides = (given.entries, [Entry(one.start, one.end, one.duty.people) for one in shifts])
    changes: dict[datetime, list[tuple[int, str, int]]] = defaultdict(list)
    for side, entries in enumerate(sides):
        for entry in entries:
            for at, change in ((entry.start, 1), (entry.end, -1)):
                at = min(max(at, given.start), given.end)
                changes[at] += [(side, person, change) for person in entry.people]
    on_call: list[Counter[str]] = [Counter(), Counter()]
    found = []
    for start, end in pairwise(sorted(changes)):
        for side, person, change in changes[start]:
            on_call[side][person] += change
        theirs, ours = (sorted(+people) for people in on_call)
        if theirs != ours:
            found.append(Difference(start, end, theirs, ours))
    return found


def verdict(schedule: Schedule, given: Rendering | None, vendor: str) -> str:
    if given is None:
        return f"not compared, since {vendor} gave no rendering of these days."
    if found := differences(schedule, given):
        first, total = found[0], sum((one.end - one.start).total_seconds() for one in found)
        return (
            f"DIFFERS for {span(total)} in all, first on {when(first.start, schedule.timezone)}: "
            f"{vendor} has {names(first.theirs)}, and this file has {names(first.ours)}."
        )
    if given.end - given.start < AHEAD:
        start, end = (when(at, schedule.timezone) for at in (given.start, given.end))
        return f"matches {vendor}'s own from {start} to {end}, which is all that it gave."
    return f"matches {vendor}'s own for all {AHEAD.days} days."
