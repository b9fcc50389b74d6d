"""Whether a message in the outbox is still needed when its turn comes."""

from typing import Literal

from robotlab.questions.model import QuestionState
from robotlab.services.ladders import climbs
from robotlab.store.records import Delivery, StoredRing
from robotlab.store.unit_of_work import UnitOfWork

#: `find`: it must not be sent any more, but it may have arrived, and then has to be stopped.
Need = Literal["send", "find", "nothing"]

#: Attempts to look a ring up, which take half a minute, before it is simply sent again.
_MOST_LOOK_UPS = 5


def need_of(uow: UnitOfWork, delivery: Delivery, question: QuestionState | None) -> Need:
    if question and not delivery.is_question_message:  # a reminder
        return "send" if question.status == "open" else "nothing"
    if not _is_a_ring(uow, delivery):
        return "send"
    ring = uow.require(StoredRing, delivery.id)
    is_over = ring.needed_by <= 0
    if delivery.ref is not None:  # Its only update is the one that stops it.
        return "send" if is_over and climbs.can_be_stopped(ring) else "nothing"
    if not is_over:
        return "send"
    return "nothing" if delivery.status == "pending" else "find"


def drop(uow: UnitOfWork, delivery: Delivery) -> None:
    delivery.status = "dropped" if delivery.ref is None else "sent"
    uow.save_delivery(delivery)


def must_be_looked_up(uow: UnitOfWork, delivery: Delivery, need: Need) -> bool:
    """Whether a message in doubt waits until its service can say if it has arrived.

    A ring holds up the person's later rings meanwhile. Ringing twice is better than never, but
    not at every attempt: each of them may be ringing.
    """
    if delivery.attempts < _MOST_LOOK_UPS or not _is_a_ring(uow, delivery):
        return True
    return need == "send" and delivery.attempts % _MOST_LOOK_UPS != 0


def _is_a_ring(uow: UnitOfWork, delivery: Delivery) -> bool:
    return bool(uow.connectors.capabilities[delivery.connector].rungs)
