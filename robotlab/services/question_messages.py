"""Where a question is shown: in its room, and directly to people who are not there."""

from collections.abc import Iterable
from typing import Literal

from robotlab.questions import cards
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import ANYONE, QuestionState
from robotlab.questions.routing import Notification
from robotlab.questions.wording import how_to_answer
from robotlab.store.records import Delivery, Recipient, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import clip
from robotlab.urgency import Urgency

_REMINDERS = {
    "asked": "This is waiting for you",
    "escalated": "Escalated to you",
    "reminded": "Reminder",
    "handed over": "Handed over to you",
}


def urgency_of(question: QuestionState) -> Urgency:
    if question.priority == "page":
        return Urgency.PAGE
    if not kind_of(question).is_broadcast:
        return Urgency.ANSWER
    return Urgency.ROUTINE if question.priority == "urgent" else Urgency.BULK


def post_first(uow: UnitOfWork, question: QuestionState, notifications: list[Notification]) -> None:
    if any(ANYONE in step["to"] for step in question.steps) and not (
        question.room or kind_of(question).is_broadcast
    ):
        uow.tx.put(Recipient(question=question.id, person=ANYONE))
    for person in question.people:
        uow.tx.put(Recipient(question=question.id, person=person))
    people = list(
        dict.fromkeys(person for notification in notifications for person in notification.people)
    )
    room = uow.require(Thread, question.room) if question.room else None
    here = _in_room(uow, question, room, people)
    if room:
        _post(uow, question, room, here)
    for person in people:
        if person not in here or question.priority == "page":
            try_next_address(uow, question, person)


def notify(uow: UnitOfWork, question: QuestionState, notifications: list[Notification]) -> None:
    """Bring people in later: with a message if they have none, and else with a reminder."""
    # A broadcast's audience never grows, and a closed question is nobody's to find.
    if not notifications and (kind_of(question).is_broadcast or question.status != "open"):
        return
    known = {row.person for row in uow.tx.recipients_of(question.id)}
    for person in question.people.keys() - known:
        uow.tx.put(Recipient(question=question.id, person=person))
    if not notifications:
        return
    room = uow.require(Thread, question.room) if question.room else None
    direct = {
        message.people[0]: message.thread
        for message in of(uow, question.id)
        if message.thread != question.room and message.status not in ("failed", "dropped")
    }
    for notification in notifications:
        late = " (late, because the server was down)" if notification.late else ""
        excerpt = clip(question.text, 300)
        reminder = f"{_REMINDERS[notification.why]}{late}: [{question.label}] {excerpt}"
        here = [
            one for one in _in_room(uow, question, room, notification.people) if one not in direct
        ]
        if room and (here or notification.late):
            _post(uow, question, room, here, reminder)
        for person in notification.people:
            # Someone who has not reacted at one address may be reading another.
            if room and person in here and question.priority != "page":
                if notification.why == "reminded":
                    try_next_address(uow, question, person, besides=room.connector)
            elif message := try_next_address(uow, question, person):
                if notification.late:
                    _post(uow, question, uow.require(Thread, message.thread), [person], reminder)
            elif person in direct:
                _post(uow, question, uow.require(Thread, direct[person]), [person], reminder)


def tell(uow: UnitOfWork, question: QuestionState, person: str, via: str, text: str) -> None:
    """Write beside a message that the person sees, if possible on the service that they used."""
    seen = [
        message
        for message in of(uow, question.id)
        if message.status not in ("failed", "dropped")
        and (person in message.people or message.thread == question.room)
    ]
    if seen:
        best = max(seen, key=lambda message: (message.connector == via, person in message.people))
        thread = uow.require(Thread, best.thread)
        uow.post(thread, text, run=question.run, people=[person], urgency=urgency_of(question))


def try_next_address(
    uow: UnitOfWork, question: QuestionState, person: str, besides: str | None = None
) -> Delivery | None:
    """Send the question to the person's next address. None if every one has been tried."""
    recipient = uow.require(Recipient, question.id, person)
    for connector, address in uow.directory.addresses(person).items():
        if connector not in recipient.tried and connector != besides:
            return _post_directly(uow, question, person, connector, address)
    return None


