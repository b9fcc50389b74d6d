import pytest

from robotlab.config import parse_config
from robotlab.testing import FakeClock, Lab
from robotlab.testing.phones import MemoryPhones
from tests.services.ladders.pager import bot, lab_with, people, rang


async def test_someone_with_a_phone_gets_chat_then_a_text_then_a_call():
    async with lab_with({"http": {"public_url": "https://bots.example.com"}}) as lab:
        start = lab.clock.now()
        await lab.command("chi", "/page")
        assert "Disk full" in lab.direct("ana")
        await lab.advance("30m")
        assert rang(lab, "ana", start) == [(60, "sms"), (180, "call")]
        text, call = lab.phone("ana").rings
        assert text.text.startswith(
            "Disk full. Reply 101 to acknowledge, 112 to resolve. https://bots.example.com/console/q"
        )
        assert call.choices == ["Acknowledge", "Resolve"]
        assert lab.phone("ben").rings == []


async def test_a_ladder_of_ones_own_may_remind_in_chat():
    async with lab_with(ladder=[["0m", "call"], ["2m", "chat"], ["10m", "sms"]]) as lab:
        start = lab.clock.now()
        await lab.command("chi", "/page")
        await lab.advance("119s")
        assert "Reminder" not in lab.direct("ana")
        await lab.advance("10m")
        assert lab.direct("ana").last.startswith("Reminder")
        assert rang(lab, "ana", start) == [(0, "call"), (600, "sms")]


async def test_a_routine_question_rings_nobody_even_if_chat_fails():
    async with lab_with() as lab:
        lab.chat.unreachable.add("ana")
        await lab.command("chi", "/restart routine")
        await lab.platform.broadcast("Lunch", to="ana", ack=True)
        await lab.platform.broadcast("Fire drill", to="ana", urgent=True)
        await lab.advance("1h")
        assert lab.phone("ana").rings == []


async def test_an_answer_anywhere_stops_everyones_ringing_and_texts_nobody():
    async with lab_with() as lab:
        thread = await lab.command("chi", '/page "Disk full" 3m')
        await lab.advance("4m")
        await thread.click("ben", "Acknowledge")
        await lab.advance("1h")
        ana, ben = lab.phone("ana").rings, lab.phone("ben").rings
        stopped = [(ring.rung, ring.was_stopped) for ring in [*ana, *ben]]
        assert stopped == [("sms", False), ("call", True), ("sms", False)]


async def test_a_failed_rung_moves_on_at_once_and_the_rest_keep_their_distance():
    async with lab_with(ladder=[["0m", "sms"], ["5m", "call"], ["9m", "call"]]) as lab:
        start = lab.clock.now()
        await lab.command("chi", "/page")
        await lab.advance("10s")
        await lab.phone("ana").miss("undelivered")
        await lab.phone("ana").miss("undelivered", lab.phone("ana").rings[0])
        await lab.advance("20m")
        assert rang(lab, "ana", start) == [(0, "sms"), (10, "call"), (250, "call")]


async def test_when_chat_fails_the_phone_is_tried_and_only_then_the_next_step():
    async with lab_with() as lab:
        lab.chat.unreachable.add("ana")
        await lab.platform.start("page")
        await lab.settle()
        assert lab.phone("ana").rungs == ["sms"]
        await lab.phone("ana").miss("undelivered")
        assert lab.phone("ana").rungs == ["sms", "call"]
        assert not lab.direct("ben").messages
        await lab.phone("ana").miss("busy")
        assert "Disk full" in lab.direct("ben")


async def test_after_downtime_one_rung_fires_and_the_next_keeps_its_distance():
    async with lab_with() as lab:
        start = lab.clock.now()
        await lab.command("chi", "/page")
        await lab.stop()
        await lab.advance("10m")
        await lab.start()
        await lab.advance("10m")
        assert rang(lab, "ana", start) == [(600, "sms"), (720, "call")]


async def test_whoever_answered_during_downtime_is_not_rung():
    async with lab_with() as lab:
        thread = await lab.command("chi", "/restart")
        await lab.stop()
        await thread.say("ana", "approve")
        await lab.advance("10m")
        await lab.start()
        await lab.advance("10m")
        assert "Decision: approved" in thread
        assert lab.phone("ana").rings == []


async def test_a_repeat_lets_a_ladder_finish_and_then_begins_it_again():
    async with lab_with() as lab:
        start = lab.clock.now()
        await lab.command("chi", '/page "Disk full" 1m 5')
        await lab.advance("7m")
        assert rang(lab, "ana", start) == [(60, "sms"), (180, "call"), (300, "sms"), (420, "call")]


