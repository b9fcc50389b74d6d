"""All that a phone can do: answer a ring, or say that one failed.

Nothing else that it sends is routed, so it runs no command and starts no conversation.
"""

import re
import unicodedata

from robotlab.connector import ActionEvent, BounceEvent, Event, MessageEvent
from robotlab.connector.phones import CALL, SMS
from robotlab.inbound.typed_answers import Handled
from robotlab.questions.meaning import Utterance
from robotlab.questions.model import ParsedAnswer, QuestionState
from robotlab.questions.reply import tidy
from robotlab.questions.wording import status_line
from robotlab.services import messages, questions
from robotlab.services.delivery_results import record_failure
from robotlab.services.ladders import climbs, wording
from robotlab.services.ladders.failures import ring_failed
from robotlab.services.ladders.phones import Phone, read_code, spell
from robotlab.services.ladders.rungs import has_chat
from robotlab.store.records import Climb, Delivery, StoredRing
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import one_line
from robotlab.times.marks import localize

#: Then we fall silent until our next text, or two robots could write to each other for ever.
_MOST_MISSES = 5
_LONGEST_REPLY = 160
_MOST_OFFERED = 2
_CODE = re.compile(r"\b[0-9]{3,12}\b")
_NOT_UNDERSTOOD = "That did not count. Reply with just the code from the text that you mean."


def route(uow: UnitOfWork, connector: str, event: Event) -> Handled | None:
    if isinstance(event, BounceEvent):
        return _failed(uow, connector, event)
    if not isinstance(event, ActionEvent | MessageEvent):
        return None
    rungs = uow.connectors.capabilities[connector].rungs
    if (person := uow.directory.owner_of_phone(rungs, event.sender.address)) is None:
        return None
    if isinstance(event, ActionEvent):
        return Handled(_pressed(uow, rungs, event, person))
    if SMS not in rungs:
        return None
    reply = _texted(uow, event, person)
    if reply and uow.from_history and has_chat(uow, person):  # No request waits for this reply.
        late = f"Your text has only now been read. {reply}"
        messages.tell_directly(uow, None, late, [person], markdown=False)
    return Handled(reply)


def _failed(uow: UnitOfWork, connector: str, event: BounceEvent) -> Handled | None:
    ring = uow.tx.get(StoredRing, event.delivery)
    if ring is None or ring.rung not in uow.connectors.capabilities[connector].rungs:
        return None
    if ring.rung == SMS and not ring.is_answered:  # Unlike a missed call, it is for an operator.
        record_failure(uow, uow.require(Delivery, ring.id), event.reason, bounced=True)
    else:
        ring_failed(uow, ring, event.reason, for_good=True)
    return Handled()


def _pressed(uow: UnitOfWork, rungs: tuple[str, ...], event: ActionEvent, person: str) -> str:
    ring = uow.tx.get(StoredRing, event.question)
    if not ring or ring.rung not in rungs or not _went_to(ring, person, event.sender.address):
        return "That is too old to answer, or was not for you."
    keys = [str(key) for key in range(1, len(ring.choices) + 1)]
    if event.value not in keys:
        return "That is not one of the choices."
    return _answer(uow, ring, keys.index(event.value), event.at)


def _went_to(ring: StoredRing, person: str, address: str) -> bool:
    return (ring.person, ring.address) == (person, address)


def _texted(uow: UnitOfWork, event: MessageEvent, person: str) -> str:
    phone, reply = Phone.load(uow, event.sender.address), _NOT_UNDERSTOOD
    text = unicodedata.normalize("NFKC", event.text[:_LONGEST_REPLY])
    if _CODE.search(text) or not Utterance(text, uow.config.vocabulary).says_ack:
        meant = _coded(uow, phone, text)
    else:
        waiting = _open_texts(uow, phone, person)
        meant = _latest_if_sure(uow, phone, event.at or uow.now) if len(waiting) < 2 else None
        reply = _which(uow, waiting) if waiting else reply
    if meant and len(event.text) <= _LONGEST_REPLY and _went_to(meant[0], person, phone.address):
        return _answer(uow, *meant, event.at)
    phone.misses += 1
    phone.save(uow)
    return reply if phone.misses <= _MOST_MISSES else ""


def _open_texts(uow: UnitOfWork, phone: Phone, person: str) -> list[StoredRing]:
    """The latest text about each question that is waiting for them, newest first."""
    latest = set()
    for question in uow.tx.open_questions_for(person):
        if (climb := uow.tx.get(Climb, question.id, person)) and climb.state == "climbing":
            latest.update([ring for _, rung, ring in climb.tried if rung == SMS][-1:])
    rings = filter(None, (uow.tx.get(StoredRing, one) for one in latest))
    theirs = (ring for ring in rings if _went_to(ring, person, phone.address))
    return sorted(theirs, key=lambda ring: ring.code or 0, reverse=True)


