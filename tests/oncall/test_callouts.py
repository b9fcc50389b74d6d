import pytest

from robotlab.errors import Held
from robotlab.replay.run_scope import RunScope
from robotlab.services.recovery import holds
from robotlab.services.recovery.holds import Hold
from robotlab.store.records import Run
from tests.cli.project import Project
from tests.oncall.desk import alert, desk_with
from tests.rows import rows

PHONE_KEY = "p" * 32


def calling(receiver, *steps, **callout):
    steps = steps or [{"to": ["oncall:primary", "callout:phone"]}]
    return desk_with(
        callouts__phone={"url": receiver.url, **callout},
        policies__default={"steps": list(steps), "repeat": 1},
    )


async def test_a_webhook_hears_of_the_page_of_each_pass_and_of_the_answer(receiver):
    async with calling(receiver, token="open-sesame") as desk:
        await desk.send()
        await desk.lab.advance("5m")
        await desk.ops.click("ana", "Acknowledge")
    assert [body["event"] for body in receiver.bodies] == ["page", "page", "closed"]
    assert len({body["id"] for body in receiver.bodies}) == 1
    first, _, last = receiver.bodies
    assert "SlowPayments" in first["text"] and "instance=web1" in first["detail"]
    assert last["status"] == "Answered by ana: Acknowledge"
    assert receiver.requests[0][0].headers["Authorization"] == "Bearer open-sesame"


async def test_an_events_service_is_triggered_and_then_resolved(receiver):
    async with calling(receiver, routing_key=PHONE_KEY) as desk:
        await desk.send()
        await desk.send(alert(status="resolved"))
    trigger, resolve = receiver.bodies
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"]
    assert trigger["routing_key"] == PHONE_KEY
    assert trigger["payload"]["summary"].startswith("Incident 1 (checkout, critical)")
    assert (trigger["payload"]["source"], trigger["payload"]["severity"]) == (
        "RobotLab",
        "critical",
    )


async def test_a_call_that_nobody_answers_is_left_ringing(receiver):
    async with calling(receiver, routing_key=PHONE_KEY) as desk:
        await desk.send()
        await desk.lab.advance("20m")
        assert await desk.status() == "unanswered"
    assert [body["event_action"] for body in receiver.bodies] == ["trigger", "trigger"]


@pytest.mark.parametrize("status", [429, 503])
async def test_a_call_is_retried_even_after_a_restart(receiver, status):
    receiver.statuses = [status]
    async with calling(receiver) as desk:
        await desk.send()
        assert desk.paged() == ["ana"]
        await desk.lab.restart()
        await desk.lab.advance("1m")
    assert len(receiver.bodies) == 2 and receiver.bodies[0] == receiver.bodies[1]


@pytest.mark.parametrize("status", [302, 400])
async def test_a_refused_call_brings_the_next_step_at_once(receiver, status, caplog):
    receiver.statuses = [status]
    async with calling(receiver, {"to": "callout:phone"}, {"to": "chi"}) as desk:
        await desk.send()
        assert desk.pages() == [("09:00", "chi")]
        timeline = await desk.command("chi", "/oncall incident 1")
    assert f"The call-out phone answered {status}" in timeline
    assert "url-secret" not in timeline + caplog.text


async def test_the_heartbeat_beats_only_while_the_platform_runs(receiver, caplog):
    # Alertmanager is no queue, so a whole alert can be lost in an outage that nobody notices.
    receiver.statuses = [500]
    async with desk_with(heartbeat={"url": receiver.url, "every": "1m"}) as desk:
        await desk.lab.advance("3m")
        assert len(receiver.requests) == 4
        await desk.lab.stop()
        await desk.lab.advance("10m")
        assert len(receiver.requests) == 4
        await desk.lab.start()
        assert len(receiver.requests) == 5
    assert "The heartbeat got 500" in caplog.text and "url-secret" not in caplog.text


async def test_a_chat_sends_no_heartbeat_in_a_dead_servers_place(receiver, tmp_path):
    project = Project(tmp_path)
    project.configure(f'[oncall.heartbeat]\nurl = "{receiver.url}"', bots=["robotlab_oncall"])
    try:
        chat = await project.start("chat", "--as", "ana")
        chat.type("/oncall incidents")
        await chat.wait_for("(?i)no .*incident")
        chat.keyboard.close()
        assert await chat.end() == 0
    finally:
        await project.close()
    assert receiver.requests == []


@pytest.mark.parametrize("end", ["answer", "resolution"])
async def test_a_call_that_was_left_ringing_ends_with_the_incident(receiver, end):
    async with calling(receiver, routing_key=PHONE_KEY) as desk:
        await desk.send()
        await desk.lab.advance("20m")
        receiver.statuses = [503]
        if end == "answer":
            await desk.ops.click("ana", "Acknowledge")
        await desk.send(alert(status="resolved"))
        await desk.lab.restart()
        await desk.lab.advance("5m")
    assert [body["event_action"] for body in receiver.bodies[2:]] == ["resolve", "resolve"]
    assert len({body["dedup_key"] for body in receiver.bodies}) == 1


async def test_a_failed_call_is_not_made_again_after_the_resolution(receiver):
    async with calling(receiver) as desk:
        await desk.send()
        receiver.statuses = [503]
        await desk.lab.advance("5m")
        await desk.send(alert(status="resolved"))
        await desk.lab.advance("5m")
    assert receiver.bodies[-1]["event"] == "closed"


def still_ringing(receiver):
    last = {body["id"]: body["event"] for body in receiver.bodies}
    return [call for call, event in last.items() if event == "page"]


async def test_unanswered_calls_do_not_pile_up(receiver):
    async with calling(receiver) as desk:
        for _ in range(3):
            await desk.send()
            await desk.lab.advance("2h")
        assert len({body["id"] for body in receiver.bodies}) == 3
        assert len(still_ringing(receiver)) == 1
        await desk.command("ana", "/oncall snooze 1")
        assert still_ringing(receiver) == []


async def test_a_call_whose_reply_was_lost_is_ended_too(receiver):
    receiver.statuses = [None]
    async with calling(receiver) as desk:
        await desk.send()
        await desk.ops.click("ana", "Acknowledge")
        await desk.lab.advance("1m")
    assert [body["event"] for body in receiver.bodies] == ["page", "closed"]
    assert still_ringing(receiver) == []


async def test_a_call_that_gets_through_only_after_the_resolution_is_ended(receiver):
    receiver.statuses = [None] * 1000
    async with calling(receiver) as desk:
        await desk.send()
        await desk.lab.advance("11m")
        await desk.send(alert(status="resolved"))
        receiver.statuses = []
        await desk.lab.advance("6m")
    assert receiver.bodies and still_ringing(receiver) == []


@pytest.mark.parametrize("answers_first", [False, True])
async def test_an_answer_ends_the_call_though_the_incidents_run_is_held(
    receiver, monkeypatch, answers_first
):
    def hold(*_, **__):
        raise Held("it cannot go on")

    async with calling(receiver) as desk:
        await desk.send()
        with monkeypatch.context() as patch:
            patch.setattr(RunScope, "run_pass", hold)
            if not answers_first:
                await desk.lab.platform.database.commit(
                    lambda uow: holds.hold(uow, rows(uow.tx, Run, status="waiting")[0], Hold("why"))
                )
            await desk.ops.click("ana", "Acknowledge")
        assert await desk.lab.platform.runs(status="held")
        assert [body["event"] for body in receiver.bodies] == ["page", "closed"]
        assert "takes effect only when the run goes on" in desk.ops
        await desk.lab.restart()
        assert await desk.status() == "acknowledged"
