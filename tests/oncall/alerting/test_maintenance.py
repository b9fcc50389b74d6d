from datetime import datetime

import pytest

from robotlab import ConfigError
from robotlab.services.views.audit import audit_trail
from tests.oncall.desk import alert, desk_with, table

TONIGHT = {
    "services": "Checkout",
    "timezone": "Europe/Berlin",
    "start": datetime(2027, 1, 4, 10),
    "end": datetime(2027, 1, 4, 11),
}


async def audited(desk):
    lines, _ = await desk.lab.platform.database.read(lambda uow: audit_trail(uow, (0, 0)))
    return [(one["action"], one["by"]) for one in lines if "maintenance" in one["action"]]


async def test_what_still_fires_pages_when_the_window_ends_though_it_is_never_repeated():
    async with desk_with(services__checkout__stale_after="30m") as desk:
        reply = await desk.command("ben", "/oncall maintenance checkout until 11:00: new disks")
        assert "to Mon 04 Jan 2027 11:00 CET, by ben: new disks" in reply
        await desk.send()
        await desk.send(group="other")
        await desk.send(alert(status="resolved"), group="other")
        await desk.lab.restart()
        await desk.lab.advance("59m")
        assert "until Mon 04 Jan 2027 10:00 UTC, when maintenance 1 ends" in desk.ops
        assert (await desk.open_numbers(), desk.pages()) == ([1], [])
        await desk.lab.advance("2m")
        assert desk.pages() == [("10:00", "ana")]
        assert "no current or coming" in await desk.command("eve", "/oncall maintenance")
        assert not desk.lab.room("general").messages


async def test_ending_early_pages_at_once_unless_another_window_holds_it(desk):
    await desk.command("ben", "/oncall maintenance checkout for 2h")
    await desk.command("chi", "/oncall maintenance checkout for 1h")
    await desk.enqueue()
    assert "Give the number" in await desk.command("ana", "/oncall maintenance end checkout")
    await desk.command("ana", "/oncall maintenance end 1")
    assert desk.pages() == []
    await desk.command("ana", "/oncall maintenance end checkout")
    assert desk.pages() == [("09:00", "ana")]
    added, ended = "maintenance added", "maintenance ended"
    assert await audited(desk) == [(added, "ben"), (added, "chi"), (ended, "ana"), (ended, "ana")]


async def test_a_persons_page_another_service_and_an_earlier_alert_are_not_held():
    async with desk_with(services__search={"policy": "default"}) as desk:
        await desk.command("ben", "/oncall maintenance search for 2h")
        await desk.send()
        reply = await desk.command("ben", "/oncall maintenance search, checkout for 2h")
        assert "go on until someone answers: incident 1" in reply
        await desk.command("eve", "/page checkout It is really down")
        assert desk.paged() == ["ana", "ana"]


async def test_an_acknowledgement_that_expires_in_a_window_pages_only_after_it(desk):
    await desk.send()
    await desk.ops.click("ana", "Acknowledge")
    await desk.command("ana", "/oncall maintenance checkout from 10:30 to 11:30")
    await desk.lab.advance("91m")
    assert desk.pages() == [("09:00", "ana"), ("10:30", "ana")]


async def test_mistakes_and_outsiders_silence_nothing(desk):
    for by, typed, reply in [
        ("eve", "checkout for 2h", "Only the people whom checkout may page"),
        ("ana", "chekout for 2h", "Did you mean"),
        ("ana", "checkout for 20w", "within 31 days"),
        ("ana", "checkout for 2h new disks", "[: reason]"),
        ("ana", "checkout", "Write: /oncall maintenance"),
        ("ana", "end 7", "no maintenance 7"),
    ]:
        assert reply in await desk.command(by, f"/oncall maintenance {typed}")
    assert await audited(desk) == []


async def test_a_configured_window_that_was_ended_stays_ended():
    async with desk_with(maintenance=[TONIGHT]) as desk:
        await desk.send()
        assert "by the configuration" in await desk.command("eve", "/oncall maintenance")
        assert "Only the people" in await desk.command("eve", "/oncall maintenance end 1")
        assert desk.paged() == []
        await desk.command("ana", "/oncall maintenance end 1")
        await desk.lab.restart()
        await desk.send(group="other")
        assert desk.paged() == ["ana", "ana"]


async def test_a_window_that_leaves_the_configuration_lets_its_alerts_page():
    oncall = table(maintenance=[TONIGHT])
    async with desk_with(oncall=oncall) as desk:
        await desk.send()
        del oncall["maintenance"]
        await desk.lab.restart()
        assert desk.paged() == ["ana"]
        assert await audited(desk) == [("maintenance added", None), ("maintenance ended", None)]


async def test_a_configured_window_must_say_its_zone():
    window = {key: value for key, value in TONIGHT.items() if key != "timezone"}
    with pytest.raises(ConfigError, match="give its `timezone`"):
        async with desk_with(maintenance=[window]):
            pass
