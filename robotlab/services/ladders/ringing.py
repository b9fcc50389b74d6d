"""Fires the rungs that are due. All that is due for one person on one rung is a single ring."""

from robotlab.connector import Button, Ring
from robotlab.connector.phones import SMS
from robotlab.durations import format_duration
from robotlab.questions.model import QuestionState
from robotlab.services import gaps, question_messages
from robotlab.services.ladders import climbs, rungs, wording
from robotlab.services.ladders.phones import INTERVAL, Phone
from robotlab.store.records import Climb, Delivery, Document, StoredRing, Timer
from robotlab.store.unit_of_work import UnitOfWork

#: The key, in its metadata, of the question that tests a ladder.
TEST = "ladder_test"
#: A rung that is later than this has waited for a server.
_LATE_AFTER = 10.0
#: After downtime, how long it waits for answers to be read that were given meanwhile.
_TIME_TO_READ = 10.0
#: How long after a text a reply may still be meant for it.
_LATEST_REPLY = 86_400.0
_MOST_REMEMBERED = 50

_Due = tuple[Climb, QuestionState]


def must_wait_for_a_server(uow: UnitOfWork) -> bool:
    """As in `robotlab chat`, which uses none of the services that the rungs are on."""
    connectors = uow.connectors
    has_a_phone = any(connectors.capabilities[name].rungs for name in connectors.names)
    return not has_a_phone and any(map(connectors.is_switched_off, uow.config.connectors))


def fire(uow: UnitOfWork, person: str) -> None:
    due: dict[str, list[_Due]] = {}
    found = uow.tx.due_climbs(person, uow.now)
    for climb in found:
        question = uow.require(QuestionState, climb.question)
        if not (uow.directory.is_listed(person) and climbs.is_needed(uow, question, person)):
            climbs.stop(uow, climb, for_good=False)
            continue
        for by in _take_due(uow, climb, question):
            due.setdefault(by, []).append((climb, question))
    for by, some in due.items():
        if rungs.problem(uow, person, by):  # A reload has taken it away.
            for climb, _ in some:
                climbs.move_on(uow, climb)
        elif by in uow.directory.people[person].phones:
            _ring(uow, person, by, some)
        else:
            for _, question in some:
                question_messages.show_on(uow, question, person, by, remind=True)
    for climb in found:
        climbs.save(uow, climb)
    uow.tx.delete(Timer, "ladder", person, "")
    if (following := uow.tx.next_climb_due(person)) is not None:
        climbs.set_timer(uow, person, following)


def _take_due(uow: UnitOfWork, climb: Climb, question: QuestionState) -> list[str]:
    """After downtime the first overdue rung fires alone, and the others keep their distance."""
    if climb.due is not None and (late := uow.now - climb.due) > _LATE_AFTER:
        if gaps.last_stored(uow, question) is not None:
            late += _TIME_TO_READ
        climbs.shift(climb, late)
        climb.held = {by: due + late for by, due in climb.held.items()}
    # The margin is for what the shifts have rounded.
    waiting, now = [*((due, by) for by, due in climb.held.items()), *climb.rungs], uow.now + 1e-3
    climb.held = {by: due for by, due in climb.held.items() if due > now}
    climb.rungs = [(due, by) for due, by in climb.rungs if due > now]
    return list(dict.fromkeys(by for due, by in waiting if due <= now))


def _ring(uow: UnitOfWork, person: str, rung: str, due: list[_Due]) -> None:
    phone = Phone.load(uow, uow.directory.people[person].phones[rung])
    pages = any(question.priority == "page" for _, question in due)
    if (free_at := phone.free_at(uow, rung, pages=pages)) > uow.now:
        for climb, question in due:
            climb.held[rung] = free_at
            if (wait := round(free_at - uow.now)) > INTERVAL:
                detail = f"{person} by {rung}, for {format_duration(wait)}: it has rung so often"
                uow.audit("ring delayed", detail, run=question.run, question=question.id)
        return
    if len(due) > 1:
        due = _with_those_rung_before(uow, person, rung, due)
    questions = [question for _, question in due]
    thread = uow.new_thread(str(uow.connectors.phone_for(rung)), address=phone.address, direct=True)
    delivery = uow.post(
        thread,
        wording.text(questions, uow.directory.own_zone(person)),
        people=[person],
        urgency=min(map(question_messages.urgency_of, questions)),
    )
    ring = StoredRing(
        id=delivery.id,
        person=person,
        address=phone.address,
        rung=rung,
        choices=wording.choices(questions, rung),
        needed_by=len(due),
    )
    ids = [question.id for question in questions]
    uow.tx.put(Document(owner=climbs.RING_QUESTIONS, key=ring.id, value=ids))
    if rung == SMS:
        _give_codes(uow, phone, ring)
    uow.tx.put(ring)
    phone.latest = phone.latest | {rung: ring.id}
    if not all(TEST in question.metadata for question in questions):  # It must delay no page.
        phone.count(rung, uow.now, pages=pages)
    phone.save(uow)
    detail = f"{person} by {rung}" + (f", with {len(due) - 1} more" if len(due) > 1 else "")
    for climb, question in due:
        climb.held.pop(rung, None)
        climb.ringing.append(ring.id)
        climb.tried = [*climb.tried, (uow.now, rung, ring.id)][-_MOST_REMEMBERED:]
        climbs.save(uow, climb)
        uow.audit("rang", detail, run=question.run, question=question.id)


def _with_those_rung_before(uow: UnitOfWork, person: str, rung: str, due: list[_Due]) -> list[_Due]:
    """So that in a storm, one answer to the latest bundle leaves none of it behind."""
    new = {question.id for _, question in due}
    return due + [
        (climb, question)
        for climb, question in climbs.under_way(uow, person)
        if question.id not in new and any(by == rung for _, by, _ in climb.tried)
    ]


def _give_codes(uow: UnitOfWork, phone: Phone, ring: StoredRing) -> None:
    ring.code, phone.misses = phone.take_codes(uow, len(ring.choices)), 0
    earlier = uow.tx.get(StoredRing, phone.latest[SMS]) if SMS in phone.latest else None
    if earlier and climbs.questions_in(uow, earlier) != climbs.questions_in(uow, ring):
        # Never before now, since a reply that was written earlier may yet be read back.
        texted_at = uow.require(Delivery, earlier.id).created_at
        phone.unsure_until = max(texted_at + _LATEST_REPLY, uow.now)


def draw(uow: UnitOfWork, ring: StoredRing) -> Ring:
    ids = climbs.questions_in(uow, ring)
    page = f"/questions/{ids[0]}" if len(ids) == 1 else ""
    public_url = uow.config.http.public_url
    return Ring(
        rung=ring.rung,
        choices=[Button(label, str(key)) for key, label in enumerate(ring.choices, 1)],
        hint=wording.hint(ring),
        url=public_url and f"{public_url}/console{page}",
        count=len(ids),
        is_over=ring.needed_by <= 0,
    )
