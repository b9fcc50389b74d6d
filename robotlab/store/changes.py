"""What a commit has changed, as the workers of every process hear of it.

It only saves them waiting. After a crash or a lost notification, the rows say the same.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from robotlab.questions.model import QuestionState
from robotlab.store.records import Broadcast, Delivery, Gap, JournalEntry, Run, Timer
from robotlab.urgency import Urgency


class Written:
    """The rows that one commit has written. They stay in the process that made it."""

    def __init__(self) -> None:
        #: The inbox item that is being handled, if any.
        self.event: str | None = None
        self.deliveries: list[Delivery] = []
        self.new_threads: set[str] = set()
        #: By thread, the messages that the outbox has taken in this very commit.
        self.taken: dict[str, Any] = {}
        self.timers: list[Timer] = []
        self.runs: list[Run] = []
        self.entries: list[JournalEntry] = []
        #: For each wait that has ended, its run and its number among that run's `ended_waits`.
        self.ended_waits: list[tuple[str, int]] = []
        #: The journals of the young runs that this woke, as they were before `entries`.
        self.woken: dict[str, list[JournalEntry]] = {}
        self.questions: list[QuestionState] = []
        self.gaps: list[Gap] = []
        self.published: list[Broadcast] = []
        #: Those that have ended, if runs are traced.
        self.spans: list[Any] = []
        self.ended_a_send = False
        self.wants_thread = False
        self.erased_a_secret = False
        self.directory_changed = False
        #: Questions that were shown for some time before we knew where.
        self.found_questions: list[str] = []


@dataclass(slots=True)
class Changes:
    #: The runs whose row, journal or questions have changed.
    runs: Collection[str] = ()
    questions: Collection[str] = ()
    #: The threads that have something to send, each with its `Urgency`.
    threads: Mapping[str, int] = field(default_factory=dict)
    #: When the first of the new timers is due.
    timer: float | None = None
    #: A run was put on hold.
    held: bool = False
    #: There are threads to read for missed answers.
    unread: bool = False
    broadcast: bool = False
    #: The directory has changed, or a service has said that its people have.
    directory: bool = False
    #: A run waits for its thread to be read.
    wants_thread: bool = False
    #: Anything may have changed, as at the slow poll. The fields above then say nothing.
    unknown: bool = False
    #: The rows themselves, if this process made the commit.
    written: Written | None = None

    @classmethod
    def of(cls, written: Written) -> "Changes":
        runs: set[str] = set()
        threads: dict[str, int] = {}
        changes = cls(runs=runs, threads=threads, written=written)
        for run in written.runs:
            runs.add(run.id)
            changes.held |= run.status == "held"
        for entry in written.entries:
            runs.add(entry.run)
        for delivery in written.deliveries:
            threads[delivery.thread] = min(
                urgency_of(delivery), threads.get(delivery.thread, Urgency.STREAM)
            )
        if written.questions:
            runs.update(question.run for question in written.questions if question.run)
            changes.questions = {question.id for question in written.questions}
            changes.unread = any(one.unread_until is not None for one in written.questions)
        if written.timers:
            changes.timer = min(timer.due for timer in written.timers)
        changes.unread |= bool(written.gaps)
        changes.broadcast = bool(written.published)
        changes.directory = written.directory_changed
        changes.wants_thread = written.wants_thread
        return changes

    def runs_among(self, ids: Collection[str]) -> list[str]:
        return list(ids) if self.unknown else [one for one in self.runs if one in ids]

    def questions_among(self, ids: Collection[str]) -> list[str]:
        return list(ids) if self.unknown else [one for one in self.questions if one in ids]


def urgency_of(delivery: Delivery) -> Urgency:
    return Urgency.STREAM if delivery.unfinished and delivery.ref else Urgency(delivery.urgency)
