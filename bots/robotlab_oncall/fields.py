"""The kinds of value in the [oncall] table."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
)

from robotlab import UsageError, seconds, suggest

T = TypeVar("T")

DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_TO = r"\s*(?:[-–—]|\bto\b)\s*"
_CLOCK = _TIME + r"(?::([0-5]\d))?"
_WINDOW = rf"(?:(\D+) )?{_CLOCK}{_TO}(?:([a-z]+) )?{_CLOCK}"


def find(kind: str, typed: str, table: Mapping[str, Any]) -> str:
    """The name in the table that someone means, in whatever case they wrote it."""
    for name in table:
        if name.casefold() == typed.casefold():
            return name
    raise UsageError(f"There is no {kind} {typed[:100]!r}. {suggest(typed, table)}")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _one_or_nobody(value: Any) -> Any:
    if value == "":  # It may come from a variable that was left empty by mistake.
        raise ValueError("expected a person's name, or [] for nobody")
    return "" if value == [] else value


def _named(table: dict[str, T]) -> dict[str, T]:
    seen = set()
    for name in table:
        if not re.fullmatch(r"\w[\w.-]{0,99}", name) or name.casefold() in seen:
            raise ValueError(f"give {name!r} a name of its own, of letters, digits and _ . -")
        seen.add(name.casefold())
    return table


def _zone(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError):
        return ZoneInfo(find("time zone", str(name).strip(), dict.fromkeys(available_timezones())))


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("expected a date and a time, like 2027-01-04T09:00:00") from None
    if not 1900 <= moment.year <= 9000:
        raise ValueError(f"the year {moment.year} is out of range")
    return moment.replace(microsecond=0)


def _days(value: Any) -> frozenset[int]:
    def number(word: str) -> int:
        for position, day in enumerate(DAYS):
            if len(word) >= 3 and day.startswith(word):
                return position
        raise ValueError(f'{word!r} is not a day. Write "mon-fri", or ["sat", "sun"]')

    found = set()
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    for part in text.lower().split(","):
        ends = [number(word) for word in re.split(_TO, part.strip(), maxsplit=1)]
        found |= {(ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1)}
    return frozenset(found)


def _hours(value: Any) -> tuple[timedelta, timedelta]:
    if not (match := re.fullmatch(_TIME + _TO + _TIME, str(value).strip())):
        raise ValueError('expected hours like "09:00-17:00" or "22:00-06:00"')
    start, end = (timedelta(hours=int(match[n]), minutes=int(match[n + 1])) for n in (1, 3))
    return start, end if end > start else end + timedelta(days=1)


def _windows(value: Any) -> tuple[tuple[timedelta, timedelta], ...]:
    found = set()
    for text in value if isinstance(value, list) else [value]:
        match = re.fullmatch(_WINDOW, " ".join(str(text).lower().split()))
        days = _days(match[1]) if match and match[1] else range(7)
        if not match or (match[5] and len(days) > 1):
            raise ValueError('expected windows like "mon-fri 09:00-12:00" or "fri 18:00-mon 09:00"')
        opens, closes = (
            timedelta(
                hours=int(match[n]), minutes=int(match[n + 1]), seconds=int(match[n + 2] or 0)
            )
            for n in (2, 6)
        )
        period = timedelta(days=7 if match[5] else 1)
        if match[5]:
            closes += timedelta(days=min(_days(match[5])) - min(days))
        length = (closes - opens) % period or period
        found |= {(timedelta(day) + opens, timedelta(day) + opens + length) for day in days}
    return tuple(sorted(found))


def _secret(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not text or not (text.isascii() and text.isprintable()):
        raise ValueError("expected one line of ASCII characters, with something on it")
    return SecretStr(text)


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        return False


def _url(secret: SecretStr) -> SecretStr:
    if not is_url(secret.get_secret_value()):
        raise ValueError("expected a URL that starts with https:// or http://")
    return secret


def _source(secret: SecretStr, info: ValidationInfo) -> SecretStr:
    text = re.sub(r"(?i)^webcals?://", "https://", secret.get_secret_value().strip())
    if "://" in text:
        return _url(SecretStr(text))
    if not text:
        raise ValueError("expected a calendar's address, or the path of a file")
    return SecretStr(str((info.context or {}).get("base", Path()) / Path(text).expanduser()))


Texts = Annotated[list[str], BeforeValidator(_as_list)]
SomeTexts = Annotated[Texts, Field(min_length=1)]
#: Nobody is written [], as an empty turn is, and becomes "".
OneOrNobody = Annotated[str, BeforeValidator(_one_or_nobody)]
Seconds = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Named = Annotated[dict[str, T], AfterValidator(_named)]
Zone = Annotated[ZoneInfo, PlainValidator(_zone)]
Moment = Annotated[datetime, PlainValidator(_moment)]
#: Monday is 0.
Days = Annotated[frozenset[int], PlainValidator(_days)]
#: A start and an end, both counted from the midnight before the start.
Hours = Annotated[tuple[timedelta, timedelta], PlainValidator(_hours)]
#: Starts and ends, all counted from the start of a Monday.
Windows = Annotated[tuple[tuple[timedelta, timedelta], ...], PlainValidator(_windows)]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
#: Such addresses often hold a token.
SecretUrl = Annotated[Secret, AfterValidator(_url)]
#: A URL, or the whole path of a file.
Source = Annotated[SecretStr, AfterValidator(_source)]
