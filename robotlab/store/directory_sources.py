"""What the configuration and the synced services say, merged into one list of people."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from robotlab.config import Config
from robotlab.config.ladders import Rung
from robotlab.store.records import Document, SyncedAccount, SyncedGroup
from robotlab.store.transaction import Transaction

#: The connector to which an account's mail address belongs.
EMAIL = "email"
OWNER = "directory"


@dataclass
class SyncState:
    #: When the last whole read began.
    read_at: float | None = None
    #: How many events have come, and how many had when that read began.
    events: int = 0
    events_read: int = 0
    #: Lately told by events: the time, the group's id (None for a deactivation) and the address.
    removals: list[tuple[float, str | None, str]] = field(default_factory=list)
    #: What the admins have been told is wrong.
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, tx: Transaction, source: str) -> "SyncState":
        stored = tx.get(Document, OWNER, f"source {source}")
        return cls(**stored.value) if stored else cls()

    def save(self, tx: Transaction, source: str) -> None:
        tx.put(Document(owner=OWNER, key=f"source {source}", value=asdict(self)))


@dataclass(frozen=True)
class Source:
    """All that is stored of one service."""

    accounts: Mapping[str, SyncedAccount] = field(default_factory=dict)
    groups: Mapping[str, SyncedGroup] = field(default_factory=dict)


def read(tx: Transaction, config: Config) -> dict[str, Source]:
    """Those of the configured sources that have ever been read."""
    accounts, groups = tx.all_of(SyncedAccount), tx.all_of(SyncedGroup)
    # Copies, because the transaction's own rows may be changed after this.
    return {
        source: Source(
            {a.address: SyncedAccount(**asdict(a)) for a in accounts if a.source == source},
            {g.name: SyncedGroup(**asdict(g)) for g in groups if g.source == source},
        )
        for source in config.directory
        if SyncState.of(tx, source).read_at is not None
    }


def recorded(tx: Transaction) -> dict[str, Any]:
    """The [people] and [groups] of the last server to start, and the entries that have gone."""
    stored = tx.get(Document, OWNER, "config")
    return stored.value if stored else {"people": {}, "groups": {}, "former": {}}


@dataclass
class Person:
    name: str
    full_name: str = ""
    timezone: str | None = None
    quiet_hours: str | None = None
    stand_in: str | None = None
    manager: str | None = None
    #: By connector, best first.
    addresses: dict[str, str] = field(default_factory=dict)
    #: By rung.
    phones: dict[str, str] = field(default_factory=dict)
    ladder: tuple[Rung, ...] | None = None
    #: "config", and the services that have an account of theirs.
    sources: list[str] = field(default_factory=list)


class Merged:
    """It never changes once it is built."""

    def __init__(self, config: Config, sources: Mapping[str, Source]) -> None:
        self._config = config
        self.sources = sources
        #: Everyone who has a name, with those who are in no group any more or are deactivated.
        self.known: dict[str, Person] = {}
        self.by_address: dict[tuple[str, str], str] = {}
        #: By rung and address. It is apart from `by_address`, since a phone gives no rights.
        self.by_phone: dict[tuple[str, str], str] = {}
        self.deactivated: set[str] = set()
        #: Each synced group's members, with the version of the directory in which they joined.
        self.joined: dict[str, dict[str, int]] = {}
        for name in config.people:
            self._add_configured(name)
        self._configured = dict(self.by_address)
        self._configured_names = {name.casefold(): name for name in config.people}
        for source, stored in sources.items():
            self._add_accounts(source, stored)
        for source in config.directory:
            self._add_groups(source, sources.get(source, Source()))
        self.by_folded_name = {name.casefold(): name for name in self.known}
        #: Votes, requests and rotations may still have someone's earlier name.
        self.former_names: dict[str, list[str]] = {}
        for stored in sources.values():
            for account in stored.accounts.values():
                self._add_former_names(account)
        #: The version in which each listed person became so.
        self.listed_since = {name: 0 for name in config.people if name not in self.deactivated}
        for members in self.joined.values():
            for name, version in members.items():
                self.listed_since[name] = min(version, self.listed_since.get(name, version))
        self.people = {name: self.known[name] for name in self.listed_since}
        self.groups = {
            group: [name for name in map(self.spelt, members) if name not in self.deactivated]
            for group, members in config.groups.items()
        } | {group: sorted(members) for group, members in self.joined.items()}
        #: With nothing to match them by, these may also be here under another service's name.
        self.unlinked = {
            name
            for name, person in self.known.items()
            if len(config.directory) > 1
            and name not in config.people
            and EMAIL not in person.addresses
        }

    def spelt(self, name: str) -> str:
        return self.by_folded_name.get(name.casefold(), name)

    def addresses_on(self, source: str) -> list[str]:
        """Of the stored accounts that are not deactivated."""
        accounts = self.sources.get(source, Source()).accounts.values()
        return [account.address for account in accounts if account.status != "deactivated"]

    def owner_of(self, account: SyncedAccount) -> str | None:
        """None if [people] has given its name to someone else. A name alone links nobody."""
        if owner := self._configured.get((account.source, account.address)):
            return owner
        namesake = self._configured_names.get(account.person.casefold())
        if namesake:
            theirs = self._config.people[namesake].identities
            if not theirs or any((EMAIL, e) in theirs for e in (account.email, account.linked_by)):
                return namesake
        if account.status != "deactivated" and (owner := self.configured_at(account.email)):
            return owner
        return None if namesake else account.person or None

    def configured_at(self, email: str | None) -> str | None:
        return self._configured.get((EMAIL, email or ""))

    def _add_configured(self, name: str) -> None:
        table = self._config.people[name]
        self.known[name] = Person(
            name,
            timezone=table.timezone.key if "timezone" in table.model_fields_set else None,
            quiet_hours=table.quiet_hours,
            stand_in=table.stand_in,
            manager=table.manager,
            addresses=table.addresses,
            phones=table.phones,
            ladder=table.ladder,
            sources=["config"],
        )
        self.by_address |= dict.fromkeys([*table.identities, *table.ids.items()], name)
        self.by_phone |= dict.fromkeys(self.known[name].phones.items(), name)

    def _add_accounts(self, source: str, stored: Source) -> None:
        """Someone is deactivated once all their accounts on any one service are."""
        live, gone = set[str](), set[str]()
        for account in sorted(stored.accounts.values(), key=lambda a: a.status == "deactivated"):
            if (name := self.owner_of(account)) is None:
                continue
            (gone if account.status == "deactivated" else live).add(name)
            person = self.known.setdefault(name, Person(name))
            person.full_name = person.full_name or account.full_name
            person.timezone = person.timezone or account.timezone
            person.sources = list(dict.fromkeys([*person.sources, source]))
            if list(person.addresses) == [EMAIL] and source != EMAIL:
                # The mail address was listed only to say who they are. Chat is still quicker.
                person.addresses = {source: account.address} | person.addresses
            for connector, address in ((source, account.address), (EMAIL, account.email)):
                if address and self.by_address.setdefault((connector, address), name) == name:
                    person.addresses.setdefault(connector, address)
        self.deactivated |= gone - live

    def _add_former_names(self, account: SyncedAccount) -> None:
        if owner := self.owner_of(account):
            for name in filter(None, [*account.former_names, account.person]):
                if (
                    name != owner
                    and self.by_folded_name.setdefault(name.casefold(), owner) == owner
                ):
                    self.former_names.setdefault(owner, []).append(name)

    def _add_groups(self, source: str, stored: Source) -> None:
        settings = self._config.directory[source]
        for group in dict.fromkeys([*settings.named, *stored.groups]):
            if group in self._config.groups or not settings.syncs(group):
                continue
            members = self.joined.setdefault(group, {})
            joined = stored.groups[group].members if group in stored.groups else {}
            for address, version in joined.items():
                name = self.by_address.get((source, address))
                if name and name not in self.deactivated:
                    members[name] = min(version, members.get(name, version))
