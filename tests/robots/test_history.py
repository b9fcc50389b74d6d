import asyncio

import pytest

from robotlab import Robot
from robotlab.robots import history
from robotlab.robots.errors import ModelError


def echo(request):
    return request.text.upper()


def texts(messages):
    return [message["content"] for message in messages]


def ping() -> str:
    return "pong"


async def test_each_conversation_has_its_own_history(model):
    model.default = echo
    robot = Robot("a", config=model.config)
    await robot.run("one")
    await robot.run("other", conversation="b")
    await robot.run("two")
    assert model.requests[2].messages == [
        {"role": "user", "content": "one"},
        {"role": "assistant", "content": "ONE"},
        {"role": "user", "content": "two"},
    ]
    await robot.clear_history()
    assert await robot.history() == []
    assert texts(await robot.history("b")) == ["other", "OTHER"]


async def test_runs_at_the_same_time_all_keep_their_exchange(model):
    async def once_all_have_asked(request):
        await model.received(5)
        return echo(request)

    model.default = once_all_have_asked
    robot = Robot("a", config=model.config)
    await asyncio.gather(*(robot.run(letter) for letter in "abcde"))
    kept = texts(await robot.history())
    assert sorted(kept[::2]) == list("abcde")
    assert kept[1::2] == [letter.upper() for letter in kept[::2]]


async def test_old_exchanges_go_whole(model):
    model.script(model.call("ping"), "A", "B", "C")
    robot = Robot("a", config=model.config, local_tools=[ping], max_history=5)
    for message in "abc":
        await robot.run(message)
    assert texts(model.requests[2].messages) == ["a", "", "pong", "A", "b"]
    assert texts(model.requests[3].messages) == ["b", "B", "c"]


@pytest.mark.parametrize(("limit", "kept"), [(3, ["a", "A"]), (0, [])])
async def test_an_exchange_over_the_limit_keeps_its_question_and_answer(model, limit, kept):
    model.script(model.call("ping"), "A")
    robot = Robot("a", config=model.config, local_tools=[ping], max_history=limit)
    await robot.run("a")
    assert texts(await robot.history()) == kept


async def test_a_conversation_that_outgrows_the_model_goes_on(model):
    too_long = model.error(400, "This model's maximum context length is 8 tokens")
    model.default = lambda request: too_long if len(request.messages) > 3 else echo(request)
    robot = Robot("a", config=model.config)
    for message in "abcd":
        await robot.run(message)
    assert texts(model.requests[-1].messages) == ["c", "C", "d"]
    model.default = too_long
    with pytest.raises(ModelError, match="Shorten the message"):
        await robot.run("e")


async def test_adding_an_exchange_again_changes_nothing():
    kept = history.History(history.MemoryHistories(), "a", "")
    exchange = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "A"}]
    for _ in range(2):
        await kept.add("x1", exchange, 100)
    assert await kept.exchanges() == [exchange]


async def test_the_least_recently_used_conversation_goes_first():
    store = history.MemoryHistories()
    for key in [*range(history.CONVERSATIONS), 0, "new"]:
        await store.update(str(key), lambda _: [{"content": "a"}])
    assert [bool(await store.load(key)) for key in ("0", "1", "2")] == [True, False, True]
