"""All that is SQLite's own: the file, its lock, its settings and its errors."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

import robotlab_migrations
from robotlab.errors import ConfigError, StoreError
from robotlab.store.coordinator import Coordinator
from robotlab.store.protocol import BACKUP_MARK, RowId, Schema, StoreBusy, StoreMissing
from robotlab_sql.codec import Values
from robotlab_sql.lock import Lock
from robotlab_sql.schema import is_current, new_sqlite_database
from robotlab_sql.session import Prefetched
from robotlab_sql.statements import Statements
from robotlab_sql.store import SqlStore
from robotlab_sql.writer import Writer

#: Seconds to wait for the file's lock, which a command may be holding for a moment.
LOCK_WAIT = 2.0
#: Seconds to wait for another process's write to end.
BUSY_TIMEOUT = 10.0

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # On macOS, a plain fsync stops at the disk's cache.
    "secure_delete = ON",
    # Random ids touch pages all over each index, so fewer, larger checkpoints write much less.
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 33554432",
    "cache_size = -3000",  # In kB. The system's own cache holds the rest.
)

_CHECK_ACCESS = "Check that this user may write to the file and to its folder."
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space on its disk.",
    sqlite3.SQLITE_IOERR: "Check that its disk is working, and is not full or over a quota.",
    sqlite3.SQLITE_BUSY: "Another program is keeping a write open on it. End that, and try again.",
    sqlite3.SQLITE_READONLY: _CHECK_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _CHECK_ACCESS,
    sqlite3.SQLITE_NOTADB: "Set `database` to a RobotLab database, or to a new file.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
}


class SqliteStore(SqlStore):
    """A `Store` in one file, for the processes of one machine."""

    def __init__(self, url: str, base: Path) -> None:
        self._path = _path_in(url, base)
        self._lock = Lock(Path(f"{self._path}-lock"))
        self.name = str(self._path)
        self.coordinator = Coordinator()

    async def open(self, *, exclusive: bool, wait: bool = True, create: bool = True) -> None:
        if self._writer:
            raise StoreError(f"The database {self._path} is open already.")
        if not create:
            self._require_file()
        try:
            await self._prepare(exclusive, time.monotonic() + (LOCK_WAIT if wait else 0))
            connection = await asyncio.to_thread(self._connect_for_work)
            self._writer = Writer(_Session(connection, self._explain))
        except (OSError, sqlite3.Error, DBAPIError) as error:
            raise self._explain(error) from error
        finally:
            if not (exclusive and self._writer):
                self._lock.release()

    async def close(self) -> None:
        def stop(writer: Writer) -> None:
            try:
                writer.stop()
            finally:
                self._lock.release()

        writer, self._writer = self._writer, None
        if writer:
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, stop, writer))

    async def shred(self) -> None:
        await self._execute_aside("PRAGMA wal_checkpoint(TRUNCATE)")

    async def inspect(self) -> Schema:
        try:
            self._check_place()
            if not self._path.exists():
                if not os.access(self._path.parent, os.W_OK, effective_ids=True):
                    raise PermissionError("its folder is read-only")
                return "missing"
            self._check_file()
            current = await asyncio.to_thread(self._is_current)
        except (OSError, sqlite3.Error, DBAPIError) as error:
            raise self._explain(error) from error
        [(verdict,)] = await self._execute_aside("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise StoreError(
                f"The database {self._path} is damaged. {_REMEDIES[sqlite3.SQLITE_CORRUPT]}"
            )
        return "current" if current else "outdated"

    async def back_up(self, target: Path) -> None:
        self._require_file()
        # It reads one snapshot, holds up no writer, and leaves out the space of deleted rows.
        await self._execute_aside("VACUUM INTO ?", str(target.absolute()))
        await SqliteStore(f"sqlite:///{target.name}", target.parent).mark_as_backup()

    async def mark_as_backup(self) -> None:
        """In plain SQL that every format takes, since a backup is never upgraded."""
        await self._execute_aside(
            'REPLACE INTO documents (owner, "key", value, saved_at) VALUES (?, ?, ?3, ?3)',
            *BACKUP_MARK,
            str(time.time()),
        )

    async def _execute_aside(self, sql: str, *parameters: str) -> list[Any]:
        """On a connection of its own, outside any transaction."""

        def execute() -> list[Any]:
            with closing(self._connect("rw")) as connection:
                return connection.execute(sql, parameters).fetchall()

        try:
            return await asyncio.to_thread(execute)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _require_file(self) -> None:
        if not os.path.exists(self._path):
            raise StoreMissing(
                f"There is no database {self._path} yet. `robotlab serve` makes it. "
                "If you expected one, check `database`."
            )

    async def _prepare(self, exclusive: bool, give_up_at: float) -> None:
        """Leave the schema up to date. Only the holder of the lock may change it."""
        self._create_file()
        while True:
            # Looking first leaves no lock file beside a database that is not ours.
            if await asyncio.to_thread(self._is_current) and not exclusive:
                return None
            if self._lock.acquire():
                return await asyncio.to_thread(self._migrate)
            if time.monotonic() >= give_up_at:
                raise self._busy(exclusive)
            await asyncio.sleep(0.05)

    def _create_file(self) -> None:
        self._check_place()
        # An existing file is not opened here: closing it would drop SQLite's locks on it.
        with suppress(FileExistsError):
            self._path.touch(0o600, exist_ok=False)
        self._check_file()
        if self._path.stat().st_size == 0:
            with suppress(PermissionError):  # An empty file that another user made for us.
                self._path.chmod(0o600)

    def _check_place(self) -> None:
        if not self._path.parent.is_dir():
            raise StoreError(
                f"The database {self._path} can't be made: there is no folder "
                f"{self._path.parent}. Create it, or change `database`."
            )
        if self._path.is_dir():
            raise StoreError(f"The database {self._path} is a folder. Set `database` to a file.")

    def _check_file(self) -> None:
        # SQLite would open it for reading, and only fail at the first write.
        if not os.access(self._path, os.W_OK, effective_ids=True):
            raise PermissionError("it is read-only")
        # SQLite takes a file of one byte for an empty one, and would overwrite it.
        if self._path.stat().st_size == 1:
            raise StoreError(
                f"The database {self._path} can't be used: file is not a database. "
                + _REMEDIES[sqlite3.SQLITE_NOTADB]
            )

    def _is_current(self) -> bool:
        if self._is_blank():
            return False
        # A connection that may write folds a leftover log into the file when it closes, and
        # one that may not leaves a new log behind.
        mode = "ro" if Path(f"{self._path}-wal").exists() else "rw"
        with _engine(lambda: self._connect(mode)).connect() as connection:
            connection.exec_driver_sql("BEGIN")
            return is_current(connection, str(self._path))

    def _migrate(self) -> None:
        if self._is_blank():
            with closing(self._connect("rw")) as connection:
                new_sqlite_database().backup(connection)  # in one transaction
        elif not self._is_current():
            with self._aside(writes=True) as connection:
                robotlab_migrations.upgrade(connection)

    def _is_blank(self) -> bool:
        return self._path.stat().st_size == 0

    @contextmanager
    def _aside(self, *, writes: bool) -> Iterator[Connection]:
        try:
            with _engine(self._connect_for_work).begin() as connection:
                connection.exec_driver_sql(_begin(writes))
                yield connection
        except (sqlite3.Error, DBAPIError) as error:
            raise self._explain(error) from error

    def _connect(self, mode: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self._path.as_uri()}?mode={mode}",
            uri=True,
            timeout=BUSY_TIMEOUT,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )

    def _connect_for_work(self) -> sqlite3.Connection:
        connection = self._connect("rw")
        try:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _busy(self, exclusive: bool) -> StoreBusy:
        holder = f"The database {self._path} is in use by {self._lock.holder()}"
        if exclusive:
            return StoreBusy(
                f"{holder}, and only one process at a time may run its tasks. "
                "Stop that one, or give this one another `database`."
            )
        return StoreBusy(
            f"{holder}, and its tables are not up to date. If that process is starting, "
            "try again. If it is an older RobotLab, restart it with this version."
        )

    def _explain(self, error: Exception) -> StoreError:
        cause = error.orig if isinstance(error, DBAPIError) else error
        if isinstance(cause, OSError):
            remedy = _CHECK_ACCESS if isinstance(cause, PermissionError) else ""
        else:
            remedy = _REMEDIES.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF, "")
        return StoreError(f"The database {self._path} can't be used: {cause}. {remedy}".strip())


class _Session:
    statements = Statements(sqlite.dialect(paramstyle="named"), sqlite.insert)

    def __init__(
        self, connection: sqlite3.Connection, explain: Callable[[Exception], StoreError]
    ) -> None:
        self.connection, self._explain = connection, explain
        self._version: Sequence[Any] = ()

    def begin(self, about: Sequence[RowId], *, writes: bool) -> tuple[bool, list[Prefetched]]:
        self.execute(_begin(writes), {})
        before, self._version = self._version, self.execute("PRAGMA data_version", {})
        return before == self._version, []  # Its reads cost no round trip.

    def execute(self, sql: str, parameters: Values) -> Sequence[Any]:
        try:
            return self.connection.execute(sql, parameters).fetchall()
        except Exception as error:
            raise self._explain(error) from error

    def execute_many(self, sql: str, rows: list[Values]) -> None:
        try:
            self.connection.executemany(sql, rows)
        except Exception as error:
            raise self._explain(error) from error

    def commit(self) -> None:
        self.execute("COMMIT", {})

    def roll_back(self) -> None:
        with suppress(sqlite3.Error):
            self.connection.rollback()

    def stop_waiting(self) -> None:
        """Each of its waits is short."""

    def close(self) -> None:
        self.connection.close()


def _begin(writes: bool) -> str:
    return "BEGIN IMMEDIATE" if writes else "BEGIN"


def _engine(connect: Callable[[], sqlite3.Connection]) -> Engine:
    return create_engine("sqlite://", creator=connect, poolclass=NullPool)


def _path_in(url: str, base: Path) -> Path:
    prefix, name = url[:10], url[10:]
    if prefix.lower() != "sqlite:///" or not name.strip() or "?" in name or "\0" in name:
        raise ConfigError(
            'database: expected "sqlite:///robotlab.db" (three slashes) for a relative path, or '
            '"sqlite:////var/lib/robotlab.db" (four) for an absolute one, with no "?" options.'
        )
    if name == ":memory:":
        raise ConfigError(
            "database: one in memory would lose every open question at a restart. "
            'Name a file, as in "sqlite:///robotlab.db".'
        )
    # With links followed, every name for one database leads to the same lock.
    return Path(os.path.realpath(base / os.path.expanduser(name)))
