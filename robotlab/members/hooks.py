"""Code that runs before, around and after the things a network does."""

import functools
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from robotlab.calling import awaited
from robotlab.errors import UsageError
from robotlab.names import suggest
from robotlab.scope import current_scope

T = TypeVar("T")
log = logging.getLogger("robotlab")

FAMILIES = ("network_run", "task", "robot_run", "model_call", "tool_call")
_PHASES = ("before_", "around_", "after_")
_METHODS = (*(phase + family for family in FAMILIES for phase in _PHASES), "on_error")


class Hook:
    """Subclass this and define the methods you need. Each may be sync or async.

    before_FAMILY(event)            may change the event's fields
    around_FAMILY(event, proceed)   `await proceed()` does the work; what it returns is the result
    after_FAMILY(event)             may read or replace `event.result`
    on_error(event)                 sees `event.error`, which is then raised again
    """


class HookEvent:
    """One thing happening. Its family decides which further attributes it has."""

    def __init__(self, family: str, fields: Mapping[str, Any]) -> None:
        self.family = family
        scope = current_scope()
        #: The run's id, its command, and who started it. Each is None outside a platform's run.
        self.run, self.command, self.user = scope.run_id, scope.command, scope.requester
        self.result: Any = None
        self.error: Exception | None = None
        #: Scratch space of the hook being called, kept from its `before` to its `after`.
        self.local: dict[str, Any] = {}
        self.__dict__.update(fields)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


@dataclass(frozen=True, slots=True)
class _Registration:
    given: Hook | type[Hook]
    hook: Hook
    context: Mapping[str, Any]


class HookRegistry:
    def __init__(self) -> None:
        self._registrations: list[_Registration] = []

    def on(self, hook: Hook | type[Hook], context: Mapping[str, Any] | None = None) -> Self:
        """Add a hook; a class is instantiated once. Each event's `local` starts as `context`."""
        instance = hook() if isinstance(hook, type) else hook
        _check_methods(instance)
        self._registrations.append(_Registration(hook, instance, dict(context or {})))
        return self

    def off(self, hook: Hook | type[Hook]) -> Self:
        """Remove a hook, named as it was given to `on`."""
        self._registrations = [r for r in self._registrations if r.given is not hook]
        return self

    def keep(self, is_wanted: Callable[[Hook], bool]) -> None:
        """Remove all the other hooks."""
        self._registrations = [r for r in self._registrations if is_wanted(r.hook)]

    def __iter__(self) -> Iterator[Hook]:
        return (registration.hook for registration in self._registrations)

    def __len__(self) -> int:
        return len(self._registrations)


global_hooks = HookRegistry()


def has_hooks(registry: HookRegistry) -> bool:
    """Whether `run_hooks` would have any to call."""
    return bool(registry._registrations or global_hooks._registrations)


async def run_hooks(
    family: str,
    registries: Sequence[HookRegistry],
    work: Callable[[HookEvent], Awaitable[T]],
    **fields: Any,
) -> T:
    """Do `work` inside the global hooks and those of `registries`, outermost first."""
    event = HookEvent(family, fields)
    hooks = [
        (registration.hook, dict(registration.context))
        for registry in (global_hooks, *registries)
        for registration in registry._registrations
    ]
    if not hooks:
        return await work(event)

    def methods(name: str) -> Iterator[Callable[..., Any]]:
        for hook, local in hooks:
            if method := getattr(hook, name, None):
                event.local = local
                yield method

    arounds = [
        (m, local) for hook, local in hooks if (m := getattr(hook, f"around_{family}", None))
    ]

    async def proceed(depth: int) -> Any:
        try:
            if depth == len(arounds):
                event.result = await work(event)
            else:
                around, event.local = arounds[depth]
                outcome = await awaited(around(event, functools.partial(proceed, depth + 1)))
                # An around that only watches need not return anything.
                event.result = event.result if outcome is None else outcome
            return event.result
        finally:
            if depth:
                event.local = arounds[depth - 1][1]

    try:
        for before in methods(f"before_{family}"):
            await awaited(before(event))
        await proceed(0)
        for after in methods(f"after_{family}"):
            await awaited(after(event))
    except Exception as error:  # unwinding and `Cancelled` are not Exceptions, and not errors
        event.error = error
        for on_error in methods("on_error"):
            try:
                await awaited(on_error(event))
            except Exception:
                log.exception("A hook's on_error failed")
        raise
    return cast(T, event.result)


def _check_methods(hook: Hook) -> None:
    """A misspelt method would never be called, and nothing would say so."""
    owner = type(hook).__name__
    names = [n for n in dir(hook) if n.startswith((*_PHASES, "on_")) and callable(getattr(hook, n))]
    if not names:
        raise UsageError(
            f"{owner} has no hook method. Subclass Hook and define one, such as before_task."
        )
    for name in names:
        if name not in _METHODS:
            raise UsageError(f"{owner}.{name} is not a hook method. {suggest(name, _METHODS)}")
