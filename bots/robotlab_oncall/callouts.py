"""The audience "callout:NAME": a webhook or an Events API v2 service that can ring a phone.

It is a connector, so that calls are retried, and given up on, as messages to people are.
"""

from contextlib import suppress
from typing import Any

from robotlab import Transaction, UsageError
from robotlab.connector import Connector, Host, Outgoing, Place, Sent, TryLater, Undeliverable
from robotlab.connector.http import request
from robotlab_oncall import incidents
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.wording import one_line


@bot.connector
def make_connector() -> Connector | None:
    return Callouts() if settings().callouts else None


class Callouts(Connector):
    """A call lasts as long as its question, whose id is the call's key at the other end."""

    name = "callout"

    async def start(self, host: Host) -> None:
        self._clock = host.clock

    async def stop(self) -> None:
        pass

    async def send(self, message: Outgoing) -> Sent:
        card, ended_call = message.card, message.metadata.get(incidents.ENDS_CALL)
        # A message with a place is a later pass of the policy, in the first one's thread.
        call = ended_call or (card.question if card else message.id)
        place = message.place or Place(str(message.person), call, direct=True)
        if ended_call:
            await _call(place, "closed", message)
        elif card and not card.is_open and incidents.NUMBER in message.metadata:
            # The page has ended since an attempt that may have arrived.
            if _went_unanswered(message):
                await _call(place, "page", message)
            await _end(place, message)
        else:
            await _call(place, "page", message)
        return Sent(place, message.id, self._clock.now())

    async def update(self, message: Outgoing, ref: str) -> str:
        if message.place and message.card and not message.card.is_open:
            await _end(message.place, message)
        return ref


async def _end(place: Place, message: Outgoing) -> None:
    """A page that nobody answered is left ringing, for its incident to end."""

    def leave_ringing(tx: Transaction, number: int) -> None:
        with suppress(UsageError):  # the incident has been pruned
            incident = incidents.load(tx, number)
            incidents.leave_ringing(tx, incident, place.channel, str(place.thread))

    if not _went_unanswered(message):
        await _call(place, "closed", message)
    elif number := message.metadata.get(incidents.NUMBER):
        await bot.transaction(lambda tx: leave_ringing(tx, number))


def _went_unanswered(message: Outgoing) -> bool:
    return message.card is not None and message.card.state == "expired"


async def _call(place: Place, event: str, message: Outgoing) -> None:
    name, card = place.channel, message.card
    if (callout := settings().callouts.get(name)) is None:
        raise Undeliverable(f"[oncall.callouts] has no {name!r}. Add it, or change the audience.")
    details = {"detail": card.detail if card else "", "status": card.status if card else ""}
    body: dict[str, Any] = {"event": event, "id": place.thread, "text": message.text, **details}
    if callout.routing_key:
        body = {
            "routing_key": callout.routing_key.get_secret_value(),
            "dedup_key": place.thread,
            "event_action": "trigger" if event == "page" else "resolve",
            "client": "RobotLab",
            "payload": {
                "summary": one_line(message.text, 1024),
                "source": "RobotLab",
                "severity": "critical",
                "custom_details": details,
            },
        }
    service, url = f"The call-out {name}", callout.url.get_secret_value()
    bearer = f"Bearer {callout.token.get_secret_value()}" if callout.token else None
    # No error here quotes the reply, which may hold a secret.
    async with request(service, "POST", url, authorization=bearer, json=body) as response:
        status = response.status
    if status in (408, 429) or status >= 500:
        raise TryLater(f"{service} answered {status}.")
    if status >= 300:
        raise Undeliverable(f"{service} answered {status}. Check its url and its key.")
