"""Who may act on an incident, a schedule or a service. A `user` of None is a program, which may."""

from robotlab import Refused, Transaction, UsageError
from robotlab_oncall import incidents
from robotlab_oncall.definition import bot, exists, settings, trusted
from robotlab_oncall.scheduling import running


def may_act(tx: Transaction, user: str | None, incident: incidents.Incident) -> bool:
    """As with its buttons: one that nobody has and nobody is paged for is anyone's to take."""
    if user is None or (incident.status not in ("paging", "resolved") and incident.owner is None):
        return True
    allowed = incidents.responders(tx, incident)
    return (
        "anyone" in allowed or user in tx.people(allowed) or incidents.was_paged(tx, incident, user)
    )


def may_change(tx: Transaction, user: str | None, schedule: str) -> bool:
    """Whoever can change a schedule can divert its pages, and the approvals that it is asked."""
    allowed = running.members(tx.records, schedule)
    for policy in settings().policies.values():
        if f"oncall:{schedule}" in policy.audience:
            allowed += policy.audience
    return _is_among(tx, user, allowed)


def check_may_change(tx: Transaction, user: str | None, schedule: str) -> None:
    if not may_change(tx, user, schedule):
        raise Refused(
            f"Only the people in {schedule}, in a policy that uses it or in oncall.responders "
            "can change it."
        )


def may_silence(tx: Transaction, user: str | None, service: str) -> bool:
    chosen = settings()
    own = chosen.services[service]
    policies = [own.policy, *(route.policy for route in own.routes)]
    allowed = [name for policy in policies for name in chosen.policies[policy].audience]
    for name in chosen.schedules:
        if f"oncall:{name}" in allowed:
            allowed += running.members(tx.records, name)
    return _is_among(tx, user, allowed)


def check_may_silence(tx: Transaction, user: str | None, service: str) -> None:
    if not may_silence(tx, user, service):
        raise Refused(
            f"Only the people whom {service} may page, or those in oncall.responders, "
            "can arrange its maintenance."
        )


def person(typed: str, user: str | None) -> str:
    """The one person who is meant, by a name, a mention or "me"."""
    name = (user or "") if typed.lower() == "me" else typed
    if ":" in name or name in ("", "anyone"):
        raise UsageError("That takes one person who is listed in [people].")
    if not exists(found := bot.check_audience(name)[0]):
        raise UsageError(f"{found} has left. Name someone else.")
    return found


def _is_among(tx: Transaction, user: str | None, audience: list[str]) -> bool:
    allowed = [*audience, *settings().responders]
    return user is None or "anyone" in allowed or user in tx.people(trusted(allowed))
