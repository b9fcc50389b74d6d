import asyncio
import sys
from contextlib import aclosing, asynccontextmanager
from datetime import timedelta
from typing import Literal

import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters
from pydantic import BaseModel, SecretStr

import robotlab_oncall
from robotlab import Approval, Bot, Context, Network, Person, UsageError
from robotlab.cli.mcp.api import Api
from robotlab.cli.mcp.server import server_for
from robotlab.testing import Lab
from robotlab.web.site import Site
from tests.web.serving import served

AGENT, NARROW = "agent-0123456789abcdef", "narrow-0123456789abcdef"
CONFIG = {
    "http": {"listen": "127.0.0.1:0"},
    "api": {
        "tokens": {
            "agent": {"token": AGENT, "acts_as": "ana"},
            "narrow": {"token": NARROW, "acts_as": "dev", "commands": ["k8s"], "agent": True},
        }
    },
}
PEOPLE = ["ana", "ben", "chi", "dev"]


class Limits(BaseModel):
    cpu: int


@pytest.fixture
def bot():
    bot = Bot("ops")
    bot.began, bot.may_end = asyncio.Event(), asyncio.Event()

    @bot.command()
    async def migrate(ctx: Context, table: str):
        """Migrate a table."""
        if not await ctx.approve(f"Migrate {table}?", to=PEOPLE[:3], quorum=2, timeout="1h"):
            return "Not migrated."
        await ctx.say("Migrating.")
        return {"rows": {"users": 7}[table]}

    @bot.command("k8s scale")
    async def scale(
        ctx: Context,
        replicas: int,
        env: Literal["dev", "prod"] = "dev",
        lasting: timedelta = timedelta(hours=1),
        owner: Person | None = None,
        limits: Limits | None = None,
        key: SecretStr = SecretStr("hunter22"),  # noqa: B008
    ):
        return [replicas, env, lasting.seconds, owner and owner.name, limits and limits.cpu]

    @bot.command()
    async def slow(ctx: Context):
        bot.began.set()
        await bot.may_end.wait()

    @bot.command(allow="ben")
    async def private(ctx: Context):
        pass

    return bot.add_network(Network("gated").task("gate", Approval("Go?", to="ben", timeout="1h")))


@pytest.fixture
async def lab(bot):
    async with Lab(bot, people=PEOPLE, config=CONFIG) as lab:
        yield lab


@asynccontextmanager
async def connected(url, token=AGENT):
    async with aclosing(Api(url, token)) as api, Client(server_for(api)) as client:
        yield client


@asynccontextmanager
async def agent(lab, token=AGENT):
    async with Site(lab.platform).listening() as url, connected(url, token) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.structured_content or result.content[0].text


async def answer(lab, run, text, *people):
    [question] = await lab.platform.questions(run=run["id"])
    for person in people:
        await lab.platform.answer(question.id, text, by=person)


async def test_an_agent_gets_a_two_person_approval_across_restarts(lab):
    async with Site(lab.platform).listening() as url:
        command = ["-m", "robotlab", "mcp", "--url", url]
        environment = {"ROBOTLAB_TOKEN": AGENT}
        process = StdioServerParameters(command=sys.executable, args=command, env=environment)
        async with Client(process) as client:
            run = await call(client, "migrate", table="users")
    assert (run["outcome"], run["requester"]) == ("pending", "ana")
    assert "It waits for 2 approvals (asked: ben and chi), until " in run["summary"]
    await answer(lab, run, "approve", "ben")
    await lab.restart()
    async with agent(lab) as client:
        again = await call(client, "migrate", table="users")
        assert (again["id"], again["already_started"]) == (run["id"], True)
        assert again["waiting_for"][0].startswith("1 more approval (asked: chi)")
        waiting = asyncio.create_task(call(client, "wait_for_run", id=run["id"]))
        await answer(lab, run, "approve", "chi")
        run = await waiting
    assert (run["outcome"], run["value"]) == ("approved", {"rows": 7})
    assert (run["decisions"][0]["by"], run["messages"][0]) == (["ben", "chi"], "Migrating.")


async def test_each_ending_has_its_own_outcome(lab):
    async with agent(lab) as client:

        async def outcome(run):
            return (await call(client, "wait_for_run", id=run["id"]))["outcome"]

        for tool, arguments in (("migrate", {"table": "users"}), ("gated", {})):
            await answer(lab, run := await call(client, tool, **arguments), "reject", "ben")
            assert await outcome(run) == "rejected"
            run = await call(client, tool, **arguments)
            await lab.advance("61m")
            assert await outcome(run) == "expired"
            await lab.platform.cancel((run := await call(client, tool, **arguments))["id"])
            assert await outcome(run) == "cancelled"
        await answer(lab, run := await call(client, "migrate", table="x"), "yes", "ben", "chi")
        assert await outcome(run) == "failed"
        assert (await call(client, "k8s_scale", replicas=1))["outcome"] == "done"


