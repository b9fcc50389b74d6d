import pytest

from robotlab import Bot, Context
from robotlab.testing import ScriptedModel
from robotlab_oncall import bot, incidents, paging
from tests.oncall.desk import alert, desk_with


@pytest.mark.parametrize(
    "typed", ["ack", "ACK!", "Acknowledge", "on it", "ack, looking into it", "👀", "ok"]
)
async def test_a_word_acknowledges(desk, typed):
    await desk.send()
    await desk.lab.direct("ana").say("ana", typed)
    assert await desk.status() == "acknowledged"


async def test_talk_in_the_thread_decides_nothing(desk):
    await desk.send()
    for talk in ("not resolved yet", "ok", "who can ack this?", "resolve it after lunch"):
        await desk.ops.say("chi", talk)
    assert await desk.status() == "paging"


async def test_talk_after_the_acknowledgement_takes_nothing_over_and_gets_no_hint(desk):
    await desk.send()
    await desk.ops.say("ana", "I'm on it")
    told = len(desk.lab.direct("ana").messages)
    for person, talk in [("ana", "looking into the disk"), ("chi", "👍"), ("chi", "looking")]:
        await desk.ops.say(person, talk)
        assert desk.ops.last == f"{person}: {talk}"
    assert len(desk.lab.direct("ana").messages) == told


async def test_the_owner_resolves_by_a_word_and_the_times_are_told(desk):
    await desk.send()
    await desk.lab.advance("3m")
    await desk.lab.direct("ana").say("ana", "ack")
    await desk.lab.advance("20m")
    await desk.lab.direct("ana").say("ana", "resolved")
    assert desk.ops.last == (
        "Incident 1 is resolved by ana. Time to acknowledge: 3m. Time to resolve: 23m."
    )
    assert [run.status for run in await desk.lab.platform.runs()] == ["done"]
    assert len(desk.threads()) == 1


async def test_a_snooze_ends_with_a_page():
    async with desk_with(snooze=["30m", "4h"]) as desk:
        await desk.send()
        await desk.ops.say("ana", "snooze")
        await desk.lab.advance("31m")
        await desk.ops.say("ana", "snooze 4h")
        await desk.lab.advance("4h")
        assert desk.pages() == [("09:00", "ana"), ("09:30", "ana"), ("13:31", "ana")]


async def test_escalating_pages_the_next_step_now_and_goes_round_at_the_end(desk):
    await desk.send()
    await desk.lab.advance("1m")
    await desk.ops.click("ana", "Escalate")
    await desk.lab.advance("11m")
    await desk.ops.click("dee", "Escalate")
    assert desk.pages() == [("09:00", "ana"), ("09:01", "chi"), ("09:11", "dee"), ("09:12", "ana")]


async def test_escalating_after_an_acknowledgement_goes_on_from_the_step_reached(desk):
    await desk.send()
    await desk.lab.advance("6m")
    await desk.ops.click("chi", "Acknowledge")
    await desk.ops.click("chi", "Escalate")
    assert desk.paged() == ["ana", "chi", "dee"]


async def test_acknowledging_again_takes_over_and_renews(desk):
    await desk.send()
    await desk.ops.click("ana", "Acknowledge")
    await desk.lab.advance("50m")
    await desk.ops.click("ben", "Acknowledge")
    await desk.lab.advance("1h")
    assert desk.pages() == [("09:00", "ana"), ("10:50", "ana")]
    assert "the acknowledgement by ben has expired" in desk.ops.last


async def test_an_owner_who_cannot_be_reached_keeps_the_acknowledgement():
    async with desk_with(room=None) as desk:
        await desk.send()
        desk.lab.chat.unreachable.add("ana")
        await desk.lab.direct("ana").click("ana", "Acknowledge")
        await desk.lab.advance("59m")
        assert await desk.status() == "acknowledged"
        await desk.lab.advance("1m")
        assert desk.pages() == [("09:00", "ana"), ("10:00", "chi")]


