"""A run that keeps killing its process is held, and the runs beside it are not."""

import asyncio

import pytest

from robotlab import Bot, StoreError
from robotlab.replay import crash_loops
from robotlab.testing import Lab


async def fail(work, about=()):
    raise StoreError("The process has died.")


class World:
    """`poison` is where the process dies. `slow` runs until it is let go."""

    def __init__(self):
        self.deadly, self.slow_began, self.let_go = (asyncio.Event() for _ in range(3))
        self.bot = bot = Bot("test")

        @bot.command(idempotent=True)
        async def slow(ctx):
            self.slow_began.set()
            await self.let_go.wait()

        async def poison(ctx):
            self.deadly.set()
            await asyncio.Event().wait()

        bot.command("poison", idempotent=True)(poison)
        bot.command("poison-once")(poison)
        bot.job("incident", idempotent=True)(poison)

    async def die_and_start(self, lab):
        # A process that is killed cannot note which runs it has cut off.
        lab.platform.database.store.transact = fail
        await self.stop_and_start(lab)

    async def stop_and_start(self, lab):
        await lab.stop()
        self.deadly.clear()
        self.slow_began.clear()
        await lab.start(settle=False)


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(crash_loops, "HEAD_STARTS", (0.3,))
    monkeypatch.setattr(crash_loops, "ARRIVAL", 0.2)
    return World()


async def statuses(lab):
    return {run.command: run.status for run in await lab.platform.runs()}


async def deaths_until_held(lab, world):
    for deaths in range(1, 13):
        await world.deadly.wait()
        await world.die_and_start(lab)
        if await lab.platform.runs(status="held"):
            return deaths
    return None


async def test_it_is_held_at_the_third_death_and_stays_so_until_it_is_released(world):
    async with Lab(world.bot, config={"admins": ["chi"]}) as lab:
        thread = await lab.command("ana", "/poison", settle=False)
        assert await deaths_until_held(lab, world) == 3
        await lab.restart()
        [run] = await lab.platform.runs(status="held")
        assert f"robotlab release {run.id}" in thread.last
        assert str(lab.direct("chi")).count(f"{run.id} (/poison) is on hold") == 1
        await lab.platform.release(run.id)
        assert await deaths_until_held(lab, world) == 3


@pytest.mark.parametrize("order", [("slow", "poison"), ("poison", "slow")])
async def test_a_slow_run_that_is_there_at_every_death_is_not_blamed(world, order):
    async with Lab(world.bot) as lab:
        for command in order:
            await lab.platform.start(command)
            await lab.clock.advance("1s")
        assert await deaths_until_held(lab, world) in (3, 4)
        world.let_go.set()
        await lab.settle()
        assert await statuses(lab) == {"slow": "done", "poison": "held"}


async def test_nor_is_it_when_each_death_comes_from_a_new_run(world):
    async with Lab(world.bot) as lab:
        await lab.platform.start("slow")
        for _ in range(4):
            await world.slow_began.wait()
            await lab.platform.start("poison-once")
            await world.deadly.wait()
            await world.die_and_start(lab)
        world.let_go.set()
        await lab.settle()
        assert await statuses(lab) == {"slow": "done", "poison-once": "failed"}


async def test_a_page_is_held_only_at_the_tenth_death(world):
    async with Lab(world.bot) as lab:
        await world.bot.transaction(
            lambda tx: tx.start_or_signal("incident", "key", {}, title="Down", pages=True)
        )
        assert await deaths_until_held(lab, world) == 10


async def test_a_stop_is_no_death():
    world = World()
    async with Lab(world.bot) as lab:
        await lab.platform.start("slow")
        for _ in range(4):
            await world.slow_began.wait()
            await world.stop_and_start(lab)
        assert await statuses(lab) == {"slow": "running"}
