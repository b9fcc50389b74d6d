"""A channel is one person's pipe. It knows nothing about which answer fits which question."""

import asyncio
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TextIO

from robotlab.errors import UsageError
from robotlab.ids import new_id
from robotlab.people.lines import LineReader, printable, write


@dataclass(frozen=True, slots=True)
class ChannelMessage:
    """Plain text, in either direction. An answer's `in_reply_to` is its question's `id`."""

    content: str
    _: KW_ONLY
    id: str = field(default_factory=lambda: new_id("m"))
    kind: Literal["question", "answer", "message", "notice"] = "message"
    in_reply_to: str | None = None
    sender: str | None = None
    #: The person that an outgoing message is for.
    to: str | None = None
    #: A question's possible answers, for a channel that draws buttons. `content` has them too.
    choices: tuple[str, ...] = ()
    default: str | None = None
    #: When the person wrote it, in Unix seconds, if the channel knows.
    at: float | None = None

    def __str__(self) -> str:
        return self.content


class Channel(ABC):
    """An answer counts only if its `sender` is unset, the Cyborg's name or `address`.

    If `deliver` raises, the question is undeliverable. If `receive` raises, it is tried three more
    times, and then the channel counts as closed. See `Interviewer.last_error` for either.
    """

    #: Whether answers say which question they are for. If not, one is asked at a time.
    correlates = False
    #: The `sender` of the person's own messages, where that is not their Cyborg's name.
    address: str | None = None
    #: Whether lines that are waiting when a question is asked were meant for it, as in a pipe.
    types_ahead = False

    @abstractmethod
    async def deliver(self, message: ChannelMessage) -> None:
        """Show a message to the person. Raise if that fails."""

    @abstractmethod
    async def receive(self) -> ChannelMessage | None:
        """Wait for the person's next message. None means that the channel is closed."""

    async def withdraw(self, question: str, words: str) -> None:
        """The question with this id takes no more answers, so any buttons can go."""
        return

    async def close(self) -> None:
        """Let go of whatever the channel holds."""
        return


class Terminal(Channel):
    """The person at the keyboard. Piped input answers the questions line by line."""

    def __init__(self, input: TextIO | None = None, output: TextIO | None = None) -> None:
        self.input = input or sys.stdin
        self._output = output
        self._lines = LineReader(self.input)
        self.types_ahead = not self._lines.is_keyboard

    async def deliver(self, message: ChannelMessage) -> None:
        text = f"[{message.sender}] {message.content}" if message.sender else message.content
        text = printable(text) + "\n"
        if message.kind == "question":
            self._lines.discard_typing()
            text += printable(f"{message.to or ''}> ") + ("\n" if self.types_ahead else "")
        write(text, self._output or sys.stdout)

    async def receive(self) -> ChannelMessage | None:
        line = await self._lines.read()
        return None if line is None else ChannelMessage(line)


class Scripted(Channel):
    """Gives its answers in order, then stays silent. An answer of None is silence too.

    `delivered` lists every message that it was given.
    """

    correlates = True

    def __init__(self, answers: Iterable[object] = ()) -> None:
        if isinstance(answers, str):
            raise UsageError(f"Scripted takes a list of answers: Scripted([{answers!r}]).")
        #: Everything that was sent to the person.
        self.delivered: list[ChannelMessage] = []
        self._answers = deque(answers)
        self._said: deque[ChannelMessage] = deque()
        self._arrived = asyncio.Event()

    @property
    def asked(self) -> list[str]:
        """The text of each question so far."""
        return [message.content for message in self.delivered if message.kind == "question"]

    def say(self, text: str, *, in_reply_to: str | None = None, sender: str | None = None) -> None:
        """Speak as the person: unprompted, or in answer to the question with this id."""
        kind: Literal["answer", "message"] = "answer" if in_reply_to else "message"
        self._said.append(ChannelMessage(text, kind=kind, in_reply_to=in_reply_to, sender=sender))
        self._arrived.set()

    async def deliver(self, message: ChannelMessage) -> None:
        self.delivered.append(message)
        answer = self._answers.popleft() if message.kind == "question" and self._answers else None
        if answer is not None:
            self.say(str(answer), in_reply_to=message.id)

    async def receive(self) -> ChannelMessage | None:
        while not self._said:
            self._arrived = asyncio.Event()  # a new one, since an event keeps to one loop
            await self._arrived.wait()
        return self._said.popleft()
