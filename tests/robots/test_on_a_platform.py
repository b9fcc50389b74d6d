"""Robots on the real journal: what a replay repeats, what a crash leaves, and what is stored."""

import asyncio
import sys

import pytest
from pydantic import BaseModel, SecretStr

from robotlab import Bot, Context, Network, Robot, tool
from robotlab.robots import Gate, McpServer, ask_person
from robotlab.testing import Lab, ScriptedModel
from tests.robots import ops_server

SECRET = "sample-secret-4711"
call = ScriptedModel.call


@pytest.fixture
def model():
    return ScriptedModel(default=lambda request: f"Result: {' / '.join(request.tool_results)}")


@pytest.fixture
async def lab(model):
    async with Lab(model=model) as lab:
        yield lab


class Ops:
    """Tools that note each time they run. With `hangs`, they then never end."""

    def __init__(self):
        self.done, self.begun, self.hangs = [], asyncio.Event(), False

    async def look(self, host: str) -> str:
        return await self._do(f"looked at {host}")

    @tool(approval=Gate("ben", timeout="1d"))
    async def drop(self, slot: str, password: SecretStr | None = None) -> str:
        key = f" with {len(password.get_secret_value())} letters" if password else ""
        return await self._do(f"dropped {slot}{key}")

    async def _do(self, what):
        self.done.append(what)
        self.begun.set()
        if self.hangs:
            await asyncio.Event().wait()
        return what


@pytest.fixture
def ops():
    return Ops()


def bot_of(member):
    """`/go` runs a command function, a network, or a robot as a network's one task."""
    bot = Bot("test")
    if isinstance(member, Robot):
        member = Network("go").task("work", member, tools="inherit", mcp="inherit")
    if isinstance(member, Network):
        return bot.add_network(member, command="go")
    bot.command("go", idempotent=True)(member)
    return bot


async def go(lab, member, **options):
    await lab.restart(bot_of(member))
    return await lab.command("ana", "/go The disk is full", **options)


async def result_of(lab):
    [run] = await lab.platform.runs()
    return await lab.platform.wait(run.id, timeout=30)


def files_with(lab, text):
    files = list(lab.folder.iterdir())
    assert files
    return [path.name for path in files if text.encode() in path.read_bytes()]


async def test_replays_and_restarts_repeat_no_model_call_and_no_tool(lab, model, ops):
    model.script(
        call("look", host="db1"),
        [call("look", host="db2"), call("drop", slot="a")],
        call("drop", slot="b"),
    )
    thread = await go(lab, Robot("sre", local_tools=[ops.look, ops.drop]))
    await thread.click("ben", "Approve")
    await lab.restart(bot_of(Robot("sre", local_tools=[ops.look, ops.drop])))
    await thread.click("ben", "Approve")
    assert ops.done == ["looked at db1", "looked at db2", "dropped a", "dropped b"]
    assert len(model.requests) == 4
    result = (await result_of(lab)).value
    assert [made["approved_by"] for made in result.tool_calls] == [[], [], ["ben"], ["ben"]]
    assert (result.input_tokens, result.output_tokens) == (40, 20)


async def test_an_unfinished_model_call_is_made_again(lab, model, ops):
    model.script(call("look", host="db1"), model.hang())
    thread = await go(lab, Robot("sre", local_tools=[ops.look]), settle=False)
    unfinished = await model.received(2)
    await lab.restart()
    assert [request.messages for request in model.requests[2:]] == [unfinished.messages]
    assert ops.done == ["looked at db1"]
    assert thread.last == "Result: looked at db1"


@pytest.mark.parametrize("tools_after", [["look", "drop"], []], ids=["same code", "tool gone"])
@pytest.mark.parametrize("gated", [False, True], ids=["free", "gated"])
async def test_a_tool_cut_off_by_a_crash_is_interrupted(lab, model, ops, gated, tools_after):
    model.script(call("drop", slot="a") if gated else call("look", host="a"))
    ops.hangs = True
    thread = await go(lab, Robot("sre", local_tools=[ops.look, ops.drop]), settle=gated)
    if gated:
        await thread.click("ben", "Approve", settle=False)
    await ops.begun.wait()
    await lab.restart(bot_of(Robot("sre", local_tools=[getattr(ops, n) for n in tools_after])))
    assert (await result_of(lab)).statuses == {"work": "interrupted"}
    assert str(thread).count("its outcome is unknown") == 1
    assert len(ops.done) == len(model.requests) == 1


