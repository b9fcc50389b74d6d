"""The web console's pages: incidents, and who is on call."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from robotlab import Badge, Link, Table, Transaction, UsageError, Visit
from robotlab_oncall import incidents
from robotlab_oncall.alerting import archive
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.incidents import Incident
from robotlab_oncall.scheduling import rota
from robotlab_oncall.wording import names, span

_PAGE_SIZE = 50
#: So that a page costs little even for someone who may see few of the incidents.
_MOST_SEARCHED = 500
#: Characters of alerts on one page.
_ROOM = 200_000
_COLUMNS = ("Status", "Incident", "Service", "Severity", "Owner", "Opened")
_TONES: dict[str, Literal["good", "busy", "warning", "bad"]] = {
    "paging": "bad",
    "unanswered": "bad",
    "held": "warning",
    "snoozed": "warning",
    "acknowledged": "busy",
    "resolved": "good",
}


@bot.page("incidents", title="Incidents")
def incidents_page(tx: Transaction, visit: Visit) -> list[Table]:
    if visit.item is not None:
        return _incident(tx, visit, visit.item)
    tables = {
        "open/": ("Open", "No incident is open."),
        "incident/": ("Resolved", "No incident has been resolved."),
    }
    return [
        _listing(tx, visit, prefix, *words)
        for prefix, words in tables.items()
        if (visit.after or prefix).startswith(prefix)
    ]


@bot.page("on-call", title="On call")
def on_call_page(tx: Transaction, visit: Visit) -> list[Table]:
    rows = []
    for name in settings().schedules:
        now, change = rota.duty(tx.records, name, tx.now), rota.next_change(tx, name, tx.now)
        who = Badge(names(now.people), "good" if now.people else "bad")
        until, following = (change.start, names(change.duty.people)) if change else (None, None)
        rows.append((name, who, now.why, until, following))
    empty = "There is no schedule. Add one under [oncall.schedules]."
    return [Table("", ("Schedule", "Now", "By", "Until", "Next"), rows, empty=empty)]


def _listing(tx: Transaction, visit: Visit, prefix: str, title: str, empty: str) -> Table:
    """Newest first."""
    keys = list(tx.records.list(prefix, after=visit.after, reverse=True, limit=_MOST_SEARCHED + 1))
    shown: list[Incident] = []
    searched = 0
    while searched < min(len(keys), _MOST_SEARCHED) and len(shown) < _PAGE_SIZE:
        incident = incidents.load(tx, int(keys[searched].removeprefix(prefix)))
        searched += 1
        if (prefix == "open/" or incident.status == "resolved") and _may_see(tx, visit, incident):
            shown.append(incident)
    more = keys[searched - 1] if searched < len(keys) else None
    rows = [
        (
            _status(one),
            Link(f"{one.number}: {one.title}", page="incidents", item=str(one.number)),
            one.service,
            one.severity,
            one.owner,
            _time(one.opened_at),
        )
        for one in shown
    ]
    if not visit.is_admin:
        empty = empty.replace("incident", "incident of yours")
    return Table(title, _COLUMNS, rows, empty="None on this page." if more else empty, more=more)


def _incident(tx: Transaction, visit: Visit, typed: str) -> list[Table]:
    try:
        incident = incidents.load(tx, int(typed)) if re.fullmatch("[0-9]{1,9}", typed) else None
    except UsageError:
        incident = None
    if incident is None or not _may_see(tx, visit, incident):
        raise UsageError("There is no such incident, or it is not for you.")
    facts = [
        ("Status", _status(incident)),
        ("Owner", incident.owner),
        ("Policy", incident.policy_name),
        ("Opened", _time(incident.opened_at)),
        ("Time to acknowledge", _took(incident, incident.acknowledged_at)),
        ("Time to resolve", _took(incident, incident.resolved_at)),
        ("Details", "\n".join(incident.alert_lines) if incident.archived else incident.detail),
        *(("Run", Link(run, run=run)) for run in incident.runs),
    ]
    entries = incidents.timeline(tx, incident)
    start = int(visit.after) if visit.after and re.fullmatch("[0-9]{1,9}", visit.after) else 0
    end = start + _PAGE_SIZE
    rows = [(_time(at), text) for at, text in entries[start:end]]
    return [
        Table(incident.heading, (), [fact for fact in facts if fact[1]]),
        Table("Timeline", (), rows, more=str(end) if end < len(entries) else None),
        *_alerts(tx, visit, incident),
    ]


def _alerts(tx: Transaction, visit: Visit, incident: Incident) -> list[Table]:
    start = re.fullmatch("alert-([0-9]{1,9})", visit.after or "")
    entries = archive.load(tx, incident, int(start[1]) if start else 1, _PAGE_SIZE, _ROOM)
    tables = [
        Table(entry.title, (), [(label, _linked(text)) for label, text in entry.fields])
        for entry in entries
    ]
    if entries and entries[-1].number < incident.archived:
        tables[-1] = replace(tables[-1], more=f"alert-{entries[-1].number + 1}")
    return tables


def _linked(text: str) -> str | Link:
    return Link(text, url=text) if re.fullmatch(r"https?://\S+", text) else text


def _may_see(tx: Transaction, visit: Visit, incident: Incident) -> bool:
    if visit.is_admin or visit.user == incident.resolved_by:
        return True
    allowed = incidents.responders(tx, incident)
    return "anyone" in allowed or visit.user in tx.people(allowed)


def _status(incident: Incident) -> Badge:
    return Badge(incident.status, _TONES[incident.status])


def _took(incident: Incident, at: float | None) -> str | None:
    return span(at - incident.opened_at) if at else None


def _time(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)
