"""An iCalendar text, with its recurrences written out.

This file is also a program, which `fetching` runs in a process of its own: a rule can take hours
to yield its next date, and a thread could not be stopped. So it imports nothing of RobotLab's.
"""

import json
import os
import re
import resource
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr
from icalendar import Calendar, vRecur
from icalendar.timezone import tzp

MOST_EVENTS = 20_000
#: A rule is counted through from its start, however long ago that was.
_MOST_REPEATS = 200_000
_TIMES = ("DTSTART", "DTEND", "RECURRENCE-ID", "EXDATE", "RDATE")
#: What says nothing about a shift, and is often malformed.
_NEEDLESS = re.compile(
    r"^(?:DESCRIPTION|LOCATION|COMMENT|X-ALT-DESC|X-APPLE-[\w-]+)[;:].*\n(?:(?![\w-]+[;:]).*\n)*"
    r"|^(?:RRULE|RDATE|EXDATE|PRIORITY|SEQUENCE)(?:;[^:\n]*)?:\n"  # with no value
    r"|;TZID=[^;:\n]*(?=(?:;VALUE=DATE)?:\d{8}$)",  # of a whole day
    re.IGNORECASE | re.MULTILINE,
)
_DAY = timedelta(days=1)
_BAD_VALUE = (ValueError, TypeError, KeyError, AttributeError, OverflowError)

Component = Any


class Unreadable(Exception):
    """Its message completes "The calendar can't be read: "."""


class _Malformed(Exception):
    """One event is. Its message completes "the event "."""


class Occurrence(NamedTuple):
    start: int
    end: int
    title: str
    #: The addresses of those who have not declined.
    guests: list[str]
    organizer: str
    priority: int


class Expansion(NamedTuple):
    #: In order. None if the calendar has no event at all.
    occurrences: list[Occurrence] | None
    #: For each event that is left out: until when it may matter, and what is wrong with it.
    left_out: list[tuple[int, str]]


def expand(data: bytes, zone: tzinfo, start: int, end: int) -> Expansion:
    """What touches this span. A malformed event is left out, unless that would leave nothing.

    All-day events are in `zone`, and so are floating times unless the calendar names its own.
    """
    by_uid = defaultdict(list)
    for event in _events(data):
        by_uid[str(event.get("UID", id(event)))].append(event)
    found: list[Occurrence] = []
    left_out: list[tuple[int, str]] = []

    @contextmanager
    def all_or_none(event: Component, until: int) -> Iterator[None]:
        before = len(found)
        try:
            yield
        except (_Malformed, *_BAD_VALUE) as error:
            del found[before:]
            unclear = "has a date or a rule that is missing or malformed"
            why = error if isinstance(error, _Malformed) else unclear
            if until > start:
                left_out.append((until, f"{_named(event)} {why}"))

    for events in by_uid.values():
        with all_or_none(events[0], end):
            current, edits = _series(events)
            for one in current:
                with all_or_none(one, _last_moment(one, zone) or end):
                    for event, begins, ends in _instances(one, edits, zone, end):
                        if max(begins, ends) > start and min(begins, ends) < end and begins != ends:
                            _check_zones([one, event], _TIMES)
                            _check_zones(edits, ["RECURRENCE-ID"])
                            found.append(_occurrence(event, begins, ends))
                        if len(found) > MOST_EVENTS:
                            raise Unreadable(f"it has over {MOST_EVENTS:,} shifts in about a year")
    if left_out and not found:
        raise Unreadable(left_out[0][1])
    return Expansion(sorted(found) if by_uid else None, sorted(set(left_out)))


def _events(data: bytes) -> list[Component]:
    # Lines are folded by bytes, so a fold may split a character.
    unfolded = re.sub(rb"\r*\n[ \t]", b"", data) if b"\0" not in data[:4] else data
    text = unfolded.decode(json.detect_encoding(unfolded), errors="replace")
    text = re.sub(r"[ \t]*(\r*\n|\r)(?![ \t])", "\n", text).strip()
    if not text[:15].upper().startswith("BEGIN:VCALENDAR"):
        what = "a web page" if text.startswith("<") else "something else" if text else "nothing"
        raise Unreadable(f"there is {what} in place of an iCalendar text")
    if not text[-13:].upper().endswith("END:VCALENDAR"):
        raise Unreadable("it is cut off before END:VCALENDAR")
    text = _NEEDLESS.sub("", text)
    try:
        calendars = Calendar.from_ical(text.encode(), multiple=True)
    except Exception:  # Its errors are of many kinds, and quote lines that may hold a secret.
        raise Unreadable("it is not valid iCalendar") from None
    events = [event for calendar in calendars for event in calendar.walk("VEVENT")]
    if len(events) != len(re.findall(r"(?im)^BEGIN:VEVENT$", text)):
        raise Unreadable("a part of it is missing")
    for calendar in calendars:
        if (name := str(calendar.get("X-WR-TIMEZONE", "")).strip()) and (own := tzp.timezone(name)):
            for event in calendar.walk("VEVENT"):
                _anchor(event, own)
    return events


