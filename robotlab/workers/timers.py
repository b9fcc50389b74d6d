"""Deadlines, reminders, escalations and sleeps are rows. The leader fires them."""

import asyncio
from collections.abc import Awaitable, Callable

from robotlab.questions.model import QuestionState
from robotlab.services import question_messages, questions
from robotlab.services.ladders import ringing
from robotlab.services.recovery import holds
from robotlab.services.recovery.holds import Hold
from robotlab.store.changes import Changes
from robotlab.store.database import Database, log
from robotlab.store.records import Broadcast, Run, Timer
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.workers.backlog import LONGEST_WAIT, Backlog
from robotlab.workers.timer_loop import TimerLoop

_DELAY_AFTER_FAULT = 60.0
Key = tuple[str, str, str]


class Timers(TimerLoop):
    def __init__(
        self, database: Database, tell_networks: Callable[[Broadcast], Awaitable[None]]
    ) -> None:
        super().__init__(database)
        self._tell_networks = tell_networks
        self._firing: set[Key] = set()
        self._backlog = Backlog(database, Timer, "due", self._fire_batch)

    def quiesce(self) -> None:
        super().quiesce()
        self._backlog.stop()

    def wake(self, changes: Changes) -> None:
        if changes.unknown:
            self._set_alarm(self._database.clock.now())
        elif changes.timer is not None:
            self._set_alarm(changes.timer)

    async def _fire_due(self) -> None:
        def look(uow: UnitOfWork) -> tuple[float, float | None]:
            return uow.now, uow.tx.next_due_after(uow.now)

        now, upcoming = await self._database.read_with_retry(look)
        if upcoming is not None:
            self._set_alarm(upcoming)
        await self._backlog.work_off(lambda tx, *page: tx.due_timers(*page, until=now))

    async def _fire_batch(self, timers: list[Timer]) -> None:
        fresh = [
            timer for timer in timers if timer.kind != "bot" and _key(timer) not in self._firing
        ]
        if fresh and self._started:
            self._firing.update(map(_key, fresh))
            jobs = [self._database.start_job(self._fire(timer)) for timer in fresh]
            await asyncio.wait(jobs, timeout=LONGEST_WAIT)

    async def _fire(self, timer: Timer) -> None:
        look_again = None
        try:
            if timer.kind == "broadcast":
                await self._broadcast(timer)
            look_again = await self._database.commit_with_retry(
                lambda uow: _apply(uow, _key(timer)) if uow.coordinator.leads(uow.tx) else None
            )
        except Exception:
            log.exception("The timer for %s %s failed", timer.kind, timer.subject)
            look_again = self._database.clock.now() + _DELAY_AFTER_FAULT
        finally:
            self._firing.discard(_key(timer))
            if look_again is not None:
                self._set_alarm(look_again)

    async def _broadcast(self, timer: Timer) -> None:
        def look(uow: UnitOfWork) -> Broadcast | None:
            if uow.tx.get(Timer, *_key(timer)) and uow.coordinator.leads(uow.tx):
                return uow.require(Broadcast, timer.subject)
            return None

        if news := await self._database.read_with_retry(look):
            await self._tell_networks(news)


def _apply(uow: UnitOfWork, key: Key) -> float | None:
    """Returns the timer's next due time, if it has one."""
    timer = uow.tx.get(Timer, *key)
    if timer and timer.due <= uow.now:
        question = uow.require(QuestionState, timer.subject) if timer.kind == "question" else None
        shown = question_messages.of(uow, question.id) if question else []
        # Its answers and its people are on a service that this process cannot see.
        if any(uow.connectors.is_switched_off(delivery.connector) for delivery in shown):
            return None
        if timer.kind == "ladder" and ringing.must_wait_for_a_server(uow):
            return None
        uow.tx.delete(Timer, *key)
        if question:
            questions.tick(uow, question)
        elif timer.kind == "wait":
            uow.end_wait(timer.subject, timer.path, None)
        elif timer.kind == "ladder":
            ringing.fire(uow, timer.subject)
        elif timer.kind == "presence":
            questions.reroute_for(uow, timer.subject)
        elif timer.kind == "hold":
            run = uow.tx.get(Run, timer.subject)
            if run and run.status == "held":
                holds.hold(uow, run, holds.of(run) if run.hold else Hold(timer.path))
        timer = uow.tx.get(Timer, *key)
    return timer.due if timer else None


def _key(timer: Timer) -> Key:
    return timer.kind, timer.subject, timer.path
