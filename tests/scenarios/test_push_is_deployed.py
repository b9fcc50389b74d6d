"""A signed push is deployed through the real Slack connector, and rolled back the next day."""

import json

import robotlab_deploy
from robotlab import Bot
from tests.deploy.service import Service
from tests.scenarios.team import team_of
from tests.slack.standin import FILE_SCOPES
from tests.web.serving import client
from tests.web.signing import SECRET, headers_for

pushes = Bot("pushes")


@pushes.webhook("push", room="ops")
async def push(ctx):
    pusher = await ctx.person(f"github:{ctx.params['sender']['login']}")
    await ctx.start("deploy", by=pusher.name, service="checkout", ref=ctx.params["after"])


async def grant_files(slack):
    slack.scopes |= FILE_SCOPES


async def test_a_push_is_deployed_and_its_button_rolls_it_back_the_next_day(tmp_path):
    checkout = Service(tmp_path)
    config = {
        "http": {"listen": "127.0.0.1:0"},
        "rooms": {"ops": "slack:C0OPS"},
        "webhooks": {"push": {"verify": "github", "secret": SECRET}},
        "deploy": {
            "allow": ["priya", "omar"],
            "allow_rollback": "lin",
            "environments": {"prod": {"approvers": ["priya", "omar"]}},
            "services": {"checkout": checkout.settings},
        },
    }
    details = {"priya": {"ids": {"github": "priya-k"}}}
    people, bots = ["priya", "omar", "lin"], [pushes, robotlab_deploy.bot]
    async with team_of(people, *bots, details=details, config=config, prepare=grant_files) as team:
        good, bad = checkout.first_commit, checkout.commit()
        for commit in (good, bad):
            body = json.dumps({"after": commit, "sender": {"login": "priya-k"}}).encode()
            async with client(team.lab) as http:
                for _ in ("delivered", "delivered again"):
                    headers = headers_for("github", body, 0)
                    assert (
                        await http.post("/hooks/push", data=body, headers=headers)
                    ).status == 202
            question = await team.slack.wait_for(f"at {commit} (", button="Approve")
            await team.click("priya", question, "Approve")
            assert commit not in str(checkout.shipped)
            await team.click("omar", question, "Approve")
            await team.lab.advance("1m")
        assert await team.audit("refused") == [("priya", "slack")] * 2

        progress = await team.slack.wait_for(f"Shipped checkout to prod at {bad[:12]}")
        assert team.in_room(f"Shipping checkout to prod at {bad[:12]}") == []
        await team.slack.wait_for(f"Deployed checkout to prod at {bad[:12]}", thread=question)
        assert team.slack.shared_files()[1:] == [(f"checkout-prod-{bad[:12]}.log", b"rolled out\n")]

        await team.restart(after="1d")
        await team.click("omar", progress, "Roll back")
        await team.told_privately("omar", "Rolling back is only for lin")
        await team.click("lin", progress, "Roll back")
        question = await team.slack.wait_for(f"back from {bad[:12]}", button="Approve")
        await team.click("omar", question, "Approve")
        await team.slack.wait_for(f"Rolled checkout in prod back to {good[:12]}", thread=progress)
        assert [commit for _, _, commit in checkout.shipped] == [good, bad, good]
