"""What a kind of question supplies. The defaults are for one that its first answer decides."""

from abc import ABC, abstractmethod
from typing import Any

from robotlab.connector import Button
from robotlab.questions.model import Ask, ParsedAnswer, QuestionState, Status
from robotlab.questions.reply import Reply
from robotlab.text import clip, join_names

MOST_NAMED = 50
_ABSENCES = {"offline": " (offline)", "unreachable": " (unreachable)", "deferred": " (quiet hours)"}


class QuestionKind(ABC):
    #: It guards something, and so fails closed. It covers exactly what was shown, is never passed
    #: to anyone outside its audience, and waits for objections. A yes to it can be taken back.
    is_gate = False
    #: A yes sets something off, so one that may have been said to a colleague does not count.
    acts_on_a_yes = False
    #: Everyone gets a message of their own, and nobody answers for another.
    is_broadcast = False
    takes_answers = True
    #: Any text is an answer, so reading as one is no sign that a message was meant as one.
    takes_any_text = False
    #: A written answer may be no valid value, which uses up a try.
    checks_input = False
    #: What its value is, where that is not text. A default has to be one too.
    value_type: str | None = None
    #: Its status once it has its answers.
    success: Status = "answered"

    # Parsing

    @abstractmethod
    def parse(self, reply: Reply) -> ParsedAnswer | None:
        """None unless the whole reply is clearly an answer."""

    def is_attempt(self, reply: Reply) -> bool:
        """Whether an unclear reply was probably meant as the answer, and not as talk."""
        return reply.utterance.tries_to_decide

    def parse_button(self, ask: Ask, value: str, typed: str) -> ParsedAnswer | None:
        """`value` is that of one of its buttons, and `typed` was written at the button's prompt."""
        if value == "text":
            return self.parse(Reply(ask, typed))
        if value.startswith("choice-"):
            return ParsedAnswer(ask.choices[int(value.removeprefix("choice-"))], typed.strip())
        return ParsedAnswer(value == "yes", typed.strip())

    # Completion

    def assemble(
        self, question: QuestionState, by: str, answer: ParsedAnswer
    ) -> ParsedAnswer | None:
        """The whole answer, with what its writer gave before. None while a part is to come."""
        return answer

    def still_needed(self, question: QuestionState) -> int:
        return question.quorum - len(question.votes)

    def vetoes(self, answer: ParsedAnswer) -> bool:
        """Whether this answer ends the question as rejected."""
        return False

    # Controls

    def buttons(self, ask: Ask) -> list[Button]:
        return [Button("Answer…", "text", "primary", prompt="Your answer")]

    def quick_replies(self, ask: Ask) -> tuple[str, ...]:
        """For a channel whose buttons send their own text."""
        return tuple(ask.choices)

    def phone_choices(self, ask: Ask) -> list[str]:
        """A number can be spoofed and a topic read, so a phone never gives a yes or a no."""
        return []

    def phone_tap(self, ask: Ask) -> ParsedAnswer | None:
        """The answer that a bare tap gives. With None, a tap only stops its person's ladder."""
        return None

    # Wording

    @abstractmethod
    def how_to_answer(self, ask: Ask) -> str: ...

    def describe_vote(self, value: Any) -> str:
        """For the audit trail."""
        return str(value)

    def tally(self, question: QuestionState) -> str:
        """How far it has got, while it is open."""
        if self.still_needed(question) <= 0:
            return f"An answer from {some_of(question.voters)} is recorded."
        return f"Waiting for {missing(question) or 'anyone'}."

    def own_tally(self, question: QuestionState, reader: str) -> str:
        """The tally in a person's own message."""
        return self.tally(question)

    def own_status(self, question: QuestionState, reader: str) -> str | None:
        """What a person's own message shows, if that is not what everyone sees."""
        return None

    def outcome(self, question: QuestionState) -> str:
        names = some_of(question.outcome.by)
        if question.status == "provisional":
            return f"Checking the answer from {names}."
        if question.status == "answered":
            return question.reason or f"Answered by {names}: {self.show(question.outcome.value)}"
        if question.status == "expired" and not question.reason:
            return f"Expired with only {names} approving." if names else "Expired with no answer."
        return question.status.capitalize() + because(question)

    def show(self, value: Any) -> str:
        return clip(str(value), 200)


def because(question: QuestionState) -> str:
    return f": {question.reason}" if question.reason else "."


def missing(question: QuestionState) -> str:
    names, people = question.yet_to_vote, question.people
    if "handed over" in people.values():
        names = [name for name in names if people[name] != "handed over"]
    names[:MOST_NAMED] = [name + _ABSENCES.get(people[name], "") for name in names[:MOST_NAMED]]
    return some_of(names)


def some_of(names: list[str]) -> str:
    if (more := len(names) - MOST_NAMED) > 0:
        names = [*names[:MOST_NAMED], f"{more} more"]
    return join_names(names)
