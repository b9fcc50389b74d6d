"""Reads threads for the runs that wait in `ctx.thread`."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from robotlab import limits
from robotlab.clock import Alarm
from robotlab.connector import (
    AppMessage,
    Connector,
    MessageEvent,
    Place,
    TryLater,
    Undeliverable,
    backoff,
)
from robotlab.errors import describe
from robotlab.files import File, is_showable
from robotlab.inbound import attachments
from robotlab.questions.model import QuestionState
from robotlab.services import files
from robotlab.store.changes import Changes
from robotlab.store.database import Database, log
from robotlab.store.records import THREAD_TOPIC, WITH_IMAGES, JournalEntry, Run, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.worker import Worker
from robotlab.text import clip

_GIVE_UP_AFTER = 300.0
_FETCH_TIMEOUT = 60.0
_ONLY_NAMED = "A thread's files are named, and not downloaded."


class ThreadReader(Worker):
    def __init__(self, database: Database, connectors: Mapping[str, Connector]) -> None:
        self._database, self._connectors = database, connectors
        #: By run and path: the waits that are being served, or are to be tried again.
        self._reading: dict[tuple[str, str], asyncio.Task[None] | Alarm] = {}
        self._started = False

    async def start(self) -> None:
        self._started = True
        await self._look_for_work()

    async def stop(self, grace: float = 0) -> None:
        self._started = False
        while self._reading:
            self._reading.popitem()[1].cancel()

    def wake(self, changes: Changes) -> None:
        if self._started and (changes.wants_thread or changes.unknown):
            self._database.start_job(self._look_for_work())

    async def _look_for_work(self) -> None:
        for wait in await self._database.read_with_retry(lambda uow: uow.tx.waits_on(THREAD_TOPIC)):
            if self._started and (wait.run, wait.path) not in self._reading:
                self._begin(wait, 1)

    def _begin(self, wait: JournalEntry, attempt: int) -> None:
        self._reading[wait.run, wait.path] = self._database.start_job(self._serve(wait, attempt))

    async def _serve(self, wait: JournalEntry, attempt: int) -> None:
        database, clock = self._database, self._database.clock
        thread = await database.read_with_retry(
            lambda uow: uow.require(Thread, str(uow.require(Run, wait.run).room))
        )
        written: Sequence[MessageEvent | AppMessage] = []
        problem = ""
        try:
            written = await self._fetch(thread)
            written = await _with_images(written, limits.IMAGES if WITH_IMAGES in wait.path else 0)
        except Exception as error:
            problem = describe(error)
            if not isinstance(error, Undeliverable) and clock.now() - wait.at < _GIVE_UP_AFTER:
                log.warning("A thread could not be read yet: %s", problem)
                after = error.after if isinstance(error, TryLater) else None
                self._reading[wait.run, wait.path] = clock.call_at(
                    clock.now() + (after or backoff(attempt, longest=60)),
                    lambda: self._begin(wait, attempt + 1),
                )
                return
        await database.commit_with_retry(
            lambda uow: uow.end_wait(
                wait.run, wait.path, problem or _transcript(uow, wait.run, thread, written)
            )
        )
        self._reading.pop((wait.run, wait.path), None)

    async def _fetch(self, thread: Thread) -> Sequence[MessageEvent | AppMessage]:
        connector = self._connectors.get(thread.connector)
        if connector is None:
            raise Undeliverable(f"This server has no {thread.connector} connector.")
        # Without a thread, the service would give the whole channel.
        if thread.channel is None or thread.ref is None:
            return []
        async with asyncio.timeout(_FETCH_TIMEOUT):
            place = Place(thread.channel, thread.ref, thread.direct)
            return await connector.transcript(place)


async def _with_images(
    written: Sequence[MessageEvent | AppMessage], most: int
) -> list[MessageEvent | AppMessage]:
    """The latest images are downloaded. Of other files only the names are wanted."""
    typed = sorted(
        (one for one in written if isinstance(one, MessageEvent)), key=lambda m: m.at or 0
    )
    images = [file for one in typed for file in one.files if is_showable(file)][::-1][:most]
    fetched = dict(zip(map(id, images), await attachments.fetched(images), strict=True))

    def have(file: File) -> File:
        return fetched.get(id(file)) or attachments.lost(file, file.problem or _ONLY_NAMED)

    return [
        replace(one, files=list(map(have, one.files))) if isinstance(one, MessageEvent) else one
        for one in written
    ]


def _transcript(
    uow: UnitOfWork, run_id: str, thread: Thread, written: Sequence[MessageEvent | AppMessage]
) -> list[dict[str, Any]]:
    """Others' messages from the service, and ours from the outbox."""
    said: list[dict[str, Any]] = [
        # An app chooses its own name, which must not pass for a person's.
        {"sender": f"app:{event.app}", "text": event.text, "at": event.at, "from_bot": True}
        if isinstance(event, AppMessage)
        else {
            "sender": uow.directory.name_for(thread.connector, event.sender.address),
            "text": event.text,
            "at": event.at or uow.now,
            "files": files.keep(uow, run_id, event.files),
        }
        for event in written
    ]
    posted = uow.tx.messages_in(thread.id)
    # A mailbox has no history to give, so all that is known is what started the runs here.
    if not written and uow.connectors.capabilities[thread.connector].history != "complete":
        for one in dict.fromkeys([*(ours.run for ours in posted if ours.run), run_id]):
            if (run := uow.tx.get(Run, one)) and run.message and run.room == thread.id:
                sender = run.requester or ""
                said.append({"sender": sender, "text": run.message, "at": run.created_at})
    for ours in posted:
        if ours.status not in ("failed", "dropped") and not ours.edit_of:
            question = ours.is_question_message and uow.require(QuestionState, str(ours.question))
            text = f"{question.text}\n{question.detail}".strip() if question else ours.text
            at = ours.sent_at or max(uow.now, *(one["at"] for one in said), 0)
            about = {"from_bot": True, "unfinished": ours.unfinished}
            said.append({"sender": "robotlab", "text": text, "at": at, **about})
    said.sort(key=lambda one: one["at"])
    # The first message says what the thread is about.
    if (surplus := len(said) - limits.THREAD_MESSAGES) > 0:
        del said[1 : 1 + surplus]
        said[1]["omitted_before"] = surplus
    return [one | {"text": clip(one["text"], limits.THREAD_TEXT)} for one in said]
