"""Takes up runs that can go on, until each parks or ends."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from robotlab.cancellation import cancellable
from robotlab.errors import Cancelled, Held, StoreError, describe
from robotlab.members.results import FlowResult
from robotlab.registry import registry_var
from robotlab.replay import bytecode, crash_loops
from robotlab.replay.journal import Journal, Stored, Superseded
from robotlab.replay.run_scope import ActiveRun, RunScope
from robotlab.replay.suspender import NEXT_ATTEMPT, Parked
from robotlab.services import run_stops
from robotlab.services.recovery import holds
from robotlab.services.recovery.holds import Hold
from robotlab.store.changes import Changes, Written
from robotlab.store.database import Database, cut_off, log
from robotlab.store.records import QUEUED, Run
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode
from robotlab.store.worker import Worker
from robotlab.workers.attempts import Attempt, SuspendedRuns
from robotlab.workers.backlog import Backlog

_READY = ("running", "held")
_FREE = (None, QUEUED)
#: Real seconds. A database that hangs must not keep the process from stopping.
TIMEOUT_FOR_HANDING_BACK = 2.0


def _ours(uow: UnitOfWork, runs: Iterable[Run]) -> list[Run]:
    return [run for run in runs if uow.coordinator.may_run(run)]


class Runner(Worker):
    def __init__(self, database: Database, scope_for: Callable[[ActiveRun], RunScope]) -> None:
        self._database = database
        self._scope_for = scope_for
        self._attempts: dict[str, Attempt] = {}
        self._coordinator = database.coordinator
        self._suspended = SuspendedRuns()
        self._closed = False
        #: Held runs that this process has tried. Each process tries each once.
        self._declined: set[str] = set()
        self._isolation = crash_loops.Isolation(database)
        self._backlog = Backlog(database, Run, "created_at", self._take_up)

    async def start(self) -> None:
        """Take up what was running when the last process stopped, and try what was held."""
        self._coordinator.takes_runs = True
        await self._backlog.work_off(lambda tx, *page: tx.free_runs(*page))

    async def _take_up(self, batch: list[Run]) -> None:
        def take(uow: UnitOfWork) -> None:
            runs = filter(None, (uow.tx.get(Run, run_id) for run_id in ids))
            free = [r for r in _ours(uow, runs) if r.status in _READY and r.worker in _FREE]
            for run in free:
                if run.status == "running" and run.worker is None:
                    crash_loops.count_crash(uow, run)
            self._take(uow, free)

        if ids := [run.id for run in batch if run.id not in self._attempts]:
            await self._database.commit_with_retry(take)

    async def run_queued(self, run_id: str) -> None:
        def take(uow: UnitOfWork) -> None:
            run = uow.tx.get(Run, run_id)
            if run and run.status == "running" and run.worker == QUEUED:
                self._coordinator.take(uow.tx, run)
                uow.save_run(run)

        await self._database.commit_with_retry(take)
        if attempt := self._attempts.get(run_id):
            await asyncio.wait([attempt.job])

    async def requeue(self, stalled: Mapping[str, int]) -> None:
        def requeue(uow: UnitOfWork) -> None:
            if not self._coordinator.leads(uow.tx):  # We were paused, so the list is old.
                return
            for run_id, worker in stalled.items():
                run = uow.tx.get(Run, run_id)
                if run and run.status == "running" and run.worker == worker:
                    if worker != QUEUED:
                        crash_loops.count_crash(uow, run)
                    if run.status == "running":
                        self._coordinator.queue(uow.tx, run)
                        uow.save_run(run)

        await self._database.commit(requeue)

    def quiesce(self) -> None:
        self._backlog.stop()
        self._coordinator.takes_runs = False
        self._suspended.discard_all()
        for attempt in self._attempts.values():
            attempt.journal.begin_stopping()

    async def stop(self, grace: float = 0) -> None:
        """Cut off what is still running, and queue it, so that this counts as no crash."""

        def hand_back(uow: UnitOfWork) -> None:
            self._queue(uow, uow.tx.runs_of_worker(self._coordinator.worker))

        self.quiesce()
        self._closed = True
        for attempt in self._attempts.values():
            attempt.journal.abandoned = True
        await cut_off([attempt.job for attempt in self._attempts.values()])
        with suppress(StoreError, TimeoutError):
            await asyncio.wait_for(self._database.commit(hand_back), TIMEOUT_FOR_HANDING_BACK)

    def wake(self, changes: Changes) -> None:
        if changes.written:
            self._follow(changes.written)
            return
        for run_id in changes.runs_among(self._attempts):
            self._database.start_job(self._refresh(self._attempts[run_id]))
        if (changes.held or changes.unknown) and self._coordinator.takes_runs:
            self._database.start_job(self._try_what_others_held())

    def reloaded(self) -> None:
        """The new code may fit a run that was held."""
        self._suspended.discard_all()
        bytecode.forget_functions()
        self._declined.clear()
        self._database.start_job(self._try_what_others_held())

    def _follow(self, written: Written) -> None:
        for run in written.runs:
            if run.cancel_requested and (attempt := self._attempts.get(run.id)):
                attempt.cancellation.request()
            if run.status == "running" and self._coordinator.owns(run):
                entries = written.woken.get(run.id) if run.attempt else []
                self._advance(run.id, None if entries is None else (run, entries), run)
        for entry in written.entries:
            if attempt := self._attempts.get(entry.run):
                attempt.journal.remember(entry)
        for run_id, number in written.ended_waits:
            if attempt := self._attempts.get(run_id):
                attempt.journal.note_ends(number)

    async def _refresh(self, attempt: Attempt) -> None:
        """Another process may have ended a wait of a run that is busy here, or cancelled it."""
        if (await attempt.journal.refresh()).cancel_requested:
            attempt.cancellation.request()

    async def _try_what_others_held(self) -> None:
        def take_untried(uow: UnitOfWork) -> None:
            held = uow.tx.runs_with_status(("held",))
            self._take(uow, [run for run in held if run.id not in self._declined])

        def look(uow: UnitOfWork) -> tuple[set[str], set[str]]:
            held = {
                run.id
                for run in _ours(uow, uow.tx.runs_with_status(("held",)))
                if not holds.is_awaiting_release(run)
            }
            rest = {one: uow.tx.get(Run, one) for one in declined - held}
            # One that is running may only be having its try in another process.
            return held, {one for one, run in rest.items() if not run or run.status != "running"}

        declined = set(self._declined)
        held, gone_on = await self._database.read_with_retry(look)
        self._declined -= gone_on
        if held - self._declined and self._coordinator.takes_runs:
            await self._database.commit_with_retry(take_untried)

    def _take(self, uow: UnitOfWork, ready: list[Run]) -> None:
        for run in _ours(uow, ready):
            if holds.is_awaiting_release(run):
                continue
            run.status = "running"
            self._coordinator.take(uow.tx, run)
            uow.save_run(run)

    def _queue(self, uow: UnitOfWork, ours: list[Run]) -> None:
        for run in ours:
            if run.status == "running" and self._coordinator.owns(run):
                run.isolated = False
                self._coordinator.queue(uow.tx, run)
                uow.tx.put(run)

    def _advance(self, run_id: str, at_hand: Stored | None = None, seen: Run | None = None) -> None:
        if attempt := self._attempts.get(run_id):
            attempt.again = True
        elif self._coordinator.takes_runs:
            suspended = self._suspended.pop(run_id, None)
            attempt = self._attempts[run_id] = suspended or Attempt(Journal(self._database, run_id))
            attempt.again = False
            attempt.job = self._database.start_job(self._make_attempt(attempt, at_hand, seen))
        elif self._coordinator.is_shared and not self._closed:
            self._database.start_job(
                self._database.commit_with_retry(
                    lambda uow: self._queue(uow, [uow.require(Run, run_id)])
                )
            )

    async def _make_attempt(
        self, attempt: Attempt, at_hand: Stored | None, seen: Run | None
    ) -> None:
        run_id, is_stored = attempt.journal.run_id, False
        try:
            async with self._isolation.of(seen):
                run = await self._load(attempt, at_hand, seen)
                if run.status == "running" and self._coordinator.owns(run):
                    await self._work_on(run, attempt)
                    await attempt.journal.save()
                    is_stored = True
        except Held as held:
            log.warning("Run %s is held: %s", run_id, held)
            await self._hold(attempt.journal, attempt.journal.hold or Hold(str(held)))
        except Superseded:
            log.warning("Run %s was taken up elsewhere", run_id)
        except (asyncio.CancelledError, KeyboardInterrupt):
            raise
        except BaseException as error:  # or it would be left running, with nobody told
            log.exception("Run %s could not go on", run_id)
            await self._hold(attempt.journal, Hold(f"it raised {describe(error)}"))
        finally:
            del self._attempts[run_id]
            if is_stored and attempt.is_suspended and not attempt.journal.stopping:
                self._suspended[run_id] = attempt
            else:
                attempt.discard()
            self._coordinator.is_busy = bool(self._attempts)
        if run_id in self._declined and attempt.registry not in (None, self._database.registry):
            self._declined.discard(run_id)  # by code that has been replaced meanwhile
            self._database.start_job(self._try_what_others_held())
        if attempt.again:
            self._advance(run_id)

    async def _load(self, attempt: Attempt, at_hand: Stored | None, seen: Run | None) -> Run:
        """Suspended code goes on only if a replay would do the same."""
        old = attempt.journal
        if not attempt.is_suspended:
            return await old.load(None if crash_loops.is_suspect(seen) else at_hand)
        run = seen or await self._database.read_with_retry(lambda uow: uow.require(Run, old.run_id))
        is_same_code = attempt.registry is self._database.registry
        if is_same_code and not run.cancel_requested and await old.reopen(run):
            return run
        attempt.discard()
        attempt.journal = Journal(self._database, run.id)
        attempt.journal.stopping, attempt.journal.abandoned = old.stopping, old.abandoned
        return await attempt.journal.load()

    async def _work_on(self, run: Run, attempt: Attempt) -> None:
        registry = attempt.registry = self._database.registry
        registry_var.set(registry)
        workflow = registry.workflows.get(run.command)
        if workflow is None:
            raise Held(holds.no_command(run))
        if run.cancel_requested:
            attempt.cancellation.request()
        scope = attempt.scope = attempt.scope or self._scope_for(ActiveRun(run, attempt.journal))
        try:
            with cancellable(attempt.cancellation):
                result = await scope.run_pass(
                    lambda: workflow.network.execute(run.message, run.params)
                )
            if why := attempt.journal.hold:
                attempt.journal.add(*(result.changes if isinstance(result, Parked) else ()))
                raise Held(why.reason)
            if isinstance(result, Parked):
                waits, ended = result.paths, None
                if scope.is_suspended:
                    waits, ended = [NEXT_ATTEMPT] * scope.is_woken, attempt.journal.ended_waits
                attempt.journal.add(
                    *result.changes, lambda uow: run_stops.park(uow, run.id, waits, ended)
                )
                return
            stored = encode(result)
        except Cancelled:
            result = FlowResult(continues=False, statuses={workflow.name: "cancelled"})
            stored = encode(result)
        except Exception as error:  # from a hook or the memory: tasks' errors are results
            log.exception("Run %s failed", run.id)
            result = FlowResult(continues=False, errors={workflow.name: [describe(error)]})
            stored = encode(result)
        tidy = attempt.journal.is_tidy
        attempt.journal.add(
            lambda uow: run_stops.finish(uow, run.id, workflow, result, stored, tidy)
        )

    async def _hold(self, journal: Journal, why: Hold) -> None:
        try:
            await journal.save()
        except Superseded:
            return
        except Held:  # saving is what failed
            pass

        def hold(uow: UnitOfWork) -> None:
            run = uow.require(Run, journal.run_id)
            if self._coordinator.owns(run):
                run_stops.hold(uow, run, why)

        self._declined.add(journal.run_id)
        await self._database.commit_with_retry(hold)
