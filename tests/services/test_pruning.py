import time
from datetime import UTC, datetime

import pytest

from robotlab import Bot, Context
from robotlab.connector import CommandEvent, Place, Sender
from robotlab.services import pruning
from robotlab.services.pruning import Pruning
from robotlab.store.protocol import KEYS
from robotlab.store.records import Document, InboxItem, Run, Thread
from robotlab.testing import FakeClock, Lab
from tests.databases import on_both_databases
from tests.rows import rows, stored

pytestmark = on_both_databases

DAY = 86_400
NEVER_PRUNED = ("platform", "directory")


@pytest.fixture
async def lab(monkeypatch):
    monkeypatch.setattr(pruning, "PAGE_SIZE", 3)
    monkeypatch.setattr(pruning, "ROWS_PER_COMMIT", 2)
    bot = Bot("ops")
    bot.built = []

    @bot.command()
    async def ship(ctx: Context, name: str):
        await ctx.once("build", bot.built.append, name)
        return f"{name}: {(await ctx.approve(f'Ship {name}?', to='ben', timeout='400d')).status}"

    @bot.command()
    async def tell(ctx: Context):
        await ctx.broadcast("Freeze.", to="ben", ack=True, timeout="400d")

    # Documents are stamped with the system's time.
    async with Lab(bot, clock=FakeClock(datetime.now(UTC))) as lab:
        lab.bot = bot
        yield lab


async def prune(lab, days=30, report=lambda *progress: None):
    return await Pruning(lab.platform.database, days * DAY, {"local": ("copy:",)}, report).run()


async def counts(lab):
    found = await lab.platform.database.read(
        lambda uow: {k.__name__: len(rows(uow.tx, k)) for k in KEYS}
    )
    del found["Leader"]
    for owner in NEVER_PRUNED:
        found["Document"] -= len(await stored(lab, Document, owner=owner))
    return {kind: count for kind, count in found.items() if count}


async def put(lab, *rows):
    await lab.platform.database.commit(lambda uow: [uow.tx.put(row) for row in rows])


async def test_nothing_is_left_of_old_runs_and_nothing_young_goes(lab):
    for number in range(7):
        await (await lab.command("ana", f"/ship {number}")).click("ben", "Approve")
    await lab.platform.broadcast("Hello.", to="ben")
    await lab.advance("29d")
    before = await counts(lab)
    await prune(lab)
    assert await counts(lab) == before

    await lab.advance("2d")
    progress = []
    assert (await prune(lab, report=lambda *step: progress.append(step)))["runs"] == 7
    assert [step[1:] for step in progress if step[0] == "runs"] == [(3, 3), (6, 6), (7, 7)]
    # The networks' latest broadcast stays, as do a source's latest event ids.
    assert await counts(lab) == {"InboxItem": 14, "Broadcast": 1}


async def test_an_old_open_run_keeps_all_that_it_needs(lab):
    thread = await lab.command("ana", "/ship api")
    await lab.command("ana", "/tell")  # which ends, and leaves its question open
    await put(lab, Document(owner="connector local", key="copy:d1", value=1))
    await lab.advance("100d")
    await lab.command("ana", "/ship web")
    before = await counts(lab)
    assert +await prune(lab) == {}
    assert await counts(lab) == before
    assert await lab.chat.host.load("copy:d1") == 1
    await lab.restart()
    await thread.click("ben", "Approve")
    assert (thread.last, lab.bot.built) == ("api: approved", ["api", "web"])


async def test_an_event_is_known_until_its_source_has_moved_a_week_on(lab):
    def event(event_id):
        return CommandEvent(
            id=event_id, sender=Sender("ana"), place=Place("ops"), name="ship", text=event_id
        )

    await lab.deliver(event("old"))
    await lab.room("ops").click("ben", "Approve")
    await lab.advance("100d")
    await prune(lab)
    await lab.deliver(event("old"))
    assert lab.bot.built == ["old"]

    await lab.deliver(event("new"))
    await prune(lab)
    left = await lab.platform.database.read(lambda uow: rows(uow.tx, InboxItem))
    assert [item.id for item in left] == ["local new"]


async def test_only_documents_about_old_conversations_go(lab):
    going = [("connector local", "copy:d1"), ("history", '["sre", "t1"]'), ("unplaced answer", "a")]
    staying = [("connector local", "cursor"), ("bot ops", "copy:1"), ("connector other", "copy:1")]
    await put(lab, *(Document(owner=owner, key=key, value=[]) for owner, key in going + staying))
    recent = time.time() + 20 * DAY
    await put(lab, Document(owner="history", key='["sre", "t2"]', value=[], saved_at=recent))
    await lab.advance("31d")
    await prune(lab)
    left = await lab.platform.database.read(lambda uow: rows(uow.tx, Document))
    left = [one for one in left if one.owner not in NEVER_PRUNED]
    assert [(one.owner, one.key) for one in left] == [*staying, ("history", '["sre", "t2"]')]


async def test_a_thread_stays_while_a_run_points_to_it(lab):
    await put(lab, *(Thread(id=f"t{number}", connector="local") for number in range(7)))
    same = {"command": "ship", "title": "", "message": "", "params": {}, "requester": None}
    same |= {"status": "waiting", "created_at": lab.clock.now()}
    await put(lab, Run(id="r", room="t1", origin="t5", **same))
    await prune(lab)
    assert [thread.id for thread in await stored(lab, Thread)] == ["t1", "t5"]


async def test_young_rows_are_not_looked_at(lab):
    await (await lab.command("ana", "/ship old")).click("ben", "Approve")
    await lab.advance("31d")
    for number in range(4):
        await (await lab.command("ana", f"/ship {number}")).click("ben", "Approve")
    seen = {}
    await prune(lab, report=lambda kind, looked_at, _: seen.update({kind: looked_at}))
    assert (seen["runs"], seen["event ids"], seen["messages"]) == (1, 2, 0)


async def test_a_note_on_an_open_runs_thread_stays_though_it_is_older_than_the_run(lab):
    """A mail is noted before it starts its run, and not again until the run writes back."""
    await lab.command("ana", "/ship api")
    [thread] = await lab.platform.database.read(lambda uow: rows(uow.tx, Thread))
    for key in (f"copy:{thread.ref}", "copy:other"):
        await put(lab, Document(owner="connector local", key=key, value=1, saved_at=0.0))
    await lab.advance("100d")
    await prune(lab)
    assert await lab.chat.host.load(f"copy:{thread.ref}") == 1
    assert await lab.chat.host.load("copy:other") is None
