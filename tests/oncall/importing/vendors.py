"""Stand-ins for the two vendors' APIs, and the import run against them.

They render a schedule by walking through it half an hour at a time, with none of the bot's code.
"""

import tomllib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

from aiohttp import web
from aiohttp.test_utils import TestServer

from robotlab.config import parse_config
from robotlab_oncall.importing import opsgenie, pagerduty, writing
from robotlab_oncall.importing.api import read_account
from robotlab_oncall.settings import Settings

TOKEN = "u+s3cr3t-T0KEN"
#: The clocks change in the 90 days after it, in America and in Europe.
NOW = datetime(2027, 2, 3, 10, 17, tzinfo=UTC)
STEP = timedelta(minutes=30)
DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
read = datetime.fromisoformat


class Imported:
    def __init__(self, account):
        self.text, self.report = writing.configuration(account), "\n".join(writing.report(account))
        self.data = tomllib.loads(self.text)
        self.config = parse_config(self.data, Path())
        self.oncall = self.data.get("oncall", {})
        self.settings = Settings.model_validate(self.oncall)

    def on(self, schedule, at):
        return " ".join(self.settings.schedules[schedule].duty(read(at)).people)


class Api:
    def __init__(self):
        #: By path, statuses to answer with before the real reply.
        self.failures = defaultdict(list)
        self.requests = []

    def server(self):
        app = web.Application()
        app.router.add_get("/{path:.*}", self._handle)
        return TestServer(app, host="127.0.0.1")

    async def imported(self, token=TOKEN):
        async with self.server() as server:
            return Imported(await read_account(self.vendor, str(server.make_url("/")), token, NOW))

    async def _handle(self, request):
        self.requests.append(request.path)
        if (offered := request.headers.get("Authorization")) != self.authorization:
            return web.json_response({"message": f"{offered} is not valid"}, status=401)
        if failures := self.failures[request.path]:
            return web.json_response({}, status=failures.pop(0), headers={"Retry-After": "0"})
        assert int(request.query.get("limit", 0)) <= 100
        reply = self.answer(request.path.strip("/").split("/"), request.query)
        return web.json_response(reply or {}, status=200 if reply else 404)


def _page(items, query):
    """Two at a time, whatever was asked for."""
    offset = int(query.get("offset", 0))
    return items[offset : offset + 2], offset + 2 < len(items)


def _wall(text, zone):
    return read(text).astimezone(zone).replace(tzinfo=None)


