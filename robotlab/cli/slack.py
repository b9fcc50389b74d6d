"""`robotlab slack manifest`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from robotlab.bot.builtin_commands import slash_commands
from robotlab.bot.installing import build_registry, needs_of
from robotlab.bot.loading import load_bots
from robotlab.cli.bot_commands import stand_in_for_unset_variables
from robotlab.cli.output import show_json
from robotlab.config import Config, load_config, plugins
from robotlab.errors import ConfigError
from robotlab.registry import Registry


def manifest(path: Path, name: str, request_url: str | None) -> None:
    with redirect_stdout(sys.stderr):  # what a bot prints as it is imported is not the manifest
        own = _registry(path, config := load_config(path))
    connector: Any = plugins.connector_class("slack")
    needs = needs_of(own) | config.needs_of("slack")
    options = {"name": name, "request_url": request_url, "needs": needs}
    show_json(connector.manifest(slash_commands(own), **options))


def _registry(path: Path, config: Config) -> Registry:
    """A manifest is wanted before there are any secrets, and perhaps before the bots' settings."""
    bots, unset = load_bots(config), stand_in_for_unset_variables(path)
    try:
        return build_registry(config, bots)
    except ConfigError:
        return Registry([*bots, *(trigger for bot in bots for trigger in bot.triggers.values())])
    finally:
        for name in unset:
            del os.environ[name]
