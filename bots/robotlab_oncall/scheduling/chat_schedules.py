"""The actions of /oncall that are about schedules. Each gives its reply."""

import re
from difflib import get_close_matches
from zoneinfo import ZoneInfo

from robotlab import Transaction, UsageError, format_time
from robotlab_oncall import rights
from robotlab_oncall.definition import exists, settings
from robotlab_oncall.fields import find
from robotlab_oncall.numbering import is_number
from robotlab_oncall.scheduling import feeds, overrides, rota
from robotlab_oncall.scheduling.schedules import Shift
from robotlab_oncall.wording import names, span

_OVERRIDE_USAGE = "Write: /oncall override [schedule] <person> [from TIME] <until TIME | for 2h>"
_WHO_IS_ON_CALL = re.compile(r"(?:is )?(?:on[ -]?call\b ?)?(?:for )?", re.IGNORECASE)
_PREPOSITIONS = ("from", "until", "till", "to", "for")
_MOST_SHIFTS = 10


def who(tx: Transaction, user: str | None, schedule: str, time: str) -> str:
    # In a typed line `schedule` is only the first word, as of "is on call for primary?".
    text = _WHO_IS_ON_CALL.sub("", f"{schedule} {time}".strip().rstrip("?"), count=1)
    schedules, (first, _, rest) = settings().schedules, text.partition(" ")
    chosen = [name for name in schedules if name.casefold() == first.casefold()]
    typed, lines = rest if chosen else text, []
    for name in chosen or schedules:
        try:
            at = tx.read_time(typed, schedules[name].timezone) if typed else tx.now
        except UsageError:
            if not chosen and get_close_matches(first, schedules):
                find("schedule", first, schedules)
            raise
        lines.append(rota.describe(tx, name, at))
    return "\n".join(lines) or "There is no schedule. Add one under [oncall.schedules]."


def next_shifts(tx: Transaction, user: str | None, text: str) -> str:
    """A person's, unless only a schedule has that name."""
    schedules = settings().schedules
    if (
        text.lower() not in ("", "me")
        and not exists(text)
        and get_close_matches(text.lower(), [one.lower() for one in schedules])
    ):
        name = find("schedule", text, schedules)
        shifts = rota.shifts(tx, name, tx.now, tx.now + rota.YEAR)[:_MOST_SHIFTS]
        return "\n".join(_shift_line(tx, name, one, names(one.duty.people)) for one in shifts)
    person = rights.person(text or "me", user)
    lines = [_shift_line(tx, *one) for one in feeds.shifts_of(tx, person, tx.now)[:_MOST_SHIFTS]]
    return "\n".join(lines) or f"{person} has no shift in the coming year."


def _shift_line(tx: Transaction, schedule: str, shift: Shift, who: str = "") -> str:
    zone = settings().zone_of(schedule)
    start = "now" if shift.start == tx.now else format_time(shift.start, zone)
    length = span((shift.end - shift.start).total_seconds())
    why = shift.duty.why and f", by {shift.duty.why}"
    return f"{who or schedule}: {start} to {format_time(shift.end, zone)} ({length}{why})"


def calendar(tx: Transaction, user: str | None) -> str:
    feeds.send_new_address(tx, rights.person("me", user))
    return "I am sending you your calendar's address directly. Any earlier one no longer works."


def add_override(
    tx: Transaction,
    user: str | None,
    person: str,
    period: str,
    schedule: str,
    zone: ZoneInfo | None = None,
) -> str:
    schedules, (second, _, rest) = settings().schedules, period.partition(" ")
    if not schedule and (len(schedules) != 1 or _begins_with_schedule(person, second)):
        schedule, person, period = person, second, rest  # A typed line names the schedule first.
    if not (person and period) or person.lower() in _PREPOSITIONS:
        raise UsageError(_OVERRIDE_USAGE)
    name = find("schedule", schedule or next(iter(schedules), ""), schedules)
    rights.check_may_change(tx, user, name)
    person = rights.person(person, user)
    start, end = tx.read_period(period, zone or schedules[name].timezone)
    number, line = overrides.add(tx, user, name, person, start, end)
    return f"{line}\nTo undo it: /oncall remove {number}"


def list_overrides(tx: Transaction, user: str | None) -> str:
    lines = []
    for name, schedule in settings().schedules.items():
        lines += [overrides.line(name, None, one) for one in schedule.overrides if one.end > tx.now]
        stored = rota.stored_overrides(tx.records, name, tx.now)
        lines += [overrides.line(name, number, override) for number, override in stored.items()]
    return "\n".join(lines) or "There is no current or coming override."


def remove_override(tx: Transaction, user: str | None, text: str) -> str:
    typed = text.lower().removeprefix("override ").removeprefix("#")
    if is_number(typed):
        return f"Removed. {overrides.remove(tx, user, int(typed))}"
    raise UsageError(f"There is no override {text[:40]!r}. /oncall overrides lists them.")


def _begins_with_schedule(first: str, second: str) -> bool:
    is_schedule = first.casefold() in map(str.casefold, settings().schedules)
    return second.lower() not in _PREPOSITIONS and (is_schedule or exists(second))
