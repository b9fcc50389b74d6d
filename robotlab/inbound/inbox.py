"""Commit, then acknowledge: each event is stored under its own id, with all that it causes."""

import asyncio
import traceback
from dataclasses import asdict, replace
from typing import Any, cast

from robotlab import connector as events
from robotlab.connector import (
    ActionEvent,
    CommandEvent,
    DeleteEvent,
    Event,
    MessageEvent,
    Place,
    Sender,
)
from robotlab.errors import StoreError, describe
from robotlab.files import File
from robotlab.inbound import attachments
from robotlab.inbound.dead_letters import dead_letter, may_hold_a_secret
from robotlab.inbound.router import route
from robotlab.inbound.typed_answers import starts_with_label
from robotlab.questions.model import QuestionState
from robotlab.scope import read_file, spawn
from robotlab.secrets import scrub
from robotlab.services import files, operators, question_messages
from robotlab.services.operators import CLI
from robotlab.services.recovery import restoring
from robotlab.store.changes import Changes
from robotlab.store.database import Database, log
from robotlab.store.protocol import RowId
from robotlab.store.records import DEAD_LETTERED, Delivery, InboxItem, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.worker import Worker
from robotlab.times.marks import unmarked

_EVENTS: dict[str, Any] = {
    "command": events.CommandEvent,
    "message": events.MessageEvent,
    "reaction": events.ReactionEvent,
    "delete": events.DeleteEvent,
    "action": events.ActionEvent,
    "bounce": events.BounceEvent,
    "directory": events.DirectoryEvent,
}
_LONGEST_WAIT_FOR_A_SEND = 600.0
#: A change made by the command line is noticed within this many seconds.
_POLL_INTERVAL = 0.2
_APOLOGY = (
    "Something went wrong on my side, so that was not carried out. It is in the server's log."
)


