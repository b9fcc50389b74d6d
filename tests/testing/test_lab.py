import asyncio
from datetime import UTC, datetime

import pytest
from pydantic import BaseModel

from robotlab import Bot, ConfigError, Context, Robot
from robotlab.testing import FakeClock, Lab, ScriptedModel


class Greeting(BaseModel):
    word: str = "Hello"


def sample_bot(begun=None):
    bot = Bot("sample", settings=Greeting)

    @bot.command()
    async def greet(ctx: Context, name: str):
        return f"{bot.settings.word}, {name}."

    @bot.command()
    async def ship(ctx: Context, names: str):
        async def one(name):
            decision = await ctx.approve(f"Ship {name}?", to="ben", timeout="1h")
            await ctx.say(f"{name}: {decision.status} {decision.reason}".strip())

        await asyncio.gather(*map(one, names.split()))

    @bot.command()
    async def tick(ctx: Context):
        for _ in range(3):
            await ctx.sleep("10m")
            await ctx.say(f"{ctx.now():%a %H:%M}")

    @bot.command()
    async def hang(ctx: Context):
        begun.set()
        await asyncio.Event().wait()

    @bot.command()
    async def think(ctx: Context, text: str):
        return await ctx.run(Robot("thinker", model="ollama/qwen3"), text)

    return bot


@pytest.fixture
def begun():
    return asyncio.Event()


@pytest.fixture
async def lab(begun):
    async with Lab(sample_bot(begun)) as lab:
        yield lab


async def test_each_command_gives_its_own_thread(lab):
    first, second = await lab.command("ana", "/greet Ben"), await lab.command("ben", "greet Chi")
    assert (first.reply, first.last, second.last) == (None, "Hello, Ben.", "Hello, Chi.")
    assert "Chi" not in first
    assert len(lab.room("general").messages) == 4


async def test_a_refused_command_has_a_reply_and_never_any_messages(lab):
    refused = await lab.command("ana", "/greet")
    await lab.command("ana", "/greet Ben")
    assert "Missing name" in refused.reply
    assert (refused.messages, refused.last) == ([], "")


async def test_commands_given_together_do_not_share_a_thread(lab):
    threads = await asyncio.gather(*(lab.command("ana", f"/greet {name}") for name in "abc"))
    assert [thread.last for thread in threads] == ["Hello, a.", "Hello, b.", "Hello, c."]


async def test_a_thread_is_a_live_view_that_outlasts_a_restart(lab):
    thread = await lab.command("ana", "/ship A")
    [question] = thread.questions
    assert question.buttons == ["Approve", "Reject", "Reject with a reason…"]
    assert list(question.mentions) == ["ben"]
    await lab.restart()
    assert "not for you" in await thread.click("chi", "Approve")
    await thread.click("ben", "Reject with a reason", text="too late")
    assert (question.buttons, thread.last) == ([], "A: rejected too late")


async def test_a_click_never_guesses_its_question(lab):
    thread = await lab.command("ana", "/ship A B")
    with pytest.raises(LookupError, match="2 messages have a button 'Approve'"):
        await thread.click("ben", "Approve")
    with pytest.raises(LookupError, match="0 messages have a button 'Yes'"):
        await thread.click("ben", "Yes")
    await thread.click("ben", "Approve", on="Ship B")
    assert thread.last == "B: approved"


async def test_what_is_typed_while_stopped_is_caught_up_with(lab):
    thread = await lab.command("ana", "/ship A")
    await lab.stop()
    await thread.say("ben", "approve")
    await lab.advance("2h")
    with pytest.raises(RuntimeError, match="stopped"):
        await thread.click("ben", "Approve")
    with pytest.raises(RuntimeError, match="stopped"):
        await lab.platform.runs()
    await lab.start()
    assert thread.last == "A: approved"


async def test_each_timer_on_the_way_fires_at_its_own_time():
    clock = FakeClock(datetime(2030, 6, 1, 23, 45, tzinfo=UTC))
    async with Lab(sample_bot(), clock=clock) as lab:
        thread = await lab.command("ana", "/tick")
        await lab.advance("1d")
    assert [m.text for m in thread.messages[1:]] == ["Sat 23:55", "Sun 00:05", "Sun 00:15"]


async def test_a_restart_cuts_off_running_code(lab, begun):
    thread = await lab.command("ana", "/hang", settle=False)
    await begun.wait()
    await lab.restart()
    assert "outcome is unknown" in thread.last


async def test_a_bot_that_hangs_fails_the_test_with_advice(lab, begun, monkeypatch):
    await lab.command("ana", "/hang", settle=False)
    await begun.wait()
    loop = asyncio.get_running_loop()
    time = loop.time
    loop.call_soon(monkeypatch.setattr, loop, "time", lambda: time() + 60)
    with pytest.raises(TimeoutError, match=r"after 60 s.*pass settle=False"):
        await lab.settle()


async def test_a_restart_can_bring_new_code(lab):
    thread = await lab.command("ana", "/tick")
    await lab.restart(Bot("other"))
    await lab.advance("10m")
    assert "on hold" in thread.last
    await lab.restart(sample_bot())
    assert thread.last == "Mon 09:10"


async def test_direct_messages_can_be_read_answered_and_made_to_fail(lab):
    lab.chat.unreachable.add("chi")
    sent = await lab.platform.broadcast("Freeze", to=["ben", "chi"], ack=True)
    await lab.settle()
    assert "Freeze" in lab.direct("ben")
    await lab.direct("ben").say("ben", "ack")
    assert await lab.platform.tally(sent) == {"ben": "acknowledged", "chi": "failed"}


async def test_a_room_needs_no_real_connector():
    bot = Bot("rooms")
    bot.command("note", room="ops")(lambda ctx: "Noted.")
    async with Lab(bot, config={"rooms": {"ops": "local:ops"}}) as lab:
        assert "room ops" in (await lab.command("ana", "/note")).reply
        assert lab.room("ops").last == "Noted."


async def test_config_reaches_the_bot_and_a_mistake_in_it_is_raised():
    async with Lab(sample_bot(), config={"sample": {"word": "Hi"}}) as lab:
        assert (await lab.command("ana", "/greet Ben")).last == "Hi, Ben."
    assert not lab.folder.exists()
    with pytest.raises(ConfigError, match="Did you mean 'word'"):
        async with Lab(sample_bot(), config={"sample": {"wrod": "Hi"}}):
            pass


async def test_every_robot_talks_to_the_labs_model_and_only_within_the_lab():
    async with Lab(sample_bot(), model=(model := ScriptedModel("Forty-two."))) as lab:
        assert (await lab.command("ana", "/think hard")).last == "Forty-two."
    async with ScriptedModel("Its own.") as other:
        assert (await Robot("alone", config=other.config).run("Hi")).reply == "Its own."
    assert [request.text for request in model.requests] == ["hard"]
