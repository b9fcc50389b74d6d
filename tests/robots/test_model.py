import asyncio
import socket
import subprocess
import sys
import traceback

import pytest

from robotlab import Cancelled, Robot, RunConfig
from robotlab.cancellation import cancellable
from robotlab.robots.errors import LimitReached, ModelError

PRICES = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.1}


def ping() -> str:
    return "pong"


async def test_a_robot_answers_with_its_settings(model):
    model.script("Hello there")
    robot = Robot(
        "a",
        config=model.config,
        system_prompt="Be {{ brief }}.",
        temperature=0,
        max_tokens=7,
        stop=["END"],
        model_options={"seed": 3},
    )
    result = await robot.run("Hi")
    assert (result.robot_name, result.reply, result.value) == ("a", "Hello there", "Hello there")
    assert (result.input_tokens, result.output_tokens, result.stop_reason) == (10, 5, "stop")
    assert model.requests[0].body == {
        "model": "scripted",
        "messages": [
            {"role": "system", "content": "Be {{ brief }}."},
            {"role": "user", "content": "Hi"},
        ],
        "temperature": 0,
        "max_tokens": 7,
        "stop": ["END"],
        "seed": 3,
    }
    assert model.requests[0].headers["Authorization"] == "Bearer scripted-key"


async def test_a_robot_without_a_model_says_so():
    with pytest.raises(ValueError, match="robot a has no model"):
        await Robot("a").run("Hi")


async def test_a_model_of_no_known_provider_is_a_clear_error(model):
    with pytest.raises(ModelError, match=r"no-such-model failed: LLM Provider NOT provided"):
        await Robot("a", config=model.config, model="no-such-model").run("Hi")


async def test_every_layers_callback_gets_each_streamed_piece(model):
    model.script(model.stream("One", " two"))
    own, per_call = [], []

    async def collect(piece):
        per_call.append(piece)

    robot = Robot("a", config=model.config, on_content=own.append)
    result = await robot.run("Count", on_content=collect)
    assert own == per_call == ["One", " two"]
    assert (result.reply, result.input_tokens, result.output_tokens) == ("One two", 10, 5)


@pytest.mark.parametrize("kind", [KeyError, TimeoutError])
async def test_a_failing_callback_is_not_blamed_on_the_model(model, kind):
    def fail(piece):
        raise kind("mine")

    with pytest.raises(kind, match="mine"):
        await Robot("a", config=model.script("Hi").config).run("Hi", on_content=fail)


@pytest.mark.parametrize("on_content", [None, len])
@pytest.mark.parametrize("status", [408, 429, 500, 503])
async def test_a_passing_failure_is_tried_again(model, status, on_content):
    model.script(model.error(status), model.stream(end="cut"), "Fine")
    assert (await Robot("a", config=model.config).run("Hi", on_content=on_content)).reply == "Fine"


async def test_retries_run_out(model):
    model.default = model.error(500, "overloaded")
    with pytest.raises(ModelError, match=r"after 4 tries: .*overloaded"):
        await Robot("a", config=model.config, retries=3).run("Hi")
    assert len(model.requests) == 4


async def test_a_bad_key_is_neither_retried_nor_shown(model):
    model.default = model.error(401, "Incorrect key: scripted-key")
    with pytest.raises(ModelError, match="Check api_key") as caught:
        await Robot("a", config=model.config).run("Hi")
    assert len(model.requests) == 1
    assert "scripted-key" not in "".join(traceback.format_exception(caught.value))


async def test_a_missing_key_is_named_and_not_retried(model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(ModelError, match=r"scripted failed: .*Check api_key"):
        await Robot("a", model=model.name, api_base=model.url).run("Hi")


@pytest.mark.parametrize("on_content", [None, len])
async def test_a_retry_after_beyond_the_deadline_fails_at_once(model, on_content):
    model.script(model.error(429, retry_after=3600), "Too soon")
    with pytest.raises(ModelError, match="Try again later"):
        await Robot("a", config=model.config).run("Hi", on_content=on_content)


async def test_a_model_that_is_down_is_a_clear_error(model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=r"after 3 tries.*Check that it is up"):
            await Robot("a", config=model.config, api_base=url, api_key="key").run("Hi")


@pytest.mark.parametrize("on_content", [None, len])
async def test_a_model_that_hangs_meets_the_deadline(model, on_content):
    model.default = model.stream("Let me", end="hang")
    robot = Robot("a", config=model.config, deadline=0.3)
    with pytest.raises(ModelError, match=r"did not finish within 0\.3s"):
        await robot.run("Hi", on_content=on_content)
    assert await robot.history() == []


async def test_text_that_was_shown_is_not_shown_again_by_a_retry(model):
    model.script(model.stream("Half", end="cut"), "Whole")
    pieces = []
    with pytest.raises(ModelError):
        await Robot("a", config=model.config).run("Hi", on_content=pieces.append)
    assert pieces == ["Half"]


async def test_cancelling_the_caller_ends_a_hanging_call(model):
    run = asyncio.create_task(Robot("a", config=model.script(model.hang()).config).run("Hi"))
    await model.received()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run


async def test_a_cancelled_run_makes_no_new_model_call(model):
    with cancellable() as cancellation:

        async def stop() -> None:
            cancellation.request()

        model.script(model.call("stop"), "Never")
        with pytest.raises(Cancelled):
            await Robot("a", config=model.config, local_tools=[stop]).run("Hi")
    assert len(model.requests) == 1


@pytest.mark.parametrize("on_content", [None, len])
async def test_tokens_and_cost_add_up_over_the_turns(model, on_content):
    model.script(model.call("ping"), "Done")
    robot = Robot("a", config=model.config, local_tools=[ping], **PRICES)
    result = await robot.run("Hi", on_content=on_content)
    assert (result.input_tokens, result.output_tokens) == (20, 10)
    assert result.cost == pytest.approx(1.2)


@pytest.mark.parametrize("on_content", [None, len])
async def test_an_unknown_price_is_not_free(model, on_content):
    model.default = "Hi"
    robot = Robot("a", config=model.config, on_content=on_content)
    assert (await robot.run("Hi")).cost is None
    with pytest.raises(ValueError, match="Set input_cost_per_token"):
        await robot.run("Hi", config=RunConfig(cost_budget=1))


@pytest.mark.parametrize("on_content", [None, len])
async def test_a_known_model_is_priced_from_litellms_table(model, on_content):
    robot = Robot("a", config=model.script("Hi").config, model="openai/gpt-4o")
    assert (await robot.run("Hi", on_content=on_content)).cost > 0


@pytest.mark.parametrize("budget", [{"token_budget": 29}, {"cost_budget": 1.0}])
async def test_a_spent_budget_ends_the_run_before_more_tools(model, budget):
    model.default = model.call("ping")
    calls = []
    robot = Robot("a", config=model.config, local_tools=[ping], on_tool_call=calls.append, **PRICES)
    with pytest.raises(LimitReached, match=next(iter(budget))):
        await robot.run("Hi", config=RunConfig(**budget))
    assert (len(model.requests), len(calls)) == (2, 1)


async def test_a_call_cannot_lift_the_robots_budget(model):
    with pytest.raises(LimitReached, match=r"0 of 0"):
        await Robot("a", config=model.config, token_budget=0).run(
            "Hi", config=RunConfig(token_budget=1000)
        )
    assert model.requests == []


def test_making_a_robot_loads_no_heavy_package():
    code = (
        "import sys, robotlab; robotlab.Robot('a', model='x/y');"
        "print({'litellm', 'mcp', 'aiohttp', 'pydantic', 'jinja2', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
