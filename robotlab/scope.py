"""Where code is running: in the plain library, or in a run on a platform.

Members do everything that must survive a crash through the current `Scope`. This class is the
library's version, which just does the work. A platform's scopes record it in the journal, so
that a replay gets the same result without doing it again.

A scope does steps. What needs the types of higher layers has an interface of its own there:
`questions/protocol.py` and `network/stored.py`.
"""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, Literal, Protocol, TypeVar

from robotlab.calling import Work
from robotlab.cancellation import unless_cancelled
from robotlab.clock import Clock
from robotlab.errors import NeedsPlatform
from robotlab.files import Attachment, File

T = TypeVar("T")
log = logging.getLogger("robotlab")
#: In a step's result, the key of a dict of secrets. It is emptied when the run ends, at the latest.
SECRETS = "$secrets"
#: What a journal entry records. These spellings are part of the stored format.
Kind = Literal[
    # Steps, which run code. A `pause` is between two tries of a task.
    "task", "pause", "once", "run", "robot", "model", "tool", "step",
    # Effects, which are made in the commit that records them.
    "message", "claim", "transaction", "effect",
    # Waits.
    "question", "approval", "wait",
    # Values. A `read`, such as of the time or the memory, changes nothing.
    "graph", "time limit", "time limit end", "clean-up", "read", "value",
]  # fmt: skip


@dataclass(frozen=True)
class Call:
    """What a step is called with. A replay gives it the record that was made with the same."""

    function: Callable[..., Any] | None = None
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    #: If there is only a record with other arguments, the run is held. Otherwise that one serves.
    exact: bool = True


def once_step(name: str, function: Callable[..., Any]) -> str:
    if not isinstance(name, str) or not callable(function):
        raise TypeError('ctx.once takes a name and a function: ctx.once("ship", ship, arg).')
    return f"once {name}"


class Histories(Protocol):
    """Robots' chat histories, by a key that names the robot and the conversation."""

    async def load(self, key: str) -> list[dict[str, Any]]: ...

    async def update(self, key: str, change: Callable[[Any], list[dict[str, Any]]]) -> None:
        """Replace the messages with what `change` makes of them, with no other update between."""


