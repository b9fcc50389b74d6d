import pytest

from tests.oncall.importing.vendors import PagerDuty, layer, restriction

MATCHES = "matches PagerDuty's own for all 90 days"


@pytest.fixture
def api():
    return PagerDuty("ana", "ben", "chi", "dee", "eve")


def override(name, start, end):
    return {"user": {"id": name}, "start": start, "end": end}


def step(minutes, *targets, **more):
    found = [{"type": f"{kind}_reference", "id": id} for kind, id in targets]
    return {"escalation_delay_in_minutes": minutes, "targets": found, **more}


async def test_layers_restrictions_and_overrides_match_across_a_change_of_the_clocks(api):
    id = api.schedule(
        "Primary On-Call",
        layer("eve", end="2027-02-10T12:00:00+01:00", limits=[restriction("12:00", 2)]),
        layer("dee chi", limits=[restriction("18:00", 63, day=5), restriction("00:00", 6, day=3)]),
        layer("chi dee", hours=1.5, limits=[restriction("22:00", 3)]),
        layer("ana ben chi", hours=72, rotation_virtual_start="2027-03-01T07:30:00+01:00"),
        layer("eve", "2026-01-01T00:00:00+01:00", end="2027-01-04T09:00:00+01:00"),
    )
    api.overrides[id] = [
        override("eve", "2027-03-27T20:00:00Z", "2027-03-28T05:00:00Z"),
        override("dee", "2028-10-29T01:30:00Z", "2028-10-30T05:00:00Z"),
    ]
    found = await api.imported()
    assert f"primary-on-call: {MATCHES}" in found.report
    assert (
        'rotation "Layer of eve" of schedule "Primary On-Call": left out: it has ended'
        in found.report
    )
    assert found.oncall["schedules"]["primary-on-call"]["layers"][2]["windows"] == [
        "wed 00:00-06:00",
        "fri 18:00-mon 09:00",
    ]
    assert found.on("primary-on-call", "2027-03-01T06:29Z") == "chi"
    assert found.on("primary-on-call", "2027-03-02T12:00Z") == "ana"
    assert found.on("primary-on-call", "2028-10-29T01:30Z") == "dee"


@pytest.mark.parametrize("sunday", [0, 7])
async def test_a_plain_schedule_is_written_plainly(api, sunday):
    api.schedule(
        "Weekend", layer("ana ben", limits=[restriction("09:00", 8, d) for d in (6, sunday)])
    )
    found = await api.imported()
    assert f"weekend: {MATCHES}" in found.report and "nobody is on call in 27 gaps" in found.report
    assert found.text.endswith(
        '[oncall.schedules.weekend]\ntimezone = "Europe/Berlin"\nrotation = ["ana", "ben"]\n'
        'start = 2027-01-04T09:00:00\nevery = "1w"\ndays = "sat,sun"\nhours = "09:00-17:00"\n'
        "allow_gaps = true"
    )


async def test_a_deleted_user_leaves_an_empty_turn_and_the_first_difference_is_given(api):
    api.schedule("Ops", layer("ana gone ben"))
    found = await api.imported()
    assert found.oncall["schedules"]["ops"]["rotation"] == ["ana", [], "ben"]
    assert "allow_gaps" not in found.oncall["schedules"]["ops"]
    assert "'gone' is not an active user of the account, so their turn is empty" in found.report
    assert (
        'first on Wed 03 Feb 2027 11:17 CET: PagerDuty has user "gone", and this file has nobody.'
        in found.report
    )


async def test_no_match_is_claimed_without_a_rendering(api):
    api.renders = False
    api.schedule("Ops", layer("ana ben", hours=12, limits=[restriction("09:00", 8)]))
    found = await api.imported()
    assert "ops: not compared" in found.report and "matches" not in found.report
    assert "is assumed to count" in found.report and "assumed to move" in found.report


async def test_without_its_details_a_schedule_is_taken_from_the_list_in_its_own_zone(api):
    start = "2027-01-04T09:00:00-06:00"
    id = api.schedule(
        "Day", layer("ana", start, limits=[restriction("08:00", 12)]), zone="America/Chicago"
    )
    api.failures[f"/schedules/{id}"] = [403]
    found = await api.imported()
    assert found.oncall["schedules"]["day"]["hours"] == "08:00-20:00"
    assert "could not be read (HTTP 403)" in found.report and "check its hours" in found.report


