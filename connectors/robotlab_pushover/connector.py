"""`PushoverConnector`: one emergency notification for each ring."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from pydantic import SecretStr

from robotlab import ConfigError, RobotLabError
from robotlab.connector import (
    Capabilities,
    Connector,
    Health,
    Host,
    Outgoing,
    Place,
    Sent,
    Throttled,
    TryLater,
    Undeliverable,
    describe,
)
from robotlab_pushover import settings
from robotlab_pushover.api import INTERVAL, Api, BadToken
from robotlab_pushover.receipts import EXPIRE, Receipts, Ringing

_LONGEST_TEXT = 1024
_LONGEST_URL = 512
#: Seconds between repeats. Pushover allows no fewer.
_RETRY = 30
_FEW_MESSAGES = 100
_SENT_AGAIN = "\nThis is sent again. If you acknowledged an earlier copy, that did not count."
#: Real seconds that a start waits to hear of taps, since overdue steps would page someone else.
_TIME_TO_CATCH_UP = 3.0


class PushoverConnector(Connector):
    """One Pushover application. It needs no public address, since it polls for taps."""

    name = "pushover"
    capabilities = Capabilities(rungs=("pushover",))
    settings_model = settings.PushoverSettings

    def __init__(self, token: str | SecretStr, api_url: str = settings.API_URL) -> None:
        self._api = Api(api_url, token if isinstance(token, SecretStr) else SecretStr(token))
        self._watching: asyncio.Task[None] | None = None
        #: The messages that were in doubt. With no receipt, a tap on the first copy is never heard.
        self._repeats: set[str] = set()

    @classmethod
    def normalize_address(cls, address: str) -> str:
        return settings.user_key(address)

    async def start(self, host: Host) -> None:
        try:
            await self._api.call("GET", "apps/limits")
        except BadToken as error:
            raise ConfigError(str(error)) from None
        except RobotLabError:
            pass  # It may be back by the time that someone is paged.
        self._host, self._receipts = host, await Receipts.load(self._api, host)
        self._watching = asyncio.create_task(self._receipts.watch())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._receipts.caught_up.wait(), _TIME_TO_CATCH_UP)

    async def stop(self) -> None:
        if watching := self._watching:
            self._watching = None
            watching.cancel()
            await asyncio.gather(watching, return_exceptions=True)

    def health(self) -> Health:
        if (task := self._watching) and task.done() and not task.cancelled():
            return Health("dead", describe(task.exception() or RobotLabError("Polling ended.")))
        return Health()

    async def check(self) -> Sequence[str]:
        try:
            left = (await self._api.call("GET", "apps/limits")).get("remaining")
        except RobotLabError as error:
            return [str(error)]
        if isinstance(left, int) and left < _FEW_MESSAGES:
            return [f"Only {left} messages are left this month. Buy more at pushover.net."]
        return []

    async def send(self, message: Outgoing) -> Sent:
        fields, receipts = _fields(message, message.id in self._repeats), self._receipts
        ringing = Ringing(user=str(message.person), at=self._host.clock.now(), receipt="")
        async with receipts.lock(message.id):
            may_be_ringing = receipts.get(message.id) is not None
            await receipts.put(message.id, ringing)
            try:
                answer = await self._api.call("POST", "messages", **fields)
            except (TryLater, Undeliverable):
                if not may_be_ringing:
                    await receipts.forget(message.id)
                raise
            ringing = ringing | {"receipt": str(answer["receipt"])}
            await receipts.put(message.id, ringing)
        self._repeats.discard(message.id)
        return _sent(ringing)

    async def find(self, message: Outgoing) -> Sent | None:
        """Pushover lists nothing. What may have arrived is cancelled, so that only one rings."""
        async with self._receipts.lock(message.id):
            if (ringing := self._receipts.get(message.id)) and ringing["receipt"]:
                return _sent(ringing)
            self._repeats.add(message.id)
            if ringing is None:
                return None
            if (wait := ringing["at"] + INTERVAL - self._host.clock.now()) > 0:
                raise Throttled("Pushover asks for a pause after an error.", wait)
            await self._receipts.cancel(message.id)
            return None

    async def update(self, message: Outgoing, ref: str) -> str:
        async with self._receipts.lock(message.id):
            await self._receipts.cancel(message.id, ref)
        return ref


def _fields(message: Outgoing, is_repeat: bool) -> dict[str, str | int]:
    if (ring := message.ring) is None or not message.person:
        raise Undeliverable("Pushover only wakes people. Give them a chat or mail address too.")
    # Its one button always says "Acknowledge", which on an approval could be taken for consent.
    meaning = ring.choices[0].label
    note = "" if meaning.startswith("Acknowledge") else f"\nAcknowledging only means: {meaning}."
    note += _SENT_AGAIN * is_repeat
    fields: dict[str, str | int] = {
        "user": message.person,
        "message": message.text[: _LONGEST_TEXT - len(note)] + note,
        "priority": 2,
        "retry": _RETRY,
        "expire": EXPIRE,
        "tags": message.id,
    }
    if 0 < len(ring.url) <= _LONGEST_URL:
        fields |= {"url": ring.url, "url_title": "Open in RobotLab"}
    return fields


def _sent(ringing: Ringing) -> Sent:
    return Sent(Place(ringing["user"], direct=True), ringing["receipt"], ringing["at"])
