"""What is remembered of sent messages. Discord keeps neither their nonces nor any metadata."""

from dataclasses import asdict, dataclass, field

from robotlab.connector import Host, Outgoing, Place


@dataclass
class Part:
    """One message on Discord."""

    channel: str
    id: str
    #: Of what it shows. Empty if that is not known.
    digest: str = ""

    @property
    def ref(self) -> str:
        return f"{self.channel}:{self.id}"


@dataclass
class Copy:
    """What Discord has of one outgoing message."""

    place: Place
    parts: list[Part] = field(default_factory=list)
    #: The next part may have been posted without our hearing of it.
    in_doubt: bool = False
    #: How many parts have been deleted, so that a new part never has the nonce of one.
    deleted: int = 0
    #: Whether it is saved. The usual message has one part, and its ref says all there is to know.
    kept: bool = False


@dataclass(frozen=True)
class Owner:
    """What a message on Discord is a part of."""

    outgoing: str
    ref: str
    thread: str | None


class Copies:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def load(self, message: Outgoing) -> Copy | None:
        if not (saved := await self._host.load(f"copy:{message.id}")):
            return None
        parts = [Part(**part) for part in saved["parts"]]
        return Copy(**saved | {"place": Place(**saved["place"]), "parts": parts})

    async def save(self, message: Outgoing, copy: Copy) -> None:
        if copy.kept:
            await self._host.save(f"copy:{message.id}", asdict(copy))

    async def owner(self, posted: int) -> Owner | None:
        saved = await self._host.load(f"part:{posted}")
        return Owner(*saved) if saved else None

    async def add(self, message: Outgoing, copy: Copy, part: Part) -> None:
        copy.parts.append(part)
        copy.place = Place(copy.place.channel, copy.place.thread or part.id, copy.place.direct)
        await self._host.save(f"part:{part.id}", [message.id, copy.parts[0].ref, copy.place.thread])