class Inbox(Worker):
    def __init__(self, database: Database) -> None:
        self._database = database
        #: A message is waiting for a send, so the end of each send is worth a look.
        self._waiting_for_send = False
        self._polling: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Any process accepts events. Only the leader looks for what is pending."""
        await self.drain()
        self._polling = spawn(self._poll())

    def quiesce(self) -> None:
        if self._polling:
            self._polling.cancel()

    async def accept(self, source: str, event: Event, *, from_history: bool = False) -> str | None:
        """Returns the reply for the sender alone. A redelivery gets the same one."""
        item_id = f"{source} {event.id}"

        def new_item(uow: UnitOfWork) -> InboxItem:
            payload = unmarked(asdict(event)) | {"from_history": from_history}
            if isinstance(event, MessageEvent):
                payload["files"] = [file.attachment for file in event.files]
            return InboxItem(
                id=item_id, source=source, status="pending", payload=payload, received_at=uow.now
            )

        def take(uow: UnitOfWork) -> tuple[InboxItem, str]:
            if (item := uow.tx.get(InboxItem, item_id)) is None:
                files.keep(uow, item_id, fetched)
                item = self._process(uow, new_item(uow))
            return item, uow.unstored_reply

        about: list[RowId] = [(InboxItem, item_id)]
        if isinstance(event, ActionEvent):
            about.append((QuestionState, event.question))
        unstored_reply = ""
        fetched: list[File] = []
        if isinstance(event, MessageEvent) and any(file.data is not None for file in event.files):
            event = replace(event, files=(fetched := await attachments.fetched(event.files)))
        try:
            try:
                item, unstored_reply = await self._database.commit(take, *about, via=source)
            except files.NotFetched:  # Only now is it known that they are wanted.
                fetched = await attachments.fetched(cast("MessageEvent", event).files)
                event = replace(cast("MessageEvent", event), files=fetched)
                item, unstored_reply = await self._database.commit(take, *about, via=source)
        except StoreError:
            raise
        except Exception as error:
            failure = self._log(source, asdict(event), error)
            if isinstance(event, MessageEvent):
                why = "Its message could not be handled. Send it again."
                event = replace(event, files=[attachments.lost(one, why) for one in event.files])
            item = await self._database.commit(
                lambda uow: dead_letter(uow, new_item(uow), failure), via=source
            )
        if item.status == "pending":
            self._waiting_for_send = True
            self._drain_soon()
        is_from_a_phone = self._database.connectors.capabilities[source].rungs
        if isinstance(event, MessageEvent) and not is_from_a_phone:
            return None
        return _APOLOGY if item.status == DEAD_LETTERED else unstored_reply or item.reply or None

    async def drain(self, ending: str | None = None) -> None:
        """Handle what is pending: the command line's operations, and messages that had to wait.

        Those that may be for the `ending` question wait no longer.
        """
        pending = await self._database.read_with_retry(
            lambda uow: uow.tx.events_with_status("pending")
        )
        left = [item for item in pending if await self._resume(item, ending) == "pending"]
        self._waiting_for_send = bool(left)

    async def _resume(self, item: InboxItem, ending: str | None) -> str:
        def process(uow: UnitOfWork) -> str:
            current = uow.tx.get(InboxItem, item.id)
            if current is None or current.status != "pending":
                return "done"
            uow.via = item.source
            uow.erased_a_secret |= may_hold_a_secret(current.payload, uow.registry)
            return self._process(uow, current, ending).status

        try:
            return await self._database.commit_with_retry(process)
        except Exception as error:
            failure = self._log(item.source, item.payload, error)
            return (
                await self._database.commit_with_retry(lambda uow: dead_letter(uow, item, failure))
            ).status

    def _process(self, uow: UnitOfWork, item: InboxItem, ending: str | None = None) -> InboxItem:
        uow.event = item.id
        if item.source == CLI:
            return operators.settle(uow, item.id)
        event = _event(item.payload)
        if isinstance(event, MessageEvent) and (
            _would_overtake(uow, item) or _may_follow_a_send(uow, item, event, ending)
        ):
            files.keep(uow, item.id, event.files)
            uow.tx.put(item)
            return item
        uow.from_history = item.payload["from_history"]
        if isinstance(event, DeleteEvent) and (
            event.place.direct or uow.find_thread(item.source, event.place)
        ):
            _pass_over(uow, item.source, event.message)
        # A message that was both written and edited while we were away is simply a message.
        edit_of = event.edit_of if isinstance(event, MessageEvent) and uow.from_history else None
        if edit_of and _pass_over(uow, item.source, edit_of):
            event = replace(cast("MessageEvent", event), id=edit_of, edit_of=None)
        handled = route(uow, item.source, event)
        if isinstance(event, MessageEvent | CommandEvent) and event.at:
            restoring.hold_if_seen_before(uow, event.at)
        if item.payload.get("files"):
            files.release(uow, item.id)
        item.status, item.payload, item.reply = "done", None, (handled and handled.reply) or ""
        if handled:
            uow.tx.put(item)
        else:
            uow.tx.delete(InboxItem, item.id)
        return item

    def _log(self, source: str, payload: dict[str, Any], error: Exception) -> str:
        """Returns what to store of the error."""
        if may_hold_a_secret(payload, self._database.registry):  # which its message could quote
            trace = "".join(traceback.format_tb(error.__traceback__))
            log.error(
                "An event from %s was dead-lettered\n%s%s", source, trace, type(error).__name__
            )
        else:
            log.error("An event from %s was dead-lettered", source, exc_info=error)
        return str(scrub(describe(error), self._database.credentials))

    def wake(self, changes: Changes) -> None:
        if self._waiting_for_send and changes.written and changes.written.ended_a_send:
            self._drain_soon()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_INTERVAL)
            await self.drain()

    def _drain_soon(self) -> None:
        self._database.start_job(self.drain())


def _pass_over(uow: UnitOfWork, source: str, event_id: str) -> bool:
    """See to it that an outdated event is not handled later. False if it has been already."""
    item_id = f"{source} {event_id}"
    if (known := uow.tx.get(InboxItem, item_id)) and known.status != "pending":
        return False
    uow.tx.put(InboxItem(id=item_id, source=source, status="done", received_at=uow.now))
    return True


def _would_overtake(uow: UnitOfWork, item: InboxItem) -> bool:
    """Whether an earlier message from the same person in the same place is still waiting."""
    for earlier in uow.tx.events_with_status("pending"):
        if earlier.id == item.id:
            break
        if earlier.source == item.source and all(
            earlier.payload[part] == item.payload[part] for part in ("sender", "place")
        ):
            return True
    return False


def _may_follow_a_send(
    uow: UnitOfWork, item: InboxItem, message: MessageEvent, ending: str | None
) -> bool:
    """Whether this could answer a question whose sending has not been recorded yet.

    Handled now, it would find no thread, or only the other questions in it.
    """
    if uow.now - item.received_at > _LONGEST_WAIT_FOR_A_SEND:
        return False
    if message.place.thread is None and not message.place.direct:
        return False
    known = uow.find_thread(item.source, message.place)
    in_doubt = uow.tx.messages_on((item.source,), ("sending",))
    for delivery in question_messages.of(uow, ending) if ending else ():
        if delivery.ref and _may_be_for(message, delivery, uow.require(Thread, delivery.thread)):
            return False
    for post in uow.tx.messages_about_questions_in(known.id) if known and in_doubt else ():
        if post.ref and post.question and starts_with_label(message.text, post.question):
            return False
    for delivery in in_doubt:
        if not delivery.is_question_message or delivery.created_at > item.received_at:
            continue
        thread = uow.require(Thread, delivery.thread)
        if known:
            if thread.id == known.id:
                return True
        elif thread.channel == message.place.channel or thread.address == message.sender.address:
            return True
    return False


def _may_be_for(message: MessageEvent, delivery: Delivery, thread: Thread) -> bool:
    """From another thread, only a label reaches a question."""
    return thread.channel == message.place.channel and (
        message.place.thread in (None, thread.ref)
        or starts_with_label(message.text, str(delivery.question))
    )


def _event(payload: dict[str, Any]) -> Event:
    fields = {key: value for key, value in payload.items() if key != "from_history"}
    if "sender" in fields:
        fields["sender"] = Sender(**fields["sender"])
    if fields.get("account"):
        fields["account"] = events.Account(**fields["account"])
    if "place" in fields:
        fields["place"] = Place(**fields["place"])
    if "files" in fields:
        fields["files"] = [File.stored(one, read_file) for one in fields["files"]]
    event: Event = _EVENTS[fields["kind"]](**fields)
    return event
