"""Opening a PostgreSQL database: its version, its schema and its lock."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, inspect

import robotlab_migrations
from robotlab.errors import StoreError
from robotlab.store.coordinator import Coordinator
from robotlab.store.protocol import Schema, StoreBusy, StoreMissing
from robotlab_sql.postgres import dumps
from robotlab_sql.postgres.coordinator import PostgresCoordinator
from robotlab_sql.postgres.locks import Locks
from robotlab_sql.postgres.server import WRITE_LOCK, Server
from robotlab_sql.postgres.session import PostgresSession
from robotlab_sql.schema import is_current
from robotlab_sql.sqlite import SqliteStore
from robotlab_sql.store import SqlStore
from robotlab_sql.writer import Writer

#: The first that can end an idle session, which is how a paused leader loses its lock.
_OLDEST_VERSION = 14
#: Seconds. A database that hangs must not keep the process from stopping.
TIMEOUT_AT_CLOSE = 2.0


class PostgresStore(SqlStore):
    """A `Store` that the processes of several machines share."""

    def __init__(self, url: str, base: Path) -> None:
        self._server = Server(url)
        self._locks = Locks(self._server)
        self.name = self._server.name
        self.coordinator: Coordinator = PostgresCoordinator(self, self._server, self._locks)

    async def open(self, *, exclusive: bool, wait: bool = True, create: bool = True) -> None:
        if self._writer:
            raise StoreError(f"The database {self.name} is open already.")
        schema, is_restored = await asyncio.to_thread(self._look)
        if schema == "missing" and not create:
            raise self._missing()
        if schema != "current" or is_restored:
            await asyncio.to_thread(self._prepare)
        if exclusive and not await self._locks.hold_lead(renewed=False):
            await self._locks.release()
            raise StoreBusy(
                f"The database {self.name} is in use by a server, and this needs it alone. "
                "Stop the servers, or use another `database`."
            )
        self._writer = Writer(PostgresSession(self._server))

    async def close(self) -> None:
        writer, self._writer = self._writer, None
        try:
            if writer:
                await asyncio.shield(asyncio.to_thread(writer.stop, TIMEOUT_AT_CLOSE))
        finally:
            await self._locks.release()

    async def shred(self) -> None:
        """PostgreSQL keeps old values until it vacuums, and its log until that is recycled."""

    async def inspect(self) -> Schema:
        schema, _ = await asyncio.to_thread(self._look)
        return schema

    async def back_up(self, target: Path) -> None:
        """As a SQLite file, which `robotlab db copy` brings back."""
        if await self.inspect() == "missing":
            raise self._missing()
        target.touch(0o600)
        backup = SqliteStore(f"sqlite:///{target.name}", target.parent)
        await self.copy_in_its_format(backup)
        await backup.mark_as_backup()

    def _look(self) -> tuple[Schema, bool]:
        """Also whether it is known to be a restored dump that has yet to be marked."""
        self._server.check_sessions_are_private()
        with self._aside(writes=False) as connection:
            self._check_server(connection)
            if is_current(connection, self.name):
                return "current", dumps.is_restored(connection)
            return "outdated" if inspect(connection).get_table_names() else "missing", False

    def _prepare(self) -> None:
        with self._aside(writes=True) as connection:
            if not is_current(connection, self.name):  # Another process may have come first.
                robotlab_migrations.upgrade(connection)
            dumps.mark_if_restored(connection)

    @contextmanager
    def _aside(self, *, writes: bool) -> Iterator[Connection]:
        engine = create_engine(
            "postgresql+psycopg://",
            creator=self._server.connect,
            poolclass=NullPool,
            isolation_level="READ COMMITTED" if writes else "REPEATABLE READ",
        )
        with self._server.explaining(), engine.begin() as connection:
            if writes:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
            yield connection

    def _check_server(self, connection: Connection) -> None:
        version = (connection.dialect.server_version_info or (0,))[0]
        if int(version) < _OLDEST_VERSION:
            raise StoreError(
                f"The database {self.name} is on PostgreSQL {version}, and RobotLab needs "
                f"{_OLDEST_VERSION} or later. Upgrade the server."
            )
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise StoreError(
                f"The database {self.name} has the encoding {encoding}, which can't hold all "
                "that people type. Make one with: createdb --encoding UTF8 --template template0"
            )

    def _missing(self) -> StoreMissing:
        return StoreMissing(
            f"The database {self.name} has no tables yet. `robotlab serve` makes them. "
            "If you expected some, check `database`."
        )
