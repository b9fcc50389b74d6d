"""Times within text, which each reader sees in their own zone.

A time is written out, with its offset unless it is in UTC, so that stored text needs no decoding.
An invisible mark follows it. The mark carries nothing, so a time can only ever be drawn as the
moment that it spells out.
Text from outside loses its marks as it comes in, and so stays as it was typed.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any

from robotlab.errors import UsageError

_MARK = "\N{WORD JOINER}"
#: In English whatever the locale, since they are read back.
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_OFFSET = r" \(UTC([+-]\d{4})\)"
_MARKED = re.compile(
    rf"((?:{'|'.join(_DAYS)}) (\d\d) ({'|'.join(_MONTHS)}) ([1-8]\d{{3}}) (\d\d:\d\d) "
    rf"(?:UTC(?={_MARK})|[\w+:-]{{1,9}}(?= )))(?:{_OFFSET})?{_MARK}",
    re.ASCII,
)


def format_time(at: datetime | float, zone: tzinfo = UTC) -> str:
    """Text for a message, a question or a page, which shows in each reader's own time zone.

    It shows in `zone` where the reader's is not known, such as in a shared room or a log.
    """
    if not isinstance(at, datetime):
        at = datetime.fromtimestamp(at, UTC)
    elif at.utcoffset() is None:
        raise UsageError(f"{at} has no time zone. Give it one, as in tzinfo=UTC.")
    at = at.astimezone(zone)
    return _written(at) + ("" if at.tzname() == "UTC" else f" (UTC{at:%z})") + _MARK


def has_times(text: str) -> bool:
    return _MARK in text


def split_times(text: str) -> Iterator[tuple[str, datetime | None]]:
    """The text in pieces, without marks. A piece that is a time comes with its moment."""
    done = 0
    for match in _MARKED.finditer(text) if _MARK in text else ():
        written, day, month, year, clock, offset = match.groups()
        try:
            date = f"{year}-{_MONTHS.index(month) + 1:02}-{day}"
            moment = datetime.fromisoformat(f"{date}T{clock}{offset or 'Z'}").astimezone(UTC)
        except ValueError:
            continue
        yield text[done : match.start()], None
        yield written, moment
        done = match.end()
    yield text[done:], None


def localize(text: str, zone: tzinfo | None) -> str:
    """Plain text, with its times in this zone, or else in those that their writers chose."""
    pieces = split_times(text)
    return "".join(_written(at.astimezone(zone)) if at and zone else one for one, at in pieces)


def unmarked(value: Any) -> Any:
    """A text, or JSON data, in which nothing will be taken for a time."""
    if isinstance(value, str) and _MARK in value:
        return re.sub(rf"(UTC|\)){_MARK}+", r"\1", re.sub(_OFFSET + _MARK, "", value))
    if isinstance(value, dict):
        return {unmarked(key): unmarked(inner) for key, inner in value.items()}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


def _written(moment: datetime) -> str:
    day, month = _DAYS[moment.weekday()], _MONTHS[moment.month - 1]
    return f"{day} {moment:%d} {month} {moment:%Y %H:%M %Z}"
