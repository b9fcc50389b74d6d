"""Sends what was committed: in order within a thread, and with no thread holding up another."""

import asyncio
from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from robotlab.clock import Alarm
from robotlab.connector import (
    Connector,
    FilesRefused,
    Outgoing,
    Sent,
    Throttled,
    TryLater,
    Undeliverable,
)
from robotlab.connector.splitting import split
from robotlab.errors import describe
from robotlab.questions.model import QuestionState
from robotlab.replay.journal import Change
from robotlab.services import delivery_results, needs, outgoing, private_replies
from robotlab.store.changes import Changes, urgency_of
from robotlab.store.database import Database, log
from robotlab.store.protocol import RowId
from robotlab.store.records import UNSENT, Delivery, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.worker import Worker
from robotlab.urgency import Urgency
from robotlab.workers.backlog import BATCH_SIZE

#: For each connector and urgency, so that pages never queue behind routine traffic.
_SENDS_AT_ONCE = 32
_SEND_TIMEOUT = 60.0


@dataclass(frozen=True)
class _Send:
    delivery: Delivery
    message: Outgoing
    need: needs.Need
    may_have_arrived: bool
    must_be_looked_up: bool
    #: Nothing else was waiting in its thread.
    is_last: bool
    #: It is one of the parts that go before the last of a long message.
    is_leading_part: bool
    #: The id of the event that it answers, if it is to be shown as an ephemeral message.
    ephemeral_for: str | None


@dataclass(frozen=True)
class _Throttle:
    """When a throttled message may be tried again, unless it has become more urgent."""

    at: float
    urgency: Urgency


