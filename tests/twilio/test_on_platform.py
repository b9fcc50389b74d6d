"""Texts and calls between the real pager and the stand-in."""

import re

import pytest

from robotlab.testing import Lab
from robotlab_oncall import bot, get_incident
from tests.oncall.desk import serving, table
from tests.twilio.rings import ANA, BEN, STRANGER, connector_for
from tests.twilio.standin import OPT_IN, OPT_OUT
from tests.twilio.standin_api import AUTH_TOKEN

LADDER = [["0m", "sms"], ["3m", "call"]]
STEPS = [{"to": "ana", "wait": "10m"}, {"to": "ben", "wait": "30m"}]


class Pager:
    def __init__(self, desk, twilio):
        self.desk, self.lab, self.twilio = desk, desk.lab, twilio

    async def settle(self):
        await self.lab.settle()
        while await self.twilio.idle():
            await self.lab.settle()

    async def advance(self, duration):
        await self.lab.clock.advance(duration, self.settle)

    async def alert(self, name="Disk full"):
        await self.desk.enqueue(dedup_key=name, summary=name)
        await self.settle()

    async def text(self, body, number=ANA):
        reply = await self.twilio.text(number, body)
        await self.settle()
        return reply

    def code(self, action, alert="Disk full"):
        return re.search(rf"(\d+) to {action}", self.twilio.texts_to(ANA, alert)[0].text)[1]

    async def statuses(self, count):
        return [await self.desk.status(number + 1) for number in range(count)]


@pytest.fixture
async def pager(twilio, clock):
    people = {"ana": {"phone": ANA, "ladder": LADDER}, "ben": {"phone": BEN, "ladder": LADDER}}
    config = {
        "rooms": {"ops": "local:ops"},
        "oncall": table(policies__default={"steps": STEPS}),
        "twilio": twilio.settings,
    }
    lab = Lab(bot, people=people, config=config, connectors=[connector_for(twilio)], clock=clock)
    async with lab, serving(lab) as desk:
        twilio.upstream = desk.url
        yield Pager(desk, twilio)


@pytest.mark.parametrize("by", ["code", "key"])
async def test_a_code_or_a_key_answers(pager, twilio, by):
    for action in ("resolve", "acknowledge", "escalate"):
        await pager.alert(name := f"Alert {action}")
        await pager.advance("3m" if by == "key" else "1m")
        if by == "code":
            assert await pager.text(f" {pager.code(action, name)}. ")
        else:
            [call] = twilio.ringing(ANA)
            heard = await twilio.pick_up(call)
            await twilio.press(call, re.search(rf"(\d) to {action}", heard)[1])
            await pager.settle()
        assert bool(twilio.texts_to(BEN)) == (action == "escalate")
    assert await pager.statuses(3) == ["resolved", "acknowledged", "paging"]


@pytest.mark.parametrize(("owner", "status"), [("ana", "resolved"), ("ben", "acknowledged")])
async def test_only_whoever_acknowledged_can_go_on_to_resolve_by_code(pager, owner, status):
    await pager.alert()
    await pager.desk.ops.click(owner, "Acknowledge")
    await pager.alert("Queue stuck")
    await pager.text(pager.code("resolve"))
    assert await pager.statuses(2) == [status, "paging"]


async def test_a_code_that_is_sent_twice_escalates_once(pager, twilio):
    await pager.alert()
    for action in ("acknowledge", "escalate", "escalate"):
        reply = await pager.text(pager.code(action))
    assert "closed already" in reply
    assert sum("Paging" in str(entry) for entry in (await get_incident(1)).timeline) == 2


async def test_a_bare_ack_asks_which_of_several_pages(pager):
    await pager.alert()
    await pager.advance("1m")
    await pager.alert("Queue stuck")
    await pager.advance("5s")
    reply = await pager.text("ack")
    assert pager.code("acknowledge") in reply
    assert pager.code("acknowledge", "Queue stuck") in reply
    assert await pager.statuses(2) == ["paging", "paging"]
    await pager.text(pager.code("acknowledge", "Queue stuck"))
    assert await pager.statuses(2) == ["paging", "acknowledged"]


async def test_a_late_reply_never_lands_on_another_incident(pager):
    await pager.alert()
    await pager.desk.enqueue("resolve", dedup_key="Disk full")
    await pager.advance("1m")
    await pager.alert("Queue stuck")
    await pager.advance("5s")
    for late in (pager.code("resolve"), "ack"):
        assert await pager.text(late)
        assert await pager.statuses(2) == ["resolved", "paging"]


async def test_a_repeated_callback_changes_nothing(pager, twilio):
    await pager.alert()
    await pager.advance("5s")
    await pager.text("Ack")
    await pager.advance("1m")
    await pager.alert("Queue stuck")
    for url, form in reversed(twilio.callbacks):
        assert (await twilio.post(url, form))[0] == 200
    await pager.settle()
    assert await pager.statuses(2) == ["acknowledged", "paging"]


