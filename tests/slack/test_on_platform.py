"""The connector on the real platform and store.

Most of these are faults that other Slack bots have had; a comment names the public report.
"""

import asyncio
import copy
import random
from contextlib import AsyncExitStack

import pytest

from robotlab.limits import TEXT_LENGTH
from tests.slack.recording import ANA, BEN, CHI
from tests.slack.rich_text import ME, box, rich_text, words
from tests.slack.server import Server
from tests.slack.standin import OPS

both_modes = pytest.mark.parametrize("mode", ["socket", "http"])


async def ship(slack, server, *names):
    await slack.command(ANA, f"/ship {' '.join(names)}")
    cards = [await slack.wait_for(f"Ship {name}?", button="Approve") for name in names]
    await server.idle()
    return cards


def label_of(card):
    return card.text.rpartition("\n[")[2].partition("]")[0]


# NousResearch/hermes-agent#104915
@both_modes
async def test_a_button_answers_its_own_question_and_an_expired_one_nothing(slack, server, clock):
    a, b = await ship(slack, server, "A", "B")
    stale = copy.copy(a)
    await slack.click(BEN, b, "Approve")
    assert await server.open_questions() == ["Ship A?"]
    await slack.wait_for("B: approved", thread=b)

    await clock.advance("61m", server.idle)
    await slack.wait_for("A: expired", thread=a)
    await ship(slack, server, "C")
    await slack.click(BEN, stale, "Approve")
    await slack.wait_for_private(BEN, "xpired")
    assert await server.open_questions() == ["Ship C?"]


# NousResearch/hermes-agent#100408
@both_modes
async def test_a_double_click_after_a_restart_is_one_answer_with_feedback(slack, server):
    (card,) = await ship(slack, server, "A")
    await server.stop(at_once=True)
    await server.start()
    stale = copy.copy(card)
    assert all(await asyncio.gather(*(slack.click(BEN, stale, "Approve") for _ in range(2))))
    await slack.wait_for_private(BEN)
    await server.idle()
    assert len(slack.posts("Ship A?")) == len(slack.posts("A: approved")) == 1
    assert "Approved by ben" in card.text
    assert not card.buttons


# NousResearch/hermes-agent#6735
@pytest.mark.parametrize("profile", [{}, {"guest": True}, {"team": "T0ELSEWHERE"}])
async def test_someone_who_was_not_asked_cannot_approve(slack, server, profile):
    slack.add_user(CHI, **profile)
    (card,) = await ship(slack, server, "A")
    await slack.click(CHI, card, "Approve")
    await slack.wait_for_private(CHI)
    await slack.reply(CHI, card, "approve")
    await slack.wait_for(lambda message: message.notified == {CHI}, thread=card)
    assert await server.open_questions() == ["Ship A?"]


# NousResearch/hermes-agent#62054
async def test_the_longest_question_loses_its_buttons_when_decided(slack, server):
    await slack.command(ANA, "/longest")
    card = await slack.wait_for(button="Approve")
    await slack.click(BEN, card, "Reject with a reason…")
    await slack.submit(BEN, "r" * 3_000)
    await slack.wait_for("Rejected by ben")
    await server.idle()
    assert not any(message.buttons for message in slack.posts())
    assert slack.transcript(card).count("x") >= TEXT_LENGTH - 3
    assert len(slack.posts("END")) == 1


# NousResearch/hermes-agent#43444
@pytest.mark.parametrize(
    ("form", "typed", "value"),
    [
        ("text", "a < b", "a < b"),
        ("choice", "100", f"{'r' * 90}99"),
        ("confirm", "yes", "True"),
        ("integer", "12", "12"),
    ],
)
async def test_every_question_can_be_answered_by_typing(slack, server, form, typed, value):
    await slack.command(ANA, f"/ask {form}")
    card = await slack.wait_for(lambda message: message.buttons)
    await slack.reply(ANA, card, typed)
    await slack.wait_for(f"Got {value}.", thread=card)


# opsdroid/opsdroid#1890
@both_modes
async def test_slow_work_delays_no_acknowledgement_and_is_not_started_twice(slack, server):
    assert await slack.command(ANA, "/slow")
    mention = await slack.mention(ANA, "slow")
    assert all(mention.acks)
    assert all(await slack.redeliver(mention))
    server.finish_slow_work.set()
    await server.idle()
    assert len(await server.platform.runs()) == len(slack.posts("Finished.")) == 2


# slackapi/bolt-python#941
@both_modes
async def test_a_mention_that_comes_as_two_events_runs_once(slack, server):
    mention = await slack.mention(ANA, "echo a")
    assert len({event["event_id"] for event in mention.events}) == 2
    await server.idle()
    assert [message.text for message in slack.posts()] == ["first=a second="]


# slackapi/bolt-python#488
@pytest.mark.parametrize("extra", [{}, {"subtype": "thread_broadcast"}, {"subtype": "file_share"}])
async def test_a_reply_counts_also_sent_to_the_channel_or_with_a_file(slack, server, extra):
    (card,) = await ship(slack, server, "A")
    await slack.reply(BEN, card, "approve", **extra)
    await slack.wait_for("A: approved", thread=card)


