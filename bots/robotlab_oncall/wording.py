"""Names, times and spans as people read them."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, tzinfo

from robotlab import UsageError, format_time

ShowTime = Callable[[datetime | float], str]

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


def names(people: Sequence[str]) -> str:
    return ", ".join(people) or "nobody"


def when(at: datetime | float, zone: tzinfo = UTC) -> str:
    """For the terminal. A message takes `format_time`, which each reader sees in their own zone."""
    moment = at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
    return f"{moment.astimezone(zone):%a %d %b %Y %H:%M %Z}"


def period(start: datetime, end: datetime, zone: tzinfo) -> str:
    return f"{format_time(start, zone)} to {format_time(end, zone)}"


def in_zone(zone: tzinfo) -> ShowTime:
    return lambda at: when(at, zone)


def span(seconds: float) -> str:
    """5400 is "1h30m"."""
    hours, rest = divmod(round(seconds), 3600)
    parts = zip((*divmod(hours, 24), *divmod(rest, 60)), "dhms", strict=True)
    return "".join([f"{count}{unit}" for count, unit in parts if count][:2]) or "0s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def split_note(text: str, more: str) -> tuple[str, str]:
    """At the colon in "until 17:30: dentist". `more` is from a field that is only for the note."""
    before, *after = re.split(r":(?!\d)", text, maxsplit=1)
    return before.strip(), ": ".join(filter(None, ["".join(after).strip(), more]))


def with_usage(mistake: UsageError, usage: str, zone: tzinfo | None) -> UsageError:
    """The console's forms give a zone, and have no use for how the command is typed."""
    return mistake if zone else UsageError(f"{mistake}\n{usage}")


def one_line(text: str, longest: int) -> str:
    """A web address is kept whole or left out, since a part of one leads to the wrong place."""
    start = (text := text.strip())[: longest * 4]
    line = " ".join(_CONTROLS.sub(" ", start).split())
    if len(line) <= longest and start == text:
        return line
    return re.sub(r"https?://\S*$", "", line[:longest])[: longest - 1] + "…"
