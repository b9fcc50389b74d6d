import asyncio
import enum
import functools
import socket
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from robotlab import Hook, Interrupted, Robot, RunConfig, limits, tool
from robotlab.robots.errors import LimitReached, ToolError


def add(a: int, b: Annotated[int, Field(description="What to add", ge=0)] = 1) -> int:
    """Add two numbers."""
    return a + b


def wipe() -> str:
    return "wiped"


async def call_once(model, function, call, **options):
    model.script(call, "Done")
    robot = Robot("a", config=model.config, local_tools=[function], **options)
    (made,) = (await robot.run("Go")).tool_calls
    assert model.requests[-1].tool_results == [made["result"]]
    return made


async def test_a_function_is_described_called_and_recorded(model):
    seen = []
    made = await call_once(
        model, add, model.call("add", a="2"), on_tool_call=seen.append, on_tool_result=seen.append
    )
    call = {"name": "add", "arguments": {"a": 2, "b": 1}}
    assert made == {**call, "status": "done", "result": "3", "approved_by": []}
    assert seen == [call, made]
    offered = model.requests[0].body["tools"][0]["function"]
    assert offered["description"] == "Add two numbers."
    assert offered["parameters"]["required"] == ["a"]
    assert offered["parameters"]["properties"]["b"]["description"] == "What to add"


async def test_arguments_arrive_as_their_types_whatever_their_names(model):
    class Colour(enum.Enum):
        RED = "red"

    class Spot(BaseModel):
        x: int

    def paint(schema: Colour, _at: Spot, *, model_config: Literal["wet"] = "wet") -> Spot:
        assert (schema, model_config) == (Colour.RED, "wet")
        return _at

    made = await call_once(model, paint, model.call("paint", schema="red", _at={"x": 4}))
    assert made["result"] == '{"x":4}'


async def test_a_marked_method_is_a_tool_and_still_a_method(model):
    class Counter:
        count = 4

        @tool(name="next_number")
        async def bump(self, by: int = 1) -> int:
            return self.count + by

    assert await Counter().bump(2) == 6
    assert (await call_once(model, Counter().bump, model.call("next_number", "")))["result"] == "5"


@pytest.mark.parametrize(
    ("name", "raw", "told"),
    [
        ("add", '{"a": "two"}', "a: Input should be a valid integer"),
        ("add", '{"a": 1, "b": -1}', "b: Input should be greater"),
        ("add", '{"a": 1, "c": 1}', "c: Extra inputs"),
        ("add", "{}", "a: Field required"),
        ("add", '{"a": 1', "one JSON object"),
        ("add", "[1]", "one JSON object"),
        ("add", '{"a": NaN}', "one JSON object"),
        ("add", '{"a": "\\ud800"}', "one JSON object"),
        ("ad", "{}", "Did you mean 'add'?"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(model, name, raw, told):
    made = await call_once(model, add, model.call(name, raw))
    assert made["status"] == "failed"
    assert told in made["result"]


async def test_a_tools_exception_goes_back_to_the_model(model):
    def divide() -> float:
        return 1 / 0

    made = await call_once(model, divide, model.call("divide"))
    assert made["result"] == "Error: ZeroDivisionError: division by zero"


async def test_an_interrupted_tool_ends_the_run(model):
    def ship() -> None:
        raise Interrupted("outcome unknown")

    with pytest.raises(Interrupted):
        await call_once(model, ship, model.call("ship"))
    assert len(model.requests) == 1


async def test_an_undecodable_file_name_still_reaches_the_model(model):
    def list_files() -> str:
        return b"caf\xe9.log".decode(errors="surrogateescape")

    assert (await call_once(model, list_files, model.call("list_files")))["result"] == "caf?.log"


async def test_a_huge_result_is_cut_and_says_so(model):
    def logs() -> str:
        return "x" * (limits.TEXT_LENGTH + 7)

    made = await call_once(model, logs, model.call("logs"))
    assert made["result"] == "x" * limits.TEXT_LENGTH + "\n[cut: 7 more characters]"


@pytest.mark.parametrize("on_content", [None, len])
async def test_calls_of_one_turn_run_together_even_if_they_block(model, on_content):
    all_here = threading.Barrier(3, timeout=30)

    def meet(who: str) -> str:
        all_here.wait()
        return who

    model.script([model.call("meet", who=who) for who in "abc"], "Done")
    await Robot("a", config=model.config, local_tools=[meet]).run("Go", on_content=on_content)
    assert model.requests[1].tool_results == ["a", "b", "c"]


async def test_rounds_are_capped(model):
    model.default = model.call("wipe")
    calls = []
    robot = Robot(
        "a", config=model.config, local_tools=[wipe], max_tool_rounds=2, on_tool_call=calls.append
    )
    with pytest.raises(LimitReached, match="after 2 rounds"):
        await robot.run("Go")
    assert len(calls) == 2


def needs_a_socket(connection: socket.socket): ...


def takes_anything(*things): ...


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"local_tools": [add, add]}, "two tools called 'add'"),
        ({"local_tools": add}, "take a list"),
        ({"local_tools": [lambda: 1]}, "cannot be a tool's name"),
        ({"local_tools": [functools.partial(add, 1)]}, "not partial"),
        ({"local_tools": [needs_a_socket]}, "cannot fill in"),
        ({"local_tools": [takes_anything]}, "'things'"),
        ({"local_tools": [add], "tools": ["ad"]}, "Did you mean 'add'"),
        ({"tools": [add]}, "local_tools"),
        ({"mcp": ["files"]}, "no MCP server called 'files'"),
        ({"modle": "x"}, "Did you mean 'model'"),
        ({"output": dict}, "pydantic"),
    ],
)
def test_a_mistake_shows_when_the_robot_is_made(options, told):
    with pytest.raises(ValueError, match=told):
        Robot("a", **options)