def _latest_if_sure(uow: UnitOfWork, phone: Phone, at: float) -> tuple[StoredRing, int] | None:
    """For a reply with no code. One that is read back after downtime counts as of its own time."""
    ring = uow.tx.get(StoredRing, phone.latest[SMS]) if SMS in phone.latest else None
    return (ring, 0) if ring and phone.unsure_until <= at else None


def _which(uow: UnitOfWork, rings: list[StoredRing]) -> str:
    shown = rings[:_MOST_OFFERED]
    room = (_LONGEST_REPLY - 60) // len(shown)
    offers = "; ".join(
        f"{spell(ring.code or 0)} for {one_line(uow.require(Delivery, ring.id).text, room)}"
        for ring in shown
    )
    more = "; or an older code" if len(rings) > len(shown) else ""
    return f"Which one? Reply {offers.rstrip('.')}{more}."


def _coded(uow: UnitOfWork, phone: Phone, text: str) -> tuple[StoredRing, int] | None:
    """The ring and the choice. Words beside a code must say the same as it does."""
    codes, words = _CODE.findall(text), _CODE.sub(" ", text)
    said = Utterance(words, uow.config.vocabulary)
    code = read_code(codes[0]) if len(codes) == 1 else None
    ring = None if code is None else uow.tx.ring_with_code(phone.address, code)
    if ring is None or (choice := (code or 0) - (ring.code or 0)) >= len(ring.choices):
        return None
    names_it = tidy(words).removeprefix("to ") in ("", tidy(ring.choices[choice]))
    agrees = names_it or said.is_courtesy or (choice == 0 and said.acknowledges)
    return (ring, choice) if agrees else None


def _answer(uow: UnitOfWork, ring: StoredRing, choice: int, at: float | None) -> str:
    ring.is_answered = True
    uow.tx.put(ring)
    ids, acknowledged, elsewhere = climbs.questions_in(uow, ring), 0, 0
    reply = "That is too old to answer."
    for question in filter(None, (uow.tx.get(QuestionState, one) for one in ids)):
        label = ring.choices[choice]
        question = _follow_up(uow, question, ring.person, label) if choice else question
        parsed = ParsedAnswer(label) if choice else wording.acknowledgement(question)
        if choice and question.status == "provisional":  # "Closed" would pass for resolved.
            reply = "That did not count: an earlier answer is being checked. Try again in a moment."
        elif question.status != "open":
            reply = f"That is closed already. {status_line(question)}"
        elif parsed is None:
            _stop_ringing(uow, question, ring.person)
            elsewhere += 1
            reply = "The ringing has stopped. It still needs your answer, in chat or the console."
        elif refusal := questions.answer(uow, question, ring.person, parsed, at).refusal:
            reply = refusal
        else:
            acknowledged += 1
            reply = f"You chose {label}." if choice else "Acknowledged."
            reply += "" if ring.rung == CALL else f" {question.text}"
    covered = set(ids)
    others = sum(one.id not in covered for _, one in climbs.under_way(uow, ring.person))
    more = f" Others that wait for you: {others}." if others else ""
    if len(ids) == 1:
        return _fit(uow, ring.person, reply, more)
    counts = {
        "Acknowledged": acknowledged,
        "Still to answer in chat or the console": elsewhere,
        "No longer waiting for you": len(ids) - acknowledged - elsewhere,
    }
    return " ".join(f"{what}: {count}." for what, count in counts.items() if count) + more


def _fit(uow: UnitOfWork, person: str, reply: str, end: str) -> str:
    reply = one_line(localize(reply, uow.directory.own_zone(person)), _LONGEST_REPLY - len(end) - 1)
    return reply + ("" if reply.endswith((".", "?", "!", "…")) else ".") + end


def _follow_up(uow: UnitOfWork, page: QuestionState, person: str, label: str) -> QuestionState:
    """Whoever has acknowledged a page may go on to resolve it, which is by then another question.

    That is the same matter only if its author says so, with the same metadata in the same run.
    """
    vote = page.votes.get(person)
    has_it = vote and ParsedAnswer(vote["value"]) == wording.acknowledgement(page)
    if page.status == "open" or not (has_it and page.run and page.metadata):
        return page
    follow_ups = [
        one
        for one in uow.tx.questions_of(page.run, "open")
        # One that is not optional wakes people, and a code that is sent twice must not skip them.
        if one.optional and one.metadata == page.metadata and label in one.choices
    ]
    return follow_ups[0] if len(follow_ups) == 1 else page


def _stop_ringing(uow: UnitOfWork, question: QuestionState, person: str) -> None:
    if (climb := uow.tx.get(Climb, question.id, person)) and climb.state != "stopped":
        climbs.stop(uow, climb, for_good=True)
        uow.audit("woken", by=person, run=question.run, question=question.id)