async def test_of_two_approvers_only_the_one_who_has_not_voted_is_rung_on():
    async with lab_with() as lab:
        thread = await lab.command("chi", "/restart urgent 2")
        await lab.advance("1m")
        await thread.click("ana", "Approve")
        await thread.say("ana", "withdraw")
        await lab.advance("5m")
        assert (lab.phone("ana").rungs, lab.phone("ben").rungs) == (["sms"], ["sms", "call"])


async def test_quiet_hours_hold_no_ring_and_a_stand_in_is_woken_for_someone_offline():
    async with lab_with(quiet_hours="00:00-23:59") as lab:
        await lab.command("chi", "/count")
        await lab.advance("1m")
        await lab.command("ana", "/robotlab offline stand-in ben")
        await lab.advance("5m")
        assert (lab.phone("ana").rungs, lab.phone("ben").rungs) == (["sms"], ["sms", "call"])


async def test_a_ladder_begins_again_if_the_answer_that_stopped_it_is_refused():
    async with lab_with(stand_in="chi") as lab:
        await lab.command("ana", "/robotlab away")
        await lab.command("ben", "/count")
        [question] = await lab.platform.questions()
        await lab.command("chi", f"/robotlab answer {question.id} many")
        await lab.advance("1m")
        assert lab.phone("ana").rungs == ["sms"]


async def test_a_changed_number_applies_to_a_ladder_that_is_under_way():
    listed = people()
    async with Lab(bot, people=listed) as lab:
        await lab.command("chi", "/page")
        await lab.advance("1m")
        listed["ana"]["phone"] = "+4915100000009"
        await lab.restart()
        await lab.advance("2m")
        assert [(r.rung, r.address) for r in lab.phone("ana").rings] == [("call", "+4915100000009")]


async def test_a_bot_sees_who_is_being_reached_and_what_comes_next():
    async with lab_with(ladder=[["1m", "sms"], ["3m", "call"], ["8m", "call"]]) as lab:
        start, run = lab.clock.now(), await lab.platform.start("page")
        await lab.advance("1m")
        await lab.phone("ana").miss("undelivered")
        [reach] = await bot.read(lambda tx: tx.reaching(run.id))
        tried = [(one.by, one.failure) for one in reach.tried]
        assert (reach.person, tried) == (
            "ana",
            [("local", ""), ("sms", "undelivered"), ("call", "")],
        )
        assert (reach.next.by, reach.next.at.timestamp() - start) == ("call", 360)


async def test_people_test_their_own_ladder_which_wakes_no_stand_in_and_delays_no_page():
    async with lab_with(stand_in="ben", quiet_hours="00:00-23:59") as lab:
        shown = await lab.command("chi", "/robotlab ladder ana")
        assert shown.reply == "ana: local at once, sms after 1m, call after 3m."
        for _ in range(3):
            assert "has begun" in (await lab.command("ana", "/robotlab ladder test")).reply
            assert "under way" in (await lab.command("ana", "/robotlab ladder test")).reply
            await lab.advance("3m")
            assert await lab.phone("ana").press("Acknowledge") == "Acknowledged."
        assert not lab.direct("ben").messages
        await lab.command("chi", "/page")
        await lab.advance("3m")
        assert lab.phone("ana").rungs == ["sms", "call"] * 4


@pytest.mark.parametrize(
    ("line", "reply"), [("test ana", "Only ana or an admin"), ("test", "chi has no ladder")]
)
async def test_nobody_rings_another_persons_phone_as_a_test(line, reply):
    async with lab_with() as lab:
        assert reply in (await lab.command("chi", f"/robotlab ladder {line}")).reply


@pytest.mark.parametrize("by", ["reload", "restart"])
async def test_someone_who_gets_a_phone_is_rung_for_what_is_open_and_only_once(by):
    listed, clock = people() | {"ana": {}}, FakeClock()
    phones = MemoryPhones(clock, ("sms", "call"))
    async with Lab(bot, people=listed, connectors=[phones], clock=clock) as lab:
        await lab.command("chi", "/page")
        await lab.command("chi", "/restart routine")
        listed["ana"]["phone"] = "+4915100000001"
        for _ in range(2):
            config = parse_config({"people": listed}, lab.folder)
            await (lab.restart() if by == "restart" else lab.platform.reload(config))
            await lab.advance("10m")
        rings = [(one.rung, one.text[:9]) for one in phones.rings.values()]
        assert rings == [("sms", "Disk full"), ("call", "Disk full")]
