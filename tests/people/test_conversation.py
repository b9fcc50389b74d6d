import pytest

from robotlab import Bus, Cyborg, Scripted
from robotlab.people.mentions import find_mentions
from tests.people.wires import Wire

NAMES = ["analyst", "db-admin", "Scribe", "v1.2"]


@pytest.mark.parametrize(
    ("text", "known", "unknown"),
    [
        ("@scribe and @ANALYST: status? @Scribe", ["Scribe", "analyst"], []),
        ("ask @db-admin.", ["db-admin"], []),
        ("(@v1.2), *@analyst*'s turn", ["v1.2", "analyst"], []),
        ("write to ana@analyst.com or a+@analyst.org", [], []),
        ("https://example.com/@analyst and @analyst@example.com", [], []),
        ("@analysts @nobody @Nobody @analyst", ["analyst"], ["analysts", "nobody"]),
        ("meet @ noon", [], []),
    ],
)
def test_mentions(text, known, unknown):
    assert find_mentions(text, NAMES) == (known, unknown)


@pytest.fixture
def you():
    bus = Bus()
    for name in ("analyst", "scribe"):
        Cyborg(name, bus=bus, channel=Scripted()).respond_to_tasks(lambda m: f"got {m}")
    return Cyborg("you", bus=bus, channel=Wire())


async def heard_after(you, line):
    you.channel.sent.clear()
    await you.channel.say(line)
    await you.bus.idle()
    return sorted((message.sender or "", message.content) for message in you.channel.sent)


async def test_a_mention_picks_peers_and_none_reaches_all(you):
    you.converse(peers=["analyst", "scribe"])
    assert await heard_after(you, "hi @Scribe") == [("scribe", "got hi @Scribe")]
    assert await heard_after(you, "hi") == [("analyst", "got hi"), ("scribe", "got hi")]
    assert await heard_after(you, " ") == []


async def test_an_unknown_mention_is_pointed_out_and_is_no_broadcast(you):
    conversation = you.converse()
    assert await conversation.route("@scrbe hi") == []
    assert you.channel.notices == ["There is no @scrbe here. You can mention @analyst and @scribe."]
    assert await conversation.add_peer("gone").route("@gone @scribe hi") == ["scribe"]
    assert "There is no 'gone' on the bus" in you.channel.notices[1]


async def test_unaddressed_lines_can_go_to_one_peer_and_stop_ends_it(you):
    conversation = you.converse(unaddressed=["scribe"])
    assert await heard_after(you, "hi") == [("scribe", "got hi")]
    await conversation.stop().wait()
    assert await heard_after(you, "hi") == []


async def test_talk_to_a_peer_is_not_the_answer_to_an_open_question(you):
    you.converse()
    question = await you.ask_async("Who should review?")
    assert await heard_after(you, "@scribe note that") == [("scribe", "got @scribe note that")]
    await you.channel.say("@analyst")
    assert await question.answer() == "@analyst"


async def test_a_late_answer_is_not_sent_to_the_peers(you, clock):
    you.converse()
    await you.ask_async("Deploy?", timeout=60)
    await clock.advance(61)
    assert await heard_after(you, "yes") == [
        ("", "That question is closed. Expired with no answer.")
    ]
