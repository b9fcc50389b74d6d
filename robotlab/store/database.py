"""The store, the clock and the background jobs, as every part of the platform uses them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from robotlab.backoff import backoff
from robotlab.clock import Clock
from robotlab.config import Config
from robotlab.errors import StoreError
from robotlab.registry import Registry, registry_var
from robotlab.scope import Scope, spawn
from robotlab.store.active_connectors import ActiveConnectors
from robotlab.store.changes import Changes
from robotlab.store.directory import AudienceSource, Directory
from robotlab.store.protocol import RowId, Store
from robotlab.store.records import Document
from robotlab.store.transaction import Transaction
from robotlab.store.unit_of_work import UnitOfWork

T = TypeVar("T")
log = logging.getLogger("robotlab")
#: Whose unit of work this is. The store's thread is in no platform's scope.
database_var: "ContextVar[Database | None]" = ContextVar("database", default=None)


class Database:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        config: Config,
        connectors: Collection[str],
        audiences: Mapping[str, AudienceSource] | None = None,
    ) -> None:
        self.store = store
        self.clock = clock
        self.started_at = clock.now()
        self.config = config
        self.connectors = ActiveConnectors(config, connectors)
        self.directory = Directory(config, connectors, audiences or {})
        #: Taken out of the errors that are stored or posted.
        self.credentials: set[str] = set()
        #: Nothing else keeps it, so replacing it replaces the bots' code for all new work.
        self.registry = Registry()
        self.is_closed = False
        #: Told of each commit once it is on disk, whichever process made it.
        self.subscribers: list[Callable[[Changes], None]] = []
        #: Each may add to a commit, after its change has been made.
        self.before_commit: list[Callable[[UnitOfWork], None]] = []
        self.coordinator = store.coordinator
        #: The scope that jobs run in.
        self.scope = Scope()
        self.jobs: set[asyncio.Future[Any]] = set()

    async def commit(
        self, change: Callable[[UnitOfWork], T], *about: RowId, via: str | None = None
    ) -> T:
        """Make a change, which may run more than once and so must touch nothing but the commit."""

        def work(uow: UnitOfWork) -> tuple[T, Changes]:
            result = change(uow)
            for add_to in self.before_commit:
                add_to(uow)
            changes = Changes.of(uow)
            self.coordinator.publish(uow.tx, changes)
            return result, changes

        # Two futures, so that subscribers hear of the commit even if the caller has given up.
        stored = asyncio.ensure_future(self.store.transact(partial(self._call, work, via), about))
        told: asyncio.Future[T] = stored.get_loop().create_future()
        self.jobs.add(stored)
        stored.add_done_callback(partial(self._tell, told))
        return await told

    async def read(self, look: Callable[[UnitOfWork], T], *about: RowId) -> T:
        return await self.store.read(partial(self._call, look, None), about)

    async def check_writable(self) -> None:
        """Raises `StoreError`. It takes a write to tell: a full disk can still be read."""
        await self.store.transact(
            lambda tx: tx.put(Document(owner="health", key="probe", value=None))
        )

    async def commit_with_retry(self, change: Callable[[UnitOfWork], T], *about: RowId) -> T:
        """For work that has no caller to refuse: wait for a failing store to recover."""
        return await with_retry(lambda: self.commit(change, *about))

    async def read_with_retry(self, look: Callable[[UnitOfWork], T]) -> T:
        return await with_retry(lambda: self.read(look))

    def notify(self, changes: Changes) -> None:
        for subscriber in self.subscribers:
            subscriber(changes)

    async def close(self) -> None:
        self.is_closed = True
        await self.store.close()

    async def load_directory(self) -> None:
        """Each unit of work brings it up to date too."""
        await self.store.read(self.directory.within)

    def adopt(self, new: "Database") -> None:
        """Go on with the configuration and the bots that `new` was assembled with."""
        self.config, self.connectors = new.config, new.connectors
        self.directory, self.registry = new.directory, new.registry

    def start_job(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        job = spawn(work, self.scope)
        self.jobs.add(job)
        job.add_done_callback(self._end_job)
        return job

    def _call(self, function: Callable[[UnitOfWork], T], via: str | None, tx: Transaction) -> T:
        uow = UnitOfWork(
            tx,
            self.clock.now(),
            self.config,
            self.connectors,
            self.directory,
            self.registry,
            via,
            self.coordinator,
        )
        database, registry = database_var.set(self), registry_var.set(uow.registry)
        try:
            return function(uow)
        finally:
            database_var.reset(database)
            registry_var.reset(registry)

    def _end_job(self, job: asyncio.Task[Any]) -> None:
        self.jobs.discard(job)
        if not job.cancelled() and (error := job.exception()):
            log.error("A background job failed", exc_info=error)

    def _tell(self, caller: asyncio.Future[T], stored: asyncio.Future[tuple[T, Changes]]) -> None:
        self.jobs.discard(stored)
        if stored.cancelled():
            caller.cancel()
            return
        try:
            result, changes = stored.result()
            self.notify(changes)
            if changes.written and changes.written.erased_a_secret:
                self.start_job(self.store.shred())
        except BaseException as error:
            if not caller.done():
                caller.set_exception(error)
        else:
            if not caller.done():
                caller.set_result(result)


async def cut_off(jobs: Collection[asyncio.Future[Any]]) -> None:
    for job in (jobs := list(jobs)):
        job.cancel()
    # Code that ignores its cancellation must not keep the process from stopping.
    if jobs:
        await asyncio.wait(jobs, timeout=1)


async def with_retry(call: Callable[[], Awaitable[T]]) -> T:
    failures = 0
    while True:
        try:
            return await call()
        except StoreError as error:
            failures += 1
            delay = backoff(failures, first=0.1, longest=10.0)
            log.error("Trying again in %.1f s: %s", delay, error)
            await asyncio.sleep(delay)