def show_on(
    uow: UnitOfWork, question: QuestionState, person: str, connector: str, *, remind: bool
) -> None:
    """A ladder's rung on a chat or mail service. Where they have the question, it may `remind`."""
    seen = [
        message
        for message in seen_by(uow, question, person)
        if message.connector == connector and person in message.people
    ]
    if seen and not remind:
        return
    own = [one for one in seen if one.thread != question.room and one.status != "failed"]
    if own:
        reminder = f"{_REMINDERS['reminded']}: [{question.label}] {clip(question.text, 300)}"
        _post(uow, question, uow.require(Thread, own[0].thread), [person], reminder)
    elif address := uow.directory.address_on(connector, person):
        _post_directly(uow, question, person, connector, address)


def _post_directly(
    uow: UnitOfWork, question: QuestionState, person: str, connector: str, address: str
) -> Delivery:
    thread = uow.new_thread(connector, address=address, direct=True)
    add_to_own(uow, message := _post(uow, question, thread, [person]))
    return message


def send_hint(uow: UnitOfWork, question: QuestionState, person: str, connector: str) -> None:
    """A message of their own, which says that their message did not count."""
    if address := uow.directory.address_on(connector, person):
        question.hinted = [*question.hinted, person]
        uow.tx.put(question)
        _post_directly(uow, question, person, connector, address)


def add_to_own(uow: UnitOfWork, message: Delivery) -> None:
    """So that its reader's messages can be found without looking through everyone's."""
    for person in message.people:
        recipient = uow.require(Recipient, str(message.question), person)
        is_further = message.connector in recipient.tried
        recipient.tried[message.id if is_further else message.connector] = message.id
        uow.tx.put(recipient)


def redraw(uow: UnitOfWork, question: QuestionState, voter: str | None) -> None:
    if not kind_of(question).takes_answers:
        return
    # Redrawing every message at each vote is quadratic, so there only the room shows the tally.
    is_broadcast = kind_of(question).is_broadcast
    far_to_go = voter and question.is_large and question.quorum - len(question.votes) > 1
    only_tally = question.status == "open" and (is_broadcast or far_to_go)
    settled = set(question.voters) - {voter} if is_broadcast and not only_tally else set()
    for message in seen_by(uow, question, voter) if only_tally else of(uow, question.id):
        direct = message.thread != question.room
        if (
            question.status != "open"
            and direct
            and message.status == "pending"
            and message.ref is None
        ):
            message.status = "dropped"
            uow.tx.put(message)
        elif not (direct and settled and message.people[0] in settled):
            uow.redraw(message)


def may_have_reached(uow: UnitOfWork, question: QuestionState, person: str, besides: str) -> bool:
    return any(
        person in message.people
        and message.id != besides
        and message.status not in ("failed", "dropped")
        for message in seen_by(uow, question, person)
    )


def mark(
    uow: UnitOfWork, question_id: str, people: Iterable[str], state: Literal["sent", "failed"]
) -> None:
    for person in people:
        recipient = uow.require(Recipient, question_id, person)
        recipient.state = state
        uow.tx.put(recipient)


def of(uow: UnitOfWork, question_id: str) -> list[Delivery]:
    return [row for row in uow.tx.messages_about(question_id) if row.is_question_message]


def seen_by(uow: UnitOfWork, question: QuestionState, person: str | None) -> list[Delivery]:
    """The room's message, and this person's own."""
    in_room = uow.tx.messages_about_questions_in(question.room) if question.room else []
    recipient = uow.tx.get(Recipient, question.id, person) if person else None
    own = (uow.tx.get(Delivery, one) for one in (recipient.tried.values() if recipient else ()))
    return [
        *(row for row in in_room if row.question == question.id and row.is_question_message),
        *filter(None, own),
    ]


def _in_room(
    uow: UnitOfWork, question: QuestionState, room: Thread | None, people: list[str]
) -> list[str]:
    if room is None or kind_of(question).is_broadcast:
        return []
    if room.direct:
        people = [person for person in people if person == question.requester]
    elif not uow.connectors.capabilities[room.connector].threads:
        return []
    return [person for person in people if uow.directory.address_on(room.connector, person)]


def _post(
    uow: UnitOfWork, question: QuestionState, thread: Thread, people: list[str], reminder: str = ""
) -> Delivery:
    if reminder:
        can = uow.connectors.capabilities[thread.connector]
        hint = cards.hint_for(question, how_to_answer(question), can, direct=thread.direct)
        reminder += f"\n{hint}"
    return uow.post(
        thread,
        reminder,
        question=question.id,
        run=question.run,
        people=people,
        urgency=urgency_of(question),
    )
