"""What people and programs can tell the platform to do, whichever way they reach it.

Each operation takes a unit of work, an actor, and ids as someone typed them. It asks `policy`,
makes the change, and returns what to tell the actor. It may raise `Refused` or `UsageError`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from robotlab import limits
from robotlab.errors import Refused, UsageError
from robotlab.files import File, checked
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import Ask, ParsedAnswer, QuestionState
from robotlab.questions.wording import status_line, tries_left
from robotlab.services import broadcasts, files, policy, questions, starting
from robotlab.services.ladders import trial
from robotlab.services.policy import Actor
from robotlab.services.recovery import holds, restoring, retrying
from robotlab.services.starting import Origin
from robotlab.services.views import ladders
from robotlab.store.records import (
    DEAD_LETTERED,
    ERASED,
    OPEN_RUN_STATUSES,
    Delivery,
    InboxItem,
    Run,
    StoredAction,
    StoredRing,
)
from robotlab.store.unit_of_work import UnitOfWork

#: Seconds within which a second press is taken for a slip, even if the first one's run has ended.
_DOUBLE_CLICK = 10.0


@dataclass(frozen=True)
class Result:
    """A refusal is a value and not an error here, so that its audit entry is committed."""

    status: Literal["done", "refused", "invalid"]
    reply: str
    #: It was an answer, and is now among the question's votes.
    counted: bool = False
    #: It was an answer that its asker, or a reading of the question's threads, may yet undo.
    awaits_check: bool = False

    def check(self) -> str:
        if self.status != "done":
            raise (Refused if self.status == "refused" else UsageError)(self.reply)
        return self.reply


def answer(
    uow: UnitOfWork, actor: Actor, question_id: str, text: str, at: float | None = None
) -> Result:
    by = _name_of(actor)
    limits.check_length(text, "The answer")
    question = uow.by_id(QuestionState, question_id)
    effects = questions.answer(uow, question, by, questions.read(uow, question, by, text), at)
    if effects.refusal:
        return Result("refused", effects.refusal)
    counted = not effects.withdrawn and question.status != "provisional"
    awaits_check = question.provisional or question.unread_until is not None
    return Result("done", effects.withdrawn or status_line(question), counted, awaits_check)


def attach(uow: UnitOfWork, actor: Actor, question_id: str, given: Sequence[File]) -> None:
    """Give files to an approval that accepts them, which ends it."""
    question = uow.by_id(QuestionState, question_id)
    if question.received_files is None or question.status != "open":
        raise Refused("Nothing was added: that question is closed, or takes no files.")
    if not policy.may_answer(uow, actor, question):
        raise Refused("Nothing was added: this is not for you to answer.")
    if not checked(given):
        raise UsageError("Nothing was added. Choose a file first.")
    question.received_files = files.keep(uow, str(question.run), given)
    questions.cancel(uow, question, f"{_name_of(actor)} added files")


def answer_form(
    uow: UnitOfWork, actor: Actor, question_id: str, parsed: ParsedAnswer | None, receipt: str
) -> str:
    """Returns the refusal, if any. A form sent again, with the same `receipt`, uses up no try."""
    receipt = f"{uow.via} {receipt}"
    if earlier := uow.tx.get(InboxItem, receipt):
        return earlier.reply
    question = uow.by_id(QuestionState, question_id)
    effects = questions.answer(uow, question, _name_of(actor), parsed, None)
    refusal = effects.refusal or ""
    if effects.unclear:
        refusal = f"{refusal} {tries_left(question)}".strip()
    if effects.unclear or (question.provisional and not refusal):
        uow.tx.put(
            InboxItem(
                id=receipt, source=str(uow.via), status="done", reply=refusal, received_at=uow.now
            )
        )
    return refusal


def fill(
    uow: UnitOfWork, actor: Actor, question_id: str, values: dict[str, str], *, drawn: bool
) -> str:
    """Submit a form's values. Returns the refusal, if any. Its asker has yet to check them."""
    limits.check_length("".join([*values, *values.values()]), "The answer")
    question = uow.by_id(QuestionState, question_id)
    if not question.fields:
        raise Refused("That question is not a form, so a person has to answer it.")
    parsed = ParsedAnswer(values, is_part=drawn)
    return questions.answer(uow, question, _name_of(actor), parsed, None).refusal or ""


def press(uow: UnitOfWork, actor: Actor, button: str) -> Run:
    """Run an `Action`'s command as the actor, in the thread that has the button.

    Its id cannot be guessed, so whoever has it has seen the button. `allow` decides the rest.
    """
    by = _name_of(actor)
    starting.count_command(uow, by)
    if (action := uow.tx.get(StoredAction, button.strip("`'\". ").lower()[:40])) is None:
        raise UsageError("That button no longer works: it has been replaced, or is too old.")
    key = f"press {action.id} {by}"
    earlier = starting.started_with(uow, key)
    last = uow.tx.get(Run, earlier[0]) if earlier else None
    if last and (last.status in OPEN_RUN_STATUSES or uow.now - last.created_at < _DOUBLE_CLICK):
        raise Refused(f"You have already pressed {action.label}, which started run {last.id}.")
    run = starting.start_by_name(uow, action.command, "", action.arguments, by, None, action.thread)
    starting.remember(uow, key, run.id)
    uow.audit("pressed", f"{action.label}, which started {run.id}", by=by, run=action.run)
    return run


def start(uow: UnitOfWork, actor: Actor, command: str, arguments: Mapping[str, object]) -> str:
    """Returns the run's id. It has no thread, unless its command has a room."""
    by = _name_of(actor)
    starting.count_command(uow, by)
    return starting.start_by_name(uow, command, "", arguments, by, None).id


