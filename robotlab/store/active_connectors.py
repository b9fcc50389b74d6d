"""The connectors that this process uses, and the rooms that it can reach through them."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from robotlab.config import LOCAL, Config
from robotlab.config.ladders import rungs_of
from robotlab.connector import Capabilities, Connector
from robotlab.connector.base import capabilities_of
from robotlab.errors import UsageError
from robotlab.names import suggest

_ADD_A_ROOM = (
    'Add that table to the configuration, with a line like ops = "slack:C0456EFGH", '
    'or ops = "local:ops" for the terminal.'
)


class ActiveConnectors:
    def __init__(self, config: Config, names: Collection[str]) -> None:
        self._config = config
        self.names = names
        #: Those that a platform runs. The command line runs none.
        self.running: dict[str, Connector] = {}
        #: One that is not running may have replies that a server has yet to read, except for the
        #: terminal of an earlier `robotlab chat`.
        self.capabilities = defaultdict(Capabilities, {LOCAL: Capabilities(history="none")})

    def add_running(self, connectors: Iterable[Connector]) -> None:
        for connector in connectors:
            self.running[connector.name] = connector
            self.capabilities[connector.name] = capabilities_of(connector)

    def take_over(self, earlier: "ActiveConnectors") -> None:
        """They go on running through a reload."""
        self.running, self.capabilities = earlier.running, earlier.capabilities

    @property
    def has_terminal(self) -> bool:
        return any(connector.is_terminal for connector in self.running.values())

    def room(self, name: str) -> tuple[str, str]:
        """A room's connector and channel. Without its connector, it is a local channel."""
        if name not in self._config.rooms:
            rooms = self._config.rooms
            hint = suggest(name, rooms) if rooms else _ADD_A_ROOM
            raise UsageError(f"[rooms] has no {name!r}. {hint}")
        connector, channel = self._config.rooms[name]
        return (connector, channel) if connector in self.names else (LOCAL, name)

    def phone_for(self, rung: str) -> str | None:
        """The connector in use that rings this way."""
        for name in self.names:
            if rung in self.capabilities[name].rungs:
                return name
        # The command line starts no connector, and yet what it asks must wake people.
        configured = (name for name in self._config.connectors if name in self.names)
        return next((name for name in configured if rung in rungs_of(name)), None)

    def is_switched_off(self, connector: str) -> bool:
        """Configured, and yet not used by this process, as in `robotlab chat`."""
        return connector in self._config.connectors and connector not in self.names
