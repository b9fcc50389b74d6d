import json
from contextlib import asynccontextmanager
from datetime import datetime

import pytest

from robotlab import ConfigError
from robotlab.testing import FakeClock, Lab
from robotlab_oncall import bot
from robotlab_slack import SlackConnector
from tests.cli.project import Project
from tests.oncall.desk import desk_with, table
from tests.slack.standin import Slack
from tests.slack.standin_api import USER_TOKEN

ANA, BEN, CHI = "U0ANA", "U0BEN", "U0CHI"
#: Ben takes over ten minutes after the clock starts.
SOON = {
    "schedules__primary__start": datetime(2026, 12, 28, 10, 10),
    "schedules__primary__user_group": "slack:@OnCall",
    "schedules__primary__notices": False,
}


@asynccontextmanager
async def workspace(user_token=USER_TOKEN, **changes):
    clock = FakeClock()
    async with Slack(clock=clock) as slack:
        slack.scopes |= {"usergroups:read", "usergroups:write"}
        people = {user[2:].lower(): {"slack": slack.add_user(user)} for user in (ANA, BEN, CHI)}
        group = slack.groups[slack.add_group("oncall", [CHI])]
        config = {
            "rooms": {"ops": "local:ops", "fallback": "local:fallback"},
            "oncall": table(**SOON | changes),
        }
        connectors = [SlackConnector(**slack.settings, user_token=user_token)]
        people["dee"] = {}
        async with Lab(
            bot, people=people, config=config, connectors=connectors, clock=clock
        ) as lab:
            yield lab, slack, group


async def test_it_follows_handovers_overrides_restarts_and_undoes_a_change_by_hand():
    async with workspace() as (lab, slack, group):
        assert group["users"] == [ANA]
        await lab.advance("10m")
        assert group["users"] == [BEN]
        await lab.command("ana", "/oncall override chi for 1h")
        await lab.advance("30s")
        assert group["users"] == [CHI]
        await lab.stop()
        await lab.advance("2h")
        await lab.start()
        assert group["users"] == [BEN]
        group["users"] = [ANA]
        await lab.advance("21m")
        assert group["users"] == [BEN]
        assert [method for method, _ in slack.calls].count("usergroups.users.update") == 5
        assert "user group" not in lab.room("ops")


async def test_a_refusal_is_told_once_with_its_remedy_and_so_is_the_recovery():
    async with workspace(user_token=None) as (lab, slack, group):
        await lab.advance("11m")
        await lab.restart()
        [notice] = lab.room("ops").messages
        assert "Set slack.user_token" in notice.text and group["users"] == [CHI]
        slack.anyone_edits_groups = True
        await lab.advance("10m")
        assert "is in step again, with ben" in lab.room("ops").last and group["users"] == [BEN]


async def test_a_passing_failure_is_mended_without_a_word():
    async with workspace() as (lab, slack, group):
        slack.fail("usergroups.users.update", 500)
        await lab.advance("11m")
        assert (group["users"], lab.room("ops").messages) == ([BEN], [])


async def test_a_gap_leaves_the_group_as_it_was_and_is_told_once():
    async with workspace(schedules__primary__rotation=["ana", []]) as (lab, _, group):
        await lab.advance("21m")
        [notice] = lab.room("ops").messages
        assert "cannot be empty" in notice.text and group["users"] == [ANA]


async def test_two_schedules_share_a_group_and_someone_with_no_slack_is_named():
    second = table(**SOON)["schedules"]["primary"] | {"rotation": [["chi", "dee"]]}
    async with workspace(schedules__second=second | {"user_group": "slack:oncall"}) as (lab, _, g):
        assert g["users"] == [ANA, CHI]
        assert "It lacks dee" in lab.room("ops").last


@pytest.mark.parametrize(
    ("group", "error"), [("@oncall", "with its connector"), ("slack:oncall", r"no \[slack\] table")]
)
async def test_a_group_that_cannot_be_set_stops_the_start(group, error):
    with pytest.raises(ConfigError, match=error):
        async with desk_with(schedules__primary__user_group=group):
            pass


async def test_the_manifest_asks_for_user_groups_only_if_a_schedule_has_one(tmp_path):
    project = Project(tmp_path)
    text = """bots = ["robotlab_oncall"]
        people.ana = {}
        [oncall.schedules.primary]
        timezone = "UTC"
        rotation = ["ana"]
        start = 2027-01-04T09:00:00
    """
    for more, is_asked in (("", False), ('user_group = "slack:oncall"', True)):
        project.config.write_text(text + more)
        scopes = json.loads((await project.call("slack", "manifest")).out)["oauth_config"]["scopes"]
        assert ("usergroups:write" in scopes["bot"], "user" in scopes) == (is_asked, is_asked)
