"""Reads a stored gap: the threads of every open question on one connector."""

import asyncio
from collections.abc import Callable

from robotlab.clock import Alarm
from robotlab.connector.phones import SMS
from robotlab.errors import StoreError
from robotlab.inbound.history import GIVE_UP_AFTER, Failure, History
from robotlab.questions.model import QuestionState
from robotlab.services import gaps
from robotlab.store.database import Database
from robotlab.store.records import Gap
from robotlab.store.unit_of_work import UnitOfWork

_RETRY_AFTER = 10.0
#: When a rate limit lifts, questions that are waiting go first.
_HEAD_START = 2.0
_PAGE = 100
#: A question's deadline and id. Those with no deadline come last.
_Position = tuple[float | None, str]
#: For so long after a question has closed, its unreadable threads are still tried.
_AFTER_CLOSING = 86_400.0


class Sweep:
    """In the background, nearest deadline first. The gap is deleted once all have been read."""

    def __init__(
        self, database: Database, history: History, gap: Gap, on_end: Callable[[], None]
    ) -> None:
        self.gap = gap
        self._database, self._history, self._on_end = database, history, on_end
        self._up_to = history.moment(gap.ended_at)
        self._pending: asyncio.Task[None] | Alarm
        self._begin()

    def cancel(self) -> None:
        self._pending.cancel()

    def _begin(self) -> None:
        self._after: _Position = (0.0, "")
        self._failing_since: float | None = None
        self._skipped = False
        self._resume()

    def _resume(self) -> None:
        self._pending = self._database.start_job(self._go_on())

    async def _go_on(self) -> None:
        clock = self._database.clock
        try:
            delay = await self._read_the_rest()
        except StoreError:
            delay = _RETRY_AFTER
        if delay is not None:
            self._pending = clock.call_at(clock.now() + delay, self._resume)
        elif self._skipped:
            self._pending = clock.call_at(clock.now() + _RETRY_AFTER, self._begin)
        else:
            await self._database.commit_with_retry(self._delete_gap)
            self._on_end()

    async def _read_the_rest(self) -> float | None:
        """Returns the seconds after which to go on, if it was stopped."""
        while True:
            page = await self._database.read_with_retry(self._next_page)
            # Questions that share a thread share one fetch of it.
            since = gaps.earliest(threads for _, threads in page)
            for position, threads in page:
                if delay := await self._read({key: since[key] for key in threads}):
                    return delay
                self._after, self._failing_since = position, None
            if len(page) < _PAGE:
                if self._after[0] is None:
                    return await self._read_closed()
                self._after = (None, "")

    async def _read_closed(self) -> float | None:
        """What is found there changes nothing, but its writers must be told so."""

        def look(uow: UnitOfWork) -> list[gaps.Threads]:
            closed = uow.tx.questions_closed_unread(uow.now - _AFTER_CLOSING)
            return [self._threads(uow, question) for question in closed]

        for threads in await self._database.read_with_retry(look):
            if delay := await self._read(threads):
                return delay
        return None

    async def _read(self, threads: gaps.Threads) -> float | None:
        results = await self._history.read(threads, self._up_to, _HEAD_START)
        failures = [
            one for one in results.values() if isinstance(one, Failure) and not one.is_final
        ]
        if not failures:
            return None
        if limits := [one.retry_after for one in failures if one.retry_after is not None]:
            return max(limits) + _HEAD_START
        now = self._database.clock.now()
        self._failing_since = self._failing_since or now
        if now < self._failing_since + GIVE_UP_AFTER:
            return _RETRY_AFTER
        self._skipped = True  # One bad thread must not keep the others unread.
        return None

    def _next_page(self, uow: UnitOfWork) -> list[tuple[_Position, gaps.Threads]]:
        deadline, last_id = self._after
        if deadline is None:
            page = uow.tx.open_questions_without_deadline(last_id, _PAGE)
        else:
            page = uow.tx.open_questions_by_deadline((deadline, last_id), _PAGE)
        return [((one.deadline, one.id), self._threads(uow, one)) for one in page]

    def _threads(self, uow: UnitOfWork, question: QuestionState) -> gaps.Threads:
        if SMS in uow.connectors.capabilities[self.gap.connector].rungs:
            return gaps.phones_texted(uow, question, self.gap.connector)
        shown = gaps.shown_messages(uow, question)
        return gaps.threads_of(uow, (c for c in shown if c.connector == self.gap.connector))

    def _delete_gap(self, uow: UnitOfWork) -> None:
        if uow.tx.get(Gap, self.gap.connector) == self.gap:
            uow.tx.delete(Gap, self.gap.connector)
