import asyncio
import copy

import pytest

from robotlab.connector import Button, CommandInfo, Place, Sender
from robotlab.errors import StoreError
from robotlab_discord import inbound
from tests.discord.recording import card, outgoing
from tests.discord.standin import ANA, BEN, BOT_USER, CHI, GUILD, OPS
from tests.discord.standin_world import BOT_ROLE, PERMISSIONS, TEXT, VOICE

DEE, ELSEWHERE, LOBBY = "100000000000000004", "800000000000000002", "700000000000000002"
with_intent = pytest.mark.parametrize("message_content", [True])


@pytest.fixture
def host(host):
    host.commands = [CommandInfo("run", "", "", [])]
    return host


async def ask(discord, connector, *buttons):
    await connector.send(outgoing(card=card(*[buttons] if buttons else [])))
    return discord.posts()[-1]


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("reply", [None, "Not <@1> *so* @everyone", "word " * 1000 + "end"])
@pytest.mark.parametrize("how", ["command", "click"])
async def test_the_reply_is_private_and_no_thinking_is_left(
    discord, connector, host, monkeypatch, how, reply, slow
):
    question, host.reply = await ask(discord, connector), reply
    if slow:
        monkeypatch.setattr(inbound, "DEFER_AFTER", 0.01)
        host.open.clear()
    using = (
        discord.click(ANA, question, "Approve") if how == "click" else discord.command(ANA, "/run")
    )
    using = asyncio.create_task(using)
    if slow:
        await discord.until(lambda: any(message.thinking for message in discord.ephemerals))
        host.open.set()
    assert await using
    await connector.stop()
    shown = " ".join(message.text.partition("\n")[0] for message in discord.ephemerals)
    assert shown == (reply or "")
    assert not any(message.thinking or message.notified for message in discord.ephemerals)
    assert len(host.events) == 1


async def test_a_quick_commit_comes_before_the_response(discord, connector, host, monkeypatch):
    monkeypatch.setattr(inbound, "DEFER_AFTER", 60)
    host.open.clear()
    command = await discord.command(ANA, "/run", wait=False)
    await host.entered.wait()
    await connector.send(outgoing())
    assert command.response is None
    host.open.set()
    await discord.until(lambda: command.response)


async def test_a_mention_that_is_not_stored_is_answered(discord, connector, host):
    host.reply = StoreError("disk full")
    await discord.say(ANA, "lunch?")
    await discord.mention(ANA, "run")
    await discord.wait_for("could not store that")
    await connector.stop()
    assert len(discord.posts()) == 1


async def test_the_sender_hears_of_a_failed_commit(discord, connector, host):
    host.reply = StoreError("disk full")
    assert "try again" in (await discord.command(ANA, "/run")).text
    await discord.dm(ANA, "yes")
    await asyncio.wait_for(host.reconnections.get(), 20)


async def test_a_stop_during_a_commit_leaves_no_thinking(discord, connector, host, monkeypatch):
    monkeypatch.setattr(inbound, "DEFER_AFTER", 0)
    monkeypatch.setattr(inbound, "GRACE", 0.5)
    host.open.clear()
    command = await discord.command(ANA, "/run", wait=False)
    await discord.until(lambda: command.thinking)
    await connector.stop()
    assert "try again" in command.text


async def test_a_redelivery_has_the_same_id(discord, connector, host):
    for event in (await discord.command(ANA, "/run"), await discord.dm(ANA, "hello")):
        await discord.redeliver(event)
    assert len({(await host.next_event()).id for _ in range(4)}) == 2


@pytest.mark.parametrize(
    ("channel", "told"),
    [
        ({"denied": ["create_public_threads"]}, "I lack Create Public Threads."),
        ({"denied": ["view_channel", "send_messages"]}, "I lack View Channel, Send Messages."),
        ({"type": VOICE}, "Use a text channel"),
    ],
)
async def test_no_command_starts_where_the_bot_cannot_work(discord, connector, host, channel, told):
    discord.add_channel(LOBBY, [ANA], **channel)
    assert told in (await discord.command(ANA, "/run", LOBBY)).text
    assert not host.events


@pytest.mark.parametrize(
    ("kind", "lacking", "told"),
    [(TEXT, "create_public_threads", "I lack Create Public Threads."), (VOICE, None, "Use a text")],
)
async def test_nor_does_a_mention_start_one_there(discord, connect, host, kind, lacking, told):
    discord.add_channel(LOBBY, [ANA], type=kind)
    discord.role_permissions -= PERMISSIONS.get(lacking, 0)
    await connect()
    request = await discord.mention(ANA, "run", LOBBY)
    refusal = await discord.wait_for(told, channel=LOBBY, timeout=3)
    await discord.redeliver(request)
    await discord.until(lambda: discord.count("post_message") == 2)
    assert discord.posts() == [refusal]
    assert not host.events


