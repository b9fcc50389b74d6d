from contextlib import AsyncExitStack

import pytest

from robotlab.config import parse_config
from robotlab.store.protocol import open_store
from robotlab.testing import Lab
from robotlab_sql.postgres import coordinator


@pytest.fixture
async def new_store(tmp_path):
    """Makes unopened stores, by default on tmp_path/lab.db, and closes them afterwards."""
    stores = []

    def make(name="lab.db"):
        stores.append(open_store(parse_config({"database": f"sqlite:///{name}"}, tmp_path)))
        return stores[-1]

    yield make
    for store in stores:
        await store.close()


@pytest.fixture
async def store(new_store):
    store = new_store()
    await store.open(exclusive=True)
    return store


@pytest.fixture
async def join(postgres_url, clock, monkeypatch):
    """Starts one more platform. The first leads, and so has the chat."""
    monkeypatch.setattr(coordinator, "SLOW_POLL", 3600)
    monkeypatch.setattr(coordinator, "LONGEST_INTERVAL", 0.05)
    async with AsyncExitStack() as stack:

        async def start(*bots, url=postgres_url, takeover="1h", **team):
            config = {"database": url, "server": {"takeover": takeover}}
            return await stack.enter_async_context(Lab(*bots, config=config, clock=clock, **team))

        yield start
