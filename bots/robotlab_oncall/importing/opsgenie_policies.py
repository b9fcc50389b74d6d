"""Opsgenie's escalations become policies. Its alerts go to teams, so each team is a service."""

from collections import defaultdict
from itertools import pairwise

from robotlab_oncall.importing.account import Account, Table, about, duration, title_of
from robotlab_oncall.importing.api import Json, objects

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
_SHORTEST_WAIT = 60


def seconds_in(delay: Json) -> int:
    return int(delay.get("timeAmount", 0)) * _UNITS[delay.get("timeUnit", "minutes").lower()]


class Policies:
    def __init__(self, account: Account) -> None:
        self._account = account
        #: By team, its members with their roles.
        self.members: dict[str, list[Json]] = {}
        #: By team, its routing rules.
        self.routing: dict[str, list[Json]] = {}
        self.escalations: dict[str, Json] = {}
        self._owned: dict[str, list[str]] = defaultdict(list)

    def add(self, escalation: Json) -> None:
        """A rule's delay counts from the start, and rules with equal delays fire together."""
        account, title = self._account, title_of(escalation)
        subject, repeat = about("policy", title), escalation.get("repeat", {})
        paged_after: dict[int, list[str]] = defaultdict(list)
        for delay, rule in self._rules(escalation, subject, set()):
            if to := self._audience(rule, subject):
                paged_after[delay] += to
            if rule.get("condition", "if-not-acked") != "if-not-acked":
                account.note(subject, "its if-not-closed rules also stop at an acknowledgement.")
        delays = sorted(paged_after)
        steps: list[Table] = [{"to": list(dict.fromkeys(paged_after[at]))} for at in delays]
        for step, (at, following) in zip(steps, pairwise(delays), strict=False):
            step["wait"] = duration(following - at)
        if steps and repeat.get("count"):
            wait = 60 * int(repeat.get("waitInterval", 0)) + delays[0]
            steps[-1]["wait"] = duration(wait or _SHORTEST_WAIT)
            if not wait:
                account.note(subject, "it repeats after a minute, and not at once.")
        if repeat.get("closeAlertAfterAll"):
            account.note(subject, "an incident that nobody answers stays open here.")
        first = duration(delays[0]) if delays and delays[0] else None
        table = {"delay": first, "steps": steps, "repeat": repeat.get("count", 0)}
        name = account.add_policy(escalation["id"], title, table)
        self._owned[escalation.get("ownerTeam", {}).get("id", "")].append(name)

    def add_team(self, team: Json) -> None:
        account, subject = self._account, about("team", title_of(team))
        rules, default = self.routing.get(team["id"], []), self._default_rule(team)
        for rule in rules:
            if rule is not default:
                lost = about("routing rule", title_of(rule))
                account.note(subject, f"its {lost} is left out. Add it to its service's routes.")
        policy = None
        if default:
            policy = self._policy_for(default.get("notify", {}), subject)
        elif not rules and len(owned := self._owned[team["id"]]) == 1:
            policy = owned[0]
            account.note(subject, "its service is assumed to use the team's only escalation.")
        if policy:
            account.add("service", team["id"], title_of(team), {"policy": policy})
        else:
            account.note(subject, "it has no service here, since no policy is known for it.")

    def add_service(self, service: Json) -> None:
        account = self._account
        if not (team := account.name("service", service.get("teamId"))):
            raise ValueError("no policy is known for its team")
        account.add("service", service["id"], title_of(service), account.tables["service"][team])

    def _default_rule(self, team: Json) -> Json | None:
        return next(filter(_is_for_all, self.routing.get(team.get("id", ""), ())), None)

    def _rules(self, escalation: Json, subject: str, routed: set[str]) -> list[tuple[int, Json]]:
        """Each with its delay. One that routes to a team gives way to what that team would do."""
        found = []
        for rule in objects(escalation.get("rules")):
            delay, team = seconds_in(rule.get("delay", {})), rule["recipient"]
            routes = team.get("type") == "team" and rule.get("notifyType", "default") == "default"
            default = self._default_rule(team) if routes and team.get("id") not in routed else None
            target = (default or {}).get("notify", {})
            if target.get("type") == "schedule":
                found.append((delay, rule | {"recipient": target}))
            elif target.get("id") in self.escalations:
                routed.add(team["id"])
                theirs = self._rules(self.escalations[target["id"]], subject, routed)
                found += [(delay + later, one) for later, one in theirs]
            else:
                found.append((delay, rule))
                continue
            whose = about("team", title_of(team))
            self._account.note(subject, f"it has a copy of one pass of the routing of {whose}.")
        return found

    def _policy_for(self, notify: Json, subject: str) -> str | None:
        account = self._account
        if name := account.name("policy", notify.get("id")):
            return name
        if notify.get("type") == "schedule" and (
            to := account.audience("schedule", notify, subject)
        ):
            return account.add_policy(notify["id"], title_of(notify), {"steps": [{"to": to}]})
        return None

    def _audience(self, rule: Json, subject: str) -> list[str]:
        account, target = self._account, rule["recipient"]
        kind, whom = target.get("type", "user"), rule.get("notifyType", "default")
        to = account.audience(kind, target, subject)
        if to and kind == "schedule" and whom in ("next", "previous"):
            return self._neighbours(target, whom, subject)
        if to and kind == "team" and whom in ("admins", "users"):
            members = self.members[target["id"]]
            chosen = [one for one in members if (one.get("role") == "admin") == (whom == "admins")]
            names = [account.name("person", one["user"].get("id")) for one in chosen]
            account.note(subject, f"the {whom} of {to[0]} are listed by name, as they are today.")
            return list(filter(None, names))
        if to and kind == "team" and whom != "all":
            account.note(subject, f"all of {to[0]} is paged, in place of its {whom!r} choice.")
        return to

    def _neighbours(self, target: Json, whom: str, subject: str) -> list[str]:
        """Whoever has the next or the previous turn: a copy of the schedule, moved by one."""
        account, id = self._account, f"{target['id']}/{whom}"
        original = account.name("schedule", target["id"]) or ""
        if not (name := account.name("schedule", id)):
            table = _moved(account.tables["schedule"][original], 1 if whom == "next" else -1)
            if not any(any(one.get("rotation", ())) for one in (table, *table.get("layers", ()))):
                account.note(subject, f"{original} has no {whom} person, so none is paged.")
                return []
            name = account.add("schedule", id, f"{original}-{whom}", table | {"notices": False})
            account.verdicts[name] = f"not compared, since it is made from {original}."
            account.note(
                about("schedule", name),
                f"it is a copy of {original}, moved by a turn, for the rules that page the {whom} "
                "person. Edit the two together.",
            )
        return [f"oncall:{name}"]


def _is_for_all(rule: Json) -> bool:
    matches = rule.get("criteria", {}).get("type", "match-all")
    return bool(rule.get("isDefault") or (matches == "match-all" and "timeRestriction" not in rule))


def _moved(table: Table, by: int) -> Table:
    copy = {key: value for key, value in table.items() if key != "overrides"}
    if "rotation" in copy:
        copy["rotation"] = copy["rotation"][by:] + copy["rotation"][:by]
    if "layers" in copy:
        copy["layers"] = [_moved(layer, by) for layer in copy["layers"]]
    return copy
