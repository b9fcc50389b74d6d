"""A run's own messages: whom they mention, their buttons, and their edits."""

from collections.abc import Sequence
from typing import Any, TypedDict

from robotlab.connector import Capabilities
from robotlab.ids import new_id
from robotlab.store.records import Delivery, FileOwner, Run, StoredAction, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.urgency import Urgency

#: Where a message cannot be edited, its new text is sent once it has stood for this many seconds.
_SETTLES_AFTER = 60.0
#: More than the line takes that stands for a button where there are none.
_BUTTON_LINE = 120


class Offer(TypedDict):
    """An `Action` whose command exists and whose arguments are JSON."""

    label: str
    command: str
    arguments: dict[str, Any]


def say(
    uow: UnitOfWork,
    run: Run,
    text: str,
    thread_id: str | None,
    mention: Sequence[str],
    offers: Sequence[Offer],
    **details: Any,
) -> str | None:
    """Returns the message's id, if the run has a thread."""
    thread_id = thread_id or run.room
    people = uow.directory.resolve(mention, uow.now) if mention else []
    here = _reached_in(uow, run, thread_id, people) if people else []
    buttons = _store(uow, run, thread_id, offers)
    posted = uow.say(run, text, thread=thread_id, people=here, buttons=buttons, **details)
    for file in details.get("files", ()) if posted is None else ():
        if kept := uow.tx.get(FileOwner, run.id, file["digest"]):
            kept.sent_as = file
            uow.tx.put(kept)
    elsewhere = [person for person in people if person not in here]
    tell_directly(uow, run.id, text, elsewhere, markdown=details.get("markdown", False))
    return posted


def tell_directly(
    uow: UnitOfWork, run: str | None, text: str, people: Sequence[str], *, markdown: bool
) -> None:
    """For those whom a mention cannot reach."""
    for person in people if text.strip() else ():
        for connector, address in list(uow.directory.addresses(person).items())[:1]:
            thread = uow.new_thread(connector, address=address, direct=True)
            uow.post(thread, text, run=run, people=[person], markdown=markdown)


def edit(
    uow: UnitOfWork, run: Run, message_id: str | None, text: str, offers: Sequence[Offer] | None
) -> None:
    message = uow.tx.get(Delivery, message_id) if message_id else None
    if message is None:  # The timeline and the console stand in for a thread.
        _store(uow, run, None, offers or ())
        uow.say(run, text)
        return
    if offers is None and text == message.text:
        return
    if offers is not None:
        # New ids, so that a press on what was shown before never runs something else.
        for button in message.buttons:
            uow.tx.delete(StoredAction, button)
        message.buttons = _store(uow, run, message.thread, offers)
    message.text = text
    if _is_untried(message) or _can_be_edited(uow, message):
        # Progress leaves room in a rate limit, and holds up no new message.
        if message.ref and uow.connectors.capabilities[message.connector].edits_in_place:
            message.urgency = Urgency.STREAM
        uow.redraw(message)
    elif message.status not in ("failed", "dropped"):
        uow.tx.put(message)
        _follow_up(uow, message)


def send_edits_now(uow: UnitOfWork, run: Run) -> None:
    """The run has ended, so its messages will change no more."""
    if all(map(_edits_anything, uow.connectors.capabilities.values())):
        return
    for thread in {run.room, run.origin}:
        for message in uow.tx.unsent_in(thread) if thread else ():
            if message.edit_of and message.run == run.id and _is_untried(message):
                message.retry_at = None
                uow.redraw(message)


def _reached_in(uow: UnitOfWork, run: Run, thread_id: str | None, people: list[str]) -> list[str]:
    if thread_id is None:
        return []
    thread = uow.require(Thread, thread_id)
    if thread.direct:
        return [person for person in people if person == run.requester]
    return [person for person in people if uow.directory.address_on(thread.connector, person)]


def _store(uow: UnitOfWork, run: Run, thread: str | None, offers: Sequence[Offer]) -> list[str]:
    actions = [StoredAction(id=new_id("b", 10), run=run.id, thread=thread, **one) for one in offers]
    for action in actions:
        uow.tx.put(action)
    return [action.id for action in actions]


def _is_untried(message: Delivery) -> bool:
    return message.status == "pending" and not (
        message.ref or message.parts_sent or message.attempts
    )


def _can_be_edited(uow: UnitOfWork, message: Delivery) -> bool:
    can = uow.connectors.capabilities[message.connector]
    size = len(message.text) + _BUTTON_LINE * len(message.buttons)
    fits = can.size_limit is None or (size <= can.size_limit and not message.parts_sent)
    return can.edits and can.edits_text and fits


def _edits_anything(can: Capabilities) -> bool:
    return can.edits and can.edits_text and can.size_limit is None


def _follow_up(uow: UnitOfWork, message: Delivery) -> None:
    """One further message stands for all the edits that come before it is sent."""
    waiting = uow.tx.unsent_in(message.thread)
    later = next((one for one in waiting if one.edit_of == message.id and _is_untried(one)), None)
    later = later or uow.post(
        uow.require(Thread, message.thread),
        "",
        run=message.run,
        markdown=message.markdown,
        edit_of=message.id,
    )
    later.text, later.buttons = message.text, message.buttons
    later.retry_at = uow.now + _SETTLES_AFTER
    uow.redraw(later)
