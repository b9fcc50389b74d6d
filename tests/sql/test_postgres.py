"""What is PostgreSQL's own. The rest of this folder runs on both databases."""

import asyncio
import itertools
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from robotlab.errors import StoreError
from robotlab.store.protocol import KEYS, StoreBusy, StoreMissing
from robotlab.store.records import Document
from robotlab_migrations import VERSION_TABLE
from robotlab_sql.postgres import PostgresStore
from robotlab_sql.tables import metadata
from tests import postgres
from tests.rows import rows as stored_rows
from tests.sql.helpers import note, notes, put, row_of


@pytest.fixture
async def opened(blank_postgres_url):
    stores = []

    async def open_one(url=blank_postgres_url, takeover=10, exclusive=False, **options):
        stores.append(store := PostgresStore(url, Path()))
        store.coordinator.set_takeover(takeover)
        await store.open(exclusive=exclusive, **options)
        return store

    yield open_one
    for store in stores:
        await store.close()


def count(tx):
    row = tx.get(Document, "test", "count") or note("count", 0)
    row.value += 1
    tx.put(row)


async def test_several_starting_at_once_make_the_tables_that_the_code_defines(
    opened, blank_postgres_url
):
    await asyncio.gather(*(opened() for _ in range(3)))
    engine = sa.create_engine(
        blank_postgres_url.replace(":", "+psycopg:", 1), poolclass=sa.NullPool
    )
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        differences = compare_metadata(context, metadata)
    assert {(d[0], getattr(d[1], "table", d[1]).name) for d in differences} == {
        ("remove_table", "robotlab_commits"),
        ("remove_table", "robotlab_origin"),
        *itertools.product(
            ("remove_table", "remove_index"),
            (f"procrastinate_{name}" for name in ("jobs", "events", "periodic_defers", "workers")),
        ),
    }


async def test_a_database_that_cannot_be_used_is_explained_and_left_alone(
    opened, blank_postgres_url
):
    async def refusal(url=blank_postgres_url, **options):
        with pytest.raises(StoreError) as refused:
            await opened(url, **options)
        assert postgres.PASSWORD not in str(refused.value)
        return refused.value

    assert isinstance(await refusal(create=False), StoreMissing)
    assert "createdb" in str(await refusal(f"{blank_postgres_url}_typo"))
    assert "PGPASSWORD" in str(await refusal(blank_postgres_url.replace("@", "x@")))
    assert "encoding LATIN1" in str(
        await refusal(postgres.shared().new_database("ENCODING LATIN1"))
    )
    postgres.execute(blank_postgres_url, "CREATE TABLE customers ()")
    assert "not RobotLab's" in str(await refusal())
    postgres.execute(
        blank_postgres_url, "DROP TABLE customers; CREATE EXTENSION pg_stat_statements"
    )
    await opened(exclusive=True)
    assert isinstance(await refusal(exclusive=True), StoreBusy)
    postgres.execute(blank_postgres_url, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    assert "newer RobotLab" in str(await refusal())


@pytest.mark.parametrize("arrives", [True, False])
async def test_a_commit_whose_reply_is_lost_is_made_exactly_once(
    opened, blank_postgres_url, arrives
):
    port, cuts = postgres.shared().port, []

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)

        async def back():
            with suppress(OSError):
                while data := await from_server.read(65536):
                    to_client.write(data)

        replies = asyncio.create_task(back())
        while data := await from_client.read(65536):
            if cuts and b"COMMIT\0" in data:
                cuts.pop()
                replies.cancel()
                await asyncio.wait([replies])
                to_server.write(data * arrives)
                to_server.write_eof()
                await from_server.read()  # The server's replies, which get no further.
                break
            to_server.write(data)
        to_server.close()
        to_client.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        store = await opened(
            blank_postgres_url.replace(f":{port}/", f":{proxy.sockets[0].getsockname()[1]}/")
        )
        await store.transact(count)
        cuts.append(1)
        [outcome] = await asyncio.gather(store.transact(count), return_exceptions=True)
        assert (cuts, isinstance(outcome, StoreError)) == ([], not arrives)
        assert await notes(store) == {"count": 1 + arrives}
        await store.close()


async def test_a_process_paused_inside_a_commit_holds_up_the_others_only_briefly(opened):
    paused, other = await opened(takeover=0.2), await opened()
    inside, resume = threading.Event(), threading.Event()

    def stall(tx):
        count(tx)
        inside.set()
        resume.wait()

    stalled = asyncio.ensure_future(paused.transact(stall))
    await asyncio.to_thread(inside.wait)
    await other.transact(count)
    await other.transact(count)
    resume.set()
    with pytest.raises(StoreError):
        await stalled
    assert await notes(other) == {"count": 2}


async def test_a_copy_there_and_back_keeps_every_row_and_their_order(opened, new_store):
    texts = ["z\0", "\ud800", "a'%s"]
    rows = {
        kind: [row_of(kind, text=t, json=[t], integer=1, float=0.1, boolean=True) for t in texts]
        for kind in KEYS
    }
    first, there, back = new_store("first.db"), await opened(), new_store("back.db")
    await asyncio.gather(first.open(exclusive=True), back.open(exclusive=True))
    await put(first, *itertools.chain(*rows.values()))
    assert await first.copy_to(there) == await there.copy_to(back) == 3 * len(KEYS)
    for run in rows[next(iter(KEYS))]:
        run.worker = None
    for store in (there, back):
        assert await store.read(lambda tx: {kind: stored_rows(tx, kind) for kind in KEYS}) == rows
