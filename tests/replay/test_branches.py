"""Code that runs side by side, and is replayed in another order than it first ran in."""

import asyncio

import pytest

from robotlab import Approval, Network, Refused, RunConfig
from robotlab.testing import Lab
from tests.bots import bot_of, bot_with
from tests.databases import on_both_databases

pytestmark = on_both_databases


async def test_a_long_replay_beside_a_wait_is_not_taken_for_blocked():
    network = Network("n").task("legal", Approval("Legal?", to="chi"))
    for n in range(40):
        network.task(f"t{n}", lambda ctx: "", depends_on=[f"t{n - 1}"] if n else [])
    network.task("gate", Approval("Ship?", to="ben"), depends_on="t39")
    shipped = []
    async with Lab(bot_of(network.task("ship", shipped.append, depends_on="gate"))) as lab:
        await (await lab.command("ana", "/go")).click("ben", "Approve", on="Ship?")
    assert len(shipped) == 1


async def test_branches_that_use_the_same_names_never_get_each_others_records():
    events = []

    async def go(ctx):
        async def branch(host, hours):
            await ctx.say(f"{len(events)} events so far", name=host)
            if await ctx.approve(f"Restart {host}?", to="ben"):
                await ctx.once("restart", events.append, f"restart {host}")
                await ctx.sleep(hours * 3600)
                await ctx.once("check", events.append, f"check {host}")

        await asyncio.gather(branch("db1", 100), branch("db2", 1))

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await thread.click("ben", "Approve", on="db2")
        await thread.click("ben", "Approve", on="db1")
        await lab.advance("99h")
        assert events == ["restart db2", "restart db1", "check db2"]
        await lab.advance("1h")
    assert events[3:] == ["check db1"]


async def test_a_wait_that_the_code_cancelled_is_withdrawn_and_stays_the_loser():
    async def go(ctx):
        await ctx.claim("key")
        approval = asyncio.create_task(ctx.approve("Ship?", to="ben"))
        signal = asyncio.create_task(ctx.wait_for_signal())
        await asyncio.wait([approval, signal], return_when=asyncio.FIRST_COMPLETED)
        approved = not approval.cancel()
        await ctx.sleep("1h")
        return "shipped" if approved else "aborted"

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.platform.signal("key")
        await lab.settle()
        assert thread.questions[0].buttons == []
        await lab.advance("1h")
    assert thread.last == "aborted"


