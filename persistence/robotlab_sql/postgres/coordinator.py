"""This process among the others on a PostgreSQL database."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from robotlab.errors import StoreError
from robotlab.scope import spawn
from robotlab.store.changes import Changes
from robotlab.store.coordinator import Coordinator
from robotlab.store.protocol import Store, StoreBusy
from robotlab.store.records import QUEUED, Leader, Run
from robotlab.store.transaction import Transaction
from robotlab_sql.postgres import jobs
from robotlab_sql.postgres.locks import Locks
from robotlab_sql.postgres.notifications import Notifications
from robotlab_sql.postgres.server import ALONE_LOCK, Server

if TYPE_CHECKING:
    from robotlab_sql.postgres.job_worker import JobWorker

log = logging.getLogger("robotlab.coordinator")

#: Seconds between looks at everything, in case a notification was lost.
SLOW_POLL = 5.0
#: Seconds between heartbeats, and between renewals of the locks, unless `takeover` is short.
LONGEST_INTERVAL = 1.0
#: If leaving takes more seconds than this, our silence tells the others.
TIMEOUT_FOR_LEAVING = 2.0
#: Seconds for the sends in flight when the lead is lost, so that the next leader need not guess.
_GRACE_FOR_SENDS = 5.0
_PAGER_LOCK = "pager"


class PostgresCoordinator(Coordinator):
    """It runs on real time, as the database's own timeouts do."""

    is_shared = True

    def __init__(self, store: Store, server: Server, locks: Locks) -> None:
        super().__init__()
        self._store, self._server, self._locks = store, server, locks
        self._notifications = Notifications(server)
        self._job_worker: JobWorker | None = None
        self._tasks: list[asyncio.Task[Any]] = []
        self._stopping = self._has_resigned = False
        self._should_lead = False
        #: The lead is better left to another process, which runs the pager.
        self._outranked = False
        self._changing_roles = asyncio.Lock()
        self._role_changed, self._found_stalled = asyncio.Event(), asyncio.Event()
        self._stalled: dict[str, int] = {}
        #: When the database last answered, and since when it has without a break.
        self._answered_at = self._steady_since = float("-inf")
        #: By the event loop's clock: unless we renew them, our locks may be another's by then.
        self._takeover_at = float("-inf")
        self._time_limits: set[asyncio.Timeout] = set()

    def set_takeover(self, seconds: float) -> None:
        self._server.takeover = seconds

    async def start(self) -> None:
        from robotlab_sql.postgres.job_worker import JobWorker  # which is slow to import

        self._interval = min(LONGEST_INTERVAL, self._server.takeover / 10)
        self._job_worker = JobWorker(
            self._server,
            self._runs.run_queued,
            lambda: self.takes_runs,
            lambda: self._bots.commands,
            self._interval,
        )
        self._should_lead = await self._renew(self._job_worker)
        self._repeat(partial(self._keep_locks, self._job_worker), delay=self._interval)
        self._repeat(self._requeue_stalled)
        self._repeat(self._listen)
        self._repeat(self._poll, delay=SLOW_POLL)
        await self._take_role()
        self._repeat(self._follow_the_lock)
        self.has_started = True

    async def hand_over(self) -> None:
        self._stopping = True
        if self.has_peers or not self.is_leading:
            await self._take_role()

    async def stop(self, grace: float = 0) -> None:
        await _cancel(self._tasks)
        await self.stop_leading(grace)  # The next leader's connections must not overlap with ours.
        if self._job_worker and self._job_worker.task:
            await _cancel([self._job_worker.task])
            await _try_briefly(self._locks.ask(jobs.UNREGISTER, self.worker))
        await _try_briefly(self._locks.release())

    async def count_processes(self) -> int:
        [count] = await self._locks.ask(jobs.COUNT_LIVE, self._server.takeover)
        return int(count)

    @asynccontextmanager
    async def until_takeover(self) -> AsyncIterator[None]:
        """After a pause, its timer rings before the code in the block gets another turn."""
        if asyncio.get_running_loop().time() >= self._takeover_at:
            raise TimeoutError("another process may have taken over")
        async with asyncio.timeout_at(self._takeover_at) as limit:
            self._time_limits.add(limit)
            try:
                yield
            finally:
                self._time_limits.remove(limit)

    async def keep_others_out(self) -> None:
        await self._locks.ask(f"SELECT pg_advisory_lock({ALONE_LOCK})")

    async def check_may_join(self) -> None:
        [free] = await self._locks.ask(f"SELECT pg_try_advisory_xact_lock_shared({ALONE_LOCK})")
        if not free:
            raise StoreBusy(
                f"The database {self._server.name} is in use by `robotlab chat` or "
                "`robotlab db copy`, which needs it alone. Let that end, or use another `database`."
            )

    def leads(self, tx: Transaction) -> bool:
        leader = tx.get(Leader, Leader.role)
        return leader is not None and leader.worker == self.worker

    def owns(self, run: Run) -> bool:
        return run.worker is not None and run.worker == self.worker

    def may_run(self, run: Run) -> bool:
        return self._bots.commands is None or run.command in self._bots.commands

    def place(self, tx: Transaction, run: Run) -> None:
        if run.status != "running":
            self._assign(tx, run, None)
        elif run.worker is None:
            # Only a new run gains from the queue, and only if another process may be less busy.
            if not run.attempt and self.has_peers and self.is_busy:
                self.queue(tx, run)
            else:
                self.take(tx, run)

    def take(self, tx: Transaction, run: Run) -> None:
        here = self.takes_runs and self.may_run(run)
        self.is_busy |= here
        self._assign(tx, run, self.worker if here else QUEUED)

    def queue(self, tx: Transaction, run: Run) -> None:
        self._assign(tx, run, QUEUED)

    def publish(self, tx: Transaction, changes: Changes) -> None:
        self._notifications.send(tx, changes)

    def _assign(self, tx: Transaction, run: Run, worker: int | None) -> None:
        before, run.worker = run.worker, worker
        if QUEUED in (before, worker):
            jobs.replace(tx, run)

    def _repeat(self, work: Callable[[], Awaitable[None]], delay: float = 0) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(delay)
                try:
                    await work()
                except Exception as error:
                    if not isinstance(error, StoreError):  # which `_keep_locks` reports
                        log.exception("A background job failed")
                    await asyncio.sleep(self._interval)

        self._tasks.append(spawn(repeat()))

    async def _keep_locks(self, job_worker: "JobWorker") -> None:
        # If it is only we who cannot reach the database, another process is then about to lead.
        limit = self._server.takeover - self._interval
        told = f"The database has not answered for {limit:g} s."
        late = asyncio.get_running_loop().call_later(limit, self._lose_locks, told)
        try:
            self._note_role(await self._renew(job_worker))
        except StoreError as error:
            job_worker.interrupt()
            self._lose_locks(str(error))
        finally:
            late.cancel()
        if self._stopping and self.is_leading and self.has_peers:  # A successor has come.
            self._role_changed.set()

    async def _renew(self, job_worker: "JobWorker") -> bool:
        """Returns whether we should lead. One that yields keeps the lock until its workers stop."""
        locks, bots, us = self._locks, self._bots, self.worker or QUEUED
        asked_at = asyncio.get_running_loop().time()
        self.has_peers, registered = await locks.ask(
            jobs.LOOK_AROUND, self._server.takeover, us, us
        )
        if not registered:
            job_worker.interrupt()
            [us] = await locks.ask(jobs.REGISTER)
            self.worker = us
        job_worker.keep_running(us)
        self._put_off_takeover(asked_at + self._server.takeover)
        self._note_an_answer()
        makes_way = self._outranked and not (self.is_leading or self._changing_roles.locked())
        if self._has_resigned or makes_way:
            await locks.resign()
        elif await locks.hold_lead(renewed=True):
            await self._find_stalled()
        wanted = {f"bot {bot}" for bot in bots.ours} | ({_PAGER_LOCK} if bots.is_pager else set())
        held = await locks.hold_named(() if self._stopping else wanted)
        taken = await locks.taken([_PAGER_LOCK, *(f"bot {bot}" for bot in bots.others)])
        bots.follow(
            held={bot for bot in bots.ours if f"bot {bot}" in held},
            missing={bot for bot in bots.others if f"bot {bot}" not in taken},
        )
        self._outranked = _PAGER_LOCK in taken and not bots.is_pager
        return locks.has_lead and not self._outranked

    async def _find_stalled(self) -> None:
        [stalled] = await self._locks.ask(jobs.FIND_STALLED, self._server.takeover, self.worker)
        self._note_an_answer()
        # After an outage every heartbeat is old, so the living get time to show themselves.
        if stalled and self._answered_at - self._steady_since >= self._server.takeover:
            self._stalled = stalled
            self._found_stalled.set()

    def _put_off_takeover(self, until: float) -> None:
        self._takeover_at = until
        for limit in self._time_limits:
            if not limit.expired():
                limit.reschedule(until)

    def _note_an_answer(self) -> None:
        """A database that hangs raises no error. It only answers late."""
        now = time.monotonic()
        if now - self._answered_at > self._server.takeover / 2:
            self._steady_since = now
        self._answered_at = now

    def _lose_locks(self, why: str) -> None:
        log.error("%s", why)
        self._answered_at = float("-inf")
        self._bots.follow(held=(), missing=())
        self._note_role(False)

    def _note_role(self, should_lead: bool) -> None:
        if should_lead != self._should_lead:
            self._should_lead = should_lead
            self._role_changed.set()

    async def _follow_the_lock(self) -> None:
        await self._role_changed.wait()
        self._role_changed.clear()
        await self._take_role()

    async def _take_role(self) -> None:
        async with self._changing_roles:
            # Also if we have the lock again by now: another process may have led in between.
            if self.is_leading:
                log.info("This process no longer leads.")
                await self.stop_leading(_GRACE_FOR_SENDS)
            if self._stopping:
                self._has_resigned = True
                await _try_briefly(self._locks.resign())
            elif self._should_lead and await self._record_the_lead():
                log.info("This process leads.")
                await self.start_leading()

    async def _record_the_lead(self) -> bool:
        def record(tx: Transaction) -> bool:
            if takes := self._should_lead and not self._stopping:  # The commit may have waited.
                tx.put(Leader(worker=self.worker))
            return takes

        try:
            return await self._store.transact(record)
        except StoreError as error:
            self._lose_locks(str(error))  # The next renewal has us try again.
            return False

    async def _requeue_stalled(self) -> None:
        """Procrastinate leaves this to its users. It waits for a commit, as a renewal must not."""
        await self._found_stalled.wait()
        self._found_stalled.clear()
        await self._runs.requeue(self._stalled)

    async def _listen(self) -> None:
        async for changes in self._notifications.listen():
            self._subscribers.notify(changes)

    async def _poll(self) -> None:
        was_leading = self.is_leading
        # First, so that the workers' jobs do not pile up while the database is away.
        is_recorded = await self._store.read(self.leads)
        self._subscribers.notify(Changes(unknown=True))
        # If the lock passed to a process that was then paused, that one may have written last.
        if was_leading and not is_recorded:
            self._role_changed.set()


async def _try_briefly(work: Coroutine[Any, Any, Any]) -> None:
    task = spawn(work)
    try:
        await asyncio.wait([task], timeout=TIMEOUT_FOR_LEAVING)
    finally:
        await _cancel([task])
    with suppress(StoreError, asyncio.CancelledError):
        task.result()


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    """Again and again, since a query that is cancelled once waits for a server that hangs."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.2)
