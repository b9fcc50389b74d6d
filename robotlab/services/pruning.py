"""Deletes what has ended and is old, in commits small enough to run beside a server."""

import asyncio
import json
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from robotlab.questions.model import QuestionState
from robotlab.services import files
from robotlab.services.ladders.climbs import RING_QUESTIONS
from robotlab.store.database import Database
from robotlab.store.protocol import KEYS
from robotlab.store.queries import Candidate
from robotlab.store.records import (
    OPEN_RUN_STATUSES,
    TYPED_VOTES,
    UNSENT,
    AuditEvent,
    Broadcast,
    Climb,
    Delivery,
    Document,
    InboxItem,
    JournalEntry,
    QuestionPage,
    RateLimit,
    Recipient,
    Run,
    StoredAction,
    StoredRing,
    Thread,
    Timer,
)
from robotlab.store.transaction import Transaction
from robotlab.store.unit_of_work import UnitOfWork

R = TypeVar("R")
#: Whether a row may go.
Rule = Callable[[UnitOfWork, R], bool]

#: An event's id is kept until its source has sent something this much newer. The age alone would
#: not do: a mailbox that is renumbered gives its last day of mail again, however old that is.
REDELIVERY_WINDOW = 7 * 86_400.0
PAGE_SIZE = 500
ROWS_PER_COMMIT = 25


class Pruning:
    """Each kind of row is swept after those that can point to it.

    `prunable` has each connector's `Connector.prunable`. `report` is told the kind being swept,
    and how many of them have been looked at and deleted.
    """

    def __init__(
        self,
        database: Database,
        older_than: float,
        prunable: Mapping[str, tuple[str, ...]],
        report: Callable[[str, int, int], None],
    ) -> None:
        self._database = database
        self._now = database.clock.now()
        self._cutoff = self._now - older_than
        self._prunable = prunable
        self._report = report
        self._seen: Counter[str] = Counter()
        self._deleted: Counter[str] = Counter()
        #: Those of the old broadcasts that stay.
        self._questions: set[str] = set()
        self._oldest_kept = self._oldest_open = self._cutoff

    async def run(self) -> Counter[str]:
        """Returns how many of each kind were deleted."""
        await self._sweep_old("broadcasts", Broadcast, self._broadcast_may_go)
        await self._sweep_old("runs", Run, self._run_may_go)
        await self._sweep_old("questions", QuestionState, self._is_over)
        await self._sweep_old("messages", Delivery, self._message_may_go)
        await self._sweep_old("threads", Thread, self._thread_may_go)
        await self._sweep_old("audit events", AuditEvent, lambda _, event: event.at < self._cutoff)
        self._oldest_kept, self._oldest_open = await self._database.read(self._oldest_times)
        await self._sweep_old("event ids", InboxItem, self._event_may_go)
        await self._sweep(
            "rate limits",
            RateLimit,
            lambda tx, after: tx.old_rate_limits(self._cutoff, after, PAGE_SIZE),
            lambda _, limit: limit.since < self._cutoff,
        )
        # A bot's records are its own, and never go.
        await self._sweep_documents("unplaced answer", self._cutoff, lambda *_: True)
        await self._sweep_documents(TYPED_VOTES, math.inf, _vote_may_go)
        await self._sweep_documents("history", self._oldest_kept, _history_may_go)
        for connector in self._prunable:
            # One on a thread can be older than the run in it, as a mail is recorded on arrival.
            may_go = partial(self._connectors_record_may_go, connector)
            await self._sweep_documents(f"connector {connector}", self._oldest_kept, may_go)
        return self._deleted

    async def _sweep_old(self, name: str, kind: type[R], may_go: Rule[R]) -> None:
        end = await self._database.read(
            lambda uow: uow.tx.first_made_between(kind, self._cutoff, self._now)
        )
        await self._sweep(
            name, kind, lambda tx, after: tx.old_rows(kind, end, after, PAGE_SIZE), may_go
        )

    async def _sweep_documents(self, owner: str, before: float, may_go: Rule[Document]) -> None:
        await self._sweep(
            "documents",
            Document,
            lambda tx, after: tx.old_documents(owner, before, after, PAGE_SIZE),
            lambda uow, document: document.saved_at < before and may_go(uow, document),
        )

    async def _sweep(
        self,
        name: str,
        kind: type[R],
        next_page: Callable[[Transaction, Any], list[Candidate]],
        may_go: Rule[R],
    ) -> None:
        after = None
        chosen: list[Candidate] = []

        def going(uow: UnitOfWork, candidate: Candidate) -> R | None:
            row = uow.tx.get(kind, *candidate[1:])
            return row if row and may_go(uow, row) else None

        def look(uow: UnitOfWork) -> tuple[list[Candidate], list[Candidate]]:
            page = next_page(uow.tx, after)
            return page, [candidate for candidate in page if going(uow, candidate)]

        def remove(uow: UnitOfWork) -> int:
            # Judged again, since a run may have been retried in the meantime.
            rows = [row for one in chosen[:ROWS_PER_COMMIT] if (row := going(uow, one))]
            for row in rows:
                _delete(uow, row)
            return len(rows)

        while True:
            page, chosen = await self._database.read(look)
            while chosen:
                began = time.monotonic()
                self._deleted[name] += await self._database.commit(remove)
                # Writers don't queue for the database, so a server needs gaps to find it free.
                await asyncio.sleep(time.monotonic() - began)
                chosen = chosen[ROWS_PER_COMMIT:]
            self._seen[name] += len(page)
            self._report(name, self._seen[name], self._deleted[name])
            if len(page) < PAGE_SIZE:
                return
            after = page[-1][0]

    def _oldest_times(self, uow: UnitOfWork) -> tuple[float, float]:
        """Of the runs, questions and messages that stay, and of the open questions."""
        kept = (uow.tx.first_made_at(kind) for kind in (Run, QuestionState, Delivery))
        asked = (question.created_at for question in uow.tx.list_open_questions(limit=1))
        return min([self._cutoff, *(at for at in kept if at is not None)]), min(
            [self._cutoff, *asked]
        )

    def _broadcast_may_go(self, uow: UnitOfWork, news: Broadcast) -> bool:
        old = news.created_at < self._cutoff
        if news.question is None:  # A network's latest is read by every run that starts.
            latest = uow.tx.latest_broadcast_to((news.network or "",))
            return old and news is not latest and not uow.tx.get(Timer, "broadcast", news.id, "")
        question = uow.require(QuestionState, news.question)
        run = uow.tx.get(Run, question.run) if question.run else None
        if old and self._is_over(uow, question) and (not run or self._has_ended(run)):
            return True
        self._questions.add(question.id)
        return False

    def _run_may_go(self, uow: UnitOfWork, run: Run) -> bool:
        return (
            self._has_ended(run)
            and not _any_unsent(uow.tx.rows_of_run(Delivery, run.id))
            and all(self._is_over(uow, question) for question in uow.tx.questions_of(run.id))
        )

    def _message_may_go(self, uow: UnitOfWork, message: Delivery) -> bool:
        return message.status not in UNSENT and message.created_at < self._cutoff

    def _thread_may_go(self, uow: UnitOfWork, thread: Thread) -> bool:
        return thread.created_at < self._cutoff and not uow.tx.is_thread_in_use(thread.id)

    def _event_may_go(self, uow: UnitOfWork, item: InboxItem) -> bool:
        # The threads of open questions are read again at each start.
        if item.status == "pending" or item.received_at >= self._oldest_open:
            return False
        # An idempotency key lasts as long as the run that it started.
        if item.source == "api" and uow.tx.get(Run, item.reply) is not None:
            return False
        return item.received_at < (uow.tx.last_event_at(item.source) or 0) - REDELIVERY_WINDOW

    def _connectors_record_may_go(self, connector: str, uow: UnitOfWork, record: Document) -> bool:
        return any(
            record.key.startswith(prefix)
            and not uow.tx.has_thread(connector, record.key.removeprefix(prefix))
            for prefix in self._prunable[connector]
        )

    def _has_ended(self, run: Run) -> bool:
        return run.status not in OPEN_RUN_STATUSES and (run.finished_at or 0) < self._cutoff

    def _is_over(self, uow: UnitOfWork, question: QuestionState) -> bool:
        return (
            question.status != "open"
            and (question.closed_at or question.created_at) < self._cutoff
            and question.id not in self._questions
            and not _any_unsent(uow.tx.messages_about(question.id))
        )


