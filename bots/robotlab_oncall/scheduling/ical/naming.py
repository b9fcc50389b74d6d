"""Whom an event puts on call, and which of several events wins."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from robotlab import UsageError
from robotlab_oncall.definition import bot

#: For each person whom an event names, whom that may mean.
Match = list[list[str]]

_LEVEL = re.compile(r"\[L(\d{1,4})\] ?", re.IGNORECASE)
_PAGERDUTY = re.compile(r"On Call - (.+?)(?: - .*)?", re.IGNORECASE)
_OPSGENIE = re.compile(r"(.+) \(user\) is on call for schedule\b.*", re.IGNORECASE)
_ON_CALL = r"[(\[]?\bon[ -]?call\b[)\]]?"
_TYPED = re.compile(rf"(?:{_ON_CALL}[ :–—-]*)?(.+?)(?:[ :–—-]+(?:is )?{_ON_CALL})?", re.IGNORECASE)
_AND = re.compile(r"(?:, | )and |[,;&/]| \+ ", re.IGNORECASE)
#: An event with such a word is no shift of its guest's.
_ABSENT = re.compile(
    r"\b(?:cancell?ed|holidays?|vacation|leave|sick|away|off|ooo|pto|out of office)\b",
    re.IGNORECASE,
)


def rank(title: str, priority: int) -> tuple[bool, int]:
    """Grafana marks an override with PRIORITY:1, and a layer with [L1], [L2] and so on."""
    level = _LEVEL.match(title)
    return priority == 1, int(level[1]) if level else 0


def is_certain(match: Match) -> bool:
    return bool(match) and all(len(people) == 1 for people in match)


class Names:
    """A name that people can edit themselves, such as Slack's full name, does not count."""

    def match(self, title: str, guests: Sequence[str], organizer: str) -> Match:
        """The title must be names and no more, since "ana on holiday" is not her shift."""
        title = title[level.end() :] if (level := _LEVEL.match(title)) else title
        found = (pattern.fullmatch(title) for pattern in (_PAGERDUTY, _OPSGENIE, _TYPED))
        text = next((match[1] for match in found if match), "")
        invited = {guest: self._called(guest) for guest in guests}
        # Whoever keeps the calendar is often a guest of every event in it.
        others = [people for guest, people in invited.items() if guest != organizer]
        known = set[str]().union(*others)
        if named := self._called(text):
            return [sorted(named & set[str]().union(*invited.values()) or named | known)]
        if all(several := [self._called(part) for part in _AND.split(text)]):
            return list(map(sorted, several))
        if not others and re.fullmatch(_ON_CALL, title, re.IGNORECASE):
            known = invited.get(organizer, set())
        # The one guest whom we know may be there only to be kept informed.
        if not known or _ABSENT.search(text) or (len(known) == 1 and not all(others)):
            return []
        return [sorted(known)]

    def _called(self, text: str) -> set[str]:
        text = unicodedata.normalize("NFC", text).strip().removeprefix("@")
        if found := _person(f"calendar:{text}"):
            return found
        if with_address := re.fullmatch(r"[^<]*<([^<>]+@[^<>]+)>", text):
            text = with_address[1]
        if ":" in text or not text:
            return set()
        last, _, first = text.partition(",")
        return _person(text) or self._by_spelling.get(_plain(f"{first} {last}"), set())

    @cached_property
    def _by_spelling(self) -> dict[str, set[str]]:
        """So that "Ana Silva" finds ana.silva, and whoever has the address ana.silva@…."""
        found = defaultdict(set)
        for person in bot.people():
            for spelling in filter(None, (person.name, (person.email or "").rpartition("@")[0])):
                found[_plain(spelling)].add(person.name)
        return found


def _plain(name: str) -> str:
    """As an address spells it: with no accents or apostrophes, and one kind of separator."""
    letters = re.sub(r"['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(re.sub(r"[._-]", " ", letters).split())


def _person(name: str) -> set[str]:
    try:
        return {bot.person(name).name}
    except UsageError:
        return set()
