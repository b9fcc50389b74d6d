import pytest

from robotlab import Person
from tests.slack.recording import ANA, BEN
from tests.slack.server import Server


@pytest.fixture
async def server(slack, tmp_path):
    server = Server(slack, tmp_path)

    @server.bot.command("k8s pods", private=True)
    async def pods(ctx, owner: Person, wait: int = 0):
        await ctx.sleep(wait)
        return f"pods of {owner}"

    await server.start()
    yield server
    await server.stop()


async def test_a_prompt_reply_is_ephemeral_where_the_command_was_given(slack, server):
    await slack.command(ANA, f"/k8s pods @{BEN}")  # a real mention
    await server.idle()
    typed = await slack.mention(BEN, "k8s pods ana")
    await slack.until(lambda: len(slack.ephemerals) == 2)
    assert [(one.only_for, one.text, one.thread_ts) for one in slack.ephemerals] == [
        (ANA, "pods of ben", None),
        (BEN, "pods of ana", None),
    ]
    assert slack.messages == [typed]


async def test_late_or_where_the_bot_is_not_it_is_a_direct_message(slack, server, clock):
    slack.add_channel("G0SECRET", [ANA], kind="groups", bot=False)
    await slack.command(ANA, "/k8s pods ana", "G0SECRET")
    await slack.command(ANA, "/k8s pods ben 600")
    await server.idle()
    await clock.advance(600, server.idle)
    assert [(one.channel, one.text) for one in slack.messages] == [
        (slack.dm_channel(ANA), f"In reply to your /k8s pods:\npods of {name}")
        for name in ("ana", "ben")
    ]
