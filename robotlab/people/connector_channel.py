"""`connector.to(address)`: one person on a real service, for a script with no platform."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from cachetools import FIFOCache

from robotlab.answers import is_courtesy, read_yes_or_no
from robotlab.backoff import backoff
from robotlab.clock import Clock
from robotlab.connector import (
    ActionEvent,
    BounceEvent,
    Button,
    Card,
    CommandInfo,
    Connector,
    DeleteEvent,
    DirectoryEvent,
    Event,
    MessageEvent,
    Outgoing,
    Sender,
    Sent,
    TryLater,
)
from robotlab.connector.base import capabilities_of
from robotlab.connector.messages import CardState
from robotlab.connector.splitting import split
from robotlab.errors import UsageError
from robotlab.ids import new_id
from robotlab.people.channel import Channel, ChannelMessage
from robotlab.questions.cards import closing_text
from robotlab.scope import log

_ATTEMPTS = 5
_REMEMBERED = 10_000
_CLOSED = "That question is closed."

Result = TypeVar("Result")


@dataclass
class _Asked:
    choices: Sequence[str]
    #: Each time it was shown: it is asked again after an unclear answer.
    messages: list[tuple[Outgoing, Sent]] = field(default_factory=list)
    #: While an approval is open, the ids of the person's messages that may have given it.
    typed: set[str] = field(default_factory=set)


class ConnectorChannel(Channel):
    """Each question gets a direct thread of its own. Nothing is stored."""

    correlates = True
    address: str

    def __init__(self, connector: Connector, address: str) -> None:
        if capabilities_of(connector).rungs:
            raise UsageError(f"{connector.name} only wakes people, by their ladders on a platform.")
        self.address = connector.normalize_address(address)
        self._connector, self._can = connector, capabilities_of(connector)
        self._host = _hosts.setdefault(connector, _Host())
        self._said: asyncio.Queue[ChannelMessage | None] = asyncio.Queue()
        self._asked: dict[str, _Asked] = {}
        self._unanswered: set[str] = set()
        #: Held during a send, since its answer can come before we learn where it landed.
        self._sending = asyncio.Lock()

    async def deliver(self, message: ChannelMessage) -> None:
        await self._host.join(self._connector, self)
        is_question = message.kind == "question"
        earlier = self._asked.get(message.id if is_question else message.in_reply_to or "")
        buttons = [Button(label, f"choice-{n}") for n, label in enumerate(message.choices)]
        hint = ""
        if buttons and not self._can.buttons:
            buttons, hint = [], f"Reply with one of: {', '.join(message.choices)}."
        outgoing = Outgoing(
            id=new_id("d", 20),
            thread_id=earlier.messages[0][0].thread_id if earlier else new_id("t", 20),
            place=earlier.messages[0][1].place if earlier else None,
            person=self.address,
            text=f"{message.sender}: {message.content}" if message.sender else message.content,
            card=Card(message.id, message.id[:5], "", "", hint, buttons) if is_question else None,
            created_at=self._host.clock.now(),
        )
        async with self._sending:
            sent = await self._send(outgoing)
            if is_question:
                self._unanswered.add(message.id)
                asked = self._asked.setdefault(message.id, _Asked(message.choices))
                asked.messages.append((outgoing, sent))
        if len(self._asked) > _REMEMBERED:
            self._unanswered.discard(oldest := next(iter(self._asked)))
            del self._asked[oldest]

    async def withdraw(self, question: str, words: str) -> None:
        state: CardState = "cancelled" if question in self._unanswered else "answered"
        self._unanswered.discard(question)
        if asked := self._asked.get(question):
            asked.typed.clear()
        for outgoing, sent in asked.messages if asked else ():
            assert outgoing.card
            card = replace(outgoing.card, status=words or _CLOSED, hint="", buttons=(), state=state)
            closed = replace(outgoing, place=sent.place, card=card)
            if not self._can.edits:
                text = closing_text(outgoing.text, card)
                closing = replace(closed, id=f"{outgoing.id}-end", text=text, card=None)
                await self._send(closing)
                return
            closed = split(closed, self._can.size_limit)[-1]
            await self._with_retries(partial(self._connector.update, closed, sent.ref))

    async def receive(self) -> ChannelMessage | None:
        await self._host.join(self._connector, self)
        return await self._said.get()

    async def close(self) -> None:
        self._said.put_nowait(None)
        await self._host.leave(self._connector, self)

    async def take(self, event: ActionEvent | MessageEvent) -> bool:
        """False for a button of a question that this channel did not ask."""
        async with self._sending:
            if isinstance(event, MessageEvent):
                question, text = self._question_for(event), event.text
                asked = self._asked.get(question or "")
                if asked and "approve" in asked.choices and not is_courtesy(text):
                    asked.typed.add(event.id)
            elif event.question in self._asked:
                choices = self._asked[event.question].choices
                labels = {f"choice-{n}": label for n, label in enumerate(choices)}
                question, text = event.question, labels.get(event.value, "?")
            else:
                return False
        self._hear(text, question)
        return True

    def take_back(self, message: str) -> None:
        """That message is gone, or has been edited into something that is no yes."""
        for question, asked in self._asked.items():
            if message in asked.typed:
                asked.typed.remove(message)
                self._hear("withdraw", question)

    def _hear(self, text: str, question: str | None) -> None:
        self._unanswered.discard(question or "")
        self._said.put_nowait(
            ChannelMessage(
                text,
                kind="answer" if question else "message",
                in_reply_to=question,
                sender=self.address,
            )
        )

    async def _send(self, message: Outgoing) -> Sent:
        place = message.place
        for part in split(message, self._can.size_limit):
            sent = await self._with_retries(
                partial(self._connector.send, replace(part, place=place))
            )
            place = sent.place
        return sent

    def _question_for(self, event: MessageEvent) -> str | None:
        for question, asked in self._asked.items():
            if any(_answers(event, sent) for _, sent in asked.messages):
                return question
        # Outside any thread, it can only be an answer if there is just one thing to answer.
        alone = event.place.direct and event.place.thread is None and len(self._unanswered) == 1
        return next(iter(self._unanswered)) if alone else None

    async def _with_retries(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        for failures in range(1, _ATTEMPTS):
            try:
                return await attempt()
            except TryLater as error:
                await self._host.clock.sleep(
                    backoff(failures) if error.after is None else error.after
                )
        return await attempt()


class _Host:
    """One connection serves all the channels of a connector."""

    commands: Sequence[CommandInfo] = ()
    public_url = ""
    takes_strangers = False

    def __init__(self) -> None:
        self.clock = Clock()
        self._channels: list[ConnectorChannel] = []
        self._seen = FIFOCache[str, None](_REMEMBERED)
        self._saved = FIFOCache[str, Any](_REMEMBERED)
        self._changing = asyncio.Lock()

    async def join(self, connector: Connector, channel: ConnectorChannel) -> None:
        async with self._changing:
            if not self._channels:
                try:
                    await connector.start(self)
                except BaseException:
                    await connector.stop()
                    raise
            if channel not in self._channels:
                self._channels.append(channel)

    async def leave(self, connector: Connector, channel: ConnectorChannel) -> None:
        async with self._changing:
            if channel in self._channels:
                self._channels.remove(channel)
                if not self._channels:
                    await connector.stop()

    async def complete(
        self, sender: Sender, command: str, parameter: str, typed: str
    ) -> Sequence[str]:
        return ()

    async def accept(self, event: Event) -> str | None:
        if event.id in self._seen:
            return None
        self._seen[event.id] = None
        if isinstance(event, BounceEvent):
            log.warning("A message bounced: %s", event.reason)
            return None
        if isinstance(event, DirectoryEvent):
            return None
        if isinstance(event, DeleteEvent):
            self._take_back(event.message)
            return None
        if isinstance(event, MessageEvent) and event.edit_of:
            if not read_yes_or_no(event.text):
                self._take_back(event.edit_of)
            return None  # An edit must not answer the next question.
        if not isinstance(event, ActionEvent | MessageEvent):
            return "This script takes no commands."
        theirs = [channel for channel in self._channels if channel.address == event.sender.address]
        # Talk in shared channels is not meant for a script that asks in private.
        if isinstance(event, MessageEvent) and not event.place.direct:
            return None
        taken = [await channel.take(event) for channel in theirs]
        return None if any(taken) else "That question is closed, or is not for you."

    def _take_back(self, message: str) -> None:
        for channel in self._channels:
            channel.take_back(message)

    def takes_reaction(self, emoji: str) -> bool:
        return False

    async def form_for(self, event: Event) -> None:
        """Without a platform, a form is filled in by typing."""

    def reconnected(self) -> None:
        """A script does not read history."""

    def person(self, address: str) -> str | None:
        return address if any(channel.address == address for channel in self._channels) else None

    async def load(self, key: str) -> Any:
        return self._saved.get(key)

    async def save(self, key: str, value: Any, *, as_leader: bool = False) -> None:
        self._saved[key] = value


_hosts: weakref.WeakKeyDictionary[Connector, _Host] = weakref.WeakKeyDictionary()


def _answers(message: MessageEvent, question: Sent) -> bool:
    here, there = message.place, question.place
    same_thread = (here.channel, here.thread) == (there.channel, there.thread)
    return message.reply_to == question.ref or (here.thread is not None and same_thread)
