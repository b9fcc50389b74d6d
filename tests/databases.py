"""Runs a test once on each database: `pytestmark = on_both_databases`.

On PostgreSQL, each SQLite file that the test would open in its own process is a database there.
"""

import sqlite3

import pytest

from robotlab.config import plugins
from robotlab_sql.tables import metadata
from tests import postgres

on_both_databases = pytest.mark.usefixtures("database")
#: For a test among those that reaches into SQLite's own connection or file.
only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)

_TABLES = [*metadata.tables, "procrastinate_jobs", "procrastinate_workers"]
_EMPTY = "; ".join(f"DELETE FROM {table}" for table in _TABLES)
#: Emptying a database that has its tables is much quicker than making another.
_spare = []


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    if request.param == "sqlite":
        yield request.param
        return
    server, postgres_store, urls = postgres.shared(), plugins.store_class("postgresql"), {}

    def on_postgres(database, base):
        if (file := (base, database)) not in urls:
            urls[file] = _spare.pop() if _spare else server.new_database_with_tables()
        return postgres_store(urls[file], base)

    monkeypatch.setattr(plugins, "store_class", lambda scheme: on_postgres)
    yield request.param
    for url in urls.values():
        postgres.execute(url, _EMPTY)
        _spare.append(url)


@pytest.fixture
def postgres_url():
    """A database with its tables, and no rows."""
    return postgres.shared().new_database_with_tables()


@pytest.fixture
def blank_postgres_url():
    return postgres.shared().new_database()


@pytest.fixture
def connections(monkeypatch):
    """Those made to SQLite. Name this before a store, and the last is the one that it works on."""
    made, connect = [], sqlite3.connect

    def record(*args, **kwargs):
        made.append(connect(*args, **kwargs))
        return made[-1]

    monkeypatch.setattr(sqlite3, "connect", record)
    return made
