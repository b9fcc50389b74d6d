import pytest

from robotlab import Bot
from robotlab.connector import ActionEvent, CommandEvent, MessageEvent, Place, Sender
from robotlab.testing import Lab
from tests.services.ladders.flaky import Flaky
from tests.services.ladders.pager import bot, codes, lab_with, people

ANA = {"sender": Sender("+4915100000001"), "place": Place("+4915100000001", direct=True)}


async def test_a_code_answers():
    async with lab_with() as lab:
        for typed, choice in [
            ("ACK", "Acknowledge"),
            (" {0}.\n", "Acknowledge"),
            ("Ack {0}, thanks", "Acknowledge"),
            ("{1} resolve", "Resolve"),
        ]:
            thread = await lab.command("chi", "/page")
            await lab.advance("1m")
            phone = lab.phone("ana")
            assert "Disk full" in await phone.text(typed.format(*codes(phone.rings[-1])))
            assert thread.last == f"Disk full: answered {choice} ['ana']"


async def test_an_unclear_text_counts_for_nothing_and_only_five_get_a_reply():
    async with lab_with() as lab:
        await lab.command("chi", "/page")
        await lab.advance("1m")
        unclear = ["102", "101 112", "101 can't, on a plane", "ack 112", "yes", "123", "/page", ""]
        replies = [await lab.phone("ana").text(text) for text in unclear]
        assert [bool(reply) for reply in replies] == [True] * 5 + [False] * 3
        assert await lab.phone("ben").text("101") == replies[0]
        assert len(await lab.platform.questions()) == 1


async def test_a_late_reply_never_lands_on_another_incident():
    async with lab_with() as lab:
        first = await lab.command("chi", "/page First")
        await lab.advance("1m")
        await first.click("ana", "Resolve")
        await lab.restart()
        second = await lab.command("chi", "/page Second")
        await lab.advance("1m")
        old, new = lab.phone("ana").rings
        assert not {*codes(old)} & {*codes(new)}
        assert "closed already" in await lab.phone("ana").text(codes(old)[0])
        assert await lab.phone("ana").text("ack") == f"Which one? Reply {codes(new)[0]} for Second."
        assert "answered" not in second


async def test_a_code_does_not_pass_to_whoever_gets_the_number_next():
    listed = people()
    async with Lab(bot, people=listed) as lab:
        await lab.command("chi", '/page "Disk full" 1s 999')
        await lab.advance("1m")
        listed["ben"]["phone"] = listed["ana"].pop("phone")
        await lab.restart()
        assert "did not count" in await lab.phone("ben").text("101")


async def test_voicemail_is_no_answer_and_whoever_presses_a_key_is_not_cut_off():
    async with lab_with() as lab:
        thread = await lab.command("chi", '/page "Disk full" 4m')
        await lab.advance("3m")
        await lab.phone("ana").miss("no key was pressed")
        await lab.advance("4m")
        assert await lab.phone("ben").press("Acknowledge") == "Acknowledged."
        await lab.phone("ben").miss("no key was pressed")
        assert thread.last == "Disk full: answered Acknowledge ['ben']"
        assert not lab.phone("ben").rings[-1].was_stopped


@pytest.mark.parametrize("line", ["/restart", "/choose"])
async def test_a_phone_points_to_an_approval_and_only_stops_its_own_ringing(line):
    async with lab_with() as lab:
        await lab.command("chi", line)
        await lab.advance("1m")
        [text] = lab.phone("ana").rings
        assert text.text.endswith("? Answer in chat or the console. Reply 101 to silence this.")
        assert "still needs your answer" in await lab.phone("ana").text("101 yes")
        await lab.advance("1h")
        assert lab.phone("ana").rungs == ["sms"]
        assert len(await lab.platform.questions()) == 1


async def test_whatever_a_phone_hands_in_it_approves_nothing_and_runs_no_command():
    phone = Flaky()
    async with Lab(bot, people=people(), connectors=[phone]) as lab:
        await lab.command("chi", "/restart")
        await lab.advance("1m")
        [question], [ring] = await lab.platform.questions(), phone.sent
        for event in [
            ActionEvent(id="1", question=question.id, value="yes", **ANA),
            ActionEvent(id="2", question=ring, value="yes", **ANA),
            ActionEvent(id="3", question=ring, value="2", **ANA),
            MessageEvent(id="4", ref="4", text=f"{question.id[:5]} approve", **ANA),
            CommandEvent(id="5", name="robotlab", text=f"answer {question.id} yes", **ANA),
            CommandEvent(id="6", name="page", **ANA),
        ]:
            await phone.host.accept(event)
        await lab.advance("1s")
        assert await lab.platform.questions() == [question]
        assert len(await lab.platform.runs()) == 1
        assert (phone.host.person("+4915100000001"), phone.host.person("+1555")) == ("ana", None)


async def test_a_choice_that_comes_while_an_answer_is_checked_is_said_not_to_count():
    checking = Bot("checking")

    @checking.command()
    async def wake(ctx):
        choices = ["Acknowledge", "Resolve"]
        await ctx.page("Disk full", steps=[("ana", None)], choices=choices, provisional=True)
        await ctx.sleep("1m")

    people = {"ana": {"phone": "+15550100001", "ladder": [["0m", "sms"]]}}
    async with Lab(checking, people=people) as lab:
        await lab.command("ana", "/wake")
        acknowledge, resolve = codes((phone := lab.phone("ana")).rings[0])
        assert "Acknowledged" in await phone.text(acknowledge)
        assert "did not count" in await phone.text(resolve)
