"""The stand-in must refuse, and misdraw, what Discord would. Else the other tests say little."""

import aiohttp
import pytest

from tests.discord.standin import ANA, OPS
from tests.discord.standin_gateway import TOKEN
from tests.discord.standin_markup import notified, shown


def row(*ids):
    buttons = [{"type": 2, "style": 1, "label": "Go", "custom_id": one} for one in ids]
    return {"type": 1, "components": buttons}


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "x" * 2001},
        {"content": " "},
        {"nonce": "n" * 26},
        {"components": [row("i" * 101)]},
        {"components": [row("a", "a")]},
        {"components": [row(*"abcdef")]},
        {"components": [row(one) for one in "abcdef"]},
        {"message_reference": {"message_id": "1"}},
    ],
)
async def test_a_malformed_post_is_refused_and_remembered(discord, fields):
    address, headers = (
        f"{discord.api_url}/channels/{OPS}/messages",
        {"Authorization": f"Bot {TOKEN}"},
    )
    async with aiohttp.request(
        "POST", address, json={"content": "x"} | fields, headers=headers
    ) as r:
        assert (await r.json())["code"] == 50035
    assert discord.violations.pop()
    assert not discord.messages


def test_unescaped_marks_are_not_shown_and_mentions_ping_by_default():
    assert shown("# *a* ||b|| [c](https://x.test) \\*d\\*") == "a [spoiler] c *d*"
    assert notified(f"@everyone <@{ANA}> <@&5>", None) == {"everyone", ANA, "5"}
