"""A question that lives in memory: the rules, driven by channels and a clock."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from robotlab.cancellation import unless_cancelled
from robotlab.clock import Alarm, Clock
from robotlab.durations import Duration, optional_seconds
from robotlab.errors import Cancelled
from robotlab.ids import new_id
from robotlab.people.channel import Channel, ChannelMessage
from robotlab.questions import answers, rules
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import Ask, Outcome, QuestionState, Status
from robotlab.questions.presence import Presence
from robotlab.questions.routing import Effects
from robotlab.questions.validation import check_ask
from robotlab.questions.wording import how_to_answer, status_line
from robotlab.scope import current_scope, log
from robotlab.text import clip


class Prompter(Protocol):
    """An `Interviewer`, as a live question uses it."""

    channel: Channel
    clock: Clock | None

    def put(self, prompt: "Prompt") -> None: ...

    def notify(self, prompt: "Prompt", text: str, *, answerable: bool = False) -> None: ...

    def withdraw(self, prompt: "Prompt", closing_words: str) -> None: ...


@dataclass(eq=False)
class Respondent:
    """One person, as a live question sees them."""

    name: str
    interviewer: Prompter
    clock: Clock | None = None
    #: False for a bare interviewer, which does not know who is on its channel.
    checks_sender: bool = True
    presence: Presence = field(default_factory=Presence)
    #: The open questions that may reach this person, oldest first.
    questions: dict[str, "LiveQuestion"] = field(default_factory=dict)

    def is_sender(self, sender: str | None) -> bool:
        names = (self.name.casefold(), (self.interviewer.channel.address or "").casefold())
        return not sender or not self.checks_sender or sender.casefold() in names

    def set_presence(self, presence: Presence) -> None:
        self.presence = presence
        for question in list(self.questions.values()):
            question.presence_changed(self.name)


@dataclass(eq=False)
class Prompt:
    """One person's message of a question."""

    message: ChannelMessage
    clock: Clock
    answer: Callable[[ChannelMessage], None]
    #: Called, with the cause, when the person cannot be reached.
    fail: Callable[[str], None]
    shown_at: float | None = None
    answered: bool = False


