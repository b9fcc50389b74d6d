"""Phones in memory, and one person's phone as a test sees it."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from robotlab.clock import Clock
from robotlab.connector import (
    ActionEvent,
    BounceEvent,
    Capabilities,
    Connector,
    Event,
    Host,
    MessageEvent,
    Outgoing,
    Place,
    Sender,
    Sent,
    Undeliverable,
)
from robotlab.ids import new_id


@dataclass
class Rang:
    """One text, call or alarm."""

    id: str
    address: str
    rung: str
    at: float
    #: With its reply codes, if it is a text message.
    text: str
    choices: list[str]
    #: The platform has hung up, or cancelled the alarm.
    was_stopped: bool = False


class MemoryPhones(Connector):
    """It outlives the platform, as a real service does."""

    name = "phones"

    def __init__(self, clock: Clock, rungs: Collection[str]) -> None:
        self.capabilities = Capabilities(rungs=tuple(rungs))
        self.host: Host | None = None
        self.rings: dict[str, Rang] = {}
        self._clock = clock

    async def start(self, host: Host) -> None:
        self.host = host

    async def stop(self) -> None:
        self.host = None

    async def send(self, message: Outgoing) -> Sent:
        if message.ring is None or message.person is None or message.id in self.rings:
            raise Undeliverable("A phone takes nothing but rings, each of them once.")
        ring = message.ring
        text = " ".join(filter(None, [message.text, ring.hint, ring.url]))
        labels = [choice.label for choice in ring.choices]
        rang = Rang(message.id, message.person, ring.rung, self._clock.now(), text, labels)
        self.rings[message.id] = rang
        return _sent(rang)

    async def find(self, message: Outgoing) -> Sent | None:
        return _sent(self.rings[message.id]) if message.id in self.rings else None

    async def update(self, message: Outgoing, ref: str) -> str:
        self.rings[ref].was_stopped = True
        return ref


def _sent(rang: Rang) -> Sent:
    return Sent(Place(rang.address, direct=True), rang.id, rang.at)


class Phone:
    """Each action is about the latest ring unless it is given one, and returns what was replied."""

    def __init__(
        self,
        service: MemoryPhones,
        addresses: dict[str, str],
        settle: Callable[[], Awaitable[None]],
    ) -> None:
        self._service, self._addresses, self._settle = service, addresses, settle

    @property
    def rings(self) -> list[Rang]:
        rings = self._service.rings.values()
        return [rang for rang in rings if self._addresses.get(rang.rung) == rang.address]

    @property
    def rungs(self) -> list[str]:
        return [rang.rung for rang in self.rings]

    async def press(self, choice: str, rang: Rang | None = None) -> str | None:
        """Press the key of a choice, or tap it."""
        rang = rang or self.rings[-1]
        return await self._hand_in(
            ActionEvent(
                id=new_id("e"),
                sender=Sender(rang.address),
                place=Place(rang.address, direct=True),
                question=rang.id,
                value=str(rang.choices.index(choice) + 1),
            )
        )

    async def text(self, text: str) -> str | None:
        id, number = new_id("e"), self._addresses["sms"]
        place = Place(number, direct=True)
        return await self._hand_in(
            MessageEvent(id=id, ref=id, sender=Sender(number), place=place, text=text)
        )

    async def miss(self, reason: str = "no answer", rang: Rang | None = None) -> None:
        """The text is not delivered, or the call ends."""
        rang = rang or self.rings[-1]
        await self._hand_in(BounceEvent(id=new_id("e"), delivery=rang.id, reason=reason))

    async def _hand_in(self, event: Event) -> str | None:
        if self._service.host is None:
            raise RuntimeError("The platform is stopped. Call `await lab.start()` first.")
        reply = await self._service.host.accept(event)
        await self._settle()
        return reply
