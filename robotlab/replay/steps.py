"""The three things a journal records: steps, effects and waits.

A step runs code. An effect is a change made in the same commit as its record. A wait is an
effect whose outcome comes later. Everything a `Context` does is one of these.
"""

import asyncio
import contextvars
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from robotlab.cancellation import cancellable, is_cancelled, is_shielded, shielded
from robotlab.errors import Cancelled, Held, Interrupted, NotStorable, RobotLabError
from robotlab.files import Attachment, File
from robotlab.replay import crash_loops
from robotlab.replay.calls import Calls
from robotlab.replay.journal import Change, Journal
from robotlab.replay.suspender import NEXT_ATTEMPT, Parked, TimeoutRefused
from robotlab.replay.time_limits import enclosing_limits
from robotlab.scope import Call, Kind, scope_var
from robotlab.secrets import scrub
from robotlab.services import runs
from robotlab.services.admins import tell_admins
from robotlab.services.files import keep, read
from robotlab.services.recovery import clean_up, retrying
from robotlab.services.recovery.holds import Hold, name_of
from robotlab.store import paths
from robotlab.store.database import log
from robotlab.store.exceptions import encode_error
from robotlab.store.records import CLEAN_UP_TOPIC, JournalEntry, Run, Timer
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import check_size, encode, encode_with_files

T = TypeVar("T")
_UNFINISHED = ("running", "parked")


