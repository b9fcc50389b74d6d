"""What a bot's code has of a conversation: its own messages, their buttons, and what was said."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from robotlab import limits
from robotlab.errors import UsageError
from robotlab.files import File
from robotlab.scope import current_scope


class Action:
    """A button that runs a command with these arguments, as whoever presses it."""

    def __init__(self, label: str, command: str, /, **arguments: Any) -> None:
        if not isinstance(label, str) or not isinstance(command, str):
            raise UsageError(
                'An Action takes a label and a command\'s name: Action("Undo", "undo", id=7).'
            )
        self.label = " ".join(label.split())
        if not 0 < len(self.label) <= limits.LABEL_LENGTH:
            raise UsageError(f"A button's label has 1 to {limits.LABEL_LENGTH} characters.")
        self.command = command.removeprefix("/")
        self.arguments = arguments

    def __repr__(self) -> str:
        return f"<Action {self.label!r} /{self.command}>"


def checked_actions(buttons: Iterable[Action]) -> list[Action]:
    """What a bot gave as `buttons=`."""
    found = list(buttons) if isinstance(buttons, Iterable) else [buttons]
    if not all(isinstance(one, Action) for one in found):
        raise UsageError('buttons= takes a list such as [Action("Undo", "undo", id=7)].')
    if len(found) > limits.BUTTONS:
        raise UsageError(f"A message has at most {limits.BUTTONS} buttons, not {len(found)}.")
    return found


class Message:
    """One that was posted. As a function's result it counts as none."""

    def __init__(self, id: str | None) -> None:
        #: None if there was nowhere to post it.
        self._id = id

    async def edit(self, text: str, *, buttons: Sequence[Action] | None = None) -> None:
        """Replace its text, and with `buttons` those too. It does not wait for the service."""
        limits.check_length(text := str(text), "The message")
        if not text.strip():
            raise UsageError("A message cannot be edited to nothing. Give it some text.")
        actions = None if buttons is None else checked_actions(buttons)
        await current_scope().edit(self._id, text, actions)


@dataclass(frozen=True)
class Said:
    """One message of a thread."""

    #: A person's name, "robotlab", or "app:NAME".
    sender: str
    text: str
    at: datetime
    from_bot: bool = False
    #: They are named, and not downloaded.
    files: Sequence[File] = ()
    #: It is a robot's reply that is still being written.
    unfinished: bool = False
    #: How many messages just before it were left out of a long thread.
    omitted_before: int = 0


@dataclass(frozen=True)
class Location:
    """A run's thread, in the ids that its service uses."""

    connector: str
    channel: str | None
    #: None while the thread has no first message.
    thread: str | None
