from unittest import mock

import aiohttp
import pytest
from aiohttp.test_utils import make_mocked_request

from robotlab import Bot, Context, Network, Robot
from robotlab.connector import Health, TryLater
from robotlab.store.records import Timer
from robotlab.testing import ScriptedModel
from robotlab.web import health
from robotlab.web.local import is_local
from robotlab.workers import supervision
from tests.flaky import PEOPLE, Flaky, advance, until
from tests.web.serving import figures, served


@pytest.fixture
def bot():
    bot = Bot("ops")

    @bot.command()
    async def ask(ctx: Context):
        await ctx.ask("There?", to="ben")

    return bot


async def healthz(lab, query=""):
    response = await lab.http.get(f"/healthz{query}")
    return response.status, await response.json()


async def test_health_follows_each_connector_and_the_stop(bot, clock, monkeypatch):
    monkeypatch.setattr(supervision, "WATCH_INTERVAL", 0.001)
    slack, mail = Flaky(clock, "slack"), Flaky(clock, "email")
    async with served(bot, connectors=[slack, mail], clock=clock) as lab:
        assert (await healthz(lab, "?strict"))[0] == 200
        slack.state, mail.state = Health("reconnecting", "private detail"), Health("dead")
        await until(lambda: mail.stops and lab.platform.supervised["slack"].health().detail)
        connectors = {"local": "ok", "slack": "reconnecting", "email": "down"}
        degraded = {"status": "degraded", "store": "ok", "connectors": connectors}
        assert await healthz(lab) == (200, degraded)
        assert await healthz(lab, "?strict") == (503, degraded)
        await lab.stop()
        assert await healthz(lab) == (503, {"status": "not ready"})


async def test_a_database_that_can_be_read_but_not_written_is_failing(
    bot, connections, monkeypatch
):
    monkeypatch.setattr(health, "PROBE_INTERVAL", 0)
    async with served(bot) as lab:
        connection = connections[-1]
        connection.execute("PRAGMA query_only = ON")
        status, body = await healthz(lab)
        assert (status, body["status"], body["store"]) == (503, "failing", "failing")
        assert (await figures(lab))["store_up"] == 0
        connection.execute("PRAGMA query_only = OFF")
        assert (await healthz(lab))[0] == 200


async def test_the_figures_show_what_is_waiting_and_what_is_late(bot, clock):
    slack = Flaky(clock, "slack", TryLater("No route."))
    async with served(bot, people=PEOPLE, connectors=[slack], clock=clock) as lab:
        await lab.platform.start("ask")
        await advance(lab, 5)
        await lab.platform.start("ask")
        await lab.settle()
        overdue = Timer(kind="presence", subject="ana", due=clock.now() - 42)
        await lab.platform.database.commit(lambda uow: uow.tx.put(overdue))
        expected = {
            "open_questions": 2,
            "open_runs waiting": 2,
            "outbox_messages slack": 2,
            "outbox_age_seconds slack": 5,
            "outbox_age_seconds local": 0,
            "timer_lateness_seconds": 42,
            "delivery_failures_total slack": 4,
            "connector_restarts_total slack": 2,
            "connector_up slack": 0,
            "connector_up local": 1,
        }
        found = await figures(lab)
        assert {name: found[name] for name in expected} == expected


async def test_tokens_and_cost_are_counted_by_model():
    prices = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.002}
    network = Network("write").task("draft", Robot("writer", model="ollama/qwen3", **prices))
    model = ScriptedModel("A draft.")
    async with served(Bot("ops").add_network(network), model=model) as lab:
        result = (await lab.platform.wait((await lab.platform.start("write", "Go")).id)).value
        found, name = await figures(lab), model.config.model
    assert found[f"model_tokens_total input {name}"] == result.input_tokens > 0
    assert found[f"model_tokens_total output {name}"] == result.output_tokens
    assert found[f"model_cost_dollars_total {name}"] == result.cost > 0


async def test_the_figures_are_not_given_to_requests_that_came_through_a_proxy(bot):
    async with served(bot) as lab:
        url = (await lab.http.get("/metrics")).url
        for headers, status in [
            ({}, 200),
            ({"Host": f"localhost:{url.port}"}, 200),
            ({"Host": f"[::1]:{url.port}"}, 200),
            ({"Host": "bot.example.com"}, 403),
            ({"Host": f"bot.example.com:{url.port}"}, 403),
            ({"Host": "localhost"}, 403),  # as nginx's $host passes on whatever was asked for
            ({"X-Forwarded-For": "127.0.0.1"}, 403),
            ({"x-forwarded-proto": "https"}, 403),
            ({"X-Real-IP": "203.0.113.9"}, 403),
            ({"Forwarded": "for=203.0.113.9"}, 403),
            ({"Via": "1.1 proxy"}, 403),
        ]:
            assert (await lab.http.get("/metrics", headers=headers)).status == status, headers
        async with aiohttp.ClientSession(version=aiohttp.HttpVersion10) as nginx:
            response = await nginx.get(url)
            assert response.status == 403 and "metrics_token" in await response.text()


def test_a_request_from_another_machine_is_not_local_whatever_its_host():
    def request_from(peer):
        addresses = {"peername": (peer, 50000), "sockname": ("127.0.0.1", 8080)}
        transport = mock.Mock(get_extra_info=addresses.get)
        return make_mocked_request("GET", "/", {"Host": "localhost:8080"}, transport=transport)

    assert is_local(request_from("127.0.0.1"))
    assert not is_local(request_from("203.0.113.9"))


async def test_with_a_token_the_figures_go_to_whoever_has_it_and_nobody_else(bot):
    token = "m" * 16
    async with served(bot, config={"api": {"metrics_token": token}}) as lab:
        for headers, status in [
            ({"Authorization": f"Bearer {token}", "Host": "bot.example.com"}, 200),
            ({"Authorization": f"Bearer {token}x"}, 401),
            ({"Authorization": "Bearer é"}, 401),
            ({}, 401),
        ]:
            assert (await lab.http.get("/metrics", headers=headers)).status == status, headers
