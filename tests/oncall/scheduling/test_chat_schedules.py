import re
from datetime import UTC, datetime, timedelta

from icalendar import Calendar

from robotlab.testing import Lab
from robotlab_oncall import bot
from tests.oncall.desk import desk_with, table

SUNDAY_NIGHT = datetime(2027, 1, 11, 7, tzinfo=UTC)


async def test_who_is_on_call_however_it_is_asked(desk):
    now = "primary: ana (by rotation) until Mon 11 Jan 2027 09:00 CET, then ben."
    for words in ("", "who", "who is on call?", "WHO Primary", "who is on-call for primary"):
        assert await desk.command("eve", f"/oncall {words}") == now
    for words in (
        "who at 2027-01-12 10:00",
        "who primary at 8d",
        "who primary 2027-01-12",
        "who is on call next Monday 17:00",
        "who 12 Jan",
    ):
        assert (await desk.command("eve", f"/oncall {words}")).startswith("primary: ben")
    assert "Did you mean 'primary'?" in await desk.command("eve", "/oncall who primry")


async def test_my_next_shifts(desk):
    assert (await desk.command("ana", "/oncall shifts")).splitlines()[:2] == [
        "primary: now to Mon 11 Jan 2027 09:00 CET (6d23h, by rotation)",
        "primary: Mon 18 Jan 2027 09:00 CET to Mon 25 Jan 2027 09:00 CET (7d, by rotation)",
    ]
    assert await desk.command("ana", "/oncall shifts eve") == "eve has no shift in the coming year."


async def test_an_override_from_chat_is_stored_and_pages_follow_it(desk):
    reply = await desk.command("ana", "/oncall override primary @Eve from 18:00 until 9am")
    assert "eve has primary from Mon 04 Jan 2027 18:00 CET to Tue 05 Jan 2027 09:00 CET" in reply
    assert "ana has put you on call" in desk.lab.direct("eve")
    await desk.lab.restart()
    await desk.lab.advance("8h")
    await desk.send()
    assert desk.pages() == [("17:00", "eve")]
    assert "Override 1: eve" in await desk.command("chi", "/oncall overrides")


async def test_an_override_for_tomorrows_working_day_leaves_that_night_to_the_rotation(desk):
    await desk.command("ana", "/oncall override eve from tomorrow 9:00 until tomorrow 17:00")
    assert "eve (by override)" in await desk.command("ana", "/oncall who at tomorrow 4pm")
    await desk.lab.advance("38h")
    await desk.send()
    assert desk.paged() == ["ana"]


async def test_the_latest_override_wins_until_it_is_removed(desk):
    await desk.command("ben", "/oncall override me for 1d")
    await desk.command("ben", "/oncall override eve for 2h")
    assert "eve (by override)" in await desk.command("ana", "/oncall")
    await desk.lab.advance("1m")
    assert (await desk.command("eve", "/oncall remove 2")).startswith("Removed.")
    assert "ben (by override)" in await desk.command("ana", "/oncall")
    assert "There is no override 2." in await desk.command("ben", "/oncall remove 2")


async def test_look_ups_are_private_and_changes_are_not(desk):
    for line in ("", "who", "action=who", "shifts", "overrides", "incidents", "incident 1"):
        assert (await desk.lab.command("ana", f"/oncall {line}")).reply
    assert await desk.lab.complete("ana", "oncall who", schedule="pr") == ["primary"]
    assert desk.lab.room("general").messages == []
    assert "Override 1" in await desk.lab.command("ana", "/oncall override primary ben for 2h")


async def test_a_bad_override_is_explained_and_changes_nothing(desk):
    mistakes = {
        ("eve", "me for 2h"): "Only the people in primary",
        ("ana", "ben"): "Missing period",
        ("ana", "for 2h"): "Write: /oncall override",
        ("ana", "bem for 2h"): "Did you mean 'ben'?",
        ("ana", "group:leads for 2h"): "one person",
        ("ana", "ben until whenever"): "cannot read",
        ("ana", "ben from 2027-02-01 until 2027-01-20"): "has passed",
        ("ana", "primry ben for 2h"): "Did you mean 'primary'?",
        ("ana", "ben next Friday 9-5"): 'or "from Fri 15 Jan 2027 09:00 until Fri 15 Jan',
        ("ana", "ben until 9999-12-31 23:59"): "Check the year",
        ("ana", "ben for 0m"): "must end after it starts",
    }
    for (by, text), reply in mistakes.items():
        assert reply in await desk.command(by, f"/oncall override {text}")
    assert "There is no" in await desk.command("ana", "/oncall overrides")


