"""An incident's record, and each way in which it changes. paging.py does what the record says.

The keys sort by number, so that `records.list` gives them by page: "incident/N" is every
incident, "open/N" marks those that are not resolved, "resolved/TIME/N" those that are,
"timeline/N/M" is what happened, and "alert/N/M" is what its senders said.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from robotlab import Refused, Transaction, UsageError, format_time
from robotlab_oncall import summaries
from robotlab_oncall.assistant import cues, notes
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.numbering import next_number
from robotlab_oncall.scheduling import running
from robotlab_oncall.settings import Policy
from robotlab_oncall.wording import span

Status = Literal["paging", "held", "acknowledged", "snoozed", "unanswered", "resolved"]
_MOST_LISTED = 10
_ANSWERED = ("acknowledged", "snoozed", "resolved")
_ROOM_FOR_ALERTS = 1_000_000
#: Keys of a message's metadata: the incident that a page is for, and the call that a notice ends.
NUMBER, ENDS_CALL = "oncall_incident", "oncall_ends_call"


@dataclass(kw_only=True)
class Incident:
    """Times are Unix seconds."""

    number: int
    title: str
    service: str
    source: str
    opened_at: float
    #: Who paged, if a person did.
    opened_by: str | None = None
    room: str | None
    policy_name: str
    #: A copy, so that a change to the configuration cannot strand it between steps.
    policy: Policy
    #: The key of the record with its firing alerts.
    group: str | None = None
    stale_after: float | None = None
    severity: str = ""
    rank: int = 0
    firing: int = 0
    #: The latest alerts, a line each, and their descriptions and links.
    alerts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: How many entries archive.py has for it, and whether those lines leave something out.
    archived: int = 0
    is_abridged: bool = False
    #: How often alerts have joined it or grown more urgent, whether or not that made an entry.
    worsened: int = 0

    status: Status = "paging"
    #: Why it pages again, or what it is held for.
    reason: str = ""
    #: Who acknowledged or snoozed it.
    owner: str | None = None
    #: When a pause ends. For an unanswered one, from when a repeat of its alert pages again.
    until: float | None = None
    #: Steps are counted from 0, through the repeats. None is the one after `steps_reached`.
    first_step: int | None = 0
    steps_reached: int = 0
    #: Its place in its policy's round robin.
    turn: int | None = None
    #: The step at which its question began, if that question is a page.
    asked_from: int | None = None
    #: Its run has been given a question, and that question still fits this record.
    asking: bool = False
    #: The snoozes that the question offers, in seconds by label. The settings may change meanwhile.
    snoozes: dict[str, float] = field(default_factory=dict)
    #: Alerts have joined since that question was written.
    has_unseen_alerts: bool = False
    #: Since then a person has given a command, or new alerts have paged again. That beats an
    #: answer which its run has yet to take. A mere repeat or a sender's acknowledgement does not.
    is_overruled: bool = False
    spoke_of_alerts_at: float = 0
    #: By call-out, the id of a call whose page has ended with no answer.
    ringing: dict[str, str] = field(default_factory=dict)

    acknowledged_at: float | None = None
    #: The person who acknowledged it last.
    taken_by: str | None = None
    resolved_at: float | None = None
    resolved_by: str | None = None
    runs: list[str] = field(default_factory=list)
    timeline_length: int = 0

    @property
    def heading(self) -> str:
        about = ", ".join(filter(None, [self.service, self.severity]))
        return f"Incident {self.number} ({about}): {self.title}"

    @property
    def alert_lines(self) -> list[str]:
        more = self.firing - len(self.alerts)
        return [*self.alerts, *[f"…and {more:,} more."] * (more > 0)]

    @property
    def detail(self) -> str:
        rest = f"For all of it: /oncall incident {self.number}, or Incidents in the console."
        return "\n".join([*self.alert_lines, *self.notes, *[rest] * self.is_abridged])

    @property
    def times(self) -> str:
        """The time to acknowledge and the time to resolve, as far as they are known."""
        ends = {"acknowledge": self.acknowledged_at, "resolve": self.resolved_at}
        return " ".join(
            f"Time to {what}: {span(at - self.opened_at)}." for what, at in ends.items() if at
        )


def run_key(number: int) -> str:
    return f"oncall incident {number}"


def load(tx: Transaction, number: int) -> Incident:
    if (stored := tx.records.get(f"incident/{number:09}")) is None:
        raise UsageError(f"There is no incident {number}. /oncall incidents lists the open ones.")
    return Incident(**stored | {"policy": Policy.model_validate(stored["policy"])})


def save(tx: Transaction, incident: Incident) -> None:
    stored = vars(incident) | {"policy": incident.policy.model_dump()}
    tx.records.put(f"incident/{incident.number:09}", stored)


def is_open(tx: Transaction, number: int) -> bool:
    return tx.records.get(f"open/{number:09}") is not None


def still_open(tx: Transaction, limit: int | None = None) -> list[Incident]:
    """Newest first."""
    return [load(tx, n) for n in tx.records.list("open/", reverse=True, limit=limit).values()]


def handover(tx: Transaction, schedule: str) -> str:
    """The open incidents, for someone who is taking over a schedule."""
    theirs = [one for one in still_open(tx) if f"oncall:{schedule}" in one.policy.audience]
    lines = [f"{one.heading} [{one.status}]" for one in theirs[:_MOST_LISTED]]
    if len(theirs) > _MOST_LISTED:
        lines.append(f"…and {len(theirs) - _MOST_LISTED} more.")
    return "\n".join(["Still open:", *lines]) if lines else "No incident is open."


def log(tx: Transaction, incident: Incident, text: str, *, say: bool = False) -> None:
    """Add to the timeline, and perhaps to the thread. The caller saves the incident."""
    incident.timeline_length += 1
    key = f"timeline/{incident.number:09}/{incident.timeline_length:09}"
    tx.records.put(key, {"at": tx.now.timestamp(), "text": text})
    if say and incident.room:
        with suppress(UsageError):  # its run has ended, and been pruned
            tx.say(incident.runs[-1], text)


def timeline(tx: Transaction, incident: Incident) -> list[tuple[float, str]]:
    """Its own entries, with the steps and failed deliveries that its questions recorded."""
    own = tx.records.list(f"timeline/{incident.number:09}/").values()
    entries = [(entry["at"], entry["text"]) for entry in own]
    for moment in moments(tx, incident):
        if moment.what in ("escalated", "unreachable", "delivery failed", "handed over"):
            words = [moment.by, moment.what, moment.detail.removesuffix(".")]
            text = " ".join(filter(None, words))
            entries.append((moment.at, (text if moment.by else text[0].upper() + text[1:]) + "."))
    return sorted(entries, key=lambda entry: entry[0])


def whole_alerts(
    tx: Transaction, incident: Incident, room: int = _ROOM_FOR_ALERTS
) -> tuple[list[dict[str, Any]], int]:
    """Each as its sender last wrote it, up to `room` characters; and about how many are left."""
    if incident.source == "chat" and not incident.archived:
        return [{"text": [incident.title, *incident.notes[1:]][-1]}], 0
    found: list[dict[str, Any]] = []
    for number in range(1, incident.archived + 1):
        entry = tx.records.get(f"alert/{incident.number:09}/{number:09}")
        if entry["is_alert"]:
            body = entry.get("latest", entry["first"])
            if (room := room - len(body)) < 0:
                # One of the entries is a webhook's envelope.
                envelopes = incident.source in ("alertmanager", "grafana")
                return found, max(1, incident.archived - envelopes - len(found))
            found.append(json.loads(body, parse_constant=str))
    return found, 0


def moments(tx: Transaction, incident: Incident) -> Iterator[Any]:
    """The timelines of its runs."""
    for run in incident.runs:
        with suppress(UsageError):  # it has been pruned
            yield from tx.timeline(run)


def was_paged(tx: Transaction, incident: Incident, person: str) -> bool:
    """As a stand-in too, or by an override that has ended since."""
    return any(person == paged for paged, _ in summaries.of(tx, incident).pages)


def responders(tx: Transaction, incident: Incident) -> list[str]:
    """Who may act on it, whether or not they have been paged."""
    audience = [*incident.policy.audience, *settings().responders]
    for name in settings().schedules:
        if f"oncall:{name}" in audience:
            audience += running.members(tx.records, name)
    audience += filter(None, [incident.owner, incident.opened_by])
    return list(filter(exists, dict.fromkeys(audience)))


def new(tx: Transaction, **details: Any) -> Incident:
    number = next_number(tx, "incidents")
    return Incident(number=number, opened_at=tx.now.timestamp(), **details)


def begin(tx: Transaction, incident: Incident) -> None:
    number = incident.number
    run = tx.start_or_signal(
        "incident",
        run_key(number),
        {"incident": number},
        title=incident.heading,
        room=incident.room,
        pages=True,
    )
    incident.runs.append(run)
    by = incident.opened_by or incident.source
    log(tx, incident, f"Opened by {by}, with the policy {incident.policy_name}.")
    tx.records.put(f"open/{number:09}", number)
    save(tx, incident)
    _emit(tx, incident, "opened", incident.opened_by)
    with _whatever_happens(tx, incident, "The assistant was not told that it was opened."):
        if line := cues.opened(tx, number, run):
            log(tx, incident, line)
            save(tx, incident)


def acknowledge(tx: Transaction, incident: Incident, by: str | None) -> None:
    """`by` is None for the alert's sender."""
    if (incident.status, incident.owner) != ("acknowledged", by):
        _emit(tx, incident, "acknowledged", by)
    incident.acknowledged_at = incident.acknowledged_at or tx.now.timestamp()
    incident.taken_by = by or incident.taken_by
    _pause(tx, incident, "acknowledged", by, incident.policy.ack_timeout)


