"""Conducts questions over one channel, and works out which question each message answers."""

import asyncio
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

from cachetools import FIFOCache

from robotlab import background
from robotlab.calling import awaited
from robotlab.clock import Clock
from robotlab.durations import Duration
from robotlab.errors import UsageError, describe
from robotlab.people import asking
from robotlab.people.channel import Channel, ChannelMessage, Terminal
from robotlab.people.live import LiveQuestion, Prompt, Question, Respondent
from robotlab.scope import current_scope, log

#: The longest delay after a question is withdrawn, in which a line is taken to be a late answer.
LONGEST_DELAY = 3.0
#: Seconds before each new try, when `receive` fails. After the last the channel counts as closed.
RECEIVE_RETRIES = (0.1, 0.5, 2.0)
_CLOSED_REMEMBERED = 100
# Turns of the event loop in which a channel hands over a line that it already holds.
_QUIET_TURNS = 8
_MOST_STALE_LINES = 1_000


class Interviewer:
    """Where the channel correlates, every question is out at once. Elsewhere they take turns.

    When they take turns, nothing that was said before a question is shown answers it. After one
    expires or is cancelled, the next waits for a tenth of the time that it was out, at most 3
    seconds, so that a late answer can be told that it is late. A line that comes after the next
    is shown answers that one, unless its `at` is earlier.
    """

    def __init__(self, channel: Channel, *, clock: Clock | None = None) -> None:
        if not isinstance(channel, Channel):
            raise UsageError(
                f"{channel!r} is not a channel. Give Terminal(), Scripted([...]), or an "
                "instance of your own subclass of Channel."
            )
        self.channel = channel
        self.clock = clock
        #: The latest failure of the channel or of a handler. Each is logged too.
        self.last_error: Exception | None = None
        self.listening = False
        #: Tests for lines that are meant for someone else, even while a question is open.
        self.asides: list[Callable[[str], bool]] = []
        self._handlers: list[Callable[[ChannelMessage], object]] = []
        self._open: dict[str, Prompt] = {}
        self._reminders = FIFOCache[str, str](_CLOSED_REMEMBERED)
        self._closed = FIFOCache[str, str](_CLOSED_REMEMBERED)
        self._turn: Prompt | None = None
        self._last_withdrawn: Prompt | None = None
        self._delay_until = 0.0
        self._lines_read = 0
        self._reader: asyncio.Task[None] | None = None
        self._clearing: asyncio.Task[None] | None = None
        self._outgoing = background.Lane()
        self._initiative = background.Lane()
        _by_source.setdefault(_source(channel), self)

    @classmethod
    def of(cls, channel: Channel) -> "Interviewer":
        """The interviewer that people on this channel share, so that no two read it at once."""
        return _by_source.get(_source(channel)) or cls(channel)

    async def ask(
        self,
        content: str,
        *,
        choices: Sequence[Any] | None = None,
        default: Any = None,
        timeout: Duration | None = None,
    ) -> Question:
        """Queue a question for whoever is on the channel."""
        address = self.channel.address
        respondent = Respondent(address or "you", self, checks_sender=address is not None)
        ask = asking.compose(
            content, respondent.name, choices=choices, default=default, timeout=timeout
        )
        question = Question(
            LiveQuestion(ask, {respondent.name: respondent}), content, choices, default
        )
        await self.settled()
        return question

    async def tell(self, message: ChannelMessage) -> None:
        """Deliver a message in its turn. The channel's failure is raised here."""
        await self._outgoing.finished()
        await self.channel.deliver(message)

    def on_initiative(self, handler: Callable[[ChannelMessage], object]) -> Self:
        """Add a handler for the messages that answer no open question."""
        self._handlers.append(handler)
        return self

    def listen(self) -> Self:
        """Read the channel even while no question is open."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            raise UsageError("Listening needs an event loop: start it in async code.") from None
        self.listening = True
        self._read()
        return self

    def stop_listening(self) -> Self:
        self.listening = False
        if self._reader and not self._has_reason_to_read():
            self._reader.cancel()
            self._reader = None
        return self

    async def wait_closed(self) -> None:
        """Wait until listening stops or the channel closes, and what was said is handled."""
        while self.listening and self._reader and background.is_running(self._reader):
            await asyncio.wait([self._reader])
        await self._initiative.finished()

    async def close(self) -> None:
        """End the open questions, send what is left to send, and close the channel."""
        self._fail_all("the channel was closed")
        self.stop_listening()
        await self._outgoing.finished()
        await self.channel.close()

    def put(self, prompt: Prompt) -> None:
        """Ask this when its turn comes, or ask it again."""
        if self._reader and self._reader.get_loop().is_closed():
            # What an earlier `asyncio.run` left open would keep its turn for ever.
            self._open, self._turn, self._reader = {}, None, None
        self._open[prompt.message.id] = prompt
        if self.channel.correlates or prompt.shown_at is not None:
            self._outgoing.add(lambda: self._show(prompt))
        else:
            self._next_turn()

    async def settled(self) -> None:
        """Let a question that need not wait for its turn go out."""
        if self._clearing and background.is_running(self._clearing) and not self._pausing():
            await asyncio.wait([self._clearing])
        await asyncio.sleep(0)

    def notify(self, prompt: Prompt, text: str, *, answerable: bool = False) -> None:
        """Say something about a question, unless the person has not seen it."""
        if prompt.shown_at is None:
            return
        notice = ChannelMessage(
            text, kind="notice", in_reply_to=prompt.message.id, to=prompt.message.to
        )
        if answerable:
            self._reminders[notice.id] = prompt.message.id
        self._outgoing.add(lambda: self._deliver(notice))

    def withdraw(self, prompt: Prompt, closing_words: str) -> None:
        """Take no more answers. Someone who answers all the same is told `closing_words`."""
        if self._open.pop(prompt.message.id, None) is None:
            return
        self._closed[prompt.message.id] = closing_words
        if prompt.shown_at is not None:
            self._outgoing.add(lambda: self._withdraw(prompt.message.id, closing_words))
        if prompt is not self._turn:
            return
        if prompt.shown_at is not None and not prompt.answered:
            # The person may be typing. They cannot have been for long, if it was shown briefly.
            now = prompt.clock.now()
            self._delay_until = now + min(LONGEST_DELAY, (now - prompt.shown_at) / 10)
            self._last_withdrawn = prompt
        self._turn = None
        self._next_turn()

    def _next_turn(self) -> None:
        if self._turn is None and self._open:
            self._turn = next(iter(self._open.values()))
            self._clearing = background.start(self._clear_the_line(self._turn))

    def _pausing(self) -> bool:
        last = self._last_withdrawn
        return last is not None and last.clock.now() < self._delay_until

    async def _clear_the_line(self, prompt: Prompt) -> None:
        """Read all that was said before this question, so that none of it answers it."""
        self._read()
        if self._pausing():
            await prompt.clock.sleep(self._delay_until - prompt.clock.now())
        for _ in range(0 if self.channel.types_ahead else _MOST_STALE_LINES):
            before = self._lines_read
            for _ in range(_QUIET_TURNS):
                await asyncio.sleep(0)
            if self._lines_read == before:
                break
        self._outgoing.add(lambda: self._show(prompt))

    async def _show(self, prompt: Prompt) -> None:
        if prompt.message.id not in self._open:
            return
        if prompt.shown_at is None:
            prompt.shown_at = prompt.clock.now()
        self._read()
        if error := await self._deliver(prompt.message):
            prompt.fail(describe(error))

    async def _deliver(self, message: ChannelMessage) -> Exception | None:
        try:
            await self.channel.deliver(message)
        except Exception as error:
            self._record(error, "deliver a message")
            return error
        return None

    async def _withdraw(self, question: str, words: str) -> None:
        try:
            await self.channel.withdraw(question, words)
        except Exception as error:
            self._record(error, "withdraw a question")

    def _has_reason_to_read(self) -> bool:
        if self.listening:
            return True
        if self._turn and self.channel.types_ahead:
            return self._turn.shown_at is not None
        return bool(self._open)

    def _read(self) -> None:
        if self._has_reason_to_read() and not background.is_running(self._reader):
            self._reader = background.start(self._keep_reading())

    async def _keep_reading(self) -> None:
        # A `receive` outlives its question: cancelling it could lose a message.
        why = "the channel is closed"
        try:
            while message := await self._receive():
                self._lines_read += 1
                self._take(message)
                await asyncio.sleep(0)  # for a channel that never waits
                if not self._has_reason_to_read():
                    return
        except Exception as error:
            self._record(error, "receive")
            why = describe(error)
        self.listening = False
        self._fail_all(why)

    async def _receive(self) -> ChannelMessage | None:
        for delay in RECEIVE_RETRIES:
            try:
                return await self.channel.receive()
            except Exception as error:
                self._record(error, "receive")
            await (self.clock or current_scope().clock).sleep(delay)
        return await self.channel.receive()

    def _take(self, message: ChannelMessage) -> None:
        if not isinstance(message, ChannelMessage):
            raise UsageError(f"receive() must give a ChannelMessage or None, not {message!r}.")
        named = self._reminders.get(message.in_reply_to or "", message.in_reply_to)
        if named is None and not any(is_aside(message.content) for is_aside in self.asides):
            named = self._meant_for(message)
        prompt = self._open.get(named or "")
        if prompt and prompt.shown_at is not None:
            prompt.answer(message)
            return
        if named is not None and named in self._closed:
            message = replace(message, kind="answer", in_reply_to=named)
            if words := self._closed[named]:
                self._closed[named] = ""  # once is enough
                notice = ChannelMessage(words, kind="notice", in_reply_to=named)
                self._outgoing.add(lambda: self._deliver(notice))
        if self._handlers:
            self._initiative.add(lambda: self._handle(message))

    def _meant_for(self, message: ChannelMessage) -> str | None:
        """The question for a message that names none."""
        shown_at = self._turn.shown_at if self._turn else None
        if self._turn and shown_at is not None and (message.at is None or message.at >= shown_at):
            return self._turn.message.id
        last = self._last_withdrawn
        return last.message.id if last and self._pausing() else None

    async def _handle(self, message: ChannelMessage) -> None:
        for handler in list(self._handlers):
            try:
                await awaited(handler(message))
            except Exception as error:
                self.last_error = error
                log.exception("A handler of what a person said failed")

    def _fail_all(self, why: str) -> None:
        # Last first, so that none gets a turn on its way out.
        for prompt in reversed(list(self._open.values())):
            prompt.fail(why)

    def _record(self, error: Exception, action: str) -> None:
        self.last_error = error
        log.warning("%s could not %s: %s", type(self.channel).__name__, action, describe(error))


_by_source: weakref.WeakValueDictionary[int, Interviewer] = weakref.WeakValueDictionary()


def _source(channel: Channel) -> int:
    return id(channel.input if isinstance(channel, Terminal) else channel)
