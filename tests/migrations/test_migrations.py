import asyncio
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import robotlab_migrations
from robotlab.errors import StoreError
from robotlab.store.protocol import StoreBusy
from robotlab_migrations import REVISIONS, VERSION_TABLE
from robotlab_sql import SqliteStore
from robotlab_sql.tables import metadata

OPEN = """
import asyncio, pathlib, sys
from robotlab_sql import SqliteStore
asyncio.run(SqliteStore("sqlite:///lab.db", pathlib.Path(sys.argv[1])).open(exclusive=False))
print("alembic" in sys.modules)
"""
DIE_WRITING = """
import resource, signal, sys
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
"""
DIE_HALFWAY = """
import os, sqlalchemy

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *args):
    if "CREATE TABLE gaps" in statement:
        os.kill(os.getpid(), 9)
"""


async def open_and_close(folder, exclusive=True):
    store = SqliteStore("sqlite:///lab.db", folder)
    await store.open(exclusive=exclusive, wait=False)
    await store.close()


def execute(folder, sql):
    with closing(sqlite3.connect(folder / "lab.db", isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def differences(folder):
    engine = sa.create_engine(f"sqlite:///{folder}/lab.db", poolclass=sa.NullPool)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, metadata)


def contents(folder):
    # SQLite's -shm file is shared memory, which any reader writes to.
    return {path.name: path.read_bytes() for path in folder.iterdir() if "-shm" not in path.name}


def make_the_first_format(folder):
    engine = sa.create_engine(f"sqlite:///{folder}/lab.db", poolclass=sa.NullPool)
    with engine.begin() as connection:
        robotlab_migrations.upgrade(connection, to=REVISIONS[0])


async def test_migrations_make_the_tables_that_the_code_defines(tmp_path):
    make_the_first_format(tmp_path)
    await open_and_close(tmp_path)
    assert differences(tmp_path) == []


@pytest.mark.parametrize(
    "change",
    ["DROP INDEX runs_by_status", "ALTER TABLE runs DROP COLUMN title", "DROP TABLE claims"],
)
async def test_a_difference_would_be_noticed(tmp_path, change):
    await open_and_close(tmp_path)
    execute(tmp_path, change)
    assert differences(tmp_path) != []


def test_the_list_of_revisions_is_the_real_history():
    scripts = ScriptDirectory(Path(robotlab_migrations.__file__).parent)
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == REVISIONS


def test_a_kill_leaves_nothing_half_made_and_only_a_migration_imports_alembic(tmp_path):
    def run(code):
        return subprocess.run(
            [sys.executable, "-c", code, tmp_path], capture_output=True, text=True
        )

    assert run(DIE_WRITING + OPEN).returncode == -signal.SIGXFSZ
    assert (tmp_path / "lab.db").stat().st_size == 50_000
    assert execute(tmp_path, "SELECT name FROM sqlite_master") == []
    make_the_first_format(tmp_path)
    schema = execute(tmp_path, "SELECT sql FROM sqlite_master")
    assert run(DIE_HALFWAY + OPEN).returncode == -signal.SIGKILL
    assert execute(tmp_path, "SELECT sql FROM sqlite_master") == schema
    assert run(OPEN).stdout == "True\n"
    assert run(OPEN).stdout == "False\n"


@pytest.mark.parametrize("is_new", [True, False])
async def test_several_starting_at_once_migrate_once(tmp_path, is_new):
    if not is_new:
        make_the_first_format(tmp_path)
    stores = [SqliteStore("sqlite:///lab.db", tmp_path) for _ in range(4)]
    await asyncio.gather(*(store.open(exclusive=store is stores[2]) for store in stores))
    await asyncio.gather(*(store.close() for store in stores))
    assert execute(tmp_path, f"SELECT * FROM {VERSION_TABLE}") == [(REVISIONS[-1],)]


async def test_a_command_never_migrates_under_an_older_server(tmp_path, monkeypatch):
    server = SqliteStore("sqlite:///lab.db", tmp_path)
    await server.open(exclusive=True)
    monkeypatch.setattr("robotlab_sql.schema.REVISIONS", (*REVISIONS, "next"))
    with pytest.raises(StoreBusy, match="older RobotLab, restart it"):
        await open_and_close(tmp_path, exclusive=False)
    await server.close()


@pytest.mark.parametrize("exclusive", [True, False])
async def test_a_newer_database_is_refused_untouched(tmp_path, exclusive):
    await open_and_close(tmp_path)
    execute(tmp_path, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    before = contents(tmp_path)
    with pytest.raises(StoreError, match=r"newer RobotLab: its schema is 9999.*Upgrade"):
        await open_and_close(tmp_path, exclusive)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("table", ["customers", "runs", "alembic_version"])
async def test_another_programs_database_is_refused_untouched(tmp_path, journal, table):
    execute(tmp_path, f"PRAGMA journal_mode = {journal}")
    execute(tmp_path, f"CREATE TABLE {table} AS SELECT '0001' AS version_num")
    before = contents(tmp_path)
    with pytest.raises(StoreError, match=f"not RobotLab's.*{table}"):
        await open_and_close(tmp_path)
    assert contents(tmp_path) == before


async def test_the_log_of_another_program_that_crashed_is_left_alone(tmp_path):
    live, crashed = tmp_path / "live", tmp_path / "crashed"
    live.mkdir()
    with closing(sqlite3.connect(live / "lab.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE customers (name)")
        shutil.copytree(live, crashed)
    before = contents(crashed)
    with pytest.raises(StoreError, match="not RobotLab's"):
        await open_and_close(crashed)
    assert contents(crashed) == before