class Outbox(Worker):
    def __init__(self, database: Database, connectors: Mapping[str, Connector]) -> None:
        self._database = database
        self._connectors = connectors
        #: The threads being worked on, each with whether more has come for it meanwhile.
        self._busy: dict[str, bool] = {}
        self._retries: dict[str, Alarm] = {}
        #: For each thread, its throttled messages.
        self._throttles: dict[str, dict[str, _Throttle]] = {}
        #: A broadcast begins thousands of threads, whose commits must not all go before a page's.
        self._beginning = {urgency: asyncio.Semaphore(BATCH_SIZE) for urgency in Urgency}
        self._slots: dict[tuple[str, Urgency], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_SENDS_AT_ONCE)
        )
        self._draining: set[asyncio.Task[None]] = set()
        self._started = False
        database.before_commit.append(self._take_at_once)

    async def start(self) -> None:
        self._started = True
        await self._look_for_work()

    async def stop(self, grace: float = 0) -> None:
        """A send that is cut off stays marked as perhaps having arrived."""
        self._started = False
        self._throttles.clear()
        while self._retries:
            self._retries.popitem()[1].cancel()
        if self._draining:
            for job in (await asyncio.wait(self._draining, timeout=grace))[1]:
                job.cancel()

    async def _look_for_work(self) -> None:
        """Messages for connectors that this process lacks wait for one that has them."""
        ours = tuple(self._connectors)
        unsent = await self._database.read_with_retry(lambda uow: uow.tx.messages_on(ours, UNSENT))
        for delivery in sorted(unsent, key=urgency_of):
            if delivery.thread not in self._retries:
                self._work_on(delivery.thread, urgency_of(delivery))

    def wake(self, changes: Changes) -> None:
        if self._started and changes.unknown:
            self._database.start_job(self._look_for_work())
        for thread, urgency in changes.threads.items():
            taken = changes.written.taken.get(thread) if changes.written else None
            self._work_on(thread, Urgency(urgency), taken)

    def _take_at_once(self, uow: UnitOfWork) -> None:
        """Save a commit, by taking a lone message in the one that makes it.

        Only two kinds have nothing to wait behind: the first of a new thread, and an update.
        """
        if len(uow.deliveries) != 1 or not self._started:
            return
        delivery = uow.deliveries[0]
        is_first = delivery.ref is None and delivery.thread in uow.new_threads
        is_update = delivery.ref is not None and delivery.status == "pending"
        if not (is_first or is_update) or delivery.connector not in self._connectors:
            return
        can = uow.connectors.capabilities[delivery.connector]
        if outgoing.can_be_shown(delivery, can) and uow.coordinator.leads(uow.tx):
            # A message that cannot be drawn must not undo the commit. `_drain` will report it.
            with suppress(Exception):
                if isinstance(send := _take_next(uow, [delivery], self._connectors, {}), _Send):
                    uow.taken[delivery.thread] = send

    def _work_on(self, thread: str, urgency: Urgency, taken: _Send | None = None) -> None:
        """An update that was `taken` is dropped, and taken again, if its thread has other work."""
        if thread in self._busy:
            self._busy[thread] = True
        elif self._started:
            if alarm := self._retries.pop(thread, None):
                alarm.cancel()
            if alarm or thread in self._throttles:
                taken = None
            self._busy[thread] = False
            job = self._database.start_job(self._drain(thread, urgency, taken))
            self._draining.add(job)
            job.add_done_callback(self._draining.discard)

    async def _drain(self, thread: str, urgency: Urgency, taken: _Send | None) -> None:
        result: Change | None = None
        following: _Send | float | None = taken

        def record_and_take_next(uow: UnitOfWork) -> _Send | float | None:
            if result:
                status = result(uow)
                uow.ended_a_send = True
                if status == "sent" and was_last:
                    return None  # What comes later is announced by its own commit.
            if not (self._started and uow.coordinator.leads(uow.tx)):
                return None
            throttles = self._throttles.get(thread, {})
            return _take_next(uow, uow.tx.unsent_in(thread), self._connectors, throttles)

        try:
            if taken:
                result = await self._try(taken)
            while True:
                was_last = (
                    isinstance(following, _Send) and following.is_last and not self._busy[thread]
                )
                self._busy[thread] = False
                about: list[RowId] = [(Thread, thread)]
                if isinstance(following, _Send):
                    about.append((Delivery, following.delivery.id))
                async with nullcontext() if result else self._beginning[urgency]:
                    following = await self._database.commit_with_retry(record_and_take_next, *about)
                result = await self._try(following) if isinstance(following, _Send) else None
                if result is None and not self._busy[thread]:
                    break
        finally:
            del self._busy[thread]
        if following is None:
            self._throttles.pop(thread, None)
        elif isinstance(following, float) and self._started:
            self._retries[thread] = self._database.clock.call_at(
                following, partial(self._work_on, thread, urgency)
            )

    async def _try(self, send: _Send) -> Change:
        """Returns the change that records how it went, which returns the message's new status."""
        delivery, message = send.delivery, send.message
        connector, revision = self._connectors[delivery.connector], delivery.revision
        unsure, sent = send.may_have_arrived, None
        try:
            async with (
                self._slots[connector.name, message.urgency],
                asyncio.timeout(_SEND_TIMEOUT),
            ):
                if send.ephemeral_for:
                    record = await _show(connector, message, send.ephemeral_for, revision)
                elif delivery.ref is not None:
                    # Made after a pause, it would write over what the next leader has shown.
                    async with self._database.coordinator.until_takeover():
                        ref = await connector.update(message, delivery.ref)
                    record = partial(delivery_results.record_updated, revision=revision, ref=ref)
                elif unsure and (sent := await _find(connector, send)):
                    # What was found may show an earlier state.
                    shown = -1 if revision else revision
                    record = partial(delivery_results.record_sent, revision=shown, sent=sent)
                elif send.need == "find":
                    record = partial(delivery_results.record_not_sent, may_have_arrived=False)
                else:
                    # The doubt stays: `find` also returns None for what is there but out of date.
                    sent = await connector.send(message)
                    record = partial(delivery_results.record_sent, revision=revision, sent=sent)
            if sent and send.is_leading_part:
                record, sent = partial(delivery_results.record_part_sent, sent=sent), None
        except Throttled as error:
            throttle = _Throttle(self._database.clock.now() + error.after, message.urgency)
            self._throttles.setdefault(delivery.thread, {})[delivery.id] = throttle
            record = partial(delivery_results.record_not_sent, may_have_arrived=unsure)
        except FilesRefused as error:
            log.warning("%s cannot deliver files: %s", connector.name, error)
            record = partial(
                delivery_results.record_files_refused, error=str(error), may_have_arrived=unsure
            )
        except Undeliverable as error:
            log.warning("%s cannot deliver a message: %s", connector.name, error)
            record = partial(delivery_results.record_failure, error=str(error))
        except Exception as error:
            log.warning("%s did not take a message: %s", connector.name, describe(error))
            record = partial(
                delivery_results.record_transient_failure,
                error=describe(error),
                after=error.after if isinstance(error, TryLater) else None,
                may_have_arrived=unsure or not isinstance(error, TryLater),
            )

        def change(uow: UnitOfWork) -> str:
            current = uow.require(Delivery, delivery.id)
            if uow.coordinator.leads(uow.tx):
                record(uow, current)
            else:
                delivery_results.record_overtaken(uow, current, sent)
            if send.may_have_arrived and current.question and current.ref:
                uow.found_questions.append(current.question)
            return current.status

        return change


