"""What the platform needs from a database. A store keeps rows and decides nothing."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from robotlab.config import Config, plugins
from robotlab.errors import ConfigError, StoreError
from robotlab.questions.model import QuestionState
from robotlab.store import records
from robotlab.store.coordinator import Coordinator
from robotlab.store.transaction import Transaction

T = TypeVar("T")
#: A kind of row that has an `id`, and one such id.
RowId = tuple[type, str]
Schema = Literal["missing", "outdated", "current"]
#: The key of the document that only a backup has. Its value is the time when that was made.
BACKUP_MARK = ("platform", "backup")

#: Every kind of row, with the fields that identify one.
KEYS: dict[type, tuple[str, ...]] = {
    records.Run: ("id",),
    records.JournalEntry: ("run", "path"),
    QuestionState: ("id",),
    records.QuestionPage: ("question", "id"),
    records.Recipient: ("question", "person"),
    records.Climb: ("question", "person"),
    records.StoredRing: ("id",),
    records.Thread: ("id",),
    records.Delivery: ("id",),
    records.FileChunk: ("digest", "start"),
    records.FileOwner: ("owner", "digest"),
    records.InboxItem: ("id",),
    records.Timer: ("kind", "subject", "path"),
    records.Gap: ("connector",),
    records.SyncedAccount: ("source", "address"),
    records.SyncedGroup: ("source", "name"),
    records.Leader: ("role",),
    records.StoredPresence: ("person",),
    records.Broadcast: ("id",),
    records.Claim: ("key",),
    records.StoredAction: ("id",),
    records.Document: ("owner", "key"),
    records.ConsoleToken: ("kind", "hash"),
    records.RateLimit: ("person",),
    records.ModelUsage: ("day", "command", "model"),
    records.AuditEvent: ("id",),
}


class StoreBusy(StoreError):
    """Another process leads on this database."""


class StoreMissing(StoreError):
    """There is no database yet, and the caller did not want one made."""


class Store(Protocol):
    """Registered under the entry point group `robotlab.stores`, by its URL's scheme."""

    coordinator: Coordinator

    def __init__(self, url: str, base: Path) -> None:
        """A relative path in `url` is taken from `base`."""

    async def open(self, *, exclusive: bool, wait: bool = True, create: bool = True) -> None:
        """Connect, and bring the schema up to date if nobody else is using it.

        `exclusive` takes the right to lead until `close`, or raises `StoreBusy`.
        A command may hold that right for a moment, so it is waited for briefly, if `wait`.
        Without `create`, a database that does not exist raises `StoreMissing`.
        """

    async def close(self) -> None: ...

    async def inspect(self) -> Schema:
        """Look the database over without changing it. It need not be open.

        Raises `StoreError` if it is damaged, newer than this version, or could not be opened.
        """

    async def back_up(self, target: Path) -> None:
        """Write a consistent copy, with `BACKUP_MARK`. It need not be open, or up to date."""

    async def copy_to(self, target: "Store") -> int:
        """Copy every row into an unused database, all or none. Both are open. Returns the count."""

    def transact(
        self, work: Callable[[Transaction], T], about: Sequence[RowId] = ()
    ) -> Awaitable[T]:
        """Run `work` atomically, as if alone, and return once it is on disk.

        It runs in another thread, perhaps more than once, so it must change nothing else.
        Calls run in the order they were made, and finish even if their caller is cancelled.
        Raises what `work` raised, or `StoreError`; then nothing was stored.
        `about` changes no result. It lets a store fetch those rows, and theirs, ahead of the work.
        """

    def read(self, work: Callable[[Transaction], T], about: Sequence[RowId] = ()) -> Awaitable[T]:
        """Like `transact`, for work that only reads."""

    async def shred(self) -> None:
        """Make sure that overwritten values are gone from the database's own log files too."""


def open_store(config: Config) -> Store:
    """The store for the configured database. The caller opens it."""
    scheme = config.database.partition("://")[0].lower().partition("+")[0]
    try:
        store: Store = plugins.store_class(scheme)(config.database, config.base)
    except ConfigError as error:
        problem = str(error).removeprefix("database: ")
        raise ConfigError(f"{config.source}: database: {problem}") from error
    return store
