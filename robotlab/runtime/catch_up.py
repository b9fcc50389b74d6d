"""Reads the threads of open questions from their services' history, for answers we missed."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from robotlab.clock import Alarm
from robotlab.connector import Connector, MessageEvent, Place, TryLater, Undeliverable
from robotlab.errors import describe
from robotlab.people.questions import QuestionState
from robotlab.runtime import copies
from robotlab.runtime.commit import Commit
from robotlab.runtime.inbox import Inbox
from robotlab.runtime.ledger import Ledger, log
from robotlab.runtime.records import Thread
from robotlab.runtime.sharing import Hints
from robotlab.runtime.store import Between

#: How long a question's answers, or its expiry, wait for those of its threads that can't be read.
GRACE = 30.0
#: Real seconds for which a click waits. Services want it acknowledged within three.
_CLICK_PATIENCE = 1.0
_PAUSE_AFTER_ERROR = 10.0
_PAGE = 100

Key = tuple[str, Place]
#: Each thread, with the time from which it matters.
Threads = dict[Key, float]
#: A thread's messages, or else the seconds after which to try again.
Fetched = list[MessageEvent] | float


class _Request(NamedTuple):
    """A call to a service for one thread. It may lack whatever was written after `made_at`."""

    since: float
    made_at: float
    job: asyncio.Task[Fetched]


@dataclass
class _Reading:
    """One question's threads, as far as they have been read."""

    began_at: float
    messages: dict[Key, list[MessageEvent]] = field(default_factory=dict)
    read_at: dict[Key, float] = field(default_factory=dict)
    #: A sweep, a click and the deadline may all be adding to it at once.
    readers: int = 0

    def covers(self, key: Key, up_to: float) -> bool:
        return key in self.read_at and self.read_at[key] >= up_to


