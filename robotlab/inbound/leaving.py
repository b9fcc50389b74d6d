"""Telling from a person's words that they have finished talking to a robot. No model is asked."""

import re
from collections.abc import Callable

from robotlab.questions.grammar import split

_LONGEST = 100
_THANKS = r"(many )?(thanks|thank you|thx|ty|cheers)( a lot| so much| very much| again)?|🙏|:pray:"
_GOODBYE = (
    r"stop( it| now| talking| replying| responding| answering| following( up)?)?|shut up|hush|shush"
    r"|(be|stay|keep) quiet|silence|go away|leave( us( alone)?| me alone| the thread)?|dismissed"
    r"|(thats|that is|thatll be|that will be|that was) (all|it|enough|everything)( i needed)?"
    r"|enough|(were|we are|im|i am|all) (done|good|set|finished)( here)?|nothing (else|more)"
    r"|no (more|further) questions|no thanks|no thank you|never ?mind|nvm|(good ?)?bye|brb|afk"
)
_FILLER = r"ok|okay|great|cool|perfect|nice|good|got it|please|you can|now|for now|and|bot|👍"
_ENDING = re.compile(rf"(?<!\S)({_THANKS}|{_GOODBYE})(?!\S)")
_ONLY_ENDINGS = re.compile(rf"(({_THANKS}|{_GOODBYE}|{_FILLER}) )+")

_NAME = r"(@?\w+(?:[.-]\w+)*)"
_GREETING = r"(?:hey|hi|hello|thanks|thank you|thx|cc|fyi)"
#: "@ben look", "ben, look", "thanks ben", "can you look, ben?" and "look cc @ben".
_CALLED = [
    re.compile(rf"^(?:{_GREETING}[\s,:]+)?(@\w+(?:[.-]\w+)*)", re.IGNORECASE),
    re.compile(rf"^(?:{_GREETING}[\s,]+)?{_NAME}\s*(?:,|:\s)", re.IGNORECASE),
    re.compile(rf"^{_GREETING}[\s,:]+{_NAME}", re.IGNORECASE),
    re.compile(rf"(?:,|\bcc:?)\s{{0,3}}{_NAME}\s{{0,3}}[?!.]{{0,3}}$", re.IGNORECASE),
]


def is_dismissal(text: str, robot: str) -> bool:
    """Only a whole message is one: "stop" is, and "stop the worker" is a request."""
    if len(text) > _LONGEST:
        return False
    words = " ".join(split(re.sub(rf"(?i)@?\b{re.escape(robot)}\b", " ", text)))
    return bool(_ONLY_ENDINGS.fullmatch(f"{words} ") and _ENDING.search(words))


def calls_a_person(text: str, is_person: Callable[[str], object]) -> bool:
    """Whether it is said to someone, as opposed to about them: "what did @ben deploy?"."""
    text = text.strip()
    ends = text if len(text) <= 2 * _LONGEST else f"{text[:_LONGEST]} … {text[-_LONGEST:]}"
    names = [found[1] for pattern in _CALLED if (found := pattern.search(ends))]
    return any(name.startswith("@") or is_person(name) for name in names)
