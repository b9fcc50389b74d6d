"""One of several choices. A page is one too."""

import re

from robotlab.connector import Button
from robotlab.questions.kinds.base import QuestionKind
from robotlab.questions.meaning import Utterance
from robotlab.questions.model import Ask, ParsedAnswer, QuestionState
from robotlab.questions.reply import LONGEST_CHOICE, Reply, is_fraction, tidy

_POSITION = re.compile(r"(?:option |number |#|\()?(\d{1,3})\)?(?:[.:)]? (.+))?")


class Choice(QuestionKind):
    def parse(self, reply: Reply) -> ParsedAnswer | None:
        return _named(reply.ask, reply.text) or _implied(reply)

    def is_attempt(self, reply: Reply) -> bool:
        ask, words = reply.ask, reply.first_words
        start = " ".join(words) + " "
        if any(start.startswith(tidy(choice) + " ") for choice in [*ask.choices, *ask.words]):
            return True
        if ask.priority == "page":
            return not ask.optional and reply.utterance.claims_a_page
        return len(words) == 1 and words[0].rstrip(")").isdigit()

    def buttons(self, ask: Ask) -> list[Button]:
        return [Button(label, f"choice-{n}") for n, label in enumerate(ask.choices)]

    def phone_choices(self, ask: Ask) -> list[str]:
        said = {choice: Utterance(choice) for choice in ask.choices}
        return [choice for choice in said if not (said[choice].says_yes or said[choice].says_no)]

    def phone_tap(self, ask: Ask) -> ParsedAnswer | None:
        for choice in self.phone_choices(ask):
            if Utterance(choice).says_ack or ask.words.get("ack") == choice:
                return ParsedAnswer(choice)
        return None

    def how_to_answer(self, ask: Ask) -> str:
        numbered = [f"{n}) {choice}" for n, choice in enumerate(ask.choices, 1)]
        return (
            f"Reply with one of: {', '.join(ask.choices if ask.priority == 'page' else numbered)}."
        )


def _named(ask: Ask, text: str) -> ParsedAnswer | None:
    choices, text = ask.choices, ask.words.get(tidy(text[:LONGEST_CHOICE]), text)
    if text in choices:
        return ParsedAnswer(text)
    if is_fraction(text):
        return None
    text = tidy(text)
    named = [choice for choice in choices if text and tidy(choice) == text]
    if named:
        return ParsedAnswer(named[0]) if len(named) == 1 else None
    # A "2" in an incident's thread is a number of hosts, and not the second button.
    if ask.priority != "page" and (match := _POSITION.fullmatch(text)):
        # Among choices that are numbers, a bare "2" could be a wrong value as well as a position.
        if text.isdigit() and any(tidy(choice).isdigit() for choice in choices):
            return None
        if 1 <= int(match[1]) <= len(choices):
            choice = choices[int(match[1]) - 1]
            return ParsedAnswer(choice) if match[2] in (None, tidy(choice)) else None
    return None


def _implied(reply: Reply) -> ParsedAnswer | None:
    """The one choice that says the same in other words, as "Approve" does for "lgtm"."""
    ask, said = reply.ask, reply.utterance
    # An onlooker's "ok" does not say that they have it.
    was_paged = isinstance(ask, QuestionState) and reply.by in ask.people
    is_page = ask.priority == "page" and not ask.optional
    has_it = is_page and (said.takes_a_page or (was_paged and said.says_yes))
    if not (said.says_yes or said.says_no or has_it):
        return None
    labels = {choice: Utterance(choice, reply.vocabulary) for choice in ask.choices}
    yes = [choice for choice, label in labels.items() if label.says_yes]
    no = [choice for choice, label in labels.items() if label.says_no]
    alike = yes if said.says_yes else no if said.says_no else []
    # Beside "en" and "de", "ja" is a language.
    alike = [choice for choice in alike if (yes and no) or not labels[choice].is_casual]
    if not alike and has_it:
        alike = [choice for choice, label in labels.items() if label.says_ack]
    return ParsedAnswer(alike[0]) if len(alike) == 1 else None
