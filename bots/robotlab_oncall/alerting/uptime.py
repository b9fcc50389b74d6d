"""When we could not have heard a sender. Only the rest of the time counts as its silence.

One record says when we last looked at the clock and when we meant to look next. A look that comes
late shows an outage, whatever its cause: a stop, a pause, or a database that took no writes.
"""

from dataclasses import dataclass

from robotlab import Transaction
from robotlab_oncall.definition import bot

_KEY = "uptime"
#: Seconds by which a busy server's look may be late.
_TOLERANCE = 30.0


@dataclass(frozen=True)
class Outage:
    """In Unix seconds. It starts at the last look before it, so it may seem longer than it was."""

    start: float
    end: float


def unrecorded_outage(tx: Transaction) -> Outage | None:
    """One that has ended since the last call of `record`."""
    if (last := tx.records.get(_KEY)) is None:
        return None
    now = tx.now.timestamp()
    has_restarted = last["at"] < bot.started_at.timestamp()
    return Outage(last["at"], now) if has_restarted or now > last["next"] + _TOLERANCE else None


def listening_since(tx: Transaction) -> float:
    outage = unrecorded_outage(tx)
    since: float = outage.end if outage else tx.records.get(_KEY, {"since": 0})["since"]
    return max(since, bot.started_at.timestamp())


def record(tx: Transaction, delay: float) -> None:
    """The caller means to call again after `delay` seconds."""
    now = tx.now.timestamp()
    tx.records.put(_KEY, {"since": listening_since(tx), "at": now, "next": now + delay})
