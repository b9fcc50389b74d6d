"""Gaps: times in which replies may have been missed. A question waits until its gaps are read.

A connector's gap is stored when we know of one, such as downtime. But no process can know that
it has missed nothing: a socket dies silently, another process is paused with an event in hand,
mail waits for the next poll. So the time up to an approval or an expiry is always a gap too.
"""

from collections.abc import Iterable

from robotlab.connector import Place
from robotlab.connector.phones import SMS
from robotlab.ids import new_id
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.services import question_messages
from robotlab.store.records import Climb, Delivery, Gap, StoredRing, Thread
from robotlab.store.unit_of_work import UnitOfWork

#: A connector's name, and a place on its service.
Key = tuple[str, Place]
#: Each thread, with the time from which it matters.
Threads = dict[Key, float]


def record(uow: UnitOfWork, connectors: Iterable[str]) -> None:
    """These connectors may have missed events until now."""
    for connector in connectors:
        gap = Gap(connector=connector, id=new_id("g", 12), ended_at=uow.now)
        uow.tx.put(gap)
        uow.gaps.append(gap)


def may_hide_replies(uow: UnitOfWork, question: QuestionState) -> bool:
    """Whether something could have been written to the question that we have not handled."""
    if question.priority == "page":
        return False
    return bool(shown_messages(uow, question))


def last_stored(uow: UnitOfWork, question: QuestionState) -> float | None:
    """The end of the latest stored gap in any of the question's threads."""
    ends = {gap.connector: gap.ended_at for gap in uow.tx.all_of(Gap)}
    if question.priority == "page" or not ends:
        return None
    shown = shown_messages(uow, question)
    return max(
        (ends[c.connector] for c in shown if ends.get(c.connector, -1) >= c.created_at),
        default=None,
    )


def shown_messages(uow: UnitOfWork, question: QuestionState) -> list[Delivery]:
    """The messages that people may have seen, and to which there may be replies to read."""

    def may_have_replies(delivery: Delivery) -> bool:
        if _has_history(uow, delivery.connector):
            return delivery.ref is not None or delivery.status == "sending"
        # A reply that overtook the record of the send is waiting in the inbox.
        return delivery.status == "sending" and any(
            item.source == delivery.connector for item in uow.tx.events_with_status("pending")
        )

    # Whoever has acknowledged a broadcast has nothing to add.
    done = set(question.voters) if kind_of(question).is_broadcast else set()
    return [
        delivery
        for delivery in question_messages.of(uow, question.id)
        if may_have_replies(delivery)
        and (delivery.thread == question.room or done.isdisjoint(delivery.people))
    ]


def threads_of(uow: UnitOfWork, shown: Iterable[Delivery]) -> Threads:
    found = []
    for delivery in shown:
        thread = uow.require(Thread, delivery.thread)
        if thread.channel is None or not _has_history(uow, thread.connector):
            continue
        since = delivery.created_at if delivery.sent_at is None else delivery.sent_at
        # In a direct conversation people also answer outside the thread.
        for ref in [thread.ref, None] if thread.direct else filter(None, [thread.ref]):
            found.append({(thread.connector, Place(thread.channel, ref, thread.direct)): since})
    return earliest(found)


def phones_texted(uow: UnitOfWork, question: QuestionState, connector: str) -> Threads:
    """No outcome waits for these, since a phone can neither approve nor object."""
    return earliest(
        {(connector, Place(ring.address, direct=True)): at}
        for climb in uow.tx.rows_of_question(Climb, question.id)
        for at, rung, ring_id in climb.tried
        if rung == SMS and (ring := uow.tx.get(StoredRing, ring_id))
    )


def earliest(several: Iterable[Threads]) -> Threads:
    merged: Threads = {}
    for threads in several:
        for key, since in threads.items():
            merged[key] = min(since, merged.get(key, since))
    return merged


def _has_history(uow: UnitOfWork, connector: str) -> bool:
    return uow.connectors.capabilities[connector].history != "none"
