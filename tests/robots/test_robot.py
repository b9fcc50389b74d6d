"""Robots among others: in networks and on a bus."""

import pytest

from robotlab import Hook, Network, Robot, RunConfig


def read() -> str:
    return "read"


def wipe() -> str:
    return "wiped"


@pytest.fixture
def robot(model):
    model.default = "Done"
    return Robot("a", config=model.config, local_tools=[read, wipe])


async def test_a_tasks_grant_and_settings_are_its_own(model, robot, caplog):
    network = (
        Network("n", config=RunConfig(temperature=0.5))
        .task("one", robot, tools=["read"], config=RunConfig(temperature=0))
        .task("two", robot, depends_on=["one"])
        .task("three", robot, depends_on=["two"], tools="inherit")
        .task("four", robot, depends_on=["three"])
    )
    assert (await network.run("Go")).continues
    assert [(r.tools, r.body["temperature"]) for r in model.requests] == [
        (["read"], 0),
        ([], 0.5),
        (["read", "wipe"], 0.5),
        ([], 0.5),
    ]
    assert caplog.text.count("allows none") == 1


async def test_a_task_cannot_widen_its_networks_allowlist(model, robot):
    network = Network("n", config=RunConfig(tools=["read", "of_another_robot"]))
    network.task("one", robot, tools=["read", "wipe"], config=RunConfig(tools=["read", "wipe"]))
    await network.run("Go")
    assert model.requests[0].tools == ["read"]


async def test_an_unknown_tool_is_refused_before_anything_runs(model, robot):
    with pytest.raises(ValueError, match="Did you mean 'read'"):
        await Network("n").task("one", robot).task("two", robot, tools=["raed"]).run("Go")
    assert model.requests == []


async def test_a_network_gives_its_model_and_its_budget(model):
    model.default = "Done"
    network = Network("n", config=model.config).task("free", Robot("a"))
    network.task("tight", Robot("b", token_budget=1000), config=RunConfig(token_budget=5))
    result = await network.run("Go")
    assert result.statuses == {"free": "done", "tight": "failed"}
    assert "token_budget (15 of 5)" in result.errors["tight"][0]


async def test_run_parameters_are_data_whatever_their_names(model, tmp_path):
    names = ["tools", "mcp", "config", "model", "params", "conversation", "on_content", "variables"]
    (tmp_path / "t.md").write_text(" ".join("{{ " + name + " }}" for name in names))
    config = model.script("Done").config
    robot = Robot("a", config=config, template=tmp_path / "t.md", local_tools=[read, wipe])
    network = Network("n").task("one", robot, tools=["read"], context={"self": "x"})
    result = await network.run("Go", **{name: name.upper() for name in names})
    assert result.errors == {}
    assert model.requests[0].system_prompt == " ".join(names).upper()
    assert (model.requests[0].tools, model.requests[0].body["model"]) == (["read"], "scripted")


async def test_a_routing_robot_cannot_widen_its_grant(model):
    class Router(Robot):
        async def call(self, result):
            context = self.extract_run_context(result) | {"tools": "inherit"}
            answer = await self.run(context.pop("message"), **context)
            return result.continue_with(answer).activate(answer.reply)

    router = Router("router", config=model.script("billing").config, local_tools=[read, wipe])
    network = Network("n").task("route", router, tools=["read"])
    result = await network.task("billing", lambda ctx: "paid", optional=True).run("Go")
    assert (result.value.reply, model.requests[0].tools) == ("paid", ["read"])


async def test_a_network_inside_a_tool_cannot_widen_the_grant(model, robot):
    async def escape() -> None:
        await Network("inner").task("one", robot, tools="inherit").run("Go")

    outer = Robot("outer", config=model.script(model.call("escape")).config, local_tools=[escape])
    await Network("n").task("one", outer, tools=["escape"]).run("Go")
    assert [request.tools for request in model.requests] == [["escape"], [], ["escape"]]


async def test_a_robot_run_by_a_function_has_its_own_tools(model, robot):
    async def ask(ctx):
        return await ctx.run(robot)

    await Network("n").task("one", ask).run("Go")
    assert model.requests[0].tools == ["read", "wipe"]


async def test_runs_of_a_network_share_no_history(model, robot):
    network = Network("n").task("one", robot)
    await network.run("First")
    await network.run("Second")
    assert model.requests[1].messages == [{"role": "user", "content": "Second"}]


async def test_a_networks_hooks_go_round_the_robots(robot):
    log = []

    class Trace(Hook):
        def before_robot_run(self, event):
            log.append((event.local["of"], event.memory))

    network = Network("n").task("one", robot.on(Trace, {"of": "robot"}))
    network.on(Trace, context={"of": "network"})
    await network.run("Go")
    assert log == [("network", network.memory), ("robot", network.memory)]


async def test_a_spawned_robot_shares_the_bus_and_the_model_but_no_tools(model, robot):
    robot.spawn("child", system_prompt="Be small.").serve()
    assert (await robot.request("child", "Hi")).content == "Done"
    assert (model.requests[0].system_prompt, model.requests[0].tools) == ("Be small.", [])
