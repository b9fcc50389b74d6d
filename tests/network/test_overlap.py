"""A thread that `ctx.timeout` has cut off runs on, and the next try must not run beside it."""

import asyncio
import threading
from contextlib import suppress

import pytest

from robotlab import Network
from robotlab.scope import Scope
from robotlab.testing import FakeClock, Lab
from tests.bots import bot_with, the_run
from tests.databases import on_both_databases
from tests.sql.cluster import until

CALLS = {
    "arguments": lambda ctx, restart, host: ctx.once("restart", restart, host),
    "lambda": lambda ctx, restart, host: ctx.once("restart", lambda: restart(host)),
    "retrying": lambda ctx, restart, host: ctx.retrying("1h").once("restart", restart, host),
}


class Hosts:
    """The first restart hangs until it is freed."""

    def __init__(self):
        self.log, self.freed, self.tries = [], threading.Event(), 0

    def restart(self, host):
        self.log.append(host)
        if self.log == ["db1"]:
            self.freed.wait(30)
            self.log.append("freed")

    def loop(self, call, pause=None):
        async def go(ctx):
            for number, host in enumerate(["db1", "db2", "db1", "db1"], 1):
                try:
                    async with ctx.timeout("1m"):
                        self.tries = number
                        await call(ctx, self.restart, host)
                except TimeoutError:
                    if pause:
                        await ctx.sleep(pause)
            return "over"

        return go

    async def until_try(self, number):
        await until(lambda: self.tries >= number and self.log)
        await asyncio.sleep(0.05)  # for a thread that should not start


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
async def test_the_same_call_waits_for_its_thread_and_another_does_not(call, monkeypatch):
    monkeypatch.setattr(Scope, "clock", clock := FakeClock())
    hosts = Hosts()
    running = asyncio.create_task(Network("n").task("go", hosts.loop(call)).run())
    for number in (1, 3):
        await hosts.until_try(number)
        await clock.advance("1m")
    hosts.freed.set()
    await running
    assert hosts.log == ["db1", "db2", "freed", "db1"]


def _is_asleep(journal):
    return any(entry.status == "waiting" for entry in journal)


@on_both_databases
async def test_that_holds_across_waits_and_no_other_process_can_take_the_run_meanwhile():
    hosts = Hosts()
    async with Lab(bot_with(hosts.loop(CALLS["arguments"], pause="1m"))) as lab:
        database = lab.platform.database
        thread = await lab.command("ana", "/go", settle=False)
        await hosts.until_try(1)
        await lab.clock.advance("1m")
        run = (await the_run(lab)).id
        await until(lambda: database.read(lambda uow: _is_asleep(uow.tx.journal_of(run))))
        status = (await the_run(lab)).status
        assert status == ("running" if database.coordinator.is_shared else "waiting")
        await lab.clock.advance("1m")
        await hosts.until_try(3)
        hosts.freed.set()
        await lab.settle()
    assert (thread.last, hosts.log) == ("over", ["db1", "db2", "freed", "db1", "db1"])


@on_both_databases
async def test_a_stop_parks_a_run_that_only_waits_though_its_thread_hangs():
    hosts = Hosts()

    async def go(ctx):
        with suppress(TimeoutError):
            async with ctx.timeout("1m"):
                await ctx.once("restart", hosts.restart, "db1")
        return (await ctx.approve("Fail over?", to="ben")).status

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go", settle=False)
        await until(lambda: hosts.log)
        await lab.clock.advance("1m")
        await until(lambda: "Fail over?" in thread)
        lab.platform.grace = 10
        await lab.restart()
        hosts.freed.set()
        await thread.click("ben", "Approve")
        assert thread.last == "approved"
