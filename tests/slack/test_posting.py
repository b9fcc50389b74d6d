"""Sending, updating and finding, while Slack misbehaves."""

import asyncio
from dataclasses import replace

import pytest

from robotlab.connector import Place, TryLater, Undeliverable
from robotlab.errors import RobotLabError
from robotlab.limits import TEXT_LENGTH
from robotlab_slack.layout import draw
from tests.slack.recording import ANA, card, outgoing
from tests.slack.standin import OPS

LONG = "".join(f"line {number}\n" for number in range(1_100))


def shows(slack, message):
    """Whether Slack has each part of the message once, in order, in one thread."""
    posts = [m for m in slack.posts() if m.metadata["event_payload"]["id"] == message.id]
    drawn = [part["blocks"] for part in draw(message)]
    return [m.blocks for m in posts] == drawn and len({m.root for m in posts}) == 1


@pytest.fixture(params=["channel", "thread", "person"])
async def where(request, slack, clock):
    root = await slack.say(ANA, "the start", deliver=False)
    place = {"channel": Place(OPS), "thread": Place(OPS, root.ts), "person": None}[request.param]
    return {"place": place, "person": ANA, "created_at": clock.now()}


async def test_a_message_to_a_channel_starts_a_thread(slack, connector):
    first = await connector.send(outgoing("See https://x.test"))
    second = await connector.send(outgoing("More", place=first.place))
    root, reply = slack.messages
    assert first.place == second.place == Place(OPS, root.ts)
    assert (root.thread_ts, reply.thread_ts) == (None, root.ts)
    assert (first.at, second.at) == (float(root.ts), float(reply.ts))
    assert not root.unfurls


async def test_a_message_to_a_person_opens_a_dm_once(slack, connector):
    for _ in range(2):
        sent = await connector.send(outgoing(place=None, person=ANA))
    assert sent.place == Place(slack.dm_channel(ANA), slack.messages[1].ts, direct=True)
    assert slack.count("conversations.open") == 1


async def test_an_ordinary_message_costs_one_call_and_saves_nothing(slack, host, connector):
    slack.calls.clear()
    message = outgoing(card=card())
    await connector.update(message, (await connector.send(message)).ref)
    assert [method for method, _ in slack.calls] == ["chat.postMessage", "chat.update"]
    assert not host.saved


async def test_closing_a_card_takes_its_buttons_away(slack, connect):
    message = outgoing("Ship it?", card=card())
    sent = await (await connect()).send(message)
    closed = replace(message, card=card([], status="Approved by ana.", hint=""))
    await (await connect()).update(closed, sent.ref)
    (shown,) = slack.messages
    assert (shown.text, shown.buttons) == ("Ship it?\n[A] Approved by ana.", [])


async def test_a_new_tally_rewrites_only_the_last_part(slack, connector):
    message = outgoing(card=card(detail="x" * TEXT_LENGTH))
    sent = await connector.send(message)
    message = replace(message, card=replace(message.card, status="1 of 2 approvals."))
    await connector.update(message, sent.ref)
    assert shows(slack, message)
    assert slack.count("chat.update") == 1


async def test_an_update_may_grow_and_shrink(slack, connector, where):
    message = outgoing(card=card(), **where)
    ref = (await connector.send(message)).ref
    for status in [LONG, LONG * 2, "Short again.", LONG]:
        message = replace(message, card=card(status=status))
        ref = await connector.update(message, ref)
        assert shows(slack, message)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("fault", [429, "service_unavailable"])
async def test_a_send_put_off_midway_is_completed(slack, connect, clock, where, fault, restart):
    connector, message = await connect(), outgoing(LONG, card=card(), **where)
    slack.fail("chat.postMessage", fault, skip=2)
    with pytest.raises(TryLater):
        await connector.send(message)
    await clock.advance(30)
    connector = await connect() if restart else connector
    message = replace(message, card=card(status="Changed meanwhile."), mentions=[ANA])
    sent = await connector.send(message)
    assert shows(slack, message)
    assert sent.place.thread == slack.messages[-1].root


