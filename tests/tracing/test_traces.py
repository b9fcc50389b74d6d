import asyncio
import subprocess
import sys
from collections import Counter

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace.sampling import ParentBased, TraceIdRatioBased
from pydantic import SecretStr

from robotlab import Bot, Context, Network, Robot, tool
from robotlab.testing import Lab, ScriptedModel
from tests.tracing.collected import tree


def named(spans, name):
    return [span for span in spans if span.name == name]


async def test_a_run_is_one_trace_across_a_wait_and_a_restart(spans):
    @tool(approval="ben")
    def restart(service: str) -> str:
        """Restart a service."""
        return "PRIVATE result"

    prices = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.002}
    robot = Robot("medic", system_prompt="PRIVATE prompt", local_tools=[restart], **prices)
    bot = Bot("ops")

    @bot.command()
    async def fix(ctx: Context, what: str):
        return str(await ctx.run(robot, what))

    calls = [ScriptedModel.call("restart", service="PRIVATE"), ScriptedModel.call("PRIVATE")]
    async with Lab(bot, model=ScriptedModel(calls, "PRIVATE answer")) as lab:
        thread = await lab.command("ana", "/fix PRIVATE")
        await lab.advance("2h")
        await lab.restart()
        await thread.click("ben", "Approve")
        [run] = await lab.platform.runs()
    agent = "run fix > task fix > invoke_agent medic"
    assert tree(spans()) == [
        "run fix",
        "run fix > task fix",
        agent,
        f"{agent} > chat scripted",
        f"{agent} > chat scripted",
        f"{agent} > execute_tool",
        f"{agent} > execute_tool restart",
        f"{agent} > execute_tool restart > ask approval",
    ]
    assert len({span.context.trace_id for span in spans()}) == 1
    assert {span.attributes["robotlab.run.id"] for span in spans()} == {run.id}
    for name in ("run fix", "task fix", "execute_tool restart", "ask approval"):
        [span] = named(spans(), name)
        assert (span.end_time - span.start_time) / 1e9 == pytest.approx(7200, abs=60)
    assert span.attributes["robotlab.status"] == "approved"
    assert span.attributes["robotlab.question.answered_by"] == ("ben",)
    chat = named(spans(), "chat scripted")[0]
    assert chat.kind == trace.SpanKind.CLIENT
    assert chat.attributes["gen_ai.operation.name"] == "chat"
    assert chat.attributes["gen_ai.provider.name"] == "openai"
    assert chat.attributes["gen_ai.usage.input_tokens"] == 10
    assert chat.attributes["robotlab.cost"] == pytest.approx(0.02)
    assert "PRIVATE" not in "".join(span.to_json() for span in spans())


async def test_a_failure_gives_its_type_alone_and_each_try_has_a_span(spans):
    bot, failures = Bot("ops"), [1]

    def ship(key):
        if failures:
            raise ConnectionError(f"PRIVATE {failures.pop()}")

    @bot.command()
    async def deploy(ctx: Context, env: str):
        answer = await ctx.ask("PRIVATE?", to="ben")
        await ctx.once(f"ship {env}", ship, answer)

    @bot.command()
    async def login(ctx: Context, password: SecretStr):
        raise ValueError(password.get_secret_value())

    async with Lab(bot) as lab:
        run = await lab.platform.start("deploy", "PRIVATE", by="ana")
        [question] = await lab.platform.questions(run=run.id)
        await lab.platform.answer(question.id, "PRIVATE", by="ben")
        await lab.settle()
        await lab.platform.retry(run.id)
        await lab.command("ana", "/login PRIVATE")
    assert Counter(tree(spans())) == {
        "run deploy": 1,
        "run deploy > retry deploy": 1,
        "run deploy > task deploy": 2,
        "run deploy > task deploy > ask text": 1,
        "run deploy > task deploy > once ship": 2,
        "run login": 1,
        "run login > task login": 1,
    }
    failed, done = named(spans(), "once ship")
    assert (failed.attributes["error.type"], failed.status.is_ok) == ("ConnectionError", False)
    assert done.status.is_ok
    assert "PRIVATE" not in "".join(span.to_json() for span in spans())


