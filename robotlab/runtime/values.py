"""Results and failures as JSON. Nothing stored is ever pickled."""

import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields
from typing import Any

from robotlab.errors import NotStorable, RobotLabError, describe
from robotlab.people.questions import Decision, Outcome
from robotlab.results import FlowResult, RobotResult
from robotlab.robots.masking import scrub

_TAG = "$type"
#: Python refuses to write a much larger int as digits.
_LARGEST_INT_BITS = 10_000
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


def decode(data: Any) -> Any:
    if not isinstance(data, (list, dict)):
        return data
    if isinstance(data, list):
        return [decode(item) for item in data]
    if _TAG not in data:
        return {key: decode(item) for key, item in data.items()}
    items = {key: decode(item) for key, item in data["fields"].items()}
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
        return [_encode(item) for item in value]
    if kind is dict or isinstance(value, Mapping):
        items = _encode_items(value)
        # A user's dict with our tag in it is wrapped, so that it stays a dict.
        return {_TAG: "dict", "fields": items} if _TAG in items else items
    shown = f"The float {value}" if isinstance(value, float) else f"A {type(value).__name__}"
    raise NotStorable(
        f"{shown} cannot be stored. Use JSON: text, numbers, booleans, None, lists and dicts."
    )


def _encode_fields(value: Any) -> dict[str, Any]:
    encoded = {}
    for name, default in _DEFAULTS[type(value)].items():
        item = getattr(value, name)
        if type(item) is type(default) and item == default:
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


def encode_error(error: Exception, credentials: Iterable[str] = ()) -> dict[str, Any]:
    kind = type(error)
    state = {}
    for name, value in {**vars(error), "args": error.args}.items():
        with suppress(NotStorable):
            state[name] = encode(value)
    return {
        "module": kind.__module__,
        "class": kind.__qualname__,
        **scrub({"message": str(error), "summary": describe(error), "state": state}, credentials),
    }


def decode_error(data: Mapping[str, Any]) -> Exception:
    """An error of the same class and message, so that a replay takes the same `except`.

    The class is looked up among loaded modules only, and its constructor is not called.
    """
    kind: Any = sys.modules.get(data["module"])
    for part in data["class"].split("."):
        kind = getattr(kind, part, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        state = decode(data["state"])
        with suppress(Exception):
            if str(error := _assemble(kind, state)) == data["message"]:
                return error
        with suppress(Exception):  # its message needs state that is not JSON
            return _assemble(_with_message(kind, data["message"]), state)
    return RobotLabError(data["summary"])


def _assemble(kind: type[Exception], state: dict[str, Any]) -> Exception:
    args = tuple(state.get("args", ()))
    error = kind.__new__(kind, *args)
    error.args = args
    vars(error).update({name: value for name, value in state.items() if name != "args"})
    return error


def _with_message(kind: type[Exception], message: str) -> type[Exception]:
    namespace = {
        "__str__": lambda self: message,
        "__module__": kind.__module__,
        "__qualname__": kind.__qualname__,
    }
    return type(kind.__name__, (kind,), namespace)