async def test_a_command_knows_its_thread_or_dm(discord, connector, host):
    first = await discord.say(BEN, "Shall we?")
    await discord.command(ANA, "/run", thread=first)
    await discord.command(ANA, "/run", discord.dm_channel(ANA))
    places = [Place(OPS, first.id), Place(discord.dm_channel(ANA), direct=True)]
    assert [event.place for event in host.events] == places


async def test_a_form_opened_before_a_restart_is_taken_after_it(discord, connect, host):
    question = await ask(discord, await connect())
    await connect()
    await discord.click(ANA, question, "Reject")
    assert discord.forms[ANA][0]["components"][0]["label"] == "Why not?"
    assert not host.events
    await connect()
    assert await discord.submit(ANA, "Too *risky*\ntoday")
    (event,) = host.events
    assert (event.question, event.value, event.text) == ("q1", "reject", "Too *risky*\ntoday")


@pytest.mark.parametrize("prompt", [None, "😀" * 60])
async def test_each_of_a_hundred_long_choices_can_be_told_apart(discord, connector, host, prompt):
    choices = [Button(f"{'😀' * 60}{n}", f"choice-{n}", prompt=prompt) for n in range(100)]
    others = [Button("No", "no", "danger"), Button("No, because…", "no-because", prompt="Why")]
    question = await ask(discord, connector, Button("Yes", "yes", "primary"), *choices, *others)
    assert len(question.buttons) == 103
    await discord.click(ANA, question, next(b for b in question.buttons if b.startswith("100) ")))
    if prompt:
        await discord.submit(ANA, "")
    assert host.events[0].value == "choice-99"


async def test_a_control_that_is_not_ours_gets_a_reply(discord, connector, host):
    stale = copy.copy(await ask(discord, connector))
    stale.components = [{"components": [{"type": 2, "label": "Old", "custom_id": "old bot 1"}]}]
    assert "no longer" in (await discord.click(ANA, stale, "Old")).text
    assert not host.events


async def test_without_the_intent_only_what_is_said_to_the_bot_is_heard(discord, connector, host):
    question = await ask(discord, connector)
    await discord.say(ANA, "in the thread", thread=question)
    await discord.reply(ANA, question, "with no ping", ping=False)
    await discord.reply(ANA, question, "with a ping")
    await discord.mention(ANA, "by name", thread=question)
    await connector.stop()
    assert [event.text for event in host.events] == ["with a ping", "by name"]
    assert {event.place for event in host.events} == {Place(OPS, question.id)}


@with_intent
async def test_only_the_words_of_people_are_heard(discord, connector, host):
    other_bot = discord.add_user(DEE, bot=True)
    discord.channels[OPS].members.add(other_bot)
    await connector.send(outgoing("from the bot itself"))
    await discord.say(other_bot, "from another")
    await discord.say(ANA, "from a webhook", webhook_id="5")
    await discord.say(ANA, "the name of a new thread", type=18)
    await discord.say(ANA, "")
    await discord.edit(await discord.say(ANA, "missed", deliver=False), "edited")
    await discord.say(ANA, "at last")
    assert (await host.next_event()).text == "at last"


@with_intent
@pytest.mark.parametrize(
    ("typed", "text", "addressed", "for_someone_else"),
    [
        (f"<@{BOT_USER}>: ask <@!{BEN}>, or <@{CHI}>", f"ask @ben, or @{CHI}", True, False),
        (f"<@&{BOT_ROLE}> help", "help", True, False),
        (f"<@{BEN}> yes", "@ben yes", False, True),
        (f"<#{OPS}> <:up:12> <https://x.test/a_b>", "#ops :up: https://x.test/a_b", False, False),
        (r"C:\temp\*.log <b>", r"C:\temp\*.log <b>", False, False),
    ],
)
async def test_markup_becomes_plain(
    discord, connector, host, typed, text, addressed, for_someone_else
):
    await discord.say(ANA, typed)
    event = await host.next_event()
    assert (event.text, event.addressed, event.for_someone_else) == (
        text,
        addressed,
        for_someone_else,
    )