async def test_a_tasks_own_retries_and_a_cancellation_leave_a_whole_tree(spans):
    failures = [1]

    async def flaky(ctx):
        if failures:
            raise OSError(failures.pop())
        await ctx.approve("Go?", to="ben")

    network = Network("job").task("flaky", flaky, retries=1, retry_delay="1m")
    async with Lab(Bot("ops").add_network(network)) as lab:
        run = await lab.platform.start("job")
        await lab.advance("5m")
        await lab.platform.cancel(run.id)
        await lab.settle()
    assert [(span.name, span.attributes["robotlab.status"]) for span in spans()] == [
        ("task flaky", "failed"),
        ("ask approval", "cancelled"),
        ("task flaky", "cancelled"),
        ("run job", "cancelled"),
    ]
    assert tree(spans())[-1] == "run job > task flaky > ask approval"


async def test_steps_that_a_crash_cut_off_end_as_interrupted(spans):
    bot, began = Bot("ops"), asyncio.Event()

    async def hang():
        began.set()
        await asyncio.Event().wait()

    @bot.command()
    async def deploy(ctx: Context):
        await ctx.retrying("1h").once("hang", hang)

    async with Lab(bot) as lab:
        await lab.command("ana", "/deploy", settle=False)
        await began.wait()
        await lab.restart()
    assert tree(spans())[-1] == "run deploy > task deploy > once hang > once hang"
    statuses = [span.attributes["robotlab.status"] for span in spans()]
    assert statuses == ["interrupted"] * 3 + ["failed"]


async def test_a_held_run_that_is_cancelled_leaves_a_whole_tree(spans):
    bot = Bot("ops")

    @bot.command()
    async def deploy(ctx: Context):
        await ctx.approve("Go?", to="ben")

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/deploy")
        await lab.restart(Bot("ops"))
        await thread.click("ben", "Approve")
        [run] = await lab.platform.runs(status="held")
        await lab.platform.cancel(run.id)
        await lab.settle()
    assert tree(spans())[-1] == "run deploy > task deploy > ask approval"
    assert named(spans(), "task deploy")[0].attributes["robotlab.status"] == "cancelled"


async def test_a_run_is_linked_to_the_step_that_started_it(spans, tracer_provider):
    bot = Bot("ops")

    @bot.command()
    async def first(ctx: Context):
        tracer_provider.get_tracer("own").start_span("query").end()
        await ctx.start("second")
        await bot.transaction(lambda tx: tx.emit("finished"))

    @bot.command()
    async def second(ctx: Context):
        await ctx.sleep("1h")

    @bot.on("finished")
    async def third(ctx: Context):
        pass

    async with Lab(bot) as lab:
        await lab.command("ana", "/first")
        await lab.restart()
        await lab.advance("1h")
    [task] = named(spans(), "task first")
    started = [span for span in spans() if not span.parent and span.name != "run first"]
    assert len({span.context.trace_id for span in (task, *started)}) == 3
    for span in started:
        [link] = span.links
        assert link.context.span_id == task.context.span_id
        assert link.context.trace_id == task.context.trace_id
    assert "run first > task first > query" in tree(spans())


async def test_a_run_is_sampled_whole_or_not_at_all(spans, tracer_provider):
    tracer_provider.sampler = ParentBased(TraceIdRatioBased(0.5))
    async with Lab(Bot("ops").add_network(Network("job").task("one", lambda ctx: 1))) as lab:
        for _ in range(24):
            await lab.platform.start("job")
        await lab.settle()
    counts = Counter(tree(spans()))
    assert 0 < counts["run job"] == counts["run job > task one"] < 24


def test_without_a_provider_nothing_of_opentelemetry_is_imported():
    program = """
import asyncio, sys
from robotlab import Bot, Network
from robotlab.cli import serving, tracing
from robotlab.testing import Lab

async def main():
    assert tracing.from_environment().provider is None
    async with Lab(Bot("ops").add_network(Network("job").task("one", lambda ctx: 1))) as lab:
        await lab.platform.wait((await lab.platform.start("job")).id)

asyncio.run(main())
print([name for name in sys.modules if name.startswith(("opentelemetry", "robotlab.tracing"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
