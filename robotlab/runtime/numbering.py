"""Gives each record of one pass its path: a name and an occurrence, never an order of completion.

Branches that run side by side, as under `asyncio.gather`, start in a fixed order but go on in any
order. So a branch is known by the first record that it takes, and counts its later ones apart.
"""

import asyncio
from collections import Counter
from contextvars import ContextVar
from typing import Any, NamedTuple

from robotlab.runtime import paths


class _Branch(NamedTuple):
    numbering: "Numbering"
    task: asyncio.Task[Any] | None
    first_record: str | None


_branch: ContextVar[_Branch | None] = ContextVar("branch", default=None)


class Numbering:
    def __init__(self, path: str) -> None:
        self._path = path
        self._taken: Counter[str] = Counter()
        #: Off for a network, whose tasks have names of their own.
        self.has_branches = True

    def begin(self) -> None:
        """The current asyncio task is the step's own."""
        _branch.set(_Branch(self, asyncio.current_task(), None))

    def take(self, name: str, terms: Any = None, *, names_a_branch: bool = True) -> str:
        key = self._key(name, terms)
        self._taken[key] += 1
        path = self._path_of(key, self._taken[key])
        if names_a_branch and self.has_branches:
            branch, task = _branch.get(), asyncio.current_task()
            if not branch or branch.numbering is not self or branch.task is not task:
                _branch.set(_Branch(self, task, path))
        return path

    def give_back(self, name: str) -> str:
        """The path last taken for this name, which the next `take` gives again."""
        self._taken[self._key(name)] -= 1
        return self.upcoming(name)

    def upcoming(self, name: str) -> str:
        key = self._key(name)
        return self._path_of(key, self._taken[key] + 1)

    def latest(self, name: str) -> str | None:
        """Of those taken outside any branch."""
        key = paths.segment(name)
        return self._path_of(key, self._taken[key]) if self._taken[key] else None

    def _key(self, name: str, terms: Any = None) -> str:
        branch = _branch.get()
        if branch and branch.numbering is self and branch.first_record:
            terms = [branch.first_record, terms]
        return paths.segment(name, terms)

    def _path_of(self, key: str, occurrence: int) -> str:
        return f"{self._path}/{key}" + (f"#{occurrence}" if occurrence > 1 else "")
