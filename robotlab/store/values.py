"""Results as JSON. Nothing stored is ever pickled."""

import math
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import MISSING, fields
from typing import Any

from robotlab import limits
from robotlab.errors import NotStorable
from robotlab.files import File
from robotlab.members.results import FlowResult, RobotResult
from robotlab.messages import Message
from robotlab.questions.model import Decision, Outcome
from robotlab.scope import read_file

_TAG = "$type"
_files: ContextVar[list[File] | None] = ContextVar("files", default=None)
#: Python refuses to write a much larger int as digits.
_LARGEST_INT_BITS = 10_000
#: Most of a value is these. They are passed over where they stand, to save a call for each.
_SCALARS = frozenset({str, bool, int, float, type(None)})
_OURS: dict[str, type] = {
    kind.__name__: kind for kind in (RobotResult, FlowResult, Decision, Outcome)
}
#: A field that has its default is left out, so the defaults are part of the stored format.
_DEFAULTS: dict[type, dict[str, Any]] = {
    kind: {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
    }
    for kind in _OURS.values()
}


def encode(value: Any) -> Any:
    """Raises `NotStorable`, naming the type, for what JSON cannot hold."""
    try:
        return _encode(value)
    except RecursionError:
        raise NotStorable("A value that contains itself cannot be stored.") from None


def encode_with_files(value: Any) -> tuple[Any, list[File]]:
    """Also returns the files in it, whose bytes the caller stores."""
    found: list[File] = []
    token = _files.set(found)
    try:
        return encode(value), found
    finally:
        _files.reset(token)


def check_size(value: Any) -> None:
    """Raises `NotStorable` as soon as the limit is passed, however much more there is."""
    size, todo = 0, [value]
    while todo:
        if (item := todo.pop()) is None:
            continue
        if isinstance(item, RobotResult):
            item = item.value
        if isinstance(item, (str, bytes)):
            size += len(item)
        elif isinstance(item, int):
            size += item.bit_length() * 3 // 10  # its digits
        elif isinstance(item, float):
            size += len(repr(item))
        elif isinstance(item, (list, tuple, Mapping)):
            size += 4 * len(item)
            if size <= limits.RESULT_SIZE:
                todo += (*item, *item.values()) if isinstance(item, Mapping) else item
        if size > limits.RESULT_SIZE:
            raise NotStorable(
                f"The result is larger than the limit of {limits.RESULT_SIZE // 10**6} MB. "
                "Keep it in a file or a database of your own, and return where it is."
            )


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [item if type(item) in _SCALARS else decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    items = (data["fields"] if _TAG in data else data).copy()
    for key, item in items.items():
        if type(item) not in _SCALARS:
            items[key] = decode(item)
    if _TAG not in data:
        return items
    if data[_TAG] == "File":
        return File.stored(data["fields"], read_file)
    if data[_TAG] == "FlowResult" and "activated_steps" in items:
        items["activated_steps"] = frozenset(items["activated_steps"])
    return _OURS.get(data[_TAG], dict)(**items)


def _encode(value: Any) -> Any:
    kind = type(value)
    if kind is str or value is None or kind is bool:
        return value
    if kind in _DEFAULTS:
        return {_TAG: kind.__name__, "fields": _encode_fields(value)}
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, str):  # an enum, for one
        return str.__str__(value)
    if isinstance(value, int):
        if value.bit_length() > _LARGEST_INT_BITS:
            raise NotStorable("An int of thousands of digits cannot be stored. Make it text.")
        return int(value)
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else _encode(item) for item in value]
    if kind is dict or isinstance(value, Mapping):
        items = _encode_items(value)
        # A user's dict with our tag in it is wrapped, so that it stays a dict.
        return {_TAG: "dict", "fields": items} if _TAG in items else items
    if kind is Message:
        return None
    if kind is File:
        return _encode_file(value)
    shown = f"The float {value}" if isinstance(value, float) else f"A {type(value).__name__}"
    raise NotStorable(
        f"{shown} cannot be stored. Use JSON: text, numbers, booleans, None, lists and dicts."
    )


def _encode_file(file: File) -> Any:
    if (found := _files.get()) is not None:
        found.append(file)
    elif file.data is not None:
        raise NotStorable("A new File cannot be stored here. Return it from ctx.once first.")
    return {_TAG: "File", "fields": file.attachment}


def _encode_fields(value: Any) -> dict[str, Any]:
    encoded = {}
    for name, default in _DEFAULTS[type(value)].items():
        item = getattr(value, name)
        if item is default or (type(item) is type(default) and item == default):
            continue
        if name == "activated_steps":
            item = sorted(item)
        elif type(value) is RobotResult and name == "value" and hasattr(item, "model_dump"):
            item = item.model_dump(mode="json")
        encoded[name] = _encode(item)
    return encoded


def _encode_items(items: Mapping[Any, Any]) -> dict[str, Any]:
    encoded = {}
    for key, item in items.items():
        if not isinstance(key, str):
            raise NotStorable(f"A dict with a {type(key).__name__} key cannot be stored. Use text.")
        encoded[key] = _encode(item)
    return encoded
