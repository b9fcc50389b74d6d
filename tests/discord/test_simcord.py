"""A second opinion: the connector on simcord, a simulator that this project did not write.

simcord takes the place of discord.py's HTTP and gateway layers, and ignores nonces.
"""

from dataclasses import replace

import discord as library
import pytest
import simcord

from robotlab.connector import Button, CommandInfo, Parameter, Place, Undeliverable
from robotlab_discord import DiscordConnector
from robotlab_discord.gateway import Gateway
from tests.discord.recording import card, outgoing

# Nothing is sent there.
NOWHERE = {"api_url": "http://127.0.0.1:1/api/v10", "gateway_url": "ws://127.0.0.1:1"}


class Simulation:
    def __init__(self, host):
        self.host = host
        self.env = self.connector = None

    async def attach(self, gateway):
        if self.env:
            await self.env.restart_bot(gateway)
        else:
            self.env = simcord.Env(gateway, approved_intents=library.Intents.default())
            await self.env.start()

    async def restart(self):
        if self.connector:
            await self.connector.stop()
        self.connector = DiscordConnector("simulated", **NOWHERE)
        await self.connector.start(self.host)

    async def send(self, *text, **fields):
        """Gives the outgoing message, what was sent, and its last part as simcord has it."""
        message = outgoing(*text, **{"place": Place(str(self.channel.id))} | fields)
        sent = await self.connector.send(message)
        await self.env.settle()
        return replace(message, place=sent.place), sent, (await self.read(sent))[-1]

    async def read(self, sent):
        channel = self.env.bot.get_partial_messageable(int(sent.ref.partition(":")[0]))
        return [message async for message in channel.history(oldest_first=True)]


@pytest.fixture
async def sim(host, monkeypatch):
    async def already_open(gateway):
        pass

    sim = Simulation(host)
    monkeypatch.setattr(Gateway, "log_in", lambda gateway, token: sim.attach(gateway))
    monkeypatch.setattr(Gateway, "open", already_open)
    parameters = [
        Parameter("env", "text", False, ["staging", "prod"]),
        Parameter("count", "integer", True),
    ]
    host.commands = [CommandInfo("deploy", "Deploy.", "", parameters)]
    await sim.restart()
    try:
        sim.guild = sim.env.create_guild()
        sim.channel = sim.guild.create_text_channel("ops")
        sim.ana = sim.guild.add_member(sim.env.create_user("ana"))
        await sim.env.settle()
        yield sim
        assert not sim.env.errors
    finally:
        await sim.connector.stop()
        await sim.env.shutdown()


async def test_a_command_has_typed_options_and_a_private_reply(sim, host):
    assert (await sim.ana.slash(sim.channel, "deploy", count=2, env="prod")).acknowledged
    assert host.events[0].arguments == {"count": 2, "env": "prod"}
    assert not host.events[0].sender.outsider
    host.reply = "Not *now*."
    result = await sim.ana.slash(sim.channel, "deploy", count=2)
    assert result.ephemeral
    assert result.response.content == r"Not \*now\*."


async def test_a_long_question_in_a_thread_is_answered_after_a_restart(sim, host):
    _, heading, _ = await sim.send("Heading")
    choices = [Button(f"c{n}", f"choice-{n}") for n in range(100)]
    asked = card([*choices, Button("Reject", "no", "danger", "Why not?")], detail="line\n" * 900)
    message, sent, question = await sim.send(card=asked, place=heading.place)
    assert str(question.channel.id) == heading.place.thread
    await sim.restart()

    menu = question.components[3].children[0]
    assert (
        await sim.ana.select(question, [menu.options[-1].value], custom_id=menu.custom_id)
    ).acknowledged
    await sim.ana.submit_modal(await sim.ana.click(question, label="Reject"), {"answer": "Risky"})
    assert [(e.value, e.text) for e in host.events] == [("choice-99", ""), ("no", "Risky")]
    assert {event.place for event in host.events} == {heading.place}

    await sim.connector.update(replace(message, card=replace(asked, buttons=())), sent.ref)
    assert not any(part.components for part in await sim.read(sent))


async def test_without_the_intent_a_mention_is_heard_live_and_in_history(sim, host):
    _, sent, question = await sim.send(card=card())
    await sim.ana.send(sim.channel, "unreadable")
    await sim.ana.send(sim.channel, f"{sim.env.bot.user.mention} yes", reply_to=question)
    (event,) = host.events
    assert (event.text, event.reply_to, event.place) == ("yes", sent.ref, sent.place)
    assert [missed async for missed in sim.connector.history(sent.place, sent.at)] == [event]


async def test_a_direct_message_is_threaded_and_found(sim, host):
    _, first, _ = await sim.send(place=None, person=str(sim.ana.id))
    message, sent, later = await sim.send("Later", card=card(), place=first.place)
    assert str(later.reference.message_id) == first.place.thread
    host.saved.clear()
    assert await sim.connector.find(message) == sent


async def test_permissions_decide_who_sees_a_question_and_where_one_can_go(sim):
    hidden = library.PermissionOverwrite(view_channel=False)
    ben = sim.guild.add_member(sim.env.create_user("ben"))
    without_ben = sim.guild.create_text_channel("a", overwrites={ben: hidden})
    closed = sim.guild.create_text_channel("b", overwrites={sim.guild.default_role: hidden})
    await sim.env.settle()
    people = [str(sim.ana.id), str(ben.id)]
    _, sent, _ = await sim.send(place=Place(str(without_ben.id)), mentions=people)
    assert sent.unseen_by == (str(ben.id),)
    with pytest.raises(Undeliverable, match="View Channel"):
        await sim.send(place=Place(str(closed.id)))
