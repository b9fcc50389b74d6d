"""One process's part in a shared database: it beats, listens, fetches jobs, and may lead."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from robotlab.errors import StoreError
from robotlab.runtime.commit import Commit
from robotlab.runtime.duties import Duties
from robotlab.runtime.ledger import Ledger, log
from robotlab.runtime.records import QUEUED, Run
from robotlab.runtime.sharing import Hints, Sharing
from robotlab.runtime.store import JOBS
from robotlab.scope import spawn

#: Seconds between looks at everything, in case a notification was lost.
SLOW_POLL = 5.0
_PATIENCE_WITH_SENDS = 5.0


class Cluster:
    """It runs on real time, as the database's own timeouts do."""

    def __init__(self, ledger: Ledger, sharing: Sharing, duties: Duties, takeover: float) -> None:
        self._ledger, self._sharing, self._duties = ledger, sharing, duties
        self._peers, self._beat_every = sharing.peers, min(1.0, takeover / 10)
        self._peers.set_patience(takeover)
        self._tasks: list[asyncio.Task[Any]] = []
        self._wants_to_lead = True
        self._holds_the_lock = False
        self._changing_roles = asyncio.Lock()
        self._may_have_jobs, self._lock_changed = asyncio.Event(), asyncio.Event()

    async def join(self) -> None:
        self._holds_the_lock = await self._peers.beat(wants_to_lead=True)
        self._repeat(self._beat, pause=self._beat_every)
        self._repeat(self._listen)
        self._repeat(self._poll, pause=SLOW_POLL)
        self._repeat(self._fetch)
        await self._take_role(first=True)
        self._repeat(self._follow_the_lock)

    async def hand_over(self) -> None:
        """Tasks may take long to finish, and meanwhile another process should send and remind."""
        self._wants_to_lead = False
        if self._peers.others:
            await self._take_role()
            await self._peers.resign()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def leave(self) -> None:
        await self._peers.leave()

    def _repeat(self, work: Callable[[], Awaitable[None]], pause: float = 0) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(pause)
                try:
                    await work()
                except Exception as error:
                    if not isinstance(error, StoreError):  # which `_beat` reports
                        log.exception("A background job failed")
                    await asyncio.sleep(self._beat_every)

        self._tasks.append(spawn(repeat()))

    async def _beat(self) -> None:
        try:
            holds = await self._peers.beat(wants_to_lead=self._wants_to_lead or self._duties.active)
        except StoreError as error:
            log.error("%s", error)
            holds = False
        if holds != self._holds_the_lock:
            self._holds_the_lock = holds
            self._lock_changed.set()

    async def _follow_the_lock(self) -> None:
        await self._lock_changed.wait()
        self._lock_changed.clear()
        await self._take_role()

    async def _take_role(self, first: bool = False) -> None:
        async with self._changing_roles:
            # Also if we have the lock again by now: another process may have led in between.
            if self._duties.active:
                log.info("This process no longer leads.")
                await self._duties.stop(_PATIENCE_WITH_SENDS)
            if self._holds_the_lock and self._wants_to_lead:
                await self._ledger.insist(self._record_the_lead)
                log.info("This process leads.")
                await self._duties.start(first=first)

    def _record_the_lead(self, commit: Commit) -> None:
        if self._holds_the_lock:
            self._sharing.take_the_lead(commit.tx)

    async def _listen(self) -> None:
        async for words in self._peers.listen():
            self._pass_on(Hints(None if words is None else frozenset(words)))

    async def _poll(self) -> None:
        self._pass_on(Hints())
        # If the lock passed to a process that was then paused, that one may have written last.
        if self._duties.active and not await self._ledger.read(self._ledger.leads):
            self._lock_changed.set()

    def _pass_on(self, hints: Hints) -> None:
        if JOBS in hints:
            self._may_have_jobs.set()
        for listener in self._ledger.hint_listeners:
            listener(hints)

    async def _fetch(self) -> None:
        def take_up(commit: Commit) -> None:
            for run_id in self._peers.fetched(commit.tx):
                run = commit.require(Run, run_id)
                if run.status == "running":
                    taking = self._sharing.takes_runs
                    self._sharing.assign(commit.tx, run, self._peers.worker if taking else QUEUED)
                    commit.save_run(run)

        await self._may_have_jobs.wait()
        self._may_have_jobs.clear()
        # One at a time, so that an idle process gets more than a busy one.
        try:
            while self._sharing.takes_runs and await self._peers.fetch():
                await self._ledger.insist(take_up)
        except StoreError:  # We may have got a job, and lost only the reply.
            await self._ledger.insist(take_up)
            raise
