"""Unwinding and replay: what a function did through `ctx` happens once."""

import asyncio
import subprocess
from datetime import date

import pytest

from robotlab import Cancelled, Interrupted
from robotlab.testing import Lab
from tests.bots import bot_with
from tests.databases import on_both_databases

pytestmark = on_both_databases


async def test_a_waiting_function_is_replayed_and_repeats_nothing_it_did_through_ctx():
    passes, shipped = [], []

    async def go(ctx):
        passes.append(ctx.now())
        await ctx.say("Starting")
        await ctx.once("ship", shipped.append, "v1")
        ctx.memory.update("count", lambda n: n + 1, default=0)
        return f"{await ctx.ask('Name?')} {ctx.memory['count']}"

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.advance("3d")
        await lab.restart()
        await thread.say("ana", "Bob")
    assert [m.text for m in thread.messages[1:]] == ["Starting", "Name?", "Bob", "Bob 1"]
    assert shipped == ["v1"]
    assert passes == [passes[0]] * 2


async def test_a_parked_run_holds_no_task():
    async def go(ctx):
        await ctx.ask("Name?")

    def engines_tasks():
        """PostgreSQL's queue and pool have tasks of their own, which come and go."""
        frames = (frame for task in asyncio.all_tasks() for frame in task.get_stack(limit=1))
        return sum(frame.f_globals["__name__"].startswith("robotlab.") for frame in frames)

    async with Lab(bot_with(go)) as lab:
        before = engines_tasks()
        for _ in range(20):
            await lab.command("ana", "/go")
        assert len(await lab.platform.runs(status="waiting")) == 20
        assert engines_tasks() == before


async def test_a_question_in_a_loop_is_asked_each_time():
    async def go(ctx):
        return [await ctx.ask_int("Next?") for _ in range(3)]

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        for answer in ("1", "2", "1,000"):
            await thread.say("ana", answer)
    assert thread.last == "[1, 2, 1000]"


async def gathered(*waits):
    return await asyncio.gather(*waits, return_exceptions=True)


async def grouped(*waits):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(wait) for wait in waits]
    return [task.result() for task in tasks]


@pytest.mark.parametrize("together", [gathered, grouped])
async def test_waits_started_together_are_open_together_and_never_swap(together):
    built = []

    async def build():
        for _ in range(100):
            await asyncio.sleep(0)
        built.append(1)
        return "built"

    async def go(ctx):
        return await together(
            ctx.ask("Pick", to="ben"), ctx.once("build", build), ctx.ask("Pick", to="chi")
        )

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        assert len(await lab.platform.questions()) == 2
        await thread.say("chi", "second")
        await lab.restart()
        await thread.say("ben", "first")
    assert thread.last == '["first", "built", "second"]'
    assert built == [1]


async def test_the_wait_that_loses_a_race_is_withdrawn():
    async def go(ctx):
        waits = [asyncio.create_task(ctx.ask("Name?")), asyncio.create_task(ctx.sleep("1h"))]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return "moved on"

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.advance("1h")
        assert await lab.platform.questions() == []
    assert thread.last == "moved on"
    assert thread.questions[0].buttons == []


async def test_while_unwinding_ctx_does_nothing_and_swallowing_it_changes_nothing():
    revoked = []

    async def go(ctx):
        try:
            return await ctx.ask("Name?")
        except BaseException:
            return "swallowed"
        finally:
            await ctx.once("revoke", revoked.append, 1)

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        assert revoked == []
        await thread.say("ana", "Bob")
    assert (thread.last, revoked) == ("Bob", [1])


async def test_cancelling_raises_at_the_wait_so_that_clean_up_runs():
    async def go(ctx):
        try:
            await ctx.ask("Name?")
        except Cancelled:
            await ctx.say("Cleaning up")
            raise

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart()
        await thread.say("ana", "cancel", to_bot=True)
        assert [run.status for run in await lab.platform.runs()] == ["cancelled"]
    assert [m.text for m in thread.messages[-2:]] == ["Cleaning up", "Cancelled by ana."]
    assert thread.questions[0].buttons == []


async def test_whoever_cancels_running_code_hears_that_it_may_finish():
    begun, ended = asyncio.Event(), asyncio.Event()

    async def go(ctx):
        begun.set()
        await ended.wait()
        return "Shipped"

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go", settle=False)
        await begun.wait()
        [run] = await lab.platform.runs()
        cancelling = await lab.command("ana", f"/robotlab cancel {run.id}", settle=False)
        ended.set()
        await lab.settle()
    assert "may still finish" in cancelling.reply
    assert thread.last == "Shipped"


class Unprintable:
    def __repr__(self):
        return "<it>"


@pytest.mark.parametrize(
    "error",
    [
        KeyError("k"),
        FileNotFoundError(2, "No such file", "x.txt"),
        subprocess.CalledProcessError(3, ["make"]),
        ValueError(Unprintable()),
    ],
    ids=lambda error: type(error).__name__,
)
async def test_a_failure_is_replayed_with_its_class_and_message(error):
    calls, caught = [], []

    def fail():
        calls.append(1)
        raise error

    async def go(ctx):
        try:
            await ctx.once("fail", fail)
        except type(error) as failure:
            caught.append(str(failure))
        await ctx.sleep("1m")

    async with Lab(bot_with(go)) as lab:
        await lab.command("ana", "/go")
        await lab.advance("1m")
    assert (calls, caught) == ([1], [str(error)] * 2)


async def test_results_pass_through_json_the_first_time_too():
    async def go(ctx):
        return repr(await ctx.once("pair", lambda: (1, {"$type": "Decision"})))

    async with Lab(bot_with(go)) as lab:
        assert (await lab.command("ana", "/go")).last == "[1, {'$type': 'Decision'}]"


