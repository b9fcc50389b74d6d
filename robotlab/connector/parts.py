"""A message that a service shows as several, none of which may be lost or doubled.

Sending and updating are the same job: make the parts that the service has match those to be shown.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from typing import Generic, TypeVar

from robotlab.connector.events import Place
from robotlab.connector.host import Host
from robotlab.connector.messages import Outgoing, TryLater, Undeliverable

__all__ = ["Part", "PartsPoster", "SentParts"]

#: One part, in the service's own form.
Body = TypeVar("Body")


@dataclass
class Part:
    """One message on the service."""

    channel: str
    id: str
    #: Of what it shows. Empty if that is not known.
    digest: str = ""


@dataclass
class SentParts:
    """What the service has of one outgoing message."""

    place: Place
    parts: list[Part] = field(default_factory=list)
    #: A part may have been posted or deleted without our hearing of it.
    in_doubt: bool = False
    #: How many parts have been deleted, so that a new part never has the idempotency key of one.
    deleted: int = 0
    #: Whether it is saved. The usual message has one part, and its ref says all there is to know.
    kept: bool = False

    def add(self, part: Part) -> None:
        """The first part starts the thread, if there is none."""
        self.parts.append(part)
        self.place = replace(self.place, thread=self.place.thread or part.id)


class PartsPoster(ABC, Generic[Body]):
    """It saves under keys that begin with "copy:", which belong in `Connector.prunable`.

    A connector's `send` calls `send_parts(message, await sent_so_far(message))`, its `update` calls
    `update_parts`, and its `find` calls `find_whole`.
    """

    #: The client library repeats a post by itself, so a refusal may follow a post that arrived.
    repeats_posts = False

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    async def place_for(self, message: Outgoing) -> Place:
        """Where its first part is to go."""

    @abstractmethod
    async def draw(self, message: Outgoing, place: Place) -> list[Body]:
        """The body of each part."""

    @abstractmethod
    def digest(self, body: Body) -> str:
        """A part is edited only if this has changed."""

    @abstractmethod
    async def post_part(self, message: Outgoing, sent: SentParts, body: Body) -> None:
        """Post the next part, and add it to `sent`."""

    @abstractmethod
    async def edit_part(self, message: Outgoing, part: Part, number: int, body: Body) -> None: ...

    @abstractmethod
    async def delete_part(self, message: Outgoing, part: Part) -> None:
        """One that is already gone is no error."""

    @abstractmethod
    async def find_parts(self, message: Outgoing, sent: SentParts, bodies: list[Body]) -> None:
        """Correct `sent` from the service's history."""

    async def send_parts(self, message: Outgoing, sent: SentParts) -> None:
        """Go on from what `sent_so_far` returned."""
        bodies = await self.draw(message, sent.place)
        sent.kept |= len(bodies) > 1
        if sent.in_doubt:
            await self._settle_doubt(message, sent, bodies)
        for number, body in enumerate(bodies):
            if number == len(sent.parts):
                await self._post(message, sent, body)
            # A part that was just posted differs too, if its key brought back an earlier try.
            if (part := sent.parts[number]).digest != (digest := self.digest(body)):
                part.digest = ""
                await self._save(message, sent)
                await self.edit_part(message, part, number, body)
                part.digest = digest
        while len(sent.parts) > len(bodies):
            sent.in_doubt = True
            await self._save(message, sent)
            await self.delete_part(message, sent.parts[-1])
            sent.parts.pop()
            sent.in_doubt, sent.deleted = False, sent.deleted + 1
        await self._save(message, sent)

    async def update_parts(self, message: Outgoing, place: Place, first: Part) -> SentParts:
        sent = await self._load(message)
        # If two leaders were sending it, what is saved may be about the other's attempt.
        if sent is None or [part.id for part in sent.parts[:1]] != [first.id]:
            sent = SentParts(place)
            sent.add(first)
        elif len(sent.parts) == 1:  # A leader that was paused may have changed it, with no record.
            sent.parts[0].digest = ""
        elif message.buttons:  # A digest need not tell one button from another.
            sent.parts[-1].digest = ""
        await self.send_parts(message, sent)
        return sent

    async def find_whole(self, message: Outgoing) -> SentParts | None:
        """None for a message that is there in part, or is out of date: sending completes it."""
        sent = await self.sent_so_far(message)
        bodies = await self.draw(message, sent.place)
        # Saved first, so that if the history cannot be read now, it is read before the next post.
        sent.in_doubt = sent.kept = True
        await self._save(message, sent)
        await self._settle_doubt(message, sent, bodies)
        await self._save(message, sent)
        is_whole = [part.digest for part in sent.parts] == list(map(self.digest, bodies))
        return sent if is_whole else None

    async def sent_so_far(self, message: Outgoing) -> SentParts:
        return await self._load(message) or SentParts(await self.place_for(message))

    async def _post(self, message: Outgoing, sent: SentParts, body: Body) -> None:
        sent.in_doubt = True
        await self._save(message, sent)
        try:
            await self.post_part(message, sent, body)
        except Exception as error:
            if isinstance(error, TryLater | Undeliverable):
                sent.in_doubt = self.repeats_posts and bool(sent.parts)
            sent.kept |= sent.in_doubt
            await self._save(message, sent)
            raise
        sent.in_doubt = False

    async def _settle_doubt(self, message: Outgoing, sent: SentParts, bodies: list[Body]) -> None:
        try:
            await self.find_parts(message, sent, bodies)
        except Undeliverable:
            # We may not look. Better twice than never: write all that is known again.
            sent.parts = [replace(part, digest="") for part in sent.parts]
        sent.in_doubt = False

    async def _load(self, message: Outgoing) -> SentParts | None:
        if not (saved := await self.host.load(f"copy:{message.id}")):
            return None
        parts = [Part(**part) for part in saved["parts"]]
        return SentParts(**saved | {"place": Place(**saved["place"]), "parts": parts})

    async def _save(self, message: Outgoing, sent: SentParts) -> None:
        if sent.kept:
            await self.host.save(f"copy:{message.id}", asdict(sent))