async def test_an_operator_can_retry_an_interrupted_tool(lab, model, ops):
    model.script(call("look", host="db1"), call("drop", slot="a"))
    thread = await go(lab, Robot("sre", local_tools=[ops.look, ops.drop]))
    ops.hangs, ops.begun = True, asyncio.Event()
    await thread.click("ben", "Approve", settle=False)
    await ops.begun.wait()
    await lab.restart()
    ops.hangs = False
    [run] = await lab.platform.runs()
    await lab.platform.retry(run.id, by="ben")
    await lab.settle()
    assert ops.done == ["looked at db1", "dropped a", "dropped a"]
    assert (len(model.requests), len(thread.questions)) == (3, 1)
    assert thread.last == "Result: dropped a"


async def test_an_idempotent_tool_cut_off_by_a_crash_runs_again(lab, model, ops):
    model.script(call("look", host="db1"))
    ops.hangs = True
    robot = Robot("sre", local_tools=[tool(ops.look, idempotent=True)])
    thread = await go(lab, robot, settle=False)
    await ops.begun.wait()
    ops.hangs = False
    await lab.restart()
    assert ops.done == ["looked at db1"] * 2
    assert thread.last == "Result: looked at db1"


@pytest.mark.parametrize(
    "ending", ["approved", "rejected", "expired", "cancelled", "interrupted", "held and cancelled"]
)
async def test_a_secret_leaves_the_database_when_its_call_ends(lab, model, ops, ending):
    model.script(call("drop", slot="a", password=SECRET))
    thread = await go(lab, Robot("sre", local_tools=[ops.drop]))
    await lab.stop()
    assert files_with(lab, SECRET)
    await lab.start(*[Bot("empty")] * (ending == "held and cancelled"))
    ops.hangs = ending == "interrupted"
    match ending:
        case "approved":
            await thread.click("ben", "Approve")
            assert ops.done == [f"dropped a with {len(SECRET)} letters"]
        case "rejected":
            await thread.click("ben", "Reject")
        case "expired":
            await lab.advance("1d")
        case "interrupted":
            await thread.click("ben", "Approve", settle=False)
            await ops.begun.wait()
            await lab.restart()
        case _:
            await thread.say("ana", "/robotlab cancel")
    await result_of(lab)
    await lab.settle()
    assert files_with(lab, SECRET) == []
    assert SECRET not in thread
    assert not any(SECRET in str(request.body) for request in model.requests)


async def test_a_secret_is_gone_while_its_run_still_waits(lab, model, ops):
    model.script([call("drop", slot="a", password=SECRET), call("drop", slot="b")])
    thread = await go(lab, Robot("sre", local_tools=[ops.drop]))
    await thread.click("ben", "Approve", on='slot = "a"')
    await lab.stop()
    assert files_with(lab, SECRET) == []
    await lab.start()
    await thread.click("ben", "Approve")
    assert thread.last == f"Result: dropped a with {len(SECRET)} letters / dropped b"


async def test_a_robot_asks_a_person_and_goes_on_after_a_restart(lab, model):
    model.script(
        call("ask_person", question="Which cluster?", choices=["prod", "staging"]),
        call("ask_person", question="Why?"),
    )
    thread = await go(lab, Robot("sre", local_tools=[ask_person(timeout="1h")]))
    assert [run.status for run in await lab.platform.runs()] == ["waiting"]
    await lab.restart()
    await thread.say("ana", "PROD")
    assert model.requests[-1].text == "ana answered: prod"
    await lab.advance("1h")
    assert thread.last == "Result: Nobody answered (expired)."
    assert (len(model.requests), len(thread.questions)) == (3, 2)


@pytest.mark.parametrize("button", ["Approve", "Reject"])
@pytest.mark.parametrize(
    "through", ["delegate", "delegate_async", "network in a tool", "network as a task", "ctx.run"]
)
async def test_a_gate_at_any_depth_parks_and_resumes(lab, model, ops, through, button):
    dba = Robot("dba", local_tools=[ops.drop])
    inner = Network("inner").task("dba", dba, tools=["drop"])

    async def pass_on(task: str) -> str:
        if through == "delegate":
            return str(await lead.delegate(dba, task))
        if through == "delegate_async":
            return str(await (await lead.delegate_async(dba, task)).value())
        return str(await inner.run(task))

    async def command(ctx: Context, text: str):
        return await ctx.run(inner, text)

    lead = Robot("lead", local_tools=[pass_on])
    outer = Network("outer").task("inner", inner, tools="inherit")
    member = {"network as a task": outer, "ctx.run": command}.get(through, lead)
    model.script(*[call("pass_on", task="Free space")] * (member is lead), call("drop", slot="a"))
    thread = await go(lab, member)
    await lab.restart()
    assert ops.done == []
    await thread.click("ben", button)
    assert ops.done == (["dropped a"] if button == "Approve" else [])
    assert ("dropped a" if button == "Approve" else "rejected by ben") in thread.last
    assert len(model.requests) == (4 if member is lead else 2)