def snooze(tx: Transaction, incident: Incident, by: str | None, seconds: float) -> None:
    _pause(tx, incident, "snoozed", by, seconds)


def escalate(tx: Transaction, incident: Incident, by: str | None) -> None:
    incident.is_overruled = True
    page_again(tx, incident, f"{by or 'someone'} escalated it", first_step=None)


def page_again(
    tx: Transaction, incident: Incident, reason: str, first_step: int | None = 0
) -> None:
    incident.reason, incident.first_step = reason, first_step
    incident.owner = incident.until = None
    _become(tx, incident, "paging", reason)


def hold(tx: Transaction, incident: Incident, until: float, why: str) -> None:
    incident.until, incident.reason = until, why
    log(tx, incident, f"Held until {format_time(until)}, when {why}.")
    _become(tx, incident, "held", "it is held")


def give_up(tx: Transaction, incident: Incident, why: str) -> None:
    incident.until = tx.now.timestamp() + incident.policy.ack_timeout
    notice = f"Nobody has acknowledged this, and nobody is left to page{why}. {incident.heading}"
    notice += f"\nTo take it: /oncall ack {incident.number}"
    log(tx, incident, f"Nobody is left to page{why}.")
    if room := _first_room(incident.policy.fallback_room, incident.room, settings().room):
        tx.post(room, notice, urgent=True)
    elif people := [p for p in tx.people(responders(tx, incident)) if not p.startswith("callout:")]:
        tx.tell(people, notice, urgent=True)
    _become(tx, incident, "unanswered", "nobody is left to page")


