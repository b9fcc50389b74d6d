"""Why a run stands where it does: what it waits for, what failed, and what was not approved."""

from collections.abc import Iterator
from dataclasses import dataclass

from robotlab.questions.kinds import kind_of
from robotlab.questions.kinds.base import missing
from robotlab.questions.model import QuestionState
from robotlab.services.recovery.retrying import ATTEMPT_FAILED
from robotlab.services.views.runs import RunInfo
from robotlab.services.views.tasks import status_of
from robotlab.store import paths
from robotlab.store.records import AuditEvent, JournalEntry, Timer
from robotlab.store.unit_of_work import UnitOfWork

_PAUSE = "(pause) "
_WAITS = {"sleep": "a pause to end", "signal": "a signal", "thread": "its thread to be read"}

#: In the audit trail of a run whose command has returned a refusal.
DECLINED = "declined"


@dataclass(frozen=True)
class Failure:
    step: str
    attempt: int
    error: str

    def __str__(self) -> str:
        return f"{self.step} failed at attempt {self.attempt}: {self.error}"


@dataclass(frozen=True)
class Wait:
    task: str
    #: It follows the words "waits for".
    what: str
    until: float | None
    #: The failure after which it is waiting to try again.
    after: Failure | None = None
    is_question: bool = False


def waits(uow: UnitOfWork, run: RunInfo) -> Iterator[Wait]:
    if run.status not in ("running", "waiting"):
        return
    for question in uow.tx.questions_of(run.id, "open"):
        if question.path and kind_of(question).takes_answers:
            what = "an approval" if kind_of(question).is_gate else "an answer"
            what += "" if question.optional else f" from {missing(question) or 'anyone'}"
            yield Wait(_task_of(question.path), what, question.deadline, is_question=True)
    for entry in uow.tx.journal_of(run.id, "waiting"):
        if entry.kind == "wait":
            name = paths.readable(paths.key(entry.path))
            timer = uow.tx.get(Timer, "wait", run.id, entry.path)
            failure = _failure_before(uow, entry) if name == "sleep" else None
            what = _WAITS.get(name) or f"{name.removeprefix('wait for ')!r} in its memory"
            what = f"attempt {failure.attempt + 1}" if failure else what
            yield Wait(_task_of(entry.path), what, timer.due if timer else None, failure)


def failures(uow: UnitOfWork, run: RunInfo) -> list[Failure]:
    """The tasks that have failed for good. Of a nested network, only the task within it."""
    broken = [
        entry
        for entry in uow.tx.journal_of(run.id, "failed")
        if entry.kind == "task" and status_of(entry) in ("failed", "interrupted")
    ]
    holders = {path for entry in broken for path in _ancestors(entry.path)}
    earlier = _failed_attempts(uow, run.id) if broken else []
    found = []
    for entry in broken:
        if entry.path not in holders:
            task = paths.readable(entry.path)
            attempt = 1 + sum(detail.startswith(f"{task}: ") for detail in earlier)
            found.append(Failure(task, attempt, entry.value["summary"]))
    return found


def refusals(uow: UnitOfWork, run: RunInfo) -> list[QuestionState]:
    """Its approvals that were not given. A request for changes that led to another is left out."""
    # A question loses its path when changed code makes it void.
    gates = [one for one in uow.tx.questions_of(run.id) if one.path and kind_of(one).is_gate]
    return [
        gate
        for gate in gates
        if gate.status in ("rejected", "expired", "undeliverable")
        and (gate is gates[-1] or not isinstance(gate.outcome.value, str))
    ]


def replies(uow: UnitOfWork, run: RunInfo) -> list[tuple[float, str]]:
    """What a run with no thread has said, with the times. One with a thread said it there."""
    said = (event for event in uow.tx.rows_of_run(AuditEvent, run.id) if event.action == "said")
    return [(event.at, event.detail) for event in said]


def was_declined(uow: UnitOfWork, run: RunInfo) -> bool:
    return any(event.action == DECLINED for event in uow.tx.rows_of_run(AuditEvent, run.id))


def _failure_before(uow: UnitOfWork, sleep: JournalEntry) -> Failure | None:
    """A task sleeps in a pause between its attempts, and `ctx.retrying` beside its own."""
    around = paths.parent(sleep.path)
    name = paths.key(around)
    if name.startswith(_PAUSE):
        task = paths.readable(f"{paths.parent(around)}/{name.removeprefix(_PAUSE)}")
        errors = [one for one in _failed_attempts(uow, sleep.run) if one.startswith(f"{task}: ")]
        error = errors[-1].removeprefix(f"{task}: ") if errors else "Its error was not kept."
        return Failure(task, max(len(errors), paths.occurrence(around)), error)
    attempts = [
        entry
        for entry in uow.tx.journal_of(sleep.run, "failed")
        if paths.parent(entry.path) == around and paths.key(entry.path) == name
    ]
    step = paths.readable(name).removeprefix("once ")
    return Failure(step, len(attempts), attempts[-1].value["summary"]) if attempts else None


def _failed_attempts(uow: UnitOfWork, run_id: str) -> list[str]:
    events = uow.tx.rows_of_run(AuditEvent, run_id)
    return [event.detail for event in events if event.action == ATTEMPT_FAILED]


def _task_of(path: str) -> str:
    return paths.readable(paths.key(path.split("/")[1])).removeprefix(_PAUSE)


def _ancestors(path: str) -> Iterator[str]:
    while path := paths.parent(path):
        yield path
