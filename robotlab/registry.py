"""What the loaded bots define. `Database.registry` is the one reference to it."""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Protocol, TypeVar

from robotlab.connector import Connector
from robotlab.network.network import Network


@dataclass(frozen=True)
class Workflow:
    """What a run executes. A function is a network of one task."""

    #: Stored in `Run.command`, by which a parked run finds its code again.
    name: str
    network: Network
    room: str | None = None
    #: Its own code tells the room of a failure.
    reports_failure: bool = False
    #: Unless people start it by typing: who hears of a failure, besides its room.
    tell: Sequence[str] | None = None
    bot: str = ""
    #: Its bot is a pager, so a restore from a backup does not hold its runs.
    pages: bool = False
    #: What it says goes to its requester alone.
    private: bool = False
    #: It only helps someone to type another command, so it is not offered as one.
    assists: bool = False


class Named(Protocol):
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=Named)


class Registry:
    """Bots, workflows and triggers, found by their class. It never changes once it is built."""

    def __init__(
        self,
        entries: Iterable[Named] = (),
        settings: Mapping[Any, object] = MappingProxyType({}),
        connectors: Iterable[Connector] = (),
    ) -> None:
        by_class: dict[type, list[Any]] = {}
        for entry in entries:
            for kind in type(entry).__mro__:
                by_class.setdefault(kind, []).append(entry)
        self._all = {kind: tuple(found) for kind, found in by_class.items()}
        self._named = {
            kind: MappingProxyType({entry.name: entry for entry in found})
            for kind, found in by_class.items()
        }
        self.workflows = self.named(Workflow)
        #: The bots' own.
        self.settings = tuple(settings.values())
        self.settings_by_bot = settings
        self.connectors = tuple(connectors)

    def all(self, kind: type[N]) -> Sequence[N]:
        """In the order in which they were defined."""
        return self._all.get(kind, ())

    def named(self, kind: type[N]) -> Mapping[str, N]:
        return self._named.get(kind, {})


#: The one that a run's attempt or a unit of work began with, and keeps through a reload.
registry_var: ContextVar[Registry | None] = ContextVar("registry", default=None)
