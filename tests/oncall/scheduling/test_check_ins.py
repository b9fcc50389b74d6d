from datetime import UTC, datetime

from tests.oncall.desk import desk_with, table

#: Ben takes over at 15:00 in Berlin, which is 14:00 UTC. The clock starts at 09:00 UTC.
AFTERNOON = {
    "schedules__primary__start": datetime(2026, 12, 28, 15),
    "schedules__primary__check_in": "4h",
}


def asked(desk):
    return [
        (f"{datetime.fromtimestamp(m.at, UTC):%a %H:%M}", m.place.channel[1:])
        for m in desk.lab.chat.messages
        if m.text.startswith("Check-in")
    ]


async def test_the_next_person_is_paged_once_with_the_open_incidents():
    async with desk_with(**AFTERNOON) as desk:
        await desk.send()
        await desk.ops.click("ana", "Snooze 1h")
        await desk.lab.advance("61m")
        await desk.lab.restart()
        assert "SlowPayments" in desk.lab.direct("ben").last
        await desk.lab.direct("ben").click("ben", "Acknowledge")
        await desk.lab.advance("5h")
        assert asked(desk) == [("Mon 10:00", "ben")]
        assert "check-in" not in desk.ops


async def test_the_team_hears_of_silence_in_time_and_of_a_late_answer():
    async with desk_with(**AFTERNOON) as desk:
        await desk.lab.advance("90m")
        assert "ben is on call for primary from Mon 04 Jan 2027 15:00 CET" in desk.ops.last
        assert "did not answer their check-in within 30m" in desk.ops.last
        await desk.lab.direct("ben").say("ben", "ready")
        assert "ben has now checked in" in desk.ops.last


async def test_the_notice_of_someone_who_cannot_has_the_command_that_takes_the_shift():
    async with desk_with(**AFTERNOON) as desk:
        await desk.lab.advance("1h")
        await desk.lab.direct("ben").click("ben", "I need cover")
        reply = await desk.command("chi", desk.ops.last.partition("To take the shift: ")[2])
        assert "from Mon 04 Jan 2027 15:00 CET to Mon 11 Jan 2027 15:00 CET" in reply
        assert asked(desk) == [("Mon 10:00", "ben")]


async def test_for_a_shift_at_night_it_is_asked_the_evening_before():
    night = AFTERNOON | {"schedules__primary__start": datetime(2026, 12, 29, 6)}
    async with desk_with(start=datetime(2027, 1, 4, 19, tzinfo=UTC), **night) as desk:
        await desk.lab.advance("1h")
        assert asked(desk) == [("Mon 19:30", "ben")]


async def test_one_that_was_missed_in_downtime_waits_for_the_morning():
    async with desk_with(
        start=datetime(2027, 1, 4, 4, tzinfo=UTC),
        **AFTERNOON | {"schedules__primary__start": datetime(2026, 12, 28, 10)},
    ) as desk:
        await desk.lab.advance("3h")
        assert asked(desk) == [("Mon 07:00", "ben")]


async def test_a_late_override_moves_the_question_and_raises_no_false_alarm():
    async with desk_with(**AFTERNOON) as desk:
        await desk.lab.advance("70m")
        await desk.command("ana", "/oncall override chi from 15:00 for 3d")
        assert asked(desk) == [("Mon 10:00", "ben"), ("Mon 10:10", "chi")]
        assert "no longer yours" in desk.lab.direct("ben")
        await desk.lab.direct("chi").click("chi", "Acknowledge")
        await desk.lab.advance("1h")
        assert "check-in" not in desk.ops


async def test_nobody_is_asked_again_after_a_short_break_or_a_small_edit():
    oncall = table(**AFTERNOON)
    async with desk_with(oncall=oncall) as desk:
        await desk.command("ana", "/oncall override chi for 1h")
        await desk.lab.direct("chi").click("chi", "Acknowledge")
        await desk.lab.advance("1h")
        await desk.lab.direct("ben").click("ben", "Acknowledge")
        oncall["schedules"]["primary"]["start"] = datetime(2026, 12, 28, 16)
        await desk.lab.restart()
        await desk.lab.advance("2h")
        assert asked(desk) == [("Mon 09:00", "chi"), ("Mon 10:00", "ben")]


async def test_it_climbs_the_ladder_and_a_key_on_the_phone_answers_it():
    people = {"ana": {}, "ben": {"phone": "+4915112345678"}, "chi": {}, "dee": {}}
    async with desk_with(people=people, **AFTERNOON) as desk:
        await desk.lab.advance("64m")
        assert desk.lab.phone("ben").rungs == ["sms", "call"]
        await desk.lab.phone("ben").press("Acknowledge")
        await desk.lab.advance("30m")
        assert desk.ops.messages == []