@pytest.mark.parametrize(
    ("value", "named"),
    [(date.max, "A date"), ({1}, "A set"), ({1: 2}, "int key"), (float("nan"), "nan")],
)
async def test_a_result_that_cannot_be_stored_fails_its_task_and_names_the_type(value, named):
    async with Lab(bot_with(lambda ctx: value)) as lab:
        thread = await lab.command("ana", "/go")
        assert [run.status for run in await lab.platform.runs()] == ["failed"]
    assert named in thread.last


class Hangs:
    """Hangs at its first call, as if the process had died there."""

    def __init__(self):
        self.calls = 0
        self.reached = asyncio.Event()

    async def __call__(self):
        self.calls += 1
        if self.calls == 1:
            self.reached.set()
            await asyncio.Event().wait()
        return "shipped"


@pytest.mark.parametrize("idempotent_command", [False, True])
async def test_code_that_was_running_is_interrupted_and_can_be_retried(idempotent_command):
    ship, built = Hangs(), []

    async def go(ctx):
        await ctx.once("build", built.append, 1)
        await ctx.approve("Ship?", to="ben")
        return await ctx.once("ship", ship)

    async with Lab(bot_with(go, idempotent=idempotent_command)) as lab:
        thread = await lab.command("ana", "/go")
        await thread.click("ben", "Approve", settle=False)
        await ship.reached.wait()
        await lab.restart()
        [run] = await lab.platform.runs()
        assert (await lab.platform.wait(run.id)).statuses == {"go": "interrupted"}
        assert "outcome is unknown" in thread.last
        assert ship.calls == 1

        await lab.platform.retry(run.id, by="ana")
        await lab.settle()
    assert (thread.last, ship.calls, built, len(thread.questions)) == ("shipped", 2, [1], 1)


async def test_idempotent_code_is_simply_run_again():
    ship = Hangs()

    async def go(ctx):
        return await ctx.once("ship", ship, idempotent=True)

    async with Lab(bot_with(go, idempotent=True)) as lab:
        thread = await lab.command("ana", "/go", settle=False)
        await ship.reached.wait()
        await lab.restart()
    assert (thread.last, ship.calls) == ("shipped", 2)


async def test_the_room_is_told_of_an_interruption_that_the_code_catches():
    ship = Hangs()

    async def go(ctx):
        try:
            await ctx.once("ship", ship)
        except Interrupted:
            return "checking"

    async with Lab(bot_with(go, idempotent=True)) as lab:
        thread = await lab.command("ana", "/go", settle=False)
        await ship.reached.wait()
        await lab.restart()
    assert "while go > once ship was running" in thread
    assert thread.last == "checking"


async def test_a_retry_does_not_repeat_a_failure_that_the_code_handled():
    calls = []

    def step(name, fails_until):
        calls.append(name)
        if calls.count(name) < fails_until:
            raise RuntimeError(name)

    async def go(ctx):
        await ctx.claim("key")
        try:
            await ctx.once("optional", step, "optional", 9)
        except RuntimeError:
            await ctx.once("needed", step, "needed", 2)
        await ctx.sleep("1h")

    async with Lab(bot_with(go)) as lab:
        await lab.command("ana", "/go")
        [run] = await lab.platform.runs()
        await lab.platform.retry(run.id)
        await lab.settle()
        assert calls == ["optional", "needed", "needed"]
        assert "key is held by ana" in await lab.command("ben", "/go")


@pytest.mark.parametrize(
    "change", [{"text": "Ship v2?"}, {"to": ["ben", "chi"]}, {"detail": "more"}]
)
async def test_an_approval_is_void_if_the_replay_asks_for_something_else(change):
    terms, shipped = {"text": "Ship v1?", "to": "ben", "name": "gate"}, []

    async def go(ctx):
        if await ctx.approve(**terms):
            await ctx.once("ship", shipped.append, 1)

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        terms |= change
        await thread.click("ben", "Approve")
        assert "is void" in thread
        assert shipped == []
        await thread.click("ben", "Approve")
    assert shipped == [1]


async def test_a_rejection_stands_when_its_approval_is_taken_out_of_the_code():
    gated, shipped = [True], []

    async def go(ctx):
        if not gated or await ctx.approve("Ship?", to="ben"):
            await ctx.once("ship", shipped.append, 1)

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        gated.clear()
        await thread.click("ben", "Reject")
        await lab.restart()
        assert [run.status for run in await lab.platform.runs()] == ["held"]
    assert shipped == []


async def test_a_rejection_does_not_hold_up_the_code_beside_it():
    async def go(ctx):
        async def other():
            await ctx.sleep("1h")
            return await ctx.once("note", str, "went on")

        return (await asyncio.gather(other(), ctx.approve("Ship?", to="ben")))[0]

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await thread.click("ben", "Reject")
        await lab.advance("1h")
    assert thread.last == "went on"


async def test_signals_reach_the_holder_of_a_key_in_order_and_can_cancel_its_question():
    async def go(ctx):
        await ctx.claim("case 1")
        decision = await ctx.approve("Send?", to="ben")
        signals = [await ctx.wait_for_signal("1h") for _ in range(4)]
        return f"{decision.status} ({decision.reason}) {signals}"

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        assert await lab.platform.signal("case 2", "lost") is None
        await lab.platform.signal("case 1", "a")
        await lab.platform.signal("case 1", "b", cancel_question="a newer mail came")
        await lab.restart()
        await lab.platform.signal("case 1", "c")
        await lab.advance("1h")
        assert await lab.platform.signal("case 1") is None
    assert thread.last == "cancelled (a newer mail came) ['a', 'b', 'c', None]"