class LiveQuestion:
    """Shows the rules each event, and carries out what they decide. It is their directory too."""

    def __init__(
        self,
        ask: Ask,
        respondents: Mapping[str, Respondent],
    ) -> None:
        check_ask(ask, respondents)
        self._respondents = respondents
        clocks = (
            respondent.clock or respondent.interviewer.clock for respondent in respondents.values()
        )
        self._clock = next(filter(None, clocks), current_scope().clock)
        self._prompts: dict[str, Prompt] = {}
        self._failures: list[str] = []
        self._refused_senders: set[str] = set()
        self._alarm: Alarm | None = None
        self._closed = asyncio.Event()
        self.id = new_id("q")
        self._state = QuestionState(**vars(ask), id=self.id, created_at=self._clock.now())
        for respondent in respondents.values():
            respondent.questions[self.id] = self
        self._apply(rules.begin(self._state, self._state.created_at, self))

    @property
    def outcome(self) -> Outcome:
        outcome = self._state.outcome
        if outcome.status == "undeliverable" and self._failures:
            return replace(outcome, reason=f"{outcome.reason} ({'; '.join(self._failures)})")
        return outcome

    async def wait(self, timeout: float | None = None) -> Outcome:
        """Wait for the outcome. A `timeout` brings the deadline forward."""
        state = self._state
        if state.status != "open":
            return self.outcome
        if timeout is not None:
            deadline = self._clock.now() + timeout
            if state.timeout is None or deadline < state.created_at + state.timeout:
                state.timeout = deadline - state.created_at
                state.deadline = min(deadline, state.deadline or deadline)
                self._set_alarm()
        try:
            await unless_cancelled(self._closed.wait())
        except Cancelled:
            self.cancel()
            raise
        return self.outcome

    def cancel(self) -> None:
        if self._state.status == "open":
            self._apply(rules.cancel(self._state, self._clock.now()))

    def presence_changed(self, person: str) -> None:
        self._apply(rules.presence_changed(self._state, person, self._clock.now(), self))

    def resolve(self, audience: Sequence[str], now: float, voting_on: object = None) -> list[str]:
        return list(dict.fromkeys(audience))

    def missing_from(self, audience: Sequence[str], now: float) -> list[str]:
        return []

    def presence(self, person: str, now: float) -> Presence:
        return self._respondents[person].presence

    def is_barred(self, person: str, question: QuestionState) -> bool:
        return question.quorum > 1 and person not in self._respondents

    def _answer(self, person: str, message: ChannelMessage) -> None:
        state, respondent, prompt = self._state, self._respondents[person], self._prompts[person]
        if not respondent.is_sender(message.sender):
            self._turn_away(str(message.sender), person)
            return
        # As at any prompt, an empty line takes the default.
        parsed = answers.read(state, message.content.strip() or state.default or "", person)
        now = self._clock.now()
        effects = rules.answer(
            state, person, parsed, via="channel", at=now, now=now, directory=self
        )
        told = effects.refusal or effects.withdrawn
        prompt.answered = told is None
        if told:
            respondent.interviewer.notify(prompt, told)
        if state.status != "open":
            if prompt.answered or state.reason:  # they closed it, so they know
                respondent.interviewer.withdraw(prompt, self._closing_words())
                del self._prompts[person]
        elif effects.unclear and person not in state.votes:
            respondent.interviewer.put(prompt)
        elif prompt.answered:
            respondent.interviewer.notify(prompt, status_line(state))
            # Where answers name their question, an approver can still change their mind.
            if not respondent.interviewer.channel.correlates:
                respondent.interviewer.withdraw(prompt, "Your answer is already counted.")
        self._apply(effects)

    def _turn_away(self, sender: str, person: str) -> None:
        if sender in self._refused_senders:
            return
        self._refused_senders.add(sender)
        log.warning(
            "Ignored an answer from %r to a question for %r. If they are the same person, set "
            "the channel's `address` to %r.",
            sender,
            person,
            sender,
        )
        self._respondents[person].interviewer.notify(
            self._prompts[person], f"That question is for {person}, not {sender}."
        )

    def _fail(self, person: str, why: str) -> None:
        if self._state.status != "open":
            return
        self._respondents[person].interviewer.withdraw(self._prompts.pop(person), "")
        if person not in self._state.votes:
            self._failures.append(why)
            self._apply(rules.unreachable(self._state, person, self._clock.now(), self))

    def _tick(self, due: float) -> None:
        # An alarm may ring a little early by the wall clock.
        self._apply(rules.tick(self._state, max(due, self._clock.now()), self))

    def _apply(self, effects: Effects) -> None:
        self._set_alarm()
        if self._state.status != "open":
            self._finish()
            return
        for notification in effects.notifications:
            for person in notification.people:
                interviewer = self._respondents[person].interviewer
                if prompt := self._prompts.get(person):
                    reminder = f"Still open: {prompt.message.content}"
                    interviewer.notify(prompt, reminder, answerable=True)
                else:
                    self._prompts[person] = self._prompt(person)
                    interviewer.put(self._prompts[person])

    def _set_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        due = self._state.due
        self._alarm = None if due is None else self._clock.call_at(due, lambda: self._tick(due))

    def _finish(self) -> None:
        for respondent in self._respondents.values():
            respondent.questions.pop(self.id, None)
        title = self._state.text.strip().splitlines()[0]
        news = f'"{clip(title, 60)}": {status_line(self._state)}'
        while self._prompts:
            person, prompt = self._prompts.popitem()
            self._respondents[person].interviewer.notify(prompt, news)
            self._respondents[person].interviewer.withdraw(prompt, self._closing_words())
        self._closed.set()

    def _closing_words(self) -> str:
        return f"That question is closed. {status_line(self._state)}"

    def _prompt(self, person: str) -> Prompt:
        state = self._state
        plain = kind_of(state).takes_any_text and state.default is None
        parts = [state.text, state.detail, "" if plain else how_to_answer(state)]
        message = ChannelMessage(
            "\n".join(part for part in parts if part),
            # People may share a channel, so each message has an id of its own.
            id=self.id if len(self._respondents) == 1 else new_id(f"{self.id}-", 6),
            kind="question",
            sender=state.requester,
            to=person,
            choices=kind_of(state).quick_replies(state),
            default=state.default,
        )
        return Prompt(
            message,
            self._clock,
            answer=lambda reply: self._answer(person, reply),
            fail=lambda why: self._fail(person, why),
        )


class Pending(Protocol):
    """A question that has been put, in memory or on a platform."""

    id: str

    @property
    def outcome(self) -> Outcome: ...

    async def wait(self, timeout: float | None = None) -> Outcome: ...

    def cancel(self) -> None: ...


class Question:
    """A question that is waiting for its answer, or has had it."""

    def __init__(
        self, pending: Pending, content: str, choices: Sequence[Any] | None, default: Any
    ) -> None:
        self._pending = pending
        self.id = pending.id
        self.content = content
        self.choices = list(choices or ())
        self.default = default

    @property
    def status(self) -> Status:
        """How `answer` came by its value: anything but "answered" means the default.

        The others are "open", "expired", "cancelled" and "undeliverable".
        """
        return self._pending.outcome.status

    async def answer(self, timeout: Duration | None = None) -> Any:
        """The answer, or else the default. When `timeout` runs out, the question expires."""
        outcome = await self._pending.wait(optional_seconds(timeout))
        if outcome.status != "answered":
            return self.default
        return {str(choice): choice for choice in self.choices}.get(outcome.value, outcome.value)

    def cancel(self) -> None:
        """Withdraw the question, unless it has ended."""
        self._pending.cancel()
