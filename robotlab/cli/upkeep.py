"""`db upgrade`, `db backup`, `db copy`, `db prune` and `audit`."""

import json
import os
import tempfile
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from robotlab.cli.database import open_database
from robotlab.cli.output import remark, show
from robotlab.config import Config, plugins
from robotlab.durations import format_duration, seconds_with_unit
from robotlab.errors import RobotLabError, StoreError, UsageError
from robotlab.services.pruning import Pruning
from robotlab.services.views.audit import audit_trail
from robotlab.services.views.backlog import backlog
from robotlab.store.protocol import StoreMissing, open_store
from robotlab.times.marks import unmarked

_SECONDS_BETWEEN_REPORTS = 1.0
#: Less than this is more likely a slip than a wish: "90" is 90 seconds.
_LEAST_AGE = 86_400


async def upgrade(config: Config) -> None:
    store = open_store(config)
    schema = await store.inspect()
    if schema == "current":
        show("The database is up to date.")
        return
    await store.open(exclusive=False)
    await store.close()
    show("Made a new database." if schema == "missing" else "Upgraded the database.")


async def back_up(config: Config, path: str, *, overwrite: bool) -> None:
    target = Path(path)
    if target.is_dir() or path.endswith("/"):
        target /= f"robotlab-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
    if any(Path(f"{target.resolve()}{end}").exists() for end in ("-lock", "-wal")) or (
        target.name.endswith(("-lock", "-wal", "-shm"))
    ):
        raise UsageError(f"{target} belongs to a database that a server has used. Name a new file.")
    taken = f"{target} exists. Name another file, or pass --overwrite."
    if os.path.lexists(target) and not overwrite:
        raise UsageError(taken)
    try:
        # It gets its name only when it is whole, so a failure spoils no earlier backup.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".robotlab-backup-") as folder:
            draft = Path(folder, "backup")
            draft.touch(0o600)
            await open_store(config).back_up(draft)
            _sync(draft)
            if os.path.lexists(target) and not overwrite:
                raise UsageError(taken)
            draft.replace(target)
        _sync(target.parent)
    except StoreMissing:
        raise
    except StoreError as error:
        cause = getattr(error.__cause__, "orig", error.__cause__) or error  # the driver's own
        first_line = str(cause).partition("\n")[0]
        raise RobotLabError(
            f"No backup was made: {first_line}. Check the space in {target.parent}, "
            "and the database with `robotlab check`."
        ) from None
    except OSError as error:
        raise RobotLabError(
            f"No backup was made: {target.parent} can't be written to ({error.strerror})."
        ) from None
    show(f"Backed up to {target} ({target.stat().st_size:,} bytes).")


async def copy(config: Config, source: str | None, target: str | None) -> None:
    def at(option: str, database: str | None) -> Config:
        if database is None:
            return config
        url = database if "://" in database else f"sqlite:///{database}"
        return config.model_copy(update={"database": url, "base": Path.cwd(), "source": option})

    if source == target:
        raise UsageError(
            "Name the other database, as in: robotlab db copy --to postgresql://HOST/NAME"
        )
    if source is None and target == config.database:
        raise UsageError(
            "`database` already names the one to copy to. Name the old one, as in: "
            "robotlab db copy --from robotlab.db"
        )
    old, new = open_store(at("--from", source)), open_store(at("--to", target))
    async with AsyncExitStack() as stack:
        for store in (old, new):
            # A server on the old one would go on making changes that the copy lacks.
            await store.open(exclusive=True, create=store is new)
            stack.push_async_callback(store.close)
            await store.coordinator.keep_others_out()
        remark("Copying. Until it ends, the new database stays empty.")
        rows = await old.copy_to(new)
        questions = (await new.read(backlog)).open_questions
    show(f"Copied {rows:,} rows. Open questions: {questions:,}.")
    remark(
        "The old database is unchanged: start no server on it again."
        + (" Set `database` to the new one." if target else "")
    )


async def prune(config: Config, older_than: str) -> None:
    if (age := seconds_with_unit(older_than)) < _LEAST_AGE:
        raise UsageError(
            f"--older-than is {format_duration(age)}, and must be a day or more, such as 90d."
        )
    reported_at = time.monotonic()

    def report(kind: str, seen: int, deleted: int) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS:
            reported_at = time.monotonic()
            remark(f"{kind}: looked at {seen:,}, deleted {deleted:,}")

    prunable = {name: plugins.connector_class(name).prunable for name in config.connectors}
    async with open_database(config) as database:
        remark(f"Deleting what ended more than {older_than} ago. Ctrl-C is safe.")
        deleted = await Pruning(database, age, prunable, report).run()
    counts = [f"{kind}: {count:,}" for kind, count in deleted.items() if count]
    show(f"Deleted {', '.join(counts)}." if counts else "There was nothing to delete.")


async def audit(config: Config, since: str | None) -> None:
    after = (_moment(since) if since else 0.0, 0)
    async with open_database(config) as database:
        while True:
            lines, after = await database.read(partial(audit_trail, after=after))
            if not lines:
                return
            show("\n".join(json.dumps(unmarked(line)) for line in lines))


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        pass
    try:
        return time.time() - seconds_with_unit(text.removesuffix(" ago"))
    except UsageError:
        raise UsageError(
            f"--since takes a time such as 2027-01-04T09:00Z or an age such as 7d, not {text!r}."
        ) from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