@pytest.mark.parametrize("find_first", [False, True])
@pytest.mark.parametrize("fault", ["drop", 500])
@pytest.mark.parametrize(("lines", "good"), [(1, 0), (1_100, 0), (1_100, 2)])
async def test_an_unknown_outcome_is_not_doubled(
    slack, connector, where, lines, good, fault, find_first
):
    message = outgoing("One line.\n" * lines, card=card(), **where)
    slack.fail("chat.postMessage", fault, skip=good)
    with pytest.raises(RobotLabError) as raised:
        await connector.send(message)
    assert not isinstance(raised.value, TryLater | Undeliverable)
    assert slack.count("chat.postMessage") == good + 1
    sent = (find_first and await connector.find(message)) or await connector.send(message)
    assert shows(slack, message)
    assert sent.place.thread == slack.messages[-1].root


async def test_a_message_cut_off_by_a_crash_is_found(slack, connect, where):
    message = outgoing(card=card(), **where)
    slack.fail("chat.postMessage", "hang")
    sending = asyncio.create_task((await connect()).send(message))
    posted = await slack.wait_for("Hello")
    sending.cancel()
    connector = await connect()
    found = await connector.find(message)
    assert (found.place.thread, found.at) == (posted.root, float(posted.ts))
    await connector.update(replace(message, text="Changed"), found.ref)
    assert "Changed" in posted.text


async def test_find_takes_no_other_message_for_ours(slack, connector, where):
    await connector.send(outgoing(**where))
    message = outgoing(**where)
    forged = {"event_type": "robotlab_message", "event_payload": {"id": message.id, "part": 0}}
    await slack.say(ANA, "Hello", bot_id="B0OTHER", metadata=forged)
    assert await connector.find(message) is None


async def test_a_find_that_is_put_off_still_prevents_a_double(slack, connector, clock, where):
    message = outgoing(**where)
    place = (await connector.send(message)).place
    for number in range(40):
        thread = slack.messages[0] if where["place"] == place else None
        await slack.say(ANA, f"talk {number}", place.channel, thread=thread, deliver=False)
    slack.low_history_limit = True
    with pytest.raises(TryLater):
        await connector.find(message)
    sent = None
    for _ in range(10):
        try:
            sent = await connector.send(message)
            break
        except TryLater as error:
            await clock.advance(error.after)
    assert sent.place == place
    assert shows(slack, message)


async def test_a_message_is_sent_again_when_history_is_closed(slack, connector, where):
    slack.scopes -= {"channels:history", "im:history"}
    message = outgoing(**where)
    assert await connector.find(message) is None
    await connector.send(message)
    assert shows(slack, message)


@pytest.mark.parametrize("fault", [429, 500, "drop"])
@pytest.mark.parametrize("method", ["chat.update", "chat.postMessage", "chat.delete"])
async def test_an_update_that_fails_midway_is_completed(slack, connector, clock, method, fault):
    message = outgoing(LONG * 2, card=card())
    ref = (await connector.send(message)).ref
    message = replace(message, text="New. " + LONG * (1 if method == "chat.delete" else 3))
    slack.fail(method, fault, skip=1)
    with pytest.raises(RobotLabError):
        await connector.update(message, ref)
    await clock.advance(30)
    await connector.update(message, ref)
    assert shows(slack, message)


async def test_retry_after_holds_only_that_method_in_that_channel(slack, connector, clock):
    message = outgoing()
    sent = await connector.send(message)
    slack.fail("chat.postMessage", 429, retry_after=12)
    for wait in (12, 6):
        with pytest.raises(TryLater) as raised:
            await connector.send(outgoing())
        assert raised.value.after == wait
        await connector.update(message, sent.ref)
        await connector.send(outgoing(place=None, person=ANA))
        await clock.advance(6)
    assert (
        sum(args.get("channel") == OPS and m == "chat.postMessage" for m, args in slack.calls) == 2
    )
    await connector.send(outgoing())


