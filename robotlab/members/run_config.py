"""Settings for robots and networks, in layers that merge."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeAlias

from robotlab.durations import Duration, seconds
from robotlab.errors import UsageError
from robotlab.names import suggest

#: "inherit" allows all that the layers above allow, "none" nothing, and a list those names.
Allowlist: TypeAlias = Literal["inherit", "none"] | Collection[str]

_CALLBACKS = ("on_content", "on_tool_call", "on_tool_result")
#: The kind of each number, and its least value.
_NUMBERS: dict[str, tuple[type, float]] = {
    "temperature": (float, 0),
    "top_p": (float, 0),
    "top_k": (int, 0),
    "max_tokens": (int, 1),
    "presence_penalty": (float, -2),
    "frequency_penalty": (float, -2),
    "input_cost_per_token": (float, 0),
    "output_cost_per_token": (float, 0),
    "retries": (int, 0),
    "token_budget": (int, 0),
    "cost_budget": (float, 0),
    "max_tool_rounds": (int, 0),
    "max_refusals": (int, 1),
    "max_history": (int, 0),
    "max_concurrent_robots": (int, 1),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class RunConfig:
    """A field left as None is not set. docs/guides/robots.md gives each field's default."""

    model: str | None = None
    api_base: str | None = None
    api_key: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    max_tokens: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: str | Collection[str] | None = None
    #: Further arguments for litellm, such as `reasoning_effort` or `extra_headers`.
    model_options: Mapping[str, Any] | None = field(default=None, hash=False)
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    #: Whether the model takes images. Unset, litellm's table of models says.
    vision: bool | None = None

    #: The longest that one model call may take, its retries included.
    deadline: Duration | None = None
    retries: int | None = None
    #: The delay before the first retry. Each later one is twice as long.
    retry_delay: Duration | None = None
    token_budget: int | None = None
    cost_budget: float | None = None
    max_tool_rounds: int | None = None
    #: How often, in one run, a tool's approval may be refused before nobody is asked again.
    max_refusals: int | None = None
    #: How many messages of a conversation are kept.
    max_history: int | None = None
    max_concurrent_robots: int | None = None

    tools: Allowlist | None = None
    mcp: Allowlist | None = None

    on_content: Callable[[str], Any] | None = None
    on_tool_call: Callable[[dict[str, Any]], Any] | None = None
    on_tool_result: Callable[[dict[str, Any]], Any] | None = None

    def __new__(cls, **settings: Any) -> Self:
        for name in settings:
            if name not in cls.__dataclass_fields__:
                hint = suggest(name, cls.__dataclass_fields__)
                raise UsageError(f"There is no setting called {name!r}. {hint}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, value in self._set_fields().items():
            object.__setattr__(self, name, _checked(name, value))

    def merge(self, other: "RunConfig | None") -> "RunConfig":
        """A new config in which `other`'s fields win, except that allowlists only narrow."""
        if not other:
            return self
        merged = self._set_fields()
        # A key must not follow a change of service, or it would be sent to a stranger.
        if _differ(_provider(self.model), _provider(other.model)):
            merged.update(api_key=None, api_base=None)
        elif _differ(self.api_base, other.api_base):
            merged.update(api_key=None)
        merged |= other._set_fields()
        merged.update(tools=narrow(self.tools, other.tools), mcp=narrow(self.mcp, other.mcp))
        return RunConfig(**merged)

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set, as JSON. Callbacks and what may hold a key are left out."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in self._set_fields().items()
            if name not in ("api_key", "model_options", *_CALLBACKS)
        }

    def __bool__(self) -> bool:
        return bool(self._set_fields())

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.to_dict().items())
        return f"RunConfig({shown})"

    def _set_fields(self) -> dict[str, Any]:
        values = ((item.name, getattr(self, item.name)) for item in fields(self))
        return {name: value for name, value in values if value is not None}


def allowlist(what: str, value: Any) -> Allowlist:
    """Check a `tools` or `mcp` setting, and give it in a form that cannot be changed."""
    if value in ("inherit", "none"):
        return "inherit" if value == "inherit" else "none"
    if isinstance(value, list | tuple | set | frozenset) and all(isinstance(n, str) for n in value):
        return tuple(value)
    attach = "local_tools" if what == "tools" else "mcp_servers"
    raise UsageError(
        f'{what} must be "inherit", "none" or a list of names. '
        f"To attach something to a robot, use Robot({attach}=[...])."
    )


def narrow(upper: Allowlist | None, lower: Allowlist | None) -> Allowlist | None:
    """What both allow."""
    if upper is None or upper == "inherit":
        return upper if lower is None else lower
    if lower is None or lower == "inherit":
        return upper
    if "none" in (upper, lower):
        return "none"
    return tuple(name for name in lower if name in upper)


def _checked(name: str, value: Any) -> Any:
    if name in ("tools", "mcp"):
        return allowlist(name, value)
    if name in ("deadline", "retry_delay"):
        return seconds(value)
    if name in _NUMBERS:
        kind, least = _NUMBERS[name]
        if type(value) not in (int, kind) or not value >= least:
            number = "a whole number" if kind is int else "a number"
            raise UsageError(f"{name} must be {number}, {least} or more, not {value!r}.")
        return value
    if name in _CALLBACKS:
        expected, fits = "a function", callable(value)
    elif name == "vision":
        expected, fits = "True or False", isinstance(value, bool)
    elif name == "model_options":
        expected, fits = "a dict", isinstance(value, Mapping)
        value = dict(value) if fits else value
    elif name == "stop" and isinstance(value, list | tuple):
        expected, fits = "a list of texts", all(isinstance(text, str) for text in value)
        value = tuple(value)
    else:
        expected, fits = "text", isinstance(value, str)
    if not fits:  # the value is not shown, as it may be a key
        raise UsageError(f"{name} must be {expected}, not {type(value).__name__}.")
    return value


def _provider(model: str | None) -> str | None:
    """litellm's "ollama" and "ollama_chat" are two routes to one server."""
    return model.partition("/")[0].removesuffix("_chat") if model and "/" in model else None


def _differ(old: str | None, new: str | None) -> bool:
    return old is not None and new is not None and old != new
