"""`robotlab serve` and `robotlab worker`."""

import asyncio
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from robotlab.cli import logs, reloading, tracing
from robotlab.cli.database import check_is_free
from robotlab.cli.running import until_signalled, warm_up_models
from robotlab.config import load_config
from robotlab.config.server import ApiSettings, ServerSettings, WebhookTables
from robotlab.durations import format_duration
from robotlab.errors import ConfigError
from robotlab.platform import Platform
from robotlab.services import sign_in
from robotlab.store.changes import Changes
from robotlab.store.database import Database, log
from robotlab.web.site import Site
from robotlab.workers.live_check import taking_checks


async def serve(path: Path, *, listens: bool, bots: list[str] | None, reload: bool) -> None:
    hangup, read_at = reloading.hangups(), time.time()
    only = _bot_names(bots) if bots else None
    config = load_config(path)
    settings = config.table("server", ServerSettings)
    traces = tracing.from_environment()
    platform = Platform(
        config, grace=settings.grace, listens=listens, only=only, tracer_provider=traces.provider
    )
    if not (listens or platform.database.coordinator.is_shared):
        raise ConfigError(
            f"{config.source}: database: workers share the load only on PostgreSQL. "
            "With SQLite, `robotlab serve` does all the work."
        )
    tables = [config.table(n, platform.connectors[n].settings_model) for n in config.connectors]
    logs.start([tables, _tables(platform.database)], as_json=settings.log_format == "json")
    platform.reloader.parts.append(lambda new: partial(logs.mask, _tables(new)))
    platform.database.subscribers.append(_log_endings)
    site = Site(platform)

    async with AsyncExitStack() as stack:
        stack.enter_context(traces.exporting())
        with until_signalled():
            # A second server would find the port taken first.
            if not platform.database.coordinator.is_shared:
                await check_is_free(config)
            # The port comes before the platform, so that no task starts only to be stopped.
            url = await stack.enter_async_context(site.listening()) if listens else None
            await stack.enter_async_context(platform)
            await stack.enter_async_context(taking_checks(platform.database, platform.connectors))
            await platform.database.commit_with_retry(sign_in.forget_dead)
            log.info(
                "Ready %s%s. Connectors: %s. Commands: %s.",
                f"on {url}" if url else "as a worker",
                f" for {', '.join(only)}" if only else "",
                ", ".join(_connectors(platform)) or "none",
                " ".join(f"/{command.name}" for command in platform.commands),
            )
            warm_up_models()
            follower = reloading.Follower(platform, _log_reload, read_at)
            async with follower.following(files=reload, hangup=hangup):
                await asyncio.Event().wait()
        log.info(
            "Stopping. Running tasks get %s to finish; a second signal stops at once.",
            format_duration(platform.grace),
        )
    log.info("Stopped.")


def _tables(loaded: Database) -> list[object]:
    """Those that may hold secrets, and that a reload replaces."""
    own = [loaded.config.table("api", ApiSettings), loaded.config.table("webhooks", WebhookTables)]
    return [*own, *loaded.registry.settings]


def _log_reload(worked: bool, text: str) -> None:
    (log.info if worked else log.error)("%s", text)


def _bot_names(options: list[str]) -> list[str]:
    names = [name.strip() for option in options for name in option.split(",") if name.strip()]
    if not names:
        raise ConfigError("--bots names no bot. Write it as: --bots oncall,deploy")
    return names


def _connectors(platform: Platform) -> list[str]:
    return [
        name if connector.state == "ok" else f"{name} ({connector.state})"
        for name, connector in platform.supervised.items()
    ]


def _log_endings(changes: Changes) -> None:
    runs = changes.written.runs if changes.written else ()
    for run in {run.id: run for run in runs if run.finished_at is not None}.values():
        log.info("Run %s of %s ended as %s.", run.id, run.command, run.status)
