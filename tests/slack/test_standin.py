"""The stand-in refuses what Slack refuses, or the other tests would prove little."""

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from tests.slack.recording import ANA
from tests.slack.standin import OPS


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def buttons(count, label="Go"):
    text = {"type": "plain_text", "text": label}
    elements = [{"type": "button", "action_id": str(n), "text": text} for n in range(count)]
    return {"type": "actions", "elements": elements}


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.settings["bot_token"], base_url=slack.settings["api_url"])


@pytest.mark.parametrize(
    ("blocks", "code"),
    [
        ([section("x" * 3_001)], "invalid_blocks"),
        ([section("x")] * 51, "invalid_blocks"),
        ([buttons(26)], "invalid_blocks"),
        ([buttons(1, "x" * 76)], "invalid_blocks"),
        ([section("x" * 3_000)] * 5, "msg_blocks_too_long"),
    ],
)
async def test_limits_hold_on_posts_and_on_updates(slack, client, blocks, code):
    posted = await client.chat_postMessage(channel=OPS, text="x", blocks=[buttons(25, "x" * 75)])
    with pytest.raises(SlackApiError, match=code):
        await client.chat_postMessage(channel=OPS, text="x", blocks=blocks)
    with pytest.raises(SlackApiError, match=code):
        await client.chat_update(channel=OPS, ts=posted["ts"], text="x", blocks=blocks)
    assert len(slack.violations) == 2
    slack.violations.clear()


async def test_an_update_takes_less_text_than_a_post(slack, client):
    posted = await client.chat_postMessage(channel=OPS, text="x" * 4_001)
    with pytest.raises(SlackApiError, match="msg_too_long"):
        await client.chat_update(channel=OPS, ts=posted["ts"], text="x" * 4_001)
    slack.violations.clear()


async def test_careless_text_notifies_and_unfurls(slack, client):
    blocks = [section("@here"), section("@everyone", verbatim=True)]
    await client.chat_postMessage(channel=OPS, text="<!channel> &lt;@U0BEN&gt;", blocks=blocks)
    assert slack.messages[0].notified == {"here", "channel"}
    assert slack.messages[0].unfurls


async def test_a_metadata_payload_is_read_back_only_on_request(client):
    metadata = {"event_type": "note", "event_payload": {"id": "1"}}
    await client.chat_postMessage(channel=OPS, text="x", metadata=metadata)
    bare = await client.conversations_history(channel=OPS)
    whole = await client.conversations_history(channel=OPS, include_all_metadata=True)
    assert bare["messages"][0]["metadata"] == {"event_type": "note"}
    assert whole["messages"][0]["metadata"] == metadata


async def test_times_increase_and_keep_up_with_the_clock(slack, clock):
    first, second = [await slack.say(ANA, "x") for _ in range(2)]
    await clock.advance("1h")
    third = await slack.say(ANA, "x")
    assert float(first.ts) < float(second.ts) < clock.now() < float(third.ts)
