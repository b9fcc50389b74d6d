"""What a stored message becomes on its service, given what that service can do."""

from dataclasses import replace
from datetime import tzinfo

from robotlab.connector import Button, Capabilities, Outgoing, Place
from robotlab.connector.layout import cut_point
from robotlab.files import File, label
from robotlab.questions import cards
from robotlab.questions.kinds.base import MOST_NAMED
from robotlab.questions.model import QuestionState
from robotlab.scope import read_file
from robotlab.services.ladders import ringing
from robotlab.store.records import Delivery, Run, StoredAction, StoredRing, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import has_times, localize
from robotlab.urgency import Urgency

#: How much is shown of a text that goes as a file.
_EXCERPT = 600
_END_OF_CODE = "\n```"


def draw(
    uow: UnitOfWork, delivery: Delivery, question: QuestionState | None, urgency: Urgency
) -> Outgoing:
    thread = uow.require(Thread, delivery.thread)
    can = uow.connectors.capabilities[delivery.connector]
    text, card = delivery.text, None
    if question and delivery.is_question_message:
        reader = delivery.people[0] if thread.id != question.room and delivery.people else None
        text, card = question.text, cards.card(question, reader)
        card = cards.adapted(question, card, can, direct=thread.direct)
    if not can.times and has_times(text + card.status + card.detail if card else text):
        zone = _readers_zone(uow, delivery, thread)
        text = localize(text, zone)
        if card:
            card = replace(
                card, status=localize(card.status, zone), detail=localize(card.detail, zone)
            )
    text, files = _with_files(uow, delivery, text, question if card else None)
    actions = filter(None, (uow.tx.get(StoredAction, one) for one in delivery.buttons))
    buttons = [Button(action.label, action.id) for action in actions]
    if not (can.actions and can.buttons):
        lines = [f"{button.label}: /robotlab press {button.value}" for button in buttons]
        text, buttons = "\n".join(filter(None, [text, *lines])), []
    place = None
    if thread.channel is not None:
        place = Place(thread.channel, thread.ref if can.threads else None, thread.direct)
    # An update notifies nobody, so it need not name a whole crowd again.
    people = delivery.people[:MOST_NAMED] if delivery.ref else delivery.people
    addresses = (uow.directory.address_on(thread.connector, person) for person in people)
    return Outgoing(
        id=delivery.id,
        thread_id=thread.id,
        place=place,
        person=thread.address,
        text=text,
        markdown=delivery.markdown,
        unfinished=delivery.unfinished,
        mentions=[] if thread.direct else [address for address in addresses if address],
        card=card,
        ring=ringing.draw(uow, uow.require(StoredRing, delivery.id)) if can.rungs else None,
        buttons=buttons,
        files=files if delivery.ref is None else (),
        urgency=urgency,
        metadata=question.metadata if question else {},
        created_at=delivery.created_at,
    )


def _readers_zone(uow: UnitOfWork, delivery: Delivery, thread: Thread) -> tzinfo | None:
    if not thread.direct:
        return None
    if thread.address:
        return uow.directory.own_zone(uow.directory.name_for(thread.connector, thread.address))
    run = uow.tx.get(Run, delivery.run) if delivery.run else None  # They began this thread.
    return uow.directory.own_zone(run.requester) if run and run.requester else None


def _with_files(
    uow: UnitOfWork, delivery: Delivery, text: str, question: QuestionState | None
) -> tuple[str, list[File]]:
    """The text names each file that does not go with it."""
    can = uow.connectors.capabilities[delivery.connector]
    takes_files = can.files and not delivery.files_refused
    files: list[File] = []
    notes, left_out = [], False
    for one in question.files if question else delivery.files:
        if one["problem"] or not one["size"]:
            notes.append(f"Not attached: {label(one)}. {one['problem'] or 'It is empty.'}")
        elif takes_files and not File.stored(one, read_file).past_limit(files):
            files.append(File.stored(one, read_file))
        else:
            notes += [] if question else [f"Not attached: {label(one)}"]
            left_out = True
    if left_out:
        url = (uow.config.http.url or "").rstrip("/")
        page = f"questions/{question.id}" if question else f"runs/{delivery.run}"
        why = delivery.files_refused or (
            "They are too many for one message." if can.files else "Files cannot be sent here."
        )
        notes.append(f"{why} The console has them: {url}/console/{page}")
    is_long = can.long_text is not None and len(text) > can.long_text
    is_final = not (question or delivery.unfinished or delivery.ref)
    if is_long and is_final and takes_files:
        whole = File("message.md" if delivery.markdown else "message.txt", text)
        if not whole.past_limit(files):
            files.insert(0, whole)
            start = text[: cut_point(text, _EXCERPT) or _EXCERPT].rstrip()
            is_in_code = delivery.markdown and start.count("```") % 2
            text = f"{start}{_END_OF_CODE if is_in_code else ''}\n… All of it is in {whole}."
    return "\n".join(filter(None, [text, *notes])) or ", ".join(map(str, files)), files


def can_be_shown(delivery: Delivery, can: Capabilities) -> bool:
    """A reply that is still being written needs edits, and room to grow."""
    if delivery.unfinished:
        return can.edits and can.size_limit is None
    return can.edits or delivery.ref is None


def skip(uow: UnitOfWork, delivery: Delivery, message: Outgoing) -> list[Delivery]:
    """Pass over what cannot be shown. Returns the closing message, if one is due in its place."""
    delivery.status = "sent"
    uow.save_delivery(delivery)
    card, closing = message.card, f"{delivery.id}-end"
    if card is None or card.is_open or uow.tx.get(Delivery, closing) is not None:
        return []
    thread, text = uow.require(Thread, delivery.thread), cards.closing_text(message.text, card)
    # How a page ended must not take the room of the next page.
    urgency = max(delivery.urgency, Urgency.ANSWER)
    return [uow.post(thread, text, id=closing, run=delivery.run, urgency=urgency)]
