"""What robots and people have in common: they are tasks, bus peers and users of memory."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

from robotlab import calling
from robotlab.cancellation import unless_cancelled
from robotlab.durations import Duration, format_duration, optional_seconds
from robotlab.errors import UsageError
from robotlab.members.assignment import current_assignment
from robotlab.members.bus import (
    MAILBOX_SIZE,
    Bus,
    BusError,
    BusMessage,
    Delivery,
    Mailbox,
    OutboxEntry,
)
from robotlab.members.delegation import Delegation
from robotlab.members.memory import MISSING, Memory
from robotlab.members.results import FlowResult, RobotResult
from robotlab.scope import Call, current_scope


class Member(ABC):
    #: People take no `max_concurrent_robots` slot, and a task's timeout is their deadline.
    is_person = False
    is_network = False
    is_single = True
    robot_count = 1
    #: Whether what the responder returns is sent back to the sender.
    auto_reply = True

    def __init__(
        self, name: str, *, bus: Bus | None = None, memory: Memory | Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"{name!r} cannot name a member. Give some text.")
        self.name = name
        self.memory = memory if isinstance(memory, Memory) else Memory(memory)
        self.bus: Bus | None = None
        #: The latest messages to this member, and the latest from it by id.
        self.inbox: deque[BusMessage] = deque(maxlen=MAILBOX_SIZE)
        self.outbox: dict[str, OutboxEntry] = {}
        self._mailbox = Mailbox(self._take, self._arrived, tasks_overlap=self.is_person)
        self._requests: dict[tuple[str, str | None], asyncio.Future[BusMessage]] = {}
        self._observers: list[Callable[[BusMessage], object]] = []
        self._responder: Callable[[BusMessage], Any] | None = None
        if bus is not None:
            self.with_bus(bus)

    @abstractmethod
    async def run(self, message: str, **context: Any) -> RobotResult:
        """Answer one message."""

    async def call(self, result: FlowResult) -> FlowResult:
        """Do this member's task in a network. Override it to route.

        An override returns `(await super().call(result)).activate("billing")`, or `.halt()`. It
        may be run again after a crash, so it should do nothing else.
        """
        context = self.extract_run_context(result)
        return result.continue_with(await self.run(context.pop("message"), **context))

    def extract_run_context(self, result: FlowResult) -> dict[str, Any]:
        """The arguments for `run` in this task: `message` and the run's parameters."""
        if assignment := current_assignment():
            return {**assignment.params, "message": assignment.message}
        return {**result.context.get("run_params", {}), "message": str(result)}

    def revive(self, result: RobotResult) -> RobotResult:
        """Restore what a trip through JSON took from one of this member's results."""
        return result

    @property
    def crew(self) -> list[Self]:
        return [self]

    @property
    def chief(self) -> Self:
        return self

    def remember(self, key: str, value: Any) -> Any:
        """Write to the task's memory during a task, and otherwise to this member's own."""
        return self._memory_in_use.set(key, value, writer=self.name)

    async def recall(
        self, key: str, *, wait: bool | Duration = False, default: Any = MISSING
    ) -> Any:
        """Read from where `remember` writes. See `Memory.get`."""
        return await self._memory_in_use.get(key, wait=wait, default=default)

    async def delegate(self, to: "Member", task: str, **context: Any) -> RobotResult:
        """Have another member do something, as part of the caller's own work. No bus is used."""
        if not isinstance(to, Member):
            raise UsageError(f"delegate takes a robot or a person, not {to!r}. By name: request().")
        scope = current_scope()
        started = scope.record_value(f"delegated to {to.name}", scope.clock.now)
        result = await to.run(task, **context)
        ended = scope.record_value(f"back from {to.name}", scope.clock.now)
        return replace(result, delegated_by=self.name, duration=ended - started)

    async def delegate_async(self, to: "Member", task: str, **context: Any) -> Delegation:
        """Start `delegate`, and go on without waiting for its result."""
        return Delegation(name_of(to), lambda: self.delegate(to, task, **context))

    def with_bus(self, bus: Bus | None = None) -> Self:
        """Join this bus, leaving any other. With none given, start one unless on one already."""
        bus = bus or self.bus or Bus()
        if not isinstance(bus, Bus):
            raise UsageError(f"{bus!r} is not a bus. Give a Bus().")
        if bus is not self.bus:
            bus.join(self.name, self._mailbox)
            self.disconnect()
            self.bus = bus
        return self

    def disconnect(self) -> Self:
        if self.bus:
            self.bus.leave(self.name)
            self.bus = None
        for reply in self._requests.values():
            if not reply.done():
                reply.set_exception(BusError(f"{self.name} left the bus before the reply came."))
        return self

    @property
    def poller_group(self) -> str:
        return self._mailbox.group

    def join_poller_group(self, group: str) -> None:
        """Share a lane with the group's other members: they take turns, and delay nobody else."""
        self._mailbox.group = group

    async def send_message(self, to: "str | Member", content: Any) -> BusMessage:
        """Send a task and go on. Replies, and any failure, come to `inbox` and `outbox`."""
        return await self._send(BusMessage(self.name, name_of(to), content))

    async def assign(self, to: "str | Member", task: Any) -> BusMessage:
        return await self.send_message(to, task)

    async def send_reply(
        self, to: "str | Member", content: Any, in_reply_to: str | BusMessage
    ) -> BusMessage:
        original = in_reply_to if isinstance(in_reply_to, str) else in_reply_to.id
        return await self._send(BusMessage(self.name, name_of(to), content, original))

    async def request(
        self, to: "str | Member", content: Any, *, timeout: Duration | None = None
    ) -> BusMessage:
        """Send a task and wait for the reply. Raises `BusError` or `TimeoutError` without one.

        At the timeout, a queued task is dropped and a person's question withdrawn, but running
        code finishes. On a platform the run stays in memory meanwhile, and the reply must be JSON.
        """
        message, limit = BusMessage(self.name, name_of(to), content), optional_seconds(timeout)

        async def work() -> list[Any]:
            reply = await self._await_reply(message, limit)
            return [reply.content, reply.in_reply_to, reply.id]

        answer, original, id = await current_scope().step(
            f"request from {self.name} to {message.to}", work, call=Call(None, (content,))
        )
        return BusMessage(message.to, self.name, answer, original, id=id)

    def on_message(self, handler: Callable[[BusMessage], object]) -> Self:
        """Add a handler for every message and reply. One that is not async must be quick."""
        self._observers.append(handler)
        return self

    def respond_to_tasks(
        self, responder: Callable[[BusMessage], Any], *, auto_reply: bool = True
    ) -> Self:
        """Do each task with a function, which may block. What it returns is the reply."""
        if self._responder not in (None, responder):
            raise UsageError(f"{self.name} already responds to tasks. Use on_message to watch too.")
        self._responder, self.auto_reply = responder, auto_reply
        return self

    def serve(self, *, auto_reply: bool = True) -> Self:
        """Do each task with `run`, which is told the `sender`."""
        return self.respond_to_tasks(self._serve, auto_reply=auto_reply)

    @property
    def _memory_in_use(self) -> Memory:
        assignment = current_assignment()
        return assignment.memory if assignment else self.memory

    async def _serve(self, message: BusMessage) -> Any:
        result = await self.run(str(message), sender=message.sender)
        return result.last_text_content if result.value is None else result.value

    async def _send(self, message: BusMessage) -> BusMessage:
        async def work() -> str:
            self._post(Delivery(message))
            return message.id

        name, given = f"message from {self.name} to {message.to}", Call(None, (message.content,))
        sent = await current_scope().step(name, work, call=given)
        return replace(message, id=sent)

    def _post(self, delivery: Delivery) -> None:
        if self.bus is None:
            raise BusError(f"{self.name} is on no bus. Give it a bus=, or call with_bus().")
        self.bus.post(delivery)
        if not delivery.message.is_reply:
            self.outbox[delivery.message.id] = OutboxEntry(delivery.message)
            if len(self.outbox) > MAILBOX_SIZE:
                del self.outbox[next(iter(self.outbox))]

    async def _await_reply(self, message: BusMessage, timeout: float | None) -> BusMessage:
        waiting = self._requests[message.to, message.id] = asyncio.Future()
        delivery = Delivery(message, waiting)
        try:
            self._post(delivery)
            async with nullcontext() if timeout is None else current_scope().clock.timeout(timeout):
                reply: BusMessage = await unless_cancelled(waiting)
        except TimeoutError:
            raise TimeoutError(
                f"{message.to} did not reply within {format_duration(timeout or 0)}."
            ) from None
        finally:
            del self._requests[message.to, message.id]
            delivery.abandon()
        if reply.error is not None:
            raise BusError(f"{message.to} could not do it: {reply.error}")
        return reply

    def _arrived(self, message: BusMessage) -> None:
        self.inbox.append(message)
        entry = self.outbox.get(message.in_reply_to or "")
        if entry and entry.message.to == message.sender:
            entry.status = "replied" if message.error is None else "failed"
            entry.replies = [*entry.replies, message][-MAILBOX_SIZE:]
        waiting = self._requests.get((message.sender, message.in_reply_to))
        if waiting and not waiting.done():
            waiting.set_result(message)

    async def _take(self, delivery: Delivery) -> None:
        if delivery.reply and not (self._observers or self._responder or self.is_person):
            raise BusError(f"{self.name} takes no tasks. Call its serve() or respond_to_tasks().")
        for observer in list(self._observers):
            await calling.awaited(observer(delivery.message))
        await self._handle(delivery)

    async def _handle(self, delivery: Delivery) -> None:
        if self._responder and not delivery.message.is_reply:
            self._reply(delivery, await calling.call(self._responder, delivery.message))

    def _reply(self, delivery: Delivery, content: Any) -> None:
        # None is no reply, except to a sender who would otherwise wait for ever.
        if self.bus and self.auto_reply and (content is not None or delivery.reply):
            task = delivery.message
            self.bus.post_reply(BusMessage(self.name, task.sender, content, task.id))


def name_of(member: str | Member) -> str:
    return member if isinstance(member, str) else member.name
