import asyncio
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotlab import Approval, Cyborg, Memory, Network, RunConfig, Scripted
from robotlab.scope import Scope


def say(text):
    return lambda ctx: text


def echo(ctx):
    return ctx.message


def person(name, *answers, **options):
    return Cyborg(name, channel=Scripted(list(answers)), **options)


def route(*tasks):
    return lambda ctx: ctx.activate(*tasks)


async def test_a_task_gets_the_request_or_its_dependencies_texts():
    result = await (
        Network("n")
        .task("a", echo)
        .task("b", say({"n": 1}))
        .task("one", echo, depends_on=["b"])
        .task("two", echo, depends_on=["a", "b"])
        .task("own", echo, depends_on=["b"], prompt="{{ message }} {{ b.value.n }} {{ v }}")
        .run("go", v="{{ 2 }}")
    )
    assert {name: str(result.context[name]) for name in ("a", "one", "two", "own")} == {
        "a": "go",
        "one": '{"n": 1}',
        "two": '[a]\ngo\n\n[b]\n{"n": 1}',
        "own": "go 1 {{ 2 }}",
    }
    assert result.context["run_params"] == {"message": "go", "v": "{{ 2 }}"}


async def test_results_are_also_keyed_by_member_name_where_that_is_unambiguous():
    ana, ben = person("ana", "1", "2"), person("ben", "3")
    result = await Network("n").task("a", ana).task("b", ana).task("c", ben).run("?")
    assert "ana" not in result.context
    assert result.context["ben"] is result.context["c"]


async def test_the_value_is_that_of_the_last_declared_task_with_nothing_done_after_it():
    network = Network("n").task("late", say("late"), depends_on="early").task("early", say("early"))
    assert (await network.run()).value.reply == "late"


async def test_a_waiting_person_delays_nothing_else():
    reached = asyncio.Event()

    async def last(ctx):
        reached.set()

    network = (
        Network("n").task("ask", person("ana")).task("a", say("")).task("b", last, depends_on="a")
    )
    running = asyncio.create_task(network.run("?"))
    await reached.wait()
    assert not running.done()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


async def test_a_failure_skips_its_dependents_and_spares_other_branches():
    result = await (
        Network("n")
        .task("bad", lambda ctx: 1 / 0)
        .task("after", echo, depends_on="bad")
        .task("join", echo, depends_on=["bad", "other"], join="any")
        .task("other", say("fine"))
        .run()
    )
    assert result.statuses == {
        "bad": "failed",
        "after": "skipped",
        "join": "skipped",
        "other": "done",
    }
    assert result.errors == {"bad": ["ZeroDivisionError: division by zero"]}
    assert (result.continues, result.value.reply) == (False, "fine")


async def cancels_itself(ctx):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    "function", [lambda ctx: sys.exit(1), lambda ctx: next(iter(())), cancels_itself]
)
async def test_an_unusual_exception_ends_only_its_task(function):
    result = await Network("n").task("odd", function).task("other", say("fine")).run()
    assert list(result.errors) == ["odd"]
    assert result.statuses["other"] == "done"


async def test_a_routed_specialist_sees_the_request_and_a_join_excuses_the_others():
    result = await (
        Network("n")
        .task("classify", route("billing"))
        .task("billing", echo, optional=True)
        .task("technical", echo, optional=True)
        .task("logs", echo, depends_on="technical")
        .task("send", route("survey"), depends_on=["billing", "logs"], join="any")
        .task("both", echo, depends_on=["billing", "logs"])
        .task("survey", say("asked"), optional=True)
        .run("charged twice")
    )
    assert result.context["billing"].reply == "charged twice"
    assert [name for name, s in result.statuses.items() if s == "skipped"] == [
        "technical",
        "logs",
        "both",
    ]
    assert result.continues
    assert result.activated_steps == {"billing", "survey"}


async def test_a_join_behind_its_router_does_not_wait_for_an_unrelated_person():
    network = (
        Network("n")
        .task("ask", person("ana"))
        .task("router", route("a"))
        .task("a", echo, depends_on="router", optional=True)
        .task("b", echo, depends_on="router", optional=True)
        .task("join", lambda ctx: ctx.halt(), depends_on=["a", "b"], join="any")
    )
    statuses = (await network.run("?")).statuses
    assert (statuses["join"], statuses["ask"]) == ("done", "cancelled")


