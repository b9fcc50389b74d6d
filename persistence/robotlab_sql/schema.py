"""Tells whose a database is and how old, and makes a new one, without Alembic."""

import atexit
import sqlite3
from functools import cache

from sqlalchemy import Column, Connection, MetaData, String, Table, create_engine, inspect, select
from sqlalchemy.pool import StaticPool

from robotlab.errors import StoreError
from robotlab_migrations import REVISIONS, VERSION_TABLE
from robotlab_sql.tables import metadata

_VERSION = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))


def is_current(connection: Connection, name: str) -> bool:
    """False if it is empty or older than the code. Raises if migrating it would do harm."""
    inspector = inspect(connection)
    # Hosted PostgreSQL often comes with an extension's views, such as pg_stat_statements.
    views = [view for view in inspector.get_view_names() if not view.startswith("pg_")]
    tables = inspector.get_table_names() + views
    if not tables:
        return False
    if VERSION_TABLE not in tables:
        raise StoreError(
            f"The database {name} is not RobotLab's: it has tables such as {tables[0]!r}. "
            "It was left as it is. Set `database` to one that RobotLab has to itself."
        )
    revision = revision_of(connection)
    if revision not in REVISIONS:
        raise StoreError(
            f"The database {name} was written by a newer RobotLab: its schema is {revision}, and "
            f"this version knows up to {REVISIONS[-1]}. It was left as it is. Upgrade RobotLab."
        )
    return revision == REVISIONS[-1]


def revision_of(connection: Connection) -> str:
    return str(connection.scalar(select(_VERSION)))


@cache
def new_sqlite_database() -> sqlite3.Connection:
    """In memory, what the migrations would make. A copy is quicker, and each `Lab` needs one."""
    memory = sqlite3.connect(":memory:", check_same_thread=False)
    atexit.register(memory.close)
    with create_engine("sqlite://", creator=lambda: memory, poolclass=StaticPool).begin() as made:
        metadata.create_all(made, checkfirst=False)
        _VERSION.create(made)
        made.execute(_VERSION.insert().values(version_num=REVISIONS[-1]))
    return memory
