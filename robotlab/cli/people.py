"""`robotlab people`."""

import asyncio
from collections.abc import Collection
from contextlib import AsyncExitStack
from typing import Any

from robotlab.cli.database import open_database
from robotlab.cli.output import remark, show_json, show_table
from robotlab.clock import Clock
from robotlab.config import Config, plugins
from robotlab.services.directory import changes, merging
from robotlab.services.views.people import directory_changes, list_people
from robotlab.store.database import Database
from robotlab.store.directory import Directory
from robotlab.store.protocol import StoreMissing, open_store
from robotlab.times.periods import timestamp
from robotlab.workers.directory_sync import READ_TIMEOUT, check_source


async def show_people(config: Config, audience: str | None, *, as_json: bool) -> None:
    async with AsyncExitStack() as stack:
        try:
            database = await stack.enter_async_context(open_database(config))
            former = await database.read(changes.former_people)
        except StoreMissing:
            database, former = Database(open_store(config), Clock(), config, config.connectors), {}
    directory = database.directory
    for source in config.directory:
        if source not in directory.merged.sources:
            remark(f"No server has stored the people of {source} yet, so they are read from there.")
            await preview(config, directory, source, former)
    people = list_people(directory, audience)
    if as_json:
        show_json([vars(person) for person in people])
    elif people:
        heading = ["NAME", "STATUS", "FULL NAME", "GROUPS", "MANAGER", "TIME ZONE", "FROM"]
        rows = [
            [
                *(one.name, one.status, one.full_name, _joined(one.groups), one.manager or ""),
                *(one.timezone, _joined(one.sources)),
                _joined([f"{key}:{to}" for key, to in (one.addresses | one.phones).items()]),
            ]
            for one in people
        ]
        show_table([*heading, "ADDRESSES"], rows)
    else:
        remark("Nobody is in that." if audience else "Nobody is listed. Add [people.NAME] tables.")


async def show_changes(config: Config, limit: int, *, as_json: bool) -> None:
    async with open_database(config) as database:
        found = await database.read(lambda uow: directory_changes(uow, limit))
    rows: list[list[Any]] = [[timestamp(at), source, change] for at, source, change in found]
    if as_json:
        show_json([dict(zip(("at", "source", "change"), row, strict=True)) for row in rows])
    elif rows:
        show_table(["TIME", "FROM", "CHANGE"], rows)
    else:
        remark("Nothing has changed.")


async def preview(
    config: Config, directory: Directory, source: str, former: merging.Former
) -> None:
    """Read a service, and have this process's directory show it. Nothing is stored."""
    kind = plugins.connector_class(source) if source in config.connectors else None
    kind = check_source(config, source, kind)
    connector = kind.from_settings(config.table(source, kind.settings_model))
    listing = await asyncio.wait_for(
        connector.read_directory(directory.merged.addresses_on(source)), READ_TIMEOUT
    )
    found = merging.merge(source, config.directory[source], listing, directory.merged, former, 0)
    directory.preview(source, found)


def _joined(names: Collection[str]) -> str:
    return ",".join(names)
