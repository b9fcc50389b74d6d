"""People and groups: who is who, and where each can be reached."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from robotlab.config import LOCAL, Config
from robotlab.config.directory import group_name, untrusted
from robotlab.errors import UsageError
from robotlab.ids import new_id
from robotlab.names import suggest
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import ANYONE, QuestionState
from robotlab.questions.presence import Presence, end_of_quiet_hours
from robotlab.questions.routing import open_to_anyone
from robotlab.store import directory_sources
from robotlab.store.bot_records import Records
from robotlab.store.directory_sources import OWNER, Merged, Person, Source
from robotlab.store.records import Document, StoredPresence
from robotlab.store.transaction import Transaction
from robotlab.times.quiet_hours import parse_quiet_hours


@dataclass(frozen=True)
class AudienceSource:
    """A kind of audience that a bot defines, such as "oncall:"."""

    bot: str
    names: Callable[[], Collection[str]]
    members: Callable[[str, datetime, Records], Sequence[str]]


class Directory:
    """Someone who has never been listed goes by "connector:address".

    It is held in memory, so a look-up reads nothing from the store. Only `resolve` and `presence`
    do, and so need the copy that a unit of work has.
    """

    _tx: Transaction

    def __init__(
        self,
        config: Config,
        connectors: Collection[str],
        audiences: Mapping[str, AudienceSource],
    ) -> None:
        self._config = config
        self._connectors = connectors
        self.audiences = audiences
        self.merged = Merged(config, {})
        #: Counts the changes to the synced rows.
        self.version = 0
        #: Tells a version from one of the same number that was rolled back. None until it is read.
        self._stamp: str | None = None
        self._original = self
        self._id_kinds = {kind for person in config.people.values() for kind in person.ids}
        #: The names that the bots gave as they were loaded, before anything was read.
        self.assumed: set[str] = set()

    def within(self, tx: Transaction) -> "Directory":
        """As this transaction sees it, so that no process acts on a right that has ended."""
        original = self._original
        if self._config.directory:
            stored = tx.get(Document, OWNER, "version")
            version, stamp = stored.value if stored else (0, "")
            if stamp != original._stamp:
                original.merged = Merged(self._config, directory_sources.read(tx, self._config))
                original.version, original._stamp = version, stamp
        bound = object.__new__(Directory)  # `copy` takes ten times as long, in every transaction.
        bound.__dict__ = {**vars(original), "_tx": tx}
        return bound

    def after_a_change(self) -> "Directory":
        """Call it once the synced rows have been written."""
        self._tx.put(Document(owner=OWNER, key="version", value=[self.version + 1, new_id("v")]))
        return self.within(self._tx)

    def preview(self, source: str, found: Source) -> None:
        """Show what has not been stored."""
        self.merged = Merged(self._config, {**self.merged.sources, source: found})

    @property
    def people(self) -> Mapping[str, Person]:
        """Those who are listed: in [people] or a synced group, and not deactivated."""
        return self.merged.people

    @property
    def groups(self) -> Mapping[str, list[str]]:
        return self.merged.groups

    @property
    def is_complete(self) -> bool:
        """Until each service has been read once, no name can be called a mistake."""
        return len(self.merged.sources) == len(self._config.directory)

    def is_listed(self, person: str) -> bool:
        return person in self.merged.people

    def is_deactivated(self, person: str) -> bool:
        return person in self.merged.deactivated

    def is_missing(self, person: str) -> bool:
        """Whether a name now stands for nobody."""
        return self.is_deactivated(person) or not (":" in person or person in self.merged.known)

    def is_gone(self, person: str) -> bool:
        """Deactivated, or assumed to be someone and then not found."""
        is_unknown = self.is_complete and person in self.assumed and not self.listed(person)
        return is_unknown or self.is_deactivated(person)

    def name_for(self, connector: str, address: str) -> str:
        listed = self.listed(address) if connector == LOCAL else None
        known = self.merged.by_address
        found = listed or known.get((connector, address))
        if not found and connector in self._id_kinds:
            found = known.get((connector, address.casefold()))
        return found or f"{connector}:{address}"

    def owner_of_phone(self, rungs: Collection[str], address: str) -> str | None:
        owners = (self.merged.by_phone.get((rung, address)) for rung in rungs)
        return next((name for name in owners if name and self.is_listed(name)), None)

    def listed(self, typed: str) -> str | None:
        return self.merged.by_folded_name.get(typed.removeprefix("@").casefold())

    def person(self, typed: str) -> str:
        """Whom someone means by "Ana" or "@ana". A leaver keeps their name."""
        if name := self.listed(typed):
            return name
        if self._is_assumed(name := typed.removeprefix("@").casefold()):
            return name
        where = "[people] or a synced group" if self._config.directory else "[people]"
        raise UsageError(f"Nobody in {where} is called {typed!r}. {suggest(typed, self.people)}")

    def check_audience(self, audience: Sequence[str], *, trusted: bool = False) -> list[str]:
        """Who is in it, less a bot's audiences. Raises `UsageError` for a name that means nobody.

        One that has to be `trusted` gives rights, so people must be unable to add themselves.
        """
        if trusted:
            self.check_is_trusted(audience)
        people: list[str] = []
        for item in audience:
            kind, colon, name = item.partition(":")
            if item == ANYONE:
                continue
            if not colon:
                people.append(self.person(item))
            elif kind == "group":
                people += self._group(name)
            elif source := self.source_of(item):
                if name not in source.names():
                    raise UsageError(f"There is no {item!r}. {suggest(name, source.names())}")
            elif kind == "manager":
                people.append(self._manager_of(name))
            elif kind == LOCAL or kind in self._config.connectors or kind in self._connectors:
                people.append(self.name_for(kind, name))
            elif kind in self._id_kinds:
                if ":" in (found := self.name_for(kind, name)):
                    raise UsageError(f'Nobody in [people] has ids = {{ {kind} = "{name}" }}.')
                people.append(found)
            else:
                raise UsageError(
                    f'{item!r} is not an audience. Give a name, "group:NAME" or "anyone".'
                )
        return list(dict.fromkeys(people))

    def check_is_trusted(self, audience: Sequence[str]) -> None:
        """Raises `UsageError` for a synced group that `approvers` does not name."""
        for group in map(group_name, filter(self._is_synced, audience)):
            if source := self._distrusted_by(group):
                raise UsageError(untrusted(group, source))

    def _group(self, name: str) -> list[str]:
        if name in self._config.groups:
            return self.groups[name]
        synced = group_name(name)
        if synced in self.merged.joined:
            return self.groups[synced]
        if self._sources_of(synced) and self._is_assumed(f"group:{synced}"):
            return []
        lack = "There is no group" if self._config.directory else "[groups] has no"
        raise UsageError(f"{lack} {name!r}. {suggest(name, self.groups)}")

    def _sources_of(self, group: str) -> list[str]:
        return [source for source, table in self._config.directory.items() if table.syncs(group)]

    def _distrusted_by(self, group: str) -> str | None:
        tables = self._config.directory
        return next((one for one in self._sources_of(group) if not tables[one].trusts(group)), None)

    def _manager_of(self, typed: str) -> str:
        name = self.person(self._current_name(typed))
        if (person := self.merged.known.get(name)) and person.manager:
            return self.merged.spelt(person.manager)
        raise UsageError(f"{name} has no manager. Set `manager` under [people.{name}].")

    def _is_assumed(self, name: str) -> bool:
        """What a bot loaded with stays valid, or one wrong name would stop a whole page."""
        if self._stamp is None and not self.is_complete:
            self.assumed.add(name)
        return name in self.assumed or not self.is_complete

    def _current_name(self, person: str) -> str:
        """Someone who went by "connector:address" may have been listed since."""
        connector, colon, address = person.partition(":")
        return self.name_for(connector, address) if colon else person

    def source_of(self, item: str) -> AudienceSource | None:
        kind, colon, _ = item.partition(":")
        return self.audiences.get(kind) if colon else None

    def may_grow(self, item: str) -> bool:
        """Whether `check_audience` may know of fewer people than will be asked."""
        return bool(self.source_of(item)) or (self._is_synced(item) and not self.is_complete)

    def _is_synced(self, item: str) -> bool:
        kind, _, name = item.partition(":")
        is_a_group = kind == "group" and name not in self._config.groups
        return is_a_group and bool(self._sources_of(group_name(name)))

    def is_admin(self, person: str) -> bool:
        return person in self.resolve(self._config.admins, 0)

    def addresses(self, person: str) -> dict[str, str]:
        """Connectors to addresses, best first. Someone with none is reached locally."""
        person = self.merged.spelt(person)
        if self.is_deactivated(person):
            return {}
        if person not in self.merged.known:
            connector, _, address = person.partition(":")
            return {connector: address}
        known = self.all_addresses(person)
        return {key: known[key] for key in known if key in self._connectors} or {LOCAL: person}

    def all_addresses(self, person: str) -> Mapping[str, str]:
        """A listed person's, on the connectors that are not in use too."""
        return known.addresses if (known := self.merged.known.get(person)) else {}

    def address_on(self, connector: str, person: str) -> str | None:
        if connector == LOCAL and person in self.merged.known:
            return person
        return self.addresses(person).get(connector)

    def zone(self, person: str) -> ZoneInfo:
        return self.own_zone(person) or ZoneInfo("UTC")

    def own_zone(self, person: str) -> ZoneInfo | None:
        known = self.merged.known.get(person)
        return ZoneInfo(known.timezone) if known and known.timezone else None

    def resolve(
        self, audience: Sequence[str], now: float, voting_on: QuestionState | None = None
    ) -> list[str]:
        people: list[str] = []
        for item in self._expand(audience, now)[0]:
            with suppress(UsageError):  # they have left since the question was asked
                found = self.check_audience([item])
                if voting_on and self._is_synced(item):
                    found = self._with_a_vote(group_name(item), voting_on)
                people += found
        return [person for person in dict.fromkeys(people) if not self.is_missing(person)]

    def missing_from(self, audience: Sequence[str], now: float) -> list[str]:
        items, names = self._expand(audience, now)
        for item in items:
            try:
                names += filter(self.is_missing, self.check_audience([item]))
            except UsageError:
                names.append(item)
        return list(dict.fromkeys(names))

    def _expand(self, audience: Sequence[str], now: float) -> tuple[list[str], list[str]]:
        """With people in place of a bot's audiences; and what its function gave that is no person.

        A group can't come that way, since nobody has checked that it is trusted.
        """
        items: list[str] = []
        refused: list[str] = []
        for item in audience:
            source, name = self.source_of(item), item.partition(":")[2]
            if not (source and name in source.names()):
                items.append(item)
                continue
            at, records = datetime.fromtimestamp(now, UTC), Records(self._tx, source.bot)
            for one in map(str, source.members(name, at, records)):
                is_many = one == ANYONE or one.startswith("group:") or self.source_of(one)
                (refused if is_many else items).append(one)
        return items, refused

    def _with_a_vote(self, group: str, question: QuestionState) -> list[str]:
        is_gate, merged = kind_of(question).is_gate, self.merged
        if is_gate and self._distrusted_by(group):
            return []
        return [
            person
            for person in merged.groups.get(group, ())
            if merged.joined[group][person] <= question.directory_version
            and not (is_gate and person in merged.unlinked)
        ]

    def is_barred(self, person: str, question: QuestionState) -> bool:
        if self.is_deactivated(person) or person in map(self._current_name, question.excluded):
            return True
        for name in self._former_names(person, question):
            if name in question.excluded or name in question.votes:
                return True
        if question.quorum == 1:
            return False
        if not self.is_listed(person):
            return True
        is_new = self.merged.listed_since[person] > question.directory_version
        is_in_doubt = is_new or person in self.merged.unlinked
        return is_in_doubt and person not in question.people and open_to_anyone(question)

    def _former_names(self, person: str, question: QuestionState) -> list[str]:
        """With those of entries of [people] that had one of this person's addresses."""
        names = self.merged.former_names.get(person, [])
        voters = () if person in question.people else question.votes
        if all(name in self.merged.known for name in (*question.excluded, *voters)):
            return names
        return names + [
            name
            for name, identities in directory_sources.recorded(self._tx)["former"].items()
            if any(self.merged.by_address.get(tuple(one)) == person for one in identities)
        ]

    def presence(self, person: str, now: float) -> Presence:
        stored = self._tx.get(StoredPresence, person) or StoredPresence(person=person)
        listed = self.merged.known.get(person)
        hours = listed.quiet_hours if listed and stored.quiet_hours is None else stored.quiet_hours
        quiet_until = None
        if hours:
            start, end = parse_quiet_hours(hours)
            quiet_until = end_of_quiet_hours(start, end, self.zone(person), now)
        # One who was named for an absence stands in only while it lasts.
        named = stored.stand_in if stored.until is None or now < stored.until else None
        stand_in = named or (listed.stand_in if listed else None)
        stand_in = self.listed(stand_in or "")
        stand_in = stand_in if stand_in and self.is_listed(stand_in) else None
        return Presence(stored.state, stored.until, stand_in, quiet_until)
