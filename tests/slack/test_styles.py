"""Messages that Slack's editor has styled."""

import pytest

from robotlab.connector import CommandInfo, Parameter, Sender
from robotlab_slack.reading import Reader
from tests.slack.recording import ANA, BEN, RecordingHost
from tests.slack.rich_text import ME, box, rich_text, words
from tests.slack.standin import BOT_USER, OPS


def read(markup, *boxes):
    host = RecordingHost(None)
    parameters = [Parameter(name, "text", True) for name in ("script", "host")]
    host.commands = [CommandInfo("run", "", "", parameters)]
    message = {"text": markup, "ts": "1.000001", "blocks": rich_text(*boxes)}
    return Reader(host, None, BOT_USER).event(message, OPS, Sender(ANA))


@pytest.mark.parametrize(
    ("markup", "boxes", "plain"),
    [
        ("_tmp_", [box(words("tmp", "italic"))], "tmp"),
        ("_tmp_", [box(words("_tmp_"))], "_tmp_"),
        ("*logs-** &lt;b", [box(words("logs-*", "bold"), words(" <b"))], "logs-* <b"),
        ("see `OPS 7`", [box(words("see "), words("OPS 7", "code"))], "see OPS 7"),
        ("`run a b`", [box(words("run a b", "code"))], "run a b"),
        (
            "run `df -h` *db1*",
            [box(words("run "), words("df -h", "code"), words(" "), words("db1", "bold"))],
            "run `df -h` db1",
        ),
        (
            "<@U0BOT>\n```run a b```",
            [box(ME, words("\n")), box(words("run a b"), kind="preformatted")],
            "run a b",
        ),
        (
            "`<http://db1.test|db1.test>`",
            [box(words("db1.test", "code") | {"type": "link", "url": "http://db1.test"})],
            "db1.test",
        ),
        (
            "*in* <#C0OPS|ops>:+1:",
            [
                box(
                    words("in ", "bold"),
                    {"type": "channel", "channel_id": OPS},
                    {"type": "emoji", "name": "+1"},
                )
            ],
            "in #ops:+1:",
        ),
        ("*on* Friday", [box(words("on ", "bold"), {"type": "something new"})], "*on* Friday"),
        ("~*yes*~", [box(words("yes", "bold", "strike"))], "~yes~"),
        ("&gt; *yes*", [box(words("yes", "bold"), kind="quote")], "> yes"),
        (
            "1. *a*\n2. b",
            [box(box(words("a", "bold")), box(words("b")), kind="list", style="ordered")],
            "1. a\n2. b",
        ),
    ],
)
def test_the_editors_marks_go_and_the_writers_stay(markup, boxes, plain):
    assert read(markup, *boxes).text == plain


def test_talk_in_bold_is_still_for_the_person_it_names():
    ben = {"type": "user", "user_id": BEN, "style": {"bold": True}}
    assert read("*<@U0BEN> yes*", box(ben, words(" yes", "bold"))).for_someone_else
