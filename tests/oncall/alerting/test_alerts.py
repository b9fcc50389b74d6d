"""Ways in which pages get lost. Where users of another product have reported one, it is named."""

import asyncio
from datetime import datetime

from robotlab.services import runs
from robotlab.store.records import Run
from tests.oncall.desk import alert, desk_with, table

LATER = "2027-01-04T10:00:00Z"
OFFICE = {
    "timezone": "UTC",
    "rotation": ["eve"],
    "start": datetime(2027, 1, 1),
    "days": "mon-fri",
    "hours": "10:00-17:00",
}
BY_SEVERITY = {
    "policies__low": {"steps": [{"to": "eve", "wait": "1h"}]},
    "services__checkout__routes": [
        {"match": {"team": "db", "severity": "critical"}, "policy": "default", "room": "quiet"},
        {"match": {"severity": ["warning", "info"]}, "policy": "low"},
    ],
}
HELD_IN_STAGING = {
    "schedules__office": OFFICE,
    "policies__low": {"steps": [{"to": "eve"}], "hold_for": "office"},
    "services__checkout__routes": [{"match": {"env": "staging"}, "policy": "low"}],
}


async def test_duplicates_that_race_open_one_incident_and_page_once(desk):
    assert await asyncio.gather(*(desk.send() for _ in range(20))) == [1] * 20
    assert desk.paged() == ["ana"]


async def test_unrelated_alerts_with_one_summary_are_not_merged(desk):
    # target/goalert#4461
    assert [await desk.send(group="eu"), await desk.send(group="us")] == [1, 2]
    await desk.enqueue(dedup_key="a")
    await desk.enqueue(dedup_key="b")
    assert desk.paged() == ["ana"] * 4


async def test_a_silenced_alert_that_never_resolves_goes_stale():
    # prometheus/alertmanager#226
    async with desk_with(services__checkout__stale_after="30m") as desk:
        await desk.send()
        await desk.ops.click("ana", "Acknowledge")
        await desk.lab.advance("1h")
        assert "has not mentioned it for 30m" in desk.ops.last
        assert (await desk.status(), desk.paged()) == ("resolved", ["ana"])


async def test_repeats_keep_an_incident_from_going_stale():
    async with desk_with(services__checkout__stale_after="30m") as desk:
        await desk.send()
        await desk.ops.click("ana", "Acknowledge")
        for _ in range(3):
            await desk.lab.advance("20m")
            await desk.send()
        assert (await desk.status(), desk.paged()) == ("paging", ["ana", "ana"])


async def test_an_alert_that_is_repeated_only_daily_does_not_go_stale(desk):
    await desk.send()
    await desk.lab.advance("24h5m")
    assert await desk.send() == 1


async def test_our_own_downtime_is_not_taken_for_the_senders_silence(desk):
    await desk.send()
    await desk.ops.click("ana", "Acknowledge")
    await desk.lab.stop()
    await desk.lab.advance("26h")
    await desk.lab.start()
    assert (await desk.status(), desk.paged()) == ("paging", ["ana", "ana"])
    await desk.lab.advance("5m")
    assert await desk.send() == 1


async def test_a_sender_that_stays_silent_after_our_downtime_goes_stale_in_an_hour(desk):
    await desk.send()
    await desk.lab.advance("2h")
    await desk.lab.stop()
    await desk.lab.advance("26h")
    await desk.lab.start()
    await desk.lab.advance("59m")
    assert await desk.status() == "unanswered"
    await desk.lab.advance("2m")
    assert await desk.status() == "resolved"


async def test_a_longer_stale_after_counts_for_incidents_that_are_open():
    oncall = table(services__checkout__stale_after="12h")
    async with desk_with(oncall=oncall) as desk:
        await desk.send()
        await desk.lab.advance("1h")
        del oncall["services"]["checkout"]["stale_after"]
        await desk.lab.restart()
        await desk.lab.advance("12h")
        assert await desk.status() == "unanswered"
        await desk.lab.advance("12h")
        assert await desk.status() == "resolved"