async def test_a_handover_is_told_once_with_what_is_open():
    async with desk_with(start=SUNDAY_NIGHT, schedules__primary__room="quiet") as desk:
        await desk.enqueue()
        await desk.lab.advance("59m")
        assert "You are" not in desk.lab.direct("ben")
        await desk.lab.advance("1m")
        await desk.lab.restart()
        await desk.lab.advance("1h")
        (notice,) = desk.lab.direct("ben").messages
        assert notice.text.startswith("You are on call. primary: ben (by rotation) until Mon 18")
        assert "Incident 1 (checkout, error): Disk full" in notice.text
        assert "You are off call" in desk.lab.direct("ana").last
        assert len(desk.lab.room("quiet").messages) == 1


async def test_a_handover_during_downtime_is_told_afterwards():
    async with desk_with(start=SUNDAY_NIGHT) as desk:
        await desk.lab.stop()
        await desk.lab.advance("3h")
        await desk.lab.start()
        assert "You are on call" in desk.lab.direct("ben")


async def test_notices_can_be_turned_off():
    async with desk_with(start=SUNDAY_NIGHT, schedules__primary__notices=False) as desk:
        await desk.lab.advance("2h")
        assert desk.lab.chat.messages == []


async def test_a_calendar_is_at_an_address_that_only_its_owner_is_told(desk):
    async def new_path():
        assert ".ics" not in await desk.command("ben", "/oncall calendar")
        return re.search(r"/oncall/calendar/\w+\.ics", desk.lab.direct("ben").last)[0]

    async def fetch(path):
        async with desk.session.get(desk.url + path) as response:
            return response.status, response.content_type, await response.read()

    old, path = await new_path(), await new_path()
    assert [m.place.channel for m in desk.lab.chat.messages if path in str(m)] == ["@ben"]
    assert (await fetch(old))[0] == (await fetch("/oncall/calendar/ben.ics"))[0] == 404

    await desk.command("ben", "/oncall override me for 2h")
    status, kind, body = await fetch(path)
    assert (status, kind) == (200, "text/calendar")
    events = Calendar.from_ical(body).events
    assert [(e.start, e.end - e.start) for e in events[:2]] == [
        (datetime(2027, 1, 4, 9, tzinfo=UTC), timedelta(hours=2)),
        (datetime(2027, 1, 11, 8, tzinfo=UTC), timedelta(days=7)),
    ]
    await desk.lab.advance("3h")
    later = Calendar.from_ical((await fetch(path))[2]).events
    assert [e.uid for e in later] == [e.uid for e in events]
    assert len({e.uid for e in events}) == 27


async def test_a_lone_person_is_on_call_until_an_override():
    async with desk_with(schedules__primary__rotation=["ana"]) as desk:
        assert await desk.command("ana", "/oncall who") == "primary: ana (by rotation)."
        await desk.command("ana", "/oncall override ben from 2027-03-01 09:00 for 2h")
        assert "until Mon 01 Mar 2027 09:00 CET, then ben" in await desk.command("ana", "/oncall")


async def test_anyone_may_change_a_schedule_if_anyone_is_a_responder():
    async with desk_with(responders="anyone") as desk:
        assert "eve has primary" in await desk.command("eve", "/oncall override me for 2h")


async def test_notices_and_replies_give_times_in_the_readers_zone():
    people = {"ana": {"timezone": "Asia/Tokyo"}, "ben": {"timezone": "America/New_York"}}
    config = {"oncall": {"schedules": table()["schedules"]}}
    async with Lab(bot, people=people, config=config) as lab:
        assert "until Mon 11 Jan 2027 17:00 JST" in (await lab.command("ana", "/oncall who")).reply
        await lab.command("ana", "/oncall override ben for 2h")
        assert "until Mon 04 Jan 2027 06:00 EST" in lab.direct("ben").last
        assert "until Mon 04 Jan 2027 20:00 JST" in lab.direct("ana").last


async def test_a_program_may_give_any_action_with_its_details_in_one_text(desk):
    async def oncall(action, details=""):
        run = await desk.lab.platform.start("oncall", by="ana", action=action, details=details)
        return str(await desk.lab.platform.wait(run.id, 30))

    assert "Override 1" in await oncall("Override", "primary ben for 2h")
    assert "Override 1" in await oncall("overrides", "please")
    assert "ben (by override)" in await oncall("who", "is on call for primary?")
    assert "Give the incident's number" in await oncall("ack")