async def test_someone_outside_the_policy_may_take_only_what_nobody_has(desk):
    await desk.send()
    assert "not for you" in await desk.ops.click("eve", "Resolve")
    assert "people in its policy" in await desk.command("eve", "/oncall resolve 1")
    await desk.lab.advance("30m")
    assert await desk.command("eve", "/oncall ack 1") == "Incident 1 is now acknowledged."
    await desk.ops.click("eve", "Resolve")
    assert (await desk.incident()).resolved_by == "eve"


async def test_responders_may_act_on_anything():
    async with desk_with(responders="eve") as desk:
        await desk.send()
        assert await desk.ops.click("eve", "Acknowledge") is None
        assert await desk.status() == "acknowledged"


async def test_commands_act_on_an_incident_from_anywhere(desk):
    await desk.send()
    await desk.lab.advance("6m")
    assert await desk.command("ana", "/oncall escalate #1") == "Incident 1 is now paging."
    assert await desk.command("ana", "/oncall snooze 1 for 90m") == "Incident 1 is now snoozed."
    assert "[snoozed by ana, open for 6m]" in await desk.command("eve", "/oncall incidents")
    await desk.lab.advance("90m")
    assert desk.pages() == [("09:00", "ana"), ("09:05", "chi"), ("09:06", "dee"), ("10:36", "ana")]
    await desk.command("ana", "/oncall Resolve 1")
    assert await desk.command("ana", "/oncall ack 1") == "Incident 1 is resolved already."
    assert await desk.command("eve", "/oncall incidents") == "No incident is open."


async def test_mistakes_in_commands_are_explained(desk):
    await desk.send()
    mistakes = {
        "/oncall resolv 1": "Did you mean 'resolve'?",
        "/oncall ack": "Missing number",
        "/oncall ack it": "Give the incident's number",
        "/oncall ack 7": "There is no incident 7",
        "/oncall snooze 1 30": "with a unit",
        "/oncall snooze 1 soon": "not a duration",
        "/page chekout help": "Did you mean 'checkout'?",
        "/page anyone help": "is no service, schedule, group or person",
        "/page checkout": "Missing text",
    }
    for line, reply in mistakes.items():
        assert reply in await desk.command("ana", line)
    assert await desk.status() == "paging"


async def test_the_timeline_says_who_was_paged_and_how_long_it_took(desk):
    await desk.send()
    await desk.lab.advance("7m")
    await desk.ops.click("chi", "Acknowledge")
    await desk.lab.advance("3m")
    await desk.send(alert(status="resolved"))
    lines = (await desk.command("eve", "/oncall incident 1")).splitlines()
    assert lines[1] == "Time to acknowledge: 7m. Time to resolve: 10m."
    assert [line.removeprefix("Mon 04 Jan 2027 ") for line in lines[3:-1]] == [
        "09:00 UTC  Opened by alertmanager, with the policy default.",
        "09:00 UTC  Paging ana.",
        "09:05 UTC  Escalated to chi.",
        "09:07 UTC  Acknowledged by chi, for 1h.",
    ]


@pytest.mark.parametrize(
    ("target", "paged"),
    [("Checkout:", ["ana"]), ("primary", ["ana"]), ("leads", ["chi", "dee"]), ("@Ben", ["ben"])],
)
async def test_page_reaches_a_service_a_schedule_a_group_or_a_person(desk, target, paged):
    reply = await desk.command("eve", f"/page {target} The site's down")
    assert reply == "Opened incident 1, in the room ops."
    assert sorted(desk.paged()) == paged
    assert "The site's down\nFrom eve." in desk.lab.direct(paged[0])
    await desk.ops.click("eve", "Resolve")
    assert await desk.status() == "resolved"


async def test_a_sample_alert_pages_for_real(desk):
    assert "incident 1" in await desk.command("eve", "/oncall test")
    assert "TestAlert" in desk.lab.direct("ana")


async def test_a_sample_alert_asks_which_of_several_services():
    async with desk_with(services__search={"policy": "default"}) as desk:
        said = await desk.command("eve", "/oncall test")
        assert said == "Name the service. Known: checkout, search."


