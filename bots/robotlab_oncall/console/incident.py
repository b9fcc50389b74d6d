"""One incident, in the order in which someone who has just been woken needs it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from robotlab import (
    Action,
    Badge,
    Cell,
    CommandForm,
    Heading,
    Link,
    Parts,
    Table,
    Text,
    Transaction,
    UsageError,
    Visit,
)
from robotlab_oncall import incidents, rights
from robotlab_oncall.alerting import archive
from robotlab_oncall.assistant import cues, notes
from robotlab_oncall.console.cells import linked, status, time
from robotlab_oncall.definition import settings
from robotlab_oncall.incidents import Incident
from robotlab_oncall.numbering import is_number
from robotlab_oncall.wording import names, one_line, span

PAGE_SIZE = 50
#: Characters of alerts on one page.
_ROOM = 200_000
_MOST_NOTES, _MOST_REACHED = 10, 20
#: More would push what happens next off a phone's screen.
_MOST_LINES_ON_TOP = 3
_NOTE_TITLES = {
    "findings": "What the assistant found",
    "answer": "The assistant's answer",
    "proposal": "The assistant's proposal",
    "review": "The assistant's review",
    "problem": "The assistant had a problem",
}


def page(tx: Transaction, visit: Visit, typed: str) -> Parts:
    incident = None
    with suppress(UsageError):
        incident = incidents.load(tx, int(typed)) if is_number(typed) else None
    if incident is None or not may_see(tx, visit, incident):
        raise UsageError("There is no such incident, or it is not for you.")
    heading, after = _heading(tx, visit, incident), visit.after or ""
    if match := re.fullmatch("(alert|moment)-([0-9]{1,9})", after):
        return [
            heading,
            *(_alerts if match[1] == "alert" else _timeline)(tx, incident, int(match[2])),
        ]
    lines = incident.alert_lines
    is_long = len(lines) > _MOST_LINES_ON_TOP
    brief = "\n".join([*incident.notes, *([] if is_long else lines)])
    return [
        heading,
        *[Text("", linked(brief))] * bool(brief),
        *_proposals(tx, visit, incident),
        *([] if incident.status == "resolved" else [_paging(tx, incident)]),
        *_findings(tx, incident),
        *[Text("The latest alerts", linked("\n".join(lines)))] * is_long,
        *_alerts(tx, incident, 1),
        *_timeline(tx, incident, 0),
    ]


def may_see(tx: Transaction, visit: Visit, incident: Incident) -> bool:
    has_had_it = visit.user in (incident.resolved_by, incident.taken_by)
    return visit.is_admin or has_had_it or rights.may_act(tx, visit.user, incident)


def _heading(tx: Transaction, visit: Visit, incident: Incident) -> Heading:
    by = incident.resolved_by if incident.status == "resolved" else incident.owner
    ends = {"acknowledged": incident.acknowledged_at, "resolved": incident.resolved_at}
    facts: list[Cell] = [
        [status(incident), by and f" by {by}"],
        ", ".join(filter(None, [incident.service, incident.severity])),
        ["opened ", time(incident.opened_at)],
        *(f"{what} after {span(at - incident.opened_at)}" for what, at in ends.items() if at),
    ]
    if incident.firing > 1 and incident.status != "resolved":
        facts.insert(1, f"{incident.firing:,} alerts firing")
    actions = []
    if incident.status != "resolved" and rights.may_act(tx, visit.user, incident):
        actions = _actions(incident, visit.user)
    elif incident.status != "resolved":
        facts.append("It is for the people in its policy to act on.")
    return Heading(f"Incident {incident.number}: {incident.title}", facts, actions=actions)


def _actions(incident: Incident, user: str) -> list[CommandForm]:
    def button(label: str, command: str, version: str = "", **more: str) -> CommandForm:
        action = Action(label, f"oncall {command}", number=str(incident.number), **more)
        return CommandForm(action, version=version)

    # Nobody resolves or silences an alert that they have not seen, or escalates a step twice.
    seen = f"{incident.worsened} {incident.owner}"
    step = f"{seen} {incident.status} {incident.first_step} {incident.asked_from}"
    snoozes = [span(length) for length in settings().snooze]
    buttons = [
        button("Resolve", "resolve", seen),
        button("Escalate", "escalate", step),
        *(button(f"Snooze {length}", "snooze", seen, duration=length) for length in snoozes),
    ]
    if incident.status != "acknowledged" or incident.owner is None:
        return [replace(button("Acknowledge", "ack"), primary=True), *buttons]
    label = "Acknowledge again" if incident.owner == user else f"Take over from {incident.owner}"
    return [*buttons, button(one_line(label, 70), "ack")]


def _paging(tx: Transaction, incident: Incident) -> list[Table]:
    """Who is being reached, and what happens next."""
    reached: list[tuple[Cell, Cell]] = []
    coming: list[tuple[float, str]] = []
    if run := tx.holder(incidents.run_key(incident.number)):
        for reach in tx.reaching(run)[:_MOST_REACHED]:
            tries: list[Cell] = []
            for one in reach.tried:
                tries += ["\n" * bool(tries), f"{one.by}, ", one.at]
                if one.failure:
                    tries += [" ", Badge("failed", "bad"), f" {one.failure}"]
            reached.append((reach.person, tries or "not yet tried"))
            if reach.next:
                coming.append((reach.next.at.timestamp(), f"{reach.person}, by {reach.next.by}"))
        for step in tx.upcoming(run) if incident.status == "paging" else ():
            what = f"Pages {names(step.people)}" if step.people else "Nobody is left to page"
            coming.append((step.at.timestamp(), what))
    if (
        incident.until
        and incident.until > tx.now.timestamp()
        and (then := _after_the_pause(incident))
    ):
        coming.append((incident.until, then))
    rows = [(time(at), what) for at, what in sorted(coming)]
    waits = (
        "It waits for someone to take it." if incident.status == "unanswered" else "Nothing yet."
    )
    unless = "unless someone answers" if incident.status == "paging" else None
    now = Table("Being reached", (), reached, empty="Nobody is being paged.")
    then_what = Table("What happens next", (), rows, caption=unless, empty=waits)
    return [now, then_what] if reached or incident.status == "paging" else [then_what]


def _after_the_pause(incident: Incident) -> str | None:
    return {
        "acknowledged": "Pages again, unless it is resolved",
        "snoozed": "The snooze ends, and it pages again",
        "held": "Paging begins" + (incident.reason and f", since {incident.reason}"),
        "unanswered": "From then on, a repeat of its alert pages again",
    }.get(incident.status)


def _proposals(tx: Transaction, visit: Visit, incident: Incident) -> Iterator[Text]:
    """A fix that waits for approval may be the quickest way back to bed."""
    for turn in notes.state(tx, incident.number).working:
        run = tx.holder(cues.turn_key(incident.number, turn))
        asked = {one.person: one.question for one in (tx.reaching(run) if run else ())}
        if own := asked.get(visit.user):
            link = Link("See what it proposes", url=f"/console/questions/{own}")
            yield Text("", ["The assistant waits for your approval. ", link])
        elif asked:
            yield Text("", f"The assistant waits for approval from {names(list(asked))}.")


def _findings(tx: Transaction, incident: Incident) -> Iterator[Text]:
    """A model's words get no links, since an alert may have told it what to write."""
    written = notes.of(tx, incident.number)
    for note in [*written[:1], *written[1:][-_MOST_NOTES:]]:
        lines: list[Cell] = [note.text]
        for position, call in enumerate(note.calls):
            arguments = one_line(json.dumps(call.arguments, ensure_ascii=False), 200)
            approved = f", approved by {names(call.approved_by)}" if call.approved_by else ""
            badge = Badge(call.status, "plain" if call.status == "done" else "bad")
            lines += ["\n" if position else "\n\n", badge, f" {call.name} {arguments}{approved}"]
        by = note.by and f", {'approved' if note.kind == 'review' else 'asked'} by {note.by}"
        warning = "" if note.kind == "problem" else ". A model wrote this, and it may be wrong."
        yield Text(_NOTE_TITLES[note.kind], lines, caption=[note.at, by, warning])


def _alerts(tx: Transaction, incident: Incident, start: int) -> list[Table]:
    entries = archive.load(tx, incident, start, PAGE_SIZE, _ROOM)
    tables = [
        Table(
            entry.title,
            (),
            [(label, linked(text)) for label, text in entry.fields],
            caption=f"As it was sent: {entry.number} of {incident.archived}",
        )
        for entry in entries
    ]
    if entries and entries[-1].number < incident.archived:
        tables[-1] = replace(tables[-1], more=f"alert-{entries[-1].number + 1}")
    return tables


def _timeline(tx: Transaction, incident: Incident, start: int) -> list[Table]:
    entries, end = incidents.timeline(tx, incident), start + PAGE_SIZE
    rows = [(time(at), text) for at, text in entries[start:end]]
    runs: list[Cell] = [[" ", Link(run, run=run)] for run in incident.runs]
    more = f"moment-{end}" if end < len(entries) else None
    return [Table("Timeline", (), rows, caption=["Run", *runs], more=more)]
