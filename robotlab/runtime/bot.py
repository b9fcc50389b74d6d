"""A bot: a named set of commands, with the settings they need."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from robotlab.network.network import Network
from robotlab.people.questions import ANYONE
from robotlab.runtime import strangers
from robotlab.runtime.commands import Command, check_name, function_command
from robotlab.runtime.conversations import conversation_command

F = TypeVar("F", bound=Callable[..., Any])


class Bot:
    """`settings` is a pydantic model of the table in robotlab.toml that has the bot's name."""

    def __init__(self, name: str, *, settings: Any = None) -> None:
        self.name = name
        self.settings_model = settings
        #: The checked settings, once a platform has loaded the bot.
        self.settings: Any = None
        self.commands: dict[str, Command] = {}

    def command(
        self,
        name: str | None = None,
        *,
        allow: str | Sequence[str] = ANYONE,
        room: str | None = None,
        idempotent: bool = False,
    ) -> Callable[[F], F]:
        """Make a function a command. Its signature gives the usage, its docstring the help.

        `idempotent` says that running it again from its top, after a crash, does no harm.
        """
        if callable(name):
            raise TypeError('Write @bot.command() or @bot.command("name"), with the brackets.')

        def register(function: F) -> F:
            command = check_name(name or function.__name__)
            self._add(function_command(command, function, _audience(allow), room, idempotent))
            return function

        return register

    def add_network(
        self,
        network: Network,
        *,
        command: str | None = None,
        allow: str | Sequence[str] = ANYONE,
        room: str | None = None,
        summary: str | None = None,
    ) -> Self:
        """`/command some text` runs the network with that text as its message."""
        name = check_name(command or network.name)
        summary = summary or f"Run the {network.name} network."
        self._add(Command(name, summary, network, _audience(allow), room))
        return self

    def add_robot(self, robot: Any, *, allow: str | Sequence[str] = ANYONE) -> Self:
        """Let people talk to a robot in a thread, by writing @ and its name."""
        self._add(conversation_command(robot, _audience(allow)))
        return self

    def on_stranger(
        self, connector: str, *, room: str, idempotent: bool = False
    ) -> Callable[[F], F]:
        """Run a function of `ctx` for a direct message, such as a mail, from outside the team.

        The run lives in `room`, and only `ctx.reply` reaches the stranger. `ctx.params` has
        `text`, `subject`, `sender`, `reply_to` and `bounce`. More from the same thread comes to
        the open run as a signal of that shape, and cancels its open question.
        """

        def register(function: F) -> F:
            network = Network(self.name).task(function.__name__, function, idempotent=idempotent)
            self._add(Command(strangers.command_name(connector), "", network, [ANYONE], room))
            return function

        return register

    def _add(self, command: Command) -> None:
        if command.name in self.commands:
            raise ValueError(f"The bot {self.name} already has {command.name!r}. Rename one.")
        self.commands[command.name] = command


def _audience(allow: str | Sequence[str]) -> list[str]:
    return [allow] if isinstance(allow, str) else list(allow)
