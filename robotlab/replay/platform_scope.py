"""What members can do on a platform outside any run, as when a bus message is handled."""

import asyncio
from collections.abc import Callable
from typing import Any

from robotlab.cancellation import unless_cancelled
from robotlab.errors import Cancelled
from robotlab.files import Attachment
from robotlab.ids import new_id
from robotlab.questions.model import Ask, Outcome, QuestionState, Refusal
from robotlab.questions.presence import Presence
from robotlab.questions.protocol import StoredQuestions
from robotlab.scope import Scope
from robotlab.services import broadcasts, costs, files, presence, provisional, questions
from robotlab.store.changes import Changes
from robotlab.store.database import Database
from robotlab.store.records import Document
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode


class StoredHistories:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self, key: str) -> list[dict[str, Any]]:
        return await self._database.read_with_retry(lambda uow: _history(uow, key))

    async def update(self, key: str, change: Callable[[Any], list[dict[str, Any]]]) -> None:
        def store(uow: UnitOfWork) -> None:
            uow.tx.put(Document(owner="history", key=key, value=change(_history(uow, key))))

        await self._database.commit_with_retry(store)


def _history(uow: UnitOfWork, key: str) -> list[dict[str, Any]]:
    found = uow.tx.get(Document, "history", key)
    return found.value if found else []


class PlatformScope(Scope, StoredQuestions):
    """Questions, presence and broadcasts are stored. The code that waits for them is not."""

    on_platform = True

    def __init__(self, database: Database) -> None:
        self.database = database
        self.clock = database.clock
        self._asking: dict[str, asyncio.Future[Outcome]] = {}

    async def read_file(self, file: Attachment) -> bytes:
        return await files.read(self.database, file)

    def count_model_call(self, model: str, tokens: tuple[int, int], dollars: float | None) -> None:
        self.database.start_job(
            self.database.commit_with_retry(
                lambda uow: costs.add(uow, costs.NO_COMMAND, model, tokens, dollars)
            )
        )

    async def ask(
        self,
        ask: Ask,
        name: str | None = None,
        refused: Refusal | None = None,
        question_id: str | None = None,
    ) -> Outcome:
        questions.check(ask, self.database.directory)
        question_id = (refused.question if refused else question_id) or new_id("q")
        outcome = self._asking[question_id] = asyncio.Future[Outcome]()

        def begin(uow: UnitOfWork) -> None:
            if not (refused and provisional.ask_again(uow, refused, ask, None)):
                questions.open_question(uow, question_id, ask)

        def withdraw(uow: UnitOfWork) -> None:
            if question := uow.tx.get(QuestionState, question_id):
                questions.cancel(uow, question, "the asker stopped waiting")

        try:
            await self.database.commit(begin)
            return await unless_cancelled(outcome)
        except (asyncio.CancelledError, Cancelled):
            self.database.start_job(self.database.commit(withdraw))
            raise
        finally:
            del self._asking[question_id]

    async def judge(self, outcome: Outcome, complaint: str = "") -> None:
        if outcome.question:
            self.database.start_job(
                self.database.commit_with_retry(
                    lambda uow: provisional.judge(uow, outcome.question, complaint)
                )
            )

    async def announce(self, ask: Ask, name: str | None = None) -> str:
        questions.check(ask, self.database.directory)
        return await self.database.commit(lambda uow: broadcasts.announce(uow, ask))

    async def presence(self, person: str) -> Presence:
        name = self.database.directory.person(person)
        return await self.database.read(lambda uow: uow.directory.presence(name, uow.now))

    async def set_presence(self, person: str, new: Presence) -> None:
        name = self.database.directory.person(person)
        await self.database.commit(lambda uow: presence.change(uow, name, new), via="api")

    async def publish(self, envelope: dict[str, Any]) -> None:
        payload = encode(envelope["payload"])
        await self.database.commit(
            lambda uow: broadcasts.publish(uow, payload, envelope["network"], None)
        )

    def wake(self, changes: Changes) -> None:
        async def look() -> None:
            self._settle(
                await self.database.read_with_retry(
                    lambda uow: [q for one in asked if (q := uow.tx.get(QuestionState, one))]
                )
            )

        if changes.written:
            self._settle(changes.written.questions)
        elif asked := changes.questions_among(self._asking):
            self.database.start_job(look())

    def _settle(self, changed: list[QuestionState]) -> None:
        for question in changed:
            outcome = self._asking.get(question.id)
            if outcome and question.status != "open" and not outcome.done():
                outcome.set_result(question.outcome)
