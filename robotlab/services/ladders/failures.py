"""A ring that woke nobody: an undelivered text, a busy line, voicemail."""

from robotlab.questions.model import QuestionState
from robotlab.services import questions
from robotlab.services.ladders import climbs
from robotlab.store.records import Climb, StoredRing
from robotlab.store.unit_of_work import UnitOfWork


def ring_failed(uow: UnitOfWork, ring: StoredRing, reason: str, *, for_good: bool) -> None:
    """Each of its ladders moves on, unless a later rung has fired already."""
    if ring.is_answered or ring.failure or ring.needed_by <= 0:
        return
    if for_good:
        ring.failure, ring.needed_by = reason or "It failed.", 0
        uow.tx.put(ring)
    for climb in filter(None, (uow.tx.get(Climb, one, ring.person) for one in ring.questions)):
        if ring.id not in climb.ringing:
            continue
        if climb.ringing[-1] == ring.id:
            climbs.move_on(uow, climb)
        if for_good:
            climb.ringing.remove(ring.id)
            uow.tx.put(climb)
            question = uow.require(QuestionState, climb.question)
            detail = f"{ring.person} by {ring.rung}: {reason}"
            uow.audit("not reached", detail, run=question.run, question=question.id)
            questions.give_up_unless_reached(uow, question, ring.person, besides=ring.id)
