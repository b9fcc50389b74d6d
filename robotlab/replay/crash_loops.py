"""Finds the run that keeps killing its process, as by using up the memory, and holds it.

Every run that was running is there at the first two deaths, so those show nothing. After them the
runs take turns, and only one that had the process to itself is held for the third.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeGuard

from robotlab.services.recovery import holds
from robotlab.services.recovery.holds import Hold
from robotlab.store.database import Database, log
from robotlab.store.records import Run
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.urgency import Urgency

SUSPECT = 2
#: A busy server always has some new run beside the suspect, so that excuses it only so often.
_MOST_EXCUSED = 6
#: A page goes first, so it is often alone at a death that it did not cause. Held, it wakes nobody.
_DEATHS_OF_A_PAGE = 10
#: Real seconds for which a slow run keeps the next one waiting: longer after each death.
HEAD_STARTS = (3.0, 30.0, 300.0)
#: Real seconds in which the suspects all arrive. On a shared database they come one by one.
ARRIVAL = 1.0
_CULPRIT = Hold(
    "the server has died at least three times while running it, the last time apart from the runs "
    "that were cut off with it. It may use up the memory or crash Python, so mend its code first",
    needs_release=True,
)


def count_crash(uow: UnitOfWork, run: Run) -> None:
    """For a run whose process has died under it. Afterwards it may be held."""
    if run.isolated and (run.urgency != Urgency.PAGE or run.crashes >= _DEATHS_OF_A_PAGE):
        log.error("%s is held: %s.", holds.name_of(run), _CULPRIT.reason)
        holds.hold(uow, run, _CULPRIT)
    elif run.crashes < SUSPECT:
        run.crashes += 1


def is_suspect(run: Run | None) -> TypeGuard[Run]:
    return run is not None and run.crashes >= SUSPECT


def clear(uow: UnitOfWork, run_id: str) -> None:
    """It has got further, so it did not die where it was."""
    run = uow.require(Run, run_id)
    run.crashes, run.isolated = 0, False
    uow.tx.put(run)


class Isolation:
    """Every attempt passes through here. Suspects wait in line, and other runs do not."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._line = asyncio.Lock()
        self._suspects: dict[str, asyncio.Future[None]] = {}
        self._others = self._arriving = 0

    def of(self, run: Run | None) -> AbstractAsyncContextManager[None]:
        return self._of_suspect(run) if is_suspect(run) else self._of_other()

    @asynccontextmanager
    async def _of_suspect(self, run: Run) -> AsyncIterator[None]:
        run_id, crashes = run.id, run.crashes
        # At every other death the last come first, so that a slow one is not always in front.
        if crashes % 2 and run.urgency != Urgency.PAGE:
            self._arriving += 1
            try:
                await asyncio.sleep(ARRIVAL / self._arriving)
            finally:
                self._arriving -= 1
        async with self._line:
            if self._suspects:
                head_start = HEAD_STARTS[min(crashes - SUSPECT, len(HEAD_STARTS) - 1)]
                await asyncio.wait(self._suspects.values(), timeout=head_start)
            self._suspects[run_id] = asyncio.get_running_loop().create_future()
        try:
            await self._note_who_is_alone(beginning=run_id)
            yield
        finally:
            self._suspects.pop(run_id).set_result(None)
        await self._note_who_is_alone()

    @asynccontextmanager
    async def _of_other(self) -> AsyncIterator[None]:
        self._others += 1
        try:
            await self._note_who_is_alone()
            yield
        finally:
            self._others -= 1
        await self._note_who_is_alone()

    async def _note_who_is_alone(self, beginning: str | None = None) -> None:
        suspects, has_company = list(self._suspects), self._others > 0

        def note(uow: UnitOfWork) -> None:
            for run in filter(None, (uow.tx.get(Run, one) for one in suspects)):
                if run.status != "running" or not self._database.coordinator.owns(run):
                    continue
                run.crashes += run.id == beginning
                is_excused = len(suspects) > 1 or (has_company and run.crashes < _MOST_EXCUSED)
                run.isolated = run.crashes > SUSPECT and not is_excused
                uow.tx.put(run)

        if suspects:
            await self._database.commit_with_retry(note)
