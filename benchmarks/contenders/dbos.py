"""A DBOS workflow that waits in `recv`, with a deadline. DBOS has no in-memory mode."""

import asyncio
import sqlite3
from collections import defaultdict
from contextlib import asynccontextmanager, closing

from dbos import DBOS

from benchmarks.contenders import WEEK, edges, sqlite_path

in_memory = None


class Stored:
    def __init__(self, on_step):
        self._asking = defaultdict(asyncio.Future)

        @DBOS.step()
        async def step(name):
            on_step(name)

        @DBOS.workflow()
        async def graph(shape):
            if shape == "fan-out":
                await asyncio.gather(*(step(name) for name in edges(shape)))
            else:
                for name in edges(shape):
                    await step(name)

        @DBOS.workflow()
        async def release():
            await step("prepare")
            # Nothing tells when `recv` has stored its deadline, so DBOS counts as parked early.
            asking = self._asking[DBOS.workflow_id]
            asking.get_loop().call_soon_threadsafe(asking.set_result, None)
            if await DBOS.recv_async(timeout_seconds=WEEK) == "yes":
                await step("ship")

        self.run, self._release = graph, release

    async def park(self):
        ticket = (await DBOS.start_workflow_async(self._release)).get_workflow_id()
        await self._asking[ticket]
        return ticket

    async def answer(self, ticket):
        await DBOS.send_async(ticket, "yes")
        handle = await DBOS.retrieve_workflow_async(ticket)
        await handle.get_result(polling_interval_sec=0.05)

    async def settle(self):
        pass


@asynccontextmanager
async def stored(database, on_step):
    if path := sqlite_path(database):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # `synchronous` is FULL by default
    DBOS(
        config={
            "name": "bench",
            "system_database_url": database,
            "application_version": "1",
            "log_level": "ERROR",
            "enable_otlp": False,
            # On SQLite an answer is found by polling, by default once a second.
            "notification_listener_polling_interval_sec": 0.05,
        }
    )
    system = Stored(on_step)
    DBOS.launch()
    try:
        yield system
    finally:
        DBOS.destroy()
