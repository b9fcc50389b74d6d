"""The three things a journal records: steps, effects and waits.

A step runs code. An effect is a change made in the same commit as its record. A wait is an
effect whose outcome comes later. Everything a `Context` does is one of these.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, Self, TypeVar, cast

from robotlab.cancellation import cancellable, is_cancelled, unless_cancelled
from robotlab.errors import Cancelled, Held, Interrupted, RobotLabError
from robotlab.runtime import paths, retrying, runs
from robotlab.runtime.commit import Commit
from robotlab.runtime.frames import Frame, Parked
from robotlab.runtime.journal import Change, Journal
from robotlab.runtime.ledger import log
from robotlab.runtime.records import Entry, Run, Timer
from robotlab.runtime.turns import Turns
from robotlab.runtime.values import decode, decode_error, encode, encode_error
from robotlab.scope import Scope, scope_var

T = TypeVar("T")
_UNFINISHED = ("running", "parked")


class Steps(Scope):
    """One pass through one step, which records what happens inside it."""

    def __init__(self, journal: Journal, path: str) -> None:
        self.journal = journal
        self.path = path
        self._frame = Frame(journal)
        self._turns = Turns(journal, self._frame, path)
        self._taken: dict[str, int] = {}
        #: The recorded failures that this pass has met, in order.
        self._failures: list[str] = []
        self._wake_at: float | None = None
        #: Whether all the code around this point may be run again without a wait to excuse it.
        self._repeatable = True

    def nested(self, path: str) -> Self:
        return type(self)(self.journal, path)

    async def run_pass(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """The work's result, or `Parked`."""
        context = contextvars.copy_context()
        context.run(scope_var.set, self)
        result = await self._frame.run(work, context)
        return self._with_time_limit(result) if isinstance(result, Parked) else result

    async def step(
        self,
        name: str,
        work: Callable[[], Awaitable[T]],
        *,
        idempotent: bool = False,
        slot: AbstractAsyncContextManager[Any] | None = None,
    ) -> T:
        path = await self.enter(name)
        cause = None
        await self._stay_if_abandoned(path)
        try:
            while (entry := self.journal.entries.get(path)) is None or entry.status in _UNFINISHED:
                if entry and entry.status == "running" and not idempotent:
                    self._interrupted(path)
                    continue
                if entry and entry.status == "parked":
                    # On a cancellation the step is replayed, so that its clean-up runs.
                    with suppress(Cancelled):
                        await self._frame.until_any_ends(entry.value)
                ending = None
                with self._frame.busy():
                    async with slot or nullcontext():
                        if not (postponed := self.journal.stopping and self._repeatable):
                            ending = await self._sheltered(self._pass(path, work, idempotent))
                if postponed:
                    await self._frame.until_next_start()
                if isinstance(ending, Parked):
                    self._park(path, ending)
                else:
                    cause = ending
        except asyncio.CancelledError:
            await self._abandon(path, partial(self._pass, path, work, idempotent))
            raise
        return cast(T, await self._outcome(entry, cause))

    async def try_again(self, name: str) -> None:
        journal, path = self.journal, self._path_of(paths.segment(name))
        self._taken[paths.segment(name)] -= 1
        with self._frame.busy():
            await journal.save()  # or a withdrawal that is still queued would bring a record back
        for inner in retrying.to_forget(journal.entries[path], journal.under, is_cancelled()):
            journal.forget(inner)
            journal.add(partial(_delete_entry, run_id=journal.run_id, path=inner))
        journal.record(path, "parked", [])

    @asynccontextmanager
    async def time_limit(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        self._wake_at = self.note(f"{paths.TIME_LIMIT})", lambda: self.clock.now() + seconds)
        expiring: list[asyncio.Task[None]] = []

        async def expire() -> None:
            # A replay has to get back inside its `try` first.
            await self._turns.until_all_are_handed_over()
            limit.reschedule(0)

        async with asyncio.timeout(None) as limit:
            alarm = self.clock.call_at(
                self._wake_at, lambda: expiring.append(asyncio.create_task(expire()))
            )
            try:
                yield limit
            finally:
                alarm.cancel()
                for task in expiring:
                    task.cancel()

    def note(self, name: str, compute: Callable[[], T]) -> T:
        if self._stopped:
            raise asyncio.CancelledError
        with self.journal.lock:
            path = self._take(paths.segment(name))
            if path not in self.journal.entries:
                # What `compute` sets off, such as a subscriber, is not repeated on a replay, so
                # it must not take records of its own.
                context = contextvars.copy_context()
                context.run(scope_var.set, self.outside_run)
                self.journal.record(path, "done", encode(context.run(compute)))
        return cast(T, decode(self.journal.entries[path].value))

    def amend(self, name: str, value: Any) -> None:
        if self._taken.get(key := paths.segment(name)):
            self.journal.record(self._path_of(key), "done", encode(value))
            self.journal.add(lambda commit: setattr(commit, "erased_a_secret", True))
            self.journal.save_soon()

    def has_begun(self, name: str) -> bool:
        return self._path_of(paths.segment(name), ahead=1) in self.journal.entries

    async def effect(self, name: str, change: Change, terms: Any = None) -> Any:
        """Make a change exactly once. Gives what it returned, which must be JSON."""
        path = await self.enter(name, terms)
        if path not in self.journal.entries:
            with self._frame.busy():
                self.journal.add(self._recording(path, change))
                await self.journal.save()
        return await self._outcome(self.journal.entries[path])

    async def transact(self, name: str, change: Change) -> Any:
        """An `effect` that is a user's, and so may fail. It gets a commit of its own."""
        path = await self.enter(name)
        cause = None
        if path not in self.journal.entries:
            with self._frame.busy():
                try:
                    await self.journal.commit_alone(self._recording(path, change))
                except Exception as error:
                    cause = error
                    self._end(path, "failed", encode_error(error, self.journal.ledger.credentials))
        return await self._outcome(self.journal.entries[path], cause)

    async def wait(
        self,
        path: str,
        *,
        topic: str | None = None,
        timeout: float | None = None,
        begin: Change | None = None,
    ) -> Any:
        """The value with which some commit ends this wait, or None after `timeout`."""
        run_id = self.journal.run_id

        def open_wait(commit: Commit) -> None:
            commit.tx.put(self.journal.entry(path, "waiting", topic=topic))
            if timeout:
                due = commit.now + timeout
                commit.set_timer(Timer(kind="wait", subject=run_id, path=path, due=due))
            if commit.require(Run, run_id).cancel_requested:
                commit.end_wait(run_id, path, None, "cancelled")
            elif begin:
                begin(commit)
            if timeout == 0:  # just a look, which needs no timer
                commit.end_wait(run_id, path, None)

        if path not in self.journal.entries:
            if is_cancelled():
                self.journal.record(path, "cancelled")
            else:
                self.journal.remember(self.journal.entry(path, "waiting", topic=topic))
                self._frame.hold_back([open_wait])
        await self._stay_if_abandoned(path)
        try:
            try:
                await self._frame.until_any_ends([path])
            except Cancelled:
                # The store says whether the cancellation or an answer came first.
                with self._frame.busy():
                    self.journal.add(lambda commit: runs.withdraw_wait(commit, run_id, path))
                    await self.journal.save()
        except asyncio.CancelledError:
            await self._abandon(path)
            raise
        return await self._outcome(self.journal.entries[path])

    async def enter(self, name: str, terms: Any = None) -> str:
        """The path of the next record with this name. While unwinding, nothing may begin."""
        if self._stopped:
            await asyncio.sleep(0)  # so that a loop which swallows this cannot freeze the server
            raise asyncio.CancelledError
        if self._frame.touch():
            self._turns.note_branch()
        return self._take(paths.segment(name, terms))

    @property
    def _stopped(self) -> bool:
        return self._frame.closed or self.journal.abandoned

    def _take(self, key: str) -> str:
        self._taken[key] = self._taken.get(key, 0) + 1
        return self._path_of(key)

    def _path_of(self, key: str, ahead: int = 0) -> str:
        """A record is found by its name and its occurrence."""
        occurrence = self._taken.get(key, 0) + ahead
        return f"{self.path}/{key}" + (f"#{occurrence}" if occurrence > 1 else "")

    def _recording(self, path: str, change: Change) -> Change:
        def apply(commit: Commit) -> None:
            entry = self.journal.entry(path, "done", encode(change(commit)))
            commit.tx.put(entry)
            commit.entries.append(entry)

        return apply

    async def _outcome(self, entry: Entry, cause: Exception | None = None) -> Any:
        if entry.status == "failed":
            self._failures.append(entry.path)
        await self._turns.wait_for_turn(entry.path)
        if entry.status == "cancelled":
            raise Cancelled("the run was cancelled")
        if entry.status == "failed":
            # Rebuilt the first time too, so that code behaves the same before and after a replay.
            error = decode_error(entry.value)
            vars(error)["_recorded"] = entry.path
            raise error from cause
        return decode(entry.value)

    def _causes_of(self, error: Exception) -> list[str]:
        """With the failures that came later, in other branches, and that nobody dealt with."""
        causes = _recorded_causes(error)
        first = next((n for n, path in enumerate(self._failures) if path in causes), None)
        return causes if first is None else self._failures[first:]

    async def _sheltered(self, work: Coroutine[Any, Any, T]) -> T:
        """One branch's clean-up is not cut off by a task group because another's has ended."""
        if not is_cancelled():
            return await work
        task = asyncio.create_task(work)
        while True:
            try:
                return await asyncio.shield(task)
            except asyncio.CancelledError:
                if self._stopped or task.cancelled():
                    task.cancel()
                    raise

    async def _stay_if_abandoned(self, path: str) -> None:
        """What the code cancelled, as the loser of a race, must not finish in a replay."""
        if (entry := self.journal.entries.get(path)) and entry.status == "abandoned":
            with self._frame.busy() if entry.value == "running" else nullcontext():
                await unless_cancelled(asyncio.Future())  # until the code cancels it again

    async def _abandon(self, path: str, replay: Callable[[], Awaitable[Any]] | None = None) -> None:
        """Record that the code cancelled this, unless the code itself is being unwound."""
        journal = self.journal
        entry = journal.entries.get(path)
        if self._stopped or journal.holding or entry is None:
            return
        self._frame.release()
        if entry.status == "parked" and replay:
            with self._frame.busy(), cancellable() as cancellation:
                cancellation.request()  # so that its clean-up runs
                await replay()
        abandoned = journal.entry(path, "abandoned", entry.status)

        def overwrite(commit: Commit) -> None:
            commit.tx.put(abandoned)
            commit.entries.append(abandoned)

        if journal.is_waiting(path):
            journal.add(partial(runs.withdraw_wait, run_id=journal.run_id, path=path))
        self._end(path, "abandoned", entry.status)
        journal.add(overwrite)

    def _with_time_limit(self, parked: Parked) -> Parked:
        if self._wake_at is None:
            return parked
        journal, path, due = self.journal, f"{self.path}/{paths.TIME_LIMIT} reached)", self._wake_at

        def set_timer(commit: Commit) -> None:
            commit.tx.put(journal.entry(path, "waiting"))
            commit.set_timer(Timer(kind="wait", subject=journal.run_id, path=path, due=due))

        changes = [] if path in journal.entries else [set_timer]
        if changes:
            journal.remember(journal.entry(path, "waiting"))
        return Parked([*parked.paths, path], [*parked.changes, *changes])

    async def _pass(
        self, path: str, work: Callable[[], Awaitable[Any]], idempotent: bool
    ) -> Parked | Exception | None:
        """Run the work until it ends, which is recorded, or parks. Gives the error, if any."""
        journal = self.journal
        if idempotent and journal.has_unsaved_results:
            await journal.save()
        journal.record(path, "running")
        if not idempotent:
            await journal.save()
        inner = self.nested(path)
        inner._repeatable = self._repeatable and idempotent
        try:
            result = await inner.run_pass(work)
            if isinstance(result, Parked):
                return result
            self._end(path, "done", encode(result))
        except Exception as error:
            if not isinstance(error, RobotLabError) and not hasattr(error, "_recorded"):
                log.error("Run %s: %s failed", journal.run_id, paths.readable(path), exc_info=error)
            self._end(
                path,
                "failed",
                encode_error(error, journal.ledger.credentials)
                | {"causes": inner._causes_of(error)},
            )
            return error
        except Cancelled:
            self._end(path, "cancelled")
        except Held:
            journal.holding = True
            journal.record(path, "parked", [])
            raise
        return None

    def _park(self, path: str, parked: Parked) -> None:
        entry = self.journal.entry(path, "parked", parked.paths)
        self.journal.remember(entry)
        self._frame.hold_back([*parked.changes, lambda commit: commit.tx.put(entry)])

    def _end(self, path: str, status: str, value: Any = None) -> None:
        journal = self.journal
        journal.record(path, status, value)
        for wait in journal.waits_within(path):
            journal.add(partial(runs.withdraw_wait, run_id=journal.run_id, path=wait))
        journal.save_soon()

    def _interrupted(self, path: str) -> None:
        running = [p for p, entry in self.journal.entries.items() if entry.status == "running"]
        innermost = max((p for p in running if f"{p}/".startswith(f"{path}/")), key=len)
        run_id, name = self.journal.run_id, paths.readable(innermost)
        error = Interrupted(
            f"The server stopped while {name} was running, so its outcome is unknown."
        )
        advice = f"{error} Check what it did. To run it again: robotlab retry {run_id}"
        self.journal.add(lambda commit: commit.say(commit.require(Run, run_id), advice))
        self._end(path, "failed", encode_error(error))


def _delete_entry(commit: Commit, run_id: str, path: str) -> None:
    commit.tx.delete(Entry, run_id, path)


def _recorded_causes(error: BaseException | None) -> list[str]:
    """The paths of the failures that this one is, or was raised from."""
    if error is None:
        return []
    if path := getattr(error, "_recorded", None):
        return [path]
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return [path for cause in (*grouped, error.__cause__) for path in _recorded_causes(cause)]