async def test_an_event_never_goes_stale_since_its_sender_may_send_only_once(desk):
    await desk.enqueue()
    await desk.lab.advance("26h")
    assert await desk.status() == "unanswered"


async def test_an_old_acknowledged_incident_does_not_swallow_a_new_outage():
    # prometheus/alertmanager#3959
    async with desk_with(policies__default__ack_timeout="4w") as desk:
        await desk.send()
        await desk.ops.click("ana", "Acknowledge")
        await desk.lab.advance("1d")
        await desk.send(alert("web2"))
        assert desk.paged() == ["ana", "ana"]
        assert "Paging again: 1 new alert" in desk.lab.direct("ana").last


async def test_a_group_that_grows_pages_again_through_the_events_api_too(desk):
    # prometheus/alertmanager#1587
    await desk.enqueue(custom_details={"num_firing": "1"})
    await desk.ops.click("ana", "Acknowledge")
    await desk.enqueue(custom_details={"num_firing": "1"})
    assert desk.paged() == ["ana"]
    await desk.enqueue(custom_details={"num_firing": "2"})
    assert desk.paged() == ["ana", "ana"]


async def test_an_alert_that_fires_again_pages_again_though_its_resolution_was_missed(desk):
    await desk.send()
    await desk.ops.click("ana", "Snooze 1h")
    await desk.send(alert(starts=LATER))
    assert desk.paged() == ["ana", "ana"]


async def test_a_late_resolution_of_an_earlier_episode_closes_nothing(desk):
    await desk.send(alert(starts=LATER))
    await desk.send(alert(status="resolved"))
    await desk.send(alert("web9", "resolved"))
    assert await desk.status() == "paging"


async def test_a_group_stays_open_until_its_last_alert_resolves(desk):
    await desk.send(alert(), alert("web2"))
    await desk.send(alert(status="resolved"), alert("web2"))
    assert ((await desk.incident()).firing, desk.paged()) == (1, ["ana"])
    await desk.lab.advance("2m")
    await desk.send(alert("web2", "resolved"))
    assert "its alerts have stopped firing. Time to resolve: 2m." in desk.ops.last
    await desk.lab.advance("1h")
    assert desk.paged() == ["ana"]
    assert not any(message.buttons for message in desk.lab.chat.messages)


async def test_an_alert_that_was_silenced_does_not_keep_its_group_open(desk):
    await desk.send(alert(), alert("web2"))
    await desk.send(alert(status="resolved"))
    assert await desk.status() == "resolved"


async def test_one_clusters_recovery_does_not_close_anothers_alert(desk):
    await desk.send(alert("eu1"), externalURL="http://eu.example")
    await desk.send(alert("us1"), externalURL="http://us.example")
    await desk.send(alert("eu1", "resolved"), externalURL="http://eu.example")
    assert await desk.status() == "paging"
    await desk.send(alert("us1", "resolved"), externalURL="http://us.example")
    assert await desk.status() == "resolved"


async def test_a_new_alert_that_truncation_hides_pages_again(desk):
    await desk.send(truncatedAlerts=1)
    await desk.ops.click("ana", "Acknowledge")
    await desk.send(truncatedAlerts=1)
    assert desk.paged() == ["ana"]
    await desk.send(truncatedAlerts=2)
    assert desk.paged() == ["ana", "ana"]


async def test_known_alerts_that_truncation_hides_are_not_news(desk):
    await desk.send(alert(), alert("web2"), alert("web3"))
    await desk.ops.click("ana", "Acknowledge")
    for _ in range(2):
        await desk.send(alert(status="resolved"), truncatedAlerts=2)
    await desk.send(alert("web2"), truncatedAlerts=1)
    assert (await desk.status(), desk.paged()) == ("acknowledged", ["ana"])


