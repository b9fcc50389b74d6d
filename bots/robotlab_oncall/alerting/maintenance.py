"""Maintenance windows. In one, a service's incidents are held where they would begin to page.

"maintenance/N" is a window that has not reached its end. Those in the configuration are copied
there, so that they too have numbers and can be ended early. The audit trail has the past ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from robotlab import Transaction, UsageError
from robotlab_oncall import incidents, rights
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.fields import find
from robotlab_oncall.incidents import Incident
from robotlab_oncall.numbering import next_number
from robotlab_oncall.wording import names, one_line, period

#: Of one that a person opens. A slip of the finger must not silence a service for a year.
LONGEST = timedelta(days=31)
_LONGEST_REASON = 300


@dataclass(frozen=True, kw_only=True)
class Window:
    """It includes its start, and not its end."""

    number: int
    services: list[str]
    start: datetime
    end: datetime
    reason: str
    by: str | None = None
    is_configured: bool = False
    #: It was ended early, and is kept so that the configuration does not bring it back.
    is_ended: bool = False

    @property
    def line(self) -> str:
        source = "the configuration" if self.is_configured else self.by or "a program"
        times = f"from {period(self.start, self.end, settings().zone_of_service(self.services[0]))}"
        reason = f": {self.reason}" if self.reason else "."
        return f"Maintenance {self.number} of {names(self.services)}, {times}, by {source}{reason}"


def windows(tx: Transaction) -> list[Window]:
    """The current and the coming ones, soonest first."""
    found = [one for one in _stored(tx) if tx.now < one.end and not one.is_ended]
    return sorted(found, key=lambda one: one.start)


def holding(tx: Transaction, incident: Incident) -> Window | None:
    """The window that keeps an incident from paging now. What a person raises is never held."""
    if incident.source in ("chat", "test"):
        return None
    if settings().maintenance:  # An overdue run may get here before `follow_configuration`.
        _add_configured(tx)
    current = [w for w in windows(tx) if w.start <= tx.now and incident.service in w.services]
    return max(current, key=lambda one: one.end, default=None)


def add(
    tx: Transaction,
    user: str | None,
    services: Sequence[str],
    start: datetime,
    end: datetime,
    reason: str = "",
) -> Window:
    chosen = list(dict.fromkeys(find("service", one, settings().services) for one in services))
    if not chosen:
        raise UsageError("Name the service that is to be in maintenance.")
    for service in chosen:
        rights.check_may_silence(tx, user, service)
    if not (start := max(start, tx.now)) < end <= start + LONGEST:
        raise UsageError(f"Maintenance must end after it starts, and within {LONGEST.days} days.")
    reason = one_line(reason, _LONGEST_REASON)
    return _add(tx, Window(number=0, services=chosen, start=start, end=end, reason=reason, by=user))


def end(tx: Transaction, user: str | None, number: int) -> Window:
    """End a window now, or call off a coming one. What is still firing pages at once."""
    window = next((one for one in windows(tx) if one.number == number), None)
    if window is None:
        raise UsageError(f"There is no maintenance {number}. /oncall maintenance lists them.")
    for service in window.services:
        if service in settings().services:
            rights.check_may_silence(tx, user, service)
    _save(tx, replace(window, is_ended=True))
    _ended(tx, window, user, f"Ended by {user or 'a program'}")
    return window


@bot.repeat
async def follow_configuration() -> None:
    await bot.transaction(_follow_configuration)


def _follow_configuration(tx: Transaction) -> None:
    _add_configured(tx)
    configured = _configured()
    for window in _stored(tx):
        if window.is_configured and replace(window, number=0, is_ended=False) not in configured:
            tx.records.delete(_key(window))
            if tx.now < window.end and not window.is_ended:
                _ended(tx, window, None, "No longer in the configuration")


def _configured() -> list[Window]:
    return [
        Window(number=0, is_configured=True, **one.model_dump(exclude={"timezone"}))
        for one in settings().maintenance
    ]


def _add_configured(tx: Transaction) -> None:
    known = [replace(one, number=0, is_ended=False) for one in _stored(tx)]
    for window in _configured():
        if tx.now < window.end and window not in known:
            known.append(window)
            _add(tx, window)


def _add(tx: Transaction, window: Window) -> Window:
    for past in _stored(tx):
        if past.end <= tx.now:
            tx.records.delete(_key(past))
    window = replace(window, number=next_number(tx, "maintenance"))
    _save(tx, window)
    tx.audit("maintenance added", window.line, by=window.by)
    _tell_rooms(tx, window, f"{window.line}\nIts alerts page nobody in that time.")
    return window


def _ended(tx: Transaction, window: Window, user: str | None, how: str) -> None:
    tx.audit("maintenance ended", f"{how}. {window.line}", by=user)
    _tell_rooms(tx, window, f"{how}. {window.line}")
    for incident in incidents.still_open(tx):
        if incident.status == "held" and incident.service in window.services:
            incidents.page_again(tx, incident, "")


def _tell_rooms(tx: Transaction, window: Window, text: str) -> None:
    chosen = settings()
    services = filter(None, map(chosen.services.get, window.services))
    for room in filter(None, dict.fromkeys(one.room or chosen.room for one in services)):
        tx.post(room, text)


def _stored(tx: Transaction) -> list[Window]:
    return [
        Window(**stored | {key: datetime.fromisoformat(stored[key]) for key in ("start", "end")})
        for stored in tx.records.list("maintenance/").values()
    ]


def _save(tx: Transaction, window: Window) -> None:
    times = {"start": window.start.isoformat(), "end": window.end.isoformat()}
    tx.records.put(_key(window), vars(window) | times)


def _key(window: Window) -> str:
    return f"maintenance/{window.number:09}"
