"""`TwilioConnector`, which puts the pieces together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from math import floor

from aiohttp import web
from pydantic import SecretStr

from robotlab import ConfigError
from robotlab.connector import (
    Capabilities,
    Connector,
    Host,
    MessageEvent,
    Outgoing,
    Place,
    Sent,
    TryLater,
    phone_number,
)
from robotlab_twilio import checks, events
from robotlab_twilio.api import Api, Json, Rejected, created_at
from robotlab_twilio.callbacks import PATHS, Callbacks
from robotlab_twilio.ringing import Ringer
from robotlab_twilio.settings import API_URL, NO_PUBLIC_URL, TwilioSettings


class TwilioConnector(Connector):
    """One Twilio number, which texts and calls each person's `phone`."""

    name = "twilio"
    capabilities = Capabilities(rungs=("sms", "call"))
    settings_model = TwilioSettings
    exclusive = False
    prunable = ("menu:", "sent:")

    def __init__(
        self,
        account_sid: str,
        auth_token: str | SecretStr,
        from_: str,
        public_url: str = "",
        api_url: str = API_URL,
    ) -> None:
        token = auth_token.get_secret_value() if isinstance(auth_token, SecretStr) else auth_token
        self._account_sid, self._auth_token = account_sid, token.strip()
        self._number, self._api_url = phone_number(from_), api_url
        self._public_url = public_url.rstrip("/")
        self._callbacks: Callbacks | None = None

    @classmethod
    def normalize_address(cls, address: str) -> str:
        return phone_number(address)

    async def start(self, host: Host) -> None:
        if not (public_url := self._public_url or host.public_url):
            raise ConfigError(NO_PUBLIC_URL)
        self._api = Api(self._api_url, self._account_sid, self._auth_token)
        self._ringer = Ringer(self._api, host, self._number, public_url)
        self._callbacks = Callbacks(host, public_url, self._auth_token)
        # Keys and replies are taken even while Twilio's API cannot be reached.
        with suppress(TryLater, Rejected):
            await _account(self._api)

    async def stop(self) -> None:
        if self._callbacks:
            self._callbacks = None
            await self._api.aclose()

    async def check(self) -> Sequence[str]:
        async with aclosing(Api(self._api_url, self._account_sid, self._auth_token)) as api:
            found = checks.problems(api, await _account(api), self._number, self._public_url)
            return [problem async for problem in found]

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.post(path, self._serve) for path in PATHS]

    async def _serve(self, request: web.Request) -> web.Response:
        if self._callbacks is None:
            return web.Response(status=503, text="The Twilio connector is not running.")
        return await self._callbacks.handle(request)

    async def send(self, message: Outgoing) -> Sent:
        return await self._ringer.send(message)

    async def find(self, message: Outgoing) -> Sent | None:
        return await self._ringer.find(message)

    async def update(self, message: Outgoing, ref: str) -> str:
        if message.ring and message.ring.rung == "call":
            await self._ringer.hang_up(ref)
        return ref

    async def history(self, place: Place, since: float) -> AsyncIterator[MessageEvent]:
        """Twilio keeps the texts that it could not hand to us."""
        found = []
        async with aclosing(
            self._api.each("Messages", From=place.channel, To=self._number)
        ) as rows:
            async for row in rows:
                if (at := created_at(row)) < floor(since):
                    break
                found.append(events.text_event(row["sid"], place.channel, row["body"] or "", at))
        for event in filter(None, reversed(found)):
            yield event


async def _account(api: Api) -> Json:
    try:
        return await api.get()
    except Rejected as error:
        if error.status == 401:
            raise ConfigError(str(error)) from None
        raise
