"""Unwinding: code that has nothing left to do but wait is taken out of memory.

A wait does not raise. It blocks, and once everything in a step is blocked the step's asyncio
task is cancelled. So waits started together are open together, a step or plain I/O beside them
finishes first, and `except Exception` or `return_exceptions=True` cannot swallow the unwinding.

A step with a long journal is suspended instead, if unwinding would do nothing that its code could
see. It is stored as parked all the same, so it can be discarded at any moment, and replayed.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from robotlab.cancellation import enclosing, times_cancelled, unless_cancelled
from robotlab.errors import Cancelled, RobotLabError, UsageError
from robotlab.replay.branches import Branches, branches_var, contained
from robotlab.replay.journal import Change, Journal
from robotlab.store.records import CLEAN_UP_TOPIC

# Turns of the event loop with no news before a step counts as blocked. A result takes two
# turns to pass through each nested `gather`. Code with no branches needs none.
_QUIET_TURNS = 12
#: Real seconds for the plain I/O of branches that have outlived their code.
_LAST_IO_TIMEOUT = 30.0
#: A wait that does not exist, which the next attempt therefore takes as ended.
NEXT_ATTEMPT = ""
_MOST_WAITS_LISTED = 20


class TimeoutRefused(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "A time limit of asyncio's, such as asyncio.wait_for or asyncio.timeout, cannot cover "
            "a wait, since the function leaves memory meanwhile. "
            'Use `async with ctx.timeout("10m"):` instead.'
        )


@dataclass(frozen=True)
class Parked:
    #: The waits of which any one resumes the step. A suspended step that has many lists none.
    paths: list[str]
    #: Changes that belong in the same commit as the parking.
    changes: list[Change]


class Suspender:
    """One pass through one step's code."""

    def __init__(self, journal: Journal, path: str) -> None:
        self._journal, self._path = journal, path
        self._loop = asyncio.get_running_loop()
        self.branches = Branches(self._loop, self.stir)
        self._busy = 0
        self._waits: dict[asyncio.Future[None], Iterable[str]] = {}
        self._held_back: list[Change] = []
        self._parks_after: list[asyncio.Future[Any]] = []
        self._check: asyncio.Handle | None = None
        self._news = self._settling = 0
        self._next_news: asyncio.Future[None] | None = None
        self._parked_on: list[str] | None = None
        self.also_woken_by: list[str] = []
        #: The pass is unwinding or has ended, so its code may do nothing more.
        self.closed = False
        self._is_long = False
        #: For a long step: resolved when its code ends or is suspended.
        self._at_rest: asyncio.Future[None] | None = None
        #: While it is suspended: resolved when it may go on, and when it has a reason to.
        self._resumed: asyncio.Future[None] | None = None
        self.woken: asyncio.Future[None]

    def __iter__(self) -> Iterator[str]:
        """The waits on which it is blocked."""
        for paths in (*self._waits.values(), self.also_woken_by):
            yield from paths

    @property
    def is_suspended(self) -> bool:
        return self._resumed is not None and not self.closed

    async def run(self, work: Callable[[], Awaitable[Any]], context: contextvars.Context) -> Any:
        """The work's result, or `Parked`."""
        context.run(branches_var.set, None)  # so that the task is no branch of the step around it
        self.branches.main = self._loop.create_task(contained(work), context=context)
        context.run(branches_var.set, self.branches)
        if self._journal.is_long(self._path):
            self._is_long, self._cancellations = True, enclosing()
            self.branches.main.add_done_callback(self._rest)
        return await self._follow()

    async def resume(self) -> Any:
        assert self._resumed
        self._journal.suspended.pop(self._path, None)
        self._resumed.set_result(None)
        self._resumed = None
        self._restart_check()
        return await self._follow()

    def discard(self) -> None:
        """Unwind it after all, if it is suspended."""
        if self.is_suspended and self._resumed and (main := self.branches.main):
            if self._journal.suspended.get(self._path) is self.woken:
                del self._journal.suspended[self._path]
            self._parked_on, self.branches.main = [], None
            self._resumed.cancel()
            main.cancel()
            self._close()
            self._journal.database.start_job(_until_unwound(main))

    async def _follow(self) -> Any:
        cancels_before, main = times_cancelled(), self.branches.main
        assert main
        try:
            if self._is_long and await self._is_suspended_first(main):
                listed = list(islice(self, _MOST_WAITS_LISTED + 1))
                changes, self._held_back = self._held_back, []
                return Parked(listed if len(listed) <= _MOST_WAITS_LISTED else [], changes)
            result = await main
        except BaseException as error:
            if times_cancelled() > cancels_before:
                self._close()
                raise
            if self._parked_on is None:
                await self._finish(failed=True)
            if self._parked_on is None:
                if isinstance(error, asyncio.CancelledError):
                    raise RobotLabError("The code raised CancelledError.") from error
                raise
        finally:
            if not self.is_suspended:
                self.branches.main = None  # whose context leads back here, in a cycle
        if self._parked_on is None:
            await self._finish(failed=False)
        return result if self._parked_on is None else Parked(self._parked_on, self._held_back)

    async def _is_suspended_first(self, main: asyncio.Task[Any]) -> bool:
        self._at_rest = self._loop.create_future()
        try:
            await self._at_rest
        except asyncio.CancelledError:
            self._is_long = False
            self.discard()
            if self._resumed or not main.cancel():
                raise
        return self.is_suspended

    def _rest(self, *_: object) -> None:
        if self._at_rest and not self._at_rest.done():
            self._at_rest.set_result(None)

    def _can_stay(self) -> bool:
        journal = self._journal
        if not self._is_long or journal.hold or journal.stopping or self.also_woken_by:
            return False
        if any(one.requested for one in self._cancellations):
            return False
        return self.branches.can_stay(self._waits)

    def stir(self, *_: object) -> None:
        """The code is moving, so it is not blocked, even if it is only replaying."""
        self._news += 1
        if self._next_news and not self._next_news.done():
            self._next_news.set_result(None)
        self._restart_check()

    async def settle(self) -> None:
        """Let every branch go as far as it can without another outcome, or I/O."""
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

    def has_own_io(self) -> bool:
        """If a branch is waiting for something of its own, there is news when that comes."""
        if future := self.branches.own_io():
            future.remove_done_callback(self.stir)
            future.add_done_callback(self.stir)
        return future is not None

    async def until_news(self, timeout: float | None = None) -> None:
        if not self._next_news or self._next_news.done():
            self._next_news = self._loop.create_future()
        await asyncio.wait([self._next_news], timeout=timeout)

    def future(self) -> asyncio.Future[None]:
        """One for the code to wait on, which is not its own I/O."""
        self.branches.ours.add(future := self._loop.create_future())
        return future

    def start(self, work: Any) -> asyncio.Task[None]:
        """A task of the engine's, and not a branch."""
        return self._loop.create_task(work, context=contextvars.Context())

    def hold_back(self, changes: list[Change]) -> None:
        """Keep a wait's opening for the commit that parks the step.

        Were it stored earlier, a crash could leave an open question under a step that is still
        marked as running, which would then count as interrupted.
        """
        self._held_back += changes
        if self._busy:
            self.release()

    def put_off_parking(self, until: asyncio.Future[Any]) -> None:
        """Unlike `busy`, this lets the step end, and park at a stop, which would interrupt it."""
        self._parks_after.append(until)
        until.add_done_callback(self.stir)
        self._journal.when_stopping.append(self.stir)

    def busy(self) -> AbstractContextManager[None]:
        """Something is being done, so the step must not unwind."""
        return self

    def __enter__(self) -> None:
        self._busy += 1
        self.release()

    def __exit__(self, *exception: object) -> None:
        self._busy -= 1
        self.stir()

    async def until_any_ends(self, paths: list[str]) -> None:
        """Raises `Cancelled` if the run is cancelled first, or `TimeoutRefused`."""
        if paths and all(map(self._journal.is_waiting, paths)):
            await self._block_on(paths, unless_cancelled)

    async def until_woken(self, inner: "Suspender") -> None:
        """The same, for the waits of a step that is suspended."""
        self.branches.ours.add(inner.woken)
        await self._block(inner.woken, inner, unless_cancelled)

    async def until_next_attempt(self) -> None:
        await self._block_on([NEXT_ATTEMPT], lambda ended: ended)

    async def _block_on(
        self, paths: list[str], wait: Callable[[asyncio.Future[None]], Awaitable[None]]
    ) -> None:
        with self._journal.watch(paths, ended := self.future()):
            await self._block(ended, paths, wait)

    async def _block(
        self,
        ended: asyncio.Future[None],
        paths: Iterable[str],
        wait: Callable[[asyncio.Future[None]], Awaitable[None]],
    ) -> None:
        task, self._waits[ended] = asyncio.current_task(), paths
        self._restart_check()
        try:
            try:
                await wait(ended)
            except Cancelled:
                await self._until_resumed()
                raise
            await self._until_resumed()
        finally:
            del self._waits[ended]
            self.branches.note_awake(task)
            del task  # whose exception leads back to this frame
            self._restart_check()

    async def _until_resumed(self) -> None:
        """Suspended code must not move before the store says that it is running."""
        if self._resumed:
            await asyncio.shield(self._resumed)

    def _restart_check(self) -> None:
        if self._check:
            self._check.cancel()
            self._check = None
        if self._waits and not self._busy and not self.closed and not self._resumed:
            self._check = self._loop.call_soon(self._count_down, _QUIET_TURNS)

    def _count_down(self, turns: int) -> None:
        self._check, main = None, self.branches.main
        if self._busy or self._settling or self.closed or not main or main.done():
            return
        if turns and not self.branches.is_alone_at(self._waits):
            self._check = self._loop.call_soon(self._count_down, turns - 1)
        elif any(map(asyncio.Future.done, self._waits)):
            return
        elif self.has_own_io():
            self.release()
        elif [NEXT_ATTEMPT] not in self._waits.values() and self.branches.has_asyncio_timeout():
            for wait in self._waits:
                wait.set_exception(TimeoutRefused())
        elif [NEXT_ATTEMPT] not in self._waits.values() and self._is_parking_put_off():
            self.release()
        elif self._can_stay():
            self._resumed = self._loop.create_future()
            self.woken = self._journal.suspended[self._path] = self._loop.create_future()
            self._rest()
        else:
            self._parked_on = list(self)
            main.cancel()
            self._close()

    def _is_parking_put_off(self) -> bool:
        return not (self._journal.stopping or all(one.done() for one in self._parks_after))

    def _must_go_on(self) -> bool:
        """Whether a branch is held, or waits to try its clean-up again."""
        entries = map(self._journal.entries.get, self)
        return any(entry is None or entry.topic == CLEAN_UP_TOPIC for entry in entries)

    async def _finish(self, *, failed: bool) -> None:
        """End the branches that outlive the code, as those of a failed `gather` do.

        What is running finishes. A branch that only waits is cancelled, and cleans up.
        """
        cancelled, give_up_at = False, self._loop.time() + _LAST_IO_TIMEOUT
        try:
            while self._busy or self.branches.with_records() or (failed and self.branches):
                await self.settle()
                time_left = give_up_at - self._loop.time()
                if self._busy:
                    await self.until_news()
                elif self._settling:  # outcomes are still being handed over
                    continue
                elif (failed or cancelled) and time_left > 0 and self.has_own_io():
                    await self.until_news(time_left)
                elif self._must_go_on():
                    self._parked_on = list(self)
                    break
                elif cancelled:
                    break
                else:
                    cancelled, give_up_at = True, self._loop.time() + _LAST_IO_TIMEOUT
                    for branch in self.branches.with_records():
                        branch.cancel()
        finally:
            self._close()

    def _close(self) -> None:
        self.closed = True
        self.branches.stop_watching()
        self.stir()
        if self._parked_on is None:
            self.release()
        for wait in self._waits:
            wait.cancel()
        if self._journal.abandoned:  # A branch would wait for ever for its next commit.
            for branch in self.branches.with_records():
                branch.cancel()

    def release(self) -> None:
        if self._held_back:
            self._journal.add(*self._held_back)
            self._held_back = []
            self._journal.save_soon()


async def _until_unwound(main: asyncio.Task[Any]) -> None:
    await asyncio.gather(main, return_exceptions=True)
