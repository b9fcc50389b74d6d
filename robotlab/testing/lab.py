"""Your bots on the real engine and store, with a chat in memory and a clock that you move."""

import asyncio
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from robotlab.bot.bot import Bot
from robotlab.bot.triggers import webhooks
from robotlab.config import LOCAL, parse_config
from robotlab.connector import (
    Capabilities,
    CommandEvent,
    Connector,
    Event,
    Place,
    Sender,
)
from robotlab.connector.base import capabilities_of
from robotlab.connector.phones import CALL, SMS
from robotlab.durations import Duration
from robotlab.members.hooks import Hook, HookEvent, global_hooks
from robotlab.platform import Platform
from robotlab.services.views.runs import thread_of
from robotlab.store.changes import Changes
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.testing.chat import MemoryChat
from robotlab.testing.clock import FakeClock
from robotlab.testing.pages import OpenPage
from robotlab.testing.phones import MemoryPhones, Phone
from robotlab.testing.thread import Thread

if TYPE_CHECKING:
    from robotlab.testing.model import ScriptedModel

_LONGEST_SETTLE = 60.0


class Lab:
    """Every action returns once the platform has done all that follows from it.

        async with Lab(bot, people=["ana", "ben"]) as lab:
            thread = await lab.command("ana", "/deploy checkout")
            await thread.click("ben", "Approve")
            assert "Deployed" in thread.last

    `config` holds further keys of robotlab.toml. With a `model`, every robot talks to it.
    """

    def __init__(
        self,
        *bots: Bot,
        people: Sequence[str] | Mapping[str, Mapping[str, Any]] = ("ana", "ben", "chi"),
        groups: Mapping[str, Sequence[str]] | None = None,
        config: Mapping[str, Any] | None = None,
        model: "ScriptedModel | None" = None,
        connectors: Sequence[Connector] = (),
        clock: FakeClock | None = None,
        capabilities: Capabilities | None = None,
    ) -> None:
        self.clock = clock or FakeClock()
        self.chat = MemoryChat(self.clock, capabilities)
        self._bots = bots
        self._model = model
        self._connectors = [self.chat, *connectors]
        self._phones = MemoryPhones(self.clock, (SMS, CALL, "pushover", "ntfy"))
        self._settings = {
            "people": dict(people)
            if isinstance(people, Mapping)
            else {name: {} for name in people},
            "groups": {name: list(members) for name, members in (groups or {}).items()},
            **(config or {}),
        }
        self._platform: Platform | None = None

    @property
    def platform(self) -> Platform:
        if self._platform is None:
            raise RuntimeError("The platform is stopped. Call `await lab.start()` first.")
        return self._platform

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as to_close:
            #: The folder that holds the database.
            self.folder = Path(to_close.enter_context(tempfile.TemporaryDirectory()))
            if self._model:
                await to_close.enter_async_context(self._model)
                redirect = _UseModel(self._model)
                global_hooks.on(redirect)
                to_close.callback(global_hooks.off, redirect)
            to_close.push_async_callback(self.stop)
            await self.start()
            self._to_close = to_close.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._to_close.aclose()

    async def start(self, *bots: Bot, settle: bool = True) -> None:
        """Start on the same database. Given bots replace the earlier ones, as a deploy would."""
        self._bots = bots or self._bots
        config = parse_config(self._settings, self.folder)
        self._people, connectors = config.people, self._connectors
        if config.has_ladders and not any(capabilities_of(one).rungs for one in connectors):
            connectors = [*connectors, self._phones]
        platform = Platform(config, self._bots, connectors=connectors, clock=self.clock, grace=0)
        self._platform = await platform.__aenter__()
        if settle:
            await self.settle()

    async def stop(self) -> None:
        """Stop as a crash would: code that is running is cut off."""
        platform, self._platform = self._platform, None
        if platform:
            await platform.__aexit__()
            # It was logged too, but pytest shows a log only for a test that fails.
            for block in platform.watchdog.latest.values():
                line = block.line
                warnings.warn_explicit(str(block), RuntimeWarning, line.file, line.number)

    async def restart(self, *bots: Bot) -> None:
        await self.stop()
        await self.start(*bots)

    async def settle(self) -> None:
        """Wait until all that is left waits for a person or for the clock."""
        try:
            async with asyncio.timeout(_LONGEST_SETTLE):
                if self._platform:
                    await self._platform.idle()
        except TimeoutError:
            raise TimeoutError(
                f"The platform was still busy after {_LONGEST_SETTLE:g} s. If a bot is meant to "
                "hang, pass settle=False."
            ) from None

    async def advance(self, duration: Duration) -> None:
        """Move the clock. Each deadline, reminder and sleep on the way happens at its own time."""
        await self.clock.advance(duration, self.settle)

    async def command(
        self, by: str, line: str, *, channel: str = "general", settle: bool = True
    ) -> Thread:
        """Run a slash command. What its sender alone was shown there is `reply`."""
        name, _, text = line.strip().removeprefix("/").partition(" ")
        event = CommandEvent(
            id=self.chat.new_ref(), sender=Sender(by), place=Place(channel), name=name, text=text
        )
        return await self._run(event, settle=settle)

    async def _run(self, event: CommandEvent, *, settle: bool = True) -> Thread:
        posted: list[str] = []

        def note(changes: Changes) -> None:
            if (written := changes.written) and written.event == f"{LOCAL} {event.id}":
                posted.extend(delivery.id for delivery in written.deliveries)

        subscribers = self.platform.database.subscribers
        subscribers.append(note)
        try:
            reply = await self.deliver(event, settle=settle)
        finally:
            subscribers.remove(note)
        return Thread(
            self, event.place.channel, first=next(iter(posted), ""), reply=reply, command=event
        )

    async def webhook(
        self,
        name: str,
        body: Any,
        *,
        event: str | None = None,
        id: str | None = None,
        settle: bool = True,
    ) -> Thread:
        """Deliver a webhook, past its signature. With the same `id` again, it is a redelivery."""

        def deliver(uow: UnitOfWork) -> str | None:
            return thread_of(uow, webhooks.deliver(uow, name, body, event, id))

        thread = await self.platform.database.commit(deliver)
        if settle:
            await self.settle()
        return Thread(self, "", first=thread or "")

    async def complete(self, by: str, command: str, **typed: str) -> list[str]:
        """What is suggested for one argument: `complete("ana", "k8s pods", namespace="pr")`."""
        if self.chat.host is None:
            raise RuntimeError("The platform is stopped. Call `await lab.start()` first.")
        [(name, text)] = typed.items()
        return list(await self.chat.host.complete(Sender(by), command.lstrip("/"), name, text))

    async def page(
        self, by: str, name: str, *, item: str | None = None, after: str | None = None
    ) -> OpenPage:
        """Open a bot's console page. Like a browser's with no JavaScript, it then stays as is."""
        return await OpenPage.open(self, by, name, item, after)

    def direct(self, person: str) -> Thread:
        """All that is in a person's direct conversation with the bot."""
        return Thread(self, f"@{person}")

    def phone(self, person: str) -> Phone:
        """The texts, calls and alarms of someone who has a phone in `people`."""
        return Phone(self._phones, self._people[person].phones, self.settle)

    def room(self, name: str) -> Thread:
        """All that is in a channel, or in a room of `[rooms]`."""
        return Thread(self, name)

    async def deliver(self, event: Event, *, settle: bool = True) -> str | None:
        """Hand the platform an event as a connector would. Returns the private reply."""
        if self.chat.host is None:
            raise RuntimeError("The platform is stopped, so only typed messages can be left.")
        reply = await self.chat.host.accept(event)
        if settle:
            await self.settle()
        return reply


class _UseModel(Hook):
    def __init__(self, model: "ScriptedModel") -> None:
        self._model = model

    def before_robot_run(self, event: HookEvent) -> None:
        event.config = event.config.merge(self._model.config)
