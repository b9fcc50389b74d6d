"""The three things a journal records: steps, effects and waits.

A step runs code. An effect is a change made in the same commit as its record. A wait is an
effect whose outcome comes later. Everything a `Context` does is one of these.
"""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar, cast

from robotlab.cancellation import is_cancelled, unless_cancelled
from robotlab.errors import Cancelled, Held, Interrupted, RobotLabError
from robotlab.runtime import paths, runs
from robotlab.runtime.commit import Commit
from robotlab.runtime.frames import Frame, Parked
from robotlab.runtime.journal import Change, Journal
from robotlab.runtime.ledger import log
from robotlab.runtime.records import Entry, Run, Timer
from robotlab.runtime.values import decode, decode_error, encode, encode_error
from robotlab.scope import Scope, scope_var

T = TypeVar("T")


class Steps(Scope):
    """One pass through one step, which records what happens inside it."""

    def __init__(self, journal: Journal, path: str) -> None:
        self.journal = journal
        self.path = path
        self._frame = Frame(journal)
        self._seen: Counter[str] = Counter()

    def nested(self, path: str) -> Self:
        return type(self)(self.journal, path)

    async def run_pass(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """The work's result, or `Parked`."""
        context = contextvars.copy_context()
        context.run(scope_var.set, self)
        return await self._frame.run(work, context)

    async def step(
        self, name: str, work: Callable[[], Awaitable[T]], *, idempotent: bool = False
    ) -> T:
        path = await self.enter(name)
        cause = None
        while True:
            entry = self.journal.entries.get(path)
            if entry and entry.status in ("done", "failed", "cancelled"):
                return cast(T, _outcome(entry, cause))
            if entry and entry.status == "running" and not idempotent:
                self._interrupted(path)
                continue
            if entry and entry.status == "parked":
                # On a cancellation the step is replayed, so that its clean-up runs.
                with suppress(Cancelled):
                    await unless_cancelled(self._frame.until_any_ends(entry.value))
            with self._frame.busy():
                ending = await self._pass(path, work, idempotent)
            if isinstance(ending, Parked):
                self._park(path, ending)
            else:
                cause = ending

    def note(self, name: str, compute: Callable[[], T]) -> T:
        if self._stopped:
            raise asyncio.CancelledError
        with self.journal.lock:
            path = self._next(name)
            if path not in self.journal.entries:
                # What `compute` sets off, such as a subscriber, is not repeated on a replay, so
                # it must not take records of its own.
                context = contextvars.copy_context()
                context.run(scope_var.set, self.outside_run)
                self.journal.record(path, "done", encode(context.run(compute)))
        return cast(T, decode(self.journal.entries[path].value))

    def amend(self, name: str, value: Any) -> None:
        if occurrence := self._seen[paths.segment(name)]:
            self.journal.record(
                f"{self.path}/{paths.segment(name, occurrence)}", "done", encode(value)
            )
            self.journal.add(lambda commit: setattr(commit, "erased_a_secret", True))
            self.journal.save_soon()

    def has_begun(self, name: str) -> bool:
        upcoming = paths.segment(name, self._seen[paths.segment(name)] + 1)
        return f"{self.path}/{upcoming}" in self.journal.entries

    async def effect(self, name: str, change: Change, terms: Any = None) -> Any:
        """Make a change exactly once. Gives what it returned, which must be JSON."""
        path = await self.enter(name, terms)
        if path not in self.journal.entries:
            with self._frame.busy():
                self.journal.add(self._recording(path, change))
                await self.journal.save()
        return decode(self.journal.entries[path].value)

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
                    self._end(path, "failed", encode_error(error))
        return _outcome(self.journal.entries[path], cause)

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
        if self.journal.is_waiting(path):
            try:
                await unless_cancelled(self._frame.until_any_ends([path]))
            except Cancelled:
                # The store says whether the cancellation or an answer came first.
                with self._frame.busy():
                    self.journal.add(lambda commit: runs.withdraw_wait(commit, run_id, path))
                    await self.journal.save()
        return _outcome(self.journal.entries[path])

    async def enter(self, name: str, terms: Any = None) -> str:
        """The path of the next record with this name. While unwinding, nothing may begin."""
        if self._stopped:
            await asyncio.sleep(0)  # so that a loop which swallows this cannot freeze the server
            raise asyncio.CancelledError
        return self._next(name, terms)

    @property
    def _stopped(self) -> bool:
        return self._frame.closed or self.journal.abandoned

    def _recording(self, path: str, change: Change) -> Change:
        def apply(commit: Commit) -> None:
            entry = self.journal.entry(path, "done", encode(change(commit)))
            commit.tx.put(entry)
            commit.entries.append(entry)

        return apply

    def _next(self, name: str, terms: Any = None) -> str:
        key = paths.segment(name, terms=terms)
        self._seen[key] += 1
        return f"{self.path}/{key}" + (f"#{self._seen[key]}" if self._seen[key] > 1 else "")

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
        try:
            result = await self.nested(path).run_pass(work)
            if isinstance(result, Parked):
                return result
            self._end(path, "done", encode(result))
        except Exception as error:
            if not isinstance(error, RobotLabError) and not hasattr(error, "_recorded"):
                log.error("Run %s: %s failed", journal.run_id, paths.readable(path), exc_info=error)
            self._end(path, "failed", encode_error(error))
            return error
        except Cancelled:
            self._end(path, "cancelled")
        except Held:
            journal.record(path, "parked", [])
            raise
        except asyncio.CancelledError:
            if not journal.abandoned and not idempotent:
                stopped = Interrupted(f"{paths.readable(path)} was stopped before it ended.")
                self._end(path, "failed", encode_error(stopped))
            raise
        return None

    def _park(self, path: str, parked: Parked) -> None:
        entry = self.journal.entry(path, "parked", parked.paths)
        self.journal.remember(entry)
        self._frame.hold_back([*parked.changes, lambda commit: commit.tx.put(entry)])

    def _end(self, path: str, status: str, value: Any = None) -> None:
        journal = self.journal
        journal.record(path, status, value)
        for wait in journal.open_waits:
            if wait.startswith(path + "/"):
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


def _outcome(entry: Entry, cause: Exception | None = None) -> Any:
    if entry.status == "cancelled":
        raise Cancelled("the run was cancelled")
    if entry.status == "failed":
        # Rebuilt the first time too, so that code behaves the same before and after a replay.
        error = decode_error(entry.value)
        vars(error)["_recorded"] = True
        raise error from cause
    return decode(entry.value)
