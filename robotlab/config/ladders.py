"""A person's `ladder`: the order in which they are woken, and the delays."""

from typing import Any, NamedTuple

from robotlab.config import plugins
from robotlab.connector import Capabilities
from robotlab.connector.phones import CALL, SMS
from robotlab.durations import seconds_with_unit
from robotlab.names import suggest

#: The rung that stands for a person's first address.
CHAT = "chat"
_A_LADDER = 'a list like [["0m", "slack"], ["1m", "sms"], ["3m", "call"]]'
_MOST_RUNGS = 20
_LATEST = 86_400.0


class Rung(NamedTuple):
    #: Seconds since the person was asked.
    after: float
    #: "sms", "call", "chat", or a connector's name.
    by: str


def rungs_of(connector: str) -> tuple[str, ...]:
    """An installed connector's. It is a phone if it has any."""
    declared = getattr(plugins.connector_class(connector), "capabilities", None)
    return declared.rungs if isinstance(declared, Capabilities) else ()


def read_ladder(written: Any) -> tuple[Rung, ...]:
    if not isinstance(written, list):
        raise ValueError(f"expected {_A_LADDER}.")
    if not written:
        raise ValueError('it is empty. Remove it for the usual ladder, or give [["0m", "slack"]].')
    if len(written) > _MOST_RUNGS:
        raise ValueError(f"it has {len(written)} rungs, and the most is {_MOST_RUNGS}.")
    ladder: list[Rung] = []
    for number, item in enumerate(written, 1):
        try:
            ladder.append(_rung(item, ladder))
        except ValueError as error:
            raise ValueError(f"rung {number}: {error}") from None
    return tuple(ladder)


def _rung(item: Any, earlier: list[Rung]) -> Rung:
    if not (isinstance(item, list) and len(item) == 2 and isinstance(item[1], str)):
        raise ValueError(f'expected a delay and a way, like ["1m", "sms"], not {item!r}.')
    delay, by = item[0], item[1].strip().lower()
    after = 0.0 if delay in (0, "0") else seconds_with_unit(str(delay))
    rung, known = Rung(after, by), [SMS, CALL, CHAT, *plugins.connector_names()]
    if by in ("phone", "text", "voice") or (by in known[3:] and _uses_the_number(by)):
        raise ValueError(f'{by!r} is no rung. Say "{SMS}" or "{CALL}".')
    if by not in known:
        raise ValueError(f"{by!r} is no rung. {suggest(by, known)}")
    if rung.after > _LATEST:
        raise ValueError(f"{delay} is more than a day.")
    if earlier and rung.after < earlier[-1].after:
        raise ValueError(
            f"{delay} is earlier than the rung before it. Each delay counts from the start."
        )
    if rung in earlier:
        raise ValueError("it repeats another. Remove it, or give it a later time.")
    return rung


def _uses_the_number(connector: str) -> bool:
    return bool(rungs := rungs_of(connector)) and connector not in rungs
