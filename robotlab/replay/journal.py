"""A run's journal while the run is in memory, and the commits that keep the store up with it."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from robotlab.errors import Held, describe
from robotlab.scope import SECRETS, Kind
from robotlab.services.recovery.holds import Hold
from robotlab.services.runs import secrets_topic
from robotlab.store import paths
from robotlab.store.database import Database, log
from robotlab.store.records import OPEN_RUN_STATUSES, JournalEntry, Run, StepSpan
from robotlab.store.unit_of_work import UnitOfWork

Change = Callable[[UnitOfWork], Any]
Stored = tuple[Run, list[JournalEntry]]
#: A run, or a step, with more records than this costs too much to replay at every wait.
LONG = 50


class Superseded(BaseException):
    """The run has ended or been taken up elsewhere, so this attempt may write nothing more."""


class Journal:
    def __init__(self, database: Database, run_id: str) -> None:
        self.database = database
        self.run_id = run_id
        self.entries: dict[str, JournalEntry] = {}
        self.open_waits: set[str] = set()
        #: By path, for each version of an entry that is written.
        self.kinds: dict[str, Kind] = {}
        self.arguments: dict[str, dict[str, Any] | None] = {}
        #: Only while their steps have not ended.
        self.spans: dict[str, StepSpan] = {}
        #: The configured credentials and the run's own secrets, which no record may hold.
        self.secrets = database.credentials
        #: Held while a value is recorded, which a sync function does from its own thread.
        self.lock = threading.RLock()
        #: The platform is stopping. What is running must be left as a crash would leave it.
        self.abandoned = False
        #: The platform will stop soon, so no more work begins than must.
        self.stopping = False
        self.when_stopping: list[Callable[[], None]] = []
        #: Why the run will be held, once what is running has finished.
        self.hold: Hold | None = None
        #: Its process has died under it, and it has got no further since.
        self.is_suspect = False
        #: The code has asked for a claim, which may be stored before its entry is here.
        self.is_claiming = False
        #: By path, for each step that is parked in memory: resolved when a wait within it ends.
        self.suspended: dict[str, asyncio.Future[None]] = {}
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._children: dict[str, dict[str, None]] = {}
        self._watchers: dict[str, set[asyncio.Future[None]]] = {}
        self._changes: list[Change] = []
        self._saving: asyncio.Task[None] | None = None
        self._waiting_for_save: list[asyncio.Future[None]] = []
        self._failure: BaseException | None = None
        #: Counts commits. Changes that are added under one number share a commit.
        self.batch = 0
        self._results_recorded = self._results_saved = 0
        #: Of the run's `ended_waits`, how many are known here, and those known after a gap.
        self.ended_waits = 0
        self._later_ends: set[int] = set()
        self._attempt = 0
        self._attempt_stored = False

    def begin_stopping(self) -> None:
        self.stopping = True
        while self.when_stopping:
            self.when_stopping.pop()()

    async def read(self) -> Stored:
        return await self.database.read_with_retry(
            lambda uow: (uow.require(Run, self.run_id), uow.tx.journal_of(self.run_id))
        )

    async def load(self, at_hand: Stored | None = None) -> Run:
        run, entries = at_hand or await self.read()
        self._attempt = run.attempt + 1
        self.note_ends(up_to=run.ended_waits)
        self.is_suspect = run.crashes > 0
        if run.secrets:
            self.secrets = self.secrets | {str(one) for one in run.secrets.values() if one}
        # Waits that have ended since it was read are here already.
        newer, self.entries, self._children = self.entries, {}, {}
        for entry in (*entries, *newer.values()):
            self.remember(entry)
        return run

    async def refresh(self) -> Run:
        """Learn of the waits that other processes have ended."""
        run, entries = await self.read()
        for entry in entries:
            if entry.status != "waiting" and self.is_waiting(entry.path):
                self.remember(entry)
        self.note_ends(up_to=run.ended_waits)
        return run

    async def reopen(self, run: Run) -> bool:
        """Begin the next attempt with what is in memory, unless another has come between."""
        if run.attempt != self._attempt:
            return False
        if run.ended_waits > self.ended_waits:
            await self.refresh()
        self._attempt, self._attempt_stored = self._attempt + 1, False
        return True

    def note_ends(self, *numbers: int, up_to: int = 0) -> None:
        self._later_ends.update(numbers)
        self.ended_waits = max(self.ended_waits, up_to)
        while self.ended_waits + 1 in self._later_ends:
            self.ended_waits += 1
            self._later_ends.remove(self.ended_waits)

    def entry(
        self, path: str, status: Any, value: Any = None, topic: str | None = None
    ) -> JournalEntry:
        return JournalEntry(
            run=self.run_id,
            path=path,
            kind=self.kinds[path],
            status=status,
            value=value,
            topic=topic,
            arguments=self.arguments.get(path),
            span=self.spans.get(path),
            at=self.database.clock.now(),
        )

    def remember(self, entry: JournalEntry) -> None:
        """Know an entry, without storing it."""
        self.entries[entry.path] = entry
        self.kinds.setdefault(entry.path, entry.kind)
        if entry.arguments is not None:
            self.arguments[entry.path] = entry.arguments
        if entry.span and entry.status in ("running", "parked"):
            self.spans.setdefault(entry.path, entry.span)
        self._children.setdefault(paths.parent(entry.path), {})[entry.path] = None
        if entry.status == "waiting":
            self.open_waits.add(entry.path)
            return
        self._tell(self._watchers.get(entry.path, ()))
        if entry.path in self.open_waits:
            self.open_waits.remove(step := entry.path)
            while step and self.suspended:
                if woken := self.suspended.get(step := paths.parent(step)):
                    self._tell([woken])

    def _tell(self, watchers: Iterable[asyncio.Future[None]]) -> None:
        for watcher in watchers:
            if not watcher.done():
                watcher.set_result(None)

    def forget(self, path: str) -> None:
        del self.entries[path]
        self.arguments.pop(path, None)
        del self._children[paths.parent(path)][path]
        self.open_waits.discard(path)

    def under(self, path: str) -> list[JournalEntry]:
        """The records that one step holds directly, oldest first."""
        with self.lock:
            return [self.entries[child] for child in self._children.get(path, ())]

    def has_records(self, path: str) -> bool:
        return bool(self._children.get(path))

    def is_long(self, path: str) -> bool:
        """Counts the records at any depth within a step."""
        count, todo = 0, [path] * (len(self.entries) > LONG)
        while todo:
            children = self._children.get(todo.pop(), ())
            if (count := count + len(children)) > LONG:
                return True
            todo += children
        return False

    def waits_within(self, path: str) -> Iterator[str]:
        for entry in self.under(path):
            if entry.status == "waiting":
                yield entry.path
            elif entry.status in ("running", "parked"):
                yield from self.waits_within(entry.path)

    def record(self, path: str, status: Any, value: Any = None) -> None:
        has_secrets = status == "done" and isinstance(value, dict) and value.get(SECRETS)
        topic = secrets_topic(self.run_id) if has_secrets else None
        self.store(self.entry(path, status, value, topic))

    def record_value(self, path: str, kind: Kind, value: Any = None) -> None:
        self.kinds[path] = kind
        self.record(path, "done", value)

    def store(self, entry: JournalEntry) -> None:
        self.remember(entry)
        with self.lock:
            self._changes.append(lambda uow: uow.tx.put(entry))
            self._results_recorded += entry.status != "running"

    @property
    def has_unsaved_results(self) -> bool:
        """No work may start on a result that a crash could still take back."""
        return self._results_recorded > self._results_saved

    @property
    def is_tidy(self) -> bool:
        """Nothing in it waits, holds a secret or has claimed a key."""
        with self.lock:
            return not (self.open_waits or self.is_claiming) and not any(
                entry.topic or entry.kind == "claim" for entry in self.entries.values()
            )

    def is_waiting(self, path: str) -> bool:
        return path in self.open_waits

    @contextmanager
    def watch(self, waits: list[str], ended: asyncio.Future[None]) -> Iterator[None]:
        """Resolve the future when one of these waits ends."""
        for path in waits:
            self._watchers.setdefault(path, set()).add(ended)
        try:
            yield
        finally:
            for path in waits:
                self._watchers[path].discard(ended)

    def add(self, *changes: Change) -> None:
        """Queue changes for the next commit. They are made in the order they were added."""
        with self.lock:
            self._changes += changes

    def save_soon(self) -> None:
        """Safe from any thread."""
        if threading.get_ident() != self._loop_thread:
            self._loop.call_soon_threadsafe(self._start_saving)
        else:
            self._loop.call_soon(self._start_saving)

    async def save(self) -> None:
        """Return once every change added so far is on disk."""
        if self._failure:
            raise self._failure
        if self._changes or self._saving:
            saved = self._loop.create_future()
            self._waiting_for_save.append(saved)
            self._start_saving()
            await saved

    async def commit_alone(self, change: Change) -> None:
        """Make a change after all earlier ones. If it raises, it alone is lost."""
        await self.save()
        await self._apply([change])

    def _start_saving(self) -> None:
        if not self._saving and self._changes and not self._failure and not self.abandoned:
            self._saving = self.database.start_job(self._save_all())

    async def _save_all(self) -> None:
        # One turn lets a task's result share its commit with the next task's start.
        await asyncio.sleep(0)
        while self._changes or self._waiting_for_save:
            with self.lock:
                changes, self._changes = self._changes, []
                self.batch += 1
                results = self._results_recorded
            waiting, self._waiting_for_save = self._waiting_for_save, []
            if changes and not self._failure:
                await self._commit(changes)
            if not self._failure:
                self._results_saved = results
            for saved in waiting:
                if saved.done():
                    continue
                if self._failure:
                    saved.set_exception(self._failure)
                else:
                    saved.set_result(None)
        self._saving = None

    async def _commit(self, changes: list[Change]) -> None:
        try:
            await self._apply(changes)
        except Superseded as superseded:
            self._failure = superseded
        except Exception as error:
            log.exception("Run %s could not be stored", self.run_id)
            self._failure = Held(f"its progress could not be stored ({describe(error)})")

    async def _apply(self, changes: list[Change]) -> None:
        expected = self._attempt if self._attempt_stored else self._attempt - 1

        def apply(uow: UnitOfWork) -> bool:
            run = uow.require(Run, self.run_id)
            if run.attempt != expected or run.status not in OPEN_RUN_STATUSES:
                return False
            if not self.database.coordinator.owns(run):
                return False
            if run.attempt != self._attempt:
                run.attempt = self._attempt
                uow.tx.put(run)
            for change in changes:
                change(uow)
            return True

        if not await self.database.commit_with_retry(apply, (Run, self.run_id)):
            raise Superseded
        self._attempt_stored = True
