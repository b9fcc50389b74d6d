import logging
import secrets
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from robotlab import ConfigError
from robotlab.testing import FakeClock
from robotlab.web.server import Server
from robotlab_ntfy import NtfyConnector
from tests.ntfy.server import PRIVATE, TOKEN, WRITE_ONLY, Ntfy, running
from tests.pager import PUBLIC_URL, lab_with, result

SUFFIX = "-7f3k9q"


@pytest.fixture(scope="module")
def server_url():
    with running() as url:
        yield url


@pytest.fixture
async def ntfy(server_url, caplog):
    caplog.set_level(logging.DEBUG)
    async with Ntfy(server_url) as ntfy:
        yield ntfy
    logged = "\n".join(record.getMessage() for record in caplog.get_records("call"))
    assert TOKEN not in logged
    assert SUFFIX not in logged


@asynccontextmanager
async def ringing(ntfy, prefix=PRIVATE, token=TOKEN, **more):
    own = secrets.token_hex(4)

    def topic(name):
        return f"{prefix}{name}{own}{SUFFIX}"

    phone = NtfyConnector(ntfy.url, token)
    async with (
        lab_with(phone, topic, FakeClock(datetime.now(UTC)), **more) as lab,
        Server(("127.0.0.1", 0), lab.platform.routes()) as server,
    ):
        yield lab, topic, server.url


async def test_a_tap_acknowledges_also_after_a_restart_and_clears_the_other_phones(ntfy):
    async with ringing(ntfy) as (lab, topic, url):
        text = "**Disk** {{.x}}; view, Open, http://127.0.0.1/ größer"
        thread = await lab.command("chi", f"/wake {text}")
        [message] = await ntfy.shown(topic("ana"))
        assert (message["priority"], message.get("content_type")) == (5, None)
        assert "{{.x}}; view, Open," in message["message"]
        assert message["click"].startswith(PUBLIC_URL)
        [action] = message["actions"]
        assert action["label"] == "Acknowledge"
        assert action["url"].startswith(PUBLIC_URL)
        assert SUFFIX not in action["url"]
        await lab.restart()
        assert await ntfy.tap(message, url, "GET") == 405
        assert await ntfy.tap({"actions": [action | {"url": action["url"][:-1]}]}, url) == 404
        await lab.settle()
        assert result(thread) is None
        assert await ntfy.tap(message, url) == 200
        await lab.settle()
        assert result(thread) == "Result: Acknowledge by ana"
        assert await ntfy.shown(topic("ben")) == []


async def test_an_answer_in_chat_clears_it_and_a_late_tap_answers_no_other_page(ntfy):
    async with ringing(ntfy) as (lab, topic, url):
        first = await lab.command("chi", "/wake " + "💥" * 1500)
        [late] = await ntfy.shown(topic("ana"))
        await first.click("ben", "Resolve")
        assert await ntfy.shown(topic("ana")) == []
        await lab.advance("2m")
        second = await lab.command("chi", "/wake Queue long")
        assert await ntfy.tap(late, url) == 200
        await lab.settle()
        assert result(second) is None
        assert len(await ntfy.shown(topic("ana"))) == 1


async def test_a_tap_never_approves(ntfy):
    async with ringing(ntfy) as (lab, topic, url):
        thread = await lab.command("chi", "/drop")
        [message] = await ntfy.shown(topic("ana"))
        assert message["actions"][0]["label"] == "Stop ringing"
        assert await ntfy.tap(message, url) == 200
        await lab.advance("1m")
        assert result(thread) is None


@pytest.mark.parametrize("failure", ["drop", "late 502", 500])
async def test_a_send_in_doubt_is_looked_up_before_it_is_repeated(ntfy, failure):
    async with ringing(ntfy) as (lab, topic, _):
        ntfy.failures["POST"] = [failure]
        thread = await lab.command("chi", "/drop")
        await lab.advance("20s")
        assert len(await ntfy.shown(topic("ana"))) == 1
        await thread.click("ana", "Reject")
        assert await ntfy.shown(topic("ana")) == []


async def test_where_it_may_not_look_a_repeat_has_the_same_sequence_id(ntfy):
    async with ringing(ntfy, WRITE_ONLY, None, public_url=None) as (lab, topic, _):
        ntfy.failures["POST"] = ["drop"]
        await lab.command("chi", "/drop")
        await lab.advance("20s")
        first, second = await ntfy.shown(topic("ana"))
        assert first["sequence_id"] == second["sequence_id"]
        assert "actions" not in second


async def test_mistakes_in_the_set_up_are_named(ntfy, caplog):
    with pytest.raises(ConfigError, match=r"Check ntfy\.token"):
        async with ringing(ntfy, token=TOKEN.replace("0", "1")):
            pass
    with pytest.raises(ConfigError, match="only the name of a topic"):
        async with ringing(ntfy, "ntfy.example.com/"):
            pass
    async with ringing(ntfy, token=None) as (lab, _, _):
        await lab.command("chi", "/drop")
    assert "Set ntfy.token" in caplog.text
    assert await NtfyConnector(ntfy.url).check() == []
    assert "ntfy.api_url" in (await NtfyConnector(ntfy.url + "/some/topic").check())[0]


async def test_a_good_token_that_is_refused_once_still_wakes_its_person(ntfy):
    async with ringing(ntfy) as (lab, topic, _):
        ntfy.failures["POST"] = [403]
        await lab.command("chi", "/drop")
        assert len(await ntfy.shown(topic("ana"))) == 1


async def test_a_server_at_its_limit_is_left_alone_for_five_seconds(ntfy):
    async with ringing(ntfy) as (lab, topic, _):
        ntfy.failures["POST"] = [429]
        await lab.command("chi", "/drop")
        await lab.advance("4s")
        assert await ntfy.shown(topic("ana")) == []
        await lab.advance("3s")
        assert len(await ntfy.shown(topic("ana"))) == 1
