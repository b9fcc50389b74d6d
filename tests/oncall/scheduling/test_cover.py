from datetime import datetime

import pytest

from tests.oncall.desk import desk_with

TUESDAY = "from 5 Jan 10:00 to 5 Jan 18:00"


def three(**changes):
    return desk_with(**{"schedules__primary__rotation": ["ana", "ben", "chi"]} | changes)


async def who(desk, at):
    return (await desk.command("eve", f"/oncall who at {at}")).partition(" (")[0]


async def test_a_no_ends_nothing_and_a_yes_writes_the_override_after_a_restart():
    async with three() as desk:
        reply = await desk.command("ana", f"/oncall cover {TUESDAY}: dentist")
        assert "I have asked ben, chi" in reply
        assert "They say: dentist" in desk.lab.direct("chi")
        assert "10:00 CET to Tue 05 Jan 2027 18:00 CET" in desk.lab.direct("chi")
        await desk.lab.direct("ben").say("ben", "no")
        await desk.lab.restart()
        assert "Waiting for chi." in await desk.command("eve", "/oncall cover")
        assert not desk.lab.room("general").messages
        await desk.lab.direct("chi").click("chi", "Yes")
        assert "chi has taken it" in desk.lab.direct("ana").last
        times = ("5 Jan 09:59", "5 Jan 10:00", "5 Jan 18:00")
        assert [await who(desk, at) for at in times] == [
            f"primary: {p}" for p in ("ana", "chi", "ana")
        ]


async def test_of_two_who_accept_at_once_one_gets_it_and_the_other_is_told(database):
    async with three() as desk:
        await desk.command("ana", f"/oncall cover {TUESDAY}")
        await desk.lab.direct("ben").click("ben", "Yes", settle=False)
        refusal = await desk.lab.direct("chi").click("chi", "Yes")
        listed = await desk.command("eve", "/oncall overrides")
        assert listed.count("Override") == 1
        told = f"{refusal} {desk.lab.direct('chi' if 'ben has' in listed else 'ben')}"
        assert "Nothing has changed" in told or "has taken it" in told


async def test_only_the_requesters_own_shifts_and_place_change_hands():
    async with three(schedules__primary__rotation=[["ana", "dee"], "ben", "chi"]) as desk:
        reply = await desk.command("ana", "/oncall cover from 10 Jan 09:00 to 26 Jan 09:00")
        assert "I have asked ben, chi," in reply
        await desk.command("ben", "/oncall override eve from 25 Jan 20:00 to 25 Jan 22:00")
        await desk.command("chi", "/oncall cover take 1")
        expected = {
            "10 Jan 12:00": "chi, dee",
            "12 Jan 12:00": "ben",
            "25 Jan 12:00": "chi, dee",
            "25 Jan 21:00": "eve",
            "26 Jan 12:00": "ana, dee",
        }
        assert {at: (await who(desk, at)).removeprefix("primary: ") for at in expected} == expected
        assert not any(message.buttons for message in desk.lab.direct("ben").messages)


async def test_the_requester_hears_when_all_say_no_and_when_time_runs_out():
    async with three() as desk:
        await desk.command("ben", "/oncall cover next ask chi")
        assert "Mon 11 Jan 2027 09:00 CET to Mon 18 Jan" in desk.lab.direct("chi")
        await desk.lab.direct("chi").click("chi", "No")
        assert "nobody has taken it (chi said no)" in desk.lab.direct("ben").last
        await desk.command("ana", "/oncall cover for 1d")
        await desk.lab.advance("2h")
        assert "nobody has taken it (nobody answered)" in desk.lab.direct("ana").last
        assert "no current or coming" in await desk.command("eve", "/oncall overrides")


async def test_the_requester_hears_before_the_shift_even_if_someone_is_offline():
    async with three() as desk:
        await desk.lab.command("chi", "/robotlab offline")
        await desk.command("ana", "/oncall cover from 4 Jan 14:00 to 4 Jan 18:00")
        assert "Open until Mon 04 Jan 2027 12:00 UTC" in desk.lab.direct("ben")
        await desk.lab.advance("3h")
        assert "nobody has taken it" in desk.lab.direct("ana").last


async def test_a_withdrawn_request_closes_its_questions():
    async with three() as desk:
        await desk.command("ana", f"/oncall cover {TUESDAY}")
        assert "Only the people in primary" in await desk.command("eve", "/oncall cover withdraw 1")
        assert "Only the people in primary" in await desk.command("eve", "/oncall cover take 1")
        assert "asked already" in await desk.command("ana", "/oncall cover for 2d")
        await desk.command("ana", "/oncall cover withdraw 1")
        assert "ana has withdrawn it" in desk.lab.direct("ben")
        assert not any(message.buttons for message in desk.lab.chat.messages)
        assert "is not open" in await desk.command("ben", "/oncall cover take 1")
        assert "no shift then" in await desk.command("ben", f"/oncall cover {TUESDAY}")


async def test_cover_can_be_passed_on_and_whoever_loses_it_is_told():
    async with three() as desk:
        await desk.command("ana", f"/oncall cover {TUESDAY}")
        await desk.command("ben", "/oncall cover take 1")
        await desk.command("ben", "/oncall cover next")
        await desk.command("chi", "/oncall cover take 2")
        assert await who(desk, "5 Jan 12:00") == "primary: chi"
        await desk.command("chi", "/oncall remove 2")
        assert "You have lost your cover" in desk.lab.direct("ben").last
        assert await who(desk, "5 Jan 12:00") == "primary: ben"


async def test_an_override_in_the_configuration_can_replace_one_person_too():
    times = {"start": datetime(2027, 1, 5), "end": datetime(2027, 1, 6)}
    async with three(
        schedules__primary__rotation=[["ana", "dee"]],
        schedules__primary__overrides=[{"person": "chi", "in_place_of": "Dee", **times}],
    ) as desk:
        assert await who(desk, "5 Jan 12:00") == "primary: ana, chi"


@pytest.mark.parametrize(
    ("typed", "hours", "shown"),
    [
        ("Saturday", "00:00-24:00", "Sat 09 Jan 2027 00:00 CET to Sun 10 Jan 2027 00:00 CET"),
        ("today", "00:00-24:00", "Mon 04 Jan 2027 10:00 CET to Tue 05 Jan 2027 00:00 CET"),
        ("on 2027-01-09", "22:00-06:00", "Sat 09 Jan 2027 22:00 CET to Sun 10 Jan 2027 06:00 CET"),
    ],
)
async def test_a_day_alone_is_that_day_or_the_night_that_begins_on_it(typed, hours, shown):
    async with three(schedules__primary__hours=hours) as desk:
        assert f"primary: {shown}." in await desk.command("ana", f"/oncall cover {typed}")


async def test_asking_someone_who_shares_the_shift_says_why_that_is_no_cover():
    async with three(schedules__primary__rotation=[["ana", "ben"], "chi"]) as desk:
        reply = await desk.command("ana", f"/oncall cover {TUESDAY} ask ben")
        assert "since primary has ben on call then. Name someone else" in reply


async def test_a_request_that_one_of_two_schedules_refuses_says_that_nobody_was_asked():
    solo = {"timezone": "UTC", "rotation": ["ana"], "start": "2027-01-01T00:00"}
    async with three(schedules__solo=solo) as desk:
        reply = await desk.command("ana", "/oncall cover Tuesday")
        assert "Nobody has been asked" in reply and "/oncall cover SCHEDULE Tuesday" in reply
        assert "Can you cover" not in desk.lab.direct("ben")
        assert "I have asked ben, chi" in await desk.command("ana", "/oncall cover primary Tuesday")
