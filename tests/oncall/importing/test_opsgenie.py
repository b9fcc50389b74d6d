import pytest

from tests.oncall.importing.vendors import DAYS, Opsgenie, daily, rotation, rule, user, weekly

MATCHES = "matches Opsgenie's own for all 90 days"


@pytest.fixture
def api():
    return Opsgenie("ana", "ben", "chi", "dee", "eve")


def override(name, start, end, *rotations):
    ids = [{"id": id} for id in rotations]
    return {"user": user(name), "startDate": start, "endDate": end, "rotations": ids}


async def test_rotations_run_together_and_an_override_may_be_for_one_of_them(api):
    weekend = weekly(("friday", 18, "monday", 9))
    api.schedule(
        "Ops_schedule",
        rotation("base", "ana", {"type": "none"}, "ben", startDate="1970-01-20T09:00:00.0Z"),
        rotation("nights", "chi", "dee", type="hourly", length=5, limits=daily(22, 1)),
        rotation("weekends", api.team("DBA", "dee", "eve"), "chi", limits=weekend),
        rotation("trial", "eve", type="daily", endDate="2027-02-20T08:00:00Z"),
    )
    api.overrides["s0"] = [
        override("ben", "2027-02-05T00:00:00Z", "2027-02-07T00:00:00Z", "weekends"),
        override("chi", "2027-03-01T00:00:00Z", "2027-03-09T00:00:00Z"),
        override("gone", "2017-03-01T00:00:00Z", "2017-03-09T00:00:00Z"),
    ]
    found = await api.imported()
    assert f"ops_schedule: {MATCHES}" in found.report
    assert "1 override in the past" in found.report and 'turn of team "DBA"' in found.report
    assert found.on("ops_schedule", "2027-02-06T12:00Z").endswith("ben eve")
    assert found.on("ops_schedule", "2027-03-06T12:00Z") == "chi"


@pytest.mark.parametrize("skips", [False, True])
async def test_the_timeline_settles_whether_a_weekend_uses_up_turns(api, skips):
    api.skips_closed_turns = skips
    office = weekly(*((day, 9, day, 17) for day in DAYS[:5]))
    api.schedule("Office", rotation("days", "ana", "ben", "chi", type="daily", limits=office))
    found = await api.imported()
    assert f"office: {MATCHES}" in found.report
    assert found.oncall["schedules"]["office"].get("skip_closed_turns", False) == skips


async def test_delays_count_from_the_start_and_equal_ones_fire_together(api):
    schedule, team = (
        api.schedule("Ops", rotation("r", "ana", "ben", "chi")),
        api.team("SRE", "dee", "eve"),
    )
    api.escalation(
        "Main",
        rule(1, team, "all", unit="hours"),
        rule(2, schedule),
        rule(2, user("eve")),
        rule(5, schedule, "next"),
        rule(20, team, "admins", condition="if-not-closed"),
        repeat={"waitInterval": 10, "count": 3, "closeAlertAfterAll": True},
    )
    found = await api.imported()
    assert found.oncall["policies"]["main"] == {
        "delay": "2m",
        "steps": [
            {"to": ["oncall:ops", "eve"], "wait": "3m"},
            {"to": ["oncall:ops-next"], "wait": "15m"},
            {"to": ["dee"], "wait": "40m"},
            {"to": ["group:sre"], "wait": "12m"},
        ],
        "repeat": 3,
    }
    assert found.on("ops-next", "2027-02-04T12:00Z") == found.on("ops", "2027-02-11T12:00Z")
    assert "if-not-closed" in found.report and "stays open" in found.report


async def test_a_team_and_its_services_get_the_policy_of_its_default_routing_rule(api):
    main, other = (api.escalation(name, rule(0, user("ana"))) for name in ("Main", "Other"))
    routing = [
        {"name": "P1 only", "criteria": {"type": "match-all-conditions"}, "notify": other},
        {"name": "Default", "isDefault": True, "notify": main},
    ]
    team = api.team("Site Ops", "ana", "", routing)
    api.data["v1/services"] = [{"id": "v", "name": "Shop", "teamId": team["id"]}]
    found = await api.imported()
    assert found.oncall["services"] == {"site-ops": {"policy": "main"}, "shop": {"policy": "main"}}
    assert 'routing rule "P1 only" is left out' in found.report


