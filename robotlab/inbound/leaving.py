"""Telling from a person's words that they have finished talking to a robot. No model is asked."""

import re
from collections.abc import Callable

from robotlab.questions.grammar import Kind, Phrase, Setting, Vocabulary

_LONGEST = 100
#: What may stand beside a dismissal. A yes may not: "yes, thanks" takes up the robot's offer.
_BESIDE = (Kind.DISMISSAL, Kind.COURTESY, Kind.ACK)
_FILLERS = ("ok", "okay", "bot")

_NAME = re.compile(r"(@?\w+(?:[.-]\w+)*)(\s*[,，、]|\s*:\s)?")
_NAME_AT_THE_END = re.compile(r"(?i)(?:[,，]|\bcc:?)\s{0,3}(@?\w+(?:[.-]\w+)*)\s{0,3}[?!.？]{0,3}$")
_LONGEST_GREETING = 40


def is_dismissal(text: str, robot: str, vocabulary: Vocabulary) -> bool:
    """Only a whole message is one: "stop" is, and "stop the worker" is a request."""
    if len(text) > _LONGEST:
        return False
    phrases = _phrases(re.sub(rf"(?i)@?\b{re.escape(robot)}\b", " ", text), vocabulary, *_BESIDE)
    return any(one.is_a(Kind.DISMISSAL) for one in phrases) and all(
        one.is_a(*_BESIDE) or one.text in _FILLERS for one in phrases
    )


def calls_a_person(text: str, is_person: Callable[[str], object], vocabulary: Vocabulary) -> bool:
    """Whether it is said to someone, as opposed to about them: "what did @ben deploy?".

    "@ben look", "ben, look", "thanks ben", "can you look, ben?" and "look cc @ben" are.
    """

    def is_someone(name: str) -> bool:
        return name.startswith("@") or bool(is_person(name))

    text = text.strip()
    for found in _NAME.finditer(text[:_LONGEST]):
        if found.start() <= _LONGEST_GREETING and is_someone(found[1]):
            before = _phrases(text[: found.start()], vocabulary, Kind.GREETING)
            is_set_apart = before or found[2] or found[1].startswith("@")
            if is_set_apart and all(one.is_a(Kind.GREETING) or one.text == "fyi" for one in before):
                return True
    last = _NAME_AT_THE_END.search(text[-_LONGEST:])
    return bool(last and is_someone(last[1]))


def _phrases(text: str, vocabulary: Vocabulary, *kinds: Kind) -> list[Phrase]:
    setting = Setting(ignored=frozenset(Kind).difference(kinds))
    return [phrase for clause in vocabulary.parse(text, setting) for phrase in clause]
