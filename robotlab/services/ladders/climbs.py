"""How far a person's ladder has got for one question. It follows the question, and decides nothing.

A ladder begins whenever the question is put to its person: at first, by an escalation or a
handover, as a stand-in, or in a reminder. One that is still under way is not begun again, or a
short step that repeats would never get to the call.
"""

from collections.abc import Iterator

from robotlab.connector.phones import CALL, SMS
from robotlab.questions import routing
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.questions.routing import Notification
from robotlab.services import question_messages
from robotlab.services.ladders import rungs
from robotlab.store.records import Climb, Delivery, Document, StoredRing, Timer
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.urgency import Urgency

#: The owner of each ring's list of questions. It is apart from the ring, which every one of them
#: rewrites as it ends, or a storm would cost the square of its size.
RING_QUESTIONS = "ring"


def wakes_people(question: QuestionState) -> bool:
    owed = kind_of(question).takes_answers and not question.optional
    return owed and question.priority != "routine"


def follow(
    uow: UnitOfWork, question: QuestionState, notifications: list[Notification], voter: str | None
) -> None:
    """The question has changed: stop the ladders that are not needed, and begin those that are."""
    if voter and question.is_large and _lacks_answers(question):  # or votes would be quadratic
        known = list(filter(None, [uow.tx.get(Climb, question.id, voter)]))
    else:
        known = uow.tx.rows_of_question(Climb, question.id)
    for climb in known:
        if climb.state == "stopped":
            continue
        if not is_needed(uow, question, climb.person):
            stop(uow, climb, for_good=climb.person in question.votes)
        elif climb.state == "paused":  # The answer that paused it did not stand.
            _begin(uow, question, climb.person)
    for person in (person for one in notifications for person in one.people):
        _begin(uow, question, person)


def begin_for_new_phones(uow: UnitOfWork) -> None:
    """At a start or a reload, which may be how someone mends a page that is waking nobody."""
    for person, table in uow.config.people.items() if uow.config.has_ladders else ():
        if not any(rung.by in table.phones for rung in rungs.usable(uow, person)):
            continue
        for question in filter(wakes_people, uow.tx.open_questions_for(person)):
            climb = uow.tx.get(Climb, question.id, person)
            if climb is None or not (climb.tried or climb.held or climb.state == "stopped"):
                _begin(uow, question, person)


def is_needed(uow: UnitOfWork, question: QuestionState, person: str) -> bool:
    return (
        _lacks_answers(question)
        and person not in question.votes
        and question.people.get(person) in ("asked", "unreachable")
        and routing.may_answer(question, person, uow.now, uow.directory)
    )


def under_way(uow: UnitOfWork, person: str) -> Iterator[tuple[Climb, QuestionState]]:
    """All that this person is being woken for."""
    for question in uow.tx.open_questions_for(person):
        climb = uow.tx.get(Climb, question.id, person)
        if climb and climb.state == "climbing":
            yield climb, question


def _lacks_answers(question: QuestionState) -> bool:
    return question.status == "open" and routing.still_needed(question) > 0


def _begin(uow: UnitOfWork, question: QuestionState, person: str) -> None:
    if not (ladder := rungs.usable(uow, person)) or not is_needed(uow, question, person):
        return
    climb = uow.tx.get(Climb, question.id, person) or Climb(question=question.id, person=person)
    if climb.rungs:
        return
    climb.state, phones = "climbing", uow.directory.people[person].phones
    for after, by in ladder:
        if after or by in phones:
            climb.rungs.append((uow.now + after, by))
        else:
            question_messages.show_on(uow, question, person, by, remind=False)
    save(uow, climb)


def stop(uow: UnitOfWork, climb: Climb, *, for_good: bool) -> None:
    """Drop its rungs, and end each of its rings that is about nothing else."""
    for ring in filter(None, (uow.tx.get(StoredRing, one) for one in climb.ringing)):
        ring.needed_by -= 1
        uow.tx.put(ring)
        if ring.needed_by == 0:
            _end(uow, ring)
    climb.state = "stopped" if for_good else "paused"
    climb.rungs, climb.held, climb.ringing = [], {}, []
    save(uow, climb)


def _end(uow: UnitOfWork, ring: StoredRing) -> None:
    delivery = uow.require(Delivery, ring.id)
    if delivery.status == "pending" and delivery.ref is None:
        delivery.status = "dropped"
        uow.tx.put(delivery)
    elif can_be_stopped(ring):
        delivery.retry_at = None
        uow.redraw(delivery)


def questions_in(uow: UnitOfWork, ring: StoredRing) -> list[str]:
    """Those that it named or counted. An answer to it covers these and no others."""
    return list(uow.require(Document, RING_QUESTIONS, ring.id).value)


def can_be_stopped(ring: StoredRing) -> bool:
    """Whoever has pressed a key is about to hear what came of it."""
    return ring.rung != SMS and not (ring.rung == CALL and ring.is_answered) and not ring.failure


def move_on(uow: UnitOfWork, climb: Climb) -> None:
    """Make the next rung due now. Those after it keep their distance."""
    if climb.rungs and climb.rungs[0][0] > uow.now:
        shift(climb, uow.now - climb.rungs[0][0])
    save(uow, climb)


def shift(climb: Climb, seconds: float) -> None:
    climb.rungs = [(due + seconds, by) for due, by in climb.rungs]


def chat_failed(uow: UnitOfWork, question: QuestionState, person: str) -> None:
    climb = uow.tx.get(Climb, question.id, person)
    if climb and not (climb.ringing or climb.held):
        move_on(uow, climb)


def may_reach(uow: UnitOfWork, question: QuestionState, person: str) -> bool:
    climb = uow.tx.get(Climb, question.id, person)
    return bool(climb and (climb.due is not None or climb.ringing or climb.state == "stopped"))


def save(uow: UnitOfWork, climb: Climb) -> None:
    """A person has one timer for all their climbs, so that those that are due ring together."""
    climb.due = min([*(due for due, _ in climb.rungs[:1]), *climb.held.values()], default=None)
    uow.tx.put(climb)
    timer = uow.tx.get(Timer, "ladder", climb.person, "")
    if climb.due is not None and (timer is None or climb.due < timer.due):
        set_timer(uow, climb.person, climb.due)


def set_timer(uow: UnitOfWork, person: str, due: float) -> None:
    uow.set_timer(Timer(kind="ladder", subject=person, due=due, urgency=Urgency.PAGE))
