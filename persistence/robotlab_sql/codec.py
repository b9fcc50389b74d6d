"""Turns rows into column values and back.

Whatever a database would refuse is refused here, while it is still clear whose row it is.
"""

import json
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from robotlab.errors import NotStorable
from robotlab.runtime.store import KEYS
from robotlab_sql.tables import TABLES

Key = tuple[Any, ...]
Values = dict[str, Any]

# No database takes a lone surrogate, and PostgreSQL takes no NUL. Each is stored as a mark and
# four hex digits. The mark is a code point that Unicode keeps for a program's internal use.
_MARK = "\ufdd0"
_NEEDS_ESCAPE = re.compile(f"[\0\ud800-\udfff{_MARK}]")
_ESCAPED = re.compile(f"{_MARK}([0-9a-f]{{4}})")
#: An entry of a PostgreSQL index holds about 2,700 bytes.
_LONGEST_INDEXED = 2_400
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _write_text(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"it must be text, not {type(text).__name__}")
    if text.isascii() and "\0" not in text:
        return text
    return _NEEDS_ESCAPE.sub(lambda match: f"{_MARK}{ord(match[0]):04x}", text)


def _read_text(text: str) -> str:
    if _MARK not in text:
        return text
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)


def _write_indexed_text(text: str) -> str:
    stored = _write_text(text)
    if len(stored) > _LONGEST_INDEXED // 4 and len(stored.encode()) > _LONGEST_INDEXED:
        raise ValueError(f"it is a key, and so may be at most {_LONGEST_INDEXED:,} bytes long")
    return stored


def _write_integer(number: int) -> int:
    if not isinstance(number, int) or not -(2**63) <= number < 2**63:
        raise ValueError("it must be a whole number that fits in 64 bits")
    return int(number)


def _write_float(number: float) -> float:
    if math.isnan(number):
        raise ValueError("it must be a number, not NaN")
    return float(number)


_WRITERS: dict[str, Callable[[Any], Any]] = {
    "text": _write_text,
    "json": lambda value: _write_text(_to_json(value)),
    "integer": _write_integer,
    "float": _write_float,
    "boolean": bool,
}
_READERS: dict[str, Callable[[Any], Any]] = {
    "text": _read_text,
    "json": lambda text: json.loads(_read_text(text)),
    "boolean": bool,
}


class Codec:
    """For one kind of row. What it gives shares nothing mutable with what it was given."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._key = KEYS[kind]
        columns = [column for column in TABLES[kind].columns if column.name != "seq"]
        holds = {column.name: column.info["holds"] for column in columns}
        self.fields = list(holds)
        self._writers = {field: _WRITERS[holds[field]] for field in holds}
        indexed = {column.name for index in TABLES[kind].indexes for column in index.columns}
        self._row_writers = self._writers | {
            field: _write_indexed_text for field in holds.keys() & indexed if holds[field] == "text"
        }
        self._readers = {
            field: _READERS[holds[field]] for field in holds if holds[field] in _READERS
        }
        self._nullable = {column.name for column in columns if column.nullable}

    def key(self, row: Any) -> Key:
        return tuple([getattr(row, field) for field in self._key])

    def encode_key(self, key: Key) -> Values:
        if len(key) != len(self._key):
            raise TypeError(f"The key of a {self._kind.__name__} is {', '.join(self._key)}.")
        return {
            field: self.encode_field(field, part)
            for field, part in zip(self._key, key, strict=True)
        }

    def encode_field(self, field: str, value: Any) -> Any:
        """A value to compare a column with."""
        if field not in self._writers:
            raise TypeError(f"A {self._kind.__name__} has no field {field!r}.")
        return None if value is None else self._writers[field](value)

    def encode(self, row: Any) -> Values:
        values = {}
        nullable = self._nullable
        try:
            for field, write in self._row_writers.items():
                value = getattr(row, field)
                values[field] = None if value is None and field in nullable else write(value)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise NotStorable(f"{self._kind.__name__}.{field} can't be stored: {error}.") from None
        return values

    def decode(self, stored: Iterable[Any]) -> Any:
        """A new row, from column values in the order of `fields`."""
        values = dict(zip(self.fields, stored, strict=True))
        for field, read in self._readers.items():
            if (value := values[field]) is not None:
                values[field] = read(value)
        return self._kind(**values)


CODECS = {kind: Codec(kind) for kind in TABLES}
