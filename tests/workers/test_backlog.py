"""After downtime, what has piled up is taken in batches: pages, then answers, then the rest."""

import asyncio

import pytest

from robotlab import Bot
from robotlab.store.records import Timer
from robotlab.testing import Lab
from robotlab.workers import backlog
from tests.databases import on_both_databases

pytestmark = on_both_databases

BATCH, NAPS = 3, 12


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(backlog, "BATCH_SIZE", BATCH)
    monkeypatch.setattr(backlog, "LONGEST_WAIT", 60)


@pytest.fixture
async def lab():
    """Each run notes in `lab.went_on` when it goes on. It then hangs while `lab.hangs` is set."""
    bot = Bot("test")

    async def go_on(name):
        lab.went_on.append(name)
        if lab.hangs:
            await asyncio.Event().wait()

    @bot.command(idempotent=True)
    async def nap(ctx):
        await ctx.sleep("1m")
        await go_on("nap")

    @bot.command(idempotent=True)
    async def gate(ctx):
        await ctx.approve("Ship?", to="ben", timeout="2m")
        await go_on("gate")

    @bot.command(idempotent=True)
    async def wake(ctx):
        await ctx.page("Down", steps=[("ana", "3m")])
        await go_on("wake")

    @bot.job("incident", idempotent=True)
    async def incident(ctx):
        await go_on("incident")

    async with Lab(bot) as lab:
        lab.bot, lab.went_on, lab.hangs = bot, [], False
        for command in [*["nap"] * NAPS, "gate", "wake"]:
            await lab.platform.start(command, by="ana")
        await lab.settle()
        yield lab


@pytest.fixture
async def idle_lab():
    async with Lab() as lab:
        yield lab


async def no_time_to_act():
    """As when the machine is suspended."""


async def test_overdue_timers_fire_by_urgency_and_not_by_age(lab):
    fired = []

    def note(changes):
        if not (uow := changes.written):
            return
        fired.extend(question.text for question in uow.questions)
        fired.extend("nap" for run in uow.runs if run.command == "nap" and uow.woken)

    lab.platform.database.subscribers.append(note)
    await lab.clock.advance("1h", no_time_to_act)
    await lab.settle()
    assert list(dict.fromkeys(fired)) == ["Down", "Ship?", "nap"]
    assert sorted(lab.went_on) == ["gate", *["nap"] * NAPS, "wake"]


async def test_runs_that_were_cut_off_are_taken_up_by_urgency(lab):
    lab.hangs = True
    await lab.clock.advance("3m", no_time_to_act)
    await lab.bot.transaction(
        lambda tx: tx.start_or_signal("incident", "key", {}, title="Down", pages=True)
    )
    async with asyncio.timeout(20):
        while len(lab.went_on) < NAPS + 3:
            await asyncio.sleep(0.01)
    await lab.stop()

    lab.went_on, lab.hangs = [], False
    await lab.start()
    assert sorted(lab.went_on[:3]) == ["gate", "incident", "wake"]
    assert lab.went_on[3:] == ["nap"] * NAPS


@pytest.mark.parametrize(
    ("times", "staying"),
    [([5] * 11, range(11)), ([5] * 11, (0, 1, 4)), ([1, 2, 2, 2, 2, 2, 3, 3, 4, 5], (2, 6))],
)
async def test_each_row_is_taken_once_and_in_order_even_if_it_stays(idle_lab, times, staying):
    lab = idle_lab
    database, batches = lab.platform.database, []
    soon = lab.clock.now() + 60  # The platform itself would fire those that are due.
    rows = [Timer(kind="hold", subject=f"{20 - n}", due=soon + due) for n, due in enumerate(times)]
    await database.commit(lambda uow: [uow.tx.put(row) for row in rows])

    async def take(batch):
        batches.append(batch)
        gone = [row for row in batch if rows.index(row) not in staying]
        await database.commit(
            lambda uow: [uow.tx.delete(Timer, "hold", row.subject, "") for row in gone]
        )

    await backlog.Backlog(database, Timer, "due", take).work_off(
        lambda tx, *page: tx.due_timers(*page, until=soon + 10)
    )
    await lab.settle()
    assert [row for batch in batches for row in batch] == rows
    assert max(map(len, batches)) == BATCH
