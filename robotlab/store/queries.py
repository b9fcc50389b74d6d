"""Every search that a store must offer. The SQL is in `robotlab_sql.queries`, under the same name.

Rows come in the order in which they were first stored, unless a query says otherwise.
"""

from typing import Any, Protocol, TypeVar

from robotlab.questions.model import QuestionState
from robotlab.store.listing_queries import ListingQueries
from robotlab.store.records import (
    AuditEvent,
    Broadcast,
    Claim,
    Climb,
    ConsoleToken,
    Delivery,
    Document,
    FileOwner,
    InboxItem,
    JournalEntry,
    Recipient,
    Run,
    StoredRing,
    Thread,
    Timer,
)

R = TypeVar("R")
#: A row's place in its query's order, and then its key.
Candidate = tuple[Any, ...]


class PruningQueries(Protocol):
    """An `old_` query returns a page of rows that may be ready to go, from the place `after`."""

    def first_made_between(self, kind: type, start: float, end: float) -> int | None:
        """Its place among the rows of its kind. All before it are older."""

    def old_rows(
        self, kind: type, end: int | None, after: int | None, limit: int
    ) -> list[Candidate]:
        """Before the place `end`. Open runs, and what belongs to another row, are left out."""

    def old_documents(
        self, owner: str, before: float, after: str | None, limit: int
    ) -> list[Candidate]: ...

    def old_rate_limits(
        self, before: float, after: float | None, limit: int
    ) -> list[Candidate]: ...

    def first_made_at(self, kind: type) -> float | None: ...

    def last_event_at(self, source: str) -> float | None: ...

    def is_thread_in_use(self, thread: str) -> bool:
        """By a message, a run or a question."""

    def has_thread(self, connector: str, ref: str) -> bool: ...

    def files_of(self, owner: str) -> list[FileOwner]: ...

    def is_file_kept(self, digest: str) -> bool: ...

    def rows_of_run(self, kind: type[R], run: str) -> list[R]: ...

    def rows_of_question(self, kind: type[R], question: str) -> list[R]: ...


class Queries(ListingQueries, PruningQueries, Protocol):
    # Runs and their journals

    def runs_of_worker(self, worker: int | None) -> list[Run]:
        """Those that are running."""

    def free_runs(self, urgency: int | None, since: float, limit: int) -> list[Run]:
        """Running or held, and no process's. They come by `created_at`, from `since`."""

    def open_runs(self, commands: tuple[str, ...] | None, after: str, limit: int) -> list[Run]:
        """In the order of their ids."""

    def latest_run_with_key(self, key: str) -> Run | None: ...

    def first_run_held_for(self, reason: str) -> Run | None: ...

    def with_id_prefix(self, kind: type[R], prefix: str, limit: int) -> list[R]: ...

    def claims_of(self, run: str) -> list[Claim]: ...

    def waits_on_any(self, prefix: str) -> list[JournalEntry]:
        """On any topic that starts so."""

    def results_under(self, topic: str) -> list[JournalEntry]: ...

    def runs_with_status(self, statuses: tuple[str, ...]) -> list[Run]: ...

    def journal_of(self, run: str, status: str | None = None) -> list[JournalEntry]: ...

    def waits_on(self, topic: str) -> list[JournalEntry]: ...

    # Questions

    def questions_of(self, run: str, status: str | None = None) -> list[QuestionState]: ...

    def questions_at(self, run: str, path: str) -> list[QuestionState]: ...

    def open_questions_by_deadline(
        self, after: tuple[float, str], limit: int
    ) -> list[QuestionState]:
        """`after` is a deadline and an id."""

    def open_questions_without_deadline(self, after: str, limit: int) -> list[QuestionState]:
        """In the order of their ids."""

    def all_open_questions(self) -> list[QuestionState]: ...

    def questions_awaiting_backfill(self) -> list[QuestionState]: ...

    def recipients_of(self, question: str) -> list[Recipient]: ...

    def open_questions_for(self, person: str) -> list[QuestionState]:
        """In the order in which this person was asked."""

    def latest_asked_of(self, person: str, is_open: bool, limit: int | None = None) -> list[str]:
        """The ids of open questions, or of closed ones, newest first."""

    def last_refusal(self, question: str, by: str) -> str | None:
        """Why this person's last answer was refused."""

    def questions_closed_unread(self, since: float) -> list[QuestionState]:
        """Those that have closed since then, after giving up on reading their threads."""

    # Threads and the outbox

    def messages_about(self, question: str) -> list[Delivery]:
        """Its question messages and its reminders."""

    def messages_about_questions_in(self, thread: str) -> list[Delivery]: ...

    def messages_in(self, thread: str) -> list[Delivery]: ...

    def unsent_in(self, thread: str) -> list[Delivery]:
        """The first 100."""

    def messages_on(
        self, connectors: tuple[str, ...], statuses: tuple[str, ...]
    ) -> list[Delivery]: ...

    def messages_never_sent(self) -> list[Delivery]: ...

    def thread_at(self, connector: str, channel: str | None, ref: str) -> Thread | None: ...

    # The inbox

    def events_with_status(self, status: str) -> list[InboxItem]: ...

    def audit_outside_runs(self, action: str, detail: str) -> list[AuditEvent]: ...

    def latest_audit_of(self, action: str, limit: int) -> list[AuditEvent]:
        """Outside runs, newest first."""

    def all_of(self, kind: type[R]) -> list[R]:
        """Only for small tables: gaps and the directory."""

    # Timers, broadcasts and other records

    def bot_timers(self) -> list[Timer]: ...

    def due_climbs(self, person: str, until: float) -> list[Climb]: ...

    def next_climb_due(self, person: str) -> float | None: ...

    def ring_with_code(self, address: str, code: int) -> StoredRing | None:
        """The text whose first code is the nearest at or below this one."""

    def next_due_after(self, time: float) -> float | None: ...

    def due_timers(
        self, urgency: int | None, since: float, limit: int, until: float
    ) -> list[Timer]:
        """By `due`, from `since`."""

    def latest_broadcast_to(self, networks: tuple[str, ...]) -> Broadcast | None: ...

    def documents_between(
        self, owner: str, low: str, high: str, reverse: bool, limit: int | None
    ) -> list[Document]:
        """Those whose keys are from `low` to `high`, in key order."""

    def console_tokens(
        self, expired_by: float | None = None, limit: int | None = None
    ) -> list[ConsoleToken]: ...
