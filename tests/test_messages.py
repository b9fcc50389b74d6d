import asyncio
import itertools
import re
import types

import pytest
from pydantic import SecretStr

from robotlab import Action, Bot, Network
from robotlab.connector import ActionEvent, Capabilities, Sender, TryLater
from robotlab.services.pruning import Pruning
from robotlab.testing import Lab


@pytest.fixture
def bot():
    bot = Bot("ops")

    @bot.command(allow=["ben"])
    async def undo(ctx, sha: str, times: int = 1):
        return f"{ctx.user} undid {sha} {times}x"

    @bot.command()
    async def ship(ctx):
        return await ctx.say("Shipped", buttons=[Action("Undo", "undo", sha="a b", times=2)])

    return bot


async def test_rapid_edits_in_a_long_step_become_few_and_the_last_stands(bot):
    async def work(message):
        for done in range(1001):
            await message.edit(f"{done} done")

    @bot.command()
    async def go(ctx):
        message = await ctx.say("Starting")
        await ctx.sleep(1)
        await message.edit("About to")
        await ctx.once("work", work, message)
        await ctx.sleep(1)

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/go")
        await lab.advance(1)
        edits = thread.messages[1].edits
        await lab.restart()
        await lab.advance(1)
        assert [message.text for message in thread.messages[1:]] == ["1000 done"]
        assert thread.messages[1].edits == edits < 250


async def test_an_edit_that_differs_in_each_replay_does_not_hide_those_after_it(bot):
    passes = itertools.count()

    @bot.command()
    async def go(ctx):
        message = await ctx.say("Starting")
        await message.edit(f"Pass {next(passes)}")
        await message.edit("Done")
        await ctx.sleep(1)

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart()
        await lab.advance(1)
        assert thread.last == "Done"


async def test_without_edits_only_a_text_that_stands_is_sent_and_in_order(bot):
    @bot.command()
    async def go(ctx):
        message = await ctx.say("0%")
        await ctx.sleep(5)
        for text, pause in [("10%", 5), ("20%", 5), ("30%", 100), ("40%", 5)]:
            await message.edit(text)
            await ctx.sleep(pause)
        await ctx.say("Nearly")
        await ctx.sleep(1)
        await message.edit("100%")

    async with Lab(bot, capabilities=Capabilities(edits=False)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.advance(121)
        assert [one.text for one in thread.messages[1:]] == ["0%", "30%", "40%", "Nearly", "100%"]


async def test_a_message_as_a_result_is_no_result(bot):
    async def both(ctx):
        return await asyncio.gather(ctx.say("One"), ctx.say("Two"))

    bot.add_network(Network("both").task("both", both), command="both")
    async with Lab(bot) as lab:
        assert (await lab.command("ana", "/ship")).last == "Shipped"
        await lab.command("ana", "/both")
        assert [run.status for run in await lab.platform.runs()] == ["done", "done"]
    result = await Network("plain").task("say", lambda ctx: ctx.say("Hello")).run("")
    assert (result.value.value, result.value.last_text_content) == (None, "")


async def test_only_those_in_mention_are_mentioned(bot):
    @bot.command()
    async def go(ctx, text: str):
        await ctx.say(text, mention=[ctx.user, "group:dba"])

    async with Lab(bot, groups={"dba": ["ana", "chi"]}) as lab:
        thread = await lab.command("ana", "/go @ben")
        assert list(thread.messages[-1].mentions) == ["ana", "chi"]
        await lab.direct("ben").say("ben", "go look")
        assert lab.direct("chi").last == "look"


async def test_a_button_runs_its_command_later_as_whoever_may_press_it(bot):
    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/ship")
        await lab.restart()
        await lab.advance("1d")
        assert await thread.click("ana", "Undo") == "/undo is only for ben."
        assert await thread.click("ben", "Undo") is None
        assert "ben ran /undo sha=a b times=2" in thread
        assert thread.last == "ben undid a b 2x"


async def test_a_button_is_pruned_with_its_run(bot):
    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/ship")
        await lab.advance("31d")
        await Pruning(lab.platform.database, 30 * 86_400, {}, lambda *progress: None).run()
        assert "too old" in await thread.click("ben", "Undo")


async def test_a_press_counts_once_and_only_for_a_stored_button_and_a_member(bot):
    async with Lab(bot) as lab:
        shown = (await lab.command("ana", "/ship")).messages[-1]

        def press(id, sender=Sender("ben"), value=shown.button("Undo").value):  # noqa: B008
            fields = {"question": shown.outgoing_id, "value": value, "text": "sha=other"}
            return lab.deliver(ActionEvent(id=id, sender=sender, place=shown.place, **fields))

        assert "no longer works" in await press("made up", value="undo")
        assert "Guests" in await press("guest", Sender("eve", outsider=True))
        await press("twice")
        await press("twice")
        assert [m.text for m in lab.chat.messages if "undid" in m.text] == ["ben undid a b 2x"]


async def test_an_edit_replaces_buttons_and_the_old_ones_stop_working(bot):
    @bot.command()
    async def go(ctx):
        message = await ctx.say("One", buttons=[Action("Undo", "undo", sha="1")])
        await ctx.sleep(1)
        await message.edit("Two", buttons=[Action("Undo", "undo", sha="2")])

    async with Lab(bot, capabilities=Capabilities(buttons=False)) as lab:
        thread = await lab.command("ana", "/go")
        old = re.fullmatch(r"One\nUndo: (.*)", thread.last)[1]
        await lab.advance(1)
        new = re.fullmatch(r"Two\nUndo: (.*)", thread.last)[1]
        assert "no longer works" in (await lab.command("ben", old)).reply
        await lab.command("ben", new)
        assert thread.last == "ben undid 2 1x"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"buttons": [Action("Undo", "undoo")]}, "Did you mean 'undo'?"),
        ({"buttons": [Action("Undo", "undo", shaa="1")]}, "Did you mean 'sha'?"),
        ({"buttons": [Action("Undo", "undo", sha=object())]}, "must be JSON"),
        ({"buttons": [Action("Undo", "undo", sha=SecretStr("1"))]}, "cannot hold the secret sha"),
        ({"buttons": ["Undo"]}, "takes a list such as"),
        ({"mention": "bem"}, "Did you mean 'ben'?"),
        ({"mention": "anyone"}, "cannot be mentioned"),
    ],
)
async def test_a_mistake_is_raised_when_the_message_is_posted(bot, options, complaint):
    @bot.command()
    async def go(ctx):
        await ctx.say("Hello", **options)

    async with Lab(bot) as lab:
        assert complaint in (await lab.command("ana", "/go")).last


