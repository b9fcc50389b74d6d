"""The connector on the real platform and store.

Some of these are faults that other bots have had; a comment names the public report.
"""

import asyncio
import copy
import random
import re

import pytest

from robotlab import Action, Cyborg
from robotlab.limits import TEXT_LENGTH
from robotlab_discord import DiscordConnector
from robotlab_slack import SlackConnector
from tests.discord.server import Server
from tests.discord.standin import ANA, BEN, CHI, OPS
from tests.slack.standin import Slack

either_way = pytest.mark.parametrize("message_content", [False, True])
DEE = "100000000000000004"


async def ship(discord, server, *names, channel=OPS):
    await discord.command(ANA, f"/ship {' '.join(names)}")
    cards = [await discord.wait_for(f"Ship {name}?", channel=channel) for name in names]
    await server.idle()
    return cards


async def hide_the_channel_from_ben(discord, server, *other_connectors):
    await server.stop()
    discord.channels[OPS].members.remove(BEN)
    await server.start(*other_connectors)
    return discord.dm_channel(BEN)


def label_of(card):
    return re.search(r"^\[(q\w+)\]", card.text, re.MULTILINE)[1]


# NousResearch/hermes-agent#104915
async def test_a_button_answers_its_own_question_and_an_expired_one_nothing(discord, server, clock):
    a, b = await ship(discord, server, "A", "B")
    stale = copy.copy(a)
    await discord.click(BEN, b, "Approve")
    assert await server.open_questions() == ["Ship A?"]
    await discord.wait_for("B: approved", thread=b)

    await clock.advance("61m", server.idle)
    await discord.wait_for("A: expired", thread=a)
    await ship(discord, server, "C")
    assert "xpired" in (await discord.click(BEN, stale, "Approve")).text
    assert await server.open_questions() == ["Ship C?"]


# NousResearch/hermes-agent#100408 and avibe-bot/avibe#52
async def test_a_double_click_long_after_a_restart_is_one_answer_with_feedback(
    discord, server, clock
):
    (card,) = await ship(discord, server, "A")
    await server.stop(at_once=True)
    await server.start()
    await clock.advance("16m", server.idle)  # past the life of a view, and of a token
    stale = copy.copy(card)
    assert all(await asyncio.gather(*(discord.click(BEN, stale, "Approve") for _ in range(2))))
    await server.idle()
    assert len(discord.private(BEN)) == 1
    assert len(discord.posts("Ship A?")) == len(discord.posts("A: approved")) == 1
    assert "Approved by ben" in card.text
    assert not card.buttons


# NousResearch/hermes-agent#6735
async def test_someone_who_was_not_asked_cannot_approve(discord, server):
    (card,) = await ship(discord, server, "A")
    assert (await discord.click(CHI, card, "Approve")).text
    await discord.reply(CHI, card, "approve")
    await discord.wait_for(lambda message: message.notified == {CHI}, thread=card)
    assert await server.open_questions() == ["Ship A?"]


# NousResearch/hermes-agent#11339
async def test_echoed_text_pings_nobody_when_sent_or_edited(discord, server):
    pings = f"@everyone,@here,<@&5>,<@{CHI}>"
    await discord.mention(ANA, f"ship {pings}")
    await discord.command(ANA, f"/ship {pings}")
    await discord.until(lambda: len(discord.posts(button="Approve")) == 2)
    for card in discord.posts(button="Approve"):
        await discord.click(BEN, card, "Reject with a reason…")
        await discord.submit(BEN, pings)
    await server.idle()
    assert len(discord.posts(f"Rejected by ben: {pings}")) == 2
    assert set().union(*(message.notified for message in discord.posts())) == {BEN}


# Rapptz/discord.py#9856
async def test_a_run_goes_on_after_its_token_has_expired_and_its_thread_is_archived(
    discord, server, clock
):
    (card,) = await ship(discord, server, "A")
    await clock.advance("16m", server.idle)
    await discord.archive(card)
    (question,) = await server.platform.questions()
    await server.platform.answer(question.id, "approve", by="ben")
    await discord.wait_for("A: approved", thread=card)
    assert "Approved by ben" in card.text


