"""Reads an Opsgenie account."""

import re

from robotlab_oncall.fields import DAYS
from robotlab_oncall.importing.account import APP, Account, about, moment, title_of
from robotlab_oncall.importing.api import Api, Json, Vendor, objects
from robotlab_oncall.importing.comparing import AHEAD, Entry, Rendering, rendering
from robotlab_oncall.importing.opsgenie_policies import Policies, seconds_in
from robotlab_oncall.importing.schedules import (
    DAY,
    WEEK,
    Override,
    Rotation,
    Source,
    Window,
    add_schedule,
    every_day,
    zone_of,
)

_WAYS = {"email": "email", "sms": "sms", "voice": "call", "mobile": APP}
_TURNS = {"hourly": 3600, "daily": DAY, "weekly": WEEK}
#: A timeline begins with the week of its date, so this many reach past 90 days.
_TIMELINE = {"interval": 14, "intervalUnit": "weeks"}


async def _read(api: Api, account: Account) -> None:
    users = await api.pages("the users", "/v2/users", "data")
    account.knows_everyone = users is not None
    for user in users or ():
        with account.reading(about("user", title_of(user))):
            if user.get("blocked"):
                raise ValueError("they are blocked")
            name = account.add_person(user["id"], title_of(user), user.get("timeZone"))
            with account.reading(f"the phones of {name}"):
                await _add_phones(api, account, name, user)

    policies = Policies(account)
    teams = await api.pages("the teams", "/v2/teams", "data") or []
    for team in teams:
        with account.reading(subject := about("team", title_of(team))):
            path, query = f"/v2/teams/{team['id']}", {"identifierType": "id"}
            whole = await api.get(f"the members of {subject}", path, "data", query) or team
            members = objects(whole.get("members"))
            account.add_group(team["id"], title_of(team), [one["user"] for one in members])
            policies.members[team["id"]] = members

    query = {"expand": "rotation"}
    for listed in await api.pages("the schedules", "/v2/schedules", "data", query) or []:
        with account.reading(about("schedule", title_of(listed))):
            add_schedule(account, await _schedule(api, account, listed))

    escalations = await api.pages("the escalations", "/v2/escalations", "data") or []
    policies.escalations = {str(one.get("id")): one for one in escalations}
    for team in teams:
        with account.reading(what := f"the routing of {about('team', title_of(team))}"):
            path = f"/v2/teams/{team['id']}/routing-rules"
            policies.routing[team["id"]] = await api.pages(what, path, "data") or []
    for escalation in escalations:
        with account.reading(about("policy", title_of(escalation))):
            policies.add(escalation)
    for team in teams:
        with account.reading(about("team", title_of(team))):
            policies.add_team(team)
    for service in await api.pages("the services", "/v1/services", "data") or ():
        with account.reading(about("service", title_of(service))):
            policies.add_service(service)
    await _name_the_rest(api, account)


async def _add_phones(api: Api, account: Account, name: str, user: Json) -> None:
    path, what = f"/v2/users/{user['id']}", f"the notification rules of {name}"
    contacts = await api.pages(f"the phones of {name}", f"{path}/contacts", "data") or []
    contacts = [one for one in contacts if one.get("status", {}).get("enabled", True)]
    listed = await api.pages(what, f"{path}/notification-rules", "data") or []
    listed = [r for r in listed if r.get("actionType") == "create-alert" and r.get("enabled", True)]
    steps = None
    for one in sorted(listed, key=lambda one: one.get("order", 0)):
        rule = await api.get(what, f"{path}/notification-rules/{one['id']}", "data") or {}
        if steps is not None or rule.get("timeRestriction") or _has_conditions(rule):
            lost = about("notification rule", title_of(one))
            account.note(name, f"their {lost} is left out: each person has one ladder.")
            continue
        steps = [step for step in objects(rule.get("steps")) if step.get("enabled", True)]
        if rule.get("repeat", {}).get("enabled"):
            account.note(name, "their ladder is not repeated within one step of a policy.")
    rules = []
    for step in steps or ():
        contact = step["contact"]
        if contact["method"] == "email" and contact["to"].lower() != title_of(user).lower():
            account.note(name, f"mail goes to their login, and not to {contact['to']}.")
        way = _WAYS.get(contact["method"], contact["method"])
        rules.append((seconds_in(step.get("sendAfter", {})), way, _number(contact)))
    account.add_phones(name, list(filter(None, map(_number, contacts))), rules)


def _has_conditions(rule: Json) -> bool:
    return bool(rule.get("criteria", {}).get("type", "match-all") != "match-all")


def _number(contact: Json) -> str:
    """Opsgenie writes "49-15112345678"."""
    is_phone = contact.get("method") in ("sms", "voice")
    return "+" + re.sub(r"[\s()+.-]", "", str(contact.get("to", ""))) if is_phone else ""


