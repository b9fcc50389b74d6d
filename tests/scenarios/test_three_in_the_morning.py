"""An alert pages Ana, whose phone is silenced. Then a restart needs two people."""

from datetime import timedelta

import pytest

from robotlab import Bot
from robotlab_oncall import bot as oncall
from tests.oncall.desk import serving, table
from tests.scenarios.team import team_of
from tests.slack.standin import OPS

PHONES = {"ana": "+15550100001", "ben": "+15550100002", "chi": "+15550100003"}
ANA, BEN, CHI = PHONES.values()
STEPS = [{"to": "oncall:primary", "wait": "5m"}, {"to": ["ben", "chi"], "wait": "30m"}]


@pytest.fixture
def restarted():
    return []


@pytest.fixture
async def team(restarted):
    bot = Bot("ops")

    @bot.command()
    async def restart(ctx, service: str):
        asking = {"to": ["ben", "chi"], "quorum": 2, "allow_requester": True, "priority": "urgent"}
        if await ctx.approve(f"Restart {service}?", **asking):
            await ctx.once("restart", restarted.append, service)

    config = {
        "rooms": {"ops": f"slack:{OPS}"},
        "oncall": table(policies__default={"steps": STEPS}),
        "http": {"public_url": "https://bot.example.com"},
    }
    details = {name: {"phone": number} for name, number in PHONES.items()}
    async with team_of(PHONES, oncall, bot, details=details, config=config) as team:
        yield team


async def climb_to_the_call(team, name, words):
    """Slack at once, a text after a minute, a call after three. Returns the text and the call."""
    twilio, number = team.twilio, PHONES[name]
    assert team.sent_to(name, words) or team.in_room(words)
    await team.advance(timedelta(seconds=59))
    assert not twilio.texts_to(number, words)
    await team.advance("1s")
    [text] = twilio.texts_to(number, words)
    await team.advance("119s")
    assert not twilio.ringing(number)
    await team.advance("1s")
    [call] = twilio.ringing(number)
    return text, call


async def test_voicemail_counts_for_nothing_and_a_key_stops_all_ringing(team):
    twilio = team.twilio
    async with serving(team.lab) as desk:
        twilio.upstream = desk.url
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


async def test_the_second_approver_is_woken_the_same_way_and_cannot_approve_by_phone(
    team, restarted
):
    twilio = team.twilio
    await team.command("ben", "/restart checkout")
    [card] = team.in_room("Restart checkout?")
    await team.click("ben", card, "Approve")
    text, call = await climb_to_the_call(team, "chi", "Restart checkout?")
    assert not twilio.texts_to(BEN) and not twilio.calls_to(BEN)
    assert "https://bot.example.com/" in text.text
    assert "stop" not in text.text.lower()  # That reply would opt out of all texts.

    assert "to approve" not in await twilio.pick_up(call)
    for words in ("approve", "yes"):
        assert await twilio.text(CHI, words)
    await twilio.press(call, "1")
    await team.advance("10m")
    assert (restarted, len(twilio.calls)) == ([], 1)

    await team.click("chi", card, "Approve")
    assert restarted == ["checkout"]
