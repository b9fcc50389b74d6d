"""Gives each record of one pass its path: a name and an occurrence, never an order of completion.

Branches that run side by side, as under `asyncio.gather`, are created in a fixed order but go on
in any order. So each counts its occurrences apart, under an id made from its place among the
asyncio tasks that its parent created. That id only tells apart records of the same name: where
the places have shifted, a record that nobody else claims is found by its name alone.
"""

import asyncio
import contextvars
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from robotlab.runtime import paths

# Their tasks come and go between passes, or name their records apart by themselves.
_NO_BRANCHES = ("robotlab.runtime.", "robotlab.robots.", "robotlab.network.scheduler")


@dataclass
class _Branch:
    numbering: "Numbering"
    #: Empty for the step's own task.
    id: str = ""
    created: Counter[str] = field(default_factory=Counter)

    def child(self, module: str) -> "_Branch":
        # Counted by package, so that a task which an HTTP client may start shifts no other.
        package = module.partition(".")[0]
        self.created[package] += 1
        place = f"{self.id} {package} {self.created[package]}"
        return _Branch(self.numbering, hashlib.sha256(place.encode()).hexdigest()[:12])


_branch: contextvars.ContextVar[_Branch | None] = contextvars.ContextVar("branch", default=None)


class _TaskFactory:
    def __init__(self, wrapped: Any) -> None:
        self._wrapped = wrapped

    def __call__(self, loop: asyncio.AbstractEventLoop, coro: Any, **options: Any) -> Any:
        context = options.get("context")
        parent = _branch.get() if context is None else context.get(_branch)
        frame = getattr(coro, "cr_frame", None) if parent else None
        module = frame.f_globals.get("__name__", "") if frame else ""
        if parent and not module.startswith(_NO_BRANCHES):
            options["context"] = contextvars.copy_context() if context is None else context.copy()
            options["context"].run(_branch.set, parent.child(module))
        if self._wrapped:
            return self._wrapped(loop, coro, **options)
        return asyncio.Task(coro, loop=loop, **options)


def watch_for_branches() -> None:
    """Have the running loop tell us of new tasks. Those outside a run are left as they are."""
    loop = asyncio.get_running_loop()
    if not isinstance(loop.get_task_factory(), _TaskFactory):
        loop.set_task_factory(_TaskFactory(loop.get_task_factory()))


class Numbering:
    def __init__(self, path: str, recorded: Iterable[str]) -> None:
        """`recorded` has the paths that earlier passes left directly under `path`."""
        self._path = path
        self._taken: Counter[tuple[str, str]] = Counter()
        self._used: set[str] = set()
        #: By key, the records that this pass has not reached, each with its branch.
        self._unclaimed: dict[str, dict[str, str]] = defaultdict(dict)
        for old in recorded:
            key, branch = paths.split(old)
            self._unclaimed[key][old] = branch

    def begin(self) -> None:
        """The current asyncio task is the step's own."""
        _branch.set(_Branch(self))

    def is_in_doubt(self, key: str) -> bool:
        """Whether this branch has no such record, while another branch has one left over."""
        return bool(self._unclaimed[key]) and self.upcoming(key) not in self._unclaimed[key]

    def take(self, key: str, *, adopt: bool = False) -> str:
        """`adopt` a left-over record only once every other branch has had the time to claim it."""
        branch = self._branch()
        if adopt and self.is_in_doubt(key):
            path, earlier_id = next(iter(self._unclaimed[key].items()))
            if branch.id and earlier_id:
                branch.id = earlier_id
        else:
            path = self.upcoming(key)
            self._taken[key, branch.id] += 1
        self._unclaimed[key].pop(path, None)
        self._used.add(path)
        return path

    def give_back(self, key: str) -> str:
        """The path last taken for this key, which the next `take` gives again."""
        path = self._path_of(key, self._branch().id, self._taken[key, self._branch().id])
        self._taken[key, self._branch().id] -= 1
        self._used.remove(path)
        return path

    def upcoming(self, key: str) -> str:
        branch = self._branch().id
        while (path := self._path_of(key, branch, self._taken[key, branch] + 1)) in self._used:
            self._taken[key, branch] += 1  # it was adopted
        return path

    def latest(self, key: str) -> str | None:
        """Of those taken outside any branch."""
        return self._path_of(key, "", self._taken[key, ""]) if self._taken[key, ""] else None

    def _branch(self) -> _Branch:
        branch = _branch.get()
        return branch if branch and branch.numbering is self else _Branch(self)

    def _path_of(self, key: str, branch: str, occurrence: int) -> str:
        return paths.join(self._path, key, branch, occurrence)
