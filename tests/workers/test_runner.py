"""Networks as stored runs."""

import asyncio

import pytest

from robotlab import Approval, Bot, Cyborg, Memory, Network, Refused, StoreError
from robotlab.store.records import Run
from robotlab.testing import Lab
from tests.bots import bot_of
from tests.databases import on_both_databases
from tests.rows import rows

pytestmark = on_both_databases


def release(ran, *, last="publish", extra_gate=False):
    def note(name):
        return lambda ctx: ran.append(name) or f"{name}({ctx.message})"

    network = (
        Network("release")
        .task("draft", note("draft"))
        .task("review", Cyborg("ben"), depends_on="draft")
    )
    if extra_gate:
        network.task("legal", Approval("Legal?", to="chi"), depends_on="review")
    return network.task(last, note(last), depends_on="legal" if extra_gate else "review")


async def test_a_network_never_replays_a_task():
    ran = []
    async with Lab(bot_of(release(ran))) as lab:
        thread = await lab.command("ana", "/go ship 2.1")
        assert thread.questions[0].text == "draft(ship 2.1)"
        await lab.restart()
        await thread.say("ben", "fine")
    assert (thread.last, ran) == ("publish(fine)", ["draft", "publish"])


async def test_a_program_can_start_answer_and_wait():
    async with Lab(bot_of(release([]))) as lab:
        platform = lab.platform
        run = await platform.start("go", "notes", by="ana", version=2)
        [question] = await platform.questions(run=run.id)
        with pytest.raises(Refused, match="not for you"):
            await platform.answer(question.id, "mine", by="chi")
        await platform.answer(question.id, "fine", by="ben")
        result = await platform.wait(run.id)
    assert result.value.last_text_content == "publish(fine)"
    assert result.context["run_params"] == {"message": "notes", "version": 2}
    assert result.statuses == dict.fromkeys(["draft", "review", "publish"], "done")


async def test_an_answer_starts_its_next_task_while_another_branch_is_busy():
    answered = asyncio.Event()

    async def slow(ctx):
        await answered.wait()

    async def after(ctx):
        answered.set()

    network = (
        Network("n")
        .task("slow", slow)
        .task("ask", Cyborg("ben"))
        .task("after", after, depends_on="ask")
    )
    async with Lab(bot_of(network)) as lab:
        run = await lab.platform.start("go", "?", by="ana")
        [question] = await lab.platform.questions(run=run.id)
        await lab.platform.answer(question.id, "go on", by="ben")
        assert (await lab.platform.wait(run.id)).continues


async def test_an_answer_replays_only_the_function_that_waited_for_it():
    passes = []

    def asker(person):
        async def ask(ctx):
            passes.append(person)
            return await ctx.ask("?", to=person)

        return ask

    network = Network("n").parallel({"a": asker("ana"), "b": asker("ben")})
    async with Lab(bot_of(network)) as lab:
        thread = await lab.command("chi", "/go")
        await thread.say("ben", "hi")
    assert sorted(passes) == ["ana", "ben", "ben"]


async def test_many_answers_at_once_give_one_outcome_and_one_deploy():
    shipped = []
    gate = Approval("Ship?", to=["ben", "chi"])
    network = (
        Network("n")
        .task("gate", gate)
        .task("ship", lambda ctx: shipped.append(1), depends_on="gate")
    )
    async with Lab(bot_of(network)) as lab:
        for _ in range(20):
            await lab.platform.start("go", by="ana")
        await lab.settle()
        answers = [
            lab.platform.answer(q.id, "yes", by=by)
            for q in await lab.platform.questions()
            for by in ("ben", "chi")
        ]
        outcomes = await asyncio.gather(*answers, return_exceptions=True)
        await lab.settle()
        runs = await lab.platform.runs(status="done")
        stories = [[one.what for one in await lab.platform.timeline(run.id)] for run in runs]
    assert (len(shipped), [story.count("approved") for story in stories]) == (20, [1] * 20)
    # A second yes counts while the threads are being read, and is refused after that.
    refusals = sum(isinstance(outcome, Refused) for outcome in outcomes)
    assert outcomes.count(None) == 40 - refusals >= 20
    assert refusals == sum(story.count("refused") for story in stories)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"last": "announce"}, "'publish' is no longer in the code"),
        ({"extra_gate": True}, "approval 'legal'"),
    ],
)
async def test_a_run_that_the_code_no_longer_fits_is_held_until_it_does(change, why):
    ran = []
    async with Lab(bot_of(release(ran))) as lab:
        thread = await lab.command("ana", "/go x")
        await lab.restart(bot_of(release(ran, **change)))
        await thread.say("ben", "fine")
        await lab.restart()
        assert [run.status for run in await lab.platform.runs()] == ["held"]
        assert str(thread).count(why) == 1
        await lab.restart(bot_of(release(ran)))
    assert (thread.last, ran) == ("publish(fine)", ["draft", "publish"])


