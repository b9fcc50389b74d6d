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
        old_auth_token: str | SecretStr | None = None,
    ) -> None:
        self._account_sid, self._auth_token = account_sid, _bare(auth_token)
        self._signers = [_bare(one) for one in (auth_token, old_auth_token) if one]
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
        self._callbacks = Callbacks(host, public_url, self._signers)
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
        number, since = place.channel, floor(since)
        for row in reversed(await self._api.rows("Messages", since, From=number, To=self._number)):
            # One with no time could be a bare "ack" from long ago.
            at = created_at(row) or 0
            event = events.text_event(row["sid"], number, row.get("body") or "", at)
            if event and at >= since:
                yield event


def _bare(token: str | SecretStr) -> str:
    return (token.get_secret_value() if isinstance(token, SecretStr) else token).strip()


async def _account(api: Api) -> Json:
    try:
        return await api.get()
    except Rejected as error:
        if error.status == 401:
            raise ConfigError(str(error)) from None
        raise