async def test_phones_and_urgent_rules_become_a_ladder(api):
    phone = {
        "id": "P",
        "type": "phone_contact_method",
        "country_code": 49,
        "address": "15112345678",
    }
    other = {"id": "Q", "type": "sms_contact_method", "country_code": 1, "address": "5550100123"}
    rules = [
        (5, "high", {"id": "P", "type": "phone_contact_method_reference"}),
        (2, "high", phone | {"id": "R", "type": "sms_contact_method"}),
        (0, "high", {"type": "email_contact_method", "address": "ana@example.com"}),
        (0, "high", {"type": "push_notification_contact_method", "address": "a1b2"}),
        (1, "low", other),
    ]
    keys = ("start_delay_in_minutes", "urgency", "contact_method")
    api.lists["users"][0] |= {
        "time_zone": "Eastern Time (US & Canada)",
        "contact_methods": [other, phone],
        "notification_rules": [dict(zip(keys, rule, strict=True)) for rule in rules],
    }
    api.lists["users"][1] |= {"contact_methods": [phone], "time_zone": "Middle Earth"}
    found = await api.imported()
    assert found.data["people"]["ana"] == {
        "email": "ana@example.com",
        "timezone": "America/New_York",
        "phone": "+4915112345678",
        "ladder": [["0m", "email"], ["2m", "sms"], ["5m", "call"]],
    }
    assert found.data["people"]["ben"] == {"email": "ben@example.com"}
    for named in (
        "+15550100123",
        "the mobile app",
        "low urgency",
        "ana has it too",
        "Middle Earth",
    ):
        assert named in found.report


async def test_teams_policies_and_services(api):
    api.lists["teams"], api.members["T"] = [{"id": "T", "name": "Site Ops"}], ["ana", "ben", "eve"]
    steps = [
        step(5, ("schedule", api.schedule("Ops", layer("ana"))), ("user", "gone")),
        step(7, ("schedule", "missing")),
        step(
            90,
            ("user", "ben"),
            ("user", "chi"),
            escalation_rule_assignment_strategy={"type": "round_robin"},
        ),
    ]
    api.lists["escalation_policies"] = [
        {"id": "E", "name": "Main Line", "num_loops": 2, "escalation_rules": steps},
        {"id": "F", "name": "Empty", "num_loops": None, "escalation_rules": None},
    ]
    main = {"escalation_policy": {"id": "E"}, "acknowledgement_timeout": 1800}
    api.lists["services"] = [
        {"id": "1", "name": "Check Out", "integrations": [{"summary": "Datadog"}], **main},
        {"id": "2", "name": "Old", "status": "disabled", **main},
        {"id": "3", "name": "Orphan", "escalation_policy": {"id": "F"}},
    ]
    api.lists["event_orchestrations"] = [{"id": "O", "name": "Night filter"}]
    found = await api.imported()
    assert found.data["groups"] == {"site-ops": ["ana", "ben", "eve"]}
    assert found.oncall["policies"] == {
        "main-line": {
            "steps": [
                {"to": ["oncall:ops"], "wait": "5m"},
                {"to": ["ben", "chi"], "wait": "90m", "round_robin": True},
            ],
            "repeat": 2,
            "ack_timeout": "30m",
        }
    }
    assert found.oncall["services"] == {"check-out": {"policy": "main-line"}}
    for named in ("'gone'", "step 2 of", '"Empty"', "Datadog", '"Old"', '"Orphan"', "Night filter"):
        assert named in found.report