async def test_a_gated_mcp_tool_runs_on_a_new_connection_after_a_restart(lab, model):
    def new_robot():
        command = [sys.executable, ops_server.__file__]
        return Robot(
            "sre", mcp_servers=[McpServer("ops", command=command, approval={"slots_drop": "ben"})]
        )

    model.script([call("add", a=1, b=2), call("slots_drop", slot="a", password=SECRET)])
    async with new_robot() as robot:
        thread = await go(lab, robot)
    async with new_robot() as robot:
        await lab.restart(bot_of(robot))
        await thread.click("ben", "Approve")
    await lab.stop()
    assert thread.last == f"Result: 3 / dropped a force=False with {len(SECRET)} letters"
    assert len(model.requests) == 2
    assert files_with(lab, SECRET) == []


class Verdict(BaseModel):
    severity: int


@pytest.mark.parametrize("form", ["command", "network"])
async def test_structured_output_is_its_model_again_after_a_restart(lab, model, form):
    triage, seen = Robot("triage", output=Verdict), []

    async def confirm(ctx: Context):
        result = ctx.results["triage"] if form == "network" else await ctx.run(triage)
        seen.append(result.value)
        await ctx.ask_confirm("Page someone?")

    async def command(ctx: Context, text: str):
        await confirm(ctx)

    network = Network("go").task("triage", triage).task("confirm", confirm, depends_on="triage")
    model.script({"severity": "high"}, {"severity": 2})
    thread = await go(lab, network if form == "network" else command)
    await lab.restart()
    await thread.click("ana", "Yes")
    assert seen == [Verdict(severity=2)] * 2
    assert len(model.requests) == 2


def said(request):
    return [message["content"] for message in request.messages]


async def test_a_robot_remembers_its_own_run_and_no_other(lab, model):
    robot = Robot("sre")

    async def command(ctx: Context, text: str):
        await ctx.run(robot, text)
        await ctx.run(robot, await ctx.ask("And then?"))

    model.script("One", "Two", "Three")
    first = await go(lab, command)
    await lab.command("ben", "/go The queue is long")
    await lab.restart()
    await first.say("ana", "Which host?")
    assert [said(request) for request in model.requests] == [
        ["The disk is full"],
        ["The queue is long"],
        ["The disk is full", "One", "Which host?"],
    ]


@pytest.fixture
async def threads(lab):
    """Two threads in one channel, in which people can talk to @sre."""
    bot = Bot("talk").add_robot(Robot("sre"))
    bot.command("incident")(lambda ctx: None)
    await lab.restart(bot)
    return [await lab.command("ana", "/incident") for _ in range(2)]


async def test_a_conversation_in_a_thread_goes_on_across_restarts(lab, model, threads):
    disk, queue = threads
    model.script("Which host?", "Which queue?", "Vacuum it.", "Purge it.")
    await disk.say("ana", "@sre the disk is full")
    await queue.say("ana", "@SRE the queue is long")
    await lab.restart(Bot("talk").add_robot(Robot("sre")))
    await disk.say("ana", "db1")
    await disk.say("ben", "I'll be there in a minute")
    await queue.say("ben", "@sre mail")
    assert [said(request) for request in model.requests[2:]] == [
        ["ana: @sre the disk is full", "Which host?", "ana: db1"],
        ["ana: @SRE the queue is long", "Which queue?", "ben: @sre mail"],
    ]
    assert "sre: Vacuum it." in disk
    assert queue.last == "sre: Purge it."


async def test_a_reply_streams_into_one_message_even_across_a_crash(lab, model, threads):
    thread = threads[0]
    model.script(model.stream("Looking", end="hang"), "The disk is full.")
    await thread.say("ana", "@sre why is it slow?", settle=False)
    async with asyncio.timeout(60):
        while thread.last != "sre: Looking …":
            await asyncio.sleep(0.01)
    reply = thread.messages[-1]
    await lab.restart()
    assert thread.messages[2:] == [reply]
    assert reply.text == "sre: The disk is full."
    assert said(model.requests[1]) == ["ana: @sre why is it slow?"]


async def test_a_conversation_outlives_a_failure_of_the_model(lab, model, threads):
    thread = threads[0]
    model.script(model.error(400, "No credit"), "Hello.")
    await thread.say("ana", "@sre hello")
    assert str(thread).count("No credit") == 1
    await thread.say("ana", "hello again")
    assert thread.last == "sre: Hello."
