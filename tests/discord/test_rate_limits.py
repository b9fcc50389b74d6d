"""The real platform, with the stand-in's rate limits on: pages go first, then answers."""

import asyncio

import pytest

from robotlab.connector import Urgency
from robotlab.testing import Lab
from robotlab_discord import DiscordConnector
from tests.busy_bot import bot, start
from tests.discord.recording import outgoing
from tests.discord.standin import ANA, BEN, OPS


@pytest.fixture
def no_overall_limit():
    """Here it is Discord's own."""


@pytest.fixture
async def lab(discord, clock):
    discord.rate_limits = True
    staff = {f"p{n}": {"discord": discord.add_user(f"2000000000000000{n:02}")} for n in range(14)}
    async with Lab(
        bot,
        people={"ana": {"discord": ANA}, "ben": {"discord": BEN}, **staff},
        groups={"staff": list(staff)},
        config={"discord": discord.settings, "rooms": {"ops": f"discord:{OPS}"}},
        connectors=[DiscordConnector(**discord.settings)],
        clock=clock,
    ) as lab:
        yield lab


async def test_a_page_and_a_question_pass_a_broadcast(discord, lab):
    await lab.platform.broadcast("Lunch", to="group:staff")
    await lab.settle()
    await start(lab, "gate")
    await start(lab, "wake")
    assert discord.posts("Ship?", channel=discord.dm_channel(BEN))
    assert discord.posts("DB down", channel=discord.dm_channel(ANA))
    assert len(discord.posts("Lunch")) == 8

    await lab.advance(30)
    assert len(discord.posts("Lunch")) == 14
    assert discord.api.rate_limited == []


async def test_a_page_passes_routine_posts_in_its_room(discord, lab):
    for _ in range(5):
        await start(lab, "chatter", room="ops", lines=0)
    discord.api.route_limits.clear()  # discord.py would sleep, in real time, after the last call.
    assert len(discord.posts("Started /chatter")) == 4
    await start(lab, "wake", room="ops")
    assert discord.posts("DB down", channel=OPS)
    assert len(discord.posts("Started /chatter")) == 4
    await lab.advance(6)
    assert len(discord.posts("Started /chatter")) == 5


async def test_a_burst_leaves_room_for_a_page_within_the_overall_limit(discord, connector):
    discord.rate_limits = True
    discord.api.route_limits.clear()
    burst = asyncio.gather(*(connector.send(outgoing(f"Line {n}.")) for n in range(52)))
    await discord.until(lambda: len(discord.messages) >= 40)
    await connector.send(outgoing("DB down", urgency=Urgency.PAGE))
    await burst
    assert discord.api.rate_limited == []


async def test_a_direct_conversation_is_opened_only_once(discord, connect):
    for _ in range(2):
        await (await connect()).send(outgoing(place=None, person=ANA))
    assert (discord.count("open_dm"), len(discord.messages)) == (1, 2)
