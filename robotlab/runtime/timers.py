"""Deadlines, reminders, escalations and sleeps are rows. This wakes up for the nearest one."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from robotlab.clock import Alarm
from robotlab.people.questions import QuestionState
from robotlab.runtime import copies, questions, runs
from robotlab.runtime.catch_up import GRACE, CatchUp
from robotlab.runtime.commit import Commit
from robotlab.runtime.inbox import Inbox
from robotlab.runtime.ledger import Ledger, log
from robotlab.runtime.records import Broadcast, Run, Timer
from robotlab.runtime.sharing import TIMERS, Hints
from robotlab.runtime.store import Between

_PAUSE_AFTER_FAULT = 60.0
Key = tuple[str, str, str]


class Timers:
    def __init__(
        self,
        ledger: Ledger,
        inbox: Inbox,
        catch_up: CatchUp,
        tell_networks: Callable[[Broadcast], Awaitable[None]],
    ) -> None:
        self._ledger = ledger
        self._inbox = inbox
        self._catch_up = catch_up
        self._tell_networks = tell_networks
        self._started_at: float | None = None
        self._alarm: Alarm | None = None
        self._alarm_at = float("inf")
        self._firing: set[Key] = set()
        #: Overdue questions whose threads could not be read: when each began to wait for them.
        self._waits: dict[str, float] = {}
        ledger.listeners.append(self._on_commit)
        ledger.hint_listeners.append(self._on_hints)

    def start(self) -> None:
        self._started_at = self._ledger.clock.now()
        self._ring()

    def stop(self) -> None:
        self._started_at = None
        if self._alarm:
            self._alarm.cancel()
        self._waits.clear()

    def check_clock(self) -> None:
        """An alarm counts elapsed time, so it misses a suspend or a step of the wall clock."""
        if self._alarm_at <= self._ledger.clock.now():
            self._ring()

    def _on_commit(self, commit: Commit) -> None:
        for timer in commit.timers:
            self._set_alarm(timer.due)
        for question in commit.questions:
            if question.status != "open":
                self._waits.pop(question.id, None)
        if commit.found_questions:  # one of them may be overdue, and waiting for this
            self._set_alarm(commit.now)

    def _on_hints(self, hints: Hints) -> None:
        if TIMERS in hints:
            self._set_alarm(self._ledger.clock.now())

    def _set_alarm(self, when: float) -> None:
        if when < self._alarm_at and self._started_at is not None:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at, self._alarm = when, self._ledger.clock.call_at(when, self._ring)

    def _ring(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm_at, self._alarm = float("inf"), None
        if self._started_at is not None:
            self._ledger.start_job(self._fire_due())

    async def _fire_due(self) -> None:
        def look(commit: Commit) -> tuple[list[Timer], list[Timer]]:
            find, now = commit.tx.find, commit.now
            due = find(Timer, due=Between(float("-inf"), now), order_by=("due",))
            return due, find(Timer, order_by=("due",), after=(now,), limit=1)

        due, upcoming = await self._ledger.insist(look, read_only=True)
        for timer in upcoming:
            self._set_alarm(timer.due)
        for timer in due:
            if _key(timer) not in self._firing:
                self._firing.add(_key(timer))
                self._ledger.start_job(self._fire(timer))

    async def _fire(self, timer: Timer) -> None:
        look_again, began_at = None, self._ledger.clock.now()
        try:
            if timer.kind == "question" and (look_again := await self._read_threads_first(timer)):
                return
            if self._started_at is None:  # Another process may be the one to read its threads.
                return
            if timer.kind == "broadcast":
                await self._broadcast(timer)
            # A leader that was paused may have read the threads too long ago.
            look_again = await self._ledger.insist(
                lambda c: _apply(c, _key(timer), began_at) if self._ledger.leads(c) else None
            )
        except Exception:
            log.exception("The timer for %s %s failed", timer.kind, timer.subject)
            look_again = self._ledger.clock.now() + _PAUSE_AFTER_FAULT
        finally:
            self._firing.discard(_key(timer))
            if look_again is not None:
                self._set_alarm(look_again)

    async def _broadcast(self, timer: Timer) -> None:
        def look(commit: Commit) -> Broadcast | None:
            if commit.tx.get(Timer, *_key(timer)) and self._ledger.leads(commit):
                return commit.require(Broadcast, timer.subject)
            return None

        if news := await self._ledger.insist(look, read_only=True):
            await self._tell_networks(news)

    async def _read_threads_first(self, timer: Timer) -> float | None:
        """An answer that the service had in time counts. May give a time to try again."""
        clock, question_id = self._ledger.clock, timer.subject
        question, shown = await self._ledger.insist(
            lambda c: (c.require(QuestionState, question_id), copies.of(c, question_id)),
            read_only=True,
        )
        # Its answers and its people are on a service that this process cannot see.
        if any(self._ledger.roster.is_switched_off(copy.connector) for copy in shown):
            return float("inf")
        deadline = _passed_deadline(question, clock.now())
        missed = timer.due < (self._started_at or 0)
        if question.priority == "page" or not (deadline or missed):
            return None
        began_at = self._waits.pop(question_id, clock.now())
        if began_at < deadline:  # That wait was for a missed reminder. The deadline gets its own.
            began_at = clock.now()
        grace_ends, pause = began_at + GRACE, None
        if clock.now() < grace_ends:
            with suppress(TimeoutError):
                async with asyncio.timeout(grace_ends - clock.now()):
                    pause = await self._catch_up.read_threads_of(question_id, up_to=deadline)
        if pause is not None and clock.now() < grace_ends:
            self._waits[question_id] = began_at
            return min(clock.now() + pause, grace_ends)
        await self._catch_up.accept_what_was_read(question_id)
        await self._inbox.drain(question_id if deadline else None)
        return None


def _passed_deadline(question: QuestionState, now: float) -> float:
    """Gives 0 if it has none, or that is still to come."""
    return question.deadline if question.deadline and question.deadline <= now else 0


def _apply(commit: Commit, key: Key, began_at: float) -> float | None:
    """Gives the timer's next due time, if it has one."""
    timer = commit.tx.get(Timer, *key)
    if timer and timer.due <= commit.now:
        question = (
            commit.require(QuestionState, timer.subject) if timer.kind == "question" else None
        )
        if question and _passed_deadline(question, commit.now) > began_at:
            return commit.now  # It has become overdue meanwhile, so its threads must be read first.
        commit.tx.delete(Timer, *key)
        if question:
            questions.tick(commit, question)
        elif timer.kind == "wait":
            commit.end_wait(timer.subject, timer.path, None)
        elif timer.kind == "presence":
            questions.reroute_for(commit, timer.subject)
        elif (run := commit.tx.get(Run, timer.subject)) and run.status == "held":
            runs.hold(commit, run, timer.path)
        timer = commit.tx.get(Timer, *key)
    return timer.due if timer else None


def _key(timer: Timer) -> Key:
    return timer.kind, timer.subject, timer.path