async def _show(
    connector: Connector, message: Outgoing, event: str, revision: int
) -> partial[None]:
    try:
        await connector.send_ephemeral(message, event)
    except Exception as error:
        log.debug("A private reply on %s goes directly: %s", connector.name, describe(error))
        return partial(private_replies.record_not_shown)
    return partial(private_replies.record_shown, revision=revision)


async def _find(connector: Connector, send: _Send) -> Sent | None:
    try:
        return await connector.find(send.message)
    except Undeliverable:  # we may not look, and a second message is better than none
        return None
    except Exception:
        if send.must_be_looked_up:
            raise
        return None


def _take_next(
    uow: UnitOfWork,
    unsent: list[Delivery],
    connectors: Container[str],
    throttles: Mapping[str, _Throttle],
) -> _Send | float | None:
    """A thread's next message, marked as on its way; or when to try again; or nothing."""
    while unsent:
        delivery, urgency = _most_urgent(unsent)
        if delivery.connector not in connectors:
            return None
        throttle = throttles.get(delivery.id)
        throttled_until = throttle.at if throttle and throttle.urgency <= urgency else 0.0
        due = max(delivery.retry_at or 0.0, throttled_until)
        # An edit waits for further edits, but holds up no other message.
        if delivery.edit_of and not (delivery.attempts or throttle) and len(unsent) > 1:
            due = 0.0
        if due > uow.now:
            return due
        question = uow.require(QuestionState, delivery.question) if delivery.question else None
        if (need := needs.need_of(uow, delivery, question)) == "nothing":
            needs.drop(uow, delivery)
            unsent.remove(delivery)
            continue
        message = outgoing.draw(uow, delivery, question, urgency)
        can = uow.connectors.capabilities[delivery.connector]
        if not outgoing.can_be_shown(delivery, can):
            unsent += outgoing.skip(uow, delivery, message)
            unsent.remove(delivery)
            continue
        message, event = private_replies.adapt(uow, delivery, message)
        *leading, message = split(message, can.size_limit)
        may_have_arrived, left = delivery.status == "sending", []
        if delivery.ref is None:
            delivery.status, left = "sending", leading[delivery.parts_sent :]
            uow.tx.put(delivery)
        return _Send(
            delivery,
            left[0] if left else message,
            need,
            may_have_arrived,
            needs.must_be_looked_up(uow, delivery, need),
            is_last=len(unsent) == 1,
            is_leading_part=bool(left),
            ephemeral_for=event,
        )
    return None


def _most_urgent(unsent: list[Delivery]) -> tuple[Delivery, Urgency]:
    """New messages keep their order, so those before an urgent one are as urgent. Updates don't."""
    first = min(unsent, key=lambda one: (urgency_of(one), _is_update_of_a_page(one)))
    urgency = urgency_of(first)
    return first if first.ref else next(one for one in unsent if not one.ref), urgency


def _is_update_of_a_page(delivery: Delivery) -> bool:
    return delivery.urgency == Urgency.PAGE and delivery.ref is not None
