"""What a sender's report means: a new incident, news for an open one, its end, or nothing.

The record "group/..." holds the firing alerts of one open incident. A repeat reads only that.
"""

from typing import Any

from robotlab import Transaction
from robotlab_oncall import incidents
from robotlab_oncall.alerting import archive
from robotlab_oncall.alerting.details import page_notes
from robotlab_oncall.alerting.payloads import Alert, Report, digest
from robotlab_oncall.definition import settings
from robotlab_oncall.incidents import Incident
from robotlab_oncall.scheduling import rota
from robotlab_oncall.settings import Policy
from robotlab_oncall.wording import count

#: Within this many seconds, a repeat writes nothing and new alerts share one note in the thread.
_QUIET = 60.0
_MOST_SHOWN = 10
_MOST_REMEMBERED = 50_000

#: By the alert's id: when it began, who reported it, and its line.
Members = dict[str, list[Any]]


def receive(tx: Transaction, service: str, report: Report) -> int | None:
    """Returns the number of the incident that the report belongs to, if there is one."""
    if repeated := quick_repeat(tx, service, report):
        return repeated
    key = _key(service, report)
    group = tx.records.get(key)
    if group and not tx.holder(incidents.run_key(group["incident"])):
        # Nothing would page for it any more, so it must not swallow this report.
        incidents.resolve(tx, incidents.load(tx, group["incident"]), None, "its run has ended")
        group = None
    if group is None:
        return _open(tx, service, report, key)
    number: int = group["incident"]
    if report.action == "update":
        _update(tx, report, key, group)
    elif report.action == "resolve":
        incidents.resolve(tx, incidents.load(tx, number), None, "its sender resolved it")
    elif (incident := incidents.load(tx, number)).status != "acknowledged":
        incidents.acknowledge(tx, incident, None)
    return number


def quick_repeat(tx: Transaction, service: str, report: Report) -> int | None:
    """The incident's number, if the report only says again what was heard just now."""
    group = tx.records.get(_key(service, report))
    if group and report.digest == group["last"] and tx.now.timestamp() - group["heard_at"] < _QUIET:
        return int(group["incident"])
    return None


def has_incident(tx: Transaction, service: str, report: Report) -> bool:
    return tx.records.get(_key(service, report)) is not None


def _key(service: str, report: Report) -> str:
    return f"group/{service}/{report.source}/{digest(report.group)}"


def _open(tx: Transaction, service: str, report: Report, key: str) -> int | None:
    firing = [alert for alert in report.alerts if alert.firing]
    if not firing:
        return None
    lead, members = _most_urgent(tx, service, firing), _merge({}, report)
    policy, room = _route(service, lead)
    # These senders repeat what is still firing, so their silence means something.
    repeats = report.source in ("alertmanager", "grafana")
    incident = incidents.new(
        tx,
        service=service,
        source=report.source,
        policy_name=policy,
        policy=settings().policies[policy],
        room=room,
        group=key,
        stale_after=settings().services[service].stale_after if repeats else None,
        **_named_after(lead),
    )
    _show(incident, members, report, [lead, *firing])
    archived = archive.store(tx, incident, report, {})
    incidents.begin(tx, incident)
    _remember(tx, key, incident, members, report, archived)
    return incident.number


def _update(tx: Transaction, report: Report, key: str, group: dict[str, Any]) -> None:
    now, before = tx.now.timestamp(), group["alerts"]
    members = _merge(before, report)
    firing = [alert for alert in report.alerts if alert.firing]
    new = [a for a in firing if a.id not in before or a.starts > before[a.id][0]]
    gone = before.keys() - members.keys()
    # Among unlisted alerts, a new one shows only in the group's size.
    growth = report.size + sum(alert.id in gone for alert in report.alerts) - group["size"]
    joined = len(new) or (max(growth, 0) if report.unlisted else 0)

    incident = incidents.load(tx, group["incident"])
    lead = _most_urgent(tx, incident.service, firing) if firing else None
    _show(incident, members, report, [lead, *new, *firing] if lead else [])
    archived = archive.store(tx, incident, report, group.get("archived", {}))
    if not members and not report.unlisted:
        incidents.resolve(tx, incident, None, "its alerts have stopped firing")
        return
    if gone:
        incidents.log(tx, incident, f"{count(len(gone), 'alert')} stopped firing.")
    if lead and _is_more_urgent(tx, lead, incident):
        incident.worsened += 1
        _follow(tx, incident, lead)
    elif joined:
        incident.worsened += 1
        _join(tx, incident, f"{count(joined, 'new alert')}" + (f": {new[0].line}" if new else ""))
    elif incident.status == "unanswered" and firing and now >= (incident.until or 0):
        incidents.page_again(tx, incident, "it is still firing")
    incidents.save(tx, incident)
    _remember(tx, key, incident, members, report, archived)


