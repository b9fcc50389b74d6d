"""Finds the installed connectors and stores, through their entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, cast

from robotlab.errors import ConfigError, describe
from robotlab.names import suggest

if TYPE_CHECKING:
    from robotlab.connector import Connector
    from robotlab.runtime.config import Config
    from robotlab.runtime.store import Store


def connector_names() -> list[str]:
    return list(_installed("robotlab.connectors"))


def connector_class(name: str) -> "type[Connector]":
    return cast("type[Connector]", _load("robotlab.connectors", name, "connector"))


def open_store(config: "Config") -> "Store":
    """The store for the configured database. The caller opens it."""
    scheme = config.database.partition("://")[0].lower().partition("+")[0]
    try:
        return cast(
            "Store", _load("robotlab.stores", scheme, "store")(config.database, config.base)
        )
    except ConfigError as error:
        problem = str(error).removeprefix("database: ")
        raise ConfigError(f"{config.source}: database: {problem}") from error


@cache
def _installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def _load(group: str, name: str, what: str) -> Any:
    installed = _installed(group)
    if name not in installed:
        raise ConfigError(f"No {what} named {name!r} is installed. {suggest(name, installed)}")
    try:
        return installed[name].load()
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(
            f"The {what} {name!r} is installed but doesn't load ({describe(error)}). "
            f"Reinstall the package that provides {installed[name].module}."
        ) from error