class CatchUp:
    def __init__(self, ledger: Ledger, connectors: Mapping[str, Connector], inbox: Inbox) -> None:
        """`connectors` are those that have a history."""
        self._ledger = ledger
        self._inbox = inbox
        self._connectors = connectors
        #: What is going on, or will be tried again, for a connector's sweep or for one question.
        self._pending: dict[str, asyncio.Task[None] | Alarm] = {}
        self._readings: dict[str, _Reading] = {}
        self._requests: dict[Key, _Request] = {}
        self._gap_ended_at = dict.fromkeys(connectors, 0.0)
        self._started = False
        ledger.listeners.append(self._on_commit)
        ledger.hint_listeners.append(self._on_hints)

    def start(self) -> None:
        self._started = True
        for connector in self._connectors:
            self._begin_sweep(connector)

    def after_a_gap(self, connector: str) -> None:
        """This process may have missed events. If it does not lead, the one that does is told."""
        if self._started:
            self._begin_sweep(connector)
        elif sharing := self._ledger.sharing:
            telling = self._ledger.insist(lambda c: sharing.peers.tell(c.tx, [f"gap:{connector}"]))
            self._ledger.start_job(telling)

    def stop(self) -> None:
        self._started = False
        self._readings.clear()
        for name in list(self._pending):
            self._set_pending(name, None)

    async def before_a_click(self, question_id: str) -> None:
        """While we are catching up, a rejection that was typed earlier should come first."""
        if self._pending:
            with suppress(TimeoutError):
                reading = self._ledger.start_job(self.read_threads_of(question_id))
                await asyncio.wait_for(asyncio.shield(reading), _CLICK_PATIENCE)

    async def read_threads_of(self, question_id: str, up_to: float = 0) -> float | None:
        """Gives None once they are read, or else the seconds after which to try again.

        What was read before the time `up_to` is read again.
        """
        if not self._connectors:
            return None
        threads, in_doubt = await self._ledger.insist(
            lambda c: (self._threads(c, question_id), _has_copy_in_doubt(c, question_id)),
            read_only=True,
        )
        pauses = await self._read(question_id, threads, up_to)
        return max([*pauses.values(), *[_PAUSE_AFTER_ERROR] * in_doubt], default=None)

    async def accept_what_was_read(self, question_id: str) -> None:
        """In the order it was written, whichever thread it is in, so that an earlier "no" wins."""
        reading = self._readings.get(question_id)
        threads = reading.messages.items() if reading else ()
        found = [
            (connector, message) for (connector, _), messages in threads for message in messages
        ]
        for connector, message in sorted(found, key=lambda item: item[1].at or 0):
            await self._inbox.accept(connector, message, from_history=True)

    async def _read(self, question_id: str, threads: Threads, up_to: float = 0) -> dict[str, float]:
        """Gives the connectors that failed, each with the seconds after which to try again."""
        now = self._ledger.clock.now
        reading = self._readings.setdefault(question_id, _Reading(now()))
        if reading.began_at < up_to:
            reading.began_at = now()
        is_patient = now() < reading.began_at + GRACE
        pauses: dict[str, float] = {}

        async def read(key: Key) -> None:
            needed_up_to = up_to or self._gap_ended_at[key[0]]
            # A thread that has been read is left alone, or a low rate limit would starve the rest.
            if reading.covers(key, needed_up_to):
                return
            request = self._request(key, threads[key], needed_up_to)
            fetched = await asyncio.shield(request.job)
            if not isinstance(fetched, list):
                pauses[key[0]] = max(fetched, pauses.get(key[0], 0))
            elif request.made_at >= reading.read_at.get(key, 0):
                reading.messages[key], reading.read_at[key] = fetched, request.made_at

        reading.readers += 1
        try:
            await asyncio.gather(*map(read, threads))
            if not pauses or not is_patient:
                accepted = dict(reading.read_at)
                await self.accept_what_was_read(question_id)
                # It is kept if threads are unread, or another reader is at it or has added to it.
                if not pauses and reading.readers == 1 and reading.read_at == accepted:
                    self._readings.pop(question_id, None)
            elif any(reading.messages.values()):
                patience = reading.began_at + GRACE - now()
                self._later(question_id, patience, partial(self._follow_up, question_id))
        finally:
            reading.readers -= 1
        return pauses

    def _request(self, key: Key, since: float, up_to: float) -> _Request:
        """Questions that share a thread share a request for it, if it spans the time they need."""
        request = self._requests.get(key)
        if request is None or request.since > since or request.made_at < up_to:
            job = self._ledger.start_job(self._fetch(*key, since))
            request = self._requests[key] = _Request(since, self._ledger.clock.now(), job)
            job.add_done_callback(lambda _: self._requests.pop(key, None))
        return request

    async def _fetch(self, connector: str, place: Place, since: float) -> Fetched:
        try:
            return [message async for message in self._connectors[connector].history(place, since)]
        except Undeliverable as error:
            log.warning("Cannot read a thread on %s: %s", connector, error)
            return []
        except Exception as error:
            log.warning("Could not read a thread on %s yet: %s", connector, describe(error))
            return float((isinstance(error, TryLater) and error.after) or _PAUSE_AFTER_ERROR)

    def _on_hints(self, hints: Hints) -> None:
        for connector in hints.named("gap"):
            self._begin_sweep(connector)

    def _on_commit(self, commit: Commit) -> None:
        for question_id in commit.found_questions:
            self._follow_up(question_id)
        for question in commit.questions:
            if question.status != "open":
                self._readings.pop(question.id, None)

    def _follow_up(self, question_id: str) -> None:
        async def read() -> None:
            pause = await self.read_threads_of(question_id)
            if self._pending.get(question_id) is job:
                del self._pending[question_id]
                if pause is not None:
                    self._later(question_id, pause, partial(self._follow_up, question_id))

        self._set_pending(question_id, job := self._ledger.start_job(read()))

    def _begin_sweep(self, connector: str) -> None:
        """Go through every open question in the background, nearest deadline first."""
        if self._started and connector in self._connectors:
            self._gap_ended_at[connector] = self._ledger.clock.now()
            self._sweep_from(connector, {"deadline": Between(0, float("inf"))}, None)

    def _sweep_from(self, connector: str, which: dict[str, Any], after: Any) -> None:
        self._set_pending(connector, self._ledger.start_job(self._sweep(connector, which, after)))

    async def _sweep(self, connector: str, which: dict[str, Any], after: Any) -> None:
        def next_page(commit: Commit) -> list[tuple[QuestionState, Threads]]:
            order = ("deadline", "id") if which["deadline"] else ("id",)
            page = commit.tx.find(
                QuestionState, status="open", order_by=order, after=after, limit=_PAGE, **which
            )
            return [(question, self._threads(commit, question.id)) for question in page]

        while (page := await self._ledger.insist(next_page, read_only=True)) or which["deadline"]:
            if not page:
                which, after = {"deadline": None}, None
            unread = _earliest(threads for _, threads in page)
            for question, threads in page:
                if any(key[0] == connector and key in unread for key in threads):
                    pauses = await self._read(
                        question.id, {k: unread.get(k, at) for k, at in threads.items()}
                    )
                    if connector in pauses:
                        resume = partial(self._sweep_from, connector, which, after)
                        self._later(connector, pauses[connector], resume)
                        return
                    if not pauses:  # otherwise that other connector's own sweep comes back to it
                        unread = {key: at for key, at in unread.items() if key not in threads}
                after = (question.deadline, question.id) if which["deadline"] else (question.id,)
        del self._pending[connector]

    def _later(self, name: str, seconds: float, callback: Callable[[], None]) -> None:
        clock = self._ledger.clock
        self._set_pending(name, clock.call_at(clock.now() + seconds, callback))

    def _set_pending(self, name: str, pending: asyncio.Task[None] | Alarm | None) -> None:
        earlier = self._pending.pop(name, None)
        if earlier and earlier is not asyncio.current_task():
            earlier.cancel()
        if pending:
            self._pending[name] = pending

    def _threads(self, commit: Commit, question_id: str) -> Threads:
        found = []
        for copy in copies.of(commit, question_id):
            thread = commit.require(Thread, copy.thread)
            if thread.channel is None or thread.connector not in self._connectors:
                continue
            since = copy.created_at if copy.sent_at is None else copy.sent_at
            # In a direct conversation people also answer outside the thread.
            for ref in [thread.ref, None] if thread.direct else filter(None, [thread.ref]):
                found.append({(thread.connector, Place(thread.channel, ref, thread.direct)): since})
        return _earliest(found)


def _earliest(several: Iterable[Threads]) -> Threads:
    merged: Threads = {}
    for threads in several:
        for key, since in threads.items():
            merged[key] = min(since, merged.get(key, since))
    return merged


def _has_copy_in_doubt(commit: Commit, question_id: str) -> bool:
    return any(copy.status == "sending" for copy in copies.of(commit, question_id))