async def test_cancelling_the_run_closes_the_incident(desk):
    await desk.send()
    await desk.lab.platform.cancel((await desk.incident()).runs[0])
    await desk.lab.settle()
    assert "its run was cancelled" in desk.ops
    assert await desk.open_numbers() == []


async def test_a_long_incident_goes_on_in_new_runs_in_one_thread(desk, monkeypatch):
    monkeypatch.setattr(paging, "QUESTIONS_PER_RUN", 3)
    await desk.enqueue()
    for _ in range(4):
        await desk.ops.click("ana", "Acknowledge")
        await desk.lab.advance("1h")
    assert desk.paged() == ["ana"] * 5
    assert (len((await desk.incident()).runs), len(desk.threads())) == (3, 1)
    await desk.enqueue("resolve")
    assert {run.status for run in await desk.lab.platform.runs()} == {"done"}


async def test_a_resolution_that_comes_before_the_page_pages_nobody(desk):
    def open_and_resolve(tx):
        policy = bot.settings.policies["default"]
        details = {"service": "checkout", "source": "chat", "policy_name": "default"}
        incident = incidents.new(tx, title="Blip", room="ops", policy=policy, **details)
        incidents.begin(tx, incident)
        incidents.resolve(tx, incident, "ana")

    await bot.transaction(open_and_resolve)
    await desk.lab.settle()
    assert desk.paged() == []
    assert [run.status for run in await desk.lab.platform.runs()] == ["done"]


async def test_a_new_alert_that_races_a_resolve_is_not_lost(desk):
    await desk.send()
    await desk.ops.click("ana", "Acknowledge")
    # As on a busy server: both are stored before the incident's run takes its turn.
    desk.lab.platform.database.coordinator.takes_runs = False
    await desk.ops.click("ana", "Resolve")
    await desk.send(alert(), alert("web2"))
    await desk.lab.restart()
    assert (await desk.status(), desk.paged()) == ("paging", ["ana", "ana"])


async def test_any_bot_can_ask_whoever_is_on_call():
    other = Bot("other")

    @other.command()
    async def drop(ctx: Context):
        return (await ctx.approve("Drop the slot?", to="oncall:primary")).status

    async with desk_with(other) as desk:
        thread = await desk.lab.command("eve", "/drop")
        assert "not for you" in await thread.click("ben", "Approve")
        await thread.click("ana", "Approve")
        assert thread.last == "approved"


async def test_a_robots_summary_joins_the_thread_and_answers_nothing():
    model = ScriptedModel("resolve")
    async with desk_with(model=model, summary={"model": "scripted"}) as desk:
        await desk.send()
        assert "A robot's summary, which may be wrong:\nresolve" in desk.ops
        assert "instance=web1" in model.requests[0].text
        assert (await desk.status(), len(desk.threads())) == ("paging", 1)


async def test_a_failing_model_costs_only_the_summary_and_a_storm_gets_few():
    model = ScriptedModel(default=ScriptedModel.error(400))
    async with desk_with(model=model, summary={"model": "scripted"}) as desk:
        for group in "abcdefghijk":
            await desk.send(group=group, settle=group == "k")
        assert (desk.paged(), len(model.requests)) == (["ana"] * 11, 10)
        assert "summary" not in desk.ops


async def test_someone_whose_override_has_ended_can_still_act_on_their_page(desk):
    await desk.command("ana", "/oncall override eve for 2m")
    await desk.send()
    await desk.lab.advance("3m")
    assert await desk.command("eve", "/oncall ack 1") == "Incident 1 is now acknowledged."


async def test_a_stand_in_who_was_paged_can_act_by_command_too(desk):
    await desk.command("ana", "/robotlab away stand-in eve")
    await desk.send()
    assert sorted(desk.paged()) == ["ana", "eve"]
    assert await desk.command("eve", "/oncall ack 1") == "Incident 1 is now acknowledged."