def _merge(before: Members, report: Report) -> Members:
    """The alerts that are firing once this report is counted, oldest news first."""
    members = dict(before)
    is_current = False
    for alert in report.alerts:
        known = members.get(alert.id)
        if alert.firing and not (known and alert.starts <= known[0]):
            members.pop(alert.id, None)
            members[alert.id] = [alert.starts, report.sender, alert.line]
        # The end of an earlier episode says nothing about this one.
        ended = not alert.firing and known and not 0 < alert.ends < known[0]
        if ended:
            del members[alert.id]
        is_current = is_current or alert.firing or bool(ended)
    if is_current and not report.unlisted:
        # A silenced alert just drops out of its sender's reports.
        listed = {alert.id for alert in report.alerts}
        members = {id: m for id, m in members.items() if id in listed or m[1] != report.sender}
    return dict(list(members.items())[-_MOST_REMEMBERED:])


def _join(tx: Transaction, incident: Incident, news: str) -> None:
    if incident.status not in ("paging", "held"):
        incident.is_overruled = True
        incidents.page_again(tx, incident, news)
        return
    # Starting again here would let a growing group keep the page from ever escalating.
    incident.has_unseen_alerts = True
    may_speak = tx.now.timestamp() - incident.spoke_of_alerts_at >= _QUIET
    if may_speak:
        incident.spoke_of_alerts_at = tx.now.timestamp()
    incidents.log(tx, incident, news, say=may_speak)


def _follow(tx: Transaction, incident: Incident, alert: Alert) -> None:
    """Make a more urgent alert the one that names and routes the incident."""
    vars(incident).update(_named_after(alert))
    name, _ = _route(incident.service, alert)
    policy = settings().policies[name]
    if (name, policy.hold_for) == (incident.policy_name, incident.policy.hold_for):
        _join(tx, incident, f"A more severe alert: {alert.line}")
    else:
        incident.policy_name, incident.policy, incident.is_overruled = name, policy, True
        incidents.page_again(tx, incident, f"a more urgent alert takes it to the policy {name}")


def _route(name: str, alert: Alert) -> tuple[str, str | None]:
    """The policy and the room."""
    service = settings().services[name]
    route = next((route for route in service.routes if route.fits(alert.labels)), service)
    return route.policy, route.room or service.room or settings().room


def _most_urgent(tx: Transaction, service: str, alerts: list[Alert]) -> Alert:
    """The most severe, except that an alert which is held must not hold one that is not."""
    routed = [(_route(service, alert)[0], alert) for alert in alerts]
    pages_now = {name: _pages_now(tx, settings().policies[name]) for name in dict(routed)}
    return max(routed, key=lambda pair: (pages_now[pair[0]], pair[1].rank))[1]


def _is_more_urgent(tx: Transaction, alert: Alert, incident: Incident) -> bool:
    policy = settings().policies[_route(incident.service, alert)[0]]
    ours = _pages_now(tx, incident.policy), incident.rank
    return (_pages_now(tx, policy), alert.rank) > ours


def _pages_now(tx: Transaction, policy: Policy) -> bool:
    return rota.held_until(tx, policy, tx.now) is None


def _named_after(alert: Alert) -> dict[str, Any]:
    return {"title": alert.title, "severity": alert.severity, "rank": alert.rank}


def _show(incident: Incident, members: Members, report: Report, foremost: list[Alert]) -> None:
    if foremost:
        incident.notes, incident.is_abridged = page_notes(
            list({a.id: a for a in foremost}.values())
        )
    # An alert that is not in this report has only its line.
    incident.is_abridged |= bool(members.keys() - {alert.id for alert in report.alerts})
    incident.firing = max(len(members), report.size)
    if members:
        incident.alerts = [member[2] for member in list(members.values())[-_MOST_SHOWN:]]


def _remember(
    tx: Transaction,
    key: str,
    incident: Incident,
    members: Members,
    report: Report,
    archived: archive.Index,
) -> None:
    group = {
        "incident": incident.number,
        "alerts": members,
        "archived": dict(list(archived.items())[-_MOST_REMEMBERED:]),
        "size": report.size,
        "last": report.digest,
        "heard_at": tx.now.timestamp(),
    }
    tx.records.put(key, group)
