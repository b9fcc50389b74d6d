"""Sends a text or makes a call, finds one that is in doubt, and hangs up."""

from robotlab.connector import Host, Outgoing, Place, Ring, Sent, Undeliverable
from robotlab_twilio import events, gsm, twiml
from robotlab_twilio.api import Api, Json, Rejected, created_at
from robotlab_twilio.callbacks import callback_url

#: Seconds. By default a text may wait ten hours in Twilio's queue, and wake someone for nothing.
_QUEUE_FOR = 300
#: Seconds. It has ended before the same person can be called again.
_RING_FOR = 50
#: Seconds by which Twilio's clock may be behind ours.
_CLOCK_SKEW = 30
_CALL_HAS_ENDED = (21220, 20404)
_LIVE = ("queued", "initiated", "ringing", "in-progress")
_RESOURCES = {"sms": "Messages", "call": "Calls"}


class Ringer:
    def __init__(self, api: Api, host: Host, number: str, public_url: str) -> None:
        self._api, self._host, self._number, self._public_url = api, host, number, public_url

    async def send(self, message: Outgoing) -> Sent:
        ring = _ring_of(message)
        fields: Json = {"To": message.person, "From": self._number}
        fields["StatusCallback"] = callback_url(self._public_url, "status", message.id)
        if ring.rung == "sms":
            fields |= {"Body": _body(message), "ValidityPeriod": _QUEUE_FOR}
        else:
            menu: Json = {"text": message.text, "choices": {c.value: c.label for c in ring.choices}}
            # To be read again after a wrong key.
            await self._host.save(f"menu:{message.id}", menu | {"number": message.person})
            action = callback_url(self._public_url, "key", message.id)
            fields |= {"Twiml": twiml.menu(**menu, action=action), "Timeout": _RING_FOR}
        return await self._claim(message, await self._api.post(_RESOURCES[ring.rung], **fields))

    async def find(self, message: Outgoing) -> Sent | None:
        """Twilio takes no idempotency key, so ours is one like it that no other has claimed.

        The list is not filtered by date, which would leave out all that is still queued.
        """
        kind, since = _RESOURCES[_ring_of(message).rung], message.created_at - _CLOCK_SKEW
        for row in await self._api.rows(kind, since, To=str(message.person), From=self._number):
            if not _may_be(message, row, since):
                continue
            if await self._host.load(f"sent:{row['sid']}") in (None, message.id):
                # If it has already ended, we may have been down for its callback.
                ending = row["sid"], row.get("status", ""), row.get("error_code")
                if bounce := events.bounce_event(message.id, *ending):
                    await self._host.accept(bounce)
                return await self._claim(message, row)
        return None

    async def _claim(self, message: Outgoing, resource: Json) -> Sent:
        await self._host.save(f"sent:{resource['sid']}", message.id)
        return Sent(
            Place(str(message.person), direct=True), resource["sid"], self._host.clock.now()
        )

    async def hang_up(self, sid: str) -> None:
        """Someone who has picked up is told why, and not just cut off."""
        try:
            call = await self._api.post(f"Calls/{sid}", Status="canceled")
            if call.get("status") == "in-progress":
                goodbye = twiml.goodbye("This no longer needs your answer.")
                await self._api.post(f"Calls/{sid}", Twiml=goodbye)
        except Rejected as error:
            if error.code not in _CALL_HAS_ENDED:
                raise


def _may_be(message: Outgoing, row: Json, since: float) -> bool:
    """A text has codes that no other has. The list does not show what a call was about."""
    if _ring_of(message).rung == "sms":
        # A trial account puts its own words first.
        return str(row.get("body")).endswith(_body(message))
    return row.get("status") in _LIVE or (created_at(row) or 0) >= since


def _ring_of(message: Outgoing) -> Ring:
    if message.ring is None:
        raise Undeliverable("Twilio only wakes people, as a rung of a ladder. Ask in chat or mail.")
    return message.ring


def _body(message: Outgoing) -> str:
    ring = _ring_of(message)
    return gsm.fit(message.text, ring.hint, ring.url)
