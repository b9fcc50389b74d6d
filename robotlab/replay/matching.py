"""Finds the record that a call means, among those of one step.

A record's path holds its name and its occurrence. Its `arguments` hold the rest:

    digest, shown   what the call was made with: see `fingerprints.py`
    objects         what the live objects among them were called, to tell equal calls apart
    branch          which of the step's asyncio tasks made it, for the same purpose
    function        for `ctx.once`, to know the call under another name
    rank            of its branch, if only a secret tells that from others: see `branches.py`
    text, in_sight, replaces   for a question: see `asked.py`
    released        the operator's word on a call that found this record with other arguments

A record with no `arguments` is matched by its occurrence alone.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

from robotlab.replay.journal import Journal
from robotlab.replay.replay_order import ReplayOrder
from robotlab.store import paths
from robotlab.store.records import JournalEntry

Arguments = dict[str, Any]


class Mismatch(Exception):
    """The call finds only records that were made with other arguments, such as `entry`."""

    def __init__(self, entry: JournalEntry) -> None:
        self.entry = entry


class Matcher:
    def __init__(self, journal: Journal, order: ReplayOrder, path: str) -> None:
        self._journal, self._order, self._path = journal, order, path
        #: The paths that this pass has claimed.
        self.claimed: set[str] = set()
        self._latest: dict[str, str] = {}
        self._cursors: dict[str, int] = {}
        self._calls: dict[str, int] = defaultdict(int)
        self._releases_used: set[str] = set()

    def peek(self, key: str) -> str:
        """The path of the first occurrence that has not been claimed."""
        while (path := self._path_of(key, self._cursors.setdefault(key, 1))) in self.claimed:
            self._cursors[key] += 1
        return path

    def latest(self, key: str) -> str | None:
        return self._latest.get(key)

    def take_next(self, key: str) -> str:
        return self._claim(key, self.peek(key))

    def give_back(self, key: str) -> str:
        """Let the next call with this name claim the latest one's record."""
        self.claimed.remove(path := self._latest[key])
        self._cursors[key] = 1
        return path

    def swap(self, unused: str, path: str) -> None:
        self.claimed.remove(unused)
        self._cursors.clear()
        self._unclaimed[paths.key(path)].pop(path, None)
        self.claimed.add(path)

    def take_for_branch(self, key: str, branch: str, is_live: Callable[[str | None], bool]) -> str:
        """For a value that cannot wait for other branches: any record but a live one's."""
        path = self.peek(key)
        if (entry := self._journal.entries.get(path)) and _branch(entry) not in (None, branch):
            left = self._unclaimed[key].values()
            own = (one.path for one in left if _branch(one) == branch)
            spare = (one.path for one in left if not is_live(_branch(one)))
            path = next(own, None) or next(spare, None) or self._new_path(key)
        return self._claim(key, path, {"branch": branch})

    async def take(self, key: str, arguments: Arguments, *, exact: bool) -> str:
        """Unless the call is `exact`, a record with other arguments will do, as the last resort."""
        self._calls[key] += 1
        same_place = self._path_of(key, self._calls[key])
        entry = self._journal.entries.get(path := self.peek(key))
        if entry and (
            entry.arguments is None or _identity(entry.arguments) == _identity(arguments)
        ):
            return self._claim(key, path)
        if not (left := self._unclaimed[key]):
            return self._claim(key, path, arguments)
        digest = arguments.get("digest")
        if own := self._first_left(key, _identity(arguments)):
            return self._claim(key, own)
        likenesses = _likenesses(arguments)
        is_known = bool(self._first_left(key, likenesses[0]))
        await self._order.wait_for_others(lambda: not left, last=not is_known)
        for likeness in likenesses:
            if alike := self._first_left(key, likeness):
                return self._claim(key, alike)
        entry = self._journal.entries.get(path := self.peek(key))
        # A gap before other records is a call whose failure was forgotten for a retry.
        if not exact or entry is None or entry.arguments is None:
            return self._claim(key, path, arguments)
        return self._claim(key, self._as_released(key, digest, same_place), arguments)

    async def renamed_from(self, arguments: Arguments) -> JournalEntry | None:
        """For a new call: a record of the same call that the code has not come back to."""
        same = self._by_call.get(call_of(arguments), [])

        def left() -> JournalEntry | None:
            while same and same[-1].path in self.claimed:
                same.pop()
            return same[-1] if same else None

        await self._order.wait_for_others(lambda: not left())
        return left()

    def release_for(self, entry: JournalEntry, digest: str) -> dict[str, Any] | None:
        """The operator's word on any record of this one's name, so that a loop needs only one."""
        releases = (
            (one.arguments or {})["released"] for one in self._released[paths.key(entry.path)]
        )
        return next((release for release in releases if release["for"] == digest), None)

    def _as_released(self, key: str, digest: str | None, same_place: str) -> str:
        left = self._unclaimed[key]
        for entry in self._released[key]:
            release = (entry.arguments or {})["released"]
            if release["for"] == digest and entry.path not in self._releases_used:
                self._releases_used.add(entry.path)
                if not release["reuse"]:
                    return self._new_path(key)
                if entry.path in left:
                    return entry.path
        # The arguments may differ in every replay, and then the operator's word still holds.
        releases = {path: (one.arguments or {}).get("released") for path, one in left.items()}
        if reused := next(
            (p for p, release in releases.items() if release and release["reuse"]), ""
        ):
            return reused
        if in_the_way := [path for path, release in releases.items() if not release]:
            raise Mismatch(left[same_place if same_place in in_the_way else in_the_way[0]])
        return self._new_path(key)

    def _claim(self, key: str, path: str, arguments: Arguments | None = None) -> str:
        self.claimed.add(path)
        self._latest[key] = path
        if path not in self._journal.entries:
            self._journal.arguments[path] = arguments
        elif "_unclaimed" in vars(self):
            self._unclaimed[key].pop(path, None)
        return path

    def _first_left(self, key: str, likeness: object) -> str | None:
        alike = self._alike.get((key, likeness), [])
        while alike and alike[-1] not in self._unclaimed[key]:
            alike.pop()
        return alike[-1] if alike else None

    def _new_path(self, key: str) -> str:
        number = self._cursors.get(key, 1)
        while (path := self._path_of(key, number)) in self.claimed or path in self._journal.entries:
            number += 1
        return path

    def _path_of(self, key: str, occurrence: int) -> str:
        return f"{self._path}/{key}" + (f"#{occurrence}" if occurrence > 1 else "")

    @cached_property
    def _unclaimed(self) -> dict[str, dict[str, JournalEntry]]:
        """What earlier passes recorded and this one has yet to claim, by name and in order."""
        found: dict[str, dict[str, JournalEntry]] = defaultdict(dict)
        left = (one for one in self._journal.under(self._path) if one.path not in self.claimed)
        for entry in sorted(left, key=lambda one: paths.occurrence(one.path)):
            found[paths.key(entry.path)][entry.path] = entry
        return found

    @cached_property
    def _alike(self) -> dict[tuple[str, object], list[str]]:
        """Paths by name and by identity or likeness, last first."""
        found: dict[tuple[str, object], list[str]] = defaultdict(list)
        for key, entries in self._unclaimed.items():
            for entry in reversed(entries.values()):
                if entry.arguments is not None:
                    for likeness in (_identity(entry.arguments), *_likenesses(entry.arguments)):
                        found[key, likeness].append(entry.path)
        return found

    @cached_property
    def _by_call(self) -> dict[tuple[object, ...], list[JournalEntry]]:
        """The records that `_unclaimed` began with, whatever their names, last first."""
        found = defaultdict(list)
        for entries in reversed(self._unclaimed.values()):
            for entry in reversed(entries.values()):
                if entry.arguments and "function" in entry.arguments:
                    found[call_of(entry.arguments)].append(entry)
        return found

    @cached_property
    def _released(self) -> dict[str, list[JournalEntry]]:
        found = defaultdict(list)
        for entry in self._journal.under(self._path):
            if entry.arguments and "released" in entry.arguments:
                found[paths.key(entry.path)].append(entry)
        return found


def _identity(arguments: Arguments) -> tuple[object, ...]:
    return arguments.get("digest"), arguments.get("objects"), arguments.get("branch", "")


def call_of(arguments: Arguments) -> tuple[object, ...]:
    return arguments["function"], arguments["digest"], arguments.get("objects")


def _likenesses(arguments: Arguments) -> list[tuple[object, ...]]:
    """What a record with the same arguments may have in common with the call, best first."""
    digest, objects, branch = _identity(arguments)
    return [(digest, objects), (digest, ..., branch), (digest,)]


def _branch(entry: JournalEntry) -> str | None:
    return None if entry.arguments is None else entry.arguments.get("branch", "")