async def test_a_code_is_no_use_to_anyone_else_nor_when_it_is_quoted(pager, twilio):
    await pager.alert()
    assert await pager.text(pager.code("resolve"), STRANGER) is None
    await pager.text(pager.code("resolve"), BEN)
    await pager.text(f"Liked “{twilio.texts_to(ANA)[0].text}”")
    assert await pager.desk.status() == "paging"


async def test_replies_start_no_loop_and_ask_for_no_word_that_opts_out_or_in(pager, twilio):
    await pager.alert()
    unclear = ["what?", "yes please", "9", *["I'm driving, and will see this later."] * 4]
    assert [bool(await pager.text(body)) for body in unclear] == [True] * 5 + [False] * 2
    for action, status in [("acknowledge", "acknowledged"), ("resolve", "resolved")]:
        assert await pager.text(pager.code(action))
        assert await pager.desk.status() == status
    words = re.findall(r"\w+", " ".join(one.text for one in twilio.texts_to(ANA)).upper())
    assert not (OPT_OUT | OPT_IN).intersection(words)


@pytest.mark.parametrize("cause", ["opted out", "switched off"])
async def test_a_text_that_is_not_delivered_moves_to_the_call_and_is_shown(pager, twilio, cause):
    if cause == "opted out":
        await pager.text("STOP")
    else:
        twilio.unreachable[ANA] = 30003
    await pager.alert()
    assert twilio.ringing(ANA)
    platform = pager.lab.platform
    moments = [m for run in await platform.runs() for m in await platform.timeline(run.id)]
    assert cause in str(moments)
    await pager.advance("1m")
    await pager.alert("Queue stuck")
    assert sum(cause in message.text for message in pager.lab.direct("ana").messages) == 1


@pytest.mark.parametrize("fault", ["drop", 500, 429])
async def test_a_failing_twilio_rings_once_and_until_someone_answers_in_chat(pager, twilio, fault):
    twilio.fail("create_message", fault)
    twilio.fail("create_call", fault)
    await pager.alert()
    await pager.advance("200s" if fault != 429 else "20s")
    [call] = twilio.ringing(ANA)
    await pager.desk.ops.click("ben", "Acknowledge")
    assert call.status == "canceled"
    await pager.advance("1m")
    assert (len(twilio.texts), len(twilio.calls)) == (1, 1)


async def test_a_call_that_was_made_just_before_a_crash_is_found_and_can_be_hung_up(pager, twilio):
    await pager.alert()
    twilio.fail("create_call", "hang")
    await pager.lab.clock.advance("3m")
    call = await twilio.wait_for_call(ANA)
    await pager.lab.restart()
    await pager.desk.ops.click("ben", "Acknowledge")
    await pager.advance("5s")
    assert (twilio.calls, call.status) == ([call], "canceled")


async def test_a_call_in_doubt_is_hung_up_too(pager, twilio):
    await pager.alert()
    twilio.fail("create_call", "drop")
    await pager.advance("3m")
    await pager.desk.ops.click("ben", "Acknowledge")
    await pager.advance("5s")
    assert [call.status for call in twilio.calls] == ["canceled"]


@pytest.mark.parametrize("body", ["code", "ack"])
async def test_a_reply_that_came_while_we_were_down_is_read_back(pager, twilio, body):
    await pager.alert()
    await pager.lab.stop()
    await pager.advance("30s")
    assert await pager.text(pager.code("acknowledge") if body == "code" else body) is None
    await pager.advance("30s")
    await pager.lab.start()
    await pager.advance("5m")
    assert await pager.desk.status() == "acknowledged"
    assert not twilio.calls
    assert "Your text has only now been read. Acknowledged." in pager.lab.direct("ana")


async def test_someone_whose_key_came_while_we_were_down_is_told_once(pager, twilio):
    await pager.alert()
    await pager.lab.restart()
    await pager.advance("3m")
    assert "answer again" not in pager.lab.direct("ana")
    await twilio.pick_up(call := twilio.ringing(ANA)[0])
    await pager.lab.stop()
    assert "application error" in await twilio.press(call, "1")
    await pager.lab.start()
    await pager.lab.restart()
    assert str(pager.lab.direct("ana")).count("If you pressed one, please answer again.") == 1


async def test_a_bare_ack_that_is_read_back_late_lands_on_no_newer_page(pager, twilio):
    await pager.alert()
    await pager.lab.stop()
    await pager.advance("30s")
    await pager.text("ack")
    await pager.advance("2d")
    twilio.fail("list_messages", 500)
    await pager.lab.start()
    await pager.alert("Queue stuck")
    await pager.advance("20s")
    assert twilio.texts_to(ANA, "Queue stuck") and twilio.count("list_messages") > 1
    assert await pager.desk.status(2) == "paging"


async def test_the_token_is_neither_stored_nor_logged(pager, twilio, caplog):
    caplog.set_level("DEBUG")
    twilio.fail("create_message", "drop")
    await pager.lab.restart()
    await pager.alert()
    await pager.advance("5s")
    await pager.text(pager.code("acknowledge"))
    stored = b"".join(file.read_bytes() for file in pager.lab.folder.iterdir() if file.is_file())
    assert ANA.encode() in stored
    assert AUTH_TOKEN.encode() not in stored
    assert AUTH_TOKEN not in caplog.text