@with_intent
async def test_talk_between_people_is_for_someone_else(discord, connector, host):
    question = await ask(discord, connector)
    await discord.reply(ANA, await discord.say(BEN, "Lunch?", deliver=False), "yes")
    await discord.reply(ANA, question, f"@{BEN} what do you think?")
    await discord.reply(ANA, question, f"@{BEN}")
    events = [await host.next_event() for _ in range(3)]
    assert [(e.for_someone_else, e.addressed, bool(e.reply_to)) for e in events] == [
        (True, False, False),
        (True, False, False),
        (False, True, True),
    ]


@pytest.mark.parametrize("where", [{}, {"place": None, "person": ANA}], ids=["channel", "dm"])
@pytest.mark.parametrize(("text", "recorded"), [("word " * 900, True), ("short", False)])
async def test_a_reply_to_any_part_names_its_message_and_thread(
    discord, connect, host, where, text, recorded
):
    connector = await connect()
    first = await connector.send(outgoing(text, **where))
    posts = {first.ref: discord.posts()}
    second = await connector.send(outgoing(text, place=first.place))
    posts[second.ref] = discord.posts()[len(posts[first.ref]) :]
    if not recorded:
        host.saved.clear()
    await connect()
    for ref, parts in posts.items():
        for part in parts:
            await discord.reply(ANA, part, "yes")
            event = await host.next_event()
            assert (event.reply_to, event.place) == (ref, first.place)


@with_intent
async def test_a_reply_is_placed_even_if_discord_omits_what_it_replies_to(discord, connector, host):
    question = await ask(discord, connector)
    await discord.reply(ANA, question, "yes", referenced_message=None)
    event = await host.next_event()
    assert (event.reply_to, event.place) == (f"{OPS}:{question.id}", Place(OPS, question.id))


async def test_a_channel_that_is_hidden_from_the_bot_is_named_by_its_id(discord, connect, host):
    discord.channels[discord.add_channel(LOBBY, [ANA])].members.remove(BOT_USER)
    await connect()
    await discord.mention(ANA, f"see <#{LOBBY}> and <#{OPS}>")
    assert (await host.next_event()).text == f"see #{LOBBY} and #ops"


async def test_a_slow_look_up_lets_no_message_overtake(discord, connector, host):
    discord.fail("get_member", "hang")
    await discord.dm(CHI, "first")
    await discord.dm(CHI, "second")
    await discord.dm(ANA, "elsewhere")
    await discord.until(lambda: discord.count("get_member"))
    assert (await host.next_event()).text == "elsewhere"
    discord.release()
    assert [(await host.next_event()).text for _ in range(2)] == ["first", "second"]


@pytest.mark.parametrize(
    ("profile", "outsider"),
    [({}, False), ({"guild": None}, True), ({"guest": True}, True), ({"pending": True}, True)],
)
async def test_only_a_member_is_an_insider_in_a_dm(discord, connector, host, profile, outsider):
    discord.add_user(DEE, **profile)
    await discord.dm(DEE, "hello")
    await discord.command(DEE, "/run", discord.dm_channel(DEE))
    assert [(await host.next_event()).sender for _ in range(2)] == [Sender(DEE, outsider)] * 2


async def test_someone_who_has_left_is_an_outsider_in_a_minute(discord, connector, host, clock):
    await discord.command(CHI, "/run", discord.dm_channel(CHI))
    discord.guilds[GUILD].remove(CHI)
    await clock.advance(61)
    await discord.command(CHI, "/run", discord.dm_channel(CHI))
    assert [event.sender.outsider for event in host.events] == [False, True]


async def test_a_server_that_adds_the_bot_later_is_outside(discord, connect, host, caplog):
    async def outsiders():
        host.events.clear()
        for user, channel in ((DEE, LOBBY), (DEE, discord.dm_channel(DEE)), (CHI, OPS)):
            await discord.command(user, "/run", channel)
        return [event.sender.outsider for event in host.events]

    await connect()
    await discord.invite(ELSEWHERE, LOBBY, [DEE])
    assert await outsiders() == [True, True, False]
    assert ELSEWHERE in caplog.text
    await connect()
    assert await outsiders() == [True, True, False]
    await connect(guilds=[ELSEWHERE])
    assert await outsiders() == [False, False, True]


async def test_a_bot_in_no_server_gives_its_invitation_and_takes_the_first(
    discord, connect, host, caplog
):
    discord.guilds.clear()
    await connect()
    assert "oauth2/authorize?client_id=" in caplog.text
    await discord.invite(ELSEWHERE, LOBBY, [DEE])
    await discord.command(DEE, "/run", LOBBY)
    assert not host.events[0].sender.outsider
