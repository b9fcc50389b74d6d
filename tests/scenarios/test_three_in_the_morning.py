"""An alert pages Ana, whose phone is silenced. A robot proposes a fix that needs two people."""

from contextlib import asynccontextmanager

from robotlab.testing import ScriptedModel
from robotlab_oncall import bot
from tests.oncall.desk import serving, table
from tests.oncall.ops_tools import restarted
from tests.scenarios.team import team_of
from tests.slack.standin import OPS

PHONES = {"ana": "+15550100001", "ben": "+15550100002", "chi": "+15550100003"}
ANA, BEN, CHI = PHONES.values()
STEPS = [{"to": "oncall:primary", "wait": "5m"}, {"to": ["ben", "chi"], "wait": "30m"}]


@asynccontextmanager
async def on_call(model=None, **changes):
    """Alerts and Twilio's callbacks both come through the real HTTP server."""
    config = {
        "rooms": {"ops": f"slack:{OPS}"},
        "oncall": table(policies__default={"steps": STEPS}, **changes),
        "http": {"public_url": "https://bot.example.com"},
    }
    details = {name: {"phone": number} for name, number in PHONES.items()}
    async with (
        team_of(PHONES, bot, details=details, config=config, model=model) as team,
        serving(team.lab) as desk,
    ):
        team.twilio.upstream = desk.url
        yield team, team.twilio, desk


async def climb_to_the_call(team, name, words):
    """Slack at once, a text after a minute, a call after three. Returns the text and the call."""
    twilio, number = team.twilio, PHONES[name]
    assert team.sent_to(name, words) or team.in_room(words)
    await team.advance("59s")
    assert not twilio.texts_to(number, words)
    await team.advance("1s")
    [text] = twilio.texts_to(number, words)
    await team.advance("119s")
    assert not twilio.ringing(number)
    await team.advance("1s")
    [call] = twilio.ringing(number)
    return text, call


async def test_voicemail_counts_for_nothing_and_a_key_stops_all_ringing():
    async with on_call() as (team, twilio, desk):
        await desk.send()
        assert team.sent_to("ana", "SlowPayments")
        _, call = await climb_to_the_call(team, "ana", "SlowPayments")
        await twilio.voicemail(call)
        await team.settle()
        assert "SlowPayments" in call.heard
        assert await desk.status() == "paging"

        await team.advance("2m")
        _, call = await climb_to_the_call(team, "ben", "SlowPayments")
        [chis_call] = twilio.ringing(CHI)
        assert "Press 1 to acknowledge." in await twilio.pick_up(call)
        assert "Acknowledged" in await twilio.press(call, "1")
        await team.settle()
        assert await desk.status() == "acknowledged"
        assert chis_call.status == "canceled"
        assert team.in_room("Acknowledged by ben")
        assert await team.audit("voted") == [("ben", "twilio")]

        rings = len(twilio.texts + twilio.calls)
        await team.advance("20m")
        assert len(twilio.texts + twilio.calls) == rings


async def test_the_second_approver_is_woken_the_same_way_and_cannot_approve_by_phone():
    restarted.clear()
    fix = ScriptedModel.call("restart", service="checkout")
    model = ScriptedModel("The pool is leaking.", fix, "It is restarted.")
    tools, proposal = ["tests.oncall.ops_tools:restart"], "May assistant run restart?"
    assistant = {"model": "scripted", "tools": tools, "quorum": 2, "approvers": ["ben", "chi"]}
    async with on_call(model, assistant=assistant) as (team, twilio, desk):
        await desk.send()
        await team.command("ben", "/oncall ack 1")
        [card] = team.in_room(proposal)
        await team.click("ben", card, "Approve")
        text, call = await climb_to_the_call(team, "chi", proposal)
        assert {one.to for one in twilio.texts + twilio.calls} == {CHI}
        assert "https://bot.example.com/console/" in text.text
        assert "stop" not in text.text.lower()  # That reply would opt out of all texts.

        assert "to approve" not in await twilio.pick_up(call)
        for words in ("approve", "yes"):
            assert "did not count" in await twilio.text(CHI, words)
        assert "still needs your answer" in await twilio.press(call, "1")
        await team.advance("5m")
        assert (restarted, twilio.calls) == ([], [call])

        await team.click("chi", card, "Approve")
        assert restarted == ["checkout"]
