"""Broadcasts: one that everyone must acknowledge, and a notice, which needs no answer."""

from typing import Any

from robotlab.connector import Button
from robotlab.questions.kinds.base import QuestionKind, missing
from robotlab.questions.model import Ask, ParsedAnswer, QuestionState
from robotlab.questions.reply import Reply


class Acknowledgement(QuestionKind):
    is_broadcast = True

    def parse(self, reply: Reply) -> ParsedAnswer | None:
        return ParsedAnswer(True) if reply.utterance.acknowledges else None

    def still_needed(self, question: QuestionState) -> int:
        if set(question.people.values()) <= {
            "asked",
            "deferred",
        }:  # Then a count will do, as only they can answer.
            return len(question.people) - len(question.votes)
        return len(question.awaited)

    def buttons(self, ask: Ask) -> list[Button]:
        return [Button("Acknowledge", "yes", "primary")]

    def phone_tap(self, ask: Ask) -> ParsedAnswer | None:
        return ParsedAnswer(True)

    def how_to_answer(self, ask: Ask) -> str:
        return 'Reply "ack" once you have read this.'

    def describe_vote(self, value: Any) -> str:
        return "acknowledge"

    def tally(self, question: QuestionState) -> str:
        line = f"{len(question.votes)} of {len(question.people)} acknowledged."
        return f"{line} Missing: {names}." if (names := missing(question)) else line

    def own_status(self, question: QuestionState, reader: str) -> str:
        if question.vote_of(reader):
            return "You have acknowledged this."
        return "" if question.status == "open" else "This has closed."

    def outcome(self, question: QuestionState) -> str:
        ended = "" if question.status == "answered" else f"{question.status.capitalize()}. "
        return ended + self.tally(question)


class Notice(QuestionKind):
    """It is over once everyone has been sent it."""

    is_broadcast = True
    takes_answers = False

    def parse(self, reply: Reply) -> None:
        return None

    def buttons(self, ask: Ask) -> list[Button]:
        return []

    def how_to_answer(self, ask: Ask) -> str:
        return ""

    def tally(self, question: QuestionState) -> str:
        return ""

    def outcome(self, question: QuestionState) -> str:
        return "" if question.status == "answered" else super().outcome(question)
