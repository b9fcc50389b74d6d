"""The durable platform, as a program drives it. `lifecycle.py` starts and stops it."""

import asyncio
from itertools import islice
from pathlib import Path
from typing import Any, Self

from robotlab.config import Config, load_config
from robotlab.durations import Duration, optional_seconds
from robotlab.errors import ConfigError
from robotlab.lifecycle import Lifecycle
from robotlab.members.results import FlowResult
from robotlab.people.asking import Audience
from robotlab.people.broadcasts import broadcast_ask
from robotlab.questions.model import QuestionState
from robotlab.reloading.reloader import Reloaded
from robotlab.services import broadcasts, operations, runs, starting
from robotlab.services.operations import Result
from robotlab.services.operators import Operation, execute
from robotlab.services.policy import OPERATOR, Actor
from robotlab.services.views.questions import QuestionInfo, list_questions
from robotlab.services.views.runs import RunInfo, find, listing
from robotlab.services.views.timeline import Moment, timeline
from robotlab.store.protocol import RowId
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode
from robotlab.workers.answer_checks import after_the_check


class Platform(Lifecycle):
    """Use it with `async with`. On leaving, running code gets `grace` to finish."""

    @classmethod
    def from_config(cls, path: str | Path = "robotlab.toml", **options: Any) -> Self:
        return cls(load_config(path), **options)

    async def reload(self, config: Config | None = None) -> Reloaded:
        """Read the configuration's file again, or take `config`, and import the bots that it names.

        Raises `ConfigError`, and then all stays as it was. Print the result to see what changed.
        If the database is down, it waits.
        """
        if not self.is_storing_events:
            raise ConfigError("Only a running platform can reload. Use it with `async with`.")
        return await self.reloader.reload(config)

    async def start(
        self,
        command: str,
        message: str = "",
        /,
        *,
        by: str | None = None,
        room: str | None = None,
        **params: Any,
    ) -> RunInfo:
        """Start a command, as if `by` had typed `message` after it. It is stored on return."""
        requester = None if by is None else self.database.directory.person(by)

        def start(uow: UnitOfWork) -> RunInfo:
            return RunInfo.of(
                starting.start_by_name(uow, command, message, params, requester, room)
            )

        return await self.database.commit(start, via="api")

    async def wait(self, run: str, timeout: Duration | None = None) -> FlowResult:
        """The result of a run, once it has ended. Raises `TimeoutError` after `timeout`."""
        async with asyncio.timeout(optional_seconds(timeout)):
            return await self._run_watch.result_of(run)

    async def answer(self, question: str, text: str, *, by: str) -> None:
        """Raises `Refused`, with the reason, if the answer does not count."""
        operation = Operation("answer", question, by, text)
        if (await self._execute(operation, (QuestionState, question))).awaits_check:
            await after_the_check(self.database, question, by)

    async def cancel(self, run: str, *, by: str | None = None) -> None:
        await self._execute(Operation("cancel", run, by))

    async def retry(self, run: str, *, by: str | None = None) -> None:
        """Go on from the task that failed or was interrupted."""
        await self._execute(Operation("retry", run, by))

    async def release(self, run: str, choice: str | None = None, *, by: str | None = None) -> None:
        """Let a held run go on. Its notice says if it needs a choice: "reuse" or "afresh"."""
        await self._execute(Operation("release", run, by, choice or ""))

    async def signal(
        self, key: str, data: Any = True, *, cancel_question: bool | str = False
    ) -> str | None:
        """Reach the run that has claimed `key`. Returns its id, or None if no run holds the key.

        `cancel_question` withdraws that run's open questions; give a text to say why.
        """
        stored = encode(data)
        return await self.database.commit(
            lambda uow: runs.signal(uow, key, stored, cancel_question), via="api"
        )

    async def broadcast(
        self,
        text: str,
        *,
        to: Audience,
        by: str | None = None,
        ack: bool = False,
        urgent: bool = False,
        remind: Duration | None = None,
        timeout: Duration | None = None,
        room: str | None = None,
    ) -> str:
        """Tell people, and every network. A `room` shows the tally. Returns an id for `tally`."""
        sender = None if by is None else self.database.directory.person(by)
        ask = broadcast_ask(
            text, to, by=sender, ack=ack, urgent=urgent, remind=remind, timeout=timeout
        )

        def send(uow: UnitOfWork) -> str:
            origin = starting.room_origin(uow, room) if room else None
            return operations.broadcast(uow, Actor(sender, is_operator=True), ask, origin)

        return await self.database.commit(send, via="api")

    async def tally(self, broadcast: str) -> dict[str, str]:
        """Each recipient's state: queued, sent, failed or acknowledged."""
        return await self.database.read(lambda uow: broadcasts.tally(uow, broadcast))

    async def questions(
        self, *, run: str | None = None, person: str | None = None, limit: int | None = None
    ) -> list[QuestionInfo]:
        """The open questions, oldest first.

        With `run`, once that run has parked or ended. With `person`, those that wait for them.
        """
        if run:
            await self._run_watch.until_asking_or_idle(run)
        return await self.database.read(lambda uow: list_questions(uow, run, person, limit))

    async def runs(self, *, status: str | None = None, limit: int | None = 100) -> list[RunInfo]:
        """Newest first."""
        return await self.database.read(
            lambda uow: list(islice(listing(uow, OPERATOR, status), limit))
        )

    async def timeline(self, run: str) -> list[Moment]:
        return await self.database.read(lambda uow: timeline(uow, find(uow, OPERATOR, run).id))

    async def _execute(self, operation: Operation, *about: RowId) -> Result:
        result = await self.database.commit(lambda uow: execute(uow, operation), *about, via="api")
        result.check()
        return result
