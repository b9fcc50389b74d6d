"""`DiscordConnector`, which puts the pieces together."""

import logging
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack
from typing import cast

from pydantic import SecretStr

from robotlab.connector import (
    AppMessage,
    Assumption,
    Capabilities,
    Connector,
    Health,
    Host,
    Listing,
    MessageEvent,
    Outgoing,
    Place,
    Sent,
    TryLater,
)
from robotlab_discord import assumptions, commands, members, settings
from robotlab_discord.directory import Directory, check_guilds
from robotlab_discord.ephemeral import Ephemeral
from robotlab_discord.gateway import Gateway
from robotlab_discord.inbound import Inbound
from robotlab_discord.posting import Poster
from robotlab_discord.reading import Reader
from robotlab_discord.threads import Threads

log = logging.getLogger(__name__)


class DiscordConnector(Connector):
    """One Discord bot. `guilds` are its servers; by default, those it is in at its first start."""

    name = "discord"
    capabilities = Capabilities(
        actions=True, forms=True, history="complete", files=True, long_text=6_000, times=True
    )
    settings_model = settings.DiscordSettings
    prunable = ("copy:", "part:", "rate:")

    def __init__(
        self,
        token: str | SecretStr,
        guilds: Sequence[int | str] = (),
        api_url: str = settings.API_URL,
        gateway_url: str | None = None,
    ) -> None:
        self._token = token if isinstance(token, SecretStr) else SecretStr(token)
        self._guilds = [settings.guild_id(guild) for guild in guilds]
        self._api_url = api_url
        self._gateway_url = gateway_url
        self._opened = AsyncExitStack()
        self._directory: Directory | None = None
        self._has_host = False

    @classmethod
    def normalize_address(cls, address: str) -> str:
        return settings.user_id(address)

    @classmethod
    def normalize_room(cls, channel: str) -> str:
        return settings.channel_id(channel)

    async def start(self, host: Host) -> None:
        self._has_host = True
        token = settings.bot_token(self._token)
        self._host, self._started_for = host, self.needs
        self._gateway = gateway = Gateway(host, self._api_url, self._gateway_url)
        self._opened.push_async_callback(gateway.close)
        await gateway.log_in(token)
        directory = Directory(gateway, host, self._guilds)
        await directory.load()
        self._reader = Reader(gateway, directory, host)
        self._poster = Poster(gateway, directory, Threads(gateway.api, self._reader.plain), host)
        self._ephemeral = Ephemeral()
        inbound = Inbound(directory, self._reader, self._ephemeral, host)
        self._opened.push_async_callback(inbound.close)
        self._opened.push_async_callback(gateway.stop_listening)
        gateway.event(inbound.on_message)
        gateway.event(inbound.on_raw_message_edit)
        gateway.event(inbound.on_raw_message_delete)
        gateway.event(inbound.on_raw_bulk_message_delete)
        gateway.event(inbound.on_interaction)
        if "reactions" in self.needs:
            gateway.ask_for_reactions()
            gateway.event(inbound.on_raw_reaction_add)
        for problem in self._missing_intents(gateway):
            log.warning("%s", problem)
        gateway.event(directory.on_connect)
        gateway.event(directory.on_guild_available)
        gateway.event(directory.on_guild_join)
        if "directory" in self.needs:
            gateway.ask_for_member_events()
            changes = members.MemberEvents(host, directory.guilds)
            gateway.event(changes.on_raw_member_remove)
            gateway.event(changes.on_socket_event_type)
        await commands.register(gateway.api, gateway.application_id, host.commands)
        await gateway.open()
        self._directory = directory

    async def refresh(self) -> str | None:
        await commands.register(
            self._gateway.api, self._gateway.application_id, self._host.commands
        )
        # Which events it is sent was settled when it connected.
        if more := sorted(self.needs & {"reactions", "directory"} - self._started_for):
            return f"Restart the server for Discord to send the events of: {', '.join(more)}."
        return None

    async def stop(self) -> None:
        self._directory = None
        await self._opened.aclose()

    def health(self) -> Health:
        return self._gateway.health()

    async def check(self) -> Sequence[str]:
        token = settings.bot_token(self._token)
        # Logging in is plain HTTP. Only a gateway that is opened needs a host.
        gateway = Gateway(cast("Host", None), self._api_url, self._gateway_url)
        try:
            await gateway.log_in(token)
            problems = await check_guilds(gateway, self._guilds, files="files" in self.needs)
            return [*problems, *self._missing_intents(gateway)]
        finally:
            await gateway.close()

    def _missing_intents(self, gateway: Gateway) -> list[str]:
        if "messages" not in self.needs or gateway.reads_everything:
            return []
        return [
            "A bot listens to messages or reactions, but Discord hides what people write from "
            "this app. Turn on Message Content Intent, on the app's Bot page."
        ]

    async def try_assumptions(
        self, posted: tuple[Outgoing, Sent] | None, *, heard: bool
    ) -> AsyncIterator[Assumption]:
        assert posted
        async for one in assumptions.try_all(self._gateway, self._poster, *posted):
            yield one

    def advice(self, about: str) -> str:
        if about == "click":
            return "The app's Interactions Endpoint URL must be empty."
        if self._gateway.reads_everything:
            return "The bot needs the permission to view the channel."
        return "Use Reply on the question with @ ON, or turn on Message Content Intent."

    async def read_directory(self, known: Collection[str]) -> Listing:
        if self._directory:
            return await members.read_listing(self._gateway, self._directory.guilds(), known)
        if self._has_host:  # The only server that it is in now need not be ours.
            raise TryLater("Discord is not connected.")
        gateway = Gateway(cast("Host", None), self._api_url, self._gateway_url)
        try:
            await gateway.log_in(settings.bot_token(self._token))
            guilds = self._guilds or await members.only_guild(gateway)
            return await members.read_listing(gateway, guilds, known)
        finally:
            await gateway.close()

    async def send(self, message: Outgoing) -> Sent:
        return await self._poster.send(message)

    async def send_ephemeral(self, message: Outgoing, event: str) -> None:
        await self._ephemeral.send(message, event)

    async def update(self, message: Outgoing, ref: str) -> str:
        return await self._poster.update(message, ref)

    async def find(self, message: Outgoing) -> Sent | None:
        return await self._poster.find(message)

    async def history(self, place: Place, since: float) -> AsyncIterator[MessageEvent]:
        async for event in self._reader.history(place, since):
            yield event

    async def transcript(self, place: Place) -> Sequence[MessageEvent | AppMessage]:
        return await self._reader.transcript(place)