def _anchor(event: Component, zone: tzinfo) -> None:
    """Put its floating times in this zone."""
    for line in (line for name in _TIMES for line in _all(event, name)):
        with suppress(ValueError, AttributeError):  # It is reported if the event counts.
            for value in getattr(line, "dts", [line]):
                if isinstance(value.dt, datetime) and "TZID" not in line.params:
                    value.dt = _aware(value.dt, zone)


def _series(events: list[Component]) -> tuple[list[Component], list[Component]]:
    """Of the events that share a UID: those that have instances, and all edits of instances."""
    # Such a line may have said which instance is meant, so it puts them all in doubt.
    if any(name is None for event in events for name, _ in event.errors):
        raise _Malformed("has a line that is not valid iCalendar")
    originals = _latest([one for one in events if "RECURRENCE-ID" not in one])
    if originals and all(map(_is_cancelled, originals)):
        return [], []
    versions = defaultdict(list)
    for event in events:
        if "RECURRENCE-ID" in event:
            versions[event["RECURRENCE-ID"].dt].append(event)
    edits = [edit for same in versions.values() for edit in _latest(same)]
    excluded = [value for one in originals for value in _dates(one, "EXDATE")]
    kept = [edit for edit in edits if edit["RECURRENCE-ID"].dt not in excluded]
    return [one for one in (*originals, *kept) if not _is_cancelled(one)], edits


def _last_moment(event: Component, zone: tzinfo) -> int | None:
    """None unless it is known to happen once. It allows a day, since its zone may be unknown."""
    with suppress(*_BAD_VALUE):
        if "RRULE" not in event and "RDATE" not in event:
            return max(_span(event, zone)) + 86_400
    return None


def _latest(versions: list[Component]) -> list[Component]:
    """A higher SEQUENCE is a revision. Equals all count: some feeds give every shift one UID."""
    highest = max((int(one.get("SEQUENCE", 0)) for one in versions), default=0)
    return [one for one in versions if int(one.get("SEQUENCE", 0)) == highest]


def _instances(
    event: Component, edits: list[Component], zone: tzinfo, end: int
) -> Iterator[tuple[Component, int, int]]:
    """Those that are neither excluded nor edited one by one, each with what describes it."""
    if "RECURRENCE-ID" in event:
        yield event, *_span(event, zone)
        return
    written = event["DTSTART"].dt
    first = _aware(written, zone)
    here = first.tzinfo or zone

    def key(value: date) -> date | float:
        """A day of an all-day series may be named by its midnight, in any zone."""
        if not isinstance(value, datetime):
            return value
        if isinstance(written, datetime):
            return _aware(value, here).timestamp()
        return (value if value.time() == time() else local(value)).date()

    def local(value: date) -> datetime:
        return _aware(value, here).astimezone(here)

    skipped = {key(value) for value in _dates(event, "EXDATE")}
    skipped |= {key(edit["RECURRENCE-ID"].dt) for edit in edits}
    onwards = sorted(
        ((local(edit["RECURRENCE-ID"].dt), edit) for edit in edits if _is_for_the_future(edit)),
        key=lambda pair: pair[0],
        reverse=True,
    )
    for start, until in _starts(event, first, end + 366 * 86_400 * bool(onwards)):
        if start.timestamp() in skipped or start.date() in skipped:
            continue
        skipped.add(start.timestamp())
        since, source = next((pair for pair in onwards if pair[0] <= start), (first, event))
        if not _is_cancelled(source):
            begins, ends = _span(source, zone, start - since)
            yield source, begins, int(until.timestamp()) if until else ends


