"""What a program needs in order to act on a run: how it came out, or what it waits for."""

from collections.abc import Collection

from robotlab.questions import routing
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.store import paths
from robotlab.store.records import OPEN_RUN_STATUSES, AuditEvent, Delivery, Run, Timer
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import join_names
from robotlab.times.periods import timestamp

_MOST_NAMED, _MOST_MESSAGES = 10, 50


def in_a_word(run: Run, questions: list[QuestionState], tasks: Collection[str]) -> str:
    """Its status does not say: a rejection ends one run as done, and another as failed."""
    if run.status in OPEN_RUN_STATUSES:
        return "pending"
    gates = {question.status for question in questions if kind_of(question).is_gate}
    has_broken = run.status == "failed" and ("failed" in tasks or "interrupted" in tasks)
    if run.status == "cancelled":
        return "cancelled"
    if has_broken and "undeliverable" not in gates:
        return "failed"
    for ending in ("rejected", "expired", "undeliverable", "cancelled"):
        if ending in gates or (run.status == "failed" and ending in tasks):
            return ending
    return "approved" if gates and run.status == "done" else run.status


def waiting_for(uow: UnitOfWork, run: Run, questions: list[QuestionState]) -> list[str]:
    """Each ends the sentence "It waits for"."""
    if run.status == "held":
        return [f"an operator, since it is held: {run.reason}"]
    found = [_answer_to(question) for question in questions if question.status == "open"]
    for entry in uow.tx.journal_of(run.id, "waiting"):
        if entry.kind == "wait":
            timer = uow.tx.get(Timer, "wait", run.id, entry.path)
            what = "the end of a pause" if paths.key(entry.path) == "sleep" else "a signal"
            found.append(f"{what}, until {timestamp(timer.due)}" if timer else what)
    return found


def messages(uow: UnitOfWork, run: Run) -> list[str]:
    """The latest that it has said in its thread, or to nobody for want of one."""
    if run.room is None:
        events = uow.tx.rows_of_run(AuditEvent, run.id)
        said = [event.detail for event in events if event.action == "said"]
    else:
        sent = uow.tx.rows_of_run(Delivery, run.id)
        said = [one.text for one in sent if one.thread == run.room and not one.question]
    return list(filter(None, said))[-_MOST_MESSAGES:]


def _answer_to(question: QuestionState) -> str:
    needed, noun = routing.still_needed(question), "answer"
    if kind_of(question).is_gate:
        noun = "approval"
    if needed < 1:
        return f"a last check for objections: {question.text}"
    people = question.awaited
    if len(people) > _MOST_NAMED:
        people = [*people[:_MOST_NAMED], f"{len(people) - _MOST_NAMED} others"]
    what = f"{needed}{' more' if question.votes else ''} {noun}{'s' if needed > 1 else ''}"
    asked = f" (asked: {join_names(people)})" if people else ""
    until = f", until {timestamp(question.deadline)}" if question.deadline else ""
    return f"{what}{asked}{until}: {question.text}"