async def test_the_longest_question_loses_its_buttons_when_decided(discord, server):
    await discord.command(ANA, "/longest")
    card = await discord.wait_for(button="Approve")
    await discord.click(BEN, card, "Reject with a reason…")
    await discord.submit(BEN, "r" * 4_000)
    await server.idle()
    assert discord.posts("Rejected by ben")
    assert not any(message.buttons for message in discord.posts())
    assert discord.transcript(card).count("x") >= TEXT_LENGTH - 3


@pytest.mark.parametrize(
    ("form", "typed", "value"),
    [
        ("text", "a < *b*", "a < *b*"),
        ("choice", "100", f"{'r' * 90}99"),
        ("confirm", "yes", "True"),
        ("integer", "12", "12"),
    ],
)
@pytest.mark.parametrize("where", ["thread", "dm"])
async def test_every_question_can_be_answered_by_typing(discord, server, where, form, typed, value):
    await discord.command(
        ANA, f"/ask {form}", OPS if where == "thread" else discord.dm_channel(ANA)
    )
    card = await discord.wait_for(lambda message: message.buttons)
    await (discord.reply(ANA, card, typed) if where == "thread" else discord.dm(ANA, typed))
    await discord.wait_for(f"Got {value}.", thread=card)


@either_way
async def test_plain_typing_in_a_thread_counts_only_with_the_intent(
    discord, server, message_content
):
    await discord.command(ANA, "/ask text")
    card = await discord.wait_for("Which?")
    await server.idle()
    await discord.reply(ANA, card, "")
    await discord.mention(ANA, "", to=card)
    await discord.say(ANA, "unaddressed", thread=card)
    await discord.mention(ANA, "addressed", thread=card)
    result = await discord.wait_for("Got ", thread=card)
    assert result.text == ("Got unaddressed." if message_content else "Got addressed.")


@pytest.mark.parametrize("how", ["slash", "mention"])
async def test_a_command_given_in_a_thread_is_answered_there(discord, server, how):
    first = await discord.say(BEN, "Shall we?")
    give = discord.command if how == "slash" else discord.mention
    await give(ANA, "/ask confirm", thread=first)
    assert (await discord.wait_for("Which?")).channel == first.id


async def test_a_mention_that_is_delivered_twice_starts_one_thread(discord, server):
    mention = await discord.mention(ANA, "ask confirm")
    await discord.redeliver(mention)
    await discord.wait_for("Which?", thread=mention)
    await server.stop()
    assert len(discord.posts()) == 1


async def test_mistakes_help_and_refusals_are_private(discord, server):
    discord.add_user(DEE, guild=None)
    assert "/ship" in (await discord.command(ANA, "/robotlab help")).text
    assert "Usage" in (await discord.command(ANA, "/robotlab survey many")).text
    assert "cannot use" in (await discord.command(DEE, "/ship A", discord.dm_channel(DEE))).text
    assert not discord.posts()


@pytest.mark.parametrize("how", ["main box", "reply"])
async def test_in_a_dm_the_bot_asks_which_question_is_meant(discord, server, how):
    dm = await hide_the_channel_from_ben(discord, server)
    _, b = await ship(discord, server, "A", "B", channel=dm)
    await discord.dm(BEN, "approve")
    which = await discord.wait_for("Which question is that for?", channel=dm)
    await discord.say(BEN, label_of(b), dm, to=which if how == "reply" else None)
    await discord.wait_for("B: approved")
    assert await server.open_questions() == ["Ship A?"]


async def test_a_question_for_a_locked_thread_goes_to_its_people(discord, server, clock):
    discord.fail("post_message", 429, skip=2)
    await discord.command(ANA, "/ship A")
    await server.idle()
    await discord.archive(discord.posts()[0], lock=True)
    await clock.advance(70, server.idle)
    assert discord.posts("Ship A?") == discord.posts(channel=discord.dm_channel(BEN)) != []


async def test_closed_dms_fall_back_to_the_next_address(discord, server, clock):
    discord.users[BEN]["dms"] = False
    async with Slack(["U0BEN"], clock=clock) as slack:
        await hide_the_channel_from_ben(discord, server, SlackConnector(**slack.settings))
        await discord.command(ANA, "/ship A")
        await slack.click("U0BEN", await slack.wait_for("Ship A?"), "Approve")
        await discord.wait_for("A: approved")
        await server.stop()


