"""`robotlab serve`."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from robotlab.cli import logs
from robotlab.cli.running import until_signalled, warm_up_models
from robotlab.durations import format_duration
from robotlab.runtime import plugins, sign_in
from robotlab.runtime.commit import Commit
from robotlab.runtime.config import Config, load_config
from robotlab.runtime.config_server import ApiSettings, ServerSettings
from robotlab.runtime.ledger import log
from robotlab.runtime.platform import Platform
from robotlab.web.site import Site


async def serve(path: Path) -> None:
    config = load_config(path)
    settings = config.table("server", ServerSettings)
    platform = Platform(config, grace=settings.grace)
    tables = [config.table(n, platform.connectors[n].settings_model) for n in config.connectors]
    tables += [config.table("api", ApiSettings), *(bot.settings for bot in platform.bots)]
    logs.start(tables, as_json=settings.log_format == "json")
    platform.ledger.listeners.append(_log_endings)
    site = Site(platform)

    async with AsyncExitStack() as stack:
        with until_signalled():
            await _check_database_is_free(config)
            # The port comes before the platform, so that no task starts only to be stopped.
            url = await stack.enter_async_context(site.listening())
            await stack.enter_async_context(platform)
            await platform.ledger.insist(sign_in.forget_dead)
            log.info(
                "Ready on %s. Connectors: %s. Commands: %s.",
                url,
                ", ".join(_connectors(platform)) or "none",
                " ".join(f"/{command.name}" for command in platform.commands),
            )
            warm_up_models()
            await asyncio.Event().wait()
        log.info(
            "Stopping. Running tasks get %s to finish; a second signal stops at once.",
            format_duration(platform.grace),
        )
    log.info("Stopped.")


def _connectors(platform: Platform) -> list[str]:
    return [
        name if connector.health().state == "ok" else f"{name} (down)"
        for name, connector in platform.supervised.items()
    ]


def _log_endings(commit: Commit) -> None:
    for run in {run.id: run for run in commit.runs if run.finished_at is not None}.values():
        log.info("Run %s of %s ended as %s.", run.id, run.command, run.status)


async def _check_database_is_free(config: Config) -> None:
    """A second server has both the port and the database taken. The database says by whom."""
    store = plugins.open_store(config)
    await store.open(exclusive=True)
    await store.close()
