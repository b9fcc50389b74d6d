"""Which bots this process runs, of those that all the processes on a shared database load."""

import time
from collections.abc import Collection

from robotlab.bot.bot import Bot
from robotlab.errors import ConfigError
from robotlab.names import suggest
from robotlab.registry import Registry
from robotlab.services import run_stops
from robotlab.services.recovery.holds import Hold, no_command
from robotlab.store.changes import Changes
from robotlab.store.database import Database, log
from robotlab.store.records import QUEUED, Run
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.worker import Worker
from robotlab.workers.bot_timers import BotTimers


class Placement(Worker):
    """Each bot has a lock, which one of its processes holds. That one fires its timers.

    A lock that stays free shows that no process runs the bot.
    """

    def __init__(
        self,
        database: Database,
        only: Collection[str] | None,
        takeover: float,
        timers: BotTimers,
    ) -> None:
        if only is not None and not database.coordinator.is_shared:
            raise ConfigError(
                f"{database.config.source}: database: --bots needs PostgreSQL. One process serves "
                "a SQLite database, so nothing would run the other bots. Leave --bots out, or move "
                "with `robotlab db copy --to postgresql://...`."
            )
        self._only = only
        self.check(database)
        self._place(database.registry)
        self._database, self._takeover = database, takeover
        self._timers = timers
        self._stopping = False
        #: For each of the other bots that no process runs, when that was first seen.
        self._missing_since: dict[str, float] = {}
        self._reported: set[str] = set()

    def check(self, database: Database) -> None:
        names = [bot.name for bot in database.registry.all(Bot)]
        for name in self._only or ():
            if name not in names:
                raise ConfigError(f"--bots: there is no bot {name!r}. {suggest(name, names)}")

    def reloaded(self) -> None:
        self._place(self._database.registry)

    def _place(self, registry: Registry) -> None:
        only, bots = self._only, registry.all(Bot)
        ours = [bot for bot in bots if only is None or bot.name in only]
        self.ours: Collection[str] = {bot.name for bot in ours}
        self.others: Collection[str] = {bot.name for bot in bots} - set(self.ours)
        commands = {name for name, one in registry.workflows.items() if one.bot in self.ours}
        self.commands: Collection[str] | None = None if only is None else commands
        self.is_pager = only is not None and any(bot.pager for bot in ours)

    def follow(self, held: Collection[str], missing: Collection[str]) -> None:
        self._timers.follow(() if self._stopping else held)
        now = time.monotonic()
        self._missing_since = {bot: self._missing_since.get(bot, now) for bot in missing}

    def wake(self, changes: Changes) -> None:
        if changes.unknown and self.commands is not None and self._database.coordinator.is_leading:
            self._database.start_job(self._hold_stranded_runs())

    def quiesce(self) -> None:
        self._stopping = True
        self.follow(held=(), missing=())

    async def _hold_stranded_runs(self) -> None:
        """People hear of a run that nobody would fetch. Its bot's next process takes it up."""
        now = time.monotonic()
        missing = {
            bot for bot, since in self._missing_since.items() if now - since >= self._takeover
        }
        for name in missing - self._reported:
            log.warning("No process runs the bot %s. Start one with --bots %s.", name, name)
        self._reported = missing

        def find(uow: UnitOfWork) -> list[tuple[Run, str]]:
            found = []
            for run in uow.tx.runs_of_worker(QUEUED):
                if (workflow := uow.registry.workflows.get(run.command)) is None:
                    found.append((run, no_command(run)))
                elif workflow.bot in missing:
                    found.append((run, f"no process runs the bot {workflow.bot}"))
            return found

        def hold(uow: UnitOfWork) -> None:
            for run, reason in find(uow):
                run_stops.hold(uow, run, Hold(reason))

        if await self._database.read_with_retry(lambda uow: bool(find(uow))):
            await self._database.commit_with_retry(hold)
