"""Hands outcomes to code that has branches, in a replay as it did the first time.

Records of one name are told apart by the order in which the code reaches them, and with
`asyncio.gather` that depends on which branch was answered first. So outcomes are handed over one
at a time, each once the code has gone as far as it can, and that order is recorded.
"""

import asyncio
import heapq
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from robotlab.runtime import paths
from robotlab.runtime.frames import Frame
from robotlab.runtime.journal import Journal

_arrivals = itertools.count()


class Turns:
    def __init__(self, journal: Journal, frame: Frame, path: str) -> None:
        self._journal, self._frame = journal, frame
        self._marker = f"{path}/{paths.BRANCHES}"
        self._path = path
        self._queue: list[tuple[float, int, str, asyncio.Future[None]]] = []
        self._handing_over: asyncio.Task[None] | None = None
        #: Off for a network, whose tasks have names of their own.
        self.matter = True

    def note_branch(self) -> None:
        """Code without branches, which is most, is spared all this."""
        if self.matter and self._marker not in self._journal.entries:
            self._journal.record(self._marker, "done")

    async def wait_for_turn(self, path: str) -> None:
        if self._marker not in self._journal.entries:
            return
        turn = asyncio.get_running_loop().create_future()
        place = self._journal.entries[path].turn or float("inf")
        heapq.heappush(self._queue, (place, next(_arrivals), path, turn))
        if self._handing_over is None:
            self._handing_over = asyncio.create_task(self._hand_over())
        await turn

    async def until_all_are_handed_over(self) -> None:
        """Return once a replay has got as far as the last pass did."""
        await self._frame.settle()
        while self._handing_over:
            await self._frame.settle()

    @cached_property
    def _new_turns(self) -> Iterator[int]:
        taken = (entry.turn or 0 for entry in self._journal.under(self._path))
        return itertools.count(max(taken, default=0) + 1)

    async def _hand_over(self) -> None:
        while self._queue:
            await self._frame.settle()
            _, _, path, turn = heapq.heappop(self._queue)
            if turn.done():
                continue
            if self._frame.closed:
                turn.cancel()
                continue
            if (entry := self._journal.entries[path]).turn is None:
                self._journal.store(replace(entry, turn=next(self._new_turns)))
            turn.set_result(None)
            self._frame.stir()
        self._handing_over = None
