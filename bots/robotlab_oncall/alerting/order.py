"""A report that was held up, as in a paused server, must not undo one that came after it.

The record "received/..." says when a group's latest report came. It outlasts the incident, so that
a late "firing" opens none. An alert's own times would not do: events need not have any, and
Prometheus sends an alert's old start again after an outage in which it was taken as resolved.
"""

from datetime import datetime

from robotlab import Transaction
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
    key = f"{_PREFIX}{service}/{report.source}/{digest(report.group)}"
    # A time in our future is from a clock that is ahead, and must not cost a page.
    if received.timestamp() + _MARGIN < tx.records.get(key, 0) <= tx.now.timestamp():
        raise Overtaken
    if report.action != "acknowledge":  # which does not say whether the alert is firing
        tx.records.put(key, received.timestamp())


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
