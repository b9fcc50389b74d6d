"""`Connector`, the class that each service's connector extends."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from robotlab.connector.capabilities import Capabilities
from robotlab.connector.directory import Listing
from robotlab.connector.events import AppMessage, MessageEvent, Place
from robotlab.connector.host import Host
from robotlab.connector.messages import Outgoing, Sent, Undeliverable

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

    from robotlab.people.channel import Channel


@dataclass(frozen=True)
class Health:
    #: `reconnecting`: it is mending that itself. `dead`: it has to be stopped and started again.
    state: Literal["ok", "reconnecting", "dead"] = "ok"
    #: The cause, for the log.
    detail: str = ""
    #: Where the service shares events out among an app's connections: how many it last counted.
    connections: int = 1


@dataclass(frozen=True)
class Assumption:
    """Something that a connector takes for granted, as it was found on the real service."""

    text: str
    holds: bool
    #: What to do if it does not.
    remedy: str = ""


class Connector(ABC):
    """Registered under the entry point group `robotlab.connectors`."""

    #: Its table in robotlab.toml, and its key in `[people]` and `[rooms]`.
    name: ClassVar[str]
    #: The pydantic model of that table. Its fields are the constructor's keyword arguments.
    settings_model: ClassVar[Any]
    correlates: ClassVar[bool] = True
    capabilities: Capabilities = Capabilities()
    #: On a database that several processes share, only the leading one starts it. Make this
    #: false if each may receive events at once. In any case only the leader sends.
    exclusive: ClassVar[bool] = True
    #: The prefixes of the keys under which it saves something about one message or thread.
    #: `robotlab db prune` deletes old values there, and under no other key.
    prunable: ClassVar[tuple[str, ...]] = ()
    #: What the loaded bots use that may take a further permission, such as "messages" (all
    #: talk), "reactions" or "directory". The platform sets it before `start` and `check`. Ask the
    #: service for no more, and have `check` name what is missing.
    needs: frozenset[str] = frozenset()
    #: Not public API. It is the terminal of `robotlab chat`.
    is_terminal: ClassVar[bool] = False

    @classmethod
    def from_settings(cls, settings: Any) -> Self:
        return cls(**dict(settings))

    @classmethod
    def normalize_address(cls, address: str) -> str:
        """A person's address as events give it. Raises `ValueError` for an impossible one."""
        return address

    @classmethod
    def normalize_room(cls, channel: str) -> str:
        """The same for what follows the connector's name in `[rooms]`."""
        return channel

    @classmethod
    def is_room_id(cls, channel: str) -> bool:
        """False for a way to write a room, such as by its name, that events do not use."""
        return True

    def to(self, address: str) -> "Channel":
        """A channel to one person, for a script that runs no platform."""
        from robotlab.people.connector_channel import ConnectorChannel

        return ConnectorChannel(self, address)

    @abstractmethod
    async def start(self, host: Host) -> None:
        """Connect, and return when ready. Raises `ConfigError` for a bad credential.

        After any other error it is stopped, and later started again. Once it has started, it
        must reconnect by itself.
        """

    @abstractmethod
    async def stop(self) -> None:
        """Disconnect. It must be safe after a failed `start`, and allow another `start`."""

    def health(self) -> Health:
        """How it is, once started. This is asked several times a second, so it does no I/O."""
        return Health()

    async def check(self) -> Sequence[str]:
        """For `robotlab check`: try the credentials. Returns problems, each with its remedy.

        It may raise what `start` would. It is not started, and a server may be running with the
        same credentials, so it must take no event and open no connection that is sent any.
        """
        raise NotImplementedError

    async def refresh(self) -> str | None:
        """A reload has changed `host.commands` or `needs`. Returns what the operator must do."""
        return None

    async def try_assumptions(
        self, posted: tuple[Outgoing, Sent] | None, *, heard: bool
    ) -> AsyncIterator[Assumption]:
        """For `robotlab check --live`, which says whether it has `heard` a typed reply.

        Where texts can be edited, `posted` begins the test's thread, and may be tried on.
        """
        nothing: Sequence[Assumption] = ()
        for assumption in nothing:
            yield assumption

    def advice(self, about: Literal["click", "reply", "refusal"]) -> str:
        """For the same: what to look at if no click or no reply came, or one was refused."""
        return ""

    def routes(self) -> Sequence["RouteDef"]:
        """HTTP routes for `robotlab serve`."""
        return ()

    @abstractmethod
    async def send(self, message: Outgoing) -> Sent:
        """Try once. Raises `TryLater` or `Undeliverable` where it is known not to have arrived.

        With no `place`, write to `person`. With no thread in `place`, start one, and name it in
        `Sent.place`. If the message becomes several, another try must post only the missing ones.
        """

    async def send_ephemeral(self, message: Outgoing, event: str) -> None:
        """Show text in `message.place` to `message.person` alone, in reply to their event's id.

        After any error, the platform sends it to them directly instead.
        """
        raise Undeliverable(f"{self.name} has no ephemeral messages.")

    async def update(self, message: Outgoing, ref: str) -> str:
        """Make a sent message show `message`. Returns its ref, which may change if it has grown.

        It raises as `send` does. Leave it out if the service has no edits.
        """
        raise NotImplementedError

    async def find(self, message: Outgoing) -> Sent | None:
        """Look for a message that may have been sent. With None, it is sent again."""
        return None

    async def history(self, place: Place, since: float) -> AsyncIterator[MessageEvent]:
        """What people have written in a thread since a time, oldest first, with the live ids.

        It is called before each approval and expiry, and after a gap. Raise `TryLater`, or
        `Undeliverable` if the thread can never be read. Without this method, the service must keep
        events until they are acknowledged. A phone is asked for the texts that a number has sent.
        """
        nothing: Sequence[MessageEvent] = ()
        for message in nothing:
            yield message

    async def transcript(self, place: Place) -> Sequence[MessageEvent | AppMessage]:
        """For `ctx.thread`: all that people and other apps have written in a thread."""
        return [message async for message in self.history(place, 0)]

    async def read_directory(self, known: Collection[str]) -> Listing:
        """For `[directory.NAME]`: all accounts and groups. It raises rather than return a part.

        It is also called on a connector that is not started. `known` has the stored addresses,
        for a service that simply leaves out those who have gone: return those as "deactivated".
        """
        raise NotImplementedError

    async def set_group(self, name: str, addresses: Sequence[str]) -> None:
        """Make these, of which there is at least one, the only members of a user group.

        It is also called on a connector that is not started. It raises as `send` does.
        """
        raise Undeliverable(f"The {self.name} connector cannot set a group's members.")


def capabilities_of(connector: Connector) -> Capabilities:
    """What it declares, less what it has no method for."""
    declared = connector.capabilities
    if not isinstance(declared, Capabilities):  # IMAP and XMPP clients use the word too
        declared = Capabilities()
    if declared.rungs:
        declared = Capabilities(rungs=declared.rungs)
    if type(connector).update is Connector.update:
        declared = replace(declared, edits=False)
    if type(connector).history is Connector.history:
        declared = replace(declared, history="none")
    return declared
