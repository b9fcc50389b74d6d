"""A schedule, and who it puts on call when. Nothing is stored: shifts are counted from a start."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import accumulate, pairwise
from math import gcd
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from robotlab_oncall.fields import (
    Days,
    Hours,
    Moment,
    OneOrNobody,
    Seconds,
    Source,
    Texts,
    Windows,
    Zone,
)
from robotlab_oncall.scheduling.ical.timeline import Timeline
from robotlab_oncall.scheduling.walltime import exact_instant, instant, wall_time

_DAY = timedelta(days=1)
_WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Duty:
    people: tuple[str, ...]
    #: Such as "override" or "rotation". Empty when nobody is on call.
    why: str
    #: Tells two turns of one person apart.
    turn: int = 0
    #: Nobody is on call, because whoever should be has left.
    is_vacant: bool = False


_OFF = Duty((), "")


@dataclass(frozen=True)
class Shift:
    """It includes its start, and not its end."""

    start: datetime
    end: datetime
    duty: Duty


class Override(BaseModel):
    person: OneOrNobody
    start: Moment
    end: Moment
    #: It replaces only this layer's people, within that layer's hours. The first layer is 1.
    layer: Annotated[int, Field(ge=1)] | None = None
    #: It replaces only this person, and only while they would be on call.
    in_place_of: str | None = None


#: The overrides that cover an instant, by their positions among all.
_Current = dict[int, Override]


class Layer(BaseModel):
    #: Each turn is one person, several who are on call together, or nobody.
    rotation: list[Texts] = []
    start: Moment | None = None
    end: Moment | None = None
    #: When a turn of the first person begins, if not at `start`. It may be earlier or later.
    anchor: Moment | None = None
    every: Annotated[Seconds, Field(le=366 * 86_400)] = 7 * 86_400
    days: Days = frozenset(range(7))
    hours: Hours = (timedelta(0), _DAY)
    windows: Windows = ()
    #: A turn that lies wholly outside the days, hours or windows uses up nobody's place.
    skip_closed_turns: bool = False

    @field_validator("every")
    @classmethod
    def _is_whole_minutes(cls, every: float) -> float:
        if every % 60 or every < 15 * 60:
            raise ValueError('expected whole minutes, and at least 15, like "12h", "1d" or "2w"')
        return every

    @model_validator(mode="after")
    def _can_be_counted(self) -> Self:
        if self.rotation and self.start is None:
            raise ValueError("a rotation needs the `start` of its first turn")
        if self.windows and {"days", "hours"} & self.model_fields_set:
            raise ValueError("give either `windows`, or `days` and `hours`")
        return self

    def turn_at(self, at: datetime, zone: ZoneInfo) -> int | None:
        """None before its start, from its end, and outside its windows."""
        assert self.start
        if at < instant(self.start, zone) or (self.end and self.end <= at):
            return None
        if not any(start <= at < end for start, end in self._windows(at, at, zone)):
            return None
        turn = self._turn(at, zone)
        if not self.skip_closed_turns:
            return turn
        cycles, rest = divmod(turn, len(self._open_turns) - 1)
        return cycles * self._open_turns[-1] + self._open_turns[rest]

    def edges(self, start: datetime, end: datetime, zone: ZoneInfo) -> Iterator[datetime]:
        """At least every instant in this span at which `turn_at` changes."""
        assert self.start
        start, end = max(start, instant(self.start, zone)), min(end, self.end or end)
        yield from (start, end)
        for turn in range(self._turn(start, zone), self._turn(end, zone) + 1):
            yield self._handover(turn, zone)
        for window in self._windows(start, end, zone):
            yield from window

    @property
    def has_closed_turns(self) -> bool:
        return self._open_turns[-1] < len(self._open_turns) - 1

    @property
    def _is_always_open(self) -> bool:
        return not self.windows and len(self.days) == 7 and self.hours[1] - self.hours[0] == _DAY

    @property
    def _origin(self) -> datetime:
        assert self.start
        return self.anchor or self.start

    @cached_property
    def _weekly(self) -> Sequence[tuple[timedelta, timedelta]]:
        opens, closes = self.hours
        return self.windows or [(day * _DAY + opens, day * _DAY + closes) for day in self.days]

    @cached_property
    def _open_turns(self) -> list[int]:
        """How many turns before each one meet a window, until turns and weeks are in step again."""
        length, week = timedelta(seconds=self.every), int(_WEEK.total_seconds())
        first = self._origin - _monday(self._origin)
        starts = (first + n * length for n in range(week // gcd(week, int(self.every))))
        meets = (
            any((at - a) % _WEEK < b - a or (a - at) % _WEEK < length for a, b in self._weekly)
            for at in starts
        )
        return list(accumulate(meets, initial=0))

    def _handover(self, turn: int, zone: ZoneInfo) -> datetime:
        return instant(self._origin + timedelta(seconds=turn * self.every), zone)

    def _turn(self, at: datetime, zone: ZoneInfo) -> int:
        turn = (wall_time(at, zone) - self._origin) // timedelta(seconds=self.every)
        # In a repeated hour, the wall shows a time from before a handover that has happened.
        while self._handover(turn + 1, zone) <= at:
            turn += 1
        return turn

    def _windows(
        self, start: datetime, end: datetime, zone: ZoneInfo
    ) -> Iterator[tuple[datetime, datetime]]:
        if self._is_always_open:
            yield start, end + _DAY
            return
        first, last = wall_time(start, zone) - _DAY, wall_time(end, zone) + _DAY
        monday = _monday(first) - _WEEK
        while monday <= last:
            for opens, closes in self._weekly:
                if first <= monday + closes and monday + opens <= last:
                    yield instant(monday + opens, zone), instant(monday + closes, zone)
            monday += _WEEK


def _monday(wall: datetime) -> datetime:
    return datetime.combine(wall, time()) - wall.weekday() * _DAY


def _plain_group(written: str) -> str:
    return written.replace("@", "").strip().casefold()


class Schedule(Layer):
    """Its own rotation, or its calendar, is its lowest layer."""

    timezone: Zone
    ical: Source | None = None
    layers: list[Layer] = []
    #: The layers are on call together. Otherwise a later one covers those before it.
    concurrent: bool = False
    overrides: list[Override] = []
    #: Tell people when they go on and off call.
    notices: bool = True
    #: Where handovers are posted too.
    room: str | None = None
    #: Cover has holes on purpose, as office hours do.
    allow_gaps: bool = False
    #: How long before a shift its person is paged, to prove that they can be.
    check_in: Annotated[Seconds, Field(ge=600, le=7 * 86_400)] | None = None
    #: Such as "slack:oncall". It is kept to whoever is on call.
    user_group: Annotated[str, AfterValidator(_plain_group)] | None = None
    _kept: Shift | None = None
    _calendar: Timeline | None = None

    @model_validator(mode="after")
    def _settle_times(self) -> Self:
        if self.ical and (unused := self.model_fields_set & set(Layer.model_fields)):
            raise ValueError(f"`ical` takes the place of `{min(unused)}`. Remove one of them")
        has_people = self.members or self.overrides or self.ical
        if not has_people or not all(one.rotation for one in self.layers):
            raise ValueError("a schedule, and each of its layers, needs people in its `rotation`")
        for _, layer in self._stack:
            if layer.start and layer.start.tzinfo:
                layer.start = wall_time(layer.start, self.timezone)
            if layer.anchor and layer.anchor.tzinfo:
                layer.anchor = wall_time(layer.anchor, self.timezone)
            if layer.start and layer.end:
                layer.end = exact_instant(layer.end, self.timezone)
                if layer.end <= instant(layer.start, self.timezone):
                    raise ValueError("a rotation's `end` must be after its `start`")
        for override in self.overrides:
            override.start = exact_instant(override.start, self.timezone)
            override.end = exact_instant(override.end, self.timezone)
            if override.end <= override.start:
                raise ValueError(f"the override for {override.person} must end after it starts")
            if override.in_place_of and not override.person:
                raise ValueError(f"name someone to take the place of {override.in_place_of}")
            if (override.layer or 0) > len(self.layers):
                raise ValueError(f"there is no layer {override.layer} for {override.person}")
        return self

    @property
    def members(self) -> list[str]:
        """Everyone in its rotations and its `calendar`."""
        turns = [turn for _, layer in self._stack for turn in layer.rotation]
        turns += [self._calendar.members] if self._calendar else []
        return list(dict.fromkeys(person for turn in turns for person in turn))

    @property
    def calendar(self) -> Timeline | None:
        """What `ical` holds. The settings alone don't know: ask `running.schedule`."""
        return self._calendar

    def with_calendar(self, calendar: Timeline | None) -> Self:
        copy = self.model_copy()
        copy._calendar = calendar
        return copy

    @property
    def kept(self) -> Shift | None:
        """A shift of an earlier rotation. It beats the layers, and overrides beat it."""
        return self._kept

    def keeping(self, shift: Shift | None) -> Self:
        copy = self.model_copy()
        copy._kept = shift
        return copy

    def duty(self, at: datetime, more: Sequence[Override] = (), gone: Collection[str] = ()) -> Duty:
        overrides = enumerate((*self.overrides, *more))
        return self._duty(at, {n: one for n, one in overrides if one.start <= at < one.end}, gone)

    def _duty(self, at: datetime, current: _Current, gone: Collection[str]) -> Duty:
        """Overrides `in_place_of` someone apply in order, to whatever all the rest gives."""
        covers: list[Override] = []
        for _, one in sorted(current.items()):
            if one.in_place_of:
                covers.append(one)
            elif not one.layer and one.person not in gone:
                covers.clear()
        if covers:
            # Cover for someone who has left since is needed all the more.
            before = self._uncovered(at, current, set(gone) - {one.in_place_of for one in covers})
            people = list(before.people)
            for one in covers:
                people = [one.person if person == one.in_place_of else person for person in people]
            after = tuple(person for person in dict.fromkeys(people) if person not in gone)
            if after and after != before.people:
                return Duty(after, "cover", before.turn)
        return self._uncovered(at, current, gone)

    def _uncovered(self, at: datetime, current: _Current, gone: Collection[str]) -> Duty:
        """The last override that covers `at`, and else the last layer that does, or all that do.

        Those who are `gone` keep their turns, empty, so that nobody else's moves.
        """
        is_vacant = False
        stand_ins: dict[str, str] = {}
        for position, override in sorted(current.items(), reverse=True):
            if override.in_place_of:
                continue
            if override.person in gone:
                is_vacant = True
            elif override.layer:
                stand_ins.setdefault(f"layer {override.layer}", override.person)
            else:
                return Duty((override.person,), "override", position) if override.person else _OFF
        if (kept := self._kept) and kept.start <= at < kept.end and not stand_ins:
            people = tuple(person for person in kept.duty.people if person not in gone)
            if people:
                return replace(kept.duty, people=people)
        found: list[Duty] = []
        for why, layer in reversed(self._stack):
            if (turn := layer.turn_at(at, self.timezone)) is None:
                continue
            listed = layer.rotation[turn % len(layer.rotation)]
            if why in stand_ins:
                listed, why = list(filter(None, [stand_ins[why]])), "override"
            if people := tuple(person for person in listed if person not in gone):
                found.insert(0, Duty(people, why, turn))
                if not self.concurrent:
                    break
            is_vacant = is_vacant or bool(listed)
        is_open = self.concurrent or not found
        if is_open and self._calendar and (event := self._calendar.turn_at(at, gone)):
            if event[0]:
                found.insert(0, Duty(event[0], "calendar", event[1]))
            is_vacant = True
        return _together(found) if found else Duty((), "", is_vacant=is_vacant)

    def shifts(
        self,
        start: datetime,
        end: datetime,
        more: Sequence[Override] = (),
        gone: Collection[str] = (),
    ) -> list[Shift]:
        """The whole span, cut where the duty changes. A gap is a shift with no people."""
        edges = {e for _, layer in self._stack for e in layer.edges(start, end, self.timezone)}
        edges |= {edge for one in (*self.overrides, *more) for edge in (one.start, one.end)}
        edges |= {self._kept.start, self._kept.end} if self._kept else set()
        edges |= set(self._calendar.edges(start, end) if self._calendar else ())
        coming = sorted(enumerate((*self.overrides, *more)), key=lambda p: p[1].start, reverse=True)
        current: _Current = {}
        found: list[Shift] = []
        for begins, ends in pairwise([start, *sorted(e for e in edges if start < e < end), end]):
            while coming and coming[-1][1].start <= begins:
                current.update([coming.pop()])
            current = {n: one for n, one in current.items() if begins < one.end}
            duty = self._duty(begins, current, gone)
            if found and found[-1].duty == duty:
                found[-1] = replace(found[-1], end=ends)
            else:
                found.append(Shift(begins, ends, duty))
        return found

    def never_changes_after(self, at: datetime, more: Sequence[Override] = ()) -> bool:
        """True of a lone person's schedule, for which a search would go through the whole year."""
        return (
            not self.layers
            and len(self.rotation) == 1
            and not (self._kept and at < self._kept.end)
            and self._is_always_open
            and self.end is None
            and self.turn_at(at, self.timezone) is not None
            and all(override.end <= at for override in (*self.overrides, *more))
        )

    @cached_property
    def _stack(self) -> list[tuple[str, Layer]]:
        own: list[tuple[str, Layer]] = [("rotation", self)] if self.rotation else []
        return own + [(f"layer {n}", layer) for n, layer in enumerate(self.layers, 1)]


def _together(duties: Sequence[Duty]) -> Duty:
    people = dict.fromkeys(person for duty in duties for person in duty.people)
    why = " and ".join(dict.fromkeys(duty.why for duty in duties))
    return Duty(tuple(people), why, sum(duty.turn for duty in duties))
