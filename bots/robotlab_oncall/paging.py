"""An incident's run. It always has one question open, which its record decides.

While people are being paged, that question is the page. While the incident is acknowledged,
snoozed, held or unanswered, it is a card with the same buttons, whose expiry ends the pause.
"""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

from robotlab import Cancelled, Context, Transaction, UsageError, format_time
from robotlab_oncall import incidents, summaries
from robotlab_oncall.alerting import maintenance, uptime
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.incidents import Incident
from robotlab_oncall.scheduling import rota
from robotlab_oncall.settings import Policy
from robotlab_oncall.wording import names, span

log = logging.getLogger("robotlab.oncall")

#: A run is replayed at each wake, so a long incident goes on in a new run, in the same thread.
QUESTIONS_PER_RUN = 50
#: Seconds that a sender gets to deliver what it could not while we were down. It tries again at
#: each `group_interval`, which is five minutes by default.
_GRACE_AFTER_OUTAGE = 3600.0

Steps = list[tuple[list[str], float | None]]


@dataclass(frozen=True)
class _Ending:
    """How a question ended."""

    status: str
    choice: str = ""
    by: str | None = None
    steps_begun: int = 0
    reason: str = ""
    #: Its id, if its messages wait to hear what became of the answer.
    question: str = ""


@bot.job("incident", idempotent=True)
async def incident(ctx: Context) -> None:
    number, ending = ctx.params["incident"], None
    for turn in range(QUESTIONS_PER_RUN):
        question = await bot.transaction(partial(_next_question, number=number, ending=ending))
        if question is None:
            return
        try:
            outcome = await ctx.page(
                **question,
                provisional=True,
                metadata={incidents.NUMBER: number},
                name=f"turn {turn}",
            )
        except Cancelled:
            await bot.transaction(partial(_abandon, number=number))
            raise
        except UsageError as error:
            # This leaves no record for a replay to find, so the run must not go on after it.
            log.error("Incident %s could not page. %s", number, error)
            ending = _Ending("undeliverable", reason=str(error))
            break
        by = outcome.by[0] if outcome.by else None
        ending = _Ending(
            outcome.status, outcome.value, by, outcome.steps_begun, outcome.reason, outcome.question
        )
    await bot.transaction(partial(_go_on_in_a_new_run, number=number, ending=ending))


def all_steps(policy: Policy, turn: int = 0) -> Steps:
    """With the repeats written out, and without anyone who has left the configuration."""
    steps: Steps = []
    for place in range(turn, turn + 1 + policy.repeat):
        for step in policy.steps:
            if to := list(filter(exists, step.to)):
                steps.append(([to[place % len(to)]] if step.round_robin else to, step.wait))
    return steps


def next_turn(tx: Transaction, policy: str) -> int:
    return int(tx.records.get(f"count/turns/{policy}", 0))


def _next_question(tx: Transaction, number: int, ending: _Ending | None) -> dict[str, Any] | None:
    """The arguments for `ctx.page`. They are recorded, so that a replay asks the same."""
    incident, now = incidents.load(tx, number), tx.now.timestamp()
    if (run := tx.holder(incidents.run_key(number))) and run not in incident.runs:
        incident.runs.append(run)
    had_unseen_alerts = incident.has_unseen_alerts
    _take(tx, incident, ending)
    if incident.status in ("acknowledged", "snoozed", "held") and (incident.until or 0) <= now:
        _end_pause(tx, incident)
    if incident.status not in ("resolved", "paging") and _is_stale(tx, incident):
        _close_as_stale(tx, incident)
    question = _page(tx, incident) if incident.status == "paging" else None
    if incident.status not in ("resolved", "paging"):
        question = _card(tx, incident, had_unseen_alerts, ending)
    incident.asking = question is not None
    incident.snoozes = {f"Snooze {span(length)}": length for length in settings().snooze}
    incident.has_unseen_alerts = incident.is_overruled = False
    incidents.save(tx, incident)
    return question and question | {
        "detail": incident.detail,
        "choices": _choices(incident),
        "also_allowed": incidents.responders(tx, incident),
    }


def _take(tx: Transaction, incident: Incident, ending: _Ending | None) -> None:
    """Count the end of the last question. The record may have changed since it ended."""
    if ending is None:
        return
    if incident.asked_from is not None and ending.steps_begun:
        incident.steps_reached = incident.asked_from + ending.steps_begun
    still_fits, incident.asking = incident.asking, False
    if ending.status == "answered":
        is_too_late = incident.is_overruled or incident.status == "resolved"
        instead = (_log_late_answer if is_too_late else _obey)(tx, incident, ending)
        tx.confirm_answer(ending.question, instead=instead)
    elif not still_fits:
        return
    elif incident.status == "paging" and ending.status != "cancelled":
        incidents.give_up(tx, incident, f" ({ending.reason})" if ending.reason else "")
    elif ending.status == "expired" and incident.status != "unanswered":
        _end_pause(tx, incident)


def _obey(tx: Transaction, incident: Incident, ending: _Ending) -> str:
    """Returns what was done instead, if it was not what the answer said."""
    # Nobody resolves, by a button, an alert that was not on the page that they saw.
    if ending.choice == "Resolve" and incident.has_unseen_alerts:
        incidents.acknowledge(tx, incident, ending.by)
        return f"Acknowledged by {ending.by}, and not resolved: more alerts have joined since."
    if ending.choice == "Resolve":
        incidents.resolve(tx, incident, ending.by)
    elif ending.choice == "Escalate":
        incidents.escalate(tx, incident, ending.by)
    elif ending.choice in incident.snoozes:
        incidents.snooze(tx, incident, ending.by, incident.snoozes[ending.choice])
    else:
        incidents.acknowledge(tx, incident, ending.by)
    return ""