async def test_the_rule_for_every_new_alert_becomes_the_ladder(api):
    def step(method, minutes, enabled=True):
        contact = {"method": method, "to": "44-7700900123"}
        return {"contact": contact, "sendAfter": {"timeAmount": minutes}, "enabled": enabled}

    rules = [
        {
            "id": "night",
            "name": "At night",
            "timeRestriction": daily(22, 6),
            "steps": [step("voice", 0)],
        },
        {"id": "all", "steps": [step("voice", 4), step("sms", 1), step("sms", 9, enabled=False)]},
    ]
    path = "v2/users/ana/notification-rules"
    for order, one in enumerate(rules):
        api.data[f"{path}/{one['id']}"] = one
        listed = {"id": one["id"], "name": one.get("name"), "order": order}
        api.data[path].append(listed | {"actionType": "create-alert"})
    found = await api.imported()
    assert found.data["people"]["ana"]["phone"] == "+447700900123"
    assert found.data["people"]["ana"]["ladder"] == [["1m", "sms"], ["4m", "call"]]
    assert '"At night" is left out' in found.report


async def test_what_cannot_be_carried_over_is_named_and_the_rest_still_loads(api):
    api.users[4]["blocked"] = True
    nested = api.escalation("Inner", rule(0, user("eve")))
    api.schedule("Mixed", rotation("r", "ana", nested), rotation("long", "ana", "ben", length=60))
    off = api.schedule("Off", rotation("r", "ana"), enabled=False)
    api.schedule("Nowhere", rotation("r", "ana"), zone="Mars/Olympus")
    api.escalation("Main", rule(0, off), rule(5, user("ben")))
    api.data["v2/heartbeats"] = {"heartbeats": [{"name": "backup"}]}
    found = await api.imported()
    assert list(found.oncall["schedules"]) == ["mixed"] and "mixed: DIFFERS" in found.report
    assert found.oncall["policies"] == {"main": {"delay": "5m", "steps": [{"to": ["ben"]}]}}
    for named in (
        "blocked",
        '"Inner" cannot take',
        'rotation "long"',
        "disabled",
        "Mars/",
        "backup",
    ):
        assert named in found.report


async def test_where_users_cannot_be_listed_people_come_from_the_rotations(api):
    api.schedule("Ops", rotation("r", "ana", "ben"))
    api.failures["/v2/users"] = [403]
    found = await api.imported()
    assert found.data["people"] == {
        name: {"email": f"{name}@example.com"} for name in ("ana", "ben")
    }
    assert f"ops: {MATCHES}" in found.report and "the users: could not be read" in found.report


async def test_an_alert_that_is_routed_to_a_team_follows_that_teams_routing(api):
    primary = api.schedule("DBA", rotation("r", "ana", "ben"))
    routing = [{"isDefault": True, "notify": {"type": "escalation", "id": "e1"}}]
    dba = api.team("DBA", "ana", "ben chi", routing)
    web = api.team("Web", "dee", "chi", [{"isDefault": True, "notify": primary}])
    api.escalation("Main", rule(0, user("eve")), rule(10, dba), rule(30, web))
    api.escalation("Theirs", rule(0, primary), rule(5, user("chi")), rule(9, dba))
    found = await api.imported()
    assert found.oncall["policies"]["main"]["steps"] == [
        {"to": ["eve"], "wait": "10m"},
        {"to": ["oncall:dba"], "wait": "5m"},
        {"to": ["chi"], "wait": "4m"},
        {"to": ["group:dba"], "wait": "11m"},
        {"to": ["oncall:dba"]},
    ]


async def test_an_override_may_put_nobody_on_call(api):
    api.schedule("Ops", rotation("base", "ana"), rotation("days", "ben", limits=daily(9, 17)))
    api.overrides["s0"] = [
        override("", "2027-02-05T00:00:00Z", "2027-02-06T00:00:00Z") | {"user": {"type": "none"}},
        override("", "2027-02-08T00:00:00Z", "2027-02-09T00:00:00Z", "days")
        | {"user": {"type": "none"}},
    ]
    found = await api.imported()
    assert f"ops: {MATCHES}" in found.report
    assert [found.on("ops", f"2027-02-0{day}T12:00Z") for day in (4, 5, 8)] == [
        "ana ben",
        "",
        "ana",
    ]