async def test_a_tool_that_was_not_offered_cannot_be_called(model):
    model.script(model.call("wipe"), "Done")
    robot = Robot("a", config=model.config, local_tools=[add, wipe], tools=["add"])
    result = await robot.run("Go", tools=["add", "wipe"])
    assert model.requests[0].tools == ["add"]
    assert result.tool_calls[0]["status"] == "failed"


async def test_one_runs_allowlist_does_not_stay_for_the_next(model):
    model.default = "Done"
    robot = Robot("a", config=model.config, local_tools=[add, wipe])
    await robot.run("Go", tools="none")
    await robot.run("Go", config=RunConfig(tools=["wipe"]))
    await robot.run("Go")
    assert [request.tools for request in model.requests] == [[], ["wipe"], ["add", "wipe"]]
    with pytest.raises(ValueError, match="no tool called 'nope'"):
        await robot.run("Go", tools=["nope"])


async def test_a_robot_run_by_a_tool_gets_no_more_than_its_caller_was_granted(model):
    inner = Robot("inner", config=model.config, local_tools=[add, wipe])

    async def hand_over() -> str:
        return (await inner.run("Help", tools="inherit")).reply

    outer = Robot("outer", config=model.config, local_tools=[hand_over, add])
    model.script(model.call("hand_over"), "Helped", "Done")
    await outer.run("Go", tools=["hand_over", "add"])
    assert model.requests[1].tools == ["add"]


async def test_hooks_see_the_run_each_model_call_and_each_tool_call(model):
    log = []

    class Trace(Hook):
        def before_robot_run(self, event):
            event.message += " now"

        def before_model_call(self, event):
            log.append(event.messages[-1]["content"])

        def after_tool_call(self, event):
            log.append((event.tool_name, event.arguments))
            event.result += " apples"

        def after_robot_run(self, event):
            log.append(event.result.reply)

    model.script(model.call("add", a=1), "Done")
    await Robot("a", config=model.config, local_tools=[add]).on(Trace).run("Go")
    assert log == ["Go now", ("add", {"a": 1, "b": 1}), "2 apples", "Done"]


@pytest.mark.parametrize("family", ["robot_run", "model_call"])
async def test_a_hook_can_answer_in_the_models_place(model, family):
    hook = type("Cache", (Hook,), {f"around_{family}": lambda self, event, proceed: "Cached"})
    assert (await Robot("a", config=model.config).on(hook).run("Go")).reply == "Cached"
    assert model.requests == []


async def test_a_hook_can_forbid_a_call(model):
    class Freeze(Hook):
        def before_tool_call(self, event):
            raise ToolError("Changes are frozen.")

    model.script(model.call("wipe"), "Done")
    await Robot("a", config=model.config, local_tools=[wipe]).on(Freeze).run("Go")
    assert model.requests[1].tool_results == ["Error: Changes are frozen."]


async def test_cancelling_the_caller_cancels_its_tools(model):
    started, ended = asyncio.Event(), []

    async def linger() -> None:
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    run = asyncio.create_task(call_once(model, linger, model.call("linger")))
    await started.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert ended == [True]
