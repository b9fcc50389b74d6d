"""The platform, as a connector sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from robotlab.clock import Clock
from robotlab.connector.events import ActionEvent, CommandEvent, Event, Sender
from robotlab.connector.forms import Form
from robotlab.text import first_word


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Literal["text", "integer", "number", "boolean"]
    required: bool
    choices: Sequence[str] = ()
    #: `Host.complete` has suggestions for it.
    completes: bool = False
    #: Its value must not be stored or repeated.
    secret: bool = False


@dataclass(frozen=True)
class CommandInfo:
    name: str
    summary: str
    #: The arguments as in a usage line: "<service> [staging|prod]".
    usage: str
    parameters: Sequence[Parameter]
    #: Each has its whole name, such as "k8s pods". An event may have "pods" in its text instead.
    subcommands: Sequence["CommandInfo"] = ()
    #: It is no command itself, and only lists its sub-commands.
    is_group: bool = False
    #: It posts nothing in the channel where it is given.
    private: bool = False


def command_in(line: str, commands: Sequence[CommandInfo]) -> CommandInfo | None:
    """The command or sub-command that a line begins with."""
    word, rest = first_word(line)
    word = word.removeprefix("/").lower()
    found = next((one for one in commands if one.name.rpartition(" ")[2] == word), None)
    return found and (command_in(rest, found.subcommands) or found)


class Host(Protocol):
    """What the platform offers a connector."""

    @property
    def clock(self) -> Clock:
        """Take all time from it, so that tests can move it."""

    @property
    def commands(self) -> Sequence[CommandInfo]:
        """Those to register with the service. A script that runs no platform has none."""

    @property
    def public_url(self) -> str:
        """`[http] public_url`, with no slash at the end. It is empty unless that is set.

        To insist on one, the settings' validators have it as `info.context["public_url"]`.
        """

    @property
    def takes_strangers(self) -> bool:
        """Whether a bot wants direct messages from outsiders."""

    def takes_reaction(self, emoji: str) -> bool:
        """Whether a bot listens for it, and so the message is worth fetching."""

    async def accept(self, event: Event) -> str | None:
        """Commit an event. Acknowledge it to the service only once this has returned.

        For a command, an action or a phone's text, the result is for the sender alone.
        Raises `StoreError` if nothing was stored.
        """

    async def form_for(self, event: ActionEvent | CommandEvent) -> Form | None:
        """The form that its sender has yet to complete, if any. This stores nothing.

        After a submission, it waits up to a second and a half to hear if the values are right.
        For a command that has been accepted, it asks for the arguments that were missing or wrong.

        When the button `FORM` is pressed, draw what this returns. With None, accept the event as
        usual, and its sender is told why. Hand in what is entered as an `ActionEvent` with that
        value and `fields`, with "" for each empty field. Then call this again: until the person is
        done, it returns their values, the errors, and the fields that are still `pending`.

        Hand in a command's form as a new `CommandEvent`, with `Form.command` as its name and the
        texts that are not empty as its `arguments`.
        """

    async def complete(
        self, sender: Sender, command: str, parameter: str, typed: str
    ) -> Sequence[str]:
        """Up to 25 values for an argument that is being typed, within two seconds."""

    def reconnected(self) -> None:
        """Events may have been missed: have the threads of open questions read again."""

    def person(self, address: str) -> str | None:
        """The name under which an address is listed."""

    async def load(self, key: str) -> Any:
        """A JSON value that this connector saved, or None."""

    async def save(self, key: str, value: Any, *, as_leader: bool = False) -> None:
        """With `as_leader`, a process that has lost the lead writes nothing.

        An exclusive connector that saves from memory needs that: after a pause, its send would
        otherwise write over all that the new leader has saved.
        """