async def test_a_shift_based_schedule_becomes_concurrent_layers(api):
    def event(name, recurrence, *people):
        members = [{"type": "user_member", "user_id": one} for one in people]
        return {
            "name": name,
            "start_time": {"date_time": "2027-02-01T09:00:00Z", "time_zone": "UTC"},
            "end_time": {"date_time": "2027-02-01T17:00:00Z", "time_zone": "UTC"},
            "effective_since": "2027-02-01T00:00:00Z",
            "effective_until": "2027-02-10T00:00:00Z",
            "recurrence": [f"RRULE:{recurrence}"],
            "assignment_strategy": {
                "type": "rotating_member_assignment_strategy",
                "members": members,
            },
        }

    def shift(day, name, kind="schedule_rotation"):
        times = {"start_time": f"2027-02-0{day}T09:00:00Z", "end_time": f"2027-02-0{day}T17:00:00Z"}
        return times | {"member": {"user_id": name}, "source": {"type": kind, "rotation_id": "R"}}

    events = [event("Days", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "ana", "ben", "chi")]
    events += [event("Month end", "FREQ=MONTHLY;BYMONTHDAY=28", "eve")]
    shifts = [shift(3, "chi"), shift(4, "ana"), shift(5, "dee", "schedule_rotation_override")]
    shifts += [shift(5, "eve", "custom_shift"), shift(8, "chi"), shift(9, "ana")]
    whole = {
        "id": "V",
        "name": "New",
        "time_zone": "UTC",
        "rotations": [{"id": "R", "events": events}],
    }
    api.shift_based = [whole | {"final_schedule": {"computed_shift_assignments": shifts}}]
    found = await api.imported()
    assert f"new: {MATCHES}" in found.report and "FREQ=MONTHLY" in found.report
    assert found.on("new", "2027-02-05T12:00Z") == "dee eve"


def notified(user, *rules):
    """Each rule is minutes and a way."""
    methods = [
        {"type": f"{way}_contact_method", "address": "" if way == "email" else "5550100123"}
        for _, way in rules
    ]
    user["contact_methods"] = [{"type": "phone_contact_method", "address": "5550100123"}]
    user["notification_rules"] = [
        {"start_delay_in_minutes": minutes, "contact_method": method}
        for (minutes, _), method in zip(rules, methods, strict=True)
    ]


async def test_whoever_only_the_app_would_wake_is_called_instead(api):
    notified(api.lists["users"][0], (0, "email"), (1, "push_notification"))
    api.schedule("Ops", layer("ana ben"))
    found = await api.imported()
    assert found.data["people"]["ana"]["ladder"] == [["0m", "email"], ["1m", "call"]]
    assert "ana: they are called in place of" in found.report
    assert "- ben: no phone is known" in found.report


async def test_a_policy_lasts_until_the_ladders_in_it_have_been_climbed(api):
    notified(api.lists["users"][0], (0, "sms"), (20, "phone"))
    steps = [step(5, ("schedule", api.schedule("Ops", layer("ana")))), step(5, ("user", "ben"))]
    api.lists["escalation_policies"] = [
        {"id": name, "name": name, "num_loops": loops, "escalation_rules": steps}
        for name, loops in (("once", 0), ("twice", 1), ("thrice", 2))
    ]
    found = await api.imported()
    waits = {
        name: [one["wait"] for one in policy["steps"]]
        for name, policy in found.oncall["policies"].items()
    }
    assert waits == {"once": ["5m", "20m"], "twice": ["5m", "5m"], "thrice": ["5m", "5m"]}
    assert '- policy "twice": it ends before the last rung of ana' in found.report


async def test_coming_maintenance_is_carried_over(api):
    api.lists["escalation_policies"] = [
        {"id": "E", "name": "Main", "escalation_rules": [step(5, ("user", "ana"))]}
    ]
    api.lists["services"] = [{"id": "1", "name": "Check Out", "escalation_policy": {"id": "E"}}]
    times = {"start_time": "2027-02-06T22:00:00-05:00", "end_time": "2027-02-07T02:00:00-05:00"}
    api.lists["maintenance_windows"] = [
        {"id": "M", "description": "New disks", "services": [{"id": "1"}, {"id": "2"}], **times},
        {"id": "N", "summary": "Orphan", "services": [{"id": "2"}], **times},
    ]
    found = await api.imported()
    [window] = found.settings.maintenance
    assert (window.services, window.reason) == (["check-out"], "New disks")
    assert window.start.isoformat() == "2027-02-07T03:00:00+00:00"
    assert 'maintenance window "Orphan": left out' in found.report
