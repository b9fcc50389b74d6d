"""Adding and removing overrides: who may, and who is told."""

from datetime import datetime

from robotlab import Transaction, UsageError
from robotlab_oncall import rights
from robotlab_oncall.definition import exists, settings
from robotlab_oncall.fields import find
from robotlab_oncall.scheduling import check_ins, handovers, rota
from robotlab_oncall.scheduling.schedules import Override
from robotlab_oncall.wording import period


def add(
    tx: Transaction, user: str | None, schedule: str, person: str, start: datetime, end: datetime
) -> tuple[int, str]:
    """Returns its number and its `line`."""
    schedule = find("schedule", schedule, settings().schedules)
    rights.check_may_change(tx, user, schedule)
    person = rights.person(person, user)
    if not (start := max(start, tx.now)) < end <= tx.now + 2 * rota.YEAR:
        raise UsageError("An override must end after it starts, and within two years.")
    number, text = write(tx, user, schedule, Override(person=person, start=start, end=end))
    if person != user:
        tx.tell(person, f"{user or 'A program'} has put you on call. {text}", urgent=True)
    handovers.schedule_changed(tx, schedule)
    return number, text


def write(tx: Transaction, user: str | None, schedule: str, override: Override) -> tuple[int, str]:
    """The caller has checked it, and calls `handovers.schedule_changed` afterwards."""
    number = rota.add_override(tx, schedule, override, user)
    tx.audit("override added", text := line(schedule, number, override), by=user)
    if override.person == user:
        check_ins.volunteered(tx, schedule, override)
    return number, text


def remove(tx: Transaction, user: str | None, number: int) -> str:
    """Returns its `line`."""
    for name in settings().schedules:
        if override := rota.stored_overrides(tx.records, name, tx.now).get(number):
            break
    else:
        raise UsageError(f"There is no override {number}. /oncall overrides lists them.")
    if user not in (override.person, override.in_place_of):
        rights.check_may_change(tx, user, name)
    rota.remove_override(tx, name, number, override)
    tx.audit("override removed", text := line(name, number, override), by=user)
    removed = f"{user or 'A program'} has removed this. {text}"
    if user != override.person:
        tx.tell(override.person, removed)
    if (covered := override.in_place_of) and covered != user and exists(covered):
        tx.tell(covered, f"You have lost your cover: {removed}", urgent=True)
    handovers.schedule_changed(tx, name)
    return text


def line(schedule: str, number: int | None, override: Override) -> str:
    label = "From the configuration" if number is None else f"Override {number}"
    times = f"from {period(override.start, override.end, settings().zone_of(schedule))}"
    whose = f" in place of {override.in_place_of}" if override.in_place_of else ""
    return f"{label}: {override.person or 'nobody'} has {schedule}{whose} {times}."