# slackapi/bolt-python#703
@both_modes
async def test_an_answer_counts_whichever_process_slack_gives_it_to(slack, tmp_path, postgres_url):
    first, second = (Server(slack, tmp_path, database=postgres_url) for _ in range(2))
    async with AsyncExitStack() as running:
        await first.start()
        running.push_async_callback(first.stop)
        await slack.command(ANA, "/ship A B")
        a, b = [await slack.wait_for(f"Ship {name}?") for name in "AB"]
        # The stand-in delivers to whichever came last.
        await second.start()
        running.push_async_callback(second.stop)
        assert slack.mode == "http" or len(slack.delivery.sockets) == 2
        assert await slack.click(BEN, a, "Approve")
        assert all((await slack.reply(BEN, b, f"{label_of(b)} reject")).acks)
        await slack.wait_for("A: approved", thread=a)
        await slack.wait_for("B: rejected", thread=b)
        await slack.until(lambda: not slack.posts(button="Approve"))
    assert len(slack.posts("A: approved")) == len(slack.posts("B: rejected")) == 1


# errbotio/errbot#1145, #1236 and #950
@pytest.mark.parametrize(
    ("typed", "parsed"),
    [
        ("“two words” more", "first=two words second=more"),
        ("‘two words’ more", "first=two words second=more"),
        ("a —second=b", "first=a second=b"),
        ("don't stop", "first=don't second=stop"),
        ("don’t stop", "first=don’t second=stop"),
        (f"https://x.test/?a=1&b=2 @{BEN}", "first=https://x.test/?a=1&b=2 second=@ben"),
    ],
)
async def test_arguments_survive_what_slacks_clients_do_to_them(slack, server, typed, parsed):
    assert (await slack.command(ANA, f"/echo {typed}")).text == ""
    assert (await slack.wait_for("first=")).text == parsed


# errbotio/errbot#1318
async def test_a_command_given_in_a_thread_is_answered_there(slack, server):
    root = await slack.say(BEN, "Shall we?")
    await slack.mention(ANA, "echo a", thread=await slack.reply(BEN, root, "Now?"))
    assert (await slack.wait_for("first=a")).thread_ts == root.ts


# nearform/slack-knowledgebase-chatgpt-responder#983
async def test_a_link_preview_is_neither_a_command_nor_an_answer(slack, server):
    earlier = await slack.mention(ANA, "ask text")
    card = await slack.wait_for("Which?")
    missed = await slack.reply(ANA, card, "https://x.test", deliver=False)
    await server.idle()
    for message in (earlier, card, missed):
        assert all(await slack.edit(message))
    assert await server.open_questions() == ["Which?"]
    assert slack.posts() == [card]


# slackapi/python-slack-sdk#1501
@pytest.mark.parametrize("posts_before", [0, 1], ids=["heading", "question"])
async def test_dying_after_a_post_does_not_double_it(slack, server, posts_before):
    slack.fail("chat.postMessage", "hang", skip=posts_before)
    await slack.command(ANA, "/ship A")
    await slack.until(lambda: len(slack.posts()) > posts_before)
    await server.platform.questions(run=(await server.platform.runs())[0].id)
    await server.stop(at_once=True)
    await server.start()
    await server.idle()
    heading, card = slack.posts()
    assert card.thread_ts == heading.ts
    await slack.reply(BEN, card, "approve")
    await slack.wait_for("A: approved", thread=card)


# opsdroid/opsdroid#1961
@pytest.mark.parametrize(
    "method",
    [
        *("chat.postMessage", "chat.update", "chat.postEphemeral", "users.info"),
        *(f"conversations.{name}" for name in ("info", "members", "open", "replies", "history")),
    ],
)
async def test_a_rate_limit_on_any_method_only_delays(slack, server, clock, method):
    slack.fail(method, 429, retry_after=20)
    slack.channels[OPS].members.remove(BEN)
    await slack.command(ANA, "/ship A")
    await clock.advance(30, server.idle)
    await slack.click(ANA, await slack.wait_for(button="Approve", channel=OPS), "Approve")
    await slack.wait_for_private(ANA)
    await server.stop()
    slack.channels[OPS].members.add(BEN)
    await slack.reply(BEN, slack.posts(button="Approve")[-1], "approve")
    await server.start()
    await clock.advance(60, server.idle)
    assert slack.api.faults[method][0].times == 0
    assert len(slack.posts("A: approved")) == 1
    assert not slack.posts(button="Approve")


@pytest.mark.parametrize("where", ["thread", "dm thread", "dm"])
@pytest.mark.parametrize("send_recorded", [True, False])
async def test_an_answer_typed_during_downtime_is_picked_up(slack, server, where, send_recorded):
    channel = OPS if where == "thread" else slack.dm_channel(BEN)
    if where != "thread":
        slack.channels[OPS].members.remove(BEN)
    if not send_recorded:
        slack.fail("chat.postMessage", "hang", skip=1 if where == "thread" else 2)
    await slack.command(ANA, "/ship A")
    card = await slack.wait_for("Ship A?", channel=channel)
    await server.platform.questions(run=(await server.platform.runs())[0].id)
    await server.stop(at_once=not send_recorded)
    await slack.say(BEN, "approve", channel, thread=None if where == "dm" else card)
    await server.start()
    assert await server.open_questions() == []
    assert len(slack.posts("A: approved")) == 1


