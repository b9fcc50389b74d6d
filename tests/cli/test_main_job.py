"""Real `robotlab serve` processes between the Slack stand-in and a model, killed with SIGKILL."""

import asyncio
import copy
import signal
import time
from datetime import UTC, datetime

import pytest

from robotlab.testing import FakeClock, ScriptedModel
from tests.cli.project import ANA, BEN, CHI, PLAIN_BOT, RELEASE_BOT
from tests.slack.standin_delivery import signed_headers

pytestmark = pytest.mark.parametrize("mode", ["socket", "http"])


def label_of(card):
    return card.text.rpartition("\n[")[2].partition("]")[0]


async def card_for(slack, line, text):
    assert await slack.command(ANA, line)
    return await slack.wait_for(lambda post: text in post.text and post.buttons, timeout=60)


async def test_a_network_drafts_asks_and_publishes_across_a_kill(project, slack):
    may_reply = asyncio.Event()

    async def draft(request):
        await may_reply.wait()
        if request.text == "outage":
            return ScriptedModel.error(503, "overloaded")
        return ScriptedModel.hang() if request.text == "silence" else f"Notes: {request.text}."

    async with ScriptedModel(default=draft) as model:
        project.environment["MODEL_URL"] = model.url
        project.configure(slack.toml, bots=[RELEASE_BOT])
        server = await project.serve(slack)
        assert await server.health() == 200

        # The acknowledgement and the thread come while the model has yet to say a word.
        assert await slack.command(ANA, "/release ship 2.1")
        heading = await slack.wait_for("ana ran /release ship 2.1")
        may_reply.set()
        first = await slack.wait_for("Notes: ship 2.1.", thread=heading, timeout=60)
        second = await card_for(slack, "/release ship 2.2", "Notes: ship 2.2.")
        third = await card_for(slack, "/release ship 2.3", "Notes: ship 2.3.")
        assert len({first.root, second.root, third.root}) == 3

        await slack.click(CHI, first, "Approve")
        await slack.wait_for_private(CHI, "ben")
        await slack.reply(BEN, second, "approve")
        await slack.wait_for("Published: Notes: ship 2.2.", thread=second)
        assert project.effects == ["published Notes: ship 2.2."]

        await slack.command(ANA, "/release outage")
        await slack.command(ANA, "/hasty silence")
        await slack.wait_for(lambda post: "overloaded" in post.text and "it is up" in post.text)
        await slack.wait_for("did not finish within 1s")
        calls = len(model.requests)
        await server.kill()
        assert "Traceback" not in server.output

        await slack.reply(BEN, third, "approve", deliver=False)
        server = await project.serve(slack)
        await slack.wait_for("Published: Notes: ship 2.3.", thread=third)
        assert await slack.click(BEN, first, "Approve")
        await slack.wait_for("Published: Notes: ship 2.1.", thread=first)
        assert await server.end(signal.SIGTERM) == 0, server.output

    assert len(model.requests) == calls
    assert project.effects == [f"published Notes: ship 2.{n}." for n in (2, 3, 1)]
    assert slack.posts("Publish this?") == [first, second, third]
    assert all("Approved by ben" in card.text and not card.buttons for card in (first, third))