async def _schedule(api: Api, account: Account, listed: Json) -> Source:
    title, path = title_of(listed), f"/v2/schedules/{listed['id']}"
    if not listed.get("enabled", True):
        raise ValueError("it is disabled")
    subject, by_id = about("schedule", title), {"identifierType": "id"}
    whole = listed | (await api.get(f"the details of {subject}", path, "data", by_id) or {})
    source = Source(listed["id"], title, zone_of(whole.get("timezone")), concurrent=True)
    for rotation in objects(whole.get("rotations")):
        with account.reading(source.part(title_of(rotation))):
            source.rotations.append(_rotation(account, source, rotation))

    what, query = f"the overrides of {subject}", {"scheduleIdentifierType": "id"}
    for one in await api.pages(what, f"{path}/overrides", "data", query) or []:
        with account.reading(f"{about('override', one.get('alias', ''))} of {subject}"):
            start, end = moment(one["startDate"]), moment(one["endDate"])
            if one["user"].get("type", "user") not in ("user", "none") and end > account.now:
                raise ValueError("an override here must name one person")
            rotations = [rotation["id"] for rotation in objects(one.get("rotations"))]
            source.overrides.append(Override(one["user"], start, end, rotations))

    with account.reading(what := f"the timeline of {subject}"):
        span = _TIMELINE | by_id | {"date": f"{account.now:%Y-%m-%dT%H:%M:%SZ}"}
        timeline = await api.get(what, f"{path}/timeline", "data", span)
        source.rendering = _rendering(account, timeline)
    return source


def _rotation(account: Account, source: Source, rotation: Json) -> Rotation:
    end = moment(rotation["endDate"]) if "endDate" in rotation else None
    participants = [] if end and end <= account.now else objects(rotation.get("participants"))
    return Rotation(
        id=rotation.get("id", ""),
        title=title_of(rotation),
        turns=[_turn(account, source.subject, one) for one in participants],
        every=_TURNS[rotation["type"]] * int(rotation.get("length") or 1),
        start=moment(rotation["startDate"]),
        end=end,
        windows=_windows(rotation.get("timeRestriction", {})),
    )


def _turn(account: Account, subject: str, participant: Json) -> list[str] | None:
    kind = participant.get("type", "user")
    if kind == "none":
        return []
    if kind == "user":
        person = account.person(participant, subject, "their turn is empty")
        return [person] if person else None
    who = about(kind, title_of(participant))
    if members := _members(account, participant):
        account.note(subject, f"the turn of {who} lists its present members, and pages them all.")
        return members
    account.note(subject, f"{who} cannot take a turn here, so that turn is empty.")
    return None


def _members(account: Account, team: Json) -> list[str]:
    return list(account.tables["group"].get(account.name("group", team.get("id")) or "", ()))


def _windows(restriction: Json) -> list[Window]:
    found = []
    for one in objects([restriction.get("restriction"), *restriction.get("restrictions", ())]):
        opens, closes = (
            3600 * int(one.get(f"{edge}Hour", 0)) + 60 * int(one.get(f"{edge}Min", 0))
            for edge in ("start", "end")
        )
        if restriction["type"] == "time-of-day":
            found += every_day(opens, (closes - opens) % DAY or DAY)
        else:
            opens += DAY * DAYS.index(one["startDay"].lower())
            closes += DAY * DAYS.index(one["endDay"].lower())
            found.append((opens, (closes - opens) % WEEK or WEEK))
    return found


def _rendering(account: Account, timeline: Json | None) -> Rendering | None:
    if not timeline or "finalTimeline" not in timeline:
        return None
    entries = []
    for rotation in objects(timeline["finalTimeline"].get("rotations")):
        for period in objects(rotation.get("periods")):
            who = period.get("recipient", {"type": "none"})
            if who.get("type") != "none":
                people = _members(account, who) or [account.label(who)]
                entries.append(
                    Entry(moment(period["startDate"]), moment(period["endDate"]), people)
                )
    start, end = account.now, account.now + AHEAD
    if "startDate" in timeline and "endDate" in timeline:
        start, end = (
            max(start, moment(timeline["startDate"])),
            min(end, moment(timeline["endDate"])),
        )
    return rendering(start, end, entries)


async def _name_the_rest(api: Api, account: Account) -> None:
    for one in await api.pages("integrations", "/v2/integrations", "data") or []:
        if one.get("enabled", True):
            text = "left out. Point its sender at a service here."
            account.note(about("integration", title_of(one)), text)
    for kind, path, query in (
        ("heartbeat", "/v2/heartbeats", {}),
        ("forwarding rule", "/v2/forwarding-rules", {}),
        ("maintenance window", "/v1/maintenance", {"type": "non-expired"}),
    ):
        found = await api.get(f"{kind}s", path, "data", query)
        for one in objects(found.get("heartbeats") if isinstance(found, dict) else found):
            title = one.get("name") or one.get("description") or title_of(one.get("fromUser", one))
            account.note(about(kind, str(title)), "left out. Set it up again by hand.")


VENDOR = Vendor(
    name="Opsgenie",
    url="https://api.opsgenie.com",
    eu_url="https://api.eu.opsgenie.com",
    scheme="GenieKey ",
    accept="application/json",
    read=_read,
)
