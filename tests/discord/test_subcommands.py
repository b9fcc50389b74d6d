"""Sub-commands, autocompletion and private commands, on the real platform."""

import pytest

from robotlab import Person
from tests.discord.server import Server
from tests.discord.standin import ANA, BEN, OPS


@pytest.fixture
async def server(discord, tmp_path):
    server = Server(discord, tmp_path)
    namespaces = ["prod", "preprod", "qa", "pro" + "o" * 100]

    @server.bot.command("k8s pods", private=True, complete={"namespace": namespaces})
    async def pods(ctx, namespace: str, owner: Person | None = None, wait: int = 0):
        await ctx.say("Looking.")
        await ctx.sleep(wait)
        return f"{namespace} of {owner}"

    @server.bot.command("k8s node drain")
    async def drain(ctx, node: int):
        return f"drained {node}"

    @server.bot.command("k8s node")
    async def node(ctx, name: str):
        return f"node {name}"

    for number in range(26):
        server.bot.command(f"many n{number}")(lambda ctx, text="": f"got {text}")

    await server.start()
    yield server
    await server.stop()


def seen_by_all(discord):
    return [message.text for message in discord.messages if discord.is_in(message, OPS)]


async def test_sub_commands_are_native_and_complete_as_one_types(discord, server):
    await discord.command(ANA, "/k8s node drain node:7")
    await discord.wait_for("drained 7")
    await discord.command(ANA, "/k8s node run name:drain")
    await discord.wait_for("node drain")
    assert [option["name"] for option in discord.commands["many"]["options"]] == ["all-arguments"]
    await discord.command(ANA, "/many n25 this")
    await discord.wait_for("got this")
    assert await discord.complete(ANA, "/k8s pods", namespace="pro") == ["prod", "preprod"]
    assert await discord.complete(ANA, "/k8s pods", owner="b") == ["ben"]

    registered = discord.commands
    await server.stop()
    await server.start()
    assert discord.commands is registered


async def test_a_private_reply_is_ephemeral_even_where_the_bot_may_not_post(discord, server):
    discord.channels[OPS].denied = {"send_messages"}
    await discord.command(ANA, f"/k8s pods prod owner:<@{BEN}>")
    await server.idle()
    assert [one.text for one in discord.private(ANA)] == ["Looking.", "prod of ben"]
    assert discord.messages == []


async def test_after_a_restart_or_a_mention_it_is_a_direct_message(discord, server, clock):
    await discord.command(ANA, "/k8s pods prod wait:5")
    await server.idle()
    await server.stop()
    await server.start()
    await clock.advance(5, server.idle)
    await discord.wait_for("prod of None", channel=discord.dm_channel(ANA))

    await discord.mention(BEN, "k8s pods qa ana")
    await discord.wait_for("qa of ana", channel=discord.dm_channel(BEN))
    assert len(seen_by_all(discord)) == 1
