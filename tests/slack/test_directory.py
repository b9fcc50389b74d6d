"""Members, outsiders and who can see a channel."""

import asyncio

import pytest

from robotlab.connector import Place, Sender
from robotlab_slack import SlackConnector, directory, inbound
from tests.slack.recording import ANA, BEN, CHI, card, outgoing
from tests.slack.standin import OPS
from tests.slack.standin_workspace import TEAM

pytestmark = pytest.mark.usefixtures("connector")


@pytest.mark.parametrize(
    ("profile", "outsider"),
    [
        ({}, False),
        ({"guest": True}, True),
        ({"is_ultra_restricted": True}, True),
        ({"is_stranger": True}, True),
        ({"team": "T0ELSEWHERE"}, True),
        ({"team": None}, True),
        ({"team": "T0SISTER", "enterprise_user": {"enterprise_id": "E0HOME"}}, False),
        ({"team": "T0ELSEWHERE", "enterprise_user": {"enterprise_id": "E0OTHER"}}, True),
    ],
)
async def test_guests_and_other_organisations_are_marked(slack, host, connect, profile, outsider):
    slack.identity = {"enterprise_id": "E0HOME"}
    await connect()
    await slack.dm(slack.add_user("U0NEW", **profile), "yes")
    assert host.events[0].sender == Sender("U0NEW", outsider)


async def test_a_click_that_names_our_team_does_not_make_an_insider(
    slack, host, connector, monkeypatch
):
    slack.add_user(CHI, team="T0ELSEWHERE")
    monkeypatch.setattr(slack, "actor", lambda user: {"team": {"id": TEAM}, "user": {"id": user}})
    await connector.send(outgoing(card=card()))
    await slack.click(CHI, slack.messages[0], "Approve")
    assert host.events[0].sender == Sender(CHI, outsider=True)


async def test_someone_slack_will_not_describe_is_an_outsider(slack, host):
    slack.fail("users.info", "user_not_visible")
    await slack.dm(ANA, "yes")
    assert host.events[0].sender.outsider


@pytest.mark.parametrize("mode", ["http"])
@pytest.mark.parametrize("fault", [429, 500, "hang"])
async def test_a_failed_look_up_neither_admits_nor_loses(slack, host, clock, monkeypatch, fault):
    slack.fail("users.info", fault, times=2 if fault == 500 else 1)
    with monkeypatch.context() as patch:
        patch.setattr(directory, "SENDER_TIMEOUT", 0.1 if fault == "hang" else 2)
        typed = await slack.dm(CHI, "yes")
        assert typed.acks[0].status == 503
        assert not await slack.command(CHI, "/deploy")
    await slack.wait_for_private(CHI, "try again")
    assert not host.events

    slack.release()
    await clock.advance(60)
    assert all(await slack.redeliver(typed))
    assert host.events[0].sender == Sender(CHI)


@pytest.mark.parametrize("fault", [429, 500, "hang"])
async def test_a_listed_person_is_not_held_up_by_a_failed_look_up(slack, host, monkeypatch, fault):
    monkeypatch.setattr(directory, "SENDER_TIMEOUT", 0.1)
    slack.fail("users.info", fault)
    assert all((await slack.dm(ANA, "ack")).acks)
    assert host.events[0].sender == Sender(ANA, outsider=True)


async def test_a_sender_is_looked_up_once_until_that_expires(slack, host, clock):
    await asyncio.gather(*(slack.dm(ANA, "hello") for _ in range(5)))
    slack.users[ANA]["is_restricted"] = True
    await slack.dm(ANA, "still here")
    assert slack.count("users.info") == 1
    await clock.advance("6m")
    await slack.dm(ANA, "now a guest")
    assert [event.sender.outsider for event in host.events] == [False] * 6 + [True]


@pytest.mark.parametrize("fault", [429, 500, "hang"])
async def test_a_command_starts_when_its_channel_cannot_be_checked(slack, host, monkeypatch, fault):
    monkeypatch.setattr(inbound, "LOOKUP_TIMEOUT", 0.2)
    slack.fail("conversations.info", fault)
    assert await slack.command(ANA, "/deploy")
    assert len(host.events) == 1


async def test_those_outside_the_channel_are_reported(slack, connector, clock):
    crowd = [f"U0A{n:04}" for n in range(450)]
    place = Place(slack.add_channel("C0BIG", [*crowd, BEN]))
    assert (await connector.send(outgoing(place=place, mentions=[ANA, BEN]))).unseen_by == (ANA,)
    pages = slack.count("conversations.members")
    await connector.send(outgoing(place=place, mentions=[ANA]))
    assert slack.count("conversations.members") == pages > 1

    slack.channels["C0BIG"].members.add(ANA)
    await clock.advance("2m")
    assert not (await connector.send(outgoing(place=place, mentions=[ANA]))).unseen_by


async def test_others_cannot_see_a_direct_conversation(slack, connector):
    first = await connector.send(outgoing(place=None, person=ANA, mentions=[ANA, BEN]))
    second = await connector.send(outgoing(place=first.place, mentions=[ANA, BEN]))
    assert first.unseen_by == second.unseen_by == (BEN,)


@pytest.mark.parametrize("fault", [429, 500, "missing_scope", "hang"])
async def test_a_message_goes_out_without_the_member_list(slack, connector, monkeypatch, fault):
    monkeypatch.setattr(directory, "MEMBERS_TIMEOUT", 0.1)
    slack.fail("conversations.members", fault)
    assert not (await connector.send(outgoing(mentions=["U0AWAY"]))).unseen_by
    assert slack.posts(channel=OPS)


@pytest.mark.parametrize("typed", ["U0123AB", " u0123ab\n", "@U0123AB", "<@U0123AB|ana>"])
async def test_a_member_id_is_read_however_it_was_pasted(typed):
    assert SlackConnector.normalize_address(typed) == "U0123AB"


@pytest.mark.parametrize(
    ("typed", "room"),
    [
        ("C0456EFGH", "C0456EFGH"),
        ("#C0456EFGH", "C0456EFGH"),
        ("<#C0456EFGH|ops>", "C0456EFGH"),
        ("https://acme.slack.com/archives/C0456EFGH", "C0456EFGH"),
        ("#Ops", "#ops"),
        ("dev-ops", "dev-ops"),
    ],
)
def test_a_room_is_read_however_it_was_pasted(typed, room):
    assert SlackConnector.normalize_room(typed) == room


@pytest.mark.parametrize("typed", ["our ops room", "U0123ABCD", "@ana", "#"])
def test_an_impossible_room_is_refused(typed):
    with pytest.raises(ValueError, match="not a Slack channel id"):
        SlackConnector.normalize_room(typed)


@pytest.mark.parametrize("typed", ["", "ana", "@ursula", "wu1", "user1", "C0123", "a@example.com"])
async def test_anything_else_is_refused_with_the_remedy(typed):
    with pytest.raises(ValueError, match="Copy member ID"):
        SlackConnector.normalize_address(typed)
