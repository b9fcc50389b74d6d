"""A run's side of its thread: posting, editing, and reading what was said."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from robotlab import limits
from robotlab.errors import RobotLabError, UsageError
from robotlab.files import File
from robotlab.messages import Action, Location, Said
from robotlab.people.person import Person
from robotlab.questions.model import ANYONE
from robotlab.replay.fingerprints import digest
from robotlab.replay.steps import Steps
from robotlab.scope import Call, read_file
from robotlab.secrets import secrets_in
from robotlab.services import messages, runs, starting
from robotlab.services.files import keep
from robotlab.services.messages import Offer
from robotlab.store.records import THREAD_TOPIC, WITH_IMAGES, Delivery, Run, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode

#: Real seconds for which `ctx.place` waits for a thread's first message, and between its looks.
_PLACE_TIMEOUT, _PLACE_INTERVAL = 30.0, 0.05


class ConversationSteps(Steps):
    run: Run

    async def say(self, text: str, *, name: str | None = None, **details: Any) -> str | None:
        # Other text from the same line may be news, such as a changed plan above an approval.
        # Only a name says that it is not, and a second message is safer than a missing one.
        return await self.post(f"say {name or text}", text, self.run.room, **details)

    async def reply(self, text: str, *, name: str | None = None, **details: Any) -> str | None:
        return await self.post(f"reply {name or text}", text, self.run.origin, **details)

    async def post(
        self,
        name: str,
        text: str,
        thread: str | None,
        files: Sequence[File] = (),
        mention: Sequence[str] = (),
        buttons: Sequence[Action] = (),
        **details: Any,
    ) -> str | None:
        """Returns the message's id, if there was anywhere to post it."""
        limits.check_length(text, "The message")
        if not (text.strip() or files or buttons or mention):
            return None
        offers: list[Offer] = []
        try:
            if ANYONE in mention:
                raise UsageError('"anyone" cannot be mentioned. Name people or a group.')
            if mention:
                self.check_audience(mention)
            offers = self._offers(buttons)
        except UsageError:
            # Someone may have left, or a command have gone, since a message that is only replayed.
            if not self.has_begun(name):
                raise

        def post(uow: UnitOfWork) -> str | None:
            kept = keep(uow, self.run.id, files)
            return messages.say(uow, self.run, text, thread, mention, offers, files=kept, **details)

        posted: str | None = await self.effect(
            name, post, call=Call(None, (text,), exact=False), kind="message"
        )
        if self.place and self.place.thread is None:
            await self.locate()
        return posted

    async def edit(self, message: str | None, text: str, buttons: Sequence[Action] | None) -> None:
        """A replay passes over the edits that it has made, or the message would go backwards.

        Within `ctx.once` none is recorded: that code is run again only if its work is done again.
        """
        if self._stopped:
            raise asyncio.CancelledError
        name = f"(edit) {message} {digest(text)[:12]}"
        is_in_once = self.journal.kinds.get(self.path) == "once"
        # After one new edit, as of a text that holds the time, those that follow must follow it.
        if is_in_once or message in self._edited or not self.has_begun(name):
            offers = None if buttons is None else self._offers(buttons)
            if message or offers or not is_in_once:
                self._edited.add(message)
                self.journal.add(lambda uow: messages.edit(uow, self.run, message, text, offers))
        if not is_in_once:
            self.record_value(name, lambda: None)
        self.journal.save_soon()
        if is_in_once:
            await asyncio.sleep(0)  # so that a busy loop's progress gets out

    def stream(self, message_id: str, text: str, *, unfinished: bool) -> None:
        """Show a reply as it is written. Needs no record: a replay sets the same text again."""

        def change(uow: UnitOfWork) -> None:
            delivery = uow.require(Delivery, message_id)
            delivery.text, delivery.unfinished = runs.fit(text), unfinished
            uow.redraw(delivery)

        self.journal.add(change)
        self.journal.save_soon()

    async def locate(self) -> None:
        """Set `place`. A thread has an id only once the service has taken its first message."""
        found = None
        if (room := self.run.room) and not self.has_begun("(place)"):
            for _ in range(int(_PLACE_TIMEOUT / _PLACE_INTERVAL)):
                found, is_coming = await self.journal.database.read_with_retry(
                    lambda uow: _place_of(uow, room)
                )
                if not is_coming:
                    break
                await asyncio.sleep(_PLACE_INTERVAL)
        recorded = self.record_value("(place)", lambda: found and asdict(found))
        self.place, self.is_located = recorded and Location(**recorded), True

    async def thread(self, *, images: bool = False) -> list[Said]:
        """It is a wait, since only the leading process is sure to be connected to the service."""
        if self.run.room is None:
            return []
        found = await self.wait(
            await self.enter("wait", WITH_IMAGES if images else "thread", call=Call(exact=False)),
            topic=THREAD_TOPIC,
            begin=lambda uow: setattr(uow, "wants_thread", True),
        )
        if isinstance(found, str):
            raise RobotLabError(f"The thread could not be read. {found}")
        return [_said(one) for one in found or ()]

    @cached_property
    def _edited(self) -> set[str | None]:
        return set()

    def _offers(self, buttons: Sequence[Action]) -> list[Offer]:
        """A mistake is raised now, and not tomorrow to whoever presses the button."""
        offers = []
        for button in buttons:
            command = starting.find_startable(self.journal.database.registry, button.command)
            command.check_names(button.arguments)
            for name, value in button.arguments.items():
                # A `SecretStr` would be stored as its mask, and the command then run with that.
                if name in command.secret_names or any(secrets_in(value)):
                    raise UsageError(
                        f"A button cannot hold the secret {name}. Pass its name instead."
                    )
            named = {k: v.name for k, v in button.arguments.items() if isinstance(v, Person)}
            try:
                arguments = encode(to_jsonable_python(button.arguments | named))
            except PydanticSerializationError as error:
                raise UsageError(f"The arguments of {button!r} must be JSON. {error}") from None
            limits.check_length(str(arguments), f"The arguments of {button!r}")
            offers.append(Offer(label=button.label, command=button.command, arguments=arguments))
        return offers


def _said(stored: dict[str, Any]) -> Said:
    files = tuple(File.stored(one, read_file) for one in stored.get("files", ()))
    return replace(Said(**stored), at=datetime.fromtimestamp(stored["at"], UTC), files=files)


def _place_of(uow: UnitOfWork, room: str) -> tuple[Location, bool]:
    """Also whether the thread's first message is on its way."""
    thread = uow.require(Thread, room)
    is_coming = thread.ref is None and any(not one.attempts for one in uow.tx.unsent_in(room)[:1])
    return Location(thread.connector, thread.channel, thread.ref), is_coming