class Steps(Calls):
    """One pass through one step, which records what happens inside it."""

    #: Whether all the code around this point may be run again without a wait to excuse it.
    _repeatable = True

    def nested(self, path: str) -> "Steps":
        return type(self)(self.journal, path)

    def step_starts(self, path: str) -> None:
        """For a trace: a pass through a step within this one is about to be recorded."""

    def step_ended(self, path: str) -> None:
        """For a trace: the end of a record within this one is queued for the next commit."""

    @property
    def is_suspended(self) -> bool:
        return self._suspender.is_suspended

    @property
    def is_woken(self) -> bool:
        """It is suspended, and one of its waits has ended since."""
        return self._suspender.woken.done()

    def discard(self) -> None:
        self._suspender.discard()

    @cached_property
    def _suspended(self) -> dict[str, "Steps"]:
        """The passes of the steps within this one that are parked in memory, by path."""
        return {}

    async def run_pass(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """The work's result, or `Parked`. A pass that is suspended goes on where it was."""
        if self._suspender.is_suspended:
            return await self._suspender.resume()
        context = contextvars.copy_context()
        context.run(scope_var.set, self)
        return await self._suspender.run(work, context)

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
        path = await self.enter(kind, name, call=call)
        cause, has_met_the_cancellation = None, False
        await self._stay_if_abandoned(path)
        try:
            while (entry := self.journal.entries.get(path)) is None or entry.status in _UNFINISHED:
                if entry and entry.status == "running" and not idempotent:
                    self._interrupted(path)
                    continue
                if entry and entry.status == "parked":
                    # On a cancellation the step is replayed, so that its clean-up runs. That may
                    # wait in its turn.
                    shield = shielded() if has_met_the_cancellation else nullcontext()
                    with suppress(Cancelled), shield:
                        if inner := self._suspended.get(path):
                            await self._suspender.until_woken(inner._suspender)
                        else:
                            await self._suspender.until_any_ends(entry.value)
                ending = None
                with self._suspender.busy():
                    async with slot or nullcontext():
                        if not (postponed := self.journal.stopping and self._repeatable):
                            has_met_the_cancellation = is_cancelled()
                            ending = await self._sheltered(self._pass(path, work, idempotent))
                if isinstance(ending, Parked):
                    self._park(path, ending)
                    postponed = NEXT_ATTEMPT in ending.paths
                else:
                    cause = ending
                if postponed:
                    await self._suspender.until_next_attempt()
        except asyncio.CancelledError:
            await self._abandon(path, partial(self._pass, path, work, idempotent))
            raise
        except TimeoutRefused as refusal:
            await self._replay_cancelled(partial(self._pass, path, work, idempotent))
            self._end(path, "failed", encode_error(refusal))
        finally:
            if inner := self._suspended.pop(path, None):
                inner.discard()
        return cast(T, await self._outcome(self.journal.entries[path], cause, name))

    async def try_again(self, name: str) -> None:
        journal, path = self.journal, self._matcher.give_back(paths.segment(name))
        with self._suspender.busy():
            await journal.save()  # or a withdrawal that is still queued would bring a record back
        journal.add(partial(retrying.note_failure, task=journal.entries[path]))
        for inner in retrying.to_forget(journal.entries[path], journal.under, is_cancelled()):
            journal.forget(inner)
            journal.add(partial(_delete_entry, run_id=journal.run_id, path=inner))
        journal.record(path, "parked", [])

    def check_result(self, value: Any) -> None:
        check_size(value)

    def keep_files(self, files: Sequence[File]) -> None:
        self.journal.add(partial(keep, owner=self.journal.run_id, files=files))

    async def read_file(self, file: Attachment) -> bytes:
        with self._suspender.busy():
            await self.journal.save()
            return await read(self.journal.database, file)

    async def effect(
        self,
        name: str,
        change: Change,
        terms: Any = None,
        call: Call | None = None,
        *,
        kind: Kind = "effect",
    ) -> Any:
        """Make a change exactly once. Returns what it returned, which must be JSON."""
        path = await self.enter(kind, name, terms, call)
        if path not in self.journal.entries:
            with self._suspender.busy():
                self.journal.add(self._recording(path, change))
                await self.journal.save()
        return await self._outcome(self.journal.entries[path])

    async def transact(self, name: str, change: Change, call: Call) -> Any:
        """An `effect` that is a user's, and so may fail. It gets a commit of its own."""
        path = await self.enter("transaction", name, call=call)
        cause = None
        if path not in self.journal.entries:
            with self._suspender.busy():
                try:
                    await self.journal.commit_alone(self._recording(path, change))
                except Exception as error:
                    cause = error
                    self._end(path, "failed", encode_error(error, self.journal.secrets))
        return await self._outcome(self.journal.entries[path], cause, name)

    async def wait(
        self,
        path: str,
        *,
        topic: str | None = None,
        timeout: float | None = None,
        begin: Callable[[UnitOfWork], Any] | None = None,
        ask: Callable[[UnitOfWork, float | None], Any] | None = None,
    ) -> Any:
        """The value with which some commit ends this wait, or None after `timeout`.

        A question keeps its own time, so `ask` is given what is left of any time limit.
        """
        journal, run_id = self.journal, self.journal.run_id
        limit = min(enclosing_limits(), key=lambda one: one.deadline, default=None)
        topic = topic or (CLEAN_UP_TOPIC if is_shielded() else None)

        def open_wait(uow: UnitOfWork) -> None:
            if (entry := journal.entries.get(path)) is None or entry.status == "failed":
                return
            uow.tx.put(journal.entry(path, "waiting", topic=topic))
            left = max(0.0, limit.deadline - uow.now) if limit else None
            seconds = min((one for one in (timeout, left) if one is not None), default=None)
            if seconds and not ask:
                due = uow.now + seconds
                uow.set_timer(Timer(kind="wait", subject=run_id, path=path, due=due))
            if uow.require(Run, run_id).cancel_requested and topic != CLEAN_UP_TOPIC:
                uow.end_wait(run_id, path, None, "cancelled")
            elif begin:
                begin(uow)
            elif ask and seconds != 0:
                ask(uow, seconds)
            if seconds == 0:  # just a look, which needs no timer
                uow.end_wait(run_id, path, None)

        if path not in journal.entries:
            if is_cancelled():
                journal.record(path, "cancelled")
            else:
                journal.remember(journal.entry(path, "waiting", topic=topic))
                self._suspender.hold_back([open_wait])
        await self._stay_if_abandoned(path)
        try:
            try:
                await self._suspender.until_any_ends([path])
            except Cancelled:
                # The store says whether the cancellation or an answer came first.
                with self._suspender.busy():
                    journal.add(partial(runs.withdraw_wait, run_id=run_id, path=path))
                    await journal.save()
        except asyncio.CancelledError:
            await self._abandon(path)
            raise
        except TimeoutRefused as refusal:
            self._overwrite(path, "failed", encode_error(refusal))
        if limit and limit.has_ended(journal.entries[path]):
            limit.expire()
            journal.record(path, "cancelled")
        return await self._outcome(journal.entries[path])

    def _recording(self, path: str, change: Change) -> Change:
        def apply(uow: UnitOfWork) -> None:
            check_size(result := change(uow))
            entry = self.journal.entry(path, "done", encode(result))
            uow.tx.put(entry)
            uow.entries.append(entry)

        return apply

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

    async def _abandon(self, path: str, replay: Callable[[], Awaitable[Any]] | None = None) -> None:
        """Record that the code cancelled this, unless the code itself is being unwound."""
        entry = self.journal.entries.get(path)
        if self._stopped or self.journal.hold or entry is None:
            return
        self._suspender.release()
        if entry.status == "parked" and replay:
            await self._replay_cancelled(replay)
        self._overwrite(path, "abandoned", entry.status)

    async def _replay_cancelled(self, replay: Callable[[], Awaitable[Any]]) -> None:
        """So that a parked step's clean-up runs."""
        with self._suspender.busy(), cancellable() as cancellation:
            cancellation.request()
            await replay()

    def _overwrite(self, path: str, status: str, value: Any) -> None:
        """End a record, whatever the store has made of it meanwhile."""
        journal = self.journal
        entry = journal.entry(path, status, value)

        def overwrite(uow: UnitOfWork) -> None:
            uow.tx.put(entry)
            uow.entries.append(entry)

        if journal.is_waiting(path):
            journal.add(partial(runs.withdraw_wait, run_id=journal.run_id, path=path))
        self._end(path, status, value)
        journal.add(overwrite)

    async def _pass(
        self, path: str, work: Callable[[], Awaitable[Any]], idempotent: bool
    ) -> Parked | Exception | None:
        """Run the work until it ends, which is recorded, or parks. Returns the error, if any."""
        journal = self.journal
        if idempotent and journal.has_unsaved_results:
            await journal.save()
        self.step_starts(path)
        journal.record(path, "running")
        if not idempotent:
            await journal.save()
        inner = self._suspended.pop(path, None)
        if inner and is_cancelled():
            inner.discard()
        if not inner or not inner.is_suspended:
            inner = self.nested(path)
        inner._repeatable = self._repeatable and idempotent
        try:
            result = await inner.run_pass(work)
            if inner.is_suspended:
                self._suspended[path] = inner
            if isinstance(result, Parked):
                return inner._with_its_clean_up(result)
            encoded, returned = _encoded(result)
            if returned:
                self.keep_files(returned)
            self._end(path, "done", encoded)
            return None
        except Exception as error:
            if not isinstance(error, RobotLabError) and not hasattr(error, "_recorded"):
                _log_failure(journal, path, error)
            causes = inner._causes_of(error)
            self._end(path, "failed", encode_error(error, journal.secrets) | {"causes": causes})
            ending: Exception | None = error
        except Cancelled:
            self._end(path, "cancelled")
            ending = None
        except Held as held:
            journal.hold = journal.hold or Hold(str(held))
            return Parked([NEXT_ATTEMPT], [])
        for name, failure in inner.clean_up.failed.items():
            self._tell_admins(f"its clean-up {name} failed. {failure[:2000]}")
        return ending

    def _with_its_clean_up(self, parked: Parked) -> Parked:
        journal, path = self.journal, f"{self.path}/{paths.CLEAN_UP}"
        known = journal.entries.get(path)
        # A pass that was stopped early has not come back to its `try`.
        if NEXT_ATTEMPT in parked.paths or self.clean_up.pending == (known.value if known else []):
            return parked
        journal.kinds[path] = "clean-up"
        journal.remember(entry := journal.entry(path, "done", self.clean_up.pending))
        return Parked(parked.paths, [*parked.changes, lambda uow: uow.tx.put(entry)])

    def _park(self, path: str, parked: Parked) -> None:
        entry = self.journal.entry(path, "parked", parked.paths or None)
        self.journal.remember(entry)
        self._suspender.hold_back([*parked.changes, lambda uow: uow.tx.put(entry)])

    def _end(self, path: str, status: str, value: Any = None) -> None:
        journal = self.journal
        journal.record(path, status, value)
        self.step_ended(path)
        if journal.is_suspect and status == "done":
            journal.is_suspect = False
            journal.add(partial(crash_loops.clear, run_id=journal.run_id))
        for wait in journal.waits_within(path):
            journal.add(partial(runs.withdraw_wait, run_id=journal.run_id, path=wait))
            if journal.entries[wait].topic == CLEAN_UP_TOPIC:
                name = paths.readable(paths.parent(wait))
                self._tell_admins(f"its clean-up {name} failed, and was cut off before its retry.")
        journal.save_soon()

    def _interrupted(self, path: str) -> None:
        within = [one for p, one in self.journal.entries.items() if f"{p}/".startswith(f"{path}/")]
        innermost = max((one.path for one in within if one.status == "running"), key=len)
        run_id, name = self.journal.run_id, paths.readable(innermost)
        error = Interrupted(
            f"The server stopped while {name} was running, so its outcome is unknown."
        )
        advice = f"{error} Check what it did. To run it again: robotlab retry {run_id}"
        if pending := ", ".join(clean_up.pending_in(within)):
            advice += f"\nUntil then, this clean-up does not happen: {pending}."
            self._tell_admins(advice)
        self.journal.add(lambda uow: uow.say(uow.require(Run, run_id), advice))
        self._end(path, "failed", encode_error(error))

    def _tell_admins(self, text: str) -> None:
        run_id = self.journal.run_id
        self.journal.add(
            lambda uow: tell_admins(uow, f"{name_of(uow.require(Run, run_id))}: {text}")
        )


def _log_failure(journal: Journal, path: str, error: Exception) -> None:
    where = journal.run_id, paths.readable(path)
    if journal.secrets is journal.database.credentials:
        log.error("Run %s: %s failed", *where, exc_info=error)
    else:  # A program's own log handlers would print the run's secret arguments.
        trace = "".join(traceback.format_exception(error)).rstrip()
        log.error("Run %s: %s failed\n%s", *where, scrub(trace, journal.secrets))


def _encoded(result: Any) -> tuple[Any, list[File]]:
    try:
        check_size(result)
        encoded, files = encode_with_files(result)
        for file in files:
            if not file.problem and (why := file.past_limit([])):
                raise NotStorable(f"{file} cannot be stored. {why}")
        return encoded, files
    except NotStorable as error:
        raise NotStorable(f"{error} The code itself ran to its end.") from None


def _delete_entry(uow: UnitOfWork, run_id: str, path: str) -> None:
    uow.tx.delete(JournalEntry, run_id, path)
