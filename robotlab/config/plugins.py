"""Finds the installed connectors, stores and bots, through their entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, cast

from robotlab.errors import ConfigError, describe
from robotlab.names import suggest

if TYPE_CHECKING:
    from robotlab.connector import Connector


def connector_names() -> list[str]:
    return list(entry_points_in("robotlab.connectors"))


def connector_class(name: str) -> "type[Connector]":
    return cast("type[Connector]", _load("robotlab.connectors", name, "connector"))


def store_class(scheme: str) -> Any:
    return _load("robotlab.stores", scheme, "store")


def installed_bot(name: str) -> Any:
    """None if there is none of this name."""
    return _load("robotlab.bots", name, "bot") if name in entry_points_in("robotlab.bots") else None


@cache
def entry_points_in(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def _load(group: str, name: str, what: str) -> Any:
    installed = entry_points_in(group)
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
