"""Puts a platform's bots, connectors, store and workers together, and starts and stops them."""

import asyncio
import gc
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Self, cast

from robotlab.bot import stranded
from robotlab.bot.bot import Bot
from robotlab.bot.builtin_commands import slash_commands
from robotlab.bot.installing import install, needs_of
from robotlab.clock import Clock
from robotlab.config import Config, plugins
from robotlab.config.server import ServerSettings
from robotlab.connector import CommandInfo, Connector
from robotlab.durations import Duration, seconds
from robotlab.inbound import dead_letters
from robotlab.inbound.backfill import Backfill
from robotlab.inbound.connector_host import ConnectorHost
from robotlab.inbound.inbox import Inbox
from robotlab.reloading.reloader import Reloader
from robotlab.replay.platform_scope import PlatformScope
from robotlab.replay.run_scope import ActiveRun, RunScope
from robotlab.scope import scope_var
from robotlab.secrets import credentials_in
from robotlab.services.directory import changes
from robotlab.services.ladders import climbs, failures
from robotlab.services.recovery import restoring
from robotlab.store.database import Database, cut_off, log
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.worker import Worker
from robotlab.workers.bot_timers import BotTimers
from robotlab.workers.directory_sync import DirectorySync
from robotlab.workers.network_news import NetworkNews
from robotlab.workers.outbox import Outbox
from robotlab.workers.placement import Placement
from robotlab.workers.run_watch import RunWatch
from robotlab.workers.runner import Runner
from robotlab.workers.supervision import Connections, Supervised
from robotlab.workers.thread_reader import ThreadReader
from robotlab.workers.timers import Timers
from robotlab.workers.watchdog import Watchdog

if TYPE_CHECKING:
    from aiohttp.web import RouteDef
    from opentelemetry.trace import TracerProvider

#: By default a few busy runs set off Python's garbage collector. Their objects then count as old,
#: and collecting takes a quarter of the processor's time.
YOUNG_OBJECTS = 25_000


