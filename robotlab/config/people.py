"""The [people] and [groups] of a configuration, and its admins."""

import unicodedata
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from robotlab.config import plugins
from robotlab.config.directory import group_name, syncing, untrusted
from robotlab.config.ladders import CHAT, Rung, read_ladder, rungs_of
from robotlab.config.mistakes import did_you_mean, unknown_key
from robotlab.config.tables import Info, Table, expect, unique
from robotlab.connector.phones import CALL, SMS, phone_number
from robotlab.errors import ConfigError
from robotlab.names import suggest
from robotlab.questions.model import ANYONE
from robotlab.times.quiet_hours import parse_quiet_hours

_A_ZONE = 'a time zone like "Europe/Berlin"'


def _name(name: str, info: Info) -> str:
    info.context.name = name
    if name.casefold() == ANYONE:
        raise ValueError(f'"{ANYONE}" stands for everybody. Choose another name.')
    if not name or not name.isprintable() or " " in name or ":" in name:
        raise ValueError('expected a name with no spaces and no ":", like "ana-lopez".')
    other = info.context.owners.setdefault(("name", str(info.field_name), name.casefold()), name)
    if other != name:
        raise ValueError(f"this differs from {other!r} only by case. Rename one of them.")
    return name


def _as_declared(name: str, known: Collection[str]) -> str:
    """An "ë" is one character or two, by where it was typed, and looks the same."""
    forms = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next((form for form in forms if form in known), name)


def _may_be_synced(name: str, info: Info) -> bool:
    """Whether there is such a person is checked once the service has been read."""
    return bool(info.context.directory and name) and ":" not in name and name.casefold() != ANYONE


def _listed(name: str, info: Info) -> str:
    name = _as_declared(name, info.context.people)
    if name not in info.context.people and not _may_be_synced(name, info):
        raise ValueError(f"{name!r} is not in [people]. {suggest(name, info.context.people)}")
    return name


def _stand_in(name: str, info: Info) -> str:
    if (name := _listed(name, info)) == info.context.name:
        raise ValueError("nobody can stand in for themselves. Name someone else.")
    return name


def _manager(name: str, info: Info) -> str:
    if (name := _listed(name, info)).casefold() == info.context.name.casefold():
        raise ValueError("nobody is their own manager. Name someone else.")
    return name


def _ids(ids: dict[str, str], info: Info) -> dict[str, str]:
    name, folded = info.context.name, {kind: id.strip().casefold() for kind, id in ids.items()}
    for kind, id in folded.items():
        if kind in (*plugins.connector_names(), "group", "manager", "local") or ":" in kind:
            raise ValueError(f"{kind!r} has a meaning of its own. Use another key here.")
        if not id:
            raise ValueError(f"the id for {kind} is empty. Fill it in, or remove it.")
        if (owner := info.context.owners.setdefault((kind, id), name)) != name:
            raise ValueError(f"{owner} has the same id for {kind}. Each person needs their own.")
    return folded


def _group(name: str, info: Info) -> str:
    tables = syncing(group_name(name), info.context.directory)
    for source in (source for source in tables if group_name(name) in tables[source].named):
        raise ValueError(f"[directory.{source}] syncs a group of this name. Remove one of them.")
    return name


def _admin(name: str, info: Info) -> str:
    known = {*info.context.people, *(f"group:{group}" for group in info.context.groups)}
    if (name := _as_declared(name, known)) in known or _may_be_synced(name, info):
        return name
    tables = syncing(group_name(name), info.context.directory) if name.startswith("group:") else {}
    for source in (source for source in tables if not tables[source].trusts(group_name(name))):
        raise ValueError(untrusted(group_name(name), source))
    if not tables:
        raise ValueError(
            f'{name!r} is neither in [people] nor "group:" and one of [groups]. '
            + suggest(name, known)
        )
    return f"group:{group_name(name)}"


def _connector(name: str, info: Info) -> str:
    info.context.connector = name
    if name not in plugins.connector_names():
        raise ValueError(unknown_key(name, [*plugins.connector_names(), *Person.model_fields]))
    with suppress(ConfigError):  # `_address` reports a connector that does not load.
        if (rungs := rungs_of(name)) and name not in rungs:
            raise ValueError(f'{name} uses their number. Give it as phone = "+4915112345678".')
    return name


def _one_or_more(value: Any) -> list[Any]:
    if value == []:
        raise ValueError("the list is empty. Add an address, or remove the line.")
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) is int else item for item in items]


def _address(address: str, info: Info) -> str:
    connector = info.context.connector
    if not address.strip():
        raise ValueError("the address is empty. Fill it in, or remove the line.")
    try:
        address = plugins.connector_class(connector).normalize_address(address.strip())
    except ConfigError as error:
        raise ValueError(error) from None
    return _own(connector, address, info)


