"""Times as people type them: "Monday 9:00", "tomorrow", "17:30", "2027-03-01 18:00", "2h"."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from robotlab.durations import seconds
from robotlab.errors import UsageError

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_START_OF_DAY = time(9)
_WHEN = re.compile(
    r"(?:next |on )?(?P<day>\d{4}-\d\d-\d\d|(?!at\b|noon\b)[a-z]+)?[ ,t]*(?:at )?"
    r"(?:(?P<noon>noon)|(?P<hour>\d{1,2})(?:[:.](?P<minute>\d\d)(?::\d\d)?)? ?(?P<half>am|pm)?)?"
    r" ?(?P<offset>z|utc|[+-]\d\d:\d\d)?"
)


def parse_when(text: str, zone: ZoneInfo, now: float) -> float:
    """The next such moment. A day with no time means 09:00."""
    tidy = " ".join(text.lower().split()).strip(".!")
    if not tidy.isdigit():
        with suppress(UsageError):
            return now + seconds(tidy)
    match = _WHEN.fullmatch(tidy)
    today = datetime.fromtimestamp(now, zone).date()
    try:
        if not match or not (match["day"] or match["hour"] or match["noon"]):
            raise ValueError
        clock_time, days = _time_of_day(match), _days(match["day"], today)
    except ValueError:
        raise UsageError(
            f'I cannot read {text[:60]!r} as a time. Write it like "Monday 9:00", "tomorrow", '
            '"17:30", "2027-03-01 18:00" or "2h".'
        ) from None
    for day in days:
        moments = _moments(datetime.combine(day, clock_time), zone, match["offset"])
        moments = [moment for moment in moments if moment.timestamp() > now]
        if len(moments) > 1:
            options = " or ".join(moment.isoformat(" ", "minutes") for moment in moments)
            raise UsageError(
                f"The clocks go back then, so that time comes twice. Which one: {options}?"
            )
        if moments:
            return moments[0].timestamp()
    raise UsageError(f"{text!r} has passed already in {zone.key}. Give a later time.")


def _time_of_day(match: re.Match[str]) -> time:
    if not match["hour"]:
        return time(12) if match["noon"] else _START_OF_DAY
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (match["half"] == "pm")
    return time(hour, int(match["minute"] or 0))


def _days(word: str | None, today: date) -> list[date]:
    if word is None:
        return [today, today + timedelta(1)]
    if word in ("today", "tomorrow"):
        return [today + timedelta(word == "tomorrow")]
    for number, weekday in enumerate(_WEEKDAYS):
        if len(word) >= 3 and weekday.startswith(word):
            ahead = (number - today.weekday()) % 7
            return [today + timedelta(ahead), today + timedelta(ahead + 7)]
    return [date.fromisoformat(word)]


def _moments(wall: datetime, zone: ZoneInfo, offset: str | None) -> list[datetime]:
    if offset in ("z", "utc"):
        return [wall.replace(tzinfo=UTC)]
    if offset:
        with suppress(ValueError):
            return [datetime.fromisoformat(wall.isoformat() + offset)]
        raise UsageError(f"{offset} is not an offset from UTC. Write it like +02:00.")
    first, second = wall.replace(tzinfo=zone), wall.replace(tzinfo=zone, fold=1)
    if first.timestamp() > second.timestamp():  # the clocks skip it, so take the first time after
        return _moments(wall + timedelta(minutes=1), zone, None)
    return [first, second] if first.timestamp() < second.timestamp() else [first]
