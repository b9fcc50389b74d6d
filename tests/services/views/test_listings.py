"""A listing finds a row however many newer ones there are."""

from dataclasses import replace
from functools import partial

import pytest

from robotlab import Bot
from robotlab.people.broadcasts import broadcast_ask
from robotlab.questions.model import Ask
from robotlab.services import broadcasts
from robotlab.services.policy import Actor
from robotlab.services.questions import open_question
from robotlab.services.views import questions, runs
from robotlab.store.records import Run
from robotlab.testing import Lab
from tests.databases import on_both_databases

pytestmark = on_both_databases


@pytest.fixture
async def stored(database):
    bot = Bot("b")

    @bot.command()
    async def ask(ctx):
        await ctx.ask("Why?", to="ben")

    async with Lab(bot) as lab:
        await lab.command("ana", "/ask")
        yield lab.platform.database


def open_for(uow, number, *audience, **details):
    ask = Ask(text=str(number), steps=[{"to": list(audience), "wait": None}])
    open_question(uow, f"q{number:05}", ask, **details)


async def test_what_waits_is_listed_once_and_in_order_from_any_row_on(stored):
    audiences = [["chi"], ["anyone"], ["ana"], ["chi", "anyone"]]
    await stored.commit(lambda uow: [open_for(uow, n, *audiences[n % 4]) for n in range(160)])

    def listed(after):
        return stored.read(
            lambda uow: [int(q.text) for q in questions.waiting_for(uow, "chi", after)]
        )

    expected = [n for n in range(160) if n % 4 != 2]
    assert await listed(None) == expected
    for n in (0, 1, 3, 159):
        assert await listed(f"q{n:05}") == [later for later in expected if later > n]


async def test_someone_who_was_asked_finds_each_such_run_newest_first(stored):
    def add(uow):
        [first] = runs.listing(uow, Actor("ben"))
        for n in range(240):
            uow.tx.put(replace(uow.require(Run, first.id), id=f"rx{n}"))
            open_for(uow, n, "ben" if n % 2 else "chi", run=f"rx{n}")
        return first.id

    first = await stored.commit(add)
    found = await stored.read(lambda uow: list(runs.listing(uow, Actor("ben"), "waiting")))
    assert [run.id for run in found] == [*(f"rx{n}" for n in range(239, 0, -2)), first]


async def test_a_broadcast_is_listed_for_its_sender_its_recipients_and_those_of_its_run(stored):
    def send(uow):
        [run] = runs.listing(uow, Actor("ben"))
        for text, by, run_id in [("own", "ben", None), ("run's", "ana", run.id)] + [
            (str(n), "ana", None) for n in range(105)
        ]:
            plain = {"ack": False, "urgent": False, "remind": None, "timeout": None}
            broadcasts.announce(uow, broadcast_ask(text, "chi", by=by, **plain), run=run_id)

    def texts(person):
        return stored.read(lambda uow: [q.text for q in questions.broadcasts(uow, Actor(person))])

    await stored.commit(send)
    assert await texts("ben") == ["run's", "own"]
    assert await texts("chi") == [*map(str, range(104, -1, -1)), "run's", "own"]


async def test_a_search_finds_an_old_run_in_any_case_and_takes_no_mark_for_a_wildcard(stored):
    def add(uow):
        [like] = uow.tx.list_runs(None, (), None)
        uow.tx.put(replace(like, id="rold", command="ship", title="/ship Über 5% a\\b"))
        for n in range(300):
            uow.tx.put(replace(like, id=f"rx{n}", title="/ship uber 55 a/b"))

    def ids(uow, **search):
        return [run.id for run in runs.listing(uow, Actor("ana"), search=runs.Search(**search))]

    await stored.commit(add)
    for search in ({"words": "SHIP über"}, {"words": "5%"}, {"words": "a\\"}, {"command": "ship"}):
        assert await stored.read(partial(ids, requester="ana", **search)) == ["rold"]
    assert await stored.read(partial(ids, not_commands=["ask"])) == ["rold"]
    assert await stored.read(lambda uow: questions.urgent_for(uow, "ben", 5)) == []