def hand_over(uow: UnitOfWork, actor: Actor, question_id: str, person: str) -> Result:
    question, to = uow.by_id(QuestionState, question_id), uow.directory.person(person)
    if refusal := questions.hand_over(uow, question, _name_of(actor), to).refusal:
        return Result("refused", refusal)
    return Result("done", f"[{question.label}] is now with {to}.")


def cancel_question(uow: UnitOfWork, actor: Actor, question_id: str) -> str:
    question = uow.by_id(QuestionState, question_id)
    policy.check_may_cancel(uow, actor, question)
    if question.status != "open":
        raise Refused(f"That question is closed. {status_line(question)}")
    questions.cancel(uow, question, f"by {actor.name}", actor.name)
    return f"Cancelled [{question.label}]."


def cancel(uow: UnitOfWork, actor: Actor, run_id: str) -> str:
    run = uow.by_id(Run, run_id)
    policy.check_may_cancel(uow, actor, run)
    return holds.cancel(uow, run, actor.name)


def retry(uow: UnitOfWork, actor: Actor, run_id: str) -> str:
    run = uow.by_id(Run, run_id)
    policy.check_may_retry(uow, actor, run)
    retrying.retry(uow, run, actor.name)
    return f"Retrying run {run.id}."


def release(uow: UnitOfWork, actor: Actor, run_id: str, choice: str | None = None) -> str:
    policy.check_may_release(uow, actor)
    run = uow.by_id(Run, run_id)
    holds.release(uow, run, actor.name, choice)
    return f"Released run {run.id}."


def remedies(uow: UnitOfWork, actor: Actor, run_id: str) -> dict[str, str]:
    """Which of "retry", "release [choice]" and "cancel" the actor can do now, and to what end."""
    run, found = uow.require(Run, run_id), {}
    with suppress(Refused):
        policy.check_may_retry(uow, actor, run)
        retrying.tasks_to_retry(run)
        found["retry"] = "go on from the step that failed"
    with suppress(Refused):
        policy.check_may_release(uow, actor)
        if run.status == "held":
            why = holds.of(run)
            if why.needs_release or not why.choices:
                found["release"] = "let it go on"
            found |= {f"release {one}": effect for one, effect in (why.choices or {}).items()}
    with suppress(Refused):
        policy.check_may_cancel(uow, actor, run)
        if run.status == "held":
            found["cancel"] = "end it, with no clean-up"
        elif run.status in OPEN_RUN_STATUSES and run.cancel_requested:
            found["cancel"] = "give up its clean-up"
        elif run.status in OPEN_RUN_STATUSES:
            found["cancel"] = "close its questions, and stop it once it has cleaned up"
    return found


def release_restored(uow: UnitOfWork, actor: Actor) -> str:
    policy.check_may_release(uow, actor)
    for run in (restored := restoring.restored_runs(uow)):
        holds.release(uow, run, actor.name)
    return f"Released runs: {len(restored):,}."


def redo(uow: UnitOfWork, actor: Actor, failure_id: str) -> str:
    policy.check_may_redo(uow, actor)
    if (item := uow.tx.get(InboxItem, failure_id)) and item.status == DEAD_LETTERED:
        if item.payload.get(ERASED):
            raise Refused("That event may have held a secret, so it was not kept. Send it again.")
        item.status, item.reply = "pending", ""
        uow.tx.put(item)
        uow.audit("event retried", item.id, by=actor.name)
        return f"Handling {item.id} again. If it fails, `robotlab failures` lists it again."
    delivery = uow.tx.get(Delivery, failure_id)
    if not delivery or delivery.status != "failed":
        raise UsageError(
            f"There is no failure {failure_id[:200]!r}. Give a whole id from `robotlab failures`."
        )
    question = uow.require(QuestionState, delivery.question) if delivery.question else None
    if question and question.status != "open" and kind_of(question).takes_answers:
        raise Refused(
            f"That message is about a question that has ended as {question.status}, so nobody "
            "could answer it. Start its command again."
        )
    if uow.tx.get(StoredRing, delivery.id):
        raise Refused("A phone is not rung again for that, since its ladder has moved on.")
    # A bounced message has a ref, with which it would only be updated.
    delivery.status, delivery.ref, delivery.error = "pending", None, ""
    delivery.attempts, delivery.retry_at = 0, None
    uow.save_delivery(delivery)
    uow.audit(
        "message retried", delivery.id, by=actor.name, run=delivery.run, question=delivery.question
    )
    return f"Sending {delivery.id} again. If it fails, `robotlab failures` lists it again."


def broadcast(
    uow: UnitOfWork, actor: Actor, ask: Ask, tally_at: Origin | None, heading: str = ""
) -> str:
    """Returns the broadcast's id. A thread that it starts for its tally begins with `heading`."""
    policy.check_may_broadcast(uow, actor)
    questions.check(ask, uow.directory)
    thread = None
    if tally_at and heading:
        thread = starting.open_thread(uow, tally_at, heading).id
    elif tally_at:
        thread = uow.thread_at(tally_at.connector, tally_at.place).id
    return broadcasts.to_everyone(uow, ask, thread)


def send_test_page(uow: UnitOfWork, actor: Actor, person: str) -> str:
    """It climbs their real ladder until they acknowledge it. Returns the question's id."""
    policy.check_may_test_ladder(uow, actor, person)
    return trial.begin(uow, person, actor.name)


def test_ladder(uow: UnitOfWork, actor: Actor, person: str) -> str:
    send_test_page(uow, actor, person := uow.directory.person(person))
    ladder = ladders.describe(ladders.ladder_of(uow, person))
    return f"The test has begun: {ladder}. To try every rung, acknowledge only the last."


def _name_of(actor: Actor) -> str:
    if actor.name is None:
        raise UsageError("An answer needs the name of the person who gives it.")
    return actor.name