async def test_activating_what_is_not_optional_fails_the_router():
    result = (
        await Network("n").task("r", route("biling")).task("billing", echo, optional=True).run()
    )
    assert "Did you mean 'billing'?" in result.errors["r"][0]


async def test_a_gate_that_was_not_approved_blocks_any_join():
    result = await (
        Network("n")
        .task("draft", say("v2"))
        .task(
            "gate", Approval("Ship?", to=person("ana", "reject: tests are red")), depends_on="draft"
        )
        .task("ship", echo, depends_on=["gate", "draft"], join="any")
        .run()
    )
    assert result.statuses == {"draft": "done", "gate": "rejected", "ship": "skipped"}
    assert result.errors == {"gate": ["rejected by ana: tests are red"]}


async def test_an_approval_shows_its_input_and_passes_it_on():
    ana = person("ana", "lgtm")
    result = await (
        Network("n")
        .task("draft", say("the {{ notes }}"))
        .task("gate", Approval("Ship {{ version }}?", to=ana), depends_on="draft")
        .task("ship", echo, depends_on="gate")
        .run(version="2.1")
    )
    assert result.value.reply == "the {{ notes }}"
    assert result.context["gate"].value.by == ["ana"]
    assert "Ship 2.1?" in str(ana.channel.asked[0])
    assert "the {{ notes }}" in str(ana.channel.asked[0])


async def test_a_halt_keeps_what_siblings_finish_and_starts_nothing_more():
    halted = asyncio.Event()

    async def stop(ctx):
        ctx.halt()
        asyncio.get_running_loop().call_soon(halted.set)
        return "enough"

    async def sibling(ctx):
        await halted.wait()
        return "kept"

    network = (
        Network("n")
        .task("sibling", sibling)
        .task("stop", stop)
        .task("next", echo, depends_on="sibling")
    )
    result = await network.run()
    assert result.statuses == {"sibling": "done", "stop": "done", "next": "skipped"}
    assert (result.value.reply, result.continues, result.errors) == ("enough", False, {})


async def test_a_tasks_settings_stay_with_it():
    def first(ctx):
        seen = {"settings": dict(ctx.params["settings"]), "memory": ctx.memory.to_dict()}
        ctx.params["settings"]["c"] = 3
        return seen

    network = (
        Network("n", memory=Memory({"shared": 1}))
        .task("first", first, context={"settings": {"b": 2}}, memory={"own": 1})
        .task("second", lambda ctx: [ctx.params, ctx.memory.to_dict()], depends_on="first")
    )
    result = await network.run(settings={"a": 1})
    assert result.context["first"].value == {"settings": {"a": 1, "b": 2}, "memory": {"own": 1}}
    assert result.value.value == [{"settings": {"a": 1}}, {"shared": 1}]


@pytest.mark.parametrize(("retries", "status"), [(1, "failed"), (2, "done")])
async def test_retries_are_extra_attempts(retries, status):
    calls = []

    def flaky(ctx):
        calls.append(1)
        return 1 / (len(calls) > 2)

    result = await Network("n").task("a", flaky, retries=retries).run()
    assert (result.statuses["a"], len(calls)) == (status, retries + 1)


async def test_a_timeout_fails_a_function_and_expires_a_person(clock, monkeypatch):
    monkeypatch.setattr(Scope, "clock", clock)

    async def hang(ctx):
        await asyncio.Event().wait()

    network = Network("n").task("f", hang, timeout="90s").task("p", person("ana"), timeout="90s")
    running = asyncio.create_task(network.run("?"))
    await clock.advance("89s")
    assert not running.done()
    await clock.advance("1s")
    result = await running
    assert result.statuses == {"f": "failed", "p": "expired"}
    assert result.errors["f"] == ["TimeoutError: timed out after 1m30s"]


@pytest.mark.parametrize("concurrency", ["auto", "async"])
@pytest.mark.parametrize("ends", [True, False])
async def test_a_retry_never_runs_beside_a_thread_that_timed_out(
    clock, monkeypatch, concurrency, ends
):
    monkeypatch.setattr(Scope, "clock", clock)
    calls, began, freed = [], threading.Event(), threading.Event()

    def block(ctx):
        calls.append(freed.is_set())
        began.set()
        freed.wait(30)

    network = Network("n", concurrency=concurrency).task("f", block, timeout="1m", retries=1)
    running = asyncio.create_task(network.run())
    await asyncio.to_thread(began.wait)
    await clock.advance("90s")
    if ends:
        freed.set()
    else:
        await clock.advance("30s")
    result = await running
    freed.set()
    assert calls == ([False, True] if ends else [False])
    assert result.continues if ends else "still running" in result.errors["f"][0]


