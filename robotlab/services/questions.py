"""Stored questions: load one, apply a rule, and commit what follows from it."""

from dataclasses import fields
from math import inf

from robotlab.files import label
from robotlab.questions import answers, routing, rules
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import WITHDRAWAL, Ask, ParsedAnswer, QuestionState, Unplaced
from robotlab.questions.provisional import confirm_while_held
from robotlab.questions.routing import Effects
from robotlab.questions.validation import check_ask
from robotlab.questions.wording import status_line
from robotlab.services import gaps, question_messages
from robotlab.services.ladders import climbs
from robotlab.store.directory import Directory
from robotlab.store.records import Delivery, Run, Thread, Timer
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode

_ASK_FIELDS = [field.name for field in fields(Ask)]


def check(ask: Ask, directory: Directory) -> None:
    """Raises `UsageError` if the question names nobody real or could never be decided."""
    audience = [name for step in ask.steps for name in step["to"]]
    is_gate = kind_of(ask).is_gate
    directory.check_audience(ask.also_allowed, trusted=is_gate)
    possible = directory.check_audience(audience, trusted=is_gate)
    check_ask(ask, possible, may_grow=any(map(directory.may_grow, audience)))


def open_question(
    uow: UnitOfWork,
    question_id: str,
    ask: Ask,
    *,
    room: str | None = None,
    run: str | None = None,
    path: str | None = None,
) -> QuestionState:
    question = QuestionState(
        **{name: getattr(ask, name) for name in _ASK_FIELDS},
        id=question_id,
        created_at=uow.now,
        run=run,
        path=path,
        room=None if ask.direct else room,
        directory_version=uow.directory.version,
    )
    if ask.files:  # so that they are named wherever the question is shown
        question.text += f"\nAttached: {', '.join(map(label, ask.files))}"
    save(uow, question, rules.begin(question, uow.now, uow.directory), first=True)
    return question


def read(uow: UnitOfWork, question: QuestionState, by: str, text: str) -> ParsedAnswer | None:
    """What a person's text means as an answer, in the team's own vocabulary too."""
    return answers.read(question, text, by, uow.config.vocabulary)


def answer(
    uow: UnitOfWork,
    question: QuestionState,
    by: str,
    parsed: ParsedAnswer | None,
    at: float | None,
) -> Effects:
    """Count an answer. Whatever refuses it is in the effects, and in the audit trail."""
    was_open, at = question.status == "open", uow.now if at is None else at
    _place_rejection(uow, question, by, parsed, at)
    effects = rules.answer(
        question,
        by,
        parsed,
        via=uow.via or "api",
        at=at,
        now=uow.now,
        directory=uow.directory,
        unread_until=_unread_until(uow, question, at) if was_open else None,
    )
    if was_open:
        save(uow, question, effects, voter=by)
    else:
        _audit(uow, question, effects)
    return effects


def await_clarification(
    uow: UnitOfWork, possible: list[QuestionState], by: str, text: str, at: float
) -> None:
    """If `text` would reject any of these, none of their gates opens until it is placed."""
    if not any(_rejects(question, read(uow, question, by, text)) for question in possible):
        return
    rejection = Unplaced(text=text, at=at, questions=[question.id for question in possible])
    for question in possible:
        if question.status == "open" and kind_of(question).is_gate:
            save(uow, question, rules.await_clarification(question, by, rejection))
        else:  # An answer to this one places it too.
            question.unplaced[by] = rejection
            uow.tx.put(question)


def _place_rejection(
    uow: UnitOfWork, question: QuestionState, by: str, parsed: ParsedAnswer | None, at: float
) -> None:
    """Giving that answer to one of its questions says that it was for no other."""
    rejection = question.unplaced.get(by)
    if rejection is None or at < rejection["at"]:
        return
    if not _rejects(question, parsed) and parsed != read(uow, question, by, rejection["text"]):
        return
    for other_id in rejection["questions"]:
        other = uow.tx.get(QuestionState, other_id) if other_id != question.id else None
        if other and other.status == "open" and other.unplaced.get(by) == rejection:
            unread_until = _unread_until(uow, other, uow.now)
            save(uow, other, rules.placed_elsewhere(other, by, uow.now, unread_until))


def _rejects(question: QuestionState, parsed: ParsedAnswer | None) -> bool:
    return parsed is not None and parsed != WITHDRAWAL and kind_of(question).vetoes(parsed)


def hand_over(uow: UnitOfWork, question: QuestionState, by: str, to: str) -> Effects:
    was_open = question.status == "open"
    effects = rules.hand_over(question, by, to, uow.now, uow.directory)
    (save if was_open else _audit)(uow, question, effects)
    return effects


def cancel(uow: UnitOfWork, question: QuestionState, reason: str, by: str | None = None) -> None:
    if question.status == "open":
        save(uow, question, rules.cancel(question, uow.now, reason, by))


def tick(uow: UnitOfWork, question: QuestionState) -> None:
    if question.status != "open":
        return
    if gaps.last_stored(uow, question) is not None:
        # Nobody should be reminded of what they have answered.
        question.unread_until = uow.now
        save(uow, question, Effects())
    else:
        read_up_to = -inf if gaps.may_hide_replies(uow, question) else inf
        save(uow, question, rules.tick(question, uow.now, uow.directory, read_up_to))


def threads_read(uow: UnitOfWork, question: QuestionState) -> None:
    save(uow, question, rules.threads_read(question, uow.now, uow.directory))