def resolve(tx: Transaction, incident: Incident, by: str | None, why: str = "") -> None:
    incident.resolved_at, incident.resolved_by = tx.now.timestamp(), by
    how = f"resolved by {by}" if by else f"resolved: {why}"
    log(tx, incident, f"Incident {incident.number} is {how}. {incident.times}", say=True)
    tx.records.delete(f"open/{incident.number:09}")
    tx.records.put(f"resolved/{tx.now:%Y%m%dT%H%M%S}/{incident.number:09}", incident.number)
    if incident.group:
        tx.records.delete(incident.group)
    _become(tx, incident, "resolved", why or how)
    summaries.store(tx, incident)
    _emit(tx, incident, "resolved", by)
    with _whatever_happens(tx, incident, "The assistant was not told that it was resolved."):
        was_taken = bool(incident.taken_by or by)
        if line := cues.resolved(tx, incident.number, incident.runs[-1], was_taken):
            log(tx, incident, line)
            save(tx, incident)


def forget(tx: Transaction, number: int) -> None:
    summaries.forget(tx, incident := load(tx, number))
    alerts = [f"alert/{number:09}/{n:09}" for n in range(1, incident.archived + 1)]
    for key in (*alerts, *tx.records.list(f"timeline/{number:09}/"), f"incident/{number:09}"):
        tx.records.delete(key)
    notes.forget(tx, number)