@pytest.mark.parametrize("posts_before", [0, 2], ids=["heading", "question"])
async def test_dying_after_a_post_does_not_double_it(discord, server, clock, posts_before):
    discord.fail("post_message", "hang", skip=posts_before)
    await discord.command(ANA, "/ship A")
    await discord.until(lambda: len(discord.posts()) > bool(posts_before))
    await server.platform.questions(run=(await server.platform.runs())[0].id)
    await server.stop(at_once=True)
    await clock.advance("10m")
    await server.start()
    await server.idle()
    heading, card = discord.posts()
    assert card.channel == heading.id
    await discord.reply(BEN, card, "approve")
    await discord.wait_for("A: approved", thread=card)


@pytest.mark.parametrize("where", ["thread", "dm reply", "dm"])
@pytest.mark.parametrize("send_recorded", [True, False])
async def test_an_answer_typed_during_downtime_is_picked_up(
    discord, server, clock, where, send_recorded
):
    channel = OPS if where == "thread" else await hide_the_channel_from_ben(discord, server)
    if not send_recorded:
        discord.fail("post_message", "hang", skip=2 if where == "thread" else 3)
    await discord.command(ANA, "/ship A")
    card = await discord.wait_for("Ship A?", channel=channel)
    await server.platform.questions(run=(await server.platform.runs())[0].id)
    await server.stop(at_once=not send_recorded)
    await discord.say(BEN, "approve", channel, to=None if where == "dm" else card)
    await clock.advance("10m")
    await server.start()
    assert await server.open_questions() == []
    assert len(discord.posts("A: approved")) == len(discord.posts("Ship A?", channel=channel)) == 1


async def test_an_answer_typed_between_two_sessions_is_picked_up(discord, server):
    (card,) = await ship(discord, server, "A")
    await discord.reply(BEN, card, "approve", deliver=False)
    await discord.break_socket("invalidate")
    await discord.wait_for("A: approved", thread=card)


@pytest.mark.parametrize("kind", [429, 503])
@pytest.mark.parametrize(
    "call", ["post_message", "start_thread", "open_dm", "get_messages", "edit_message"]
)
async def test_a_rate_limit_or_an_outage_only_delays(discord, server, clock, call, kind):
    discord.fail(call, kind)
    dm = await hide_the_channel_from_ben(discord, server)
    await discord.command(ANA, "/ship A")
    await clock.advance(70, server.idle)
    await server.stop()
    await discord.reply(BEN, await discord.wait_for("Ship A?", channel=dm), "approve")
    await server.start()
    await clock.advance(70, server.idle)
    assert discord.api.faults[call][0].times == 0
    assert len(discord.posts("A: approved")) == 1
    assert not discord.posts(button="Approve")


@either_way
async def test_fifty_questions_in_one_thread_across_a_restart(discord, server, message_content):
    chance = random.Random(50)
    await discord.command(ANA, "/survey 50")
    assert len(await server.open_questions()) == 50
    cards = [await discord.wait_for(f"Pick for #{number}.") for number in range(50)]
    picks = [f"c{number}" for number in chance.sample(range(50), 50)]
    labels = [question.id for question in await server.platform.questions()]

    async def answer(number, ways):
        card, pick, way = cards[number], picks[number], chance.choice(ways)
        if way == "click":
            assert await discord.click(ANA, card, pick)
        elif way == "reply":
            await discord.reply(ANA, card, pick)
        else:
            # Labels are short and random, so two of fifty may be the same.
            label = label_of(card)
            unique = sum(one.startswith(label) for one in labels) == 1
            say = discord.say if message_content else discord.mention
            await (
                say(ANA, f"{label} {pick}", thread=card) if unique else answer(number, ["reply"])
            )

    order, typing = chance.sample(range(50), 50), ["reply", "label"]
    await asyncio.gather(*(answer(number, [*typing, "click"]) for number in order[:20]))
    await server.stop()
    await asyncio.gather(*(answer(number, typing) for number in order[20:30]))
    await server.start()
    await asyncio.gather(*(answer(number, [*typing, "click"]) for number in order[30:]))

    await discord.until(lambda: len(discord.posts(" got ")) >= 50)
    assert await server.open_questions() == []
    assert len({card.channel for card in cards}) == 1
    for number, card in enumerate(cards):
        results = [message.text for message in discord.posts(f"#{number} got", thread=card)]
        assert results == [f"#{number} got {picks[number]}."]
        assert f"Answered by ana: {picks[number]}" in card.text
        assert not card.buttons
    assert len(discord.posts("Pick for")) == 50


