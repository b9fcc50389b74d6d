import asyncio
import gc
import os
import socket
import sys

import pytest
import uvicorn

from robotlab import Cyborg, Robot, Scripted
from robotlab.robots.mcp_server import McpServer
from tests.flaky import until
from tests.robots import ops_server


@pytest.fixture
async def http():
    """Serves the tools over streamable HTTP, and keeps each request's headers."""
    app, headers = ops_server.build().streamable_http_app(), []

    async def watched(scope, receive, send):
        headers.append(dict(scope.get("headers", ())))
        await app(scope, receive, send)

    config = uvicorn.Config(watched, log_level="critical", timeout_graceful_shutdown=1, ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.headers = headers
        serving = asyncio.create_task(server.serve([listener]))
        yield server
        server.should_exit = True
        await serving


async def results(model, robot, *calls, **options):
    model.script(list(calls), "Done")
    await robot.run("Go", **options)
    return model.requests[-1].tool_results


async def test_a_stdio_server_is_kept_restarted_when_it_dies_and_ended(model):
    server = McpServer("ops", command=[sys.executable, ops_server.__file__], env={"TEAM": "sre"})
    whoami = model.call("whoami")
    async with Robot("a", config=model.config, mcp_servers=[server]) as robot:
        first, again = await results(model, robot, whoami, whoami)
        assert first.endswith(" sre")
        assert [again] == [first] == await results(model, robot, whoami)
        (death,) = await results(model, robot, model.call("misbehave", how="die"))
        assert death.startswith("Error: The MCP server ops failed")
        (second,) = await results(model, robot, whoami)
        assert second != first
    with pytest.raises(ProcessLookupError):
        os.kill(int(second.split()[0]), 0)


async def test_a_connection_ends_when_nothing_refers_to_its_server(http):
    await until(lambda: http.started)
    server, before = McpServer("ops", url=http.url), asyncio.all_tasks()
    await server.tools()
    assert asyncio.all_tasks() - before
    del server
    gc.collect()
    await until(lambda: asyncio.all_tasks() <= before)


async def test_an_http_server_gets_its_headers_and_its_errors_reach_the_model(model, http):
    server = McpServer("ops", url=http.url, headers={"Authorization": "Bearer t"})
    async with Robot("a", config=model.config, mcp_servers=[server]) as robot:
        total, invalid, failed = await results(
            model,
            robot,
            model.call("add", a=1, b=2),
            model.call("add", a=1),
            model.call("misbehave", how="raise"),
        )
        server.timeout = 1
        (hung,) = await results(model, robot, model.call("misbehave", how="hang"))
    assert model.requests[0].tools == ["add", "slots_drop", "whoami", "misbehave"]
    assert (total, invalid) == ("3", "Error: Invalid arguments: 'b' is a required property")
    assert failed.startswith("Error: ")
    assert hung.endswith("no answer within 1s")
    assert http.headers[-1][b"authorization"] == b"Bearer t"


async def test_allowlists_cover_servers_and_their_tools(model, http):
    model.default = "Done"
    server = McpServer("ops", url=http.url)
    async with Robot("a", config=model.config, mcp_servers=[server]) as robot:
        await robot.run("Go", mcp="none")
        assert not any(http.headers)
        await robot.run("Go", tools=["add"])
        assert [request.tools for request in model.requests] == [[], ["add"]]
        with pytest.raises(ValueError, match="Did you mean 'add'"):
            await robot.run("Go", tools=["ad"])
        robot.check_task(["add"], "inherit")
        with pytest.raises(ValueError, match="need mcp= as well"):
            robot.check_task(["add"], "none")


@pytest.mark.parametrize(("answer", "told"), [("yes", "dropped"), ("no", "slots_drop was not run")])
async def test_an_mcp_tool_can_be_gated(model, http, answer, told):
    channel = Scripted([answer])
    server = McpServer(
        "ops", url=http.url, approval={"*": Cyborg("ana", channel=channel), "add": None}
    )
    async with Robot("a", config=model.config, mcp_servers=[server]) as robot:
        dropped, total = await results(
            model,
            robot,
            model.call("slots_drop", slot="old", password="hunter2"),
            model.call("add", a=1, b=2),
        )
    assert dropped.startswith(told)
    assert ("with 7 letters" in dropped, total) == (answer == "yes", "3")
    (card,) = channel.asked
    assert 'slot = "old"\npassword = "**********"\nforce = false' in str(card)


async def test_a_gate_on_a_misspelt_tool_stops_the_run(model, http):
    server = McpServer("ops", url=http.url, approval={"slot_drop": "ana"})
    async with Robot("a", config=model.config, mcp_servers=[server]) as robot:
        with pytest.raises(ValueError, match="Did you mean 'slots_drop'"):
            await robot.run("Go")


async def test_a_server_that_is_down_is_left_out_unless_its_tool_is_named(model, caplog, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        servers = [
            McpServer("gone", url=f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"),
            McpServer("missing", command=[tmp_path / "nothing"]),
            McpServer("mute", command=[sys.executable, "-c", "open(0).read()"], timeout=0.2),
        ]
        async with Robot("a", config=model.script("Done").config, mcp_servers=servers) as robot:
            assert (await robot.run("Go")).reply == "Done"
            for server in servers:
                assert f"The MCP server {server.name} failed" in caplog.text
            with pytest.raises(ValueError, match=r"no tool called 'add'.*missing failed"):
                await robot.run("Go", tools=["add"], mcp=["missing"])


@pytest.mark.parametrize("options", [{}, {"command": ["a"], "url": "b"}, {"command": "a b"}])
def test_a_server_needs_one_way_to_reach_it(options):
    with pytest.raises(ValueError, match="command="):
        McpServer("ops", **options)
