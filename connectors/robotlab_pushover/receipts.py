"""The notifications that may be ringing. Their receipts are polled for a tap."""

import asyncio
import logging
from contextlib import suppress
from typing import NoReturn, TypedDict
from weakref import WeakValueDictionary

from robotlab import RobotLabError, StoreError
from robotlab.connector import (
    ACKNOWLEDGE,
    ActionEvent,
    BounceEvent,
    Host,
    Place,
    Sender,
    Undeliverable,
    describe,
)
from robotlab_pushover.api import INTERVAL, Api

log = logging.getLogger(__name__)

#: Pushover's longest. Its repeats end sooner, after 50, but until then a tap still counts.
EXPIRE = 10_800
_KEY, _POLLED_AT = "ringing", "polled at"


class Ringing(TypedDict):
    user: str
    at: float
    #: Empty from just before it is sent until Pushover has answered.
    receipt: str


class Receipts:
    """Each is known by its message's id, which is also its tag at Pushover."""

    def __init__(self, api: Api, host: Host, saved: dict[str, Ringing]) -> None:
        self._api, self._host, self._ringing = api, host, saved
        self._locks = WeakValueDictionary[str, asyncio.Lock]()
        self._added = asyncio.Event()
        self._is_failing = False
        #: Set once the taps that came while we were down have been looked for.
        self.caught_up = asyncio.Event()

    @classmethod
    async def load(cls, api: Api, host: Host) -> "Receipts":
        return cls(api, host, dict(await host.load(_KEY) or {}))

    def lock(self, id: str) -> asyncio.Lock:
        """Held to send or cancel, so that cancelling one attempt never silences the next."""
        return self._locks.setdefault(id, asyncio.Lock())

    def get(self, id: str) -> Ringing | None:
        return self._ringing.get(id)

    async def put(self, id: str, ringing: Ringing) -> None:
        self._ringing[id] = ringing
        self._added.set()
        await self._host.save(_KEY, dict(self._ringing), as_leader=True)

    async def forget(self, id: str) -> None:
        if self._ringing.pop(id, None):
            await self._host.save(_KEY, dict(self._ringing), as_leader=True)

    async def cancel(self, id: str, receipt: str = "") -> None:
        """First by its tag, which also reaches an attempt whose receipt never came."""
        for path in filter(None, [f"cancel_by_tag/{id}", receipt and f"{receipt}/cancel"]):
            try:
                await self._api.call("POST", f"receipts/{path}")
                break
            except Undeliverable as error:
                log.warning("Pushover refused to stop a notification. %s", error)
        await self.forget(id)

    async def watch(self) -> NoReturn:
        if self._host.clock.now() >= (await self._host.load(_POLLED_AT) or 0) + INTERVAL:
            await self._poll()
        self.caught_up.set()
        while True:
            self._added.clear()
            if not self._ringing:
                await self._added.wait()
            await self._host.clock.sleep(INTERVAL)
            await self._poll()

    async def _poll(self) -> None:
        errors = [error for id in list(self._ringing) if (error := await self._try(id))]
        if errors and not self._is_failing:
            log.warning("Taps in Pushover will be heard late. %s", describe(errors[0]))
        self._is_failing = bool(errors)
        if self._ringing:
            with suppress(StoreError):
                await self._host.save(_POLLED_AT, self._host.clock.now())

    async def _try(self, id: str) -> RobotLabError | None:
        try:
            await self._look_at(id)
        except Undeliverable as error:  # Pushover blocks those who repeat a call that it refuses.
            log.warning("A tap on a notification will not be heard. %s", error)
            self._ringing.pop(id, None)
        except RobotLabError as error:
            return error
        return None

    async def _look_at(self, id: str) -> None:
        if self.lock(id).locked():
            return
        async with self.lock(id):
            if (ringing := self.get(id)) is None:
                return
            if not ringing["receipt"]:
                # If its question has closed since, nothing else would ever stop it.
                await self.cancel(id)
                return
        found = await self._api.call("GET", f"receipts/{ringing['receipt']}")
        if found.get("acknowledged"):
            user = ringing["user"]
            tap = ActionEvent(
                id=f"tap:{id}",
                sender=Sender(user),
                place=Place(user, direct=True),
                question=id,
                value=ACKNOWLEDGE,
                at=found.get("acknowledged_at") or None,
            )
            await self._host.accept(tap)
        elif found.get("expired") or self._host.clock.now() > ringing["at"] + 2 * EXPIRE:
            await self._host.accept(BounceEvent(id=f"end:{id}", delivery=id, reason="no tap came"))
        else:
            return
        await self.forget(id)
