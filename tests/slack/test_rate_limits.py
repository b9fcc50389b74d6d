"""The real platform, with the stand-in's rate limits on: pages go first, then answers."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from robotlab.connector import Throttled, TryLater, Undeliverable, Urgency
from robotlab.testing import Lab
from robotlab_slack import SlackConnector
from tests.busy_bot import bot, start
from tests.slack.recording import ANA, BEN, CHI, outgoing
from tests.slack.standin import OPS


@pytest.fixture
async def open_lab(slack, clock):
    slack.rate_limits = True

    async def open_lab(staff=0, **people):
        others = {f"p{n}": {"slack": slack.add_user(f"U0P{n}")} for n in range(staff)}
        lab = Lab(
            bot,
            people={"ana": {"slack": ANA}, "ben": {"slack": BEN}, **others, **people},
            groups={"staff": list(others) or ["ben"]},
            config={"slack": slack.settings, "rooms": {"ops": f"slack:{OPS}"}},
            connectors=[SlackConnector(**slack.settings)],
            clock=clock,
        )
        return await labs.enter_async_context(lab)

    async with AsyncExitStack() as labs:
        yield open_lab


@pytest.mark.parametrize(("urgent", "restart"), [(False, True), (True, False)])
async def test_a_page_and_a_question_pass_a_broadcast(slack, open_lab, urgent, restart):
    lab = await open_lab(staff=62)
    broadcast = await lab.platform.broadcast("Lunch", to="group:staff", urgent=urgent)
    await lab.advance(5)
    if restart:
        await lab.restart()
    await start(lab, "gate")
    await start(lab, "wake")
    assert slack.posts("Ship?", channel=slack.dm_channel(BEN))
    assert slack.posts("DB down", channel=slack.dm_channel(ANA))

    await lab.advance("3m")
    assert len(slack.posts("Lunch")) == 62
    assert set((await lab.platform.tally(broadcast)).values()) == {"sent"}
    assert (slack.api.rate_limited, lab.platform.supervised["slack"].failures) == ([], 0)
    assert not lab.chat.messages  # Waiting for a turn is no reason to try another address.


async def test_a_click_shows_at_once_beside_two_streams_which_keep_moving(slack, open_lab):
    lab = await open_lab()
    await start(lab, "gate", room="ops")
    await asyncio.gather(*(start(lab, "stream", room="ops", edits=31) for _ in range(2)))
    await lab.advance(40)
    assert [reply.updates >= 6 for reply in slack.posts("Writing")] == [True, True]

    [card] = slack.posts("Ship?")
    await slack.click(BEN, card, "Approve")
    await lab.settle()
    assert "Approved by ben" in card.text

    await lab.advance(6.5)
    assert len(slack.posts("Written.")) == 2
    assert slack.api.rate_limited == []


async def test_a_page_takes_what_waits_before_it_in_its_thread_along(slack, open_lab):
    lab = await open_lab()
    await start(lab, "chatter", room="ops", lines=55, then_page=True)
    assert len(slack.posts("Line")) == 50
    await lab.advance(5)
    [page] = slack.posts("DB down", channel=OPS)
    lines = [message.text for message in slack.thread(page)[1:-1]]
    assert lines == [f"Line {number}." for number in range(55)]


async def test_questions_may_fill_a_channel_but_leave_room_for_a_page_in_a_dm(slack, connector):
    slack.rate_limits = True

    async def ask(times, **where):
        for _ in range(times):
            await connector.send(outgoing(urgency=Urgency.ANSWER, **where))

    await ask(60)
    with pytest.raises(Throttled):
        await ask(60, place=None, person=ANA)
    await connector.send(outgoing("DB down", place=None, person=ANA, urgency=Urgency.PAGE))
    assert slack.api.rate_limited == []


async def test_direct_conversations_are_opened_once_a_day_and_a_page_does_not_wait_for_that(
    slack, connect, clock
):
    def to_chi(urgency):
        return outgoing(place=None, person=CHI, urgency=urgency)

    await (await connect()).send(to_chi(Urgency.ROUTINE))
    connector = await connect()
    await connector.send(to_chi(Urgency.ROUTINE))
    assert slack.count("conversations.open") == 1

    await clock.advance("1d")
    slack.fail("conversations.open", 429, retry_after=60)
    await connector.send(to_chi(Urgency.PAGE))
    with pytest.raises(TryLater):
        await connector.send(to_chi(Urgency.ANSWER))

    await clock.advance(60)
    slack.users[CHI]["deleted"] = True
    with pytest.raises(Undeliverable, match="not an active member"):
        await connector.send(to_chi(Urgency.PAGE))


async def test_catching_up_leaves_room_to_look_for_a_page_that_is_in_doubt(slack, connector):
    slack.rate_limits = True
    page = outgoing(urgency=Urgency.PAGE)
    sent = await connector.send(page)

    async def read(times):
        for _ in range(times):
            assert [message async for message in connector.history(sent.place, 0)] == []

    with pytest.raises(Throttled):
        await read(50)
    assert (await connector.find(page)).ref == sent.ref