class Lifecycle:
    """The half of `Platform` that owns its parts. The other half only calls the services."""

    def __init__(
        self,
        config: Config,
        bots: Sequence[Bot] | None = None,
        *,
        connectors: Sequence[Connector] | None = None,
        clock: Clock | None = None,
        grace: Duration = 10,
        listens: bool = True,
        only: Collection[str] | None = None,
        tracer_provider: "TracerProvider | None" = None,
    ) -> None:
        """The bots and the connectors default to those in the config.

        On a shared database, one that never `listens` connects to no service unless it leads.
        There, `only` names the bots whose runs this process takes. It leaves the rest to others.
        Runs are traced with `tracer_provider`, or else with OpenTelemetry's global one, if any.
        """
        tables = None
        if connectors is None:
            kinds = [plugins.connector_class(name) for name in config.connectors]
            tables = {kind.name: config.table(kind.name, kind.settings_model) for kind in kinds}
            connectors = [kind.from_settings(tables[kind.name]) for kind in kinds]
        self.grace = seconds(grace)
        self.database = database = install(config, bots, connectors=connectors, clock=clock)
        self.connectors = database.connectors.running
        database.credentials |= credentials_in(tables)
        for connector in self.connectors.values():
            connector.needs = needs_of(database.registry) | config.needs_of(connector.name)
        self._run_watch = RunWatch(database)
        #: Not public API. Nor are `database`, `is_taking_work`, `watchdog` and `reloader`.
        self.supervised = {
            name: Supervised(one, database, listens=listens)
            for name, one in self.connectors.items()
        }
        self.is_taking_work = False
        #: It stays true while running work gets its grace, since not every sender tries again.
        self.is_storing_events = False
        self.watchdog = Watchdog(database)
        self._inbox = Inbox(database)
        readable = {
            name: one for name, one in self.supervised.items() if one.capabilities.history != "none"
        }
        self._backfill = Backfill(database, readable, self._inbox)
        self.reloader = Reloader(database, bots, self.connectors, self.supervised, tables)
        self._scope_for = _scopes(database, tracer_provider)
        self._workers = self._make_workers(only)
        database.subscribers += [
            cast(PlatformScope, database.scope).wake,
            *(worker.wake for worker in self._workers),
        ]
        self._to_close = AsyncExitStack()

    @property
    def config(self) -> Config:
        return self.database.config

    @property
    def bots(self) -> Sequence[Bot]:
        return self.database.registry.all(Bot)

    @property
    def commands(self) -> list[CommandInfo]:
        return slash_commands(self.database.registry)

    def routes(self, bots: Sequence[Bot] | None = None) -> list["RouteDef"]:
        """The connectors' and the bots' HTTP routes."""
        from aiohttp import web

        bots = self.bots if bots is None else bots
        own = [web.route(*route) for bot in bots for route in bot.routes]
        return [*own, *(route for c in self.connectors.values() for route in c.routes())]

    async def __aenter__(self) -> Self:
        database = self.database
        async with AsyncExitStack() as to_close:
            young, *older = gc.get_threshold()
            if 0 < young < YOUNG_OBJECTS:
                gc.set_threshold(YOUNG_OBJECTS, *older)
                to_close.callback(gc.set_threshold, young, *older)
            await database.store.open(exclusive=not database.coordinator.is_shared)
            to_close.push_async_callback(database.close)
            await database.coordinator.check_may_join()
            to_close.callback(scope_var.set, scope_var.get())
            scope_var.set(database.scope)
            to_close.push_async_callback(cut_off, database.jobs)
            to_close.enter_context(self.watchdog.watching())
            await self._look_over_the_database()
            await self._record_configuration(to_close)
            for name, connector in self.supervised.items():
                await connector.start(self._host_for(name))
            for worker in self._workers:
                to_close.push_async_callback(worker.stop)
                await worker.start()
            self.is_storing_events = True
            to_close.callback(setattr, self, "is_storing_events", False)
            to_close.push_async_callback(self._let_work_finish)
            database.start_job(stranded.report(database))
            self._to_close = to_close.pop_all()
        self.is_taking_work = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.is_taking_work = False
        await self._to_close.aclose()

    async def idle(self) -> None:
        """Return when all that is left waits for a person or for the clock."""
        await asyncio.sleep(0)
        while self.database.jobs:
            await asyncio.wait(self.database.jobs)
            # An alarm that is already due starts its job on the next turn.
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    def _make_workers(self, only: Collection[str] | None) -> list[Worker]:
        database, backfill, coordinator = self.database, self._backfill, self.database.coordinator
        takeover = self.config.table("server", ServerSettings).takeover
        bot_timers = BotTimers(database)
        placement = Placement(database, only, takeover, bot_timers)
        runner = Runner(database, self._scope_for)
        news = NetworkNews(database)
        single = [one for one in self.supervised.values() if one.only_when_leading]
        everywhere = [one for one in self.supervised.values() if not one.only_when_leading]
        leader_workers = [
            Connections(database, backfill, single),
            DirectorySync(database, self.connectors),
            Outbox(database, self.supervised),
            self._inbox,
            backfill,
            ThreadReader(database, self.supervised),
            Timers(database, news.tell),
        ]

        def prepare(new: Database) -> Callable[[], object]:
            placement.check(new)
            return self._tell_workers_of_reload

        self.reloader.parts.append(prepare)
        coordinator.set_takeover(takeover)
        coordinator.manage(database, runner, placement, leader_workers)
        connections = Connections(database, backfill, everywhere)
        return [self._run_watch, news, connections, bot_timers, coordinator, placement, runner]

    def _tell_workers_of_reload(self) -> None:
        # In reverse, so that the bots are placed before the coordinator asks for them.
        for worker in reversed(self._workers):
            worker.reloaded()

    async def _look_over_the_database(self) -> None:
        def look_over(uow: UnitOfWork) -> int:
            dead_letters.erase_secrets(uow)
            climbs.begin_for_new_phones(uow)
            failures.tell_of_lost_keys(uow)
            return restoring.announce(uow)

        if held := await self.database.commit(look_over):
            log.warning("%s", restoring.summary(held))

    async def _record_configuration(self, to_close: AsyncExitStack) -> None:
        """An old process that restarts during a deploy must not take the joiners for leavers."""
        database, coordinator = self.database, self.database.coordinator
        has_peers = coordinator.is_shared and await coordinator.count_processes() > 0

        def record_unless_old(uow: UnitOfWork) -> bool:
            if has_peers and changes.was_lately_replaced(uow):
                return False
            changes.record_configuration(uow)
            return True

        if await database.commit(record_unless_old):
            return
        log.warning(
            "This process has the [people] and [groups] that another has just replaced, so nobody "
            "is taken to have left yet. If you are undoing that change, run: robotlab reload"
        )
        alarm = database.clock.call_at(
            database.clock.now() + changes.ROLLING_RESTART,
            lambda: database.start_job(database.commit(changes.record_configuration)),
        )
        to_close.callback(alarm.cancel)

    def _host_for(self, name: str) -> ConnectorHost:
        return ConnectorHost(name, self.database, self._inbox, self._backfill)

    async def _let_work_finish(self) -> None:
        for worker in self._workers:
            worker.quiesce()
        with suppress(TimeoutError):
            async with asyncio.timeout(self.grace):
                await self.database.coordinator.hand_over()
                await self.idle()


def _scopes(
    database: Database, provider: "TracerProvider | None"
) -> Callable[[ActiveRun], RunScope]:
    if "opentelemetry.sdk.trace" not in sys.modules:  # so there is no provider
        return RunScope
    from robotlab.tracing.scope import TracedScope
    from robotlab.tracing.tracer import Tracer

    tracer = Tracer.attach(database, provider)
    return partial(TracedScope, tracer) if tracer else RunScope