def leave_ringing(tx: Transaction, incident: Incident, callout: str, call: str) -> None:
    """Keep a call going until someone answers. It takes the place of an earlier one."""
    if incident.status in _ANSWERED:
        _hang_up(tx, incident, callout, call)
        return
    if incident.ringing.get(callout, call) != call:
        _hang_up(tx, incident, callout, incident.ringing[callout])
    incident.ringing[callout] = call
    save(tx, incident)


def _emit(tx: Transaction, incident: Incident, what: str, by: str | None) -> None:
    """For other bots."""

    def data() -> dict[str, Any]:
        shared = {
            k: getattr(incident, k) for k in ("title", "service", "severity", "source", "detail")
        }
        alerts, more = whole_alerts(tx, incident)
        return {
            "incident": incident.number,
            "by": by,
            "alerts": alerts,
            "alerts_left_out": more,
        } | shared

    with _whatever_happens(tx, incident, f"Other bots were not told that it was {what}."):
        tx.emit(f"oncall.{what}", data, run=incident.runs[-1])


@contextmanager
def _whatever_happens(tx: Transaction, incident: Incident, otherwise: str) -> Iterator[None]:
    """The incident goes on, and its timeline says what went wrong."""
    try:
        yield
    except (Refused, UsageError, TypeError) as error:  # a circle, a pruned run, too much data
        log(tx, incident, f"{otherwise} {error}")
        save(tx, incident)


def _hang_up(tx: Transaction, incident: Incident, callout: str, call: str) -> None:
    if callout in settings().callouts:
        text = f"{incident.heading} [{incident.status}]"
        tx.tell(f"callout:{callout}", text, urgent=True, metadata={ENDS_CALL: call})


def _pause(
    tx: Transaction, incident: Incident, status: Status, by: str | None, seconds: float
) -> None:
    incident.owner, incident.until = by, tx.now.timestamp() + seconds
    incident.is_overruled |= by is not None
    how = f"{status} by {by or 'its sender'}"
    log(tx, incident, f"{how[0].upper()}{how[1:]}, for {span(seconds)}.")
    _become(tx, incident, status, how)


def _become(tx: Transaction, incident: Incident, status: Status, why: str) -> None:
    incident.status = status
    while status in _ANSWERED and incident.ringing:
        _hang_up(tx, incident, *incident.ringing.popitem())
    if incident.asking:
        # Ending the question is what wakes the run. The signal itself is never read.
        incident.asking = False
        tx.signal(run_key(incident.number), cancel_question=why or True)
    save(tx, incident)


def _first_room(*rooms: str | None) -> str | None:
    """The first that is still in the configuration."""
    for room in filter(None, rooms):
        with suppress(UsageError):
            bot.check_room(room)
            return room
    return None
