"""How the platform reads words, for a connector that must tell an answer from the text around it.

These use the built-in vocabulary. What an answer to a stored question means, the platform decides.
"""

from collections.abc import Sequence
from dataclasses import replace

from robotlab.questions.answers import is_courtesy, read
from robotlab.questions.meaning import Utterance
from robotlab.questions.model import Ask

__all__ = [
    "is_acknowledgement",
    "is_answer",
    "is_courtesy",
    "is_verdict",
    "leaves_a_page",
    "read_yes_or_no",
]


def read_yes_or_no(text: str, by: str | None = None) -> bool | None:
    """None unless the whole text, which `by` may have signed, is one or the other."""
    answer = read(_ask("confirm"), text, by)
    return None if answer is None else bool(answer.value)


def is_verdict(text: str) -> bool:
    """Whether it approves, or rejects with or without a reason."""
    return read(_ask("approval"), text) is not None


def is_acknowledgement(text: str) -> bool:
    """Whether it would take a page or acknowledge a broadcast, as a yes also does."""
    page = replace(_ask("choice", ["Acknowledge"]), priority="page")
    return any(read(ask, text) for ask in (page, _ask("acknowledgement")))


def leaves_a_page(text: str) -> bool:
    """Whether it puts the work off, hands it on, or says that its writer is away."""
    return Utterance(text).leaves_a_page


def is_answer(text: str, choices: Sequence[str] = (), *, numbers: bool = False) -> bool:
    """Whether it is a yes, a no, an acknowledgement, a choice or, with `numbers`, a number."""
    asks = [_ask("confirm"), _ask("acknowledgement"), _ask("choice", choices)]
    return any(read(ask, text) for ask in asks + [_ask("integer")] * numbers)


def _ask(form: str, choices: Sequence[str] = ()) -> Ask:
    return Ask(text="", form=form, choices=list(choices), steps=[])