async def test_tools_are_the_tokens_commands_with_typed_arguments(lab):
    async with agent(lab) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["migrate", "k8s_scale", "slow", "gated", "wait_for_run"]
        assert tools["migrate"].description == "Migrate a table."
        schema = tools["k8s_scale"].input_schema
        assert schema["required"] == ["replicas"] and "hunter22" not in str(schema)
        assert schema["properties"]["env"] == {
            "type": "string",
            "enum": ["dev", "prod"],
            "default": "dev",
        }
        given = {"replicas": 3, "env": "prod", "lasting": "90m", "owner": "ben"}
        jsonschema.validate(given := given | {"limits": {"cpu": 2}}, schema)
        assert (await call(client, "k8s_scale", **given))["value"] == [3, "prod", 5400, "ben", 2]
        assert "replicas cannot be 'many'" in await call(client, "k8s_scale", replicas="many")
        assert "no tool 'private'" in await call(client, "private")
        assert "seconds" in await call(client, "wait_for_run", id="r1", seconds=301)
        assert "not a run's id" in await call(client, "wait_for_run", id="../commands")
        run = await call(client, "migrate", table="users")
    async with agent(lab, NARROW) as client:
        assert [t.name for t in (await client.list_tools()).tools] == ["k8s_scale", "wait_for_run"]
        assert "There is no run" in await call(client, "wait_for_run", id=run["id"])


async def test_every_command_gets_a_valid_name_of_its_own():
    bot, long = Bot("ops"), " ".join(["x" * 31] * 3)
    for name in (names := ["k8s pods", "k8s_pods", "wait_for_run", long, f"{long[:-1]}y"]):
        bot.command(name)(lambda ctx, name=name: name)
    async with Lab(bot, people=PEOPLE, config=CONFIG) as lab, agent(lab) as client:
        *tools, _ = (await client.list_tools()).tools
        assert all(len(tool.name) <= 64 and tool.name.isidentifier() for tool in tools)
        assert [(await call(client, tool.name))["value"] for tool in tools] == names


async def test_a_call_that_is_repeated_starts_one_run(lab, bot):
    async with agent(lab) as client:
        given_up = asyncio.create_task(call(client, "slow"))
        await bot.began.wait()
        given_up.cancel()
        await asyncio.wait([given_up])
        await asyncio.sleep(0.05)  # for the notice of that to arrive
        bot.may_end.set()
        await lab.settle()
        assert (await call(client, "slow"))["already_started"]
        assert not (await call(client, "slow"))["already_started"]
        first = await call(client, "k8s_scale", replicas=1, idempotency_key="é 1")
    async with agent(lab) as client:
        again = await call(client, "k8s_scale", replicas=1, idempotency_key="é 1")
        assert again["id"] == first["id"]
        assert "new key" in await call(client, "k8s_scale", replicas=2, idempotency_key="é 1")
    assert len(await lab.platform.runs()) == 3


async def test_an_agent_cannot_answer_a_page_by_any_command(bot):
    @bot.command()
    async def relay(ctx: Context, command: str, text: str = ""):
        await ctx.start(command, text)

    @bot.command()
    async def hush(ctx: Context):
        await bot.transaction(lambda tx: tx.signal("the key", cancel_question=True))

    @bot.command()
    async def hold(ctx: Context):
        await ctx.claim("the key")
        await ctx.ask("There?", to="ana")

    config = CONFIG | {"oncall": {}}
    async with Lab(bot, robotlab_oncall.bot, people=PEOPLE, config=config) as lab:
        await lab.command("ben", "/page ana The site is down")
        await lab.command("ben", "/hold")
        assert len(asked := await lab.platform.questions()) == 2
        async with agent(lab) as client:
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert "oncall_who" in names
            assert not names & {"oncall", "oncall_ack", "oncall_resolve", "oncall_snooze"}
            assert not names & {"oncall_maintenance", "oncall_override", "oncall_remove"}
            assert "no tool" in await call(client, "oncall_ack", number="1")
            assert "no tool" in await call(client, "answer", question=asked[0].id, text="ack")
            relayed = await call(client, "relay", command="oncall", text="ack 1")
            assert "not for agents" in relayed["reason"]
            assert "cannot end a question" in (await call(client, "hush"))["reason"]
            await call(client, "relay", command="hush")
        await lab.settle()
        assert {one.id for one in asked} <= {one.id for one in await lab.platform.questions()}


async def test_an_agent_cannot_read_a_run_of_a_command_that_is_for_people(bot):
    bot.command("reveal", agents=False)(lambda ctx: "hunter22")
    async with Lab(bot, people=PEOPLE, config=CONFIG) as lab, agent(lab) as client:
        hidden = await lab.platform.start("reveal", by="ana")
        shown = await lab.platform.start("k8s scale", "1", by="ana")
        assert "There is no run" in await call(client, "wait_for_run", id=hidden.id)
        assert (await call(client, "wait_for_run", id=shown.id))["outcome"] == "done"


async def test_an_agents_token_fills_in_no_form_with_any_client(bot):
    async with served(bot, people=PEOPLE, config=CONFIG) as lab:
        headers = {"Authorization": f"Bearer {NARROW}"}
        response = await lab.http.post("/api/questions/q1/answer", json={}, headers=headers)
        assert response.status == 403


async def test_a_wrong_token_or_address_and_a_server_that_is_down_are_named(lab, monkeypatch):
    monkeypatch.setattr("robotlab.cli.mcp.api.backoff", lambda *_, **__: 0)
    async with Site(lab.platform).listening() as url:
        async with connected(url, "wrong") as client:
            with pytest.raises(MCPError, match="does not accept the token in ROBOTLAB_TOKEN"):
                await client.list_tools()
        async with connected(f"{url}/elsewhere") as client:
            assert "does not serve RobotLab's API" in await call(client, "migrate")
    async with connected(url) as client:
        assert f"{url} cannot be reached" in await call(client, "wait_for_run", id="r1")
    with pytest.raises(UsageError, match="Set ROBOTLAB_TOKEN"):
        Api(url, " ")
    with pytest.raises(UsageError, match="--url"):
        Api("bots.example.com", AGENT)
