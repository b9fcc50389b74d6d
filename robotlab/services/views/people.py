"""Who is in the directory, and how it has changed."""

from dataclasses import dataclass
from typing import Literal

from robotlab.store.directory import Directory
from robotlab.store.unit_of_work import UnitOfWork


@dataclass(frozen=True)
class PersonInfo:
    name: str
    #: Someone who is `unlisted` is still in the workspace, and no longer in any synced group.
    status: Literal["listed", "unlisted", "deactivated"]
    full_name: str
    groups: list[str]
    manager: str | None
    timezone: str
    sources: list[str]
    addresses: dict[str, str]
    #: By rung, such as "sms".
    phones: dict[str, str]


def list_people(directory: Directory, audience: str | None) -> list[PersonInfo]:
    known = directory.merged.known
    if audience and audience in directory.groups and not directory.listed(audience):
        audience = f"group:{audience}"
    names = directory.check_audience([audience]) if audience else known
    groups: dict[str, list[str]] = {}
    for group, members in directory.groups.items():
        for name in members:
            groups.setdefault(name, []).append(group)
    return [
        PersonInfo(
            person.name,
            _status(directory, person.name),
            person.full_name,
            groups.get(person.name, []),
            person.manager,
            person.timezone or "UTC",
            person.sources,
            person.addresses,
            person.phones,
        )
        for person in (known[name] for name in sorted(names, key=str.casefold) if name in known)
    ]


def directory_changes(uow: UnitOfWork, limit: int) -> list[tuple[float, str, str]]:
    """The time, the source and the change, oldest first."""
    events = uow.tx.latest_audit_of("directory", limit)
    return [(event.at, event.via or "config", event.detail) for event in reversed(events)]


def _status(directory: Directory, name: str) -> Literal["listed", "unlisted", "deactivated"]:
    if directory.is_deactivated(name):
        return "deactivated"
    return "listed" if directory.is_listed(name) else "unlisted"
