"""The few facts about each incident that a report needs, so that it can read thousands.

"summary/OPENED/N" is written when incident N is resolved.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from robotlab import Transaction, UsageError

if TYPE_CHECKING:
    from robotlab_oncall.incidents import Incident


class Summary(NamedTuple):
    """Times are Unix seconds."""

    service: str
    opened_at: float
    acknowledged_at: float | None
    resolved_at: float | None
    #: Who was paged, and when.
    pages: list[tuple[str, float]]


def of(tx: Transaction, incident: "Incident") -> Summary:
    stored = incident.status == "resolved" and tx.records.get(_key(incident))
    return Summary(*stored) if stored else _made(tx, incident)


def store(tx: Transaction, incident: "Incident") -> None:
    tx.records.put(_key(incident), list(_made(tx, incident)))


def forget(tx: Transaction, incident: "Incident") -> None:
    tx.records.delete(_key(incident))


def since(tx: Transaction, start: datetime) -> list[Summary]:
    """Of the resolved incidents that were opened from `start` on."""
    found = tx.records.list("summary/", after=f"summary/{start.astimezone(UTC):%Y%m%dT%H%M%S}")
    return [Summary(*stored) for stored in found.values()]


def _made(tx: Transaction, incident: "Incident") -> Summary:
    pages = []
    for run in incident.runs:
        with suppress(UsageError):  # it has been pruned
            pages += [(person, at.timestamp()) for person, at in tx.asked(run)]
    times = incident.opened_at, incident.acknowledged_at, incident.resolved_at
    return Summary(incident.service, *times, pages)


def _key(incident: "Incident") -> str:
    opened = datetime.fromtimestamp(incident.opened_at, UTC)
    return f"summary/{opened:%Y%m%dT%H%M%S}/{incident.number:09}"
