"""The terminal as a chat service, on which everyone's address is their name."""

import asyncio
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from robotlab.cli.chat.screen import Screen
from robotlab.config import LOCAL
from robotlab.connector import (
    FORM,
    ActionEvent,
    Capabilities,
    Card,
    CommandEvent,
    Connector,
    FilesRefused,
    Host,
    MessageEvent,
    Outgoing,
    Place,
    ReactionEvent,
    Sender,
    Sent,
)
from robotlab.errors import UsageError
from robotlab.files import File
from robotlab.ids import new_id
from robotlab.text import one_line
from robotlab.times.marks import unmarked

_CHANNEL = "terminal"


class TerminalConnector(Connector):
    name = LOCAL
    capabilities = Capabilities(files=True, edits_in_place=False)
    is_terminal = True

    def __init__(self, screen: Screen) -> None:
        #: Where talk goes: the thread that was begun last.
        self.thread: Place | None = None
        #: The questions that have been on the screen, with the status that each last showed.
        self.shown: dict[str, str] = {}
        #: They go with the next message.
        self.attached: list[File] = []
        self.channel = _CHANNEL
        #: The latest message, with its text.
        self._last: tuple[Place, str, str] | None = None
        self._margins: dict[str, str] = {}
        self._typed: list[MessageEvent] = []
        self._screen = screen
        self._numbers: dict[str | None, int] = {}

    async def start(self, host: Host) -> None:
        self._host = host

    async def stop(self) -> None:
        pass

    async def command(self, person: str, name: str, text: str) -> None:
        event = CommandEvent(
            id=_new_ref(), sender=_sender(person), place=Place(self.channel), name=name, text=text
        )
        if reply := await self._host.accept(event):
            self._screen.tell(reply)

    async def fill(self, person: str, question: str, fields: dict[str, str]) -> None:
        event = ActionEvent(
            id=_new_ref(),
            sender=_sender(person),
            place=Place(_CHANNEL),
            question=question,
            value=FORM,
            fields=fields,
        )
        if reply := await self._host.accept(event):
            self._screen.tell(reply)

    async def say(self, person: str, text: str, in_view: list[str]) -> None:
        ref = _new_ref()
        self.thread = self.thread or Place(self.channel, ref)
        self._last = (self.thread, ref, text)
        files, self.attached = self.attached, []
        event = MessageEvent(
            id=ref,
            ref=ref,
            sender=_sender(person),
            place=self.thread,
            text=text,
            addressed=True,
            in_view=in_view,
            files=files,
        )
        self._typed.append(replace(event, at=self._host.clock.now(), files=()))
        await self._host.accept(event)

    def enter(self, channel: str | None) -> None:
        self.channel, self.thread = channel or _CHANNEL, None

    async def react(self, person: str, emoji: str) -> None:
        if not (self._last and emoji):
            raise UsageError("Write a message, and then react to it: /react ticket")
        if not self._host.takes_reaction(emoji):
            raise UsageError(f"No bot listens for {emoji[:40]!r}. /try lists those that do.")
        place, ref, text = self._last
        await self._host.accept(
            ReactionEvent(
                id=_new_ref(), sender=_sender(person), place=place, emoji=emoji, ref=ref, text=text
            )
        )

    def attach(self, typed: str) -> File:
        """The path may be quoted or escaped, as when a file is dropped on the terminal."""
        readings = map(os.path.expanduser, (typed, typed.strip("'\""), _unescaped(typed)))
        if (path := next(filter(os.path.isfile, readings), None)) is None:
            raise UsageError(f"There is no file {typed!r}. Write /attach and a file's path.")
        try:
            with Path(path).open("rb") as source:
                file = File(path, source.read(File.MAX_SIZE + 1))
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
        if why := file.past_limit(self.attached):
            raise UsageError(f"{file.name} is not attached. {why}")
        self.attached.append(file)
        return file

    async def send(self, message: Outgoing) -> Sent:
        saved = [await _save(file) for file in message.files]
        ref = _new_ref()
        place = message.place or Place(f"@{message.person}", direct=True)
        if place.thread is None:
            place = Place(place.channel, ref, place.direct)
            self.thread = self.thread if place.direct else place
        self._last = (place, ref, message.text)
        if message.card:
            self._margins.setdefault(message.card.question, self._margin(place))
            self.show_question(self._margin(place), message.text, message.card)
        else:
            self._show_text(place, message)
        for path in saved:
            self._screen.show(self._margin(place), (f"Saved as {path}", "dim"))
        return Sent(place, ref, self._host.clock.now())

    async def send_ephemeral(self, message: Outgoing, event: str) -> None:
        self._show_text(Place(f"@{message.person}", direct=True), message)

    async def update(self, message: Outgoing, ref: str) -> str:
        place, card = message.place or Place(_CHANNEL), message.card
        if card is None:
            self._show_text(place, message)
        else:
            self._margins.setdefault(card.question, self._margin(place))
            self.show_status(message.text, card)
        return ref

    async def transcript(self, place: Place) -> list[MessageEvent]:
        return [event for event in self._typed if event.place == place]

    def show_status(self, text: str, card: Card) -> None:
        """Once, though a question may have several messages."""
        status = unmarked(card.status)
        if self.shown.get(card.question) != status:
            self.shown[card.question] = status
            heading = f"[{card.label}] {one_line(unmarked(text), 60)}"
            margin = self._margins.get(card.question, "")
            self._screen.show(margin, (heading, "dim"), (status, "yellow"))

    def show_question(self, margin: str, text: str, card: Card) -> None:
        # One that comes straight from the store still has the marks after its times.
        text, detail, status = unmarked([text, card.detail, card.status])
        self.shown[card.question] = status
        self._screen.show(
            margin,
            (f"[{card.label}] {text}", "bold"),
            (detail and "> " + detail.replace("\n", "\n> "), ""),
            (status, "yellow"),
            (card.hint, "dim"),
        )

    def _show_text(self, place: Place, message: Outgoing) -> None:
        # A terminal can't edit what it has printed, so a streamed reply is shown once it is whole.
        if not message.unfinished:
            mentions = "".join(f"@{name} " for name in message.mentions if not place.direct)
            self._screen.show(self._margin(place), (mentions + message.text, ""))

    def _margin(self, place: Place) -> str:
        if place.direct:
            return f"to {place.channel.removeprefix('@')}"
        number = self._numbers.setdefault(place.thread, len(self._numbers) + 1)
        return f"#{number}" if place.channel == _CHANNEL else f"{place.channel} #{number}"


async def _save(file: File) -> Path:
    """In a folder that only this user can read, and that outlasts the chat."""
    data = await file.read()
    try:
        path = Path(tempfile.mkdtemp(prefix="robotlab-")) / file.name
        await asyncio.to_thread(path.write_bytes, data)
    except OSError as error:
        raise FilesRefused(f"{file.name} could not be saved: {error.strerror}.") from None
    return path


def _unescaped(typed: str) -> str:
    return re.sub(r"\\(.)", r"\1", typed)


def _new_ref() -> str:
    """Random, since the inbox would take a repeat of an earlier chat's id for a redelivery."""
    return new_id("m", 20)


def _sender(person: str) -> Sender:
    return Sender(person.removeprefix(f"{LOCAL}:"))
