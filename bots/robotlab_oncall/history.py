"""Incidents, for other bots to read. Reads are not recorded, so a replay sees what is new."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from robotlab import Transaction, UsageError
from robotlab_oncall import incidents
from robotlab_oncall.assistant import notes
from robotlab_oncall.definition import bot

_PAGE = 100


@dataclass(frozen=True)
class IncidentInfo:
    number: int
    title: str
    service: str
    severity: str
    status: str
    opened_at: datetime
    #: None until that has happened.
    time_to_acknowledge: timedelta | None
    time_to_resolve: timedelta | None
    #: Who has acknowledged or snoozed it, while that lasts.
    owner: str | None
    resolved_by: str | None


@dataclass(frozen=True)
class IncidentDetails(IncidentInfo):
    #: When each thing happened, and a sentence about it.
    timeline: list[tuple[datetime, str]]
    #: Each as its sender last wrote it, and how many more there are than fit in a megabyte.
    alerts: list[dict[str, Any]]
    alerts_left_out: int
    #: What the assistant wrote, each with its `at`, `kind`, `text`, `by` and tool `calls`.
    notes: list[notes.Note]


async def get_incident(number: int) -> IncidentDetails:
    """Raises `UsageError` if there is none with that number."""
    if type(number) is not int:
        raise UsageError(f"An incident's number is a whole number, not {number!r}.")

    def read(tx: Transaction) -> IncidentDetails:
        incident = incidents.load(tx, number)
        alerts, more = incidents.whole_alerts(tx, incident)
        entries = incidents.timeline(tx, incident)
        return IncidentDetails(
            **vars(_info(incident)),
            timeline=[(datetime.fromtimestamp(at, UTC), text) for at, text in entries],
            alerts=alerts,
            alerts_left_out=more,
            notes=notes.of(tx, number),
        )

    return await bot.read(read)


async def open_incidents() -> list[IncidentInfo]:
    """Those that are not resolved, oldest first."""
    return [_info(one) for one in reversed(await bot.read(incidents.still_open))]


async def list_incidents(since: datetime, until: datetime | None = None) -> list[IncidentInfo]:
    """Those opened from `since` on and before `until`, oldest first, as they are now."""
    if since.tzinfo is None or (until and until.tzinfo is None):
        raise UsageError("Give list_incidents times that have a zone, as ctx.now() does.")
    found: list[IncidentInfo] = []

    def next_page(tx: Transaction) -> list[IncidentInfo]:
        after = f"incident/{found[-1].number:09}" if found else None
        keys = tx.records.list("incident/", after=after, reverse=True, limit=_PAGE)
        return [_info(incidents.load(tx, stored["number"])) for stored in keys.values()]

    while (not found or found[-1].opened_at >= since) and (page := await bot.read(next_page)):
        found += page
    return [
        one
        for one in reversed(found)
        if since <= one.opened_at and (until is None or one.opened_at < until)
    ]


def _info(incident: incidents.Incident) -> IncidentInfo:
    def took(end: float | None) -> timedelta | None:
        return None if end is None else timedelta(seconds=end - incident.opened_at)

    return IncidentInfo(
        incident.number,
        incident.title,
        incident.service,
        incident.severity,
        incident.status,
        datetime.fromtimestamp(incident.opened_at, UTC),
        took(incident.acknowledged_at),
        took(incident.resolved_at),
        None if incident.status == "resolved" else incident.owner,
        incident.resolved_by,
    )
