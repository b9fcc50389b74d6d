"""`SlackConnector`, which puts the pieces together."""

import logging
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from aiohttp import web
from pydantic import SecretStr
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from robotlab.connector import (
    AppMessage,
    Assumption,
    Capabilities,
    Clock,
    CommandInfo,
    Connector,
    Health,
    Host,
    Listing,
    MessageEvent,
    Outgoing,
    Place,
    Sent,
    Urgency,
)
from robotlab.connector.rate_limits import RateLimiter
from robotlab_slack import assumptions, credentials
from robotlab_slack.addresses import CHANNEL_ID, channel_id_or_name, member_id
from robotlab_slack.api import Api, Json
from robotlab_slack.directory import Directory
from robotlab_slack.inbound import Inbound
from robotlab_slack.manifest import EVENTS_PATH, build_manifest
from robotlab_slack.members import read_listing, set_members
from robotlab_slack.posting import Poster
from robotlab_slack.reading import Reader, is_from_a_person
from robotlab_slack.socket_mode import Socket

log = logging.getLogger(__name__)


class SlackConnector(Connector):
    """One Slack workspace. `app_token` selects Socket Mode, and `signing_secret` HTTP."""

    name = "slack"
    capabilities = Capabilities(
        actions=True,
        forms=True,
        command_forms=True,
        history="complete",
        files=True,
        long_text=9_000,
        times=True,
    )
    settings_model = credentials.SlackSettings
    exclusive = False
    prunable = ("copy:", "files:", "rate:")

    def __init__(
        self,
        bot_token: str | SecretStr,
        app_token: str | SecretStr | None = None,
        signing_secret: str | SecretStr | None = None,
        api_url: str = credentials.API_URL,
        rate_factor: float = 1,
        user_token: str | SecretStr | None = None,
    ) -> None:
        self._bot_token = credentials.reveal(bot_token)
        self._app_token = credentials.reveal(app_token)
        self._signing_secret = credentials.reveal(signing_secret)
        self._user_token = credentials.reveal(user_token)
        self._api_url = api_url
        self._rate_factor = rate_factor
        self._opened = AsyncExitStack()
        self._app: AsyncApp | None = None
        self._socket: Socket | None = None
        self._warned_of_signature = False

    @classmethod
    def normalize_address(cls, address: str) -> str:
        return member_id(address)

    @classmethod
    def normalize_room(cls, channel: str) -> str:
        return channel_id_or_name(channel)

    @classmethod
    def is_room_id(cls, channel: str) -> bool:
        return bool(CHANNEL_ID.fullmatch(channel))

    @classmethod
    def manifest(
        cls,
        commands: Sequence[CommandInfo],
        *,
        name: str = "RobotLab",
        request_url: str | None = None,
        needs: Collection[str] = (),
    ) -> dict[str, Any]:
        """An app manifest: for HTTP with a `request_url`, else for Socket Mode.

        A command that Slack would not register is left out, with a logged warning.
        """
        return build_manifest(commands, name, request_url, needs)

    async def start(self, host: Host) -> None:
        self._check_shapes()
        self._api = Api(
            self._bot_token, self._api_url, host.clock, RateLimiter(host), self._rate_factor
        )
        self._opened.push_async_callback(self._api.close)
        self._me = me = await credentials.identify(self._api, host.clock, self.needs)
        self._clock = host.clock
        self._directory = Directory(self._api, me, host)
        self._opened.push_async_callback(self._directory.close)
        self._reader = Reader(host, self._api, me.user)
        self._poster = Poster(self._api, self._directory, me, host)
        inbound = Inbound(self._api, self._directory, self._reader, me, host)
        self._opened.push_async_callback(inbound.close)
        self._app = inbound.bolt_app(self._signing_secret)
        if self._app_token:
            url = await credentials.socket_url(self._api, host.clock, self._app_token)
            self._socket = socket = Socket(self._app, self._app_token, host.reconnected)
            self._opened.push_async_callback(socket.close)
            await socket.open(url)

    async def refresh(self) -> str:
        return (
            "Slack takes commands and permissions from the app's manifest, so update that from "
            "`robotlab slack manifest`. Until then a new command works as /robotlab NAME."
        )

    async def stop(self) -> None:
        self._app = None
        await self._opened.aclose()

    def health(self) -> Health:
        return self._socket.health() if self._socket else Health()

    async def check(self) -> Sequence[str]:
        self._check_shapes()
        problems: list[str] = []
        clock = Clock()
        api = Api(self._bot_token, self._api_url, clock)
        try:
            await credentials.identify(api, clock, self.needs, problems.append)
            if self._app_token:  # Slack sends no events to an address until it is opened.
                await credentials.socket_url(api, clock, self._app_token)
        finally:
            await api.close()
        return problems

    async def try_assumptions(
        self, posted: tuple[Outgoing, Sent] | None, *, heard: bool
    ) -> AsyncIterator[Assumption]:
        assert posted
        reactions = "reactions" in self.needs
        async for one in assumptions.try_all(self._api, self._poster, *posted, reactions=reactions):
            yield one

    def advice(self, about: str) -> str:
        setting = "Interactivity" if about == "click" else "Event Subscriptions"
        advice = f"Compare the app's {setting} page with `robotlab slack manifest`."
        if self._app_token:
            return advice
        return (
            f"{advice} Its request URL must end in {EVENTS_PATH} and reach this machine, and "
            "slack.signing_secret must be the app's."
        )

    async def read_directory(self, known: Collection[str]) -> Listing:
        if self._app:
            return await read_listing(self._api, self._me, self._clock)
        self._check_shapes()
        clock = Clock()
        api = Api(self._bot_token, self._api_url, clock)
        try:
            return await read_listing(api, await credentials.identify(api, clock), clock)
        finally:
            await api.close()

    async def set_group(self, name: str, addresses: Sequence[str]) -> None:
        if self._app:
            await set_members(self._api, name, addresses, self._user_token)
            return
        self._check_shapes()
        api = Api(self._bot_token, self._api_url, Clock())
        try:
            await set_members(api, name, addresses, self._user_token)
        finally:
            await api.close()

    def _check_shapes(self) -> None:
        credentials.check_shapes(self._bot_token, self._app_token, self._signing_secret)
        credentials.check_user_token(self._user_token)

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.post(EVENTS_PATH, self._serve)] if self._signing_secret else []

    async def _serve(self, request: web.Request) -> web.Response:
        app = self._app
        if app is None:
            return web.Response(status=503, text="Slack is not connected.")
        try:
            parsed = await to_bolt_request(request)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # Bolt picks the body apart before it checks the signature.
            return web.Response(status=400, text="This is not a request from Slack.")
        response = await app.async_dispatch(parsed)
        if response.status == 401 and not self._warned_of_signature:
            self._warned_of_signature = True
            log.warning(
                "A request to %s had a bad signature. If Slack sent it, check "
                "slack.signing_secret and this machine's clock.",
                EVENTS_PATH,
            )
        return await to_aiohttp_response(response)

    async def send(self, message: Outgoing) -> Sent:
        return await self._poster.send(message)

    async def send_ephemeral(self, message: Outgoing, event: str) -> None:
        await self._poster.send_ephemeral(message)

    async def update(self, message: Outgoing, ref: str) -> str:
        return await self._poster.update(message, ref)

    async def find(self, message: Outgoing) -> Sent | None:
        return await self._poster.find(message)

    async def history(self, place: Place, since: float) -> AsyncIterator[MessageEvent]:
        """With no thread in `place`, the main box of the conversation."""
        async for message in self._messages(place, since):
            # The first message of a thread comes back whatever `oldest` says.
            if is_from_a_person(message) and float(message["ts"]) > since:
                sender = await self._directory.sender(message["user"])
                yield self._reader.event(message, place.channel, sender)

    async def transcript(self, place: Place) -> Sequence[MessageEvent | AppMessage]:
        found: list[MessageEvent | AppMessage] = []
        async for message in self._messages(place, 0):
            if is_from_a_person(message):
                sender = await self._directory.sender(message["user"])
                found.append(self._reader.event(message, place.channel, sender))
            elif posted := self._reader.app_message(message):
                found.append(posted)
        return found

    async def _messages(self, place: Place, since: float) -> AsyncIterator[Json]:
        read = partial(
            self._api.read_all, urgency=Urgency.ANSWER, channel=place.channel, oldest=f"{since:.6f}"
        )
        if place.thread:
            async for message in read("conversations.replies", "messages", ts=place.thread):
                yield message
        else:
            newest_first = [message async for message in read("conversations.history", "messages")]
            for message in reversed(newest_first):
                yield message
