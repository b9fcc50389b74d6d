"""A person talking to the other members of a bus, by @mention."""

from collections.abc import Callable, Iterable
from typing import Protocol, Self

from robotlab.errors import UsageError
from robotlab.members.bus import Bus, BusError
from robotlab.members.member import Member, name_of
from robotlab.people.channel import ChannelMessage
from robotlab.people.interviewer import Interviewer
from robotlab.people.mentions import find_mentions
from robotlab.text import first_word, join_names


class Talker(Protocol):
    """A `Cyborg`, as a conversation uses it."""

    name: str
    interviewer: Interviewer

    @property
    def bus(self) -> Bus | None: ...

    def on_human(self, handler: Callable[[ChannelMessage], object]) -> object: ...

    def listen(self) -> object: ...

    def stop_listening(self) -> object: ...

    async def tell(self, text: str) -> None: ...

    async def assign(self, to: str, content: str, /) -> object: ...


class Conversation:
    """Each peer that a line mentions gets the whole line as a task.

    `peers` defaults to everyone else on the bus. A line with no mention goes to `unaddressed`,
    which defaults to every peer. Replies come back on the person's channel.
    An unknown mention gets a notice, and is never a broadcast. A line that mentions a peer goes to
    them even while a question is open.
    """

    def __init__(
        self,
        cyborg: Talker,
        peers: Iterable[str | Member] | None = None,
        *,
        unaddressed: Iterable[str | Member] | None = None,
    ) -> None:
        if cyborg.bus is None:
            raise UsageError(f"{cyborg.name} has no bus to talk on. Give the Cyborg a bus=.")
        self._cyborg = cyborg
        self._peers = _names(peers)
        self._unaddressed = _names(unaddressed)
        self._active = False
        cyborg.on_human(self._hear)
        cyborg.interviewer.asides.append(self._is_aside)

    @property
    def peers(self) -> list[str]:
        if self._peers is not None:
            return list(self._peers)
        everyone = self._cyborg.bus.members if self._cyborg.bus else []
        return [name for name in everyone if name != self._cyborg.name]

    def add_peer(self, peer: str | Member) -> Self:
        self._peers = _names([*self.peers, peer])
        return self

    def start(self) -> Self:
        self._cyborg.listen()
        self._active = True
        return self

    def stop(self) -> Self:
        self._active = False
        self._cyborg.stop_listening()
        return self

    async def wait(self) -> None:
        """Wait until the conversation is stopped or the channel closes."""
        await self._cyborg.interviewer.wait_closed()

    async def route(self, line: str) -> list[str]:
        """Send a line as if the person had said it. Returns those it was sent to."""
        if not line.strip():
            return []
        recipients, unknown = find_mentions(line, self.peers)
        if not recipients and not unknown:
            recipients = self.peers if self._unaddressed is None else self._unaddressed
        if unknown or not recipients:
            missing = f"There is no {_listed(unknown)} here. " if unknown else ""
            await self._cyborg.tell(f"{missing}You can mention {_listed(self.peers) or 'nobody'}.")
        sent = []
        for peer in recipients:
            try:
                await self._cyborg.assign(peer, line)
                sent.append(peer)
            except BusError as error:
                await self._cyborg.tell(str(error))
        return sent

    async def _hear(self, message: ChannelMessage) -> None:
        # An answer that came too late for its question was not meant for the peers.
        if self._active and message.kind != "answer":
            await self.route(message.content)

    def _is_aside(self, line: str) -> bool:
        """Whether it is talk like "@scribe note that". A bare "@scribe" may be an answer."""
        first, rest = first_word(line)
        return self._active and bool(rest and find_mentions(first, self.peers)[0])


def _names(members: Iterable[str | Member] | None) -> list[str] | None:
    if members is None:
        return None
    return [members] if isinstance(members, str) else list(dict.fromkeys(map(name_of, members)))


def _listed(names: list[str]) -> str:
    return join_names([f"@{name}" for name in names])
