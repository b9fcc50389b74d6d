"""The durable platform: bots, connectors and a store, running together."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from robotlab.clock import Clock
from robotlab.connector import Connector
from robotlab.durations import Duration, optional_seconds, seconds
from robotlab.errors import UsageError
from robotlab.names import suggest
from robotlab.network.network import Network, broadcast_envelope
from robotlab.people.asking import Audience
from robotlab.people.broadcasts import broadcast_ask
from robotlab.results import FlowResult
from robotlab.runtime import broadcasts, listings, plugins, questions, runs, starting, strangers
from robotlab.runtime.bot import Bot
from robotlab.runtime.catch_up import CatchUp
from robotlab.runtime.commit import Commit
from robotlab.runtime.config import Config, load_config
from robotlab.runtime.connector_host import ConnectorHost
from robotlab.runtime.credentials import credentials_in
from robotlab.runtime.inbox import Inbox
from robotlab.runtime.installation import Installation
from robotlab.runtime.ledger import Ledger
from robotlab.runtime.listings import Moment, QuestionInfo, RunInfo
from robotlab.runtime.orders import Order, carry_out
from robotlab.runtime.outbox import Outbox
from robotlab.runtime.platform_scope import PlatformScope
from robotlab.runtime.records import Broadcast, Run
from robotlab.runtime.repeaters import Repeaters
from robotlab.runtime.runner import Runner
from robotlab.runtime.supervision import Supervised, until_tried
from robotlab.runtime.timers import Timers
from robotlab.runtime.values import encode
from robotlab.scope import scope_var, spawn

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

#: A change made by the command line is noticed within this many seconds.
_POLL_INTERVAL = 0.2


class Platform:
    """Use it with `async with`. On leaving, running code gets `grace` to finish."""

    def __init__(
        self,
        config: Config,
        bots: Sequence[Bot] | None = None,
        *,
        connectors: Sequence[Connector] | None = None,
        clock: Clock | None = None,
        grace: Duration = 10,
    ) -> None:
        """The bots and the connectors default to those in the config."""
        tables = []
        if connectors is None:
            kinds = [plugins.connector_class(name) for name in config.connectors]
            tables = [config.table(kind.name, kind.settings_model) for kind in kinds]
            connectors = [kind.from_settings(t) for kind, t in zip(kinds, tables, strict=True)]
        self.config = config
        self.grace = seconds(grace)
        installed = Installation(config, bots, connectors=[c.name for c in connectors], clock=clock)
        self.bots = installed.bots
        self.connectors = {c.name: c for c in [*connectors, *installed.bots_connectors]}
        self.commands = installed.slash_commands
        self._commands = installed.commands
        self._ledger = ledger = installed.ledger
        ledger.credentials |= credentials_in(tables)
        self._repeaters = Repeaters(ledger, [f for bot in self.bots for f in bot.repeaters])
        ledger.scope = PlatformScope(ledger)
        self._runner = Runner(ledger, self._commands)
        #: For the engine's own web code, like `ledger` and `is_taking_work`.
        self.supervised = {name: Supervised(one, ledger) for name, one in self.connectors.items()}
        self.is_taking_work = False
        self._outbox = Outbox(ledger, self.supervised)
        self._inbox = Inbox(ledger, self._commands)
        readable = {name: one for name, one in self.supervised.items() if one.has_history}
        self._catch_up = CatchUp(ledger, readable, self._inbox)
        self._timers = Timers(ledger, self._inbox, self._catch_up, self._tell_networks)
        self._to_close = AsyncExitStack()

    @classmethod
    def from_config(cls, path: str | Path = "robotlab.toml", **options: Any) -> Self:
        return cls(load_config(path), **options)

    @property
    def ledger(self) -> Ledger:
        """For the engine's own web code. It is not part of the public API."""
        return self._ledger

    def routes(self) -> list["RouteDef"]:
        """The connectors' and the bots' HTTP routes."""
        from aiohttp import web

        own = [web.route(*route) for bot in self.bots for route in bot.routes]
        return [*own, *(route for c in self.connectors.values() for route in c.routes())]

    async def __aenter__(self) -> Self:
        ledger = self._ledger
        async with AsyncExitStack() as to_close:
            await ledger.store.open(exclusive=True)
            to_close.push_async_callback(ledger.store.close)
            to_close.callback(scope_var.set, scope_var.get())
            scope_var.set(ledger.scope)
            to_close.push_async_callback(self._cancel_jobs)
            await self._restore_broadcasts()
            for name, connector in self.supervised.items():
                to_close.push_async_callback(connector.stop)
                strange = strangers.command_name(name) in self._commands
                await connector.start(
                    ConnectorHost(name, ledger, self._inbox, self._catch_up, self.commands, strange)
                )
            await until_tried(self.supervised.values())
            to_close.push_async_callback(self._stop_working)
            await self._outbox.start()
            await self._runner.start()
            await self._inbox.drain()
            self._timers.start()
            self._repeaters.start()
            for name in self.connectors:
                self._catch_up.start(name)
            to_close.callback(spawn(self._poll()).cancel)
            self._to_close = to_close.pop_all()
        self.is_taking_work = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.is_taking_work = False
        await self._to_close.aclose()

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
        found = self._commands.get(command.removeprefix("/"))
        if found is None:
            raise UsageError(f"There is no command {command!r}. {suggest(command, self._commands)}")
        requester = None if by is None else self._ledger.roster.person(by)
        return await self._ledger.commit(
            lambda c: RunInfo.of(starting.start(c, found, requester, message, params, room=room)),
            via="api",
        )

    async def wait(self, run: str, timeout: Duration | None = None) -> FlowResult:
        """The result of a run, once it has ended. Raises `TimeoutError` after `timeout`."""
        async with asyncio.timeout(optional_seconds(timeout)):
            return await self._runner.result_of(run)

    async def answer(self, question: str, text: str, *, by: str) -> None:
        """Raises `Refused`, with the reason, if the answer does not count."""
        await self._order(Order("answer", question, by, text))

    async def cancel(self, run: str, *, by: str | None = None) -> None:
        await self._order(Order("cancel", run, by))

    async def retry(self, run: str, *, by: str | None = None) -> None:
        """Go on from the task that failed or was interrupted."""
        await self._order(Order("retry", run, by))

    async def signal(
        self, key: str, data: Any = True, *, cancel_question: bool | str = False
    ) -> str | None:
        """Reach the run that has claimed `key`. Gives its id, or None if no run holds the key.

        `cancel_question` withdraws that run's open questions; give a text to say why.
        """
        stored = encode(data)
        return await self._ledger.commit(
            lambda c: runs.signal(c, key, stored, cancel_question), via="api"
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
        """Tell people, and every network. A `room` shows the tally. Gives an id for `tally`."""
        sender = None if by is None else self._ledger.roster.person(by)
        ask = broadcast_ask(
            text, to, by=sender, ack=ack, urgent=urgent, remind=remind, timeout=timeout
        )
        questions.check(ask, self._ledger.roster)

        def send(commit: Commit) -> str:
            origin = starting.room_origin(commit, room) if room else None
            thread = commit.thread_at(origin.connector, origin.place).id if origin else None
            return broadcasts.to_everyone(commit, ask, thread)

        return await self._ledger.commit(send, via="api")

    async def tally(self, broadcast: str) -> dict[str, str]:
        """Each recipient's state: queued, sent, failed or acknowledged."""
        return await self._ledger.read(lambda commit: broadcasts.tally(commit, broadcast))

    async def questions(
        self, *, run: str | None = None, person: str | None = None, limit: int | None = None
    ) -> list[QuestionInfo]:
        """The open questions, oldest first. With `run`, once that run has parked or ended."""
        if run:
            await self._runner.until_asking_or_idle(run)
        return await self._ledger.read(lambda c: listings.list_questions(c, run, person, limit))

    async def runs(self, *, status: str | None = None, limit: int | None = 100) -> list[RunInfo]:
        """Newest first."""
        return await self._ledger.read(lambda commit: listings.list_runs(commit, status, limit))

    async def timeline(self, run: str) -> list[Moment]:
        return await self._ledger.read(lambda c: listings.timeline(c, c.by_id(Run, run).id))

    async def idle(self) -> None:
        """Return when all that is left waits for a person or for the clock."""
        await asyncio.sleep(0)
        while self._ledger.jobs:
            await asyncio.wait(self._ledger.jobs)
            # An alarm that is already due starts its job on the next turn.
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    async def _order(self, order: Order) -> None:
        (await self._ledger.commit(lambda commit: carry_out(commit, order), via="api")).check()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_INTERVAL)
            self._timers.check_clock()
            await self._inbox.drain()

    async def _stop_working(self) -> None:
        self._timers.stop()
        self._repeaters.stop()
        self._catch_up.stop()
        self._runner.stop_taking_runs()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.grace):
                    await self.idle()
        finally:
            self._outbox.stop()
            self._runner.abandon()
            # Before the connectors close, or each send in flight would be recorded as failed.
            await self._cancel_jobs()

    async def _cancel_jobs(self) -> None:
        for job in (jobs := list(self._ledger.jobs)):
            job.cancel()
        # Code that ignores its cancellation must not keep the process from stopping.
        if jobs:
            await asyncio.wait(jobs, timeout=1)

    async def _restore_broadcasts(self) -> None:
        def look(commit: Commit) -> list[tuple[Network, Broadcast | None]]:
            return [(net, broadcasts.latest(commit, net.name)) for net in self._networks()]

        for network, news in await self._ledger.read(look):
            if news:
                envelope = broadcast_envelope(news.payload, network.name, news.created_at)
                network.memory.set(Network.BROADCAST_KEY, envelope)

    async def _tell_networks(self, news: Broadcast) -> None:
        for network in self._networks():
            await network.receive_broadcast(
                broadcast_envelope(news.payload, network.name, news.created_at)
            )

    def _networks(self) -> list[Network]:
        def within(network: Network) -> Iterator[Network]:
            yield network
            for member in network.crew:
                if isinstance(member, Network):
                    yield from within(member)

        return list(dict.fromkeys(n for c in self._commands.values() for n in within(c.network)))
