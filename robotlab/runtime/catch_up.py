"""Reads the threads of open questions from their services' history, for answers we missed."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from robotlab.clock import Alarm
from robotlab.connector import Connector, Place, TryLater, Undeliverable
from robotlab.errors import describe
from robotlab.people.questions import QuestionState
from robotlab.runtime import copies
from robotlab.runtime.commit import Commit
from robotlab.runtime.inbox import Inbox
from robotlab.runtime.ledger import Ledger, log
from robotlab.runtime.records import Thread
from robotlab.runtime.store import Between

_PAGE = 100
_PAUSE_AFTER_ERROR = 10.0
#: Each thread, with the time from which it matters.
Threads = dict[tuple[str, Place], float]


class CatchUp:
    def __init__(self, ledger: Ledger, connectors: Mapping[str, Connector], inbox: Inbox) -> None:
        self._ledger = ledger
        self._inbox = inbox
        self._connectors = {
            name: connector
            for name, connector in connectors.items()
            if type(connector).history is not Connector.history
        }
        self._sweeps: dict[str, asyncio.Task[None]] = {}
        self._pauses: dict[str, Alarm] = {}
        self._reading: dict[tuple[str, Place], tuple[float, asyncio.Task[float | None]]] = {}

        ledger.listeners.append(self._on_commit)

    def start(self, connector: str) -> None:
        """Go through every open question in the background, nearest deadline first."""
        if connector in self._connectors:
            self._stop_sweep(connector)
            self._sweep_from(connector, {"deadline": Between(0, float("inf"))}, None)

    def stop(self) -> None:
        for name in [*self._sweeps, *self._pauses]:
            self._stop_sweep(name)

    async def read_threads_of(self, question_id: str) -> float | None:
        """Gives None once they are read, or else the seconds after which to try again."""
        if not self._connectors:
            return None
        threads, in_doubt = await self._ledger.insist(
            lambda c: (_threads(c, [question_id]), _has_copy_in_doubt(c, question_id)),
            read_only=True,
        )
        readable = {key: since for key, since in threads.items() if key[0] in self._connectors}
        pauses = await asyncio.gather(*(self._read(*key, at) for key, at in readable.items()))
        pauses.append(_PAUSE_AFTER_ERROR if in_doubt else None)
        return max((pause for pause in pauses if pause is not None), default=None)

    def _on_commit(self, commit: Commit) -> None:
        for question_id in commit.found_questions:
            self._read_until_done(question_id)

    def _read_until_done(self, question_id: str) -> None:
        async def read() -> None:
            if (pause := await self.read_threads_of(question_id)) is not None:
                clock, again = self._ledger.clock, partial(self._read_until_done, question_id)
                self._pauses[question_id] = clock.call_at(clock.now() + pause, again)

        self._stop_sweep(question_id)
        self._ledger.start_job(read())

    def _stop_sweep(self, name: str) -> None:
        for pending in (self._sweeps.pop(name, None), self._pauses.pop(name, None)):
            if pending:
                pending.cancel()

    def _sweep_from(
        self, connector: str, which: dict[str, Any], after: Any, left: Threads | None = None
    ) -> None:
        self._sweeps[connector] = self._ledger.start_job(
            self._sweep(connector, which, after, left or {})
        )

    async def _sweep(
        self, connector: str, which: dict[str, Any], after: Any, left: Threads
    ) -> None:
        def next_page(commit: Commit) -> tuple[list[QuestionState], Threads]:
            order = ("deadline", "id") if which["deadline"] else ("id",)
            page = commit.tx.find(
                QuestionState, status="open", order_by=order, after=after, limit=_PAGE, **which
            )
            return page, _threads(commit, [question.id for question in page])

        while True:
            for key, since in list(left.items()):
                pause = await self._read(*key, since) if key[0] == connector else None
                if pause is not None:
                    resume = partial(self._sweep_from, connector, which, after, left)
                    clock = self._ledger.clock
                    self._pauses[connector] = clock.call_at(clock.now() + pause, resume)
                    return
                del left[key]
            page, left = await self._ledger.insist(next_page, read_only=True)
            if page:
                after = (page[-1].deadline, page[-1].id) if which["deadline"] else (page[-1].id,)
            elif which["deadline"]:
                which, after = {"deadline": None}, None
            else:
                return

    async def _read(self, connector: str, place: Place, since: float) -> float | None:
        """Questions that share a thread share one reading of it."""
        key = (connector, place)
        if key not in self._reading or self._reading[key][0] > since:
            job = self._ledger.start_job(self._read_now(connector, place, since))
            self._reading[key] = (since, job)
            job.add_done_callback(lambda _: self._reading.pop(key, None))
        return await asyncio.shield(self._reading[key][1])

    async def _read_now(self, connector: str, place: Place, since: float) -> float | None:
        try:
            async for message in self._connectors[connector].history(place, since):
                await self._inbox.accept(connector, message, from_history=True)
        except Undeliverable as error:
            log.warning("Cannot read a thread on %s: %s", connector, error)
        except Exception as error:
            log.warning("Could not read a thread on %s yet: %s", connector, describe(error))
            return (
                error.after if isinstance(error, TryLater) and error.after else _PAUSE_AFTER_ERROR
            )
        return None


def _has_copy_in_doubt(commit: Commit, question_id: str) -> bool:
    return any(copy.status == "sending" for copy in copies.of(commit, question_id))


def _threads(commit: Commit, question_ids: list[str]) -> Threads:
    found: Threads = {}
    for copy in (copy for question in question_ids for copy in copies.of(commit, question)):
        thread = commit.require(Thread, copy.thread)
        if thread.channel is None:
            continue
        since = copy.created_at if copy.sent_at is None else copy.sent_at
        # In a direct conversation people also answer outside the thread.
        for ref in dict.fromkeys([thread.ref, None] if thread.direct else [thread.ref]):
            if ref or thread.direct:
                key = (thread.connector, Place(thread.channel, ref, thread.direct))
                found[key] = min(since, found.get(key, since))
    return found
