"""Reads a PagerDuty account."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time, timedelta

from robotlab_oncall.importing import pagerduty_shifts
from robotlab_oncall.importing.account import APP, Account, about, duration, moment, title_of
from robotlab_oncall.importing.api import Api, Json, Vendor, objects
from robotlab_oncall.importing.comparing import AHEAD, Entry, Rendering, rendering
from robotlab_oncall.importing.schedules import (
    DAY,
    Override,
    Rotation,
    Source,
    Window,
    add_schedule,
    every_day,
    zone_of,
)
from robotlab_oncall.settings import Maintenance
from robotlab_oncall.wording import one_line

_WAYS = {"email": "email", "sms": "sms", "phone": "call", "push_notification": APP}
#: Overrides are listed only for a given span.
_ALL_OVERRIDES = timedelta(days=3660)


async def _read(api: Api, account: Account) -> None:
    include = {"include[]": ["contact_methods", "notification_rules"]}
    users = await api.pages("the users", "/users", "users", include)
    account.knows_everyone = users is not None
    for user in users or ():
        with account.reading(about("user", title_of(user))):
            name = account.add_person(user["id"], title_of(user), user.get("time_zone"))
            with account.reading(f"the phones of {name}"):
                _add_phones(account, name, user)

    for team in await api.pages("the teams", "/teams", "teams") or ():
        with account.reading(subject := about("team", title_of(team))):
            path = f"/teams/{team['id']}/members"
            members = await api.pages(f"the members of {subject}", path, "members") or ()
            account.add_group(team["id"], title_of(team), [one["user"] for one in members])

    include = {"include[]": ["schedule_layers"]}
    for listed in await api.pages("the schedules", "/schedules", "schedules", include) or ():
        with account.reading(about("schedule", title_of(listed))):
            add_schedule(account, await _schedule(api, account, listed))
    for listed in await api.pages("shift-based schedules", "/v3/schedules", "schedules") or ():
        if not account.name("schedule", listed.get("id")):
            with account.reading(about("shift-based schedule", title_of(listed))):
                add_schedule(account, await pagerduty_shifts.read(api, account, listed))

    key = "escalation_policies"
    for policy in await api.pages("the escalation policies", f"/{key}", key) or ():
        with account.reading(about("policy", title_of(policy))):
            _add_policy(account, policy)

    _add_services(account, await api.pages("the services", "/services", "services") or [])
    key = "maintenance_windows"
    for window in await api.pages("maintenance windows", f"/{key}", key, {"filter": "open"}) or ():
        with account.reading(about("maintenance window", title_of(window))):
            _add_maintenance(account, window)
    path = "/event_orchestrations"
    for one in await api.pages("event orchestrations", path, "orchestrations") or ():
        text = "left out. Set it up again by hand."
        account.note(about("event orchestration", title_of(one)), text)


def _add_phones(account: Account, name: str, user: Json) -> None:
    methods = {method.get("id"): method for method in objects(user.get("contact_methods"))}
    rules = []
    for rule in objects(user.get("notification_rules")):
        if "contact_method" not in rule:
            account.note(name, "their notification rules were not given, so are left out.")
        elif rule.get("urgency") == "low":
            account.note(name, "rules for low urgency are left out: each person has one ladder.")
        else:
            method = methods.get(rule["contact_method"].get("id"), {}) | rule["contact_method"]
            way = _way(method)
            if way == "email" and method.get("address", "").lower() not in (
                "",
                title_of(user).lower(),
            ):
                account.note(name, f"mail goes to their login, and not to {method['address']}.")
            rules.append((60 * int(rule.get("start_delay_in_minutes", 0)), way, _number(method)))
    account.add_phones(name, list(filter(None, map(_number, methods.values()))), rules)


def _way(method: Json) -> str:
    kind = method.get("type", "an unknown way").partition("_contact_method")[0]
    return _WAYS.get(kind, kind)


def _number(method: Json) -> str:
    if _way(method) not in ("sms", "call") or not (address := str(method.get("address", ""))):
        return ""
    # After a comma come an extension's digits, which make the number one that we cannot use.
    number = re.sub(r"[\s().-]", "", address)
    return number if number.startswith("+") else f"+{method.get('country_code', 1)}{number}"


async def _schedule(api: Api, account: Account, listed: Json) -> Source:
    source = Source(listed["id"], title_of(listed), zone_of(listed.get("time_zone")))
    path, now = f"/schedules/{source.id}", account.now
    # Without time_zone, restrictions come in the zone of whoever owns the key.
    query = {"time_zone": source.zone.key, "since": now.isoformat()}
    until = {"until": (now + AHEAD).isoformat()}
    whole = await api.get(f"the details of {source.subject}", path, "schedule", query | until) or {}
    for layer in reversed(objects((whole or listed).get("schedule_layers"))):
        with account.reading(source.part(title_of(layer))):
            rotation = _rotation(account, source, layer)
            if not whole and rotation.windows:
                _move_to_its_own_zone(account, source, rotation, layer)
            source.rotations.append(rotation)

    query |= {"until": (now + _ALL_OVERRIDES).isoformat(), "overflow": "true"}
    what = f"the overrides of {source.subject}"
    overrides = await api.get(what, f"{path}/overrides", "overrides", query)
    if overrides is None and (overrides := _entries(whole, "overrides_subschedule")):
        account.note(what, f"only those of the next {AHEAD.days} days are carried over.")
    for one in objects(overrides):
        with account.reading(f"an override of {source.subject}"):
            source.overrides.append(Override(one["user"], moment(one["start"]), moment(one["end"])))
    with account.reading(f"the rendering of {source.subject}"):
        source.rendering = _rendering(account, whole)
    return source


def _rotation(account: Account, source: Source, layer: Json) -> Rotation:
    end = moment(layer["end"]) if "end" in layer else None
    users = [] if end and end <= account.now else objects(layer.get("users"))
    people = [
        account.person(u.get("user", u), source.subject, "their turn is empty") for u in users
    ]
    start = moment(layer.get("start") or layer["rotation_virtual_start"])
    return Rotation(
        id=layer.get("id", ""),
        title=title_of(layer),
        turns=[[person] if person else None for person in people],
        every=int(layer["rotation_turn_length_seconds"]),
        start=start,
        end=end,
        anchor=moment(layer.get("rotation_virtual_start") or layer["start"]),
        windows=[w for one in objects(layer.get("restrictions")) for w in _windows(one)],
    )


def _windows(restriction: Json) -> list[Window]:
    at = time.fromisoformat(restriction["start_time_of_day"])
    start, length = at.hour * 3600 + at.minute * 60 + at.second, restriction["duration_seconds"]
    if restriction["type"].lower() == "daily_restriction":
        return every_day(start, int(length))
    # Monday is 1, and Sunday 7 or 0.
    return [((int(restriction["start_day_of_week"]) - 1) % 7 * DAY + start, int(length))]


def _move_to_its_own_zone(
    account: Account, source: Source, rotation: Rotation, layer: Json
) -> None:
    """The list's restrictions are in some other zone, of which its times give only an offset."""
    written = datetime.fromisoformat(layer.get("start") or layer["rotation_virtual_start"])
    apart = written.astimezone(source.zone).replace(tzinfo=None) - written.replace(tzinfo=None)
    rotation.windows = [(at + int(apart.total_seconds()), n) for at, n in rotation.windows]
    account.note(source.subject, "check its hours: their time zone had to be inferred.")


