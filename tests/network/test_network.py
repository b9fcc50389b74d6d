import pytest

from robotlab import Approval, Cyborg, FlowResult, Memory, Network, RunConfig, Scripted


def say(text):
    return lambda ctx: text


def person(name, *answers):
    return Cyborg(name, channel=Scripted(list(answers)))


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (
            lambda n: n.task("a", say(""), depends_on=["b"]).task("b", say(""), depends_on="a"),
            "cycle: . -> . -> .",
        ),
        (
            lambda n: n.task("draft", say("")).task("b", say(""), depends_on=["darft"]),
            "'darft'.*'draft'",
        ),
        (lambda n: n.task("a", say("")).task("a", say("")), "already has a 'a'"),
        (lambda n: n.parallel("g", {"x": say("")}).task("g", say("")), "already has a 'g'"),
        (lambda n: n.task("a", say(""), join="some"), "join='some'"),
        (lambda n: n.task("a", say(""), prompt="{{ oops"), "not a valid template"),
        (lambda n: n.task("a", say(""), timeout="soon"), "'soon' is not a duration"),
        (lambda n: n.task("run_params", say("")), "cannot name a task"),
        (lambda n: n.task("a", n), "its own network"),
    ],
)
async def test_a_mistake_in_the_graph_is_named_before_anything_runs(build, culprit):
    ran = []
    with pytest.raises(ValueError, match=culprit):
        await build(Network("n").task("first", ran.append)).run("go")
    assert ran == []


@pytest.mark.parametrize("member", ["text", lambda: None, Cyborg])
def test_a_task_needs_something_that_can_do_it(member):
    with pytest.raises(TypeError, match="Task 'a' needs"):
        Network("n").task("a", member)


async def test_depending_on_a_group_is_depending_on_each_member():
    network = (
        Network("n")
        .task("check", say("ok"))
        .parallel("fetch", {"orders": say("3"), "products": say("7")}, depends_on="check")
        .task("merge", lambda ctx: ctx.message, depends_on="fetch")
    )
    assert network.pipeline["merge"].depends_on == ("orders", "products")
    assert (await network.run()).value.reply == "[orders]\n3\n\n[products]\n7"


def test_the_crew_is_keyed_by_task_name_or_by_its_own():
    alpha, helper = person("alpha"), person("helper")
    network = Network("n").task("a", alpha).task("f", say("")).add_robot(helper)
    assert network.robots == {"a": alpha, "helper": helper}
    assert network.crew == network.available_robots == [alpha, helper]
    assert (network.chief, network.robot_count) == (alpha, 2)
    assert (network.is_network, network.is_single) == (True, False)
    assert network["a"] is network.robot("a") is alpha
    assert network.robot("nobody") is None
    with pytest.raises(KeyError, match="helper"):
        network["helpr"]


async def test_removing_a_robot_removes_its_task_unless_another_needs_it():
    first, second = person("first", "1"), person("second")
    network = Network("n").task("a", first).task("b", second, depends_on="a")
    with pytest.raises(ValueError, match="b depends on 'a'"):
        network.remove_robot("a")
    assert network.remove_robot("b") is second
    assert network.remove_robot("b") is None
    assert (await network.run("?")).statuses == {"a": "done"}


async def test_a_broadcast_reaches_memory_and_every_handler_though_one_fails():
    heard = []
    network = Network("n").on_broadcast(lambda news: 1 / 0).on_broadcast(heard.append)
    assert await network.broadcast(event="pause") is network
    assert [(news["payload"], news["network"]) for news in heard] == [({"event": "pause"}, "n")]
    assert network.memory[Network.BROADCAST_KEY] == heard[0]


async def test_memory_outlives_runs_until_it_is_reset():
    network = Network("n", memory=Memory({"runs": 0}))
    network.task("count", lambda ctx: ctx.memory.update("runs", lambda n: n + 1))
    assert [(await network.run()).value.value for _ in range(2)] == [1, 2]
    assert (await network.reset_memory().run()).value.value == 1


async def test_a_network_can_be_a_task():
    inner = Network("inner").task("shout", lambda ctx: f"{ctx.message.upper()} {ctx.params['n']}")
    outer = Network("outer").task("a", say("hi")).task("b", inner, depends_on="a")
    assert (await outer.run(n=2)).value.reply == "HI 2"


@pytest.mark.parametrize(
    ("first", "status"),
    [
        (lambda ctx: 1 / 0, "failed"),
        (Approval("Go?", to=person("ana", "no")), "rejected"),
        (lambda ctx: ctx.halt(), "done"),
    ],
)
async def test_an_inner_network_that_stops_short_blocks_what_follows_it(first, status):
    inner = Network("inner").task("first", first).task("second", say(""), depends_on="first")
    result = await Network("outer").task("in", inner).task("ship", say(""), depends_on="in").run()
    assert result.statuses == {"in": status, "ship": "skipped"}
    assert not result.continues


def test_to_dict_leaves_out_an_empty_config_and_any_key():
    network = Network("n").task("a", person("ana"), optional=True)
    assert network.to_dict() == {
        "name": "n",
        "robots": ["a"],
        "tasks": ["a"],
        "optional_tasks": ["a"],
    }
    config = RunConfig(model="m", api_key="secret")
    assert Network("n", config=config).to_dict()["config"] == {"model": "m"}


def test_a_flow_result_is_never_changed_in_place():
    start = FlowResult("a")
    end = start.continue_with("b").with_context("k", 1).with_error("k", "x").with_error("k", "y")
    end = end.activate("extra").halt()
    assert start == FlowResult("a")
    assert end == FlowResult("b", {"k": 1}, {"k": ["x", "y"]}, False, frozenset({"extra"}))
