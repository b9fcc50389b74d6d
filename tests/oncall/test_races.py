"""An answer and something else, both stored before the incident's run takes its turn."""

from functools import partial

from robotlab import StoreError
from robotlab_oncall import bot, incidents
from tests.oncall.desk import alert


async def click_on_a_busy_server(desk, label):
    desk.lab.platform.database.coordinator.takes_runs = False
    await desk.ops.click("ana", label)


async def test_a_repeat_does_not_undo_an_acknowledgement(desk):
    await desk.send()
    await desk.lab.advance("2h")
    await click_on_a_busy_server(desk, "Acknowledge")
    await desk.send()
    await desk.lab.restart()
    assert (await desk.status(), desk.paged()) == ("acknowledged", ["ana", "chi", "dee"])


async def test_the_senders_acknowledgement_does_not_undo_a_resolution(desk):
    await desk.enqueue()
    await click_on_a_busy_server(desk, "Resolve")
    await desk.enqueue("acknowledge")
    await desk.lab.restart()
    assert (await desk.incident()).resolved_by == "ana"


async def test_an_acknowledgement_just_before_the_resolution_is_in_the_record(desk):
    await desk.send()
    await desk.lab.advance("2m")
    await click_on_a_busy_server(desk, "Acknowledge")
    await desk.send(alert(status="resolved"))
    await desk.lab.restart()
    incident = await desk.incident()
    assert incident.times == "Time to acknowledge: 2m. Time to resolve: 2m."
    assert incident.status == "resolved"


async def test_a_later_decision_by_a_person_stands(desk):
    def escalate(tx):
        incidents.escalate(tx, incidents.load(tx, 1), "ben")

    await desk.send()
    await click_on_a_busy_server(desk, "Acknowledge")
    await bot.transaction(escalate)
    await desk.lab.restart()
    assert (await desk.status(), desk.paged()) == ("paging", ["ana", "chi"])
    assert "ana chose Acknowledge, but a later change" in desk.ops and "Answered" not in desk.ops


async def test_a_database_that_fails_for_a_moment_loses_no_page(desk, monkeypatch):
    failures = [StoreError("The disk is full.")]

    def failing_once(work, *arguments):
        if failures:
            raise failures.pop()
        return work(*arguments)

    monkeypatch.setattr(incidents, "responders", partial(failing_once, incidents.responders))
    await desk.enqueue()
    await desk.lab.advance("10s")
    assert (failures, desk.paged()) == ([], ["ana"])
