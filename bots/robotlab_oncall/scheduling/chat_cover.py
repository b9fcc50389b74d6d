"""/oncall cover."""

import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from robotlab import Refused, Transaction, UsageError
from robotlab_oncall import rights
from robotlab_oncall.definition import settings
from robotlab_oncall.fields import find
from robotlab_oncall.numbering import is_number
from robotlab_oncall.scheduling import cover, rota
from robotlab_oncall.scheduling.walltime import instant, wall_time
from robotlab_oncall.wording import names, split_note, with_usage

_USAGE = "Write: /oncall cover [schedule] <next | DAY | from TIME until TIME> [ask NAMES][: note]"
_ACTION = re.compile(r"(take|withdraw|cancel)\b ?#?(.*)", re.IGNORECASE)
_NEXT = re.compile(r"(my )?next( shift)?", re.IGNORECASE)
#: With the hour that it gains when the clocks go back.
_DAY, _LONGEST_DAY = timedelta(days=1), timedelta(hours=25)


def arrange_cover(
    tx: Transaction,
    user: str | None,
    period: str,
    schedule: str,
    note: str,
    zone: ZoneInfo | None = None,
) -> str:
    if not (schedule or note) and period.lower() in ("", "list"):
        lines = [f"{one.line} Waiting for {names(one.waiting)}." for one in cover.requests(tx)]
        return "\n".join(lines) or f"Nobody is asking for cover. {_USAGE}"
    if not (match := _ACTION.fullmatch(period)):
        return "\n".join(
            f"{one.line} I have asked {names(one.waiting)}, and will tell you how it ends.\n"
            f"To withdraw it: /oncall cover withdraw {one.number}"
            for one in _request(tx, rights.person("me", user), period, schedule, note, zone)
        )
    if not is_number(match[2]):
        raise UsageError("Give the request's number. /oncall cover lists them.")
    if match[1].lower() == "take":
        return cover.take(tx, user, int(match[2]))
    return f"Withdrawn. {cover.withdraw(tx, user, int(match[2]))}"


def _request(
    tx: Transaction, user: str, text: str, schedule: str, note: str, zone: ZoneInfo | None
) -> list[cover.Request]:
    """One for each schedule in which they have a shift then."""
    text, note = split_note(text, note)
    text, *named = re.split(r",? ask ", text, maxsplit=1, flags=re.IGNORECASE)
    ask = [word for word in re.split("[ ,]+", "".join(named)) if word not in ("", "and", "or")]
    if schedule:
        chosen, period = [find("schedule", schedule, settings().schedules)], text
    else:
        first, _, rest = text.partition(" ")
        chosen = [name for name in settings().schedules if name.casefold() == first.casefold()]
        period = rest if chosen else text
    spans = {name: _span(tx, user, name, period, zone) for name in chosen or settings().schedules}
    theirs = {name: span for name, span in spans.items() if cover.shifts_of(tx, user, name, *span)}
    if not theirs:
        raise UsageError("You have no shift then. /oncall shifts lists yours.")
    if _NEXT.fullmatch(period):
        theirs = dict([min(theirs.items(), key=lambda pair: pair[1])])
    try:
        return [cover.request(tx, user, name, *span, note, ask) for name, span in theirs.items()]
    except (UsageError, Refused) as error:
        if len(theirs) == 1:
            raise
        raise type(error)(
            f"{error}\nNobody has been asked. You have shifts in {names(list(theirs))} then. "
            f"To ask for one of them alone: /oncall cover SCHEDULE {period}"
        ) from None


def _span(
    tx: Transaction, user: str, schedule: str, period: str, zone: ZoneInfo | None
) -> tuple[datetime, datetime]:
    year = tx.now + rota.YEAR
    if _NEXT.fullmatch(period):
        shifts = cover.shifts_of(tx, user, schedule, tx.now, year)
        return next((one for one in shifts if one[0] > tx.now), (year, year))
    read_in = zone or settings().zone_of(schedule)
    try:
        start, end = tx.read_period(period, read_in)
    except UsageError as error:
        if not (day := _day(tx, user, schedule, period, read_in)):
            raise with_usage(error, _USAGE, zone) from None
        start, end = day
    if end > year:
        raise UsageError("Ask for cover within the coming year.")
    return start, end


def _day(
    tx: Transaction, user: str, schedule: str, typed: str, zone: ZoneInfo
) -> cover.Span | None:
    """The shifts that begin on a day, as a night does. Of a longer shift, that day's part."""
    if not typed:
        return None
    try:
        late = tx.read_time(f"{re.sub('(?i)^(on|for) ', '', typed)} 23:59", zone)
    except UsageError:
        return None
    midnight = datetime.combine(wall_time(late, zone), time())
    start, end = instant(midnight, zone), instant(midnight + _DAY, zone)
    around = cover.shifts_of(tx, user, schedule, start - _DAY, end + 2 * _DAY)
    begun = [(a, b) for a, b in around if tx.now < a and start <= a < end and b - a <= _LONGEST_DAY]
    return (begun[0][0], begun[-1][1]) if begun else (start, end)