def _phone(number: str, info: Info) -> str:
    return _own("phone", phone_number(number), info)


def _own(kind: str, address: str, info: Info) -> str:
    name = info.context.name
    if (owner := info.context.owners.setdefault((kind, address), name)) != name:
        raise ValueError(
            f"{owner} has the same address. Each person needs their own, to count once."
        )
    return address


def _timezone(name: str) -> ZoneInfo:
    with suppress(KeyError, ValueError, OSError):  # Listing every zone is slow, so try without.
        return ZoneInfo(name)
    zones = {zone.casefold(): zone for zone in sorted(available_timezones())}
    wanted = "_".join(name.casefold().split())
    if wanted in zones:
        return ZoneInfo(zones[wanted])
    city = next((zone for folded, zone in zones.items() if folded.endswith(f"/{wanted}")), name)
    raise ValueError(f"expected {_A_ZONE}, not {name!r}.{did_you_mean(city, zones.values())}")


def _quiet_hours(text: str) -> str | None:
    return "{:%H:%M}-{:%H:%M}".format(*parse_quiet_hours(text)) if text else None


_Id = Annotated[str, BeforeValidator(lambda id: str(id) if type(id) is int else id)]
_Connector = Annotated[str, AfterValidator(_connector)]
_Address = Annotated[str, AfterValidator(_address), expect(str, "an address in quotes")]


class Person(Table, extra="allow", frozen=True):
    timezone: Annotated[ZoneInfo, PlainValidator(_timezone), expect(str, _A_ZONE)] = ZoneInfo("UTC")
    #: Always in the form "22:00-07:00".
    quiet_hours: Annotated[
        str | None, PlainValidator(_quiet_hours), expect(str, 'text like "22:00-07:00"')
    ] = None
    stand_in: Annotated[str | None, PlainValidator(_stand_in), expect(str, "one person's name")] = (
        None
    )
    manager: Annotated[str | None, PlainValidator(_manager), expect(str, "one person's name")] = (
        None
    )
    phone: Annotated[
        str | None, PlainValidator(_phone), expect(str, 'a number in quotes, like "+4915112345678"')
    ] = None
    #: None stands for the usual one.
    ladder: Annotated[tuple[Rung, ...] | None, PlainValidator(read_ladder)] = None
    #: Who they are on systems that have no connector, in lower case.
    ids: Annotated[
        dict[str, _Id], AfterValidator(_ids), expect(dict, 'a table like { github = "ana-s" }')
    ] = Field({})
    #: Any other key names an installed connector, which may have no table, and so not run.
    __pydantic_extra__: dict[_Connector, Annotated[list[_Address], BeforeValidator(_one_or_more)]]

    @model_validator(mode="after")
    def _has_what_its_phones_need(self) -> Self:
        for name, listed in self._listed(phones=True):
            if len(listed) > 1:
                raise ValueError(f"{name} has several addresses, and only one is rung. Keep one.")
        for by in (rung.by for rung in self.ladder or () if rung.by not in self.phones):
            # A chat address may come from [directory], so `robotlab check` looks for those.
            key = "phone" if by in (SMS, CALL) else by
            if key == "phone" or (by != CHAT and rungs_of(by)):
                raise ValueError(f"the ladder has {by}. Add their `{key}`, or remove that rung.")
        return self

    @property
    def addresses(self) -> dict[str, str]:
        """Where this person is written to: by connector, in order of preference."""
        return {name: listed[0] for name, listed in self._listed(phones=False)}

    @property
    def phones(self) -> dict[str, str]:
        """Where this person is woken, by rung. Nothing else is ever sent there."""
        number = dict.fromkeys((SMS, CALL), self.phone) if self.phone else {}
        return {name: listed[0] for name, listed in self._listed(phones=True)} | number

    @property
    def identities(self) -> list[tuple[str, str]]:
        """Every connector and address from which this person may write."""
        return [(name, one) for name, listed in self._listed(phones=False) for one in listed]

    def _listed(self, *, phones: bool) -> list[tuple[str, list[str]]]:
        listed = self.__pydantic_extra__.items()
        return [(name, some) for name, some in listed if bool(rungs_of(name)) == phones]


_Name = Annotated[str, AfterValidator(_name)]
_Members = Annotated[
    list[Annotated[str, AfterValidator(_listed)]],
    AfterValidator(unique),
    expect(list, 'a list of names, like ["ana", "ben"]'),
]
People = Annotated[dict[_Name, Person], expect(dict, "tables like [people.ana]")]
Groups = dict[Annotated[_Name, AfterValidator(_group)], _Members]
Admins = Annotated[
    list[Annotated[str, AfterValidator(_admin)]], expect(list, 'a list, like ["ana", "group:sre"]')
]
