"""A report that was held up, as in a paused server, must not undo one that came after it.

The record "received/..." says when a group's latest report came. It outlasts the incident, so that
a late "firing" opens none. An alert's own times would not do: events need not have any, and
Prometheus sends an alert's old start again after an outage in which it was taken as resolved.
"""

from datetime import datetime

from robotlab import Transaction
from robotlab_oncall.alerting import alerts
from robotlab_oncall.alerting.payloads import Report, digest
from robotlab_oncall.definition import bot

_PREFIX = "received/"
#: Seconds. Reports that are closer than this were racing, and machines' clocks differ a little.
_MARGIN = 1.0
_KEPT_FOR = 7 * 86_400.0
RECORDS_PER_COMMIT = 500


class Overtaken(Exception):
    pass


def take_turn(tx: Transaction, service: str, report: Report, received: datetime) -> None:
    """Raises `Overtaken` if a report on the same group has come since, and has been stored."""
    key = _key(service, report)
    # A time in our future is from a clock that is ahead, and must not cost a page.
    if received.timestamp() + _MARGIN < tx.records.get(key, 0) <= tx.now.timestamp():
        # A trigger undoes nothing in an open incident, and it may be the more severe one.
        if not (_is_a_trigger(report) and alerts.has_incident(tx, service, report)):
            raise Overtaken
    elif report.action != "acknowledge":  # which does not say whether the alert is firing
        tx.records.put(key, received.timestamp())


def needs_a_turn(tx: Transaction, service: str, report: Report) -> bool:
    """For a repeat. A "resolve" may be held up before it, and nobody need send a trigger again."""
    if not _is_a_trigger(report):
        return False
    return bool(abs(tx.now.timestamp() - tx.records.get(_key(service, report), 0)) > _MARGIN)


def _is_a_trigger(report: Report) -> bool:
    return (report.source, report.action) == ("events", "update")


def _key(service: str, report: Report) -> str:
    return f"{_PREFIX}{service}/{report.source}/{digest(report.group)}"


async def forget_old() -> None:
    after = None

    def forget(tx: Transaction) -> str | None:
        found = tx.records.list(_PREFIX, after=after, limit=RECORDS_PER_COMMIT)
        for key, received in found.items():
            if received < tx.now.timestamp() - _KEPT_FOR:
                tx.records.delete(key)
        return max(found) if len(found) == RECORDS_PER_COMMIT else None

    while after := await bot.transaction(forget):
        pass