async def test_waiting_functions_survive_a_kill_and_a_running_one_is_retried(project, slack):
    server = await project.serve(slack)
    clicked = await card_for(slack, "/ship clicked", "Ship clicked?")
    asked = await card_for(slack, "/name cat", "What is cat called?")
    await slack.command(ANA, "/migrate")
    await project.until_effect("migration began")
    ignored, in_time = await asyncio.gather(
        card_for(slack, "/ship ignored 3s", "Ship ignored?"),
        card_for(slack, "/ship in-time 3s", "Ship in-time?"),
    )
    deadlines_have_passed = time.time() + 3
    await server.kill()

    # Slack's clock stands still for this answer, so it is in time however slow the test is.
    asked_at = datetime.fromtimestamp(float(in_time.ts), UTC)
    real_clock, slack.clock = slack.clock, FakeClock(asked_at)
    await slack.reply(BEN, in_time, "approve", deliver=False)
    slack.clock = real_clock
    await asyncio.sleep(deadlines_have_passed - time.time())
    await slack.reply(BEN, ignored, "approve", deliver=False)
    server = await project.serve(slack)

    await slack.wait_for("in-time was approved.", thread=in_time)
    await slack.wait_for("ignored was expired.", thread=ignored)
    await slack.click(BEN, clicked, "Approve")
    await slack.wait_for("clicked was approved.", thread=clicked)
    await slack.click(ANA, asked, "Answer…")
    await slack.submit(ANA, "Tom")
    await slack.wait_for("cat is called Tom.", thread=asked)

    notice = await slack.wait_for("its outcome is unknown")
    assert project.effects.count("migration began") == 1
    [failed] = (await project.call("runs", "--status", "failed", "--json")).json
    assert f"robotlab retry {failed['id']}" in notice.text
    assert "interrupted" in (await project.call("runs", failed["id"])).out
    (project.folder / "go").touch()
    assert (await project.call("retry", failed["id"])).status == 0
    await slack.wait_for("Migrated.", thread=notice)

    assert await server.end(signal.SIGTERM) == 0
    assert sorted(project.effects) == [
        "backed up",
        *["migration began"] * 2,
        *(f"prepared {name}" for name in ("clicked", "ignored", "in-time")),
        *(f"shipped {name}" for name in ("clicked", "in-time")),
    ]
    for question in ("Ship clicked?", "Ship ignored?", "Ship in-time?", "What is cat called?"):
        assert len(slack.posts(question)) == 1


async def test_answers_land_right_and_noise_and_bad_input_cause_nothing(project, slack, mode):
    project.environment["VAULT_TOKEN"] = "vault-0123456789"
    project.configure(slack.toml, bots=[PLAIN_BOT])
    server = await project.serve(slack, fresh=True)

    # Two questions in one thread.
    left = await card_for(slack, "/pair left right", "Ship left?")
    right = await slack.wait_for("Ship right?", thread=left, button="Approve")
    stale = copy.copy(left)
    await slack.reply(BEN, left, "reject")
    await slack.wait_for("Which question is that for?", thread=left)
    await slack.reply(BEN, left, label_of(right))
    await slack.wait_for("right was rejected.", thread=left)
    await slack.reply(CHI, left, "approve")
    await slack.wait_for(lambda post: post.notified == {CHI}, thread=left)
    assert left.buttons

    # What only looks like an answer.
    talk = await slack.reply(BEN, left, "see https://example.com/diff")
    await slack.edit(talk)
    await slack.edit(talk, "approve")
    await slack.reply(BEN, left, "approve", bot_id="B0OTHER", subtype="bot_message")
    [still_open] = (await project.call("questions", "--json")).json
    assert still_open["text"] == "Ship left?"
    await slack.click(BEN, left, "Approve")
    # Until then the thread is being read, and a rejection would still stop the gate.
    await slack.wait_for("left was approved.", thread=left)
    await slack.click(BEN, stale, "Reject")
    assert "Approved by ben" in left.text

    assert "Usage: /ship <name> [timeout]" in (await slack.command(ANA, "/ship")).text
    assert "not carried out" in (await slack.command(ANA, "/faulty")).text

    # A mention is two events, and Slack may send both again.
    mention = await slack.mention(ANA, "ship once")
    assert all(await slack.redeliver(mention))
    await slack.wait_for("Ship once?", thread=mention)

    if mode == "http":
        body = b"command=/ship&text=forged&user_id=U0ANA&channel_id=C0OPS&team_id=T0HOME"
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        for headers in (signed_headers(body, "wrong"), signed_headers(body, age=600), {}):
            assert (await slack.delivery.post(body, form | headers)).status == 401

    await slack.command(ANA, "/loaded")
    await slack.wait_for("litellm is loaded: False.")
    assert await server.end(signal.SIGINT) == 0
    assert project.effects == ["prepared once"]
    titles = [run["title"] for run in (await project.call("runs", "--json")).json]
    assert titles == ["/loaded", "/ship once", "/pair left right"]

    assert "was dead-lettered" in server.output
    assert "KeyError" in server.output
    credentials = [value for key, value in slack.settings.items() if key != "api_url"]
    for secret in ("vault-0123456789", *credentials):
        assert secret not in server.output