async def test_in_a_dms_main_box_the_bot_asks_which_question_is_meant(slack, server):
    slack.channels[OPS].members.remove(BEN)
    _, b = await ship(slack, server, "A", "B")
    await slack.dm(BEN, "approve")
    await slack.wait_for("Which question is that for?", channel=slack.dm_channel(BEN))
    await slack.dm(BEN, label_of(b))
    await slack.wait_for("B: approved")
    assert await server.open_questions() == ["Ship A?"]


async def test_a_message_that_slack_retries_hours_late_starts_nothing_again(slack, server, clock):
    """With Delayed Events it retries for a day. Nothing rests on the event's id."""
    mention = await slack.mention(ANA, "echo a")
    await clock.advance("25h", server.idle)
    for event in mention.events:
        event["event_id"] = slack.new_id("Ev")
    assert all(await slack.redeliver(mention))
    await server.idle()
    assert len(slack.posts("first=a")) == 1


async def test_an_answer_typed_during_a_socket_gap_is_picked_up(slack, server):
    (card,) = await ship(slack, server, "A")
    await slack.reply(BEN, card, "approve", deliver=False)
    await slack.break_socket()
    await slack.wait_for("A: approved", thread=card)


@both_modes
async def test_fifty_questions_answered_in_any_order_across_a_restart(slack, server):
    """Ten share a thread and need their labels; the others have a thread each."""
    chance = random.Random(50)
    await server.stop()
    await server.start(rate_factor=10)  # It all happens in one channel, and in no time.
    await slack.command(ANA, "/survey 10")
    for number in range(10, 50):
        await slack.command(ANA, f"/survey 1 {number}")
    assert len(await server.open_questions()) == 50
    cards = [await slack.wait_for(f"Pick for #{number}.") for number in range(50)]
    picks = [f"c{number}" for number in chance.sample(range(50), 50)]

    async def answer(number, *, may_click):
        card, pick = cards[number], picks[number]
        if may_click and chance.random() < 0.5:
            assert await slack.click(ANA, card, pick)
        else:
            await slack.reply(ANA, card, f"{label_of(card)} {pick}" if number < 10 else pick)

    order = chance.sample(range(50), 50)
    await asyncio.gather(*(answer(number, may_click=True) for number in order[:20]))
    await server.stop()
    await asyncio.gather(*(answer(number, may_click=False) for number in order[20:30]))
    await server.start(rate_factor=10)
    await asyncio.gather(*(answer(number, may_click=True) for number in order[30:]))

    assert await server.open_questions() == []
    for number, card in enumerate(cards):
        results = [message.text for message in slack.posts(f"#{number} got", thread=card)]
        assert results == [f"#{number} got {picks[number]}."]
        assert f"Answered by ana: {picks[number]}" in card.text
        assert not card.buttons
    assert len(slack.posts("Pick for")) == 50


async def test_a_styled_command_runs_with_plain_arguments(slack, server):
    typed = box(ME, words(" echo ", "bold"), words("df -h", "code"), words(" _tmp_"))
    await slack.mention(ANA, "*echo* `df -h` _tmp_", blocks=rich_text(typed))
    await slack.wait_for("first=df -h second=_tmp_")


@pytest.mark.parametrize("how", ["edit", "delete", "delete unheard", "click"])
async def test_a_typed_yes_can_be_taken_back(slack, server, how):
    await slack.command(ANA, "/both")
    card = await slack.wait_for("Both?", button="Approve")
    await server.idle()
    yes = await slack.reply(BEN, card, "Sounds good :+1:")
    await slack.edit(yes)  # a link's preview
    await slack.wait_for("1 of 2", button="Withdraw my approval")
    if how == "edit":
        await slack.edit(yes, "no, wait")
    elif how == "click":
        await slack.click(BEN, card, "Withdraw my approval")
    else:
        await slack.delete(yes, deliver=how == "delete")
    await slack.reply(ANA, card, "yes")
    await slack.wait_for("1 of 2 approvals (ana)", button="Approve")
    assert await server.open_questions() == ["Both?"]
    if how != "click":
        await slack.wait_for("Your approval is withdrawn", thread=card)


async def test_a_thread_is_read_with_the_alert_that_another_app_began_it_with(slack, server):
    await server.stop()

    @server.bot.command()
    async def recap(ctx):
        return " | ".join(f"{one.sender}: {one.text}" for one in await ctx.thread())

    await server.start()
    details = [{"title": "Disk full", "text": "db1 &gt; 99%", "fallback": "Disk"}]
    alert = await slack.say(BEN, "Firing", bot_id="B0MON", username="ana", attachments=details)
    await slack.mention(ANA, "recap", thread=alert)
    read = await slack.wait_for("app:ana", thread=alert)
    assert read.text == "app:ana: Firing\nDisk full\ndb1 > 99% | ana: recap"