def _entries(schedule: Json, part: str) -> list[Json]:
    return objects(schedule.get(part, {}).get("rendered_schedule_entries"))


def _rendering(account: Account, schedule: Json) -> Rendering | None:
    entries = [
        Entry(moment(one["start"]), moment(one["end"]), [account.label(one["user"])])
        for one in _entries(schedule, "final_schedule")
    ]
    # An empty list with no percentage is what comes when nothing was rendered.
    if entries or "rendered_coverage_percentage" in schedule.get("final_schedule", {}):
        return rendering(account.now, account.now + AHEAD, entries)
    return None


def _add_policy(account: Account, policy: Json) -> None:
    title, steps = title_of(policy), []
    for number, rule in enumerate(objects(policy.get("escalation_rules")), 1):
        subject, to = f"step {number} of {about('policy', title)}", []
        for target in objects(rule.get("targets")):
            to += account.audience(target.get("type", "").partition("_")[0], target, subject)
        if not to:
            account.note(subject, "left out, since nobody is left in it.")
            continue
        minutes = int(rule.get("escalation_delay_in_minutes", 0))
        if minutes < 1:
            account.note(subject, "it gives no wait, so waits a minute.")
        step: Json = {"to": list(dict.fromkeys(to)), "wait": duration(60 * max(minutes, 1))}
        strategy = rule.get("escalation_rule_assignment_strategy")
        if strategy in ("round_robin", {"type": "round_robin"}):
            step["round_robin"] = True
        steps.append(step)
    account.add_policy(policy["id"], title, {"steps": steps, "repeat": policy.get("num_loops", 0)})


