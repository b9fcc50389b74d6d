"""Turns either vendor's rotations into a schedule's table, and checks it against the vendor's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from robotlab_oncall.importing.account import Account, Table, about, duration
from robotlab_oncall.importing.comparing import AHEAD, Rendering, differences, verdict
from robotlab_oncall.importing.zones import find_zone
from robotlab_oncall.scheduling.schedules import Layer, Schedule
from robotlab_oncall.scheduling.walltime import wall_time
from robotlab_oncall.wording import count, when

DAY, WEEK = 86_400, 604_800
_DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

#: Seconds from the start of Monday, and a length.
Window = tuple[int, int]


@dataclass
class Rotation:
    id: str
    title: str
    #: None is the turn of someone who was not carried over.
    turns: list[list[str] | None]
    every: int
    start: datetime
    end: datetime | None = None
    anchor: datetime | None = None
    windows: list[Window] = field(default_factory=list)
    #: None where the vendor's documentation does not say.
    skips_closed_turns: bool | None = None


@dataclass
class Override:
    user: Table
    start: datetime
    end: datetime
    #: The ids of the rotations that it is for. With none, it is for the whole schedule.
    rotations: Sequence[str] = ()


@dataclass
class Source:
    """A schedule as the vendor has it."""

    id: str
    title: str
    zone: ZoneInfo
    concurrent: bool = False
    #: The lowest first.
    rotations: list[Rotation] = field(default_factory=list)
    overrides: list[Override] = field(default_factory=list)
    rendering: Rendering | None = None

    @property
    def subject(self) -> str:
        return about("schedule", self.title)

    def part(self, title: str) -> str:
        return f"{about('rotation', title)} of {self.subject}"


def zone_of(name: str | None) -> ZoneInfo:
    if zone := find_zone(name or ""):
        return zone
    raise ValueError(f"its time zone {name!r} is unknown" if name else "it has no time zone")


def every_day(start: int, length: int) -> list[Window]:
    return [(day * DAY + start, length) for day in range(7)]


def add_schedule(account: Account, source: Source) -> str:
    kept = _layers(account, source)
    layers = [layer for _, layer in kept]
    table: Table = {"timezone": source.zone.key}
    if source.concurrent and len(kept) > 1:
        table["concurrent"] = True
    if overrides := _overrides(account, source, [rotation for rotation, _ in kept]):
        table["overrides"] = overrides
    if not overrides and not any(turn for rotation, _ in kept for turn in rotation.turns):
        raise ValueError("nobody is on call in it from now on")

    unsure = [layer for rotation, layer in kept if _may_skip(rotation, layer)]
    schedule = Schedule.model_validate(table | {"layers": layers})
    if unsure and source.rendering and differences(schedule, source.rendering):
        skipping = [one | {"skip_closed_turns": True} if one in unsure else one for one in layers]
        other = Schedule.model_validate(table | {"layers": skipping})
        if not differences(other, source.rendering):
            layers = skipping
    if not source.rendering:
        _note_assumptions(account, source, has_closed_turns=bool(unsure))

    is_flat = len(layers) == 1 and not any("layer" in one for one in overrides)
    table = {"timezone": source.zone.key} | (layers[0] if is_flat else {"layers": layers}) | table
    schedule = Schedule.model_validate(table)
    shifts = schedule.shifts(account.now, account.now + AHEAD)
    if gaps := [shift for shift in shifts if not shift.duty.people]:
        first = when(gaps[0].start, source.zone)
        text = f"nobody is on call in {count(len(gaps), 'gap')} of the next {AHEAD.days} days"
        account.note(source.subject, f"{text}, first on {first}.")
        if _has_gaps_on_purpose([rotation for rotation, _ in kept]):
            table["allow_gaps"] = True
    name = account.add("schedule", source.id, source.title, table)
    account.verdicts[name] = verdict(schedule, source.rendering, account.vendor)
    return name


def _layers(account: Account, source: Source) -> list[tuple[Rotation, Table]]:
    kept = []
    for rotation in source.rotations:
        with account.reading(source.part(rotation.title)):
            if rotation.end and rotation.end <= max(account.now, rotation.start):
                raise ValueError("it has ended")
            if not rotation.turns:
                raise ValueError("nobody is in it")
            Layer.model_validate(layer := _layer(rotation, source.zone))
            kept.append((rotation, layer))
    return kept


def _layer(rotation: Rotation, zone: ZoneInfo) -> Table:
    turns = [turn[0] if turn and len(turn) == 1 else turn or [] for turn in rotation.turns]
    table: Table = {"rotation": turns, "start": wall_time(rotation.start, zone)}
    if rotation.anchor not in (None, rotation.start):
        table["anchor"] = wall_time(rotation.anchor or rotation.start, zone)
    if rotation.end:
        table["end"] = rotation.end.astimezone(zone)
    # One person's endless turn is often written as a very long one.
    is_endless = len(turns) == 1 and rotation.every > 366 * DAY
    table["every"] = duration(WEEK if is_endless else rotation.every)
    table |= _limits(rotation.windows)
    if rotation.skips_closed_turns and len(turns) > 1:
        table["skip_closed_turns"] = True
    return table


def _limits(windows: Sequence[Window]) -> Table:
    """As `days` and `hours` where those can say it, since they are the easier to read."""
    if any(length <= 0 for _, length in windows):
        raise ValueError("one of its restrictions has no length")
    if not windows or any(length >= WEEK for _, length in windows):
        return {}
    days_of: dict[str, list[int]] = {}
    longer = []
    for start, length in sorted({(start % WEEK, length) for start, length in windows}):
        day, opens, closes = start // DAY, _clock(start), _clock(start + length)
        if length <= DAY:
            hours = f"{opens}-{'24:00' if closes == '00:00' else closes}"
            days_of.setdefault(hours, []).append(day)
        else:
            longer.append(f"{_DAYS[day]} {opens}-{_DAYS[(start + length) // DAY % 7]} {closes}")
    if len(days_of) == 1 and not longer and all(s % 60 == n % 60 == 0 for s, n in windows):
        ((hours, days),) = days_of.items()
        limits = {"days": _days(days), "hours": hours}
        return {key: text for key, text in limits.items() if text not in ("", "00:00-24:00")}
    return {
        "windows": [f"{_days(days)} {hours}".strip() for hours, days in days_of.items()] + longer
    }


def _clock(seconds: int) -> str:
    return f"{datetime.min + timedelta(seconds=seconds % DAY):%H:%M{':%S' if seconds % 60 else ''}}"


def _days(days: Sequence[int]) -> str:
    """Nothing for every day."""
    if len(days) > 2 and days[-1] - days[0] == len(days) - 1:
        return "" if len(days) == 7 else f"{_DAYS[days[0]]}-{_DAYS[days[-1]]}"
    return ",".join(_DAYS[day] for day in days)


def _overrides(account: Account, source: Source, rotations: Sequence[Rotation]) -> list[Table]:
    tables = []
    if past := sum(one.end <= max(account.now, one.start) for one in source.overrides):
        account.note(source.subject, f"left out: {count(past, 'override')} in the past.")
    for one in (one for one in source.overrides if one.end > max(account.now, one.start)):
        lost = f"their override from {when(one.start, source.zone)} is left out"
        is_nobody = one.user.get("type") == "none"
        person = None if is_nobody else account.person(one.user, source.subject, lost)
        if not (person or is_nobody):
            continue
        start, end = (at.astimezone(source.zone) for at in (one.start, one.end))
        table: Table = {"person": person or [], "start": start, "end": end}
        layers = [n for n, rotation in enumerate(rotations, 1) if rotation.id in one.rotations]
        if not one.rotations or (layers and len(rotations) == 1 and not rotations[0].windows):
            tables.append(table)
        elif layers:
            tables += [table | {"layer": layer} for layer in layers]
        else:
            who = person or "nobody"
            account.note(source.subject, f"{who} covers a rotation that is gone, so {lost}.")
    return tables


def _may_skip(rotation: Rotation, layer: Table) -> bool:
    is_open_question = rotation.skips_closed_turns is None and len(rotation.turns) > 1
    return is_open_question and Layer.model_validate(layer).has_closed_turns


def _note_assumptions(account: Account, source: Source, *, has_closed_turns: bool) -> None:
    """What only a rendering could have settled."""
    if has_closed_turns:
        account.note(
            source.subject,
            "a turn outside a rotation's hours is assumed to count. If it should not, "
            "set skip_closed_turns = true.",
        )
    year = (account.now + timedelta(days=days) for days in range(0, 366, 30))
    clocks_change = len({at.astimezone(source.zone).utcoffset() for at in year}) > 1
    if clocks_change and any(one.every % DAY and len(one.turns) > 1 for one in source.rotations):
        account.note(source.subject, "hourly handovers are assumed to move with the clocks.")


def _has_gaps_on_purpose(rotations: Sequence[Rotation]) -> bool:
    """`robotlab check` should go on reporting any other gap."""
    turns = [turn for rotation in rotations for turn in rotation.turns]
    return None not in turns and ([] in turns or any(one.windows for one in rotations))
