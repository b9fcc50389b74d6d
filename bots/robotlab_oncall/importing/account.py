"""What has been read so far, in the configuration's own terms, and what has been left out."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from robotlab import seconds
from robotlab_oncall.importing.zones import find_zone
from robotlab_oncall.scheduling.schedules import Schedule
from robotlab_oncall.settings import Policy
from robotlab_oncall.wording import names, one_line

Table = dict[str, Any]

_MAIL = re.compile(r"[\w!#$%&'*+/=?^`{|}~.-]{1,64}@[\w-]+(?:\.[\w-]+)*", re.ASCII)
_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_MOST_RUNGS, _LATEST_RUNG, _MOST_REPEATS = 20, 86_400, 20
#: Seconds for an answer to a ladder's last rung.
_TO_ANSWER = 300
APP = "the mobile app"


class Account:
    def __init__(self, vendor: str, now: datetime) -> None:
        self.vendor, self.now = vendor, now
        #: By kind ("person", "group", "schedule", "policy" or "service"), then by name.
        self.tables: dict[str, dict[str, Any]] = defaultdict(dict)
        #: Each remark, with the things that it is true of.
        self.notes: dict[str, dict[str, None]] = defaultdict(dict)
        #: By schedule, how it compares with the vendor's rendering.
        self.verdicts: dict[str, str] = {}
        self.maintenance: list[Table] = []
        #: If not, people are taken from wherever they are named.
        self.knows_everyone = True
        self._names: dict[tuple[str, str], str] = {}
        self._taken = {("person", "anyone")}
        self._owners: dict[str, str] = {}

    def note(self, subject: str, text: str) -> None:
        self.notes[text][subject] = None

    @contextmanager
    def reading(self, subject: str) -> Iterator[None]:
        """One thing of a shape that we don't know must not cost the rest of the account."""
        try:
            yield
        except ValidationError as error:
            first = error.errors()[0]
            where, why = (
                ".".join(map(str, first["loc"])),
                first["msg"].removeprefix("Value error, "),
            )
            self.note(subject, f"left out: {where}{': ' if where else ''}{why}.")
        except KeyError as error:
            self.note(subject, f"left out: {error} is missing or unknown.")
        except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
            self.note(subject, f"left out: {one_line(str(error), 200)}.")

    def name(self, kind: str, id: Any) -> str | None:
        """Our name for the vendor's id, if that thing has been carried over."""
        return self._names.get((kind, str(id)))

    def add(self, kind: str, id: Any, title: str, table: Any) -> str:
        """A person's name is their title up to the @. Any other is in lower case, with dashes."""
        title = unicodedata.normalize("NFC", title.strip())
        if kind == "person" and "@" in title:
            wanted, allowed = title.rpartition("@")[0], r"\w.+'"
        else:
            wanted, allowed = title.lower().replace(" ", "-"), r"\w."
        stem = wanted
        if not re.fullmatch(rf"\w[{allowed}-]{{0,89}}", stem):
            stem = re.sub(rf"[^{allowed}]+", "-", stem).strip("-.+'")[:90] or kind
        name, number = stem, 1
        while (kind, name.casefold()) in self._taken:
            name, number = f"{stem}-{number + 1}", number + 1
        if name != wanted:
            why = "is taken" if name != stem else "is not a valid one"
            self.note(about(kind, title), f"is called {name} here, since its name {why}.")
        self._taken.add((kind, name.casefold()))
        self._names[kind, str(id)], self.tables[kind][name] = name, table
        return name

    def add_person(self, id: Any, title: str, zone: str | None = None) -> str:
        """`title` is their mail address, if they have one."""
        table: Table = {}
        name, address = self.add("person", id, title, table), title.strip().lower()
        if not _MAIL.fullmatch(address):
            self.note(name, "no usable mail address is known. Add a way to reach them.")
        elif self._is_theirs(name, address):
            table["email"] = address
        if zone and (found := find_zone(zone)):
            table["timezone"] = found.key
        elif zone:
            self.note(name, f"the time zone {zone!r} is unknown, so theirs is UTC.")
        return name

    def add_phones(
        self, name: str, numbers: Sequence[str], rules: Iterable[tuple[int, str, str]]
    ) -> None:
        """A rule is a delay in seconds, a way, and the number that it rings if it rings one."""
        table, rules = self.tables["person"][name], sorted(rules)
        for number in dict.fromkeys([*(number for *_, number in rules if number), *numbers]):
            if not re.fullmatch(r"\+[1-9][0-9]{6,14}", number):
                self.note(name, f"the number {number!r} is left out, as it is not a whole one.")
            elif "phone" in table:
                self.note(name, f"a person has one phone here, so {number} is left out.")
            elif self._is_theirs(name, number):
                table["phone"] = number
        ways = [way for _, way, _ in rules]
        if APP in ways and "phone" in table and not {"sms", "call"} & set(ways):
            self.note(name, f"they are called in place of {APP}, as nothing else would wake them.")
            rules = [(after, "call" if way == APP else way, n) for after, way, n in rules]
        ladder: list[list[str]] = []
        for after, way, _ in rules:
            key = {"email": "email", "sms": "phone", "call": "phone"}.get(way)
            rung = [duration(after), way]
            if key is None:
                self.note(name, f"notifications by {way} are left out. See docs/guides/phones.md.")
            elif key not in table or after > _LATEST_RUNG or len(ladder) == _MOST_RUNGS:
                self.note(name, f"the rule for {way} after {rung[0]} is left out.")
            elif rung not in ladder:
                ladder.append(rung)
        if ladder:
            table["ladder"] = ladder

    def person(self, user: Table, subject: str, otherwise: str) -> str | None:
        """The name of a user who is referred to. If there is none, `otherwise` is noted."""
        if name := self.name("person", user.get("id")):
            return name
        title = title_of(user)
        if name := self._owners.get(title.lower()):
            return name
        if not self.knows_everyone and "id" in user and "deleted_at" not in user:
            return self.add_person(user["id"], title)
        self.note(subject, f"{title!r} is not an active user of the account, so {otherwise}.")
        return None

    def label(self, user: Table) -> str:
        """For whoever the vendor has on call, carried over or not."""
        name = self.name("person", user.get("id")) or self._owners.get(title_of(user).lower())
        return name or about(user.get("type", "user").removesuffix("_reference"), title_of(user))

    def add_group(self, id: Any, title: str, users: Iterable[Table]) -> list[str]:
        found = (self.person(user, about("team", title), "is left out") for user in users)
        members = list(dict.fromkeys(filter(None, found)))
        if members:
            self.add("group", id, title, members)
        else:
            self.note(about("team", title), "left out, since nobody is known to be in it.")
        return members

    def audience(self, kind: str, target: Table, subject: str) -> list[str]:
        """A policy's target, or nothing if that has not been carried over."""
        if kind == "user":
            name = self.person(target, subject, "is not paged")
            return [name] if name else []
        ours, prefix = {"schedule": ("schedule", "oncall"), "team": ("group", "group")}.get(
            kind, ("", "")
        )
        if name := self.name(ours, target.get("id")):
            return [f"{prefix}:{name}"]
        self.note(subject, f"{about(kind, title_of(target))} is not in this file, so is not paged.")
        return []

    def add_policy(self, id: Any, title: str, table: Table) -> str:
        if not table["steps"]:
            raise ValueError("nobody is left in its steps")
        if table.get("repeat", 0) > _MOST_REPEATS:
            self.note(about("policy", title), f"it repeats only {_MOST_REPEATS} times here.")
            table["repeat"] = _MOST_REPEATS
        table = {key: value for key, value in table.items() if value}
        self._outlast_ladders(about("policy", title), table)
        return self.add("policy", id, title, table)

    def members(self, audience: str) -> list[str]:
        """Everyone whom it may ever page."""
        kind, _, name = audience.partition(":")
        if kind == "oncall":
            schedule = Schedule.model_validate(self.tables["schedule"][name])
            return [*schedule.members, *(one.person for one in schedule.overrides if one.person)]
        return list(self.tables["group"][name]) if name else [audience]

    def _outlast_ladders(self, subject: str, table: Table) -> None:
        """There, a person is rung on after the last step. Here, the end of a policy stops that."""
        policy = Policy.model_validate(table)
        left = sum(step.wait for step in policy.steps) * (1 + policy.repeat)
        #: By person, the seconds from the policy's end to their last rung.
        late: dict[str, float] = {}
        for step in policy.steps:
            for name in (name for audience in step.to for name in self.members(audience)):
                ladder = self.tables["person"][name].get("ladder")
                if ladder and (over := seconds(ladder[-1][0]) - left) >= 0:
                    late.setdefault(name, over)
            left -= step.wait
        if late and policy.repeat:
            self.note(subject, f"it ends before the last rung of {names(list(late))}.")
        elif late:
            wait = policy.steps[-1].wait + max(late.values()) + _TO_ANSWER
            table["steps"][-1]["wait"] = duration(int(wait))
            self.note(subject, "its last step waits longer, so that every ladder is climbed.")

    def _is_theirs(self, name: str, address: str) -> bool:
        if (owner := self._owners.setdefault(address, name)) != name:
            self.note(name, f"{address} is left out, since {owner} has it too.")
        return owner == name


def title_of(thing: Table) -> str:
    keys = ("email", "username", "name", "summary", "id")
    return next((str(thing[key]) for key in keys if thing.get(key)), "unnamed")


def about(kind: str, title: str) -> str:
    return f'{kind} "{one_line(title, 100)}"'


def moment(text: str) -> datetime:
    """To the second, in UTC. Some write "never" as the year 9999."""
    written = datetime.fromisoformat(text).replace(microsecond=0)
    if written.tzinfo is None:
        raise ValueError(f"the time {text} has no offset")
    return datetime(8999, 1, 1, tzinfo=UTC) if written.year >= 8999 else written.astimezone(UTC)


def duration(length: int) -> str:
    """Exactly, in the largest unit that fits."""
    unit = next(unit for unit, size in _UNITS.items() if length % size == 0) if length else "m"
    return f"{length // _UNITS[unit]}{unit}"
