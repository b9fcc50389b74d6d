import pytest

from robotlab import Bot, Context
from robotlab.connector import DeleteEvent, MessageEvent, Sender
from robotlab.testing import Lab

bot = Bot("gates")


@bot.command()
async def gate(ctx: Context, quorum: int = 2) -> str:
    return (await ctx.approve("Ship?", to=["ben", "chi"], quorum=quorum)).status


@bot.command()
async def twice(ctx: Context) -> str:
    await ctx.approve("Staging?", to="ben")
    return (await ctx.approve("Production?", to="ben")).status


@bot.command()
async def why(ctx: Context) -> str:
    return await ctx.ask("Why?")


@bot.command()
async def wipe(ctx: Context) -> str:
    return f"wipe: {await ctx.ask_confirm('Wipe it?', to='ben')}"


@bot.command()
async def later(ctx: Context) -> str:
    return (await ctx.approve("Ship?", to="chi", escalate=[("1m", "ben")])).status


@pytest.fixture
async def lab():
    async with Lab(bot, people=["ana", "ben", "chi"]) as lab:
        yield lab


@pytest.fixture
async def thread(lab):
    thread = await lab.command("ana", "/gate")
    await thread.say("ben", "yes")
    return thread


async def voters(lab):
    [question] = await lab.platform.questions()
    return question.answered_by


@pytest.mark.parametrize(
    "take_back",
    [
        lambda thread: thread.say("ben", "actually no"),
        lambda thread: thread.say("ben", "not approved"),
        lambda thread: thread.say("ben", "wait, hold off"),
        lambda thread: thread.say("ben", "yes but only staging"),
        lambda thread: thread.edit("ben", "no, wait"),
        lambda thread: thread.edit("ben", "brb"),
        lambda thread: thread.delete("ben"),
    ],
)
async def test_a_yes_is_taken_back_and_can_be_given_again(lab, thread, take_back):
    await take_back(thread)
    assert "Your approval is withdrawn" in thread.last
    assert thread.messages[-1].mentions == ["ben"]
    await thread.say("chi", "yes")
    assert await voters(lab) == ["chi"]
    await thread.click("ben", "Approve")
    assert thread.last == "approved"


async def test_the_button_withdraws_only_the_presser_s_own_yes(lab, thread):
    assert "no approval to withdraw" in await thread.click("chi", "Withdraw my approval")
    assert "is withdrawn" in await thread.click("ben", "Withdraw my approval")
    assert "Withdraw my approval" not in thread.questions[0].buttons
    [run] = await lab.platform.runs()
    assert ("withdrawn", "ben") in [
        (one.what, one.by) for one in await lab.platform.timeline(run.id)
    ]


async def test_a_program_or_a_direct_message_takes_a_yes_back_too(lab, thread):
    [question] = await lab.platform.questions()
    await lab.platform.answer(question.id, "withdraw", by="ben")
    assert await voters(lab) == []
    await thread.say("ben", "yes")
    await lab.direct("ben").say("ben", "hold on")
    assert await voters(lab) == []


async def test_thanks_talk_and_a_tidier_yes_leave_it_standing(lab, thread):
    await thread.edit("ben", "Yes, thanks!")
    await thread.say("ben", "thanks Ana, no rush")
    await thread.delete("ben")
    await thread.say("ben", "I'll watch the graphs")
    assert thread.last == "ben: I'll watch the graphs"
    assert await voters(lab) == ["ben"]


@pytest.mark.parametrize("how", ["say", "edit"])
async def test_an_outright_no_after_a_yes_rejects(thread, how):
    await getattr(thread, how)("ben", "no")
    assert thread.last == "rejected"


@pytest.mark.parametrize(
    "take_back",
    [
        lambda thread: thread.say("ben", "wait"),
        lambda thread: thread.edit("ben", "let me see"),
        lambda thread: thread.delete("ben"),
    ],
)
async def test_what_is_taken_back_during_downtime_does_not_count(lab, thread, take_back):
    await lab.stop()
    await thread.say("chi", "yes")
    await take_back(thread)
    await lab.start()
    await lab.settle()
    assert await voters(lab) == ["chi"]
    assert "Your approval is withdrawn" in thread