def _vote_may_go(uow: UnitOfWork, link: Document) -> bool:
    question = uow.tx.get(QuestionState, link.value)
    return question is None or question.status != "open"


def _history_may_go(uow: UnitOfWork, history: Document) -> bool:
    """A conversation that a bot has named itself could be any open run's, hence `_oldest_kept`."""
    _, conversation = json.loads(history.key)
    thread, run = uow.tx.get(Thread, conversation), uow.tx.get(Run, conversation)
    return not (thread or run)


def _any_unsent(messages: list[Delivery]) -> bool:
    return any(message.status in UNSENT for message in messages)


def _delete(uow: UnitOfWork, row: Any) -> None:
    """With all that belongs to it."""
    parts: list[Any] = []
    if isinstance(row, Run):
        for kind in (QuestionState, JournalEntry, Delivery, StoredAction, AuditEvent):
            parts += uow.tx.rows_of_run(kind, row.id)
    elif isinstance(row, QuestionState):
        for part in (QuestionPage, Recipient, Climb, Delivery, AuditEvent):
            parts += uow.tx.rows_of_question(part, row.id)
    elif isinstance(row, Delivery) and row.run is None and row.question is None:
        ring = uow.tx.get(StoredRing, row.id), uow.tx.get(Document, RING_QUESTIONS, row.id)
        parts += filter(None, ring)
    if isinstance(row, Run | InboxItem):
        files.release(uow, row.id)
    for one in parts:
        _delete(uow, one)
    uow.tx.delete(type(row), *(getattr(row, field) for field in KEYS[type(row)]))