async def test_a_lone_script_takes_a_click_and_removes_its_buttons(discord):
    async def ask(text):
        asking = asyncio.create_task(ana.ask(text, choices=["red", "green"]))
        return asking, await discord.wait_for(text)

    ana = Cyborg("ana", channel=DiscordConnector(**discord.settings).to(ANA))
    try:
        asking, first = await ask("Colour?")
        await discord.dm(ANA, "blue")
        again = (await discord.until(lambda: discord.posts(button="red")[1:]))[0]
        await discord.click(ANA, again, "green")
        assert await asking == "green"
        await discord.until(lambda: not (first.buttons or again.buttons))
        asking, unanswered = await ask("And the trim?")
        stale = copy.copy(unanswered)
    finally:
        await ana.close()
    assert await asking is None
    assert not unanswered.buttons

    ana = Cyborg("ana", channel=DiscordConnector(**discord.settings).to(ANA))
    try:
        await ana.tell("Back again.")
        assert "closed" in (await discord.click(ANA, stale, "red")).text
    finally:
        await ana.close()


async def test_an_argument_that_may_be_in_italics_is_refused_with_both_readings(discord, server):
    await discord.mention(ANA, "ship *A*")
    await discord.wait_for("could mean A in italics")
    assert not await server.platform.runs()
    await discord.mention(ANA, "ship `*A*`")
    await discord.wait_for("Ship *A*?")


async def test_a_styled_command_runs_with_plain_arguments(discord, server):
    await discord.mention(ANA, "*ship* **A**")
    await discord.wait_for("Ship A?")


@pytest.mark.parametrize("how", ["edit", "delete"])
async def test_a_typed_yes_can_be_taken_back(discord, server, how):
    await discord.command(ANA, "/both")
    card = await discord.wait_for("Both?")
    await server.idle()
    yes = await discord.reply(BEN, card, "Sounds good 👍")
    await discord.wait_for("1 of 2", button="Withdraw my approval")
    await (discord.edit(yes, "no, wait") if how == "edit" else discord.delete(yes))
    await discord.wait_for("Your approval is withdrawn", thread=card)
    await discord.click(ANA, card, "Approve")
    assert await server.open_questions() == ["Both?"]


async def test_a_message_mentions_is_edited_and_keeps_its_button_after_a_restart(discord, tmp_path):
    server = Server(discord, tmp_path)

    @server.bot.command()
    async def recap(ctx, sha: str):
        return f"{sha} in {ctx.place.channel}: {[said.sender for said in await ctx.thread()]}"

    @server.bot.command()
    async def copy(ctx):
        message = await ctx.say(f"<@{ANA}> @everyone", mention="ben")
        await ctx.sleep(1)
        await message.edit("Copied", buttons=[Action("Recap", "recap", sha="abc")])

    await server.start()
    await discord.command(ANA, "/copy")
    first = await discord.wait_for("everyone")
    assert first.notified == {BEN}
    await discord.clock.advance(1, server.idle)
    copied = await discord.wait_for("Copied", button="Recap")
    assert copied.id == first.id
    await discord.reply(BEN, copied, "status")
    await discord.wait_for("/copy: done")
    await server.stop()
    await server.start()
    await discord.click(BEN, copied, "Recap")
    await discord.wait_for(f"abc in {OPS}: ['robotlab', 'robotlab', 'ben', 'robotlab', 'robotlab']")
    await server.stop()


@pytest.mark.parametrize("message_content", [True])
@pytest.mark.parametrize(("is_app", "sender"), [(True, "app:"), (False, "ben")])
async def test_a_thread_is_read_with_the_message_that_it_hangs_from(
    discord, tmp_path, is_app, sender
):
    server, read = Server(discord, tmp_path), []

    @server.bot.command()
    async def recap(ctx):
        read.extend(await ctx.thread())
        return "Read it"

    await server.start()
    alert = {"webhook_id": "5", "embeds": [{"title": "Disk full"}]} if is_app else {}
    first = await discord.say(BEN, "" if is_app else "Disk full", **alert)
    await discord.mention(ANA, "recap", thread=first)
    await discord.wait_for("Read it")
    await server.stop()
    assert [one.text for one in read] == ["Disk full", "recap"]
    assert read[0].sender.startswith(sender) and read[0].from_bot == is_app