async def test_a_growing_group_does_not_keep_the_page_from_escalating(desk):
    for size in range(1, 9):
        await desk.send(*(alert(f"web{n}") for n in range(size)))
        await desk.lab.advance("2m")
    assert desk.pages() == [("09:00", "ana"), ("09:05", "chi"), ("09:15", "dee")]


async def test_resolve_on_a_page_does_not_close_an_alert_that_joined_since(desk):
    await desk.send()
    await desk.send(alert(), alert("web2"))
    await desk.lab.direct("ana").click("ana", "Resolve")
    assert await desk.status() == "acknowledged"
    for thread in (desk.lab.direct("ana"), desk.ops):
        assert "Acknowledged by ana, and not resolved" in thread and "Answered by" not in thread
    assert "More alerts have joined" in desk.lab.direct("ana").last
    assert "web2" in desk.lab.direct("ana").last
    await desk.lab.direct("ana").click("ana", "Resolve")
    assert await desk.status() == "resolved"


async def test_an_alert_that_was_resolved_by_hand_but_still_fires_pages_again(desk):
    await desk.send()
    await desk.ops.click("ana", "Resolve")
    assert await desk.send() == 2


async def test_a_repeat_pages_again_once_an_unanswered_incident_has_rested(desk):
    await desk.send()
    await desk.lab.advance("40m")
    await desk.send()
    assert desk.paged() == ["ana", "chi", "dee"]
    await desk.lab.advance("1h")
    await desk.send()
    assert desk.pages()[3:] == [("10:40", "ana")]


async def test_an_incident_whose_run_is_gone_swallows_no_alert(desk):
    await desk.send()
    run = (await desk.incident()).runs[0]
    await desk.lab.platform.database.commit(
        lambda uow: runs.end(uow, uow.require(Run, run), "failed")
    )
    await desk.lab.advance("1m")
    assert await desk.send() == 2
    assert await desk.open_numbers() == [2]


async def test_alerts_are_routed_by_label_and_severity():
    async with desk_with(**BY_SEVERITY) as desk:
        await desk.send(alert(severity="Warning"), group="a")
        await desk.send(alert(team="db"), group="b")
        await desk.send(alert(severity="sev1"), group="c")
        assert desk.paged() == ["eve", "ana", "ana"]
        assert "Incident 2" in desk.lab.room("quiet")
        assert "Incident 2" not in desk.ops


async def test_a_critical_alert_is_not_routed_with_the_warnings_in_its_group():
    async with desk_with(**BY_SEVERITY) as desk:
        await desk.send(alert(severity="warning"), alert("web2"), group="mixed")
        await desk.send(alert(severity="warning"), group="grows")
        await desk.send(alert(severity="warning"), alert("web2"), group="grows")
        await desk.enqueue(severity="info")
        await desk.enqueue(severity="critical")
        assert desk.paged() == ["ana", "eve", "ana", "eve", "ana"]


async def test_a_step_with_nobody_on_call_uses_up_no_time():
    # target/goalert#4548
    async with desk_with(schedules__primary=OFFICE) as desk:
        await desk.send()
        assert desk.pages() == [("09:00", "chi")]


async def test_a_policy_can_hold_an_alert_until_someone_starts_work():
    # grafana/oncall#4846
    async with desk_with(schedules__primary=OFFICE, policies__default__hold_for="primary") as desk:
        await desk.send()
        assert "Nobody is paged for this until Mon 04 Jan 2027 10:00 UTC" in desk.ops
        await desk.lab.advance("61m")
        assert desk.pages() == [("10:00", "eve")]


async def test_an_override_ends_a_hold():
    async with desk_with(schedules__primary=OFFICE, policies__default__hold_for="primary") as desk:
        await desk.send()
        await desk.command("eve", "/oncall override ben for 30m")
        assert desk.pages() == [("09:00", "ben")]