def _add_services(account: Account, services: list[Json]) -> None:
    timeouts: dict[str, set[int]] = defaultdict(set)
    for service in services:
        with account.reading(subject := about("service", title_of(service))):
            if service.get("status") == "disabled":
                raise ValueError("it is disabled")
            if not (policy := account.name("policy", service["escalation_policy"].get("id"))):
                raise ValueError("its policy is not in this file")
            for lost in _settings_left_out(service):
                account.note(subject, lost)
            timeouts[policy].add(int(service.get("acknowledgement_timeout", 0)))
            account.add("service", service["id"], title_of(service), {"policy": policy})
    for policy, found in timeouts.items():
        if chosen := min(found - {0}, default=0):
            account.tables["policy"][policy]["ack_timeout"] = duration(chosen)
            if len(found) > 1:
                text = "its services' acknowledgements last differently, so it has the shortest."
                account.note(about("policy", policy), text)


def _add_maintenance(account: Account, window: Json) -> None:
    found = (account.name("service", one.get("id")) for one in objects(window.get("services")))
    if not (services := list(filter(None, found))):
        raise ValueError("none of its services is in this file")
    times = {edge: moment(window[f"{edge}_time"]) for edge in ("start", "end")}
    table = {"services": services, **times, "reason": one_line(window.get("description", ""), 300)}
    Maintenance.model_validate(table)
    account.maintenance.append(table)


def _settings_left_out(service: Json) -> Iterator[str]:
    urgency = service.get("incident_urgency_rule", {})
    if urgency.get("type") == "use_support_hours":
        yield "its support hours are left out, so it always pages. A policy's hold_for can wait."
    elif urgency.get("urgency", "high") != "high":
        yield "its low urgency is left out, so every alert pages. Routes can tell them apart."
    if service.get("auto_resolve_timeout"):
        yield "its incidents are not resolved after a fixed time here."
    if service.get("alert_grouping") or service.get("alert_grouping_parameters", {}).get("type"):
        yield "its alert grouping is left out: an incident is one dedup_key or one group."
    if service.get("auto_pause_notifications_parameters", {}).get("enabled"):
        yield "its pause for passing alerts is left out. A policy's delay does that."
    for integration in objects(service.get("integrations")):
        yield f"its {about('integration', title_of(integration))} must be pointed here."


VENDOR = Vendor(
    name="PagerDuty",
    url="https://api.pagerduty.com",
    eu_url="https://api.eu.pagerduty.com",
    scheme="Token token=",
    accept="application/vnd.pagerduty+json;version=2",
    read=_read,
)