@pytest.mark.parametrize("overtaken_by", ["a doubt", "its deletion"])
async def test_a_yes_that_is_delivered_late_does_not_count(lab, overtaken_by):
    thread = await lab.command("ana", "/gate 1")
    place = thread.messages[-1].place
    yes = MessageEvent(
        id="late", ref="late", sender=Sender("ben"), place=place, at=lab.chat.tick(), text="yes"
    )
    await lab.advance("1m")
    if overtaken_by == "a doubt":
        await thread.say("ben", "hang on")
    else:
        await lab.deliver(DeleteEvent(id="gone", place=place, message="late"))
    await lab.deliver(yes)
    assert await voters(lab) == []


async def test_editing_an_old_yes_does_not_approve_the_next_question(lab):
    thread = await lab.command("ana", "/twice")
    await thread.say("ben", "yes")
    await thread.edit("ben", "Yes!")
    assert "An edit is no answer" in thread.last
    await lab.restart()
    assert await voters(lab) == []


async def test_a_doubt_that_comes_too_late_is_told_so_once(thread):
    await thread.say("chi", "yes")
    await thread.say("ben", "wait!")
    assert "That question is closed. Approved by ben and chi." in thread.last
    await thread.say("ben", "oh no")
    assert thread.last == "ben: oh no"


async def test_someone_who_was_asked_gets_one_private_hint_with_the_buttons(lab):
    thread = await lab.command("ana", "/gate 1")
    await thread.say("ana", "this fixes the login")
    await thread.say("ben", "knock yourself out")
    await lab.restart()
    await thread.say("ben", "I mean it")
    assert thread.last == "ben: I mean it"
    assert not lab.direct("ana").messages
    [hint] = lab.direct("ben").messages
    assert "did not count" in str(hint)
    await lab.direct("ben").click("ben", "Approve")
    assert thread.last == "approved"


async def test_someone_who_was_asked_again_gets_no_hint_as_well(lab):
    thread = await lab.command("ana", "/gate 1")
    await thread.say("ben", "No, that's fine, go ahead")
    assert "not a clear answer" in thread.last
    await thread.say("ben", "picky bot")
    assert not lab.direct("ben").messages


async def test_words_that_may_be_a_retraction_get_the_button_for_it(lab, thread):
    await thread.say("ben", "thanks, no rush")
    assert not lab.direct("ben").messages
    await thread.say("ben", "my gut says otherwise")
    assert await voters(lab) == ["ben"]
    await lab.direct("ben").click("ben", "Withdraw my approval")
    assert await voters(lab) == []


async def test_a_free_text_question_says_that_the_next_message_answers_it(lab):
    thread = await lab.command("ana", "/why")
    assert "Your next message here is the answer" in thread.questions[0].card.hint


async def test_a_hint_that_cannot_be_delivered_makes_nobody_unreachable(lab):
    thread = await lab.command("ana", "/later")
    await lab.advance("2m")
    lab.chat.unreachable.add("ben")
    await thread.say("ben", "reading the diff")
    assert "Waiting for chi and ben." in thread


@pytest.mark.parametrize(
    ("talk", "yes"),
    [
        ("is staging green", "yes"),
        ("Ben, how is the migration? Did it finish", "looks good"),
        ("hey ben did the migration finish", "👍"),
        ("mind if I restart staging", "sure"),
        ("can I restart staging meanwhile?", "go ahead"),
    ],
)
async def test_a_yes_that_may_answer_a_colleague_does_not_approve(lab, talk, yes):
    thread = await lab.command("ana", "/gate")
    await thread.say("chi", talk)
    await thread.say("chi", "yes")
    await thread.say("ben", "let me look")
    await lab.restart()
    await thread.say("ben", yes)
    assert "may be a reply to chi" in thread.last
    assert await voters(lab) == ["chi"]

    await thread.say("ben", "yes, approved")
    assert thread.last == "approved"


@pytest.mark.parametrize(
    "talk", ["The diff: https://git.example.com/compare?from=1", "staging is green", "thanks Ben!"]
)
async def test_talk_that_asks_nothing_leaves_a_yes_alone(lab, thread, talk):
    await thread.say("ana", talk)
    await thread.say("chi", "yes")
    assert thread.last == "approved"


async def test_a_yes_that_may_answer_a_colleague_confirms_nothing(lab):
    thread = await lab.command("ana", "/wipe")
    await thread.say("chi", "did you have lunch")
    await thread.say("ben", "yes")
    pointed = f"{thread.questions[0].card.label} yes"
    assert f'write "{pointed}"' in thread.last
    await thread.say("ben", pointed)
    assert thread.last == "wipe: True"
