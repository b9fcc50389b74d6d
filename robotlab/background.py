"""Work that goes on beside its caller, and ends quietly when the program does."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from robotlab.cancellation import cancellable
from robotlab.errors import Cancelled
from robotlab.scope import Scope, current_scope, spawn

T = TypeVar("T")

# The event loop holds its tasks only weakly.
_tasks: set[asyncio.Task[Any]] = set()


def keep(task: asyncio.Task[T]) -> asyncio.Task[T]:
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    # One that is started while `asyncio.run` cleans up, such as a last notice, may never finish.
    task._log_destroy_pending = False  # type: ignore[attr-defined]
    return task


def start(work: Coroutine[Any, Any, T], scope: Scope | None = None) -> asyncio.Task[T]:
    """Start work that belongs to no run."""
    return keep(spawn(work, scope))


def is_running(task: asyncio.Task[Any] | None) -> bool:
    """False too for a task that an earlier event loop left behind."""
    return task is not None and not task.done() and task.get_loop() is asyncio.get_running_loop()


async def finishes_within(task: asyncio.Task[Any], seconds: float | None, name: str) -> bool:
    """Wait for a task, but leave it running when time is up.

    The timer is a step, so on a platform it outlasts a restart and a replay sees the same result.
    """
    if seconds is not None:
        with cancellable() as timer:
            task.add_done_callback(lambda _: timer.request())
            if task.done():
                timer.request()
            with suppress(Cancelled):
                await current_scope().step(
                    f"time limit for {name}",
                    lambda: current_scope().sleep(seconds),
                    idempotent=True,
                )
                return False
    await asyncio.wait([task])
    return True


class Lane:
    """Does jobs one at a time, in order. It has a task only while it has jobs."""

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], Awaitable[object]]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def add(self, job: Callable[[], Awaitable[object]]) -> None:
        """A job deals with its own failures."""
        self._jobs.append(job)
        if not is_running(self._worker):
            self._worker = start(self._work())

    async def finished(self) -> None:
        while self._worker and is_running(self._worker):
            await asyncio.wait([self._worker])

    async def _work(self) -> None:
        while self._jobs:
            await self._jobs.popleft()()
