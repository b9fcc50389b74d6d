"""Questions that ask for one value: some text, a whole number, or yes or no."""

import re
from typing import Any

from robotlab.connector import Button
from robotlab.questions.kinds.base import QuestionKind
from robotlab.questions.model import Ask, ParsedAnswer
from robotlab.questions.reply import Reply, is_fraction, tidy

_INTEGER = re.compile(r"[+-]?(?:\d{1,30}|[1-9]\d{0,2}(?:([, _'])\d{3})(?:\1\d{3}){0,8})")


class Text(QuestionKind):
    takes_any_text = True

    def parse(self, reply: Reply) -> ParsedAnswer | None:
        return ParsedAnswer(reply.text) if reply.text else None

    def how_to_answer(self, ask: Ask) -> str:
        return "Reply with your answer."


class Integer(QuestionKind):
    checks_input = True
    value_type = "a whole number"

    def parse(self, reply: Reply) -> ParsedAnswer | None:
        text = tidy(reply.text).replace("−", "-")
        whole = _INTEGER.fullmatch(text) and not is_fraction(reply.text)
        return ParsedAnswer(int(re.sub(r"[, _']", "", text))) if whole else None

    def is_attempt(self, reply: Reply) -> bool:
        words = reply.first_words
        return len(words) <= 4 and any(character.isdigit() for character in "".join(words))

    def how_to_answer(self, ask: Ask) -> str:
        return "Reply with a whole number."


class Confirm(QuestionKind):
    acts_on_a_yes = True
    value_type = "True or False"

    def parse(self, reply: Reply) -> ParsedAnswer | None:
        said = reply.utterance
        return ParsedAnswer(said.says_yes) if said.says_yes or said.says_no else None

    def buttons(self, ask: Ask) -> list[Button]:
        return [Button("Yes", "yes", "primary"), Button("No", "no")]

    def quick_replies(self, ask: Ask) -> tuple[str, ...]:
        return ("yes", "no")

    def how_to_answer(self, ask: Ask) -> str:
        return 'Reply "yes" or "no".'

    def show(self, value: Any) -> str:
        return "yes" if value else "no"