def _log_late_answer(tx: Transaction, incident: Incident, ending: _Ending) -> str:
    """An answer that something later has overtaken."""
    if ending.choice == "Acknowledge" and not incident.acknowledged_at:
        incident.acknowledged_at = incident.resolved_at or tx.now.timestamp()
        if incident.status == "resolved":
            summaries.store(tx, incident)
    incidents.log(tx, incident, f"Just before that, {ending.by} had answered: {ending.choice}.")
    return f"{ending.by} chose {ending.choice}, but a later change to the incident stands instead."


def _end_pause(tx: Transaction, incident: Incident) -> None:
    if _is_stale(tx, incident):
        _close_as_stale(tx, incident)
        return
    owner = f" by {incident.owner}" if incident.owner else ""
    reasons = {
        "acknowledged": f"the acknowledgement{owner} has expired",
        "snoozed": f"the snooze{owner} has ended",
    }
    incidents.page_again(tx, incident, reasons.get(incident.status, ""))


def _page(tx: Transaction, incident: Incident) -> dict[str, Any] | None:
    """None if there is nobody to page now. The incident's status then says why."""
    escalating = incident.first_step is None
    if not escalating and (window := maintenance.holding(tx, incident)):
        incidents.hold(tx, incident, window.end.timestamp(), f"maintenance {window.number} ends")
        return None
    due = incident.opened_at + (incident.policy.delay or 0)
    if not escalating and incident.policy.delay and tx.now.timestamp() < due:
        incidents.hold(tx, incident, due, "its policy's delay is over")
        return None
    if not escalating and (until := rota.held_until(tx, incident.policy, tx.now)):
        why = f"{incident.policy.hold_for} has someone on call"
        incidents.hold(tx, incident, until.timestamp(), why)
        return None
    if incident.turn is None and any(step.round_robin for step in incident.policy.steps):
        incident.turn = next_turn(tx, incident.policy_name)
        tx.records.put(f"count/turns/{incident.policy_name}", incident.turn + 1)
    if not (steps := all_steps(incident.policy, incident.turn or 0)):
        incidents.give_up(tx, incident, " (nobody in its policy is in the configuration any more)")
        return None
    # Escalating from the last step goes round to the first.
    first = incident.steps_reached if incident.first_step is None else incident.first_step
    incident.asked_from = first % len(steps)
    steps = steps[incident.asked_from :]
    because = f": {incident.reason}" if incident.reason else ""
    incidents.log(tx, incident, f"Paging {names(tx.people(steps[0][0]))}{because}.")
    return {"text": incident.heading + (because and f"\nPaging again{because}."), "steps": steps}


def _card(
    tx: Transaction, incident: Incident, had_unseen_alerts: bool, ending: _Ending | None
) -> dict[str, Any]:
    owner, until = incident.owner, incident.until or 0
    if incident.status == "unanswered":
        state = "Nobody has acknowledged this, and nobody is left to page."
        ends = _stale_at(tx, incident)
    elif incident.status == "held":
        why = incident.reason and f", when {incident.reason}"
        state, ends = f"Nobody is paged for this until {format_time(until)}{why}.", until
    else:
        state, ends = f"{incident.status.capitalize()} by {owner or 'its sender'}.", until
        state += f" Unless it is resolved, it pages again at {format_time(until)}."
        if had_unseen_alerts:
            state += " More alerts have joined since the page, so it is still open."
    can_be_reached = owner and exists(owner) and not (ending and ending.status == "undeliverable")
    wait = None if ends is None else max(ends - tx.now.timestamp(), 1)
    incident.asked_from = None
    return {
        "text": f"{incident.heading}\n{state}",
        "steps": [([owner if can_be_reached else "anyone"], wait)],
        # Once someone has it, "looking" and "ok" are their talk about it.
        "optional": incident.status != "unanswered",
    }


def _choices(incident: Incident) -> dict[str, list[str]]:
    choices = {
        "Acknowledge": ["ack", "acked", "acknowledged", "on it", "mine"],
        "Resolve": ["resolved"],
        "Escalate": [],
    }
    for position, label in enumerate(incident.snoozes):
        choices[label] = [] if position else ["snooze"]
    return choices


def _stale_at(tx: Transaction, incident: Incident) -> float | None:
    if incident.group is None or incident.stale_after is None:
        return None
    # Whoever raises the setting means it for the incidents that are open, too.
    if service := settings().services.get(incident.service):
        incident.stale_after = service.stale_after
    heard_at: float = tx.records.get(incident.group)["heard_at"]
    grace = min(incident.stale_after, _GRACE_AFTER_OUTAGE)
    return max(heard_at + incident.stale_after, uptime.listening_since(tx) + grace)


def _is_stale(tx: Transaction, incident: Incident) -> bool:
    """A silenced alert is never reported as resolved. One that has paged nobody yet is kept."""
    stale_at = _stale_at(tx, incident)
    return incident.status != "held" and stale_at is not None and stale_at <= tx.now.timestamp()


def _close_as_stale(tx: Transaction, incident: Incident) -> None:
    silence = span(incident.stale_after or 0)
    why = f"its sender has not mentioned it for {silence}, so it may have been silenced"
    incidents.resolve(tx, incident, None, why)


def _abandon(tx: Transaction, number: int) -> None:
    if (incident := incidents.load(tx, number)).status != "resolved":
        incidents.resolve(tx, incident, None, "its run was cancelled")


def _go_on_in_a_new_run(tx: Transaction, number: int, ending: _Ending | None) -> None:
    incident = incidents.load(tx, number)
    _take(tx, incident, ending)
    incidents.save(tx, incident)
    if incident.status != "resolved":
        tx.signal(incidents.run_key(number), {"incident": number})  # unread, it starts a successor
