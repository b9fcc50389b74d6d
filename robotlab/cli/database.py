"""The database, for commands that load no bot and connect to no service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from robotlab.clock import Clock
from robotlab.runtime import plugins
from robotlab.runtime.config import Config
from robotlab.runtime.directory import Roster
from robotlab.runtime.ledger import Ledger
from robotlab.runtime.store import Peers, StoreBusy


async def check_is_free(config: Config) -> None:
    """Raises `StoreBusy`, which says who has the database."""
    store = plugins.open_store(config)
    await store.open(exclusive=True)
    await store.close()


@asynccontextmanager
async def while_alone(peers: Peers | None) -> AsyncIterator[None]:
    """Raises `StoreBusy` when a server joins. It would send nothing for as long as we lead."""

    async def watch(peers: Peers) -> None:
        fewest = peers.others  # One that has just been killed is still counted.
        while peers.others <= fewest:
            fewest = peers.others
            await asyncio.sleep(0.2)
        alone.reschedule(0)

    try:
        async with asyncio.timeout(None) as alone:
            watching = asyncio.create_task(watch(peers)) if peers else None
            try:
                yield
            finally:
                if watching:
                    watching.cancel()
    except TimeoutError:
        if not alone.expired():
            raise
        raise StoreBusy(
            "A server has started on this database, and this needs it alone. Nothing is lost. "
            "Use `robotlab questions` and `robotlab answer` beside servers."
        ) from None


@asynccontextmanager
async def open_ledger(config: Config, *, exclusive: bool = False) -> AsyncIterator[Ledger]:
    """Raises `StoreMissing` rather than make one, and `StoreBusy` rather than wait for its lock."""
    store = plugins.open_store(config)
    await store.open(exclusive=exclusive, wait=not exclusive, create=False)
    try:
        yield Ledger(store, Clock(), Roster(config, config.connectors))
    finally:
        await store.close()