@pytest.mark.parametrize("concurrency", ["auto", "threads", "async"])
async def test_blocking_functions_run_side_by_side_off_the_loop(concurrency):
    meeting = threading.Barrier(3, timeout=30)
    network = Network("n", concurrency=concurrency)
    network.parallel(None, {name: lambda ctx: meeting.wait() for name in "abc"})
    assert (await network.run()).continues


async def test_the_cap_holds_and_a_waiting_person_takes_no_slot():
    running, peaks = set(), []

    async def work(ctx):
        running.add(ctx)
        peaks.append(len(running))
        await asyncio.sleep(0)
        running.remove(ctx)

    network = Network("n", config=RunConfig(max_concurrent_robots=2)).task("ask", person("ana"))
    network.parallel("all", {str(n): work for n in range(6)})
    await network.task("end", lambda ctx: ctx.halt(), depends_on="all").run("?")
    assert (len(peaks), max(peaks)) == (6, 2)


async def test_the_work_for_a_chain_grows_in_step_with_its_length():
    async def add(ctx):
        return int(ctx.message) + 1

    async def calls_for(length):
        network = Network("n")
        for n in range(length):
            network.task(f"t{n}", add, depends_on=[f"t{n - 1}"] if n else [])
        count = 0

        def tally(*_):
            nonlocal count
            count += 1

        sys.setprofile(tally)
        try:
            assert (await network.run("0")).value.value == length
        finally:
            sys.setprofile(None)
        return count

    assert await calls_for(10_000) < 11 * await calls_for(1_000)


@st.composite
def graphs(draw):
    size = draw(st.integers(1, 12))
    optional = draw(st.sets(st.integers(0, size - 1)))
    return {
        n: {
            "after": draw(st.sets(st.integers(0, n - 1), max_size=3)) if n else set(),
            "optional": n in optional,
            "join": draw(st.sampled_from(["all", "any"])),
            "activates": draw(st.sets(st.sampled_from(sorted(optional)))) if optional else set(),
            "fails": draw(st.integers(0, 5)) == 0,
            "turns": draw(st.integers(0, 4)),
        }
        for n in draw(st.permutations(range(size)))
    }


@given(graphs())
def test_on_random_graphs_a_task_runs_at_most_once_and_never_early(graph):
    events = []

    def member(n, plan):
        async def work(ctx):
            events.append(("start", n))
            for _ in range(plan["turns"]):
                await asyncio.sleep(0)
            if plan["fails"]:
                raise RuntimeError
            ctx.activate(*map(str, plan["activates"]))
            events.append(("done", n))

        return work

    network = Network("n")
    for n, plan in graph.items():
        after = map(str, plan["after"])
        network.task(
            str(n), member(n, plan), depends_on=after, optional=plan["optional"], join=plan["join"]
        )
    statuses = {int(name): s for name, s in asyncio.run(network.run()).statuses.items()}

    def blocked(n):
        return statuses[n] == "failed" or (
            statuses[n] == "skipped" and any(map(blocked, graph[n]["after"]))
        )

    assert len(events) == len(set(events))
    for n, plan in graph.items():
        if ("start", n) not in events:
            assert statuses[n] == "skipped"
            assert plan["optional"] or any(statuses[other] != "done" for other in plan["after"])
            continue
        done = {m for what, m in events[: events.index(("start", n))] if what == "done"}
        excused = plan["after"] - done
        assert not excused or (plan["join"] == "any" and excused != plan["after"])
        assert all(statuses[other] == "skipped" and not blocked(other) for other in excused)
        assert not plan["optional"] or any(n in graph[other]["activates"] for other in done)


async def test_a_gate_is_not_excused_when_its_router_failed():
    result = await (
        Network("n")
        .task("risk", lambda ctx: 1 / 0)
        .task("build", say("built"))
        .task("gate", Approval("Ship?", to=person("ana")), optional=True)
        .task("ship", echo, depends_on=["build", "gate"], join="any")
        .run()
    )
    assert result.statuses["ship"] == "skipped"
