"""`robotlab check --live`, against the stand-ins."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest

from robotlab import ConfigError, Platform, RobotLabError
from robotlab.cli import live_check
from robotlab.config import parse_config
from robotlab.services import live_checks
from robotlab.workers import live_check as probing
from robotlab_discord import gateway
from robotlab_slack import assumptions
from tests.discord import standin as on_discord
from tests.email.post import Post
from tests.ports import free_port
from tests.slack.recording import ANA, PEOPLE
from tests.slack.standin import OPS, Slack


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(probing, "LOOK_FOR_CHECKS", 0.02)
    monkeypatch.setattr(assumptions, "PREVIEW_WAIT", 0)
    monkeypatch.setattr(gateway, "GUILDS_TIMEOUT", 0.001)


class Check:
    def __init__(self, config, room="ops", wait=20):
        self.lines, self._waiting = [], asyncio.Event()
        self.task = asyncio.create_task(live_check.run(config, room, wait, self._tell))
        self.task.add_done_callback(lambda _: self._waiting.set())

    def _tell(self, verdict, text):
        self.lines.append(f"{verdict}: {text}")
        if text.startswith("Waiting"):
            self._waiting.set()

    async def waiting(self):
        await self._waiting.wait()
        assert not self.task.done(), (self.task.result(), self.lines)
        return self

    async def failures(self):
        await self.task
        return [line for line in self.lines if line.startswith("failure")]


def on_slack(slack, folder, **more):
    settings = {"slack": slack.settings | {"rate_factor": 100}, "rooms": {"ops": f"slack:{OPS}"}}
    return parse_config(settings | {"people": {"ana": {"slack": ANA}}} | more, folder)


@pytest.fixture
async def slack():
    async with Slack(PEOPLE) as slack:
        yield slack


@asynccontextmanager
async def serving(config):
    async with (
        Platform(config, grace=0) as platform,
        probing.taking_checks(platform.database, platform.connectors),
    ):
        yield platform


async def answer(chat, user, check):
    await check.waiting()
    question = await chat.wait_for("test question", button="Click me")
    await chat.click(user, question, "Click me")
    await chat.reply(user, question, "pong")


async def test_a_click_and_a_reply_confirm_slack(slack, tmp_path):
    check = Check(on_slack(slack, tmp_path))
    await answer(slack, ANA, check)
    assert await check.failures() == []
    assert {"ok: A click came from ana.", "ok: The reply is in the history too."} < {*check.lines}
    assert sum("Confirmed" in line for line in check.lines) == 4
    assert slack.posts("This test is over") and not slack.posts(button="Click me")
    assert not slack.posts("A test of length")


async def test_over_http_it_listens_and_has_other_senders_try_again(tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    async with Slack(PEOPLE, mode="http") as slack, aiohttp.ClientSession() as http:
        slack.request_url = f"http://{listen}/slack/events"
        check = await Check(on_slack(slack, tmp_path, http={"listen": listen})).waiting()
        assert (await http.post(f"http://{listen}/alerts/alertmanager")).status == 503
        await answer(slack, ANA, check)
        assert await check.failures() == []


async def test_a_running_server_makes_the_check_and_keeps_its_events(slack, tmp_path):
    config = on_slack(slack, tmp_path)
    async with serving(config) as platform:
        check = await Check(config).waiting()
        await slack.reply(ANA, await slack.wait_for("test question"), "/robotlab questions")
        await slack.wait_for("Nothing is waiting for you")
        await answer(slack, ANA, check)
        assert await check.failures() == []
        assert slack.delivery.connections == 1
        assert await platform.database.read(live_checks.every) == []


async def test_it_gives_way_to_a_server_that_has_another_database(slack, tmp_path):
    async with serving(on_slack(slack, tmp_path, database="sqlite:///other.db")):
        with pytest.raises(RobotLabError, match="Another program is connected"):
            await Check(on_slack(slack, tmp_path)).task
    assert not slack.posts()


async def test_without_a_server_a_command_is_refused_and_a_message_is_kept(slack, tmp_path):
    config = on_slack(slack, tmp_path)
    check = await Check(config).waiting()
    await slack.command(ANA, "/robotlab help")
    await slack.wait_for_private(ANA, "Only a check is running")
    await slack.mention(ANA, "questions")
    await answer(slack, ANA, check)
    await check.task
    async with serving(config):
        await slack.wait_for("Nothing is waiting for you")


async def test_when_nobody_answers_it_says_what_to_look_at_and_closes(slack, tmp_path):
    click, reply = await Check(on_slack(slack, tmp_path), wait=0.1).failures()
    assert "Interactivity" in click and "Event Subscriptions" in reply
    assert slack.posts("This test is over") and not slack.posts(button="Click me")


@pytest.mark.parametrize("has_server", [False, True])
async def test_an_interrupted_check_closes_its_question(slack, tmp_path, has_server):
    config = on_slack(slack, tmp_path)
    async with serving(config) if has_server else asyncio.timeout(20):
        check = await Check(config).waiting()
        check.task.cancel()
        await asyncio.wait([check.task])
        await slack.wait_for("This test is over")
    assert not slack.posts(button="Click me")


async def test_a_question_that_could_not_be_closed_is_closed_by_the_next_server(slack, tmp_path):
    config = on_slack(slack, tmp_path)
    slack.fail("chat.update", "cant_update_message", times=4)
    failures = await Check(config, wait=0.1).failures()
    assert "could not be updated" in failures[0] and "could not be closed" in failures[-1]
    async with serving(config):
        await slack.wait_for("This test is over")


async def test_a_room_that_takes_no_post_is_reported(slack, tmp_path):
    (failure,) = await Check(on_slack(slack, tmp_path), "slack:C0MISSING").failures()
    assert "could not be posted" in failure
    with pytest.raises(ConfigError, match=r"\[rooms\] has no 'opz'"):
        await Check(on_slack(slack, tmp_path), "opz").task


async def test_a_slack_that_differs_from_the_assumptions_is_found_out(slack, tmp_path):
    check = await Check(on_slack(slack, tmp_path)).waiting()
    slack.fail("chat.update", "msg_blocks_too_long", skip=2)
    await answer(slack, ANA, check)
    (failure,) = await check.failures()
    assert "Not so: The longest message" in failure and "as files" in failure


async def test_a_click_and_a_reply_confirm_discord(tmp_path):
    async with on_discord.Discord([on_discord.ANA]) as discord:
        config = parse_config({"discord": discord.settings}, tmp_path)
        check = Check(config, f"discord:{on_discord.OPS}")
        await answer(discord, on_discord.ANA, check)
        assert await check.failures() == []
        assert any("Confirmed: Discord keeps a text" in line for line in check.lines)
        assert discord.posts("This test is over") and not discord.posts(button="Click me")


@pytest.mark.parametrize(
    ("fate", "found"),
    [
        ("answered", "ok: Confirmed: The mail server vouches"),
        ("unverified", "failure: An answer was refused: ana@example.com (not verified"),
        ("bounced", "failure: The question came back"),
    ],
)
async def test_by_mail_it_sends_and_reads_the_answer(tmp_path, fate, found):
    async with Post() as post:
        config = parse_config({"email": post.settings}, tmp_path)
        check = await Check(config, "email:ana@example.com").waiting()
        ana = post.mailbox("ana@example.com")
        letter = await ana.wait_for("test question")
        if fate == "bounced":
            await post.bounce(letter)
        else:
            await ana.reply(letter, "pong", verified=fate == "answered")
        assert len(await check.failures()) == (fate != "answered")
        assert any(line.startswith(found) for line in check.lines), check.lines


async def test_a_question_that_arrives_though_its_post_fails_is_closed(slack, tmp_path):
    slack.fail("chat.postMessage", "drop", skip=1)
    failures = await Check(on_slack(slack, tmp_path), wait=0.1).failures()
    assert "could not be posted" in failures[0]
    assert slack.posts("This test is over") and not slack.posts(button="Click me")


async def test_a_reply_that_is_never_delivered_does_not_pass(slack, tmp_path):
    check = await Check(on_slack(slack, tmp_path), wait=0.3).waiting()
    await slack.reply(ANA, await slack.wait_for("test question"), "pong", deliver=False)
    assert "No typed reply came" in (await check.failures())[1]
