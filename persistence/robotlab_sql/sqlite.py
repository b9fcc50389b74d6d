"""All that is SQLite's own: the file, its lock, its settings and its errors."""

import asyncio
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

import robotlab_migrations
from robotlab.errors import ConfigError, StoreError
from robotlab.runtime.store import StoreBusy, StoreMissing, Transaction
from robotlab_sql.schema import is_current
from robotlab_sql.statements import Statements
from robotlab_sql.writer import Writer

T = TypeVar("T")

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
    "cache_size = -8000",
)
_BEGIN_WRITING = "BEGIN IMMEDIATE"
_STATEMENTS = Statements(sqlite.dialect(paramstyle="named"), sqlite.insert)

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


class SqliteStore:
    """A `Store` in one file, for the processes of one machine."""

    def __init__(self, url: str, base: Path) -> None:
        self._path = _path_in(url, base)
        self._lock = _Lock(Path(f"{self._path}-lock"))
        self._writer: Writer | None = None

    async def open(self, *, exclusive: bool, wait: bool = True, create: bool = True) -> None:
        if self._writer:
            raise StoreError(f"The database {self._path} is open already.")
        if not create and not os.path.exists(self._path):
            raise StoreMissing(
                f"There is no database {self._path} yet. `robotlab serve` makes it. "
                "If you expected one, check `database`."
            )
        try:
            await self._prepare(exclusive, time.monotonic() + (LOCK_WAIT if wait else 0))
            connection = await asyncio.to_thread(self._connect_for_work)
            self._writer = Writer(
                cast("Any", connection), _STATEMENTS, _BEGIN_WRITING, self._explain
            )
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

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._open_writer().call(work, writes=True)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._open_writer().call(work, writes=False)

    async def shred(self) -> None:
        def empty_the_log() -> None:
            with closing(self._connect("rw")) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        try:
            await asyncio.to_thread(empty_the_log)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _open_writer(self) -> Writer:
        if not self._writer:
            raise StoreError(f"The database {self._path} is not open.")
        return self._writer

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
        if not self._path.parent.is_dir():
            raise StoreError(
                f"The database {self._path} can't be made: there is no folder "
                f"{self._path.parent}. Create it, or change `database`."
            )
        if self._path.is_dir():
            raise StoreError(f"The database {self._path} is a folder. Set `database` to a file.")
        # An existing file is not opened here: closing it would drop SQLite's locks on it.
        with suppress(FileExistsError):
            self._path.touch(0o600, exist_ok=False)
        # SQLite would open it for reading, and only fail at the first write.
        if not os.access(self._path, os.W_OK, effective_ids=True):
            raise PermissionError("it is read-only")
        size = self._path.stat().st_size
        # SQLite takes a file of one byte for an empty one, and would overwrite it.
        if size == 1:
            raise StoreError(
                f"The database {self._path} can't be used: file is not a database. "
                + _REMEDIES[sqlite3.SQLITE_NOTADB]
            )
        if size == 0:
            with suppress(PermissionError):  # An empty file that another user made for us.
                self._path.chmod(0o600)

    def _is_current(self) -> bool:
        # A connection that may write folds a leftover log into the file when it closes, and
        # one that may not leaves a new log behind.
        mode = "ro" if Path(f"{self._path}-wal").exists() else "rw"
        with _engine(lambda: self._connect(mode)).connect() as connection:
            connection.exec_driver_sql("BEGIN")
            return is_current(connection, str(self._path))

    def _migrate(self) -> None:
        if self._is_current():
            return
        with _engine(self._connect_for_work).begin() as connection:
            connection.exec_driver_sql(_BEGIN_WRITING)
            robotlab_migrations.upgrade(connection)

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


class _Lock:
    """Held by one process at a time. The system releases it however that process ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self) -> bool:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self._descriptor = descriptor
        _held.add(self)
        os.write(descriptor, f"{os.getpid():<10}\n".encode())
        return True

    def release(self) -> None:
        # The file stays: were it deleted, two processes could each lock a file of that name.
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            self.forget()

    def forget(self) -> None:
        _held.discard(self)
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def holder(self) -> str:
        pid = self._path.read_text(errors="replace").strip()
        return f"process {pid}" if pid.isdigit() else "another process"


_held: set[_Lock] = set()


def _forget_locks() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent's death."""
    for lock in list(_held):
        lock.forget()


os.register_at_fork(after_in_child=_forget_locks)