async def test_the_longest_message_gets_through_the_real_rate_limits(slack, connector, clock):
    slack.rate_limits = True
    message = outgoing("x" * TEXT_LENGTH, card=card(detail="y" * TEXT_LENGTH))
    with pytest.raises(TryLater) as raised:
        await connector.send(message)
    await clock.advance(raised.value.after)
    await connector.send(message)
    assert shows(slack, message)


async def test_permanent_failures_give_the_remedy(slack, connector):
    slack.add_channel("C0PUBLIC", [ANA], bot=False)
    slack.add_channel("C0SECRET", [ANA], bot=False, kind="groups")
    slack.channels[slack.add_channel("C0OLD", [ANA])].archived = True
    slack.add_user("U0LEFT", deleted=True)
    for message, remedy in [
        (outgoing(place=Place("C0PUBLIC")), "not in C0PUBLIC.*/invite"),
        (outgoing(place=Place("C0SECRET")), "C0SECRET does not exist.*/invite"),
        (outgoing(place=Place("C0OLD")), "Unarchive"),
        (outgoing(place=None, person="U0LEFT"), r"U0LEFT.*\[people\]"),
        (outgoing(place=None, person="U0NOBODY"), r"U0NOBODY.*\[people\]"),
    ]:
        with pytest.raises(Undeliverable, match=remedy):
            await connector.send(message)
    slack.scopes.remove("im:write")
    with pytest.raises(Undeliverable, match=r"im:write.*reinstall"):
        await connector.send(outgoing(place=None, person=ANA))


@pytest.mark.parametrize(
    "code", ["messages_tab_disabled", "restricted_action_thread_locked", "token_revoked", "new_one"]
)
async def test_any_other_refusal_is_final_and_names_its_code(slack, connector, code):
    slack.fail("chat.postMessage", code)
    with pytest.raises(Undeliverable, match=code):
        await connector.send(outgoing())


@pytest.mark.parametrize("name", ["#ops", "ops"])
@pytest.mark.parametrize("text", ["Ship it?", LONG], ids=["short", "long"])
async def test_a_room_given_by_name_is_known_by_its_id_once_posted_in(slack, connector, name, text):
    message = outgoing(text, place=Place(name), card=card(), mentions=[ANA, "U0AWAY"])
    sent = await connector.send(message)
    assert sent.place == Place(OPS, slack.messages[0].ts)
    assert sent.unseen_by == ("U0AWAY",)
    closed = replace(message, place=sent.place, card=card(status="Approved", buttons=()))
    await connector.update(closed, sent.ref)
    assert shows(slack, closed)


@pytest.mark.parametrize("kind", ["channels", "groups"])
async def test_a_post_to_a_room_given_by_name_is_found_after_a_crash(slack, connector, kind):
    slack.add_channel("C0WAR", [ANA], kind=kind)
    message = outgoing("Ship it?", place=Place("#war"))
    assert await connector.find(message) is None
    lost = replace(message, id="another")
    sent = await connector.send(lost)
    assert await connector.find(lost) == sent


async def test_an_update_repairs_what_another_process_wrote_over(slack, connector):
    message = outgoing("Closed")
    sent = await connector.send(message)
    assert await connector.find(message)
    [shown] = slack.posts()
    shown.rewrite("Open", [])
    await connector.update(message, sent.ref)
    assert shown.text == "Closed"


@pytest.mark.parametrize("other_posted", [False, True])
async def test_an_update_keeps_to_its_ref_when_two_leaders_were_sending(
    slack, connector, host, other_posted
):
    message = outgoing("Open", place=(await connector.send(outgoing("Heading"))).place)
    assert await connector.find(message) is None
    if other_posted:
        await connector.send(message)
    theirs = await host.load(f"copy:{message.id}")
    await host.save(f"copy:{message.id}", None)
    sent = await connector.send(message)
    await host.save(f"copy:{message.id}", theirs)
    assert await connector.update(replace(message, text="Closed"), sent.ref) == sent.ref
    assert [post.text for post in slack.posts()] == ["Heading", *["Open"] * other_posted, "Closed"]
