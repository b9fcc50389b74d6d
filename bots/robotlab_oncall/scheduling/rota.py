"""Who is on call: the configured schedules, with the overrides that were stored from chat."""

from datetime import datetime, timedelta
from typing import Any

from robotlab import Transaction, format_time
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.numbering import next_number
from robotlab_oncall.scheduling import running
from robotlab_oncall.scheduling.schedules import Duty, Override, Schedule, Shift
from robotlab_oncall.settings import Policy
from robotlab_oncall.wording import names

YEAR = timedelta(days=366)


@bot.audience("oncall", names=lambda: settings().schedules)
def on_call(schedule: str, at: datetime, records: Any) -> tuple[str, ...]:
    return duty(records, schedule, at).people


def duty(records: Any, schedule: str, at: datetime) -> Duty:
    stored = stored_overrides(records, schedule, at)
    current = running.schedule(records, schedule)
    return current.duty(at, list(stored.values()), _gone(current))


def shifts(tx: Transaction, schedule: str, start: datetime, end: datetime) -> list[Shift]:
    stored = stored_overrides(tx.records, schedule, start)
    current = running.schedule(tx.records, schedule)
    return current.shifts(start, end, list(stored.values()), _gone(current))


def _gone(schedule: Schedule) -> set[str]:
    people = {*schedule.members, *(override.person for override in schedule.overrides)}
    people |= set(schedule.kept.duty.people if schedule.kept else ())
    return {person for person in people if person and not exists(person)}


def next_change(tx: Transaction, schedule: str, at: datetime) -> Shift | None:
    """The first later shift with other people, if one comes within a year."""
    stored = stored_overrides(tx.records, schedule, at)
    if running.schedule(tx.records, schedule).never_changes_after(at, list(stored.values())):
        return None
    for ahead in (timedelta(days=8), YEAR):
        first, *later = shifts(tx, schedule, at, at + ahead)
        for shift in later:
            if shift.duty.people != first.duty.people:
                return shift
    return None


def held_until(tx: Transaction, policy: Policy, at: datetime) -> datetime | None:
    """When paging may begin, if not at once. A schedule that stays empty holds nothing."""
    schedule = policy.hold_for
    if schedule not in settings().schedules or duty(tx.records, schedule, at).people:
        return None
    change = next_change(tx, schedule, at)
    return change.start if change else None


def describe(tx: Transaction, schedule: str, at: datetime) -> str:
    current = running.schedule(tx.records, schedule)
    is_read = current.calendar and current.calendar.covers(at)
    if current.ical and not (is_read or duty(tx.records, schedule, at).people):
        return f"{schedule}: not known, since its calendar has not been read for that time."
    now, change = duty(tx.records, schedule, at), next_change(tx, schedule, at)
    line = f"{schedule}: {names(now.people)}" + (f" (by {now.why})" if now.why else "")
    if change is None:
        return line + "."
    until = format_time(change.start, current.timezone)
    return f"{line} until {until}, then {names(change.duty.people)}."


def stored_overrides(
    records: Any, schedule: str, at: datetime, *, of_leavers: bool = False
) -> dict[int, Override]:
    """Those that have not ended by `at`, by their numbers, oldest first."""
    prefix = f"override/{schedule}/"
    found = records.list(prefix, after=f"{prefix}{at:%Y%m%dT%H%M%S}/~").values()
    return {
        stored["number"]: Override.model_validate(stored)
        for stored in sorted(found, key=lambda stored: stored["number"])
        # Someone who has left since must not displace the rotation.
        if of_leavers or exists(stored["person"])
    }


def add_override(tx: Transaction, schedule: str, override: Override, by: str | None) -> int:
    number = next_number(tx, "overrides")
    stored = {
        "number": number,
        "person": override.person,
        "start": override.start.isoformat(),
        "end": override.end.isoformat(),
        "in_place_of": override.in_place_of,
        "by": by,
    }
    tx.records.put(_key(schedule, number, override), stored)
    return number


def remove_override(tx: Transaction, schedule: str, number: int, override: Override) -> None:
    """The part that has been served stays, so that the past does not change."""
    stored = tx.records.get(_key(schedule, number, override))
    tx.records.delete(_key(schedule, number, override))
    served = Override(person=override.person, start=override.start, end=tx.now)
    if served.start < served.end:
        tx.records.put(_key(schedule, number, served), stored | {"end": served.end.isoformat()})


def _key(schedule: str, number: int, override: Override) -> str:
    """In the order of their ends, so that a look-up never reads those that are over."""
    return f"override/{schedule}/{override.end:%Y%m%dT%H%M%S}/{number}"
