"""Unwinding: code that has nothing left to do but wait is taken out of memory.

A wait does not raise. It blocks, and once everything in a step is blocked the step's asyncio
task is cancelled. So waits started together are open together, a step beside them finishes
first, and `except Exception` or `return_exceptions=True` cannot swallow the unwinding.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from robotlab.cancellation import times_cancelled, unless_cancelled
from robotlab.errors import RobotLabError
from robotlab.runtime.journal import Change, Journal

# Turns of the event loop with no news before a frame counts as blocked. A result takes two
# turns to pass through each nested `gather`.
_QUIET_TURNS = 12


@dataclass(frozen=True)
class Parked:
    #: The waits of which any one resumes the step.
    paths: list[str]
    #: Changes that belong in the same commit as the parking.
    changes: list[Change]


class Frame:
    """One pass through one step's code."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[Any] | None = None
        self._busy = 0
        self._idle: asyncio.Future[None] | None = None
        self._waits: dict[asyncio.Future[None], list[str]] = {}
        self._held_back: list[Change] = []
        self._check: asyncio.Handle | None = None
        self._news = self._settling = 0
        self._branches: set[asyncio.Task[Any]] = set()
        self._parked_on: list[str] | None = None
        #: The pass is unwinding or has ended, so its code may do nothing more.
        self.closed = False

    async def run(self, work: Callable[[], Awaitable[Any]], context: contextvars.Context) -> Any:
        """The work's result, or `Parked`."""
        cancels_before = times_cancelled()
        self._task = self._loop.create_task(_contained(work), context=context)
        try:
            result = await self._task
        except BaseException as error:
            if times_cancelled() > cancels_before:
                self._close()
                raise
            if self._parked_on is None:
                await self._finish()
                if isinstance(error, asyncio.CancelledError):
                    raise RobotLabError("The code raised CancelledError.") from error
                raise
        finally:
            self._task = None  # whose context leads back here, in a cycle
        if self._parked_on is not None:
            return Parked(self._parked_on, self._held_back)
        await self._finish()
        return result

    def touch(self) -> bool:
        """The code has reached a record. Gives whether it did so in a branch."""
        self.stir()
        task = asyncio.current_task()
        if task and task is not self._task and task not in self._branches:
            self._branches.add(task)
            task.add_done_callback(self._branches.discard)
        return task is not self._task

    def stir(self) -> None:
        """The code is moving, so it is not blocked, even if it is only replaying."""
        self._news += 1
        self._restart_check()

    async def settle(self) -> None:
        """Let every branch go as far as it can without another outcome."""
        self._settling += 1
        try:
            seen = None
            while seen != self._news:
                seen = self._news
                for _ in range(_QUIET_TURNS):
                    await asyncio.sleep(0)
        finally:
            self._settling -= 1
            self._restart_check()

    def hold_back(self, changes: list[Change]) -> None:
        """Keep a wait's opening for the commit that parks the step.

        Were it stored earlier, a crash could leave an open question under a step that is still
        marked as running, which would then count as interrupted.
        """
        self._held_back += changes
        if self._busy:
            self.release()

    def busy(self) -> AbstractContextManager[None]:
        """Something is being done, so the frame must not unwind."""
        return self

    def __enter__(self) -> None:
        self._busy += 1
        self.release()

    def __exit__(self, *exception: object) -> None:
        self._busy -= 1
        if not self._busy and self._idle and not self._idle.done():
            self._idle.set_result(None)
        self._restart_check()

    async def until_any_ends(self, paths: list[str]) -> None:
        """Raises `Cancelled` if the run is cancelled first."""
        if paths and all(map(self._journal.is_waiting, paths)):
            await self._block_on(paths, unless_cancelled)

    async def until_next_start(self) -> None:
        """Park on a wait that does not exist, which the next start therefore takes as ended."""
        await self._block_on([""], lambda ended: ended)

    async def _block_on(
        self, paths: list[str], wait: Callable[[asyncio.Future[None]], Awaitable[None]]
    ) -> None:
        with self._journal.watch(paths) as ended:
            self._waits[ended] = paths
            self._restart_check()
            try:
                await wait(ended)
            finally:
                del self._waits[ended]
                self._restart_check()

    def _restart_check(self) -> None:
        if self._check:
            self._check.cancel()
            self._check = None
        if self._waits and not self._busy and not self.closed:
            self._check = self._loop.call_soon(self._count_down, _QUIET_TURNS)

    def _count_down(self, turns: int) -> None:
        self._check = None
        if self._busy or self._settling or self.closed or not self._task or self._task.done():
            return
        if turns:
            self._check = self._loop.call_soon(self._count_down, turns - 1)
        elif not any(wait.done() for wait in self._waits):
            self._parked_on = [path for paths in self._waits.values() for path in paths]
            self._task.cancel()
            self._close(release=False)

    async def _finish(self) -> None:
        """End the branches that outlive the code, as those of a failed `gather` do.

        A step that is running finishes. A branch that only waits is cancelled, and cleans up.
        """
        cancelled = False
        try:
            while self._busy or any(not branch.done() for branch in self._branches):
                await self.settle()
                if self._busy:
                    self._idle = self._loop.create_future()
                    await self._idle
                elif self._settling:  # outcomes are still being handed over
                    continue
                elif cancelled:
                    break
                else:
                    cancelled = True
                    for branch in self._branches:
                        branch.cancel()
        finally:
            self._close()

    def _close(self, release: bool = True) -> None:
        self.closed = True
        if release:
            self.release()
        for wait in self._waits:
            wait.cancel()
        if self._journal.abandoned:  # A branch would wait for ever for its next commit.
            for branch in self._branches:
                branch.cancel()

    def release(self) -> None:
        if self._held_back:
            self._journal.add(*self._held_back)
            self._held_back = []
            self._journal.save_soon()


async def _contained(work: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await work()
    except SystemExit as error:  # which asyncio would pass on to the whole server
        raise RobotLabError(f"The code called sys.exit({error.code!r}).") from error