def stop_waiting(uow: UnitOfWork, question: QuestionState) -> None:
    """Go on with reminders and escalations, though its threads are unread."""
    question.unread_until = None
    save(uow, question, rules.tick(question, uow.now, uow.directory, -inf))


def threads_unreadable(uow: UnitOfWork, question: QuestionState) -> None:
    save(uow, question, rules.threads_unreadable(question, uow.now))


def _ask_to_confirm(uow: UnitOfWork, question: QuestionState) -> None:
    # A redrawn message notifies nobody, and a mail cannot be redrawn at all.
    for delivery in question_messages.of(uow, question.id):
        if delivery.ref is not None and delivery.status != "failed":
            in_room = delivery.thread == question.room
            uow.post(
                uow.require(Thread, delivery.thread),
                f"[{question.label}] {status_line(question)}",
                question=question.id,
                run=question.run,
                people=[p for p in delivery.people if p in question.votes or not in_room],
                urgency=question_messages.urgency_of(question),
            )


def reroute_for(uow: UnitOfWork, person: str) -> None:
    """This person's presence has changed."""
    for question in uow.tx.open_questions_for(person):
        effects = rules.presence_changed(question, person, uow.now, uow.directory)
        save(uow, question, effects)


def delivery_failed(
    uow: UnitOfWork, delivery: Delivery, people: list[str], *, for_good: bool
) -> None:
    """Try these people's next addresses. Those with none left are unreachable."""
    if delivery.question is None:
        return
    question = uow.require(QuestionState, delivery.question)
    for person in people:
        over = question.status != "open" and kind_of(question).takes_answers
        # Whoever was sent a hint has written in its thread, and so has been reached.
        reached = person in question.votes or person in question.hinted
        if over or reached:
            continue
        if delivery.error:  # Without one, they only cannot see the room.
            climbs.chat_failed(uow, question, person)
        if not question_messages.try_next_address(uow, question, person) and for_good:
            give_up_unless_reached(uow, question, person, besides=delivery.id)


def give_up_unless_reached(
    uow: UnitOfWork, question: QuestionState, person: str, besides: str
) -> None:
    """The message with the id `besides` has failed. Perhaps another, or a ring, has not."""
    if question_messages.may_have_reached(uow, question, person, besides):
        return
    if climbs.may_reach(uow, question, person):
        return
    question_messages.mark(uow, question.id, [person], "failed")
    was_open = question.status == "open"
    effects = rules.unreachable(question, person, uow.now, uow.directory)
    if was_open:
        save(uow, question, effects)
    else:
        uow.tx.put(question)
        _audit(uow, question, effects)


def asked_of(uow: UnitOfWork, person: str) -> list[str]:
    """The ids of a person's open questions and latest closed ones, which a late answer may mean."""
    closed = uow.tx.latest_asked_of(person, is_open=False, limit=20)
    still_open = uow.tx.latest_asked_of(person, is_open=True)
    return [*reversed(closed), *reversed(still_open)]


def save(
    uow: UnitOfWork,
    question: QuestionState,
    effects: Effects,
    *,
    first: bool = False,
    voter: str | None = None,
) -> None:
    """Store a question that was open before the rule, with its messages, its timer and its run."""
    if question.status == "provisional" and question.priority == "page" and question.run:
        run = uow.require(Run, question.run)
        if run.status == "held" and run.reason:  # Without one, another process may yet take it.
            effects.log.extend(confirm_while_held(question).log)
    uow.tx.put(question)
    uow.questions.append(question)
    _audit(uow, question, effects)
    if first:
        question_messages.post_first(uow, question, effects.notifications)
    elif not effects.refusal or question.status != "open":
        # Threads are mostly read in a moment. If not, `Backfill` has the messages say so.
        if question.unread_until is None or (kind_of(question).is_broadcast and voter):
            question_messages.redraw(uow, question, voter)
        if effects.notifications or not voter:
            question_messages.notify(uow, question, effects.notifications)
    # A reload may have taken the last ladder away, with its phone still ringing.
    if climbs.wakes_people(question) and (uow.config.has_ladders or not first):
        climbs.follow(uow, question, effects.notifications, voter)
    if effects.asks_to_confirm:
        _ask_to_confirm(uow, question)
    urgency = question_messages.urgency_of(question)
    if (due := question.due) is not None:
        uow.set_timer(Timer(kind="question", subject=question.id, due=due, urgency=urgency))
    elif not first:
        uow.tx.delete(Timer, "question", question.id, "")
    if question.status == "open":
        return
    for recipient in uow.tx.recipients_of(question.id):
        recipient.open = False
        uow.tx.put(recipient)
    if question.run and question.path:
        uow.end_wait(question.run, question.path, encode(question.outcome), urgency=urgency)


def _unread_until(uow: UnitOfWork, question: QuestionState, at: float) -> float | None:
    """Up to when its threads have to be read, should this answer decide it."""
    if kind_of(question).is_gate:
        waits = routing.still_needed(question) <= 1 and gaps.may_hide_replies(uow, question)
    else:
        in_a_gap = (
            not kind_of(question).is_broadcast and gaps.last_stored(uow, question) is not None
        )
        waits = in_a_gap or (
            question.unread_until is not None and not kind_of(question).is_broadcast
        )
    if not waits:
        return None
    # For an answer from history, the reading that found it will do.
    return min(at, uow.now) if uow.from_history else uow.now


def _audit(uow: UnitOfWork, question: QuestionState, effects: Effects) -> None:
    for action, by, detail in effects.log:
        uow.audit(action, detail, by=by, run=question.run, question=question.id)
