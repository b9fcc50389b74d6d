"""A company of 150 lists nobody in robotlab.toml, and Eve's Slack account is deactivated."""

from datetime import UTC, datetime

import robotlab_oncall
from robotlab import Bot, Context
from robotlab.testing import FakeClock, Lab
from robotlab_slack import SlackConnector
from tests.slack.standin import OPS, Slack

SRE = ["ana", "ben", "chi", "eve"]
ANA, BEN, CHI, EVE = (f"U0{name.upper()}" for name in SRE)

bot = Bot("release")


@bot.command(allow="group:sre")
async def release(ctx: Context):
    decision = await ctx.approve("Release 4.2?", to="group:sre", quorum=2, timeout="1d")
    return f"Release {decision.status} by {' and '.join(decision.by)}."


def hire_everyone(slack):
    slack.scopes |= {"usergroups:read", "users:read.email"}
    users = [
        slack.add_user(f"U0{name.upper()}", tz="Europe/Berlin", profile={"email": f"{name}@x.org"})
        for name in [*(f"dev{number}" for number in range(146)), *SRE]
    ]
    slack.add_channel(OPS, users)
    slack.add_group("sre", users[146:])
    for team in range(10):
        slack.add_group(f"team-{team}", users[team:146:10])


async def test_she_loses_her_vote_the_pager_stays_and_her_team_hears_of_the_gap():
    clock = FakeClock()  # Monday 4 January 2027, in Ben's week. Eve's is next.
    schedule = {"timezone": "UTC", "rotation": ["ana", "ben", "eve", "chi"]}
    config = {
        "directory": {"slack": {"groups": ["sre", "team-*"], "approvers": ["sre"]}},
        "oncall": {
            "schedules": {"primary": schedule | {"start": datetime(2026, 12, 28, 8)}},
            "policies": {"default": {"steps": [{"to": "oncall:primary"}]}},
            "services": {"checkout": {"policy": "default"}},
        },
    }
    async with Slack(clock=clock) as slack:
        hire_everyone(slack)
        connectors = [SlackConnector(**slack.settings)]
        bots = (bot, robotlab_oncall.bot)
        async with Lab(*bots, people=(), config=config, connectors=connectors, clock=clock) as lab:
            assert len(lab.platform.database.directory.people) == 150
            await slack.command(ANA, "/release")
            card = await slack.wait_for("Waiting for ben, chi and eve", button="Approve")
            await slack.click(BEN, card, "Approve")

            assert await slack.change_user(EVE, deleted=True)

            await slack.click(EVE, card, "Approve")
            await slack.wait_for("1 of 2 approvals (ben). Waiting for chi.")
            await slack.click(CHI, card, "Approve")
            await slack.wait_for("Release approved by ben and chi.")

            monday = datetime(2027, 1, 11, 8, tzinfo=UTC).timestamp()
            gap = f"Nobody is on call for primary from <date {monday:.0f}>"
            for user in (ANA, BEN, CHI):
                await slack.wait_for(gap, channel=slack.dm_channel(user))
            await slack.command(ANA, "/page checkout It is down")
            await slack.wait_for("It is down", channel=slack.dm_channel(BEN))

            await slack.command(
                CHI, "/oncall override primary chi from 11 Jan 08:00 to 18 Jan 08:00"
            )
            await slack.wait_for(f"chi has primary from <date {monday:.0f}>")
            await lab.advance("20m")
            assert len(slack.posts("eve has left")) == 3
            assert not slack.posts(channel=slack.dm_channel(EVE))
            assert not slack.posts("You are off call")

            # A later start finds her in the rotation, and still moves nobody's shift.
            await lab.restart()
            assert "primary: ben (by rotation)" in (await lab.command("ana", "/oncall")).reply
