"""An approval needs its quorum, and any rejection ends it."""

import re
from typing import Any

from robotlab.connector import Button
from robotlab.questions.kinds.base import QuestionKind, because, missing, some_of
from robotlab.questions.model import WITHDRAWAL, Ask, ParsedAnswer, QuestionState
from robotlab.questions.reply import Reply


class Approval(QuestionKind):
    is_gate = True
    acts_on_a_yes = True
    success = "approved"

    def parse(self, reply: Reply) -> ParsedAnswer | None:
        ask, said = reply.ask, reply.utterance
        if said.says_yes:
            return ParsedAnswer(True)
        objection = ParsedAnswer(False) if said.says_no else _objection(reply)
        if not (isinstance(ask, QuestionState) and ask.vote_of(reply.by)):
            return objection
        if objection and (objection.value is not False or not said.hesitates):
            return objection
        return WITHDRAWAL if said.doubts else None

    def vetoes(self, answer: ParsedAnswer) -> bool:
        return answer.value is not True

    def buttons(self, ask: Ask) -> list[Button]:
        return [
            Button("Approve", "yes", "primary"),
            *(Button(f"{one}…", f"choice-{n}", prompt=one) for n, one in enumerate(ask.choices)),
            Button("Reject", "no", "danger"),
            Button("Reject with a reason…", "no-because", prompt="Reason"),
        ]

    def quick_replies(self, ask: Ask) -> tuple[str, ...]:
        return ("approve", "reject")

    def how_to_answer(self, ask: Ask) -> str:
        alternatives = "".join(f' Or "{choice.lower()}: your text".' for choice in ask.choices)
        return f'Reply "approve", or "reject" and a reason.{alternatives}'

    def describe_vote(self, value: Any) -> str:
        return "approve"

    def tally(self, question: QuestionState) -> str:
        names = some_of(question.voters)
        if self.still_needed(question) <= 0:
            return f"Approval from {names} is recorded."
        line = f"Waiting for {missing(question) or 'anyone'}."
        if question.quorum == 1:
            return line
        names = names and f" ({names})"
        return f"{len(question.votes)} of {question.quorum} approvals{names}. {line}"

    def own_tally(self, question: QuestionState, reader: str) -> str:
        if not question.is_large or self.still_needed(question) <= 0:
            return self.tally(question)
        counted = " Yours is counted." if question.vote_of(reader) else ""
        return f"It needs {question.quorum} approvals.{counted}"

    def outcome(self, question: QuestionState) -> str:
        names, value = some_of(question.outcome.by), question.outcome.value
        if question.status == "approved":
            return f"Approved by {names}."
        if question.status == "rejected":
            verb = "Rejected" if value is False else f"Not approved ({value})"
            return f"{verb} by {names}{because(question)}"
        return super().outcome(question)


def _objection(reply: Reply) -> ParsedAnswer | None:
    for name in reply.ask.choices:
        pattern = rf"{re.escape(name)}\s*[:,\n]\s*(.+)"
        if match := re.fullmatch(pattern, reply.text, re.IGNORECASE | re.DOTALL):
            return ParsedAnswer(name, match[1])
    reason = reply.utterance.reason_to_reject()
    return None if reason is None else ParsedAnswer(False, reason)
