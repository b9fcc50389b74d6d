"""Who is asked to approve what the assistant proposes."""

from typing import Any

from robotlab import Transaction
from robotlab_oncall.assistant.settings import Assistant
from robotlab_oncall.definition import exists, settings, trusted
from robotlab_oncall.incidents import Incident


def for_a_fix(tx: Transaction, incident: Incident, chosen: Assistant) -> dict[str, Any] | None:
    """The `to` and `escalate` of an approval: the policy's steps, from whoever is on call."""
    if chosen.approvers:
        return {"to": chosen.approvers, "escalate": []}
    # Anyone may /page a friend, which must not make that friend an approver.
    is_configured = incident.policy_name in settings().policies
    stages: list[tuple[float, list[str]]] = []
    after = 0.0
    for step in incident.policy.steps:
        names = [
            name
            for name in trusted(step.to)
            if exists(name) and not name.startswith("callout:")
            if is_configured or name.startswith("oncall:")
        ]
        if names:
            stages.append((after, names))
            after += step.wait
    if not stages:
        return None
    (_, first), *later = stages
    # Someone further up who has taken the incident is awake, and need not wait for their step.
    if incident.owner in tx.people([name for _, names in later for name in names]):
        first = [*first, str(incident.owner)]
    return {"to": first, "escalate": later}


def for_a_review(tx: Transaction, incident: Incident, chosen: Assistant) -> dict[str, Any] | None:
    """Whoever worked the incident, and a day later those on call."""
    on_call = (for_a_fix(tx, incident, chosen) or {}).get("to")
    worked = [one for one in (incident.taken_by, incident.resolved_by) if one and exists(one)]
    if worked:
        return {"to": worked[:1], "escalate": [("1d", on_call)] if on_call else []}
    return {"to": on_call, "escalate": []} if on_call else None
