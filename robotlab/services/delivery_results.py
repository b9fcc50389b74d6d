"""What is stored after an attempt to send, and who is tried next."""

from robotlab.backoff import backoff
from robotlab.connector import Sent
from robotlab.services import messages, question_messages, questions, runs
from robotlab.services.ladders.failures import ring_failed
from robotlab.store.records import Delivery, StoredRing, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.urgency import Urgency

_LONGEST_DELAY, _LONGEST_DELAY_OF_A_RING = 300.0, 60.0
_GIVE_UP_AFTER = 86_400.0
#: A service that is down must not keep a question from someone who has another address.
_ATTEMPTS_BEFORE_FALLBACK = 3
#: A page that is told to wait for more seconds than this goes to the next address at once.
_LONGEST_WAIT_OF_A_PAGE = 5.0


def record_sent(uow: UnitOfWork, delivery: Delivery, revision: int, sent: Sent) -> None:
    thread = uow.require(Thread, delivery.thread)
    if delivery.ref not in (None, sent.ref):
        _keep_as_another_message(uow, delivery, thread, sent)
        return
    _locate(uow, thread, sent)
    delivery.sent_at = sent.at
    unseen = [
        person
        for person in delivery.people
        if uow.directory.address_on(delivery.connector, person) in sent.unseen_by
    ]
    if delivery.question:
        delivery.people = [person for person in delivery.people if person not in unseen]
        question_messages.mark(uow, delivery.question, delivery.people, "sent")
    record_updated(uow, delivery, revision, sent.ref)
    if unseen and not delivery.question:
        messages.tell_directly(uow, delivery.run, delivery.text, unseen, markdown=delivery.markdown)
    elif unseen:
        questions.delivery_failed(uow, delivery, unseen, for_good=True)


def record_part_sent(uow: UnitOfWork, delivery: Delivery, sent: Sent) -> None:
    _locate(uow, uow.require(Thread, delivery.thread), sent)
    delivery.parts_sent += 1
    delivery.status, delivery.retry_at = "pending", None
    uow.tx.put(delivery)


def _locate(uow: UnitOfWork, thread: Thread, sent: Sent) -> None:
    if thread.ref is None:
        thread.channel, thread.ref = sent.place.channel, sent.place.thread
        thread.direct = sent.place.direct
        uow.tx.put(thread)


def record_updated(uow: UnitOfWork, delivery: Delivery, revision: int, ref: str) -> None:
    """If it changed while it was on its way, it has to go once more."""
    delivery.status = "sent" if delivery.revision == revision else "pending"
    delivery.ref, delivery.attempts, delivery.retry_at, delivery.error = ref, 0, None, ""
    uow.tx.put(delivery)


def record_overtaken(uow: UnitOfWork, delivery: Delivery, sent: Sent | None) -> None:
    """This process lost the lead during its attempt, which may have undone the new leader's."""
    if sent:
        record_sent(uow, delivery, -1, sent)
    if delivery.ref is not None:
        uow.redraw(delivery)


def _keep_as_another_message(
    uow: UnitOfWork, delivery: Delivery, thread: Thread, sent: Sent
) -> None:
    """Two leaders have each sent it. Both messages must take answers, and show the outcome."""
    if delivery.is_question_message and (thread.direct or thread.ref == sent.place.thread):
        message = uow.post(
            uow.thread_at(delivery.connector, sent.place),
            "",
            question=delivery.question,
            run=delivery.run,
            people=delivery.people,
            urgency=delivery.urgency,
            ref=sent.ref,
            sent_at=sent.at,
        )
        if thread.direct:
            question_messages.add_to_own(uow, message)


def record_not_sent(uow: UnitOfWork, delivery: Delivery, *, may_have_arrived: bool) -> None:
    delivery.status = "sending" if may_have_arrived and delivery.ref is None else "pending"
    uow.tx.put(delivery)


def record_files_refused(
    uow: UnitOfWork, delivery: Delivery, error: str, *, may_have_arrived: bool
) -> None:
    if delivery.files_refused:
        record_failure(uow, delivery, error)
        return
    delivery.files_refused = error or "The service refused the files."
    uow.audit("files refused", f"{delivery.connector}: {error}", run=delivery.run)
    record_not_sent(uow, delivery, may_have_arrived=may_have_arrived)


def record_transient_failure(
    uow: UnitOfWork, delivery: Delivery, error: str, *, after: float | None, may_have_arrived: bool
) -> None:
    delivery.attempts += 1
    ring = uow.tx.get(StoredRing, delivery.id)
    longest = _LONGEST_DELAY_OF_A_RING if ring else _LONGEST_DELAY
    if delivery.attempts * longest > _GIVE_UP_AFTER and after is None:
        record_failure(uow, delivery, f"{error} (tried for about a day)")
        return
    delay = backoff(delivery.attempts, longest=longest)
    if after is not None:
        # When a rate limit lifts, pages go first, then answers.
        delay = after + min(delivery.urgency, Urgency.ROUTINE) / 2
    delivery.retry_at, delivery.error = uow.now + delay, error
    record_not_sent(uow, delivery, may_have_arrived=may_have_arrived)
    is_late_page = delivery.urgency == Urgency.PAGE and (after or 0) > _LONGEST_WAIT_OF_A_PAGE
    falls_back = delivery.attempts == _ATTEMPTS_BEFORE_FALLBACK or (
        is_late_page and delivery.attempts < _ATTEMPTS_BEFORE_FALLBACK
    )
    if falls_back and delivery.ref is None:
        questions.delivery_failed(uow, delivery, delivery.people, for_good=False)
    # A ring in doubt gets a second attempt, which looks for it.
    if ring and delivery.attempts == 1 + may_have_arrived:
        ring_failed(uow, ring, error, for_good=False)


def record_failure(
    uow: UnitOfWork, delivery: Delivery, error: str, *, bounced: bool = False
) -> None:
    if delivery.status == "failed":
        return
    arrived = delivery.ref is not None and not bounced  # then only an update has failed
    delivery.status, delivery.error = "sent" if arrived else "failed", error
    uow.tx.put(delivery)
    action = "update failed" if arrived else "delivery failed"
    uow.audit(
        action, f"{delivery.connector}: {error}", run=delivery.run, question=delivery.question
    )
    if not arrived:
        questions.delivery_failed(uow, delivery, delivery.people, for_good=True)
        runs.report_bounce(uow, delivery)
        if ring := uow.tx.get(StoredRing, delivery.id):
            ring_failed(uow, ring, error, for_good=True)
