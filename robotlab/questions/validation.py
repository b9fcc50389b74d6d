"""What a question must be like before it is asked."""

from collections.abc import Collection
from typing import get_args

from robotlab import limits
from robotlab.errors import UsageError
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import (
    ANYONE,
    Ask,
    Priority,
)
from robotlab.text import join_names

_MOST_RETRIES = 1_000
_SHORTEST_REMINDER = 0.01


def check_ask(ask: Ask, possible: Collection[str], *, may_grow: bool = False) -> None:
    """Refuse a question that cannot work. `possible` is everyone its steps are known to reach."""
    if not isinstance(ask.text, str) or not isinstance(ask.detail, str):
        raise UsageError("A question and its detail are text. Use str() on them.")
    limits.check_length(ask.text + ask.detail, "The question")
    if not ask.text.strip():
        raise UsageError("The question has no text. Say what you are asking.")
    if len(possible) > limits.AUDIENCE_SIZE:
        raise UsageError(
            f"The audience has {len(possible):,} people and the limit is "
            f"{limits.AUDIENCE_SIZE:,}. Split it, or post in a room."
        )
    if len(ask.choices) > limits.CHOICES:
        raise UsageError(
            f"There are {len(ask.choices)} choices and the limit is {limits.CHOICES}. "
            "Ask for text and validate it."
        )
    if not ask.steps:
        raise UsageError("The question has no audience. Give it at least one step.")
    if type(ask.quorum) is not int or not 1 <= ask.quorum <= limits.AUDIENCE_SIZE:
        raise UsageError(f"A quorum of {ask.quorum!r} cannot work. Use a whole number, 1 or more.")
    if ask.retries is not None and ask.retries > _MOST_RETRIES:
        raise UsageError(f"retries={ask.retries} is too many. Use at most {_MOST_RETRIES:,}.")
    if ask.priority not in get_args(Priority):
        raise UsageError(f"There is no priority {ask.priority!r}. Use routine, urgent or page.")
    if ask.remind_every is not None and ask.remind_every < _SHORTEST_REMINDER:
        raise UsageError("remind= must be longer than zero. Leave it out for no reminders.")
    if not all(isinstance(choice, str) and choice.strip() for choice in ask.choices):
        raise UsageError(f"Each choice needs some text, unlike one of {ask.choices!r}.")
    eligible = sorted(set(possible) - set(ask.excluded))
    asks_anyone = any(ANYONE in step["to"] for step in ask.steps)
    open_to_all = ask.quorum == 1 and asks_anyone
    if kind_of(ask).is_gate and len(eligible) < ask.quorum and not (open_to_all or may_grow):
        barred = [person for person in ask.excluded if person in possible]
        raise UsageError(
            f"This approval needs {ask.quorum} but can reach {join_names(eligible) or 'nobody'}"
            + (f" ({join_names(barred)} asked for it and cannot approve)" if barred else "")
            + ('. A quorum above 1 needs names or groups, not "anyone"' if asks_anyone else "")
            + ". Widen the audience or lower the quorum."
        )
