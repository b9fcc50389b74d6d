"""`NtfyConnector`: one notification of the highest priority for each ring."""

import logging
from collections.abc import Sequence
from typing import Any

from aiohttp import web
from pydantic import SecretStr

from robotlab import ConfigError, RobotLabError
from robotlab.connector import (
    Capabilities,
    Connector,
    Host,
    Outgoing,
    Place,
    Sent,
    Undeliverable,
)
from robotlab.connector.rate_limits import Limit, RateLimiter
from robotlab_ntfy import settings, taps
from robotlab_ntfy.api import Api, BadToken

log = logging.getLogger(__name__)

#: A server's default: 60 at once, and then one every five seconds.
_REQUESTS = Limit("ntfy", 60, 300)
#: Characters that fit in its 4,096 bytes, whichever they are.
_LONGEST_TEXT = 1000
#: Seconds by which the server's clock may be behind ours.
_SKEW = 600


class NtfyConnector(Connector):
    """One ntfy server, on which each person has a topic of their own."""

    name = "ntfy"
    capabilities = Capabilities(rungs=("ntfy",))
    settings_model = settings.NtfySettings
    exclusive = False
    prunable = (taps.PREFIX, "rate:")

    def __init__(
        self, api_url: str = settings.API_URL, token: str | SecretStr | None = None
    ) -> None:
        self._api = Api(api_url, SecretStr(token) if isinstance(token, str) else token)
        self._has_token = token is not None
        self._host: Host | None = None

    @classmethod
    def normalize_address(cls, address: str) -> str:
        return settings.topic(address)

    async def start(self, host: Host) -> None:
        try:
            if self._has_token:
                await self._api.call("GET", "v1/account")
        except BadToken as error:
            raise ConfigError(str(error)) from None
        except RobotLabError:
            pass  # It may be back by the time that someone is paged.
        if not host.public_url:
            log.warning("Notifications in ntfy have no button, since http.public_url is not set.")
        self._host, self._limiter = host, RateLimiter(host)

    async def stop(self) -> None:
        pass

    async def check(self) -> Sequence[str]:
        try:
            await self._api.call("GET", "v1/account" if self._has_token else "v1/health")
        except RobotLabError as error:
            return [str(error)]
        return []

    def routes(self) -> Sequence[web.RouteDef]:
        async def tap(request: web.Request) -> web.Response:
            return await taps.take(self._host, request.match_info["token"])

        # Not GET, which a link preview would send.
        return [web.post(taps.PATH + "{token}", tap)]

    async def send(self, message: Outgoing) -> Sent:
        assert self._host
        if (ring := message.ring) is None or not (topic := message.person):
            raise Undeliverable("ntfy only wakes people. Give them a chat or mail address too.")
        await self._limiter.acquire(message.urgency, _REQUESTS)
        # As JSON, where no text can become a header or an action.
        body: dict[str, Any] = {
            "topic": topic,
            "sequence_id": message.id,
            "title": "RobotLab",
            "message": message.text[:_LONGEST_TEXT],
            "priority": 5,
        }
        if self._host.public_url:
            url, label = await taps.new_url(self._host, message), ring.choices[0].label
            button = {"action": "http", "method": "POST", "clear": True}
            body["actions"] = [button | {"label": label, "url": url}]
        if ring.url:
            body["click"] = ring.url
        if "id" not in await self._api.call("POST", "", body):
            raise Undeliverable("That is no ntfy server's answer. Check ntfy.api_url.")
        return self._sent(message)

    async def find(self, message: Outgoing) -> Sent | None:
        """A repeat has the same sequence id, so it should replace the first on the phone."""
        await self._limiter.acquire(message.urgency, _REQUESTS)
        try:
            found = await self._api.find(
                str(message.person), message.id, message.created_at - _SKEW
            )
        except Undeliverable:  # The token may only write.
            return None
        return self._sent(message) if found else None

    async def update(self, message: Outgoing, ref: str) -> str:
        await self._limiter.acquire(message.urgency, _REQUESTS)
        topic = message.place.channel if message.place else message.person
        try:
            await self._api.call("PUT", f"{topic}/{message.id}/clear")
        except Undeliverable as error:
            log.warning("A notification could not be cleared. %s", error)
        return ref

    def _sent(self, message: Outgoing) -> Sent:
        assert self._host
        return Sent(Place(str(message.person), direct=True), message.id, self._host.clock.now())
