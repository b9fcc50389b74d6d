"""A robot reads the thread, proposes a fix that needs two people, and drafts the review."""

import pytest

import robotlab_oncall
from robotlab.testing import ScriptedModel
from tests.discord.standin import OPS as DISCORD_OPS
from tests.oncall.desk import KEY, alert, serving
from tests.oncall.ops_tools import restarted
from tests.scenarios.team import discord_id, slack_id, team_of
from tests.slack.standin import FILE_SCOPES, OPS

call = ScriptedModel.call
PEOPLE = ["ana", "ben", "chi"]
BENS_PHONE = "+15550100002"
PNG = b"\x89PNG\r\n\x1a\n a graph"
ONCALL = {
    "room": "ops",
    "policies": {"night": {"steps": [{"to": "ana", "wait": "5m"}, {"to": "ben", "wait": "30m"}]}},
    "services": {"checkout": {"policy": "night", "key": KEY}},
    "assistant": {
        "model": "scripted",
        "vision": True,
        "tools": ["tests.oncall.ops_tools:recent_deploys", "tests.oncall.ops_tools:restart"],
        "read_only": ["recent_deploys"],
        "quorum": 2,
    },
}


async def prepare(slack, discord=None):
    slack.scopes |= set(FILE_SCOPES)
    if discord:
        discord.message_content = True


@pytest.mark.parametrize("via", ["slack", "discord"])
async def test_from_the_alert_to_the_review(via):
    restarted.clear()
    model = ScriptedModel(
        call("recent_deploys", service="checkout"),
        "v42 went out just before.",
        call("restart", service="checkout"),
        "Chi's graph agrees.",
        "It is restarted.",
        "## Summary\nv42 leaked connections.",
    )
    room, user = {"slack": (OPS, slack_id), "discord": (DISCORD_OPS, discord_id)}[via]
    config = {"rooms": {"ops": f"{via}:{room}"}, "oncall": ONCALL}
    config["http"] = {"public_url": "https://bot.example.com"}
    on = {name: [via] for name in PEOPLE}
    async with (
        team_of(
            PEOPLE,
            robotlab_oncall.bot,
            on=on,
            details={"ben": {"phone": BENS_PHONE}},
            config=config,
            model=model,
            prepare=prepare,
        ) as team,
        serving(team.lab) as desk,
    ):
        chat = getattr(team, via)

        async def say(name, text, **more):
            await chat.say(user(name), text, thread=heading, **more)
            await team.lab.settle()

        await desk.send()
        heading = chat.posts("Incident 1", channel=room)[0]
        assert "Payments take over 2 s" in model.requests[0].text
        assert chat.posts('Tools used: recent_deploys(service="checkout").', thread=heading)

        files = {"p99.png": PNG}
        await say(
            "chi",
            "I deployed v42",
            **(chat.attach(files) if via == "slack" else {"files": files.items()}),
        )
        await say("chi", "@assistant what is going on here?")
        await chat.wait_for("Chi's graph agrees.")
        text, _, image = model.requests[3].messages[-1]["content"]
        assert text["text"].count('"from": "chi", "text": "I deployed v42"') == 1
        assert text["text"].count("what is going on here?") == 1
        assert image["image_url"]["url"].startswith("data:image/png")

        [proposal] = chat.posts("May assistant run restart?", thread=heading, button="Approve")
        await team.command("ana", "/oncall ack 1")
        await team.click("ana", proposal, "Approve")
        await team.restart()
        await team.advance("1m")
        assert team.twilio.texts_to(BENS_PHONE, "May assistant run restart?")
        await team.advance("2m")
        [ringing] = team.twilio.ringing(BENS_PHONE)
        assert not restarted
        await team.click("ben", proposal, "Approve")
        await chat.wait_for("approved by ana, ben: It is up again.")
        assert (restarted, ringing.status) == (["checkout"], "canceled")

        await desk.send(alert(status="resolved"))
        await say("ben", "The pool leaks on every retry")
        await team.advance("1h")
        assert "The pool leaks on every retry" in model.requests[5].text
        [(name, data)] = chat.shared_files() if via == "slack" else chat.posts("review")[-1].files
        assert name == "incident-1-review.md"
        assert b"v42 leaked connections." in data and b"Acknowledged by ana" in data
        [review] = chat.posts("Is this review of incident 1 right?", button="Approve")
        await team.click("ana", review, "Approve")
        assert (await robotlab_oncall.get_incident(1)).notes[-1].by == "ana"