def _steps(start, end):
    first = start.astimezone(UTC).replace(minute=0, second=0)
    return [first + n * STEP for n in range((end - first) // STEP + 1)]


def _runs(steps, who):
    """Each stretch for which `who` gives one answer, other than None."""
    for answer, run in groupby(steps, who):
        run = list(run)
        if answer:
            yield run[0], run[-1] + STEP, answer


def _minute(day, hour, minute):
    return (day * 24 + hour) * 60 + minute


class PagerDuty(Api):
    vendor, authorization = pagerduty.VENDOR, f"Token token={TOKEN}"

    def __init__(self, *people):
        super().__init__()
        users = [{"id": name, "email": f"{name}@example.com", "time_zone": None} for name in people]
        self.lists = {"users": users, "teams": [], "schedules": [], "escalation_policies": []}
        self.lists |= {"services": [], "maintenance_windows": [], "event_orchestrations": []}
        self.members, self.overrides, self.shift_based = {}, defaultdict(list), []
        self.renders = True

    def schedule(self, name, *layers, zone="Europe/Berlin"):
        """The highest layer comes first."""
        id = f"S{len(self.lists['schedules'])}"
        whole = {"id": id, "name": name, "time_zone": zone, "schedule_layers": list(layers)}
        self.lists["schedules"].append(whole)
        return id

    def answer(self, path, query):
        match path:
            case ["teams", id, "members"]:
                return self._list("members", [{"user": {"id": n}} for n in self.members[id]], query)
            case ["schedules", id, "overrides"]:
                since, until = read(query["since"]), read(query["until"])
                found = self.overrides[id]
                return {"overrides": [o for o in found if since < read(o["end"]) < until]}
            case ["schedules", id]:
                return {"schedule": self._whole(id, query)}
            case ["v3", "schedules"]:
                listed = [{"id": one["id"], "summary": one["name"]} for one in self.shift_based]
                return self._list("schedules", listed, query)
            case ["v3", "schedules", id]:
                assert query["include[]"] == "final_schedule"
                return {"schedule": next(one for one in self.shift_based if one["id"] == id)}
            case ["schedules"]:
                listed = [self._in_zone(one, UTC) for one in self.lists["schedules"]]
                return self._list("schedules", listed, query)
            case ["users"]:
                left_out = {"contact_methods", "notification_rules"} - {
                    *query.getall("include[]", ())
                }
                users = [
                    {k: v for k, v in u.items() if k not in left_out} for u in self.lists["users"]
                ]
                return self._list("users", users, query)
            case [name] if name in self.lists:
                return self._list(name.removeprefix("event_"), self.lists[name], query)
        return None

    def _list(self, key, items, query):
        page, more = _page(items, query)
        return {key: page, "more": more, "total": None}

    def _in_zone(self, schedule, zone):
        """Times and daily restrictions are given in the request's zone."""
        layers = []
        for layer in schedule["schedule_layers"]:
            start = read(layer["start"])
            apart = start.astimezone(zone).utcoffset() - start.utcoffset()
            key = "start_time_of_day"
            moved = [
                one | {key: f"{read('2027-01-01T' + one[key]) + apart:%T}"}
                for one in layer["restrictions"]
            ]
            layers.append(
                layer | {"start": start.astimezone(zone).isoformat(), "restrictions": moved}
            )
        return schedule | {"schedule_layers": layers}

    def _whole(self, id, query):
        schedule = next(one for one in self.lists["schedules"] if one["id"] == id)
        final = {"rendered_schedule_entries": [], "rendered_coverage_percentage": None}
        if self.renders and "since" in query:
            steps = _steps(read(query["since"]), read(query["until"]))
            final["rendered_schedule_entries"] = [
                {"start": start.isoformat(), "end": end.isoformat(), "user": {"id": user}}
                for start, end, user in _runs(steps, lambda at: self._on_call(schedule, at))
            ]
            final["rendered_coverage_percentage"] = 50.0
        zone = ZoneInfo(query.get("time_zone", "UTC"))
        return self._in_zone(schedule, zone) | {"final_schedule": final}

    def _on_call(self, schedule, at):
        for override in self.overrides[schedule["id"]]:
            if read(override["start"]) <= at < read(override["end"]):
                return override["user"]["id"]
        zone = ZoneInfo(schedule["time_zone"])
        wall = at.astimezone(zone).replace(tzinfo=None)
        for layer in schedule["schedule_layers"]:
            is_in_force = read(layer["start"]) <= at and not (
                layer["end"] and read(layer["end"]) <= at
            )
            limits = layer["restrictions"]
            if is_in_force and (not limits or any(self._allows(one, wall) for one in limits)):
                elapsed = (wall - _wall(layer["rotation_virtual_start"], zone)).total_seconds()
                turn = int(elapsed // layer["rotation_turn_length_seconds"])
                return layer["users"][turn % len(layer["users"])]["user"]["id"]
        return None

    def _allows(self, restriction, wall):
        hour, minute, _ = map(int, restriction["start_time_of_day"].split(":"))
        opens = _minute(restriction.get("start_day_of_week", 1), hour, minute)
        period = 1440 if restriction["type"] == "daily_restriction" else 7 * 1440
        since = (_minute(wall.isoweekday(), wall.hour, wall.minute) - opens) % period
        return since * 60 < restriction["duration_seconds"]


def layer(people, start="2027-01-04T09:00:00+01:00", hours=168, limits=(), **more):
    return {
        "id": "L",
        "name": "Layer of " + people,
        "start": start,
        "end": None,
        "rotation_virtual_start": start,
        "rotation_turn_length_seconds": int(hours * 3600),
        "users": [{"user": {"id": name, "type": "user_reference"}} for name in people.split()],
        "restrictions": list(limits),
    } | more


def restriction(at, hours, day=None):
    kind = {"type": "weekly_restriction", "start_day_of_week": day}
    kind = {"type": "daily_restriction"} if day is None else kind
    return kind | {"start_time_of_day": f"{at}:00", "duration_seconds": hours * 3600}


class Opsgenie(Api):
    vendor, authorization = opsgenie.VENDOR, f"GenieKey {TOKEN}"

    def __init__(self, *people):
        super().__init__()
        self.users = [user(name) | {"timeZone": "Europe/Berlin"} for name in people]
        self.schedules, self.overrides = [], defaultdict(list)
        #: By path, the `data` of replies that are given as they are.
        self.data = defaultdict(list, {"v2/heartbeats": {"heartbeats": []}})
        #: A turn that is wholly outside its rotation's hours is passed over.
        self.skips_closed_turns = False

    def schedule(self, name, *rotations, zone="Europe/Berlin", **more):
        id = f"s{len(self.schedules)}"
        whole = {"id": id, "name": name, "timezone": zone, "enabled": True}
        self.schedules.append(whole | {"rotations": list(rotations)} | more)
        return {"type": "schedule", "id": id, "name": name}

    def team(self, name, admins, others, routing=()):
        roles = dict.fromkeys(admins.split(), "admin") | dict.fromkeys(others.split(), "user")
        members = [{"user": user(one), "role": role} for one, role in roles.items()]
        team = {"id": f"t{len(self.data['v2/teams'])}", "name": name}
        self.data["v2/teams"].append(team)
        self.data[f"v2/teams/{team['id']}"] = team | {"members": members}
        self.data[f"v2/teams/{team['id']}/routing-rules"] = list(routing)
        return team | {"type": "team"}

    def escalation(self, name, *rules, **more):
        id = f"e{len(self.data['v2/escalations'])}"
        self.data["v2/escalations"].append({"id": id, "name": name, "rules": list(rules)} | more)
        return {"type": "escalation", "id": id, "name": name}

    def answer(self, path, query):
        match path:
            case ["v2", "users"]:
                page, more = _page(self.users, query)
                return {"data": page, "paging": {"next": "https://next.invalid"} if more else {}}
            case ["v2", "schedules"]:
                return {"data": [one | {"rotations": []} for one in self.schedules]}
            case ["v2", "schedules", id]:
                return {"data": self.schedules[int(id[1:])]}
            case ["v2", "schedules", id, "overrides"]:
                return {"data": self.overrides[id]}
            case ["v2", "schedules", id, "timeline"]:
                return {"data": self._timeline(self.schedules[int(id[1:])], query)}
        return {"data": self.data["/".join(path)]}

    def _timeline(self, schedule, query):
        """It begins with the week of its date. Each rotation has a row, and so have overrides."""
        assert query["intervalUnit"] == "weeks"
        zone, overrides = ZoneInfo(schedule["timezone"]), self.overrides[schedule["id"]]
        day = read(query["date"]).astimezone(zone).replace(hour=0, minute=0, second=0)
        start = day - timedelta(day.weekday())
        end = start + timedelta(weeks=int(query["interval"]))

        def standing_in(at, rotations):
            for one in overrides:
                if one["rotations"] == rotations and read(one["startDate"]) <= at < read(
                    one["endDate"]
                ):
                    return one["user"]
            return None

        def row(who):
            return {
                "periods": [
                    {"startDate": a.isoformat(), "endDate": b.isoformat(), "recipient": recipient}
                    for a, b, recipient in _runs(_steps(start, end), who)
                ]
            }

        rows = [row(lambda at: standing_in(at, []))]
        for rotation in schedule["rotations"]:
            turns, ids = self._turns(rotation, zone, start, end), [{"id": rotation["id"]}]

            def who(at, turns=turns, ids=ids):
                is_on = at in turns and not standing_in(at, [])
                return is_on and (standing_in(at, ids) or turns[at])

            rows.append(row(who))
        span = {"startDate": start.isoformat(), "endDate": end.isoformat()}
        return span | {"finalTimeline": {"rotations": rows}}

    def _turns(self, rotation, zone, start, end):
        first, people = read(rotation["startDate"]), rotation["participants"]
        end = min(end, read(rotation["endDate"]) - STEP) if rotation["endDate"] else end
        hours = {"hourly": 1, "daily": 24, "weekly": 168}[rotation["type"]] * rotation["length"]
        found, served, origin = {}, {}, _wall(rotation["startDate"], zone)
        for at in _steps(first if self.skips_closed_turns else start, end):
            wall = at.astimezone(zone).replace(tzinfo=None)
            if at >= first and self._allows(rotation["timeRestriction"], wall):
                turn = (wall - origin) // timedelta(hours=hours)
                turn = served.setdefault(turn, len(served)) if self.skips_closed_turns else turn
                found[at] = people[turn % len(people)]
        return found

    def _allows(self, limits, wall):
        if limits is None:
            return True
        is_daily = limits["type"] == "time-of-day"
        now = _minute(0 if is_daily else wall.weekday(), wall.hour, wall.minute)
        for one in [limits["restriction"]] if is_daily else limits["restrictions"]:
            opens, closes = (
                _minute(DAYS.index(one.get(f"{e}Day", "monday")), one[f"{e}Hour"], one[f"{e}Min"])
                for e in ("start", "end")
            )
            if opens <= now < closes if opens < closes else not closes <= now < opens:
                return True
        return False


def user(name):
    return {"type": "user", "id": name, "username": f"{name}@example.com"}


def rotation(id, *people, type="weekly", length=1, limits=None, **more):
    return {
        "id": id,
        "name": id,
        "startDate": "2026-11-02T08:00:00Z",
        "endDate": None,
        "type": type,
        "length": length,
        "participants": [user(one) if isinstance(one, str) else one for one in people],
        "timeRestriction": limits,
    } | more


def daily(start, end):
    one = {"startHour": start, "startMin": 0, "endHour": end, "endMin": 0}
    return {"type": "time-of-day", "restriction": one}


def weekly(*spans):
    """Each is a day, an hour, a day and an hour."""
    keys = ("startDay", "startHour", "endDay", "endHour")
    found = [dict(zip(keys, span, strict=True)) | {"startMin": 0, "endMin": 0} for span in spans]
    return {"type": "weekday-and-time-of-day", "restrictions": found}


def rule(after, recipient, whom="default", unit="minutes", condition="if-not-acked"):
    delay = {"timeAmount": after, "timeUnit": unit}
    return {"condition": condition, "notifyType": whom, "delay": delay, "recipient": recipient}