async def test_a_later_step_does_not_take_the_page_from_an_earlier_person(desk):
    # grafana/oncall#934
    await desk.send()
    await desk.lab.advance("20m")
    await desk.lab.direct("ana").click("ana", "Acknowledge")
    assert (await desk.incident()).owner == "ana"


async def test_with_nobody_at_all_the_fallback_room_is_told_at_once():
    steps = [{"to": "oncall:primary"}]
    async with desk_with(schedules__primary=OFFICE, policies__default__steps=steps) as desk:
        await desk.send()
        assert "nobody is left to page (there is nobody to ask)" in desk.fallback


async def test_with_no_room_the_people_of_the_policy_hear_that_nobody_answered():
    async with desk_with(room=None, policies__default__fallback_room=None) as desk:
        await desk.send()
        await desk.lab.advance("30m")
        assert desk.paged() == ["ana", "chi", "dee"]
        assert "Nobody has acknowledged" in desk.lab.direct("ben")


async def test_an_open_incident_keeps_its_policy_when_the_configuration_changes():
    oncall = table()
    async with desk_with(oncall=oncall) as desk:
        await desk.send()
        await desk.ops.click("ana", "Acknowledge")
        oncall["policies"]["default"]["steps"] = [{"to": "eve"}]
        oncall["snooze"] = ["5m"]
        del oncall["schedules"]
        await desk.lab.restart()
        await desk.lab.advance("70m")
        assert desk.pages() == [("09:00", "ana"), ("10:00", "chi"), ("10:10", "dee")]


async def test_other_words_for_severity_are_ranked_too():
    routes = [{"match": {"severity": ["low", "P4"]}, "policy": "low"}]
    async with desk_with(**BY_SEVERITY | {"services__checkout__routes": routes}) as desk:
        await desk.send(alert(severity="P4"), alert("web2", severity="P1"), group="mixed")
        await desk.send(alert(severity="low"))
        await desk.send(alert(severity="low"), alert("web2", severity="high"))
        assert desk.paged() == ["ana", "eve", "ana"]


async def test_an_alert_that_can_wait_does_not_hold_an_equal_one_that_cannot():
    async with desk_with(**HELD_IN_STAGING) as desk:
        await desk.send(alert(env="staging"), alert("web2"), group="mixed")
        await desk.send(alert(env="staging"))
        await desk.send(alert(env="staging"), alert("web2"))
        assert desk.paged() == ["ana", "ana"]


async def test_a_more_severe_alert_that_can_wait_takes_over_only_when_its_wait_ends():
    both = alert(severity="warning"), alert("web2", env="staging")
    async with desk_with(**HELD_IN_STAGING) as desk:
        await desk.send(both[0])
        await desk.send(*both)
        await desk.lab.advance("6m")
        await desk.ops.click("chi", "Acknowledge")
        await desk.lab.advance("55m")
        await desk.send(*both)
        assert desk.pages() == [("09:00", "ana"), ("09:05", "chi"), ("10:01", "eve")]


async def test_taking_a_hold_out_of_a_policy_pages_once_and_not_at_every_repeat():
    oncall = table(**HELD_IN_STAGING)
    async with desk_with(oncall=oncall) as desk:
        await desk.send(alert(env="staging"))
        oncall["policies"]["low"] = {"steps": [{"to": "eve"}]}
        await desk.lab.restart()
        for _ in range(3):
            await desk.lab.advance("2m")
            await desk.send(alert(env="staging"))
            await desk.ops.click("eve", "Acknowledge")
        assert desk.pages() == [("09:02", "eve")]


async def test_someone_who_pages_a_held_service_is_told_how_to_page_now():
    async with desk_with(**HELD_IN_STAGING, services__checkout__policy="low") as desk:
        reply = await desk.command("ana", "/page checkout It is down")
        assert reply.endswith("until Mon 04 Jan 2027 10:00 UTC. To page now: /oncall escalate 1")
        await desk.command("ana", "/oncall escalate 1")
        assert desk.pages() == [("09:00", "eve")]