class Scope:
    clock = Clock()
    on_platform = False
    #: On a platform: the run's id, and the name of its command or workflow.
    run_id: str | None = None
    command: str | None = None
    #: Who started the run.
    requester: str | None = None
    #: Those of the message that started the run.
    files: Sequence[File] = ()
    #: The thread that the run lives in, or else the run itself.
    conversation: str | None = None
    #: Where a platform keeps chat history. In the library each robot keeps its own.
    histories: Histories | None = None
    #: The user's function that is running in this step, if it is a task's or a command's.
    function: Callable[..., Any] | None = None
    #: The run's `Location`. It is looked up only for a function that names it.
    place: Any = None
    is_located = False

    @property
    def outside_run(self) -> "Scope":
        """The scope for background work, which may outlive the run that started it."""
        return self

    async def step(
        self,
        name: str,
        work: Callable[[], Awaitable[T]],
        *,
        kind: Kind = "step",
        idempotent: bool = False,
        slot: AbstractAsyncContextManager[Any] | None = None,
        call: Call | None = None,
    ) -> T:
        """Do work once. Its result or failure is recorded under its name, `call` and occurrence.

        `work` runs in a scope of its own and may itself hold steps and waits. If the process
        dies meanwhile, idempotent work starts again and other work raises `Interrupted`.
        `slot` is held while the work runs; waiting for it does not count as running.
        """
        if slot is None:
            return await work()
        async with slot:
            return await work()

    async def try_again(self, name: str) -> None:
        """Forget the failure of the latest step with this name, but not what it had finished."""

    def member_call(self, message: Any, params: Mapping[str, Any]) -> Call:
        """As a task, or under `ctx.run`, a member's own step is matched by the one around it."""
        return Call(None, (message,), params, exact=self.function is not None)

    def identify(self, call: Call) -> Hashable:
        """Within a step: what is equal for another that has the same function and arguments."""
        function = call.function
        if not isinstance(function, FunctionType):
            return repr((function, call.args, call.kwargs))
        bound = []  # A lambda is made anew for each call. A list that it fills is no argument.
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                if isinstance(cell.cell_contents, Hashable):
                    bound.append(cell.cell_contents)
        return function.__code__, repr((function.__defaults__, bound, call.args, call.kwargs))

    def stay_for(self, thread: Work) -> None:
        """Until that has ended, this step must not go on in another process."""

    async def begin_function(self, function: Callable[..., Any]) -> None:
        """Before it is called. On a platform the run is held if it no longer fits its records."""

    def name_step(self, subject: str) -> None:
        """Tell a trace which robot, model or tool this step is about."""

    def count_model_call(self, model: str, tokens: tuple[int, int], dollars: float | None) -> None:
        """Add it to the cost of the run's command. The tokens are those sent and received."""

    def check_result(self, value: Any) -> None:
        """Raises `NotStorable` for one that is too large to store."""

    def is_cleaning_up(self) -> bool:
        """Whether the user's code is in a `finally` or an `except` block."""
        return False

    def without_secrets(self, text: str) -> str:
        return text

    def now(self) -> float:
        """The time, which a replay sees unchanged."""
        return self.clock.now()

    def time_limit(self, seconds: float) -> AbstractAsyncContextManager[asyncio.Timeout]:
        """`asyncio.timeout`. On a platform it runs on while the code is parked."""
        return self.clock.timeout(seconds)

    def record_value(self, name: str, compute: Callable[[], T], kind: Kind = "value") -> T:
        """Like `step`, for something instant that a replay must see unchanged, such as the time."""
        return compute()

    def amend(self, name: str, value: Any) -> None:
        """Replace the result of the latest step with this name, to drop a secret from it."""

    def has_begun(self, name: str) -> bool:
        """Whether an earlier pass through this scope reached the step."""
        return False

    async def sleep(self, seconds: float) -> None:
        await unless_cancelled(self.clock.sleep(seconds))

    async def say(self, text: str, *, files: Sequence[File] = (), **details: Any) -> str | None:
        """Returns the message's id, where messages are stored."""
        log.info("%s", " ".join([text, *(f"[{file}]" for file in files)]))
        return None

    async def reply(self, text: str, **details: Any) -> str | None:
        return await self.say(text, **details)

    async def edit(self, message: str | None, text: str, buttons: Sequence[Any] | None) -> None:
        log.info("%s", text)

    async def thread(self, *, images: bool = False) -> list[Any]:
        raise NeedsPlatform("ctx.thread")

    def keep_files(self, files: Sequence[File]) -> None:
        """Store their bytes with the run, no later than its next record."""
        raise NeedsPlatform("An approval with files")

    async def read_file(self, file: Attachment) -> bytes:
        raise NeedsPlatform("Reading a stored file")

    def check_audience(self, audience: Sequence[str]) -> None:
        """Raises `UsageError` for a name that means nobody."""

    async def report(self, text: str, *, to: Sequence[str], name: str) -> None:
        """Tell the room and these people, or else the admins, of something that needs them."""
        log.error("%s", text)

    async def publish(self, envelope: dict[str, Any]) -> None:
        """Store a network's broadcast, where there is a store."""

    async def start_run(
        self,
        command: str,
        message: str,
        params: Mapping[str, Any],
        by: str | None,
        room: str | None,
        files: Sequence[File],
    ) -> Any:
        raise NeedsPlatform("ctx.start")

    def person(self, who: str) -> dict[str, Any]:
        """The fields of a `Person`, as JSON. Raises `UsageError` for nobody."""
        raise NeedsPlatform("ctx.person")

    async def claim(self, key: str) -> None:
        raise NeedsPlatform("ctx.claim")

    async def wait_for_signal(self, timeout: float | None) -> Any:
        raise NeedsPlatform("ctx.wait_for_signal")


_LIBRARY = Scope()
scope_var: contextvars.ContextVar[Scope] = contextvars.ContextVar("scope", default=_LIBRARY)


def current_scope() -> Scope:
    return scope_var.get()


async def read_file(file: Attachment) -> bytes:
    return await current_scope().read_file(file)


def spawn(work: Coroutine[Any, Any, T], scope: Scope | None = None) -> asyncio.Task[T]:
    """Start background work that belongs to no run. The caller keeps the task."""
    context = contextvars.Context()
    context.run(scope_var.set, (scope or current_scope()).outside_run)
    return asyncio.create_task(work, context=context)