def _starts(
    event: Component, first: datetime, end: int
) -> Iterator[tuple[datetime, datetime | None]]:
    """In the event's zone, each with its end if it has one of its own."""
    here = first.tzinfo or UTC
    if "EXRULE" in event:
        raise _Malformed("has an EXRULE, which is obsolete. Use EXDATE")
    for value in _dates(event, "RDATE"):
        begins, ends = value if isinstance(value, tuple) else (value, None)
        if not isinstance(begins, datetime):
            begins = datetime.combine(begins, first.time())
        begins = _aware(begins, here).astimezone(here)
        yield (
            begins,
            ends and (begins + ends if isinstance(ends, timedelta) else _aware(ends, here)),
        )
    rules: list[Any] = [
        vRecur({part: value for part, value in rule.items() if not part.startswith("X-")})
        for rule in _all(event, "RRULE")
    ]
    is_all_day = not isinstance(event["DTSTART"].dt, datetime)
    lasts = [_last_start(rule.pop("UNTIL", [None])[0], here, is_all_day) for rule in rules]
    if first.timestamp() <= max(lasts, default=float("inf")):
        yield first, None
    for rule, last in zip(rules, lasts, strict=True):
        if min(rule.get("INTERVAL", [1])) < 1:
            raise ValueError
        # By the clock on the wall, so that a shift keeps its hours when the clocks change.
        walls = rrulestr(rule.to_ical().decode(), dtstart=first.replace(tzinfo=None))
        for count, wall in enumerate(walls):
            if (start := wall.replace(tzinfo=here)).timestamp() > min(last, end):
                break
            if count > _MOST_REPEATS:
                raise _Malformed(f"repeats over {_MOST_REPEATS:,} times")
            yield start, None


def _last_start(until: date | None, zone: tzinfo, is_all_day: bool) -> float:
    if until is None or until.year == date.max.year:
        return float("inf")
    if is_all_day and isinstance(until, datetime) and until.time() == time():
        until = until.date()  # Some write a day as its midnight in UTC.
    last = until if isinstance(until, datetime) else datetime.combine(until, time.max)
    return _aware(last, zone).timestamp()


def _span(event: Component, zone: tzinfo, later: timedelta = timedelta()) -> tuple[int, int]:
    """Its start and its end, both that much `later` on the wall."""
    written = event["DTSTART"].dt
    start = _aware(written, zone) + later
    if "DTEND" in event and event["DTEND"].dt != written:
        end = _aware(event["DTEND"].dt, start.tzinfo or zone)
        end = end.astimezone(start.tzinfo) + later if later else end
    elif "DURATION" in event:
        length = event["DURATION"].dt  # Its days are the calendar's, and its hours elapse.
        end = (start + length.days * _DAY).astimezone(UTC) + length % _DAY
    else:
        end = start if isinstance(written, datetime) else start + _DAY
    return int(start.timestamp()), int(end.timestamp())


def _aware(value: date, zone: tzinfo) -> datetime:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _check_zones(events: list[Component], names: Sequence[str]) -> None:
    """The parser reads a time in a zone that it doesn't know as a floating one."""
    for event in events:
        for line in (line for name in names for line in _all(event, name)):
            value = getattr(line, "dts", [line])[0].dt
            value = value[0] if isinstance(value, tuple) else value
            if "TZID" in line.params and isinstance(value, datetime) and not value.tzinfo:
                raise _Malformed(
                    f"is in the time zone {line.params['TZID'][:60]!r}, which is "
                    "not known and which no VTIMEZONE defines. Use a name like Europe/Berlin"
                )


def _occurrence(event: Component, start: int, end: int) -> Occurrence:
    if end < start:
        raise _Malformed("ends before it starts")
    guests = {
        _address(guest)
        for guest in _all(event, "ATTENDEE")
        if str(guest.params.get("PARTSTAT")).upper() != "DECLINED"
        and str(guest.params.get("CUTYPE")).upper() not in ("ROOM", "RESOURCE")
    }
    organizer, priority = _address(event.get("ORGANIZER", "")), int(event.get("PRIORITY", 0))
    return Occurrence(start, end, _title(event)[:300], sorted(guests)[:20], organizer, priority)


def _address(written: object) -> str:
    return str(written).strip().lower().removeprefix("mailto:")[:320]


def _all(event: Component, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _dates(event: Component, name: str) -> list[Any]:
    return [value.dt for line in _all(event, name) for value in line.dts]


def _is_cancelled(event: Component) -> bool:
    return str(event.get("STATUS")).strip().upper() == "CANCELLED"


def _is_for_the_future(edit: Component) -> bool:
    return str(edit["RECURRENCE-ID"].params.get("RANGE")).upper() == "THISANDFUTURE"


def _title(event: Component) -> str:
    return " ".join(" ".join(map(str, _all(event, "SUMMARY"))).split())


def _named(event: Component) -> str:
    """With its day, since many have the same title."""
    name = f"the event {_title(event)[:60]!r}"
    for line in ("DTSTART", "RECURRENCE-ID", "DTEND"):
        with suppress(*_BAD_VALUE):
            return f"{name} of {event[line].dt:%d %b %Y}"
    return name


def _main(zone: str, start: str, end: str, seconds: str) -> None:
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds),) * 2)  # The server may be killed first.
    try:
        found = expand(sys.stdin.buffer.read(), ZoneInfo(zone), int(start), int(end))
        json.dump(found._asdict(), sys.stdout)
    except Unreadable as error:
        json.dump({"problem": str(error)}, sys.stdout)


if __name__ == "__main__":
    _main(*sys.argv[1:])