async def test_a_run_whose_command_is_gone_is_held_and_can_be_cancelled():
    async with Lab(bot_of(release([]))) as lab:
        thread = await lab.command("ana", "/go x")
        await lab.restart(Bot("other"))
        await thread.say("ben", "fine")
        [run] = await lab.platform.runs(status="held")
        await lab.platform.cancel(run.id)
        assert not (await lab.platform.wait(run.id)).continues


async def test_a_run_follows_the_graph_it_started_with():
    ran = []
    async with Lab(bot_of(release(ran))) as lab:
        thread = await lab.command("ana", "/go x")
        newer = (
            Network("release")
            .task("review", Cyborg("ben"))
            .task("new", lambda ctx: ran.append("new"))
        )
        await lab.restart(bot_of(newer.task("publish", lambda ctx: "new code", depends_on="new")))
        await thread.say("ben", "fine")
    assert (thread.last, ran) == ("new code", ["draft"])


@pytest.mark.parametrize(
    ("answer", "told"), [("no, too soon", "rejected by ben: too soon"), (None, "expired")]
)
async def test_a_gate_deep_inside_inner_networks_parks_and_fails_closed(answer, told):
    inner = Network("inner").task("gate", Approval("Ship?", to="ben", timeout="1h"))
    middle = Network("middle").task("inner", inner)
    network = (
        Network("n").task("middle", middle).task("ship", lambda ctx: "shipped", depends_on="middle")
    )
    async with Lab(bot_of(network)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart()
        await (thread.say("ben", answer) if answer else lab.advance("1h"))
        assert [run.status for run in await lab.platform.runs()] == ["failed"]
    assert thread.last == f"Stopped at middle: inner: gate: {told}"


async def test_a_halt_withdraws_the_questions_of_other_branches():
    network = Network("n").task("a", Cyborg("ana")).task("b", Cyborg("ben"))
    network.task("stop", lambda ctx: ctx.halt(), depends_on="a")
    async with Lab(bot_of(network)) as lab:
        thread = await lab.command("chi", "/go ?")
        await thread.say("ana", "enough")
        [run] = await lab.platform.runs(status="done")
        assert (await lab.platform.wait(run.id)).statuses["b"] == "cancelled"
        assert await lab.platform.questions() == []


async def test_the_pause_between_retries_survives_a_restart():
    calls = []
    network = Network("n").task(
        "flaky", lambda ctx: 1 / (calls.append(1) or len(calls) > 2), retries=2, retry_delay="1m"
    )
    async with Lab(bot_of(network)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart()
        await lab.advance("179s")
        assert len(calls) == 2
        await lab.advance("1s")
    assert thread.last == "1.0"


async def test_each_run_has_its_own_stored_memory_and_can_wait_on_it():
    async def write(ctx):
        ctx.memory.set("name", await ctx.ask("Name?"))

    async def read(ctx):
        return (
            f"{ctx.memory['greeting']} {await ctx.memory.get('name', wait='1h', default='nobody')}"
        )

    network = (
        Network("n", memory=Memory({"greeting": "Hello"})).task("write", write).task("read", read)
    )
    changes = []
    network.memory.subscribe("name", changes.append)
    async with Lab(bot_of(network)) as lab:
        first, second = await lab.command("ana", "/go"), await lab.command("ben", "/go")
        await lab.restart()
        await first.say("ana", "Ana")
        await lab.advance("1h")
        await second.say("ben", "Ben")
    assert (first.last, second.last) == ("Hello Ana", "Hello nobody")
    assert [(change.value, change.writer) for change in changes] == [
        ("Ana", "write"),
        ("Ben", "write"),
    ]
    assert "name" not in network.memory


async def test_a_parked_run_hears_its_networks_broadcast():
    async def listen(ctx):
        return (await ctx.memory.get(Network.BROADCAST_KEY, wait=True))["payload"]

    network = Network("n").task("listen", listen)
    async with Lab(bot_of(network)) as lab:
        thread = await lab.command("ana", "/go")
        await network.broadcast(event="pause")
        await lab.settle()
        assert thread.last == '{"event": "pause"}'
        await lab.restart(bot_of(Network("n").task("listen", listen)))
        assert (await lab.command("ana", "/go")).last == '{"event": "pause"}'


async def test_an_attempt_that_was_superseded_writes_nothing():
    reached, go_on, shipped = asyncio.Event(), asyncio.Event(), []

    async def slow(ctx):
        reached.set()
        await go_on.wait()

    def take_over(uow):
        [run] = rows(uow.tx, Run)
        run.attempt += 1
        uow.tx.put(run)

    network = Network("n").task("slow", slow).task("ship", shipped.append, depends_on="slow")
    async with Lab(bot_of(network)) as lab:
        await lab.command("ana", "/go", settle=False)
        await reached.wait()
        await lab.platform.database.commit(take_over)
        go_on.set()
        await lab.settle()
        assert [run.status for run in await lab.platform.runs()] == ["running"]
    assert shipped == []


async def test_a_result_outlasts_a_store_that_fails_for_a_moment(monkeypatch):
    calls = []

    def work(ctx):
        calls.append(1)
        store, transact = lab.platform.database.store, lab.platform.database.store.transact

        async def fail_once(*_):
            monkeypatch.setattr(store, "transact", transact)
            raise StoreError("the disk is full")

        monkeypatch.setattr(store, "transact", fail_once)
        return "kept"

    async with Lab(bot_of(Network("n").task("work", work))) as lab:
        assert ((await lab.command("ana", "/go")).last, calls) == ("kept", [1])


@pytest.mark.parametrize("when", ["in an earlier turn", "cut off at the last moment"])
async def test_a_claim_ends_with_its_run(when):
    async def claim(ctx):
        await ctx.claim("prod")

    async def cut_off(ctx):
        claiming = asyncio.create_task(ctx.claim("prod"))
        await asyncio.sleep(0)
        claiming.cancel()

    async def pause(ctx):
        await ctx.sleep("1m")

    network = Network("n").task("last", cut_off)
    if when == "in an earlier turn":
        network = Network("n").task("claim", claim).task("last", pause, depends_on="claim")
    async with Lab(bot := bot_of(network)) as lab:
        await lab.command("ana", "/go")
        await lab.advance("1m")
        assert [run.status for run in await lab.platform.runs()] == ["done"]
        assert await bot.read(lambda tx: tx.holder("prod")) is None


async def test_a_persons_questions_are_listed_up_to_the_limit_or_for_one_run():
    network = Network("n").task("gate", Approval("{{ message }}?", to="ben"))
    async with Lab(bot_of(network)) as lab:
        started = [await lab.platform.start("go", text, by="ana") for text in "abc"]
        await lab.settle()
        listed = lab.platform.questions
        assert [q.text for q in await listed(person="ben", limit=2)] == ["a?", "b?"]
        assert [q.text for q in await listed(person="ben", run=started[2].id, limit=1)] == ["c?"]
        assert await listed(person="chi", run=started[2].id) == []
