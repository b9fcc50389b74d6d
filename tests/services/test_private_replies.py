import asyncio

import pytest

from robotlab import Action, Bot, File, UsageError
from robotlab.connector import Capabilities
from robotlab.testing import Lab


def sample_bot():
    bot = Bot("ops")

    def check(user, how):
        if how == "wrong":
            raise UsageError("The code is not that.")

    @bot.command(private=True, check=check)
    async def code(ctx, how: str):
        await ctx.say("Looking.")
        if how == "slowly":
            await ctx.sleep("2h")
        elif how == "badly":
            raise OSError("1234 leaked")
        elif how == "edited":
            progress = await ctx.say("0%")
            for done in ("50%", "100%"):
                await ctx.sleep(5)
                await progress.edit(done)
        elif how == "filed":
            await ctx.say("Here.", files=[File("code.txt", b"1234")])
        elif how == "approved" and not await ctx.approve("Show it?", to="ben"):
            return "No."
        return "It is 1234."

    @bot.command()
    async def for_me(ctx):
        await ctx.start("code", "now", by=ctx.user)
        await ctx.say("Or press.", buttons=[Action("Mine", "code", how="now")])

    return bot


@pytest.fixture
async def lab():
    async with Lab(sample_bot(), config={"rooms": {"ops": "local:ops"}}) as lab:
        yield lab
        assert "1234" not in lab.room("general") and "1234" not in lab.direct("ben")


async def test_a_prompt_reply_or_failure_is_ephemeral(lab):
    assert (await lab.command("ana", "/code now")).reply == "Looking.\nIt is 1234."
    assert "1234 leaked" in (await lab.command("ana", "/code badly")).reply
    assert lab.chat.messages == []


async def test_a_late_reply_goes_directly_and_says_what_it_answers(lab):
    thread = await lab.command("ana", "/code slowly")
    await lab.restart()
    await lab.advance("2h")
    assert thread.reply == "Looking."
    assert str(lab.direct("ana")) == "In reply to your /code:\nIt is 1234."
    assert lab.room("general").messages == []


async def test_a_file_goes_directly_and_so_does_all_after_it(lab):
    await lab.command("ana", "/code filed")
    with_file, last = lab.direct("ana").messages
    assert [one.name for one in with_file.files] == ["code.txt"] and last.text == "It is 1234."


async def test_others_are_asked_directly(lab):
    await lab.command("ana", "/code approved")
    await lab.direct("ben").click("ben", "Approve")
    assert lab.direct("ana").last == "It is 1234."
    assert lab.room("general").messages == []


@pytest.mark.parametrize(("how", "told"), [("now", "It is 1234."), ("wrong", "not that")])
async def test_typed_in_a_channel_it_gets_no_reply_there(lab, how, told):
    await lab.room("general").say("ana", f"code {how}", to_bot=True)
    assert [message.sender for message in lab.chat.messages] == ["ana"]
    [shown] = lab.chat.ephemeral.values()
    assert told in shown[-1]


async def test_typed_in_a_direct_conversation_it_is_answered_there(lab):
    await lab.direct("ana").say("ana", "code now")
    assert lab.direct("ana").last == "It is 1234." and not lab.chat.ephemeral


async def test_started_by_a_run_or_a_button_it_stays_out_of_that_thread(lab):
    thread = await lab.command("ana", "/for_me")
    await thread.click("chi", "Mine")
    assert lab.direct("ana").last == lab.direct("chi").last == "It is 1234."


async def test_an_edit_goes_on_as_one_direct_message(lab):
    thread = await lab.command("ana", "/code edited")
    await lab.advance(10)
    assert thread.reply == "Looking.\n0%"
    assert sorted(m.text for m in lab.direct("ana").messages) == ["100%", "It is 1234."]


async def test_a_program_that_names_a_room_shares_the_reply(lab):
    await lab.platform.start("code", "now", by="ana", room="ops")
    await lab.settle()
    assert lab.room("ops").last == "It is 1234."


async def test_a_reply_that_a_crash_cut_off_is_sent_after_the_restart(lab, monkeypatch):
    reached = asyncio.Event()

    async def hang(message, event):
        reached.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(lab.chat, "send_ephemeral", hang)
        thread = await lab.command("ana", "/code slowly", settle=False)
        await reached.wait()
        while [run.status for run in await lab.platform.runs()] != ["waiting"]:
            pass  # Otherwise the stop would cut the run off too.
        await lab.stop()
    await lab.start()
    assert thread.reply == "Looking."


async def test_a_service_with_short_messages_gets_it_directly():
    async with Lab(sample_bot(), capabilities=Capabilities(size_limit=160, threads=False)) as lab:
        await lab.command("ana", "/code now")
        assert [m.text for m in lab.direct("ana").messages] == ["Looking.", "It is 1234."]


def test_a_private_command_has_no_room():
    with pytest.raises(ValueError, match="is private, so it has no room"):
        Bot("b").command("x", private=True, room="ops")(lambda ctx: None)
