"""A command's arguments: from a function's signature, and from what a person typed."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, get_args, get_origin

from pydantic import PydanticUserError, SecretStr, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from robotlab.connector import Parameter
from robotlab.durations import WITH_UNITS
from robotlab.errors import UsageError
from robotlab.names import suggest
from robotlab.people.person import Person
from robotlab.questions.typed_values import base_type, choices_of, read_value

MASK = "********"

# A quote counts only at the edges of a word, so the one in "don't" is a letter. Chat clients
# curl quotes and turn "--" into a long dash.
_QUOTED = r"""["“„”]([^"“„”]*)["“”]|['‘’]((?:[^'‘’]|(?<=\w)['’](?=\w))*)['’]|`([^`]*)`"""
_VALUE = re.compile(rf"(?:```\n?([^`]*?)\n?```|{_QUOTED})(?=\s|$)|(\S+)")
_DURATION = re.compile(rf"{WITH_UNITS.pattern}(?=\s|$)", re.IGNORECASE)
_NAME = re.compile(r"(--|[—–]-?)?([A-Za-z_][\w-]*)(=|(?=\s|$))")
_SPACE = re.compile(r"\s*")
_TYPES: dict[Any, Any] = {int: "integer", float: "number", bool: "boolean"}
#: For the types that are given as text, and read by rules of our own.
_HINTS = {
    Person: "A person's name.",
    timedelta: "A duration with its unit, such as 90m, 2h or 3d.",
}


class _Schemas(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}  # One odd type must not hide all the commands.


@dataclass(frozen=True)
class _Argument:
    name: str
    kind: Any
    adapter: TypeAdapter[Any]
    required: bool
    by_name_only: bool
    #: What may be typed, to the value it stands for.
    choices: dict[str, Any]

    def convert(self, typed: Any) -> Any:
        typed = str(typed) if self.kind is Person else read_value(self.name, self.kind, typed)
        if isinstance(typed, str) and (get_origin(self.kind) or self.kind) in (list, set):
            item = base_type(next(iter(get_args(self.kind)), str))
            parts = filter(None, map(str.strip, re.split("[,\n]", typed)))
            typed = [read_value(self.name, item, part) for part in parts]
        try:
            return self.adapter.validate_python(typed)
        except ValidationError as error:
            shown = MASK if self.kind is SecretStr else repr(str(typed)[:100])
            problem = error.errors()[0]["msg"].split(", unable")[0].removeprefix("Input ")
            raise UsageError(f"{self.name} cannot be {shown}: it {problem}.") from None


class Arguments:
    """Everything after a command function's first parameter, `ctx`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        if not parameters or parameters[0].annotation in (str, SecretStr, *_TYPES):
            name = function.__name__
            raise TypeError(f"The command {name} must take `ctx` first, as in {name}(ctx, ...).")
        self._arguments = {p.name: _argument(function.__name__, p) for p in parameters[1:]}
        self.defaults = {p.name: p.default for p in parameters[1:] if p.default is not p.empty}
        self._positional = [one for one in self._arguments.values() if not one.by_name_only]
        self.secrets = [one.name for one in self._arguments.values() if one.kind is SecretStr]
        #: `convert` leaves these as text, since it has no directory.
        self.people = [one.name for one in self._arguments.values() if one.kind is Person]

    @property
    def parameters(self) -> list[Parameter]:
        return [
            Parameter(
                one.name,
                _TYPES.get(one.kind, "text"),
                one.required,
                list(one.choices),
                secret=one.name in self.secrets,
            )
            for one in self._arguments.values()
        ]

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of what `convert` takes."""
        typed = [one for one in self._arguments.values() if not one.choices]
        found, definitions = TypeAdapter.json_schemas(
            [(one.name, "validation", one.adapter) for one in typed], schema_generator=_Schemas
        )
        properties = {}
        for name, one in self._arguments.items():
            schema = found.get((name, "validation")) or {}
            if one.choices:
                schema = {"type": "string", "enum": list(one.choices)}
            elif one.kind in _HINTS:
                schema = {"type": "string", "description": _HINTS[one.kind]}
            properties[name] = schema | self._default_of(one)
        return definitions | {
            "type": "object",
            "properties": properties,
            "required": [name for name, one in self._arguments.items() if one.required],
            "additionalProperties": False,
        }

    def _default_of(self, one: _Argument) -> dict[str, Any]:
        default = self.defaults.get(one.name)
        if default is not None and one.name not in self.secrets:
            with suppress(ValueError, StopIteration):  # It need not be of its argument's type.
                if one.choices:
                    return {"default": next(k for k, v in one.choices.items() if v == default)}
                shown = one.adapter.dump_json(default, warnings="error")
                return {"default": json.loads(shown)}
        return {}

    @property
    def usage(self) -> str:
        words = []
        for one in self._arguments.values():
            word = "|".join(one.choices) or one.name
            if one.by_name_only:
                word = f"--{one.name}" if one.kind is bool else f"--{one.name} {word}"
            words.append(f"<{word}>" if one.required else f"[{word}]")
        return " ".join(words)

    def split(self, text: str) -> dict[str, Any]:
        """What was typed for each parameter: in order, as `name=value`, or as `--name value`."""
        given: dict[str, Any] = {}
        text, at = text.strip(), 0
        while at < len(text):
            argument, value_at = self._named_at(text, at)
            if argument is None:
                argument = next((one for one in self._positional if one.name not in given), None)
                if argument is None:
                    extra = "" if self.secrets else f": {text[at : at + 100]!r} is left over"
                    raise UsageError(f"Too many arguments{extra}.")
                if argument is self._positional[-1] and argument.kind is str:
                    whole = _VALUE.fullmatch(text, at)
                    given[argument.name] = _unquoted(whole) if whole else text[at:]
                    break
            if argument.name in given:
                raise UsageError(f"{argument.name} is given twice.")
            if value_at < 0:
                given[argument.name], at = True, _skip_space(text, -value_at)
            elif argument.kind is timedelta and (value := _DURATION.match(text, value_at)):
                given[argument.name], at = value[0], _skip_space(text, value.end())
            elif value := _VALUE.match(text, value_at):
                given[argument.name], at = _unquoted(value), _skip_space(text, value.end())
            else:
                raise UsageError(f"{argument.name} needs a value.")
        return given

    def convert(self, given: Mapping[str, Any]) -> dict[str, Any]:
        for name in given:
            if name not in self._arguments:
                raise UsageError(f"There is no argument {name!r}. {suggest(name, self._arguments)}")
        missing = [o.name for o in self._arguments.values() if o.required and o.name not in given]
        if missing:
            raise UsageError(f"Missing {', '.join(missing)}.")
        return {
            name: self._arguments[name].convert(typed)
            for name, typed in given.items()
            if typed is not None or name not in self.people or name not in self.defaults
        }

    def convert_one(self, name: str, typed: Any) -> Any:
        return self._arguments[name].convert(typed)

    def type_of(self, name: str) -> Any:
        return self._arguments[name].kind

    def as_json(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Converted values as they are stored and shown, with secrets masked."""
        return {
            name: MASK
            if name in self.secrets
            else value.name
            if isinstance(value, Person)
            else self._arguments[name].adapter.dump_python(value, mode="json")
            for name, value in values.items()
        }

    def _named_at(self, text: str, at: int) -> tuple[_Argument | None, int]:
        """The argument named here and where its value starts; negated, where a bare flag ends."""
        match = _NAME.match(text, at)
        if match is None or not (match[1] or match[3]):
            return None, at
        argument = self._arguments.get(match[2].replace("-", "_").lower())
        if argument is None:
            takes_any_text = self._positional and self._positional[-1].kind is str
            if match[1] and not takes_any_text:
                raise UsageError(
                    f"There is no argument {match[2]!r}. {suggest(match[2], self._arguments)}"
                )
            return None, at
        if match[3]:
            return argument, match.end()
        return argument, -match.end() if argument.kind is bool else _skip_space(text, match.end())


def _argument(command: str, parameter: inspect.Parameter) -> _Argument:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(
            f"The command {command} takes {parameter}. Name each parameter: "
            "a last `str` takes the rest of the line."
        )
    annotation = str if parameter.annotation is parameter.empty else parameter.annotation
    kind = base_type(annotation)
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(str if kind is Person else annotation)
    except PydanticUserError:
        raise TypeError(
            f"{parameter.name} of the command {command} has a type that nobody can type. "
            "Use str, int, float, bool, timedelta, Person, a Literal or an Enum."
        ) from None
    required = parameter.default is parameter.empty
    by_name_only = parameter.kind is parameter.KEYWORD_ONLY
    return _Argument(parameter.name, kind, adapter, required, by_name_only, choices_of(kind))


def _unquoted(value: re.Match[str]) -> str:
    return next(group for group in value.groups() if group is not None)


def _skip_space(text: str, at: int) -> int:
    return at + len(_SPACE.match(text, at)[0])  # type: ignore[index]
