"""The least code that stores the same progress: two commits to park, and two to finish.

It has no graph, rules, audit trail, delivery or timers, and no index but the primary keys.
"""

import asyncio
import queue
import sqlite3
import threading
import time
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager, closing

from benchmarks.contenders import WEEK, edges, sqlite_path

_TABLES = (
    "runs (id TEXT PRIMARY KEY, status TEXT)",
    "journal (run TEXT, task TEXT, result TEXT, PRIMARY KEY (run, task))",
    "waits (run TEXT PRIMARY KEY, deadline FLOAT)",
    "outbox (run TEXT PRIMARY KEY, text TEXT)",
)
_BEGIN = "INSERT INTO runs VALUES (?, 'running')"
_RECORD = "INSERT INTO journal VALUES (?, ?, 'null')"
_END = "UPDATE runs SET status = 'done' WHERE id = ?"


async def _walk(shape, names, task):
    if shape == "fan-out":
        await asyncio.gather(*map(task, names))
    else:
        for name in names:
            await asyncio.create_task(task(name))


def in_memory(shape, on_step):
    async def task(name):
        on_step(name)

    names = list(edges(shape))
    return lambda: _walk(shape, names, task)


class Stored:
    """One thread commits whatever has queued up, with one `executemany` for each statement."""

    def __init__(self, connection, placeholder, on_step):
        self._on_step = on_step
        self._loop = asyncio.get_running_loop()
        self._queue = queue.SimpleQueue()
        threading.Thread(target=self._write, args=(connection, placeholder), daemon=True).start()

    async def run(self, shape):
        run = uuid.uuid4().hex

        async def task(name):
            self._on_step(name)
            await self._commit((_RECORD, run, name))

        await self._commit((_BEGIN, run))
        await _walk(shape, edges(shape), task)
        await self._commit((_END, run))

    async def park(self):
        run = uuid.uuid4().hex
        await self._commit((_BEGIN, run))
        self._on_step("prepare")
        await self._commit(
            (_RECORD, run, "prepare"),
            ("INSERT INTO waits VALUES (?, ?)", run, time.time() + WEEK),
            ("INSERT INTO outbox VALUES (?, 'Approve')", run),
        )
        return run

    async def answer(self, run):
        await self._commit(("DELETE FROM waits WHERE run = ?", run), (_RECORD, run, "gate"))
        self._on_step("ship")
        await self._commit((_RECORD, run, "ship"), (_END, run))

    async def settle(self):
        pass

    async def _commit(self, *statements):
        done = self._loop.create_future()
        self._queue.put((statements, done))
        await done

    def _write(self, connection, placeholder):
        while True:
            group = [self._queue.get()]
            while not self._queue.empty():
                group.append(self._queue.get())
            rows = defaultdict(list)
            for statements, _ in group:
                for sql, *values in statements:
                    rows[sql].append(values)
            for sql, values in rows.items():
                connection.cursor().executemany(sql.replace("?", placeholder), values)
            connection.commit()
            self._loop.call_soon_threadsafe(_wake, group)


def _wake(group):
    for _, done in group:
        done.set_result(None)


@asynccontextmanager
async def stored(database, on_step):
    if path := sqlite_path(database):
        connection = sqlite3.connect(path, check_same_thread=False)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
    else:
        import psycopg

        connection = psycopg.connect(database)
    with closing(connection):
        for table in _TABLES:
            connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        connection.commit()
        yield Stored(connection, "?" if path else "%s", on_step)
