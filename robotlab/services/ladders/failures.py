"""A ring that woke nobody: an undelivered text, a busy line, voicemail."""

from robotlab.connector.phones import CALL, SMS
from robotlab.questions.model import QuestionState
from robotlab.services import messages, questions
from robotlab.services.ladders import climbs, rungs
from robotlab.services.ladders.phones import Phone
from robotlab.store.records import Climb, Delivery, StoredRing
from robotlab.store.unit_of_work import UnitOfWork

_TELL_EVERY = 86_400.0
_KEY_IS_LOST = (
    "RobotLab has restarted, and no key from its last call to you has reached it. "
    "If you pressed one, please answer again."
)


def ring_failed(uow: UnitOfWork, ring: StoredRing, reason: str, *, for_good: bool) -> None:
    """Each of its ladders moves on, unless a later rung has fired already."""
    if ring.is_answered or ring.failure or ring.needed_by <= 0:
        return
    if for_good:
        ring.failure, ring.needed_by = reason or "It failed.", 0
        uow.tx.put(ring)
        if ring.rung == SMS:
            _tell_its_owner(uow, ring)
    ids = climbs.questions_in(uow, ring)
    for climb in filter(None, (uow.tx.get(Climb, one, ring.person) for one in ids)):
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


def tell_of_lost_keys(uow: UnitOfWork) -> None:
    """At a start. Unlike a text, a key that was pressed while we were down cannot be read back."""
    for person, table in uow.config.people.items() if uow.config.has_ladders else ():
        if CALL not in table.phones or not rungs.has_chat(uow, person):
            continue
        phone = Phone.load(uow, table.phones[CALL])
        call = uow.tx.get(StoredRing, phone.latest[CALL]) if CALL in phone.latest else None
        if not call or call.is_answered or call.needed_by <= 0 or call.person != person:
            continue
        if call.id != phone.told_of_call and uow.require(Delivery, call.id).ref:
            phone.told_of_call = call.id
            phone.save(uow)
            messages.tell_directly(uow, None, _KEY_IS_LOST, [person], markdown=False)


def _tell_its_owner(uow: UnitOfWork, ring: StoredRing) -> None:
    """Someone who has opted out of texts by mistake would otherwise never know."""
    phone = Phone.load(uow, ring.address)
    if phone.told_at + _TELL_EVERY <= uow.now and rungs.has_chat(uow, ring.person):
        phone.told_at = uow.now
        phone.save(uow)
        text = f"A text to your phone did not arrive. {ring.failure}"
        messages.tell_directly(uow, None, text, [ring.person], markdown=False)