async def test_a_step_that_the_code_timed_out_times_out_in_the_replay_without_running():
    calls = []

    async def hang():
        calls.append(1)
        await asyncio.Event().wait()

    async def go(ctx):
        step = asyncio.create_task(ctx.once("hang", hang))
        while not calls:
            await asyncio.sleep(0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(step, 0.01)
        return await ctx.ask("Name?")

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await thread.say("ana", "Bob")
    assert (thread.last, calls) == ("Bob", [1])


async def in_a_group(ctx):
    async with asyncio.TaskGroup() as group:
        group.create_task(ctx.approve("Ship?", to="ben"))
    return True


async def with_exceptions_returned(ctx):
    return all(await asyncio.gather(ctx.approve("Ship?", to="ben"), return_exceptions=True))


@pytest.mark.parametrize("approved", [in_a_group, with_exceptions_returned])
async def test_a_cancellation_ends_the_run_and_opens_no_gate(approved):
    shipped = []

    async def go(ctx):
        if await approved(ctx):
            await ctx.once("ship", shipped.append, 1)

    async with Lab(bot_with(go)) as lab:
        run = await lab.platform.start("go", by="ana")
        await lab.settle()
        await lab.platform.cancel(run.id)
        await lab.platform.wait(run.id, timeout=30)
    assert shipped == []


async def test_a_halt_outlasts_a_crash():
    halted, hanging, shipped = asyncio.Event(), asyncio.Event(), []

    async def halt(ctx):
        ctx.halt("enough")
        asyncio.get_running_loop().call_later(0, halted.set)

    async def build(ctx):
        await halted.wait()

    async def hang(ctx):
        await halted.wait()
        while "task done" not in [
            m.what for m in await lab.platform.timeline(run.id) if m.detail == "build"
        ]:
            await asyncio.sleep(0)
        hanging.set()
        await asyncio.Event().wait()

    network = (
        Network("n")
        .task("a", lambda ctx: "")
        .task("b", lambda ctx: "", depends_on="a")
        .task("halt", halt, depends_on="b")
        .task("build", build)
        .task("ship", shipped.append, depends_on="build")
        .task("hang", hang)
    )
    async with Lab(bot_of(network)) as lab:
        run = await lab.platform.start("go")
        await hanging.wait()
        await lab.restart()
        assert (await lab.platform.wait(run.id)).value.reply == "enough"
    assert shipped == []


async def test_a_task_that_was_only_queued_for_a_slot_is_not_interrupted():
    begun = asyncio.Event()

    async def work(ctx):
        if not begun.is_set():
            begun.set()
            await asyncio.Event().wait()

    network = Network("n", config=RunConfig(max_concurrent_robots=1)).parallel(
        dict.fromkeys("abc", work)
    )
    async with Lab(bot_of(network)) as lab:
        run = await lab.platform.start("go")
        await begun.wait()
        await lab.restart()
        statuses = (await lab.platform.wait(run.id)).statuses
    assert statuses == {"a": "interrupted", "b": "done", "c": "done"}


async def test_a_clean_stop_lets_a_task_finish_and_leaves_the_next_for_the_next_start():
    begun, go_on, ran = asyncio.Event(), asyncio.Event(), []

    async def first(ctx):
        begun.set()
        await go_on.wait()

    network = Network("n").task("first", first).task("next", ran.append, depends_on="first")
    async with Lab(bot_of(network)) as lab:
        run = await lab.platform.start("go")
        waiting = asyncio.create_task(lab.platform.wait(run.id))
        await begun.wait()
        lab.platform.grace = 60
        asyncio.get_running_loop().call_later(0.01, go_on.set)
        await lab.stop()
        assert ran == []
        with pytest.raises(Exception, match="has stopped"):
            await waiting
        await lab.start()
        assert (await lab.platform.wait(run.id)).continues
    assert len(ran) == 1


async def test_a_tasks_time_limit_covers_its_waits_and_lets_it_clean_up():
    async def ask(ctx):
        try:
            await ctx.ask("Name?")
        finally:
            await ctx.say("Cleaning up")

    async with Lab(bot_of(Network("n").task("ask", ask, timeout="5m"))) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart()
        await lab.advance("5m")
    assert [m.text for m in thread.messages[-2:]] == [
        "Cleaning up",
        "Stopped at ask: TimeoutError: timed out after 5m",
    ]
    assert thread.questions[0].buttons == []


async def test_retries_repeat_only_what_failed():
    calls = []

    def call(name, fails_until=0):
        calls.append(name)
        if calls.count(name) < fails_until:
            raise OSError(name)

    async def function(ctx):
        await ctx.once("charge", call, "charge")
        try:
            await ctx.once("tell", call, "tell", 2)
        except OSError as error:
            raise RuntimeError("Could not tell the customer") from error

    inner = (
        Network("inner")
        .task("pay", lambda ctx: call("pay"))
        .task("log", lambda ctx: call("log", 3), depends_on="pay")
    )
    network = (
        Network("n").task("f", function, retries=1).task("inner", inner, depends_on="f", retries=2)
    )
    async with Lab(bot_of(network)) as lab:
        assert (await lab.platform.wait((await lab.platform.start("go")).id)).continues
    assert calls == ["charge", "tell", "tell", "pay", "log", "log", "log"]


async def test_a_retry_takes_back_its_claims_or_is_refused():
    async def lock(ctx):
        await ctx.claim("prod")

    async def ship(ctx):
        await ctx.sleep(1 / int(ctx.message or ctx.results["run_params"]["message"]))

    async with Lab(
        bot_of(Network("n").task("lock", lock).task("ship", ship, depends_on="lock"))
    ) as lab:
        failed = await lab.platform.start("go", "0")
        await lab.settle()
        await lab.command("ben", "/go 1")
        with pytest.raises(Refused, match="now holds prod"):
            await lab.platform.retry(failed.id)


@pytest.mark.parametrize(
    "terms", [{"quorum": 1.5}, {"priority": None}, {"detail": 5}, {"remind": 1e-9}]
)
async def test_bad_terms_fail_the_call_and_do_not_hold_the_run(terms):
    async def go(ctx):
        await ctx.approve("Ship?", to=["ben", "chi"], **terms)

    async with Lab(bot_with(go)) as lab:
        await lab.command("ana", "/go")
        assert [run.status for run in await lab.platform.runs()] == ["failed"]


async def test_a_message_whose_text_changes_does_not_hold_a_rejected_run():
    passes = []

    async def go(ctx):
        passes.append(1)
        await ctx.say(f"Load is {len(passes)}")
        return (await ctx.approve("Ship?", to="ben")).status

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go")
        await thread.click("ben", "Reject")
    assert thread.last == "rejected"
