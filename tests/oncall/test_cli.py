import os
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from tests.cli.project import Project

TABLES = """
[groups]
release = ["chi"]
[rooms]
ops = "slack:C0OPS"
[slack]
bot_token = "${UNSET_SLACK_TOKEN}"
[oncall.schedules.primary]
timezone = "Europe/Berlin"
rotation = ["ana", "ben"]
start = 2027-01-04T09:00:00
overrides = [{ person = "ben", start = 2027-10-30T22:00:00, end = 2027-10-31T02:15:00+01:00 }]
[oncall.policies.default]
steps = [{ to = "oncall:primary", wait = "5m" }, { to = "group:release", wait = "25m" }]
repeat = 1
fallback_room = "ops"
[oncall.services.checkout]
policy = "default"
key = "${UNSET_CHECKOUT_KEY}"
[oncall.heartbeat]
url = "${UNSET_HEARTBEAT_URL}"
"""


@pytest.fixture
async def project(tmp_path):
    project = Project(tmp_path)
    project.configure(TABLES, bots=["robotlab_oncall"])
    with mock.patch.dict(os.environ):
        yield project
    await project.close()


async def test_who_needs_no_token_key_or_database_and_makes_none(project):
    ending = await project.run("oncall", "who", "primary", "--at", "2027-10-31T00:57Z", "--json")
    assert ending.json == {
        "schedule": "primary",
        "at": "2027-10-31T00:57:00Z",
        "people": ["ben"],
        "why": "override",
        "until": "2027-10-31T01:15:00Z",
        "next": ["ana"],
    }
    assert [path.name for path in project.folder.iterdir()] == ["robotlab.toml"]


async def test_a_rehearsal_says_who_when_and_why(project):
    command = ("oncall", "rehearse", "default", "--at", "2027-10-31T00:57:00Z")
    assert (await project.call(*command)).out.splitlines() == [
        "Sun 31 Oct 2027 00:57 UTC (02:57 CEST)  ben: step 1, oncall:primary by override",
        "Sun 31 Oct 2027 01:02 UTC (02:02 CET)  chi: step 2, group:release",
        "Sun 31 Oct 2027 01:27 UTC (02:27 CET)  ana: step 1 of pass 2, oncall:primary by rotation",
        "Sun 31 Oct 2027 01:32 UTC (02:32 CET)  chi: step 2 of pass 2, group:release",
        "Sun 31 Oct 2027 01:57 UTC (02:57 CET)  nobody is left: the room ops is told",
    ]
    pages = (await project.call(*command, "--json")).json
    assert [(page["at"][11:], page["people"]) for page in pages] == [
        ("00:57:00Z", ["ben"]),
        ("01:02:00Z", ["chi"]),
        ("01:27:00Z", ["ana"]),
        ("01:32:00Z", ["chi"]),
    ]


async def test_a_skipped_step_is_shown_but_is_no_page(project):
    command = ("oncall", "rehearse", "default", "--at", "2020-01-01 12:00")
    assert "nobody: step 1, oncall:primary is empty: skipped" in (await project.call(*command)).out
    first = (await project.call(*command, "--json")).json[0]
    assert (first["at"], first["people"], first["step"]) == ("2020-01-01T11:00:00Z", ["chi"], 2)


async def test_mistakes_exit_with_2_and_say_what_to_do(project):
    mistakes = {
        ("who", "primry"): "Did you mean 'primary'?",
        ("who", "primary", "--at", "2027-10-31T02:15"): "comes twice",
        ("who", "primary", "--at", "teatime"): "cannot read",
        ("who", "primary", "--at", "0001-01-01"): "out of range",
        ("rehearse", "defualt"): "Did you mean 'default'?",
    }
    for arguments, message in mistakes.items():
        ending = await project.call("oncall", *arguments)
        assert (ending.status, ending.out) == (2, "") and message in ending.err


async def test_the_demo_raises_an_alert_and_its_stored_override_counts(project):
    project.config.unlink()
    lines = ["/oncall override chi for 2h", "/oncall test", "ack", "resolve"]
    demo = await project.run("demo", lines=lines)
    assert "to chi" in demo.out and "TestAlert" in demo.out
    assert "Incident 1 is resolved by ana. Time to acknowledge" in demo.out
    assert (await project.call("oncall", "who", "primary", "--json")).json["people"] == ["chi"]
    later = (datetime.now(UTC) + timedelta(hours=3)).isoformat()
    assert "by rotation" in (await project.call("oncall", "who", "primary", "--at", later)).out


async def test_who_shows_every_schedule_unless_one_is_named(project):
    ending = await project.call("oncall", "who", "--at", "2027-10-31T00:57Z", "--json")
    assert [(one["schedule"], one["people"]) for one in ending.json] == [("primary", ["ben"])]
