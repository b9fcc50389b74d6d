"""The store, the clock and the background jobs, as every part of the platform uses them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from robotlab.clock import Clock
from robotlab.errors import StoreError
from robotlab.runtime.commit import Commit
from robotlab.runtime.directory import Roster
from robotlab.runtime.store import Store, Transaction
from robotlab.scope import Scope, spawn

T = TypeVar("T")
log = logging.getLogger("robotlab")


class Ledger:
    def __init__(self, store: Store, clock: Clock, roster: Roster) -> None:
        self.store = store
        self.clock = clock
        self.roster = roster
        #: Taken out of the errors that are stored or posted.
        self.credentials: set[str] = set()
        #: Told of each commit once it is on disk.
        self.listeners: list[Callable[[Commit], None]] = []
        #: The scope that jobs run in.
        self.scope = Scope()
        self.jobs: set[asyncio.Task[Any]] = set()

    async def commit(self, change: Callable[[Commit], T], *, via: str | None = None) -> T:
        """Make a change, which may run more than once and so must touch nothing but the commit."""

        def work(tx: Transaction) -> tuple[T, Commit]:
            commit = Commit(tx, self.clock.now(), self.roster, via)
            return change(commit), commit

        async def commit_and_tell() -> T:
            result, commit = await self.store.transact(work)
            for listener in self.listeners:
                listener(commit)
            if commit.erased_a_secret:
                self.start_job(self.store.shred())
            return result

        # Shielded, so that listeners hear of the commit even if the caller has given up.
        return await asyncio.shield(self._track(asyncio.create_task(commit_and_tell())))

    async def read(self, look: Callable[[Commit], T]) -> T:
        return await self.store.read(
            lambda tx: look(Commit(tx, self.clock.now(), self.roster, None))
        )

    async def insist(self, change: Callable[[Commit], T], *, read_only: bool = False) -> T:
        """For work that has no caller to refuse: wait for a failing store to recover."""
        delay = 0.1
        while True:
            try:
                return await (self.read(change) if read_only else self.commit(change))
            except StoreError as error:
                log.error("Trying again in %.1f s: %s", delay, error)
                await asyncio.sleep(delay)
                delay = min(delay * 2, 10.0)

    def start_job(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        job = self._track(spawn(work, self.scope))
        job.add_done_callback(_log_failure)
        return job

    def _track(self, job: asyncio.Task[T]) -> asyncio.Task[T]:
        self.jobs.add(job)
        job.add_done_callback(self.jobs.discard)
        return job


def _log_failure(job: asyncio.Task[Any]) -> None:
    if not job.cancelled() and (error := job.exception()):
        log.error("A background job failed", exc_info=error)
