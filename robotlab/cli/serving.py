"""`robotlab serve`."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from robotlab.cli import logs
from robotlab.cli.running import until_signalled, warm_up_models
from robotlab.durations import format_duration
from robotlab.runtime import plugins
from robotlab.runtime.config import Config, load_config
from robotlab.runtime.ledger import log
from robotlab.runtime.platform import Platform
from robotlab.web import console
from robotlab.web.server import Server


async def serve(path: Path) -> None:
    config = load_config(path)
    platform = Platform(config)
    tables = [config.table(n, platform.connectors[n].settings_model) for n in config.connectors]
    logs.start([*tables, *(bot.settings for bot in platform.bots)])
    server = Server(config.listen, [*platform.routes(), *console.routes(platform)])

    async with AsyncExitStack() as stack:
        with until_signalled():
            await _check_database_is_free(config)
            # The port comes before the platform, so that no task starts only to be stopped.
            await stack.enter_async_context(server)
            await stack.enter_async_context(platform)
            server.ready = True
            log.info(
                "Ready on %s. Connectors: %s. Commands: %s.",
                server.url,
                ", ".join(platform.connectors) or "none",
                " ".join(f"/{command.name}" for command in platform.commands),
            )
            warm_up_models()
            await asyncio.Event().wait()
        server.ready = False
        log.info(
            "Stopping. Running tasks get %s to finish; a second signal stops at once.",
            format_duration(platform.grace),
        )
    log.info("Stopped.")


async def _check_database_is_free(config: Config) -> None:
    """A second server has both the port and the database taken. The database says by whom."""
    store = plugins.open_store(config)
    await store.open(exclusive=True)
    await store.close()
