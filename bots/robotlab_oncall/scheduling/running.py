"""The shift that was running when a rotation was edited. It stands until its end.

A record holds the rotation that is in force, since after a restart nothing else knows the old one.
"""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from robotlab import Transaction
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.scheduling.ical import copies
from robotlab_oncall.scheduling.schedules import Duty, Layer, Schedule, Shift

_PREFIX = "rotation/"
_MOMENTS = ("start", "end", "anchor")


def schedule(records: Any, name: str, now: datetime | None = None) -> Schedule:
    """As configured, with the shift that stands. It is right even before `store` sees an edit."""
    configured, stored = _configured(records, name), records.get(_PREFIX + name)
    if stored is None:
        return configured
    if stored["rotation"] == _plain(configured):
        return configured.keeping(_kept(stored))
    if is_unread(configured):  # A rotation goes on until the calendar in its place can be read.
        return _before(records, name, stored)
    now = now or max(bot.started_at, datetime.fromisoformat(stored["seen"]))
    old = _before(records, name, stored).model_copy(update={"overrides": []})
    return configured.keeping(_running_shift(old, now))


def members(records: Any, name: str) -> list[str]:
    """Everyone in a schedule's rotations or its calendar."""
    return _configured(records, name).members


def is_unread(schedule: Schedule) -> bool:
    return bool(schedule.ical and not schedule.calendar)


def _configured(records: Any, name: str) -> Schedule:
    found = settings().schedules[name]
    return found.with_calendar(copies.timeline(records, name)) if is_unread(found) else found


def before_the_edit(records: Any, name: str) -> Schedule | None:
    """None unless there is an edit that `store` has yet to see."""
    configured, stored = _configured(records, name), records.get(_PREFIX + name)
    if stored is None or stored["rotation"] == _plain(configured) or is_unread(configured):
        return None
    return _before(records, name, stored)


def _before(records: Any, name: str, stored: dict[str, Any]) -> Schedule:
    old = _in_force(stored).model_copy(update={"overrides": settings().schedules[name].overrides})
    return old.with_calendar(
        copies.timeline(records, name) if "ical" in stored["rotation"] else None
    )


def store(tx: Transaction) -> None:
    """Call it at each handover at least, so that the record tells which shift is running."""
    for key in tx.records.list(_PREFIX):
        if key.removeprefix(_PREFIX) not in settings().schedules:
            tx.records.delete(key)
    for name in settings().schedules:
        current = schedule(tx.records, name, tx.now)
        stored: dict[str, Any] = {"rotation": _plain(current), "seen": tx.now.isoformat()}
        if kept := current.kept:
            span = [kept.start.isoformat(), kept.end.isoformat()]
            stored["kept"] = [*span, list(kept.duty.people), kept.duty.why, kept.duty.turn]
        tx.records.put(_PREFIX + name, stored)
    copies.keep_only(tx.records, [name for name, one in settings().schedules.items() if one.ical])


def _running_shift(old: Schedule, now: datetime) -> Shift | None:
    """A gap is no shift: the new rotation fills it at once."""
    if old.kept and old.kept.start <= now < old.kept.end:
        return old.kept
    longest = timedelta(days=1, seconds=max(layer.every for layer in (old, *old.layers)))
    gone = {person for person in old.members if not exists(person)}
    around = old.shifts(now - longest, now + longest, gone=gone)
    shift = next(one for one in around if now < one.end)
    return shift if shift.duty.people else None


def _kept(stored: dict[str, Any]) -> Shift | None:
    if "kept" not in stored:
        return None
    start, end, people, why, turn = stored["kept"]
    duty = Duty(tuple(people), why, turn)
    return Shift(datetime.fromisoformat(start), datetime.fromisoformat(end), duty)


def _plain(schedule: Schedule) -> dict[str, Any]:
    """All that decides the turns. Overrides are left out: they are meant to move the pager."""
    layers = [
        {
            "rotation": layer.rotation,
            "start": layer.start and layer.start.isoformat(),
            "every": layer.every,
            "days": sorted(layer.days),
            "hours": [offset.total_seconds() for offset in layer.hours],
        }
        | _if_set(
            end=layer.end and layer.end.isoformat(),
            anchor=layer.anchor and layer.anchor.isoformat(),
            windows=[[offset.total_seconds() for offset in window] for window in layer.windows],
            skip_closed_turns=layer.skip_closed_turns,
        )
        for layer in (schedule, *schedule.layers)
    ]
    plain = {"timezone": schedule.timezone.key, "layers": layers}
    return plain | _if_set(concurrent=schedule.concurrent, ical=bool(schedule.ical))


def _if_set(**values: Any) -> dict[str, Any]:
    """A record from before these keys existed must not look like an edit."""
    return {key: value for key, value in values.items() if value}


def _in_force(stored: dict[str, Any]) -> Schedule:
    own, *layers = (
        layer
        | {
            **{key: datetime.fromisoformat(layer[key]) for key in _MOMENTS if layer.get(key)},
            "days": frozenset(layer["days"]),
            "hours": _offsets(layer["hours"]),
            "windows": tuple(map(_offsets, layer.get("windows", ()))),
        }
        for layer in stored["rotation"]["layers"]
    )
    old = Schedule.model_construct(
        **own,
        timezone=ZoneInfo(stored["rotation"]["timezone"]),
        concurrent=stored["rotation"].get("concurrent", False),
        layers=[Layer.model_construct(**layer) for layer in layers],
    )
    return old.keeping(_kept(stored))


def _offsets(seconds: list[float]) -> tuple[timedelta, ...]:
    return tuple(timedelta(seconds=offset) for offset in seconds)
