"""Messages between the members of one process, by name."""

import asyncio
import contextvars
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from robotlab import background
from robotlab.cancellation import Cancellation, cancellable
from robotlab.errors import Cancelled, RobotLabError, Unanswered, describe
from robotlab.ids import new_id
from robotlab.members.results import as_text
from robotlab.names import suggest
from robotlab.scope import current_scope, log

#: Messages that may wait for one member. An inbox, an outbox and the dead letters keep as many.
MAILBOX_SIZE = 512


class BusError(RobotLabError):
    """A message could not be sent, or its recipient failed to deal with it."""


@dataclass(frozen=True, slots=True)
class BusMessage:
    sender: str
    to: str
    content: Any
    in_reply_to: str | None = None
    #: On a reply: why the task was not done. There is then no content.
    error: str | None = None
    id: str = field(default_factory=lambda: new_id("m"))

    @property
    def is_reply(self) -> bool:
        return self.in_reply_to is not None

    def __str__(self) -> str:
        if self.error is not None:
            return self.error
        if isinstance(self.content, dict):
            return "\n".join(f"{key}: {as_text(value)}" for key, value in self.content.items())
        return as_text(self.content)


@dataclass
class OutboxEntry:
    message: BusMessage
    status: Literal["sent", "replied", "failed"] = "sent"
    replies: list[BusMessage] = field(default_factory=list)


@dataclass(eq=False)
class Delivery:
    """A message on its way."""

    message: BusMessage
    #: Set when the sender waits for the reply.
    reply: "asyncio.Future[BusMessage] | None" = None
    cancellation: Cancellation | None = None

    def abandon(self) -> None:
        """The sender no longer waits: end the recipient's waits, such as an open question."""
        if self.reply and (self.reply.cancel() or self.reply.cancelled()) and self.cancellation:
            self.cancellation.request()


@dataclass(eq=False)
class Mailbox:
    """The bus's side of a member."""

    handle: Callable[[Delivery], Awaitable[None]]
    #: Told of each message as it arrives, ahead of its turn.
    arrived: Callable[[BusMessage], None]
    #: A person's tasks are all put to them at once, since each may take days.
    tasks_overlap: bool
    group: str = "default"
    lane: background.Lane = field(default_factory=background.Lane)
    waiting: int = 0


# The lanes of the handlers that are waiting, one on the next, for the code now running.
_held: contextvars.ContextVar[tuple[background.Lane, ...]] = contextvars.ContextVar(
    "held lanes", default=()
)


class Bus:
    """Each member deals with its messages one at a time, in order, and delays no other member.

    Members with one `poller_group` share a lane, and take turns. There are two exceptions: a
    person's tasks are all put to them at once, and a handler's request goes ahead in any lane that
    is waiting for that handler.
    """

    def __init__(self) -> None:
        #: The latest messages that were not dealt with, each with the reason.
        self.dead_letters: deque[tuple[BusMessage, str]] = deque(maxlen=MAILBOX_SIZE)
        self._mailboxes: dict[str, Mailbox] = {}
        self._groups: dict[str, background.Lane] = {}
        self._idle_waiters: list[asyncio.Future[None]] = []
        self._unfinished = 0

    @property
    def members(self) -> list[str]:
        return list(self._mailboxes)

    async def idle(self) -> None:
        """Wait until every message has been dealt with, and every reply to those too."""
        while self._unfinished:
            waiter = asyncio.get_running_loop().create_future()
            self._idle_waiters.append(waiter)
            await waiter

    def join(self, name: str, mailbox: Mailbox) -> None:
        if self._mailboxes.setdefault(name, mailbox) is not mailbox:
            raise BusError(f"The bus already has a {name!r}. Give each member its own name.")

    def leave(self, name: str) -> None:
        self._mailboxes.pop(name, None)

    def post(self, delivery: Delivery) -> None:
        message = delivery.message
        mailbox = self._mailboxes.get(message.to)
        if mailbox is None:
            hint = suggest(message.to, self._mailboxes)
            raise BusError(f"There is no {message.to!r} on the bus. {hint}")
        if message.is_reply:  # whoever waits for it gets it, however full their mailbox
            mailbox.arrived(message)
        if mailbox.waiting >= MAILBOX_SIZE:
            raise BusError(
                f"{message.to} has {MAILBOX_SIZE} messages waiting, which is the limit. "
                "Send more slowly, or wait for replies with request()."
            )
        if not message.is_reply:
            mailbox.arrived(message)
        mailbox.waiting += 1
        self._unfinished += 1
        lane = mailbox.lane
        if mailbox.group != "default":
            lane = self._groups.setdefault(mailbox.group, background.Lane())
        scope, held = current_scope(), _held.get() if delivery.reply else ()

        def begin() -> asyncio.Task[None]:
            task = background.start(self._deliver(mailbox, delivery, (*held, lane)), scope)
            task.add_done_callback(lambda _: self._finished(mailbox))
            return task

        # A lane whose handler is waiting for this very reply would never get to it.
        if lane in held or (mailbox.tasks_overlap and not message.is_reply):
            begin()
        else:
            lane.add(lambda: asyncio.wait([begin()]))

    def post_reply(self, reply: BusMessage) -> None:
        """Send a reply that the bus or a responder made. Nobody is there to hear of a failure."""
        try:
            self.post(Delivery(reply))
        except BusError as error:
            self.dead_letters.append((reply, str(error)))

    async def _deliver(
        self, mailbox: Mailbox, delivery: Delivery, held: tuple[background.Lane, ...]
    ) -> None:
        message = delivery.message
        _held.set(held)
        try:
            if delivery.reply and delivery.reply.cancelled():
                raise Cancelled
            with cancellable() as delivery.cancellation:
                await mailbox.handle(delivery)
        except Cancelled:
            self.dead_letters.append((message, "the sender stopped waiting"))
        except Exception as error:
            why = describe(error)
            # A person's silence or absence is an ordinary outcome.
            log.log(
                logging.INFO if isinstance(error, Unanswered) else logging.WARNING,
                "%s failed on a message from %s: %s",
                message.to,
                message.sender,
                why,
                exc_info=not isinstance(error, RobotLabError),
            )
            self.dead_letters.append((message, why))
            if not message.is_reply:
                self.post_reply(BusMessage(message.to, message.sender, None, message.id, why))

    def _finished(self, mailbox: Mailbox) -> None:
        mailbox.waiting -= 1
        self._unfinished -= 1
        while self._idle_waiters and not self._unfinished:
            if not (waiter := self._idle_waiters.pop()).done():
                waiter.set_result(None)
