"""A service's user groups that a bot sets, each written as "slack:oncall"."""

from collections.abc import Sequence

from robotlab.config import plugins
from robotlab.config.directory import group_name
from robotlab.connector import Connector, Undeliverable
from robotlab.errors import UsageError
from robotlab.store.database import Database
from robotlab.store.unit_of_work import UnitOfWork


def check(database: Database, group: str) -> None:
    connector, name = _split(group)
    if connector in database.config.connectors:
        if plugins.connector_class(connector).set_group is Connector.set_group:
            raise UsageError(f"{group}: the {connector} connector cannot set a group's members.")
    elif connector not in database.connectors.names:
        raise UsageError(f"{group}: there is no [{connector}] table. Add one.")
    if (synced := database.config.directory.get(connector)) and synced.trusts(name):
        raise UsageError(
            f"{group} is among the `approvers` of [directory.{connector}], whose rights a bot must "
            "not hand out. Use another group, or take it out of those."
        )


async def set_group(database: Database, group: str, people: Sequence[str]) -> list[str]:
    connector, name = _split(group)
    if database.connectors.is_switched_off(connector):
        return []

    def look_up(uow: UnitOfWork) -> dict[str, str | None]:
        return {person: uow.directory.address_on(connector, person) for person in people}

    addresses = await database.read(look_up)
    if not (found := list(filter(None, addresses.values()))):
        who = " or ".join(people) or "anyone"
        raise Undeliverable(f"There is no {connector} address for {who}. Add one under [people].")
    await database.connectors.running[connector].set_group(name, found)
    return [person for person, address in addresses.items() if not address]


def _split(group: str) -> tuple[str, str]:
    connector, _, name = group.partition(":")
    if not (connector and group_name(name)):
        raise UsageError(f'Write the group {group!r} with its connector, as in "slack:oncall".')
    return connector, group_name(name)
