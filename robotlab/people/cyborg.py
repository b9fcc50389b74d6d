"""A person as a member: a task, a bus peer and a user of memory, just as a robot is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from robotlab.calling import awaited
from robotlab.clock import Clock
from robotlab.durations import Duration, optional_seconds
from robotlab.errors import Unanswered, UsageError
from robotlab.members.assignment import current_assignment
from robotlab.members.bus import Bus, BusMessage, Delivery
from robotlab.members.member import Member
from robotlab.members.memory import Memory
from robotlab.members.results import RobotResult
from robotlab.people import asking
from robotlab.people.awaiting import must_be_awaited
from robotlab.people.channel import Channel, ChannelMessage, Terminal
from robotlab.people.conversation import Conversation
from robotlab.people.interviewer import Interviewer
from robotlab.people.live import LiveQuestion, Question, Respondent
from robotlab.people.stored import StoredQuestion
from robotlab.questions.model import Ask, Outcome
from robotlab.questions.presence import Presence, PresenceState
from robotlab.questions.protocol import stored_questions
from robotlab.scope import current_scope, log


class Cyborg(Member):
    """With no channel it is the person at the terminal, or on a platform the listed person.

    It answers bus tasks with no set-up, and `auto_reply` sends each answer back. Silence and being
    offline reach the sender as errors. `ask_timeout` is for questions with no timeout of their own.

    The listed person's presence is stored. `listen` and `converse` are refused for them, and a
    question from `ask_async` is withdrawn when the function that asked it ends.
    """

    is_person = True

    def __init__(
        self,
        name: str,
        *,
        bus: Bus | None = None,
        channel: Channel | None = None,
        interviewer: Interviewer | None = None,
        auto_reply: bool = True,
        memory: Memory | Mapping[str, Any] | None = None,
        ask_timeout: Duration | None = None,
        away_timeout: Duration | None = "5m",
        clock: Clock | None = None,
    ) -> None:
        if interviewer and channel is not None and interviewer.channel is not channel:
            raise UsageError("The interviewer has a channel already. Give one or the other.")
        self.has_channel = channel is not None or interviewer is not None
        self.interviewer = interviewer or Interviewer.of(Terminal() if channel is None else channel)
        self.channel = self.interviewer.channel
        self.auto_reply = auto_reply
        self.ask_timeout = optional_seconds(ask_timeout)
        self.away_timeout = optional_seconds(away_timeout)
        self.respondent = Respondent(name, self.interviewer, clock)
        self._task_handlers: list[Callable[[BusMessage, Any], object]] = []
        super().__init__(name, bus=bus, memory=memory)

    async def run(self, message: str, **context: Any) -> RobotResult:
        """Ask, with the `choices` and `default` in the context, if any.

        Raises `Unanswered` when there is neither an answer nor a default. A result that is the
        default has the `stop_reason` "default".
        """
        assignment = current_assignment()
        default = context.get("default")
        outcome = await self._ask(
            "text",
            message if message.strip() or not assignment else f"Your turn: {assignment.task}",
            choices=context.get("choices"),
            default=default,
            timeout=assignment.ask_timeout if assignment else None,
        )
        if outcome.status == "answered":
            return RobotResult.of(self.name, outcome.value)
        if default is not None and outcome.status != "cancelled":
            return replace(RobotResult.of(self.name, default), stop_reason="default")
        if outcome.status == "undeliverable":
            raise Unanswered(outcome.reason, "failed")
        why = outcome.reason or ("time ran out" if outcome.status == "expired" else "cancelled")
        raise Unanswered(f"{self.name} did not answer: {why}", outcome.status)

    @must_be_awaited
    async def ask(
        self,
        text: str,
        *,
        choices: Sequence[Any] | None = None,
        default: Any = None,
        timeout: Duration | None = None,
        validate: Callable[[Any], Any] | None = None,
        retries: int = 2,
    ) -> Any:
        """The answer, or `default` when time or retries run out or the person is not there.

        `validate` gives the value to use. It refuses by returning None or raising `ValueError`.
        The timeout includes time in the queue, and starts afresh only after such a refusal.
        An empty line takes the default.
        """
        options = {"choices": choices, "default": default, "validate": validate, "retries": retries}
        return (await self._ask("text", text, timeout=timeout, **options)).value

    async def ask_int(self, text: str, **options: Any) -> Any:
        """`ask` for a whole number."""
        return (await self._ask("integer", text, **options)).value

    @must_be_awaited
    async def ask_confirm(self, text: str, **options: Any) -> Any:
        """`ask` for True or False."""
        return (await self._ask("confirm", text, **options)).value

    async def ask_async(
        self,
        text: str,
        *,
        choices: Sequence[Any] | None = None,
        default: Any = None,
        timeout: Duration | None = None,
    ) -> Question:
        """Queue a question, and go on without waiting for its answer."""
        timeout = self.ask_timeout if timeout is None else timeout
        ask = asking.compose(text, self, choices=choices, default=default, timeout=timeout)
        ask.away_timeout = self.away_timeout
        if self._is_listed_person:
            return Question(await StoredQuestion.put(ask), text, choices, default)
        question = Question(LiveQuestion(ask, {self.name: self.respondent}), text, choices, default)
        await self.interviewer.settled()
        return question

    async def tell(self, text: str, *, sender: str | None = None) -> None:
        """Show the person something that needs no answer."""
        if self._is_listed_person:
            text = f"[{sender}] {text}" if sender else str(text)
            steps, _ = asking.plan_steps(self)
            await stored_questions().announce(Ask(text=text, form="notice", steps=steps))
            return
        notice = ChannelMessage(str(text), kind="notice", sender=sender, to=self.name)
        await current_scope().step(
            f"tell {self.name}", lambda: self.interviewer.tell(notice), idempotent=True
        )

    @property
    def presence(self) -> PresenceState:
        """On a platform, this is as last set or checked here: see `check_presence`."""
        return self.respondent.presence.state

    @property
    def available(self) -> bool:
        return self.presence != "offline"

    async def check_presence(self) -> PresenceState:
        """`presence`, read afresh from the platform if there is one."""
        if self._is_listed_person:
            scope = current_scope()
            stored = await stored_questions().presence(self.name)
            self.respondent.presence = Presence(
                stored.at(scope.record_value("now", scope.clock.now, "read"))
            )
        return self.presence

    async def online(self) -> Self:
        return await self._set_presence("online")

    async def away(self) -> Self:
        """The person is still asked, but nobody waits for them longer than `away_timeout`.

        A question that can be escalated is, within 2 minutes.
        """
        return await self._set_presence("away")

    async def offline(self) -> Self:
        """Questions and tasks are declined at once. Open ones are bounded as for `away`."""
        return await self._set_presence("offline")

    def on_task(self, handler: Callable[[BusMessage, Any], object]) -> Self:
        """Add a handler for each bus task put to the person, and their answer or None."""
        self._task_handlers.append(handler)
        return self

    def on_human(self, handler: Callable[[ChannelMessage], object]) -> Self:
        """Add a handler for what the person says unprompted. See `listen`.

        It is given each `ChannelMessage` in order. A late answer has the `kind` "answer".
        """
        self.interviewer.on_initiative(
            lambda message: handler(message) if self.respondent.is_sender(message.sender) else None
        )
        return self

    def listen(self) -> Self:
        """Keep reading the channel, even while no question is open."""
        if self._is_listed_person:
            raise UsageError(
                f"The platform reads what {self.name} says. Use a Bot's commands to hear it, "
                "or give this Cyborg a channel."
            )
        self.interviewer.listen()
        return self

    def stop_listening(self) -> Self:
        self.interviewer.stop_listening()
        return self

    def converse(
        self,
        peers: Iterable[str | Member] | None = None,
        *,
        unaddressed: Iterable[str | Member] | None = None,
    ) -> Conversation:
        """Send what the person says to the peers they @mention. See `Conversation`."""
        return Conversation(self, peers, unaddressed=unaddressed).start()

    async def close(self) -> None:
        """Leave the bus, end the open questions and close the channel."""
        self.disconnect()
        await self.interviewer.close()

    @property
    def _is_listed_person(self) -> bool:
        return not self.has_channel and current_scope().on_platform

    async def _ask(
        self, form: str, text: str, timeout: Duration | None = None, **options: Any
    ) -> Outcome:
        timeout = self.ask_timeout if timeout is None else timeout
        return await asking.ask(
            text, to=self, form=form, timeout=timeout, away_timeout=self.away_timeout, **options
        )

    async def _set_presence(self, state: PresenceState) -> Self:
        if self._is_listed_person:
            await stored_questions().set_presence(self.name, Presence(state))
        self.respondent.set_presence(Presence(state))
        return self

    async def _handle(self, delivery: Delivery) -> None:
        """A reply is shown. A task is asked, unless `respond_to_tasks` has taken tasks over."""
        message = delivery.message
        if message.is_reply:
            await self.tell(str(message), sender=message.sender)
        elif await self.check_presence() == "offline":
            raise Unanswered(f"{self.name} is offline", "failed")
        elif self._responder:
            await super()._handle(delivery)
        else:
            try:
                result = await self.run(f"[{message.sender}] {message}")
            except Unanswered:
                await self._report(message, None)
                raise
            self._reply(delivery, result.value)
            await self._report(message, result.value)

    async def _report(self, message: BusMessage, answer: Any) -> None:
        for handler in list(self._task_handlers):
            try:
                await awaited(handler(message, answer))
            except Exception:
                log.exception("An on_task handler of %r failed", self.name)
