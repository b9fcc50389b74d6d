"""Each of an incident's alerts, whole: as it first came, and as it came last.

The record "alert/N/M" is entry M of incident N. What a webhook says beside its alerts is one too.
"""

import json
from dataclasses import dataclass
from typing import Any

from robotlab import Transaction
from robotlab_oncall.alerting.payloads import Fields, Report, fields_of
from robotlab_oncall.incidents import Incident

#: By the alert's id: the number of its entry, when it began, and a digest of what it said last.
Index = dict[str, list[Any]]


@dataclass(frozen=True)
class Entry:
    number: int
    title: str
    fields: Fields


def store(tx: Transaction, incident: Incident, report: Report, before: Index) -> Index:
    """Writes only what is new. The caller keeps the index, and saves the incident."""
    index = dict(before)
    for alert in (*report.alerts, *filter(None, [report.notification])):
        number, starts, said = index.get(alert.id, (None, 0, None))
        if number is None or alert.starts > starts:
            number = add(tx, incident, alert.title, alert.body, alert is not report.notification)
            starts = alert.starts
        elif said != alert.digest and alert.starts == starts:
            key = _key(incident.number, number)
            tx.records.put(key, tx.records.get(key) | {"latest": _as_text(alert.body)})
        index[alert.id] = [number, starts, alert.digest]
    return index


def add(
    tx: Transaction, incident: Incident, title: str, body: dict[str, Any], is_alert: bool = True
) -> int:
    incident.archived += 1
    entry = {"title": title, "first": _as_text(body), "is_alert": is_alert}
    tx.records.put(_key(incident.number, incident.archived), entry)
    return incident.archived


def load(tx: Transaction, incident: Incident, start: int, most: int, room: int) -> list[Entry]:
    """From the entry `start` on, until they fill `room` characters. The first is always taken."""
    entries: list[Entry] = []
    for number in range(max(start, 1), incident.archived + 1)[:most]:
        stored = tx.records.get(_key(incident.number, number))
        first = fields_of(json.loads(stored["first"]))
        same, latest = set(first), fields_of(json.loads(stored.get("latest", "{}")))
        later = [(f"{k} (latest)", v) for k, v in latest if (k, v) not in same]
        room -= sum(len(label) + len(text) for label, text in first + later)
        if entries and room < 0:
            break
        entries.append(Entry(number, stored["title"], first + later))
    return entries


def _as_text(body: dict[str, Any]) -> str:
    """Senders write NaN, which a record cannot hold."""
    return json.dumps(body, ensure_ascii=False)


def _key(incident: int, number: int) -> str:
    return f"alert/{incident:09}/{number:09}"