def where(ctx):
    return f"{ctx.place.connector} {ctx.place.channel} {ctx.place.thread}"


where_from_a_library = types.FunctionType(
    where.__code__, {"__name__": "acme", "__package__": "acme"}
)


@pytest.mark.parametrize("helper", [where, where_from_a_library])
async def test_the_place_has_its_thread_though_the_heading_was_still_to_be_sent(bot, helper):
    @bot.command()
    async def go(ctx):
        return helper(ctx)

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/go")
        assert thread.last == f"local general {thread.messages[0].ref}"


async def test_a_thread_is_read_once_through_a_rate_limit_and_a_restart(bot):
    @bot.command()
    async def go(ctx):
        await ctx.sleep(1)
        said = await ctx.thread()
        await ctx.sleep(1)
        return " | ".join(f"{one.sender}: {one.text[:11]}" for one in said)

    async def limited(place, since):
        raise TryLater("Too many requests", after=60)
        yield

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/go")
        await thread.say("ben", "It is dns")
        await thread.edit("ben", "It is DNS")
        lab.chat.history = limited
        await lab.advance(1)
        await lab.restart()
        del lab.chat.history
        await lab.advance(60)
        await thread.say("chi", "Too late")
        await lab.restart()
        await lab.advance(1)
        assert thread.last == "robotlab: ana ran /go | ben: It is DNS"


async def test_a_double_click_starts_one_run_and_so_does_a_press_while_that_is_open(bot):
    @bot.command()
    async def revert(ctx, wait: int):
        await ctx.say(f"{ctx.user} reverts")
        await ctx.sleep(wait)

    @bot.command()
    async def go(ctx):
        buttons = [Action("Quick", "revert", wait=1), Action("Slow", "revert", wait=600)]
        await ctx.say("Shipped", buttons=buttons)

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/go")
        await thread.click("ben", "Quick")
        await thread.click("ben", "Slow")
        await lab.restart()
        await lab.advance(2)
        assert "already pressed Quick" in await thread.click("ben", "Quick")
        await lab.advance(60)
        assert "already pressed Slow" in await thread.click("ben", "Slow")
        await thread.click("chi", "Slow")
        await thread.click("ben", "Quick")
        reverts = [m.text[:3] for m in thread.messages if m.text.endswith("reverts")]
        assert reverts == ["ben", "ben", "chi", "ben"]


async def test_a_button_whose_command_is_private_answers_only_whoever_pressed(bot):
    bot.command("code", private=True)(lambda ctx: "It is 1234.")

    @bot.command()
    async def go(ctx):
        await ctx.say("Press.", buttons=[Action("Mine", "code")])

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/go")
        await thread.click("ben", "Mine")
        assert lab.direct("ben").last == "It is 1234."
        assert lab.room("general").last == "Press."
