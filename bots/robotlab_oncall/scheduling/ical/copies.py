"""The last good copy of each calendar. Look-ups read it, and never wait for a download."""

import hashlib
import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from cachetools import LRUCache

from robotlab_oncall.scheduling.ical import naming
from robotlab_oncall.scheduling.ical.timeline import Timeline

#: Small, since each look-up reads it: the copy's `version`, and when it was `read`.
STATE = "calendar/"
_COPY = "calendar copy/"
#: By version. Only the store's thread uses it.
_timelines = LRUCache[str, Timeline](maxsize=256)


class Copy(NamedTuple):
    #: A digest of all that the events were worked out from.
    source: str
    span: tuple[int, int]
    #: Each is a start, an end, and a position in `labels`.
    events: list[tuple[int, int, int]]
    #: Each is a title, the guests, the organizer and a priority.
    labels: list[Any]
    #: For each label.
    people: list[naming.Match]
    #: For each malformed event: until when it may matter, and what is wrong with it.
    left_out: Sequence[tuple[int, str]] = ()

    @classmethod
    def of(cls, source: str, span: tuple[int, int], occurrences: list[Any]) -> "Copy":
        positions: dict[Any, int] = {}
        events = [
            (start, end, positions.setdefault((title, tuple(guests), *rest), len(positions)))
            for start, end, title, guests, *rest in occurrences
        ]
        return cls(source, span, events, list(positions), [])

    def matched(self) -> "Copy":
        """Slow for a calendar of many titles, so not for the store's thread or the loop."""
        names = naming.Names()
        return self._replace(people=[names.match(*label[:3]) for label in self.labels])

    @property
    def end(self) -> int:
        """Of its last event."""
        return max((end for _, end, _ in self.events), default=0)

    def timeline(self) -> Timeline:
        ranks = [naming.rank(title, priority) for title, _, _, priority in self.labels]
        people = [
            [person for (person,) in match] if naming.is_certain(match) else [""]
            for match in self.people
        ]
        entries = ((a, b, ranks[n], person) for a, b, n in self.events for person in people[n])
        return Timeline(entries, self.span)


def load(records: Any, name: str) -> Copy | None:
    stored = records.get(_COPY + name)
    return Copy(*stored) if stored else None


def save(records: Any, name: str, copy: Copy, **more: Any) -> bool:
    """Whether any shift may have changed."""
    state = records.get(STATE + name, {})
    version = hashlib.sha256(json.dumps(copy[1:]).encode()).hexdigest()
    if (version, copy.source) != (state.get("version"), state.get("source")):
        records.put(_COPY + name, list(copy))
    records.put(STATE + name, state | more | {"version": version, "source": copy.source})
    return bool(version != state.get("version"))


def keep_only(records: Any, names: Collection[str]) -> None:
    for key in records.list(STATE):
        if (name := key.removeprefix(STATE)) not in names:
            records.delete(key)
            records.delete(_COPY + name)


def timeline(records: Any, name: str) -> Timeline | None:
    if (version := records.get(STATE + name, {}).get("version")) is None:
        return None
    if version not in _timelines and (copy := load(records, name)):
        _timelines[version] = copy.timeline()
    return _timelines[version]
