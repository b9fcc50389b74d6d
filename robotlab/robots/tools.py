"""Tools: plain typed functions that a model may call."""

import functools
import inspect
import re
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar, cast, overload

from robotlab.calling import call, is_async
from robotlab.durations import Duration, optional_seconds
from robotlab.errors import UsageError, describe
from robotlab.people import asking
from robotlab.people.asking import Audience, Escalation
from robotlab.robots.errors import ToolError
from robotlab.robots.gates import Policy, check_policy
from robotlab.robots.schemas import for_model
from robotlab.scope import current_scope

F = TypeVar("F", bound=Callable[..., Any])


class Tool(ABC):
    """What a robot needs to know of a function or of an MCP server's tool."""

    name: str
    description: str
    #: The JSON schema of the arguments.
    schema: dict[str, Any]
    approval: Policy
    idempotent: bool

    @abstractmethod
    def validate(self, given: dict[str, Any], gated: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments with their defaults: to run with, and as JSON. Raises `ToolError`."""

    @abstractmethod
    async def run(self, arguments: dict[str, Any]) -> Any: ...

    def definition(self) -> dict[str, Any]:
        """The tool as the model is told of it."""
        parameters = for_model(self.schema)
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True)
class _Options:
    name: str | None = None
    description: str | None = None
    approval: Policy = None
    idempotent: bool | None = None


@overload
def tool(
    function: F,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    approval: Policy = None,
    idempotent: bool | None = None,
) -> F: ...


@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    approval: Policy = None,
    idempotent: bool | None = None,
) -> Callable[[F], F]: ...


def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    approval: Policy = None,
    idempotent: bool | None = None,
) -> Any:
    """Say more about a tool than its signature does. Your own code can still call it freely.

    `approval` is who must agree to each call: an audience, a `Gate`, or a function of the
    arguments that returns one of those or None. An `idempotent` tool is run again if the
    process died while it ran.
    """
    check_policy(approval)
    given = vars(_Options(name, description, approval, idempotent))

    def mark(function: F) -> F:
        _check_is_function(function)
        # A copy is marked, so that two robots can put different gates on one function.
        marked = _copy(function)
        options = replace(_options(function), **{k: v for k, v in given.items() if v is not None})
        vars(marked)["_tool_options"] = options
        return marked

    return mark if function is None else mark(function)


def ask_person(
    to: "Audience | None" = None,
    *,
    timeout: Duration | None = None,
    escalate: Escalation = (),
    name: str = "ask_person",
    description: str = "Ask a person a question and wait for the answer.",
) -> Callable[..., Any]:
    """A tool with which the model asks `to`; by default, whoever started the run."""
    asking.plan_steps("anyone" if to is None else to, escalate)
    optional_seconds(timeout)

    @tool(name=name, description=description, idempotent=True)
    async def ask(question: str, choices: list[str] | None = None) -> str:
        audience = current_scope().requester if to is None else to
        if audience is None:
            raise ToolError("No person started this run, so ask_person needs to=.")
        outcome = await asking.ask(
            question, to=audience, choices=choices or None, timeout=timeout, escalate=escalate
        )
        if outcome.status != "answered":
            return f"Nobody answered ({outcome.status})."
        return f"{', '.join(outcome.by)} answered: {outcome.value}"

    return ask


class FunctionTool(Tool):
    def __init__(self, function: Callable[..., Any]) -> None:
        _check_is_function(function)
        options = _options(function)
        self._function = function
        self.name = options.name or function.__name__
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise UsageError(
                f"{self.name!r} cannot be a tool's name: use up to 64 letters, digits, _ and -. "
                "tool(function, name=...) gives it another."
            )
        self.description = options.description or inspect.getdoc(function) or ""
        self.approval = options.approval
        self.idempotent = bool(options.idempotent)
        self._parameters = list(inspect.signature(function).parameters.values())
        self._check_signatures()
        try:
            self._model = self._build_model()
            self.schema = self._model.model_json_schema()
        except Exception as error:
            cause = describe(error).partition("\n")[0]
            raise UsageError(
                f"The tool {self.name} has a parameter that a model cannot fill in ({cause}). "
                "Use JSON types, enums, dataclasses or pydantic models."
            ) from error

    def validate(self, given: dict[str, Any], gated: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        from pydantic import ValidationError

        try:
            valid = self._model.model_validate(given)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments: {list_problems(error)}") from None
        values = {p.name: getattr(valid, f"p{n}") for n, p in enumerate(self._parameters)}
        return values, valid.model_dump(mode="json", by_alias=True, warnings=False)

    async def run(self, arguments: dict[str, Any]) -> Any:
        return await call(self._function, **arguments)

    def _check_signatures(self) -> None:
        for parameter in self._parameters:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(
                    f"The tool {self.name} has the {parameter.kind.description} parameter "
                    f"{parameter.name!r}. A model can only pass arguments that have names."
                )
        if callable(self.approval):
            names = [parameter.name for parameter in self._parameters]
            try:
                inspect.signature(self.approval).bind(**dict.fromkeys(names))
            except TypeError as error:
                raise UsageError(
                    f"The approval function of {self.name} must take the tool's arguments "
                    f"({', '.join(names)}) as keywords; **_ takes those it ignores: {error}."
                ) from None

    def _build_model(self) -> Any:
        from pydantic import ConfigDict, Field, create_model

        hints = typing.get_type_hints(self._function, include_extras=True)
        # Fields are numbered because pydantic keeps names such as `schema` and `_x` for itself.
        fields: dict[str, Any] = {
            f"p{number}": (
                Annotated[hints.get(parameter.name, Any), Field(alias=parameter.name)],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for number, parameter in enumerate(self._parameters)
        }
        strict = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(self.name, __config__=strict, **fields)


def list_problems(error: Any) -> str:
    """A pydantic `ValidationError` in one line, without the values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors()[:10]
    )


def _options(function: Callable[..., Any]) -> _Options:
    return getattr(function, "_tool_options", _Options())


def _check_is_function(function: Any) -> None:
    # Not just any callable: a partial would hide the gate of the function inside it.
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        raise UsageError(
            f"A tool must be a function or a method, not {type(function).__name__}. "
            "Wrap it in a def with typed parameters."
        )


def _copy(function: F) -> F:
    def plain(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def waiting(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    return cast(F, functools.wraps(function)(waiting if is_async(function) else plain))
