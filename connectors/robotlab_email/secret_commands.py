"""Commands that take a secret. What follows such a name is never kept with a thread."""

from collections.abc import Sequence

from robotlab.connector import CommandInfo, command_in
from robotlab_email.reading import subjects


def secret_command_in(text: str, commands: Sequence[CommandInfo]) -> CommandInfo | None:
    """The command that a subject or a request begins with, if a secret may follow its name."""
    words = subjects.topic(text).lower().split()
    if words and words[0].removeprefix("/") == "robotlab":
        del words[0]
    found = command_in(" ".join(words), commands)
    if found is None or len(words) == len(found.name.split()):
        return None
    return found if any(one.secret for one in found.parameters) else None


def how_to_run(command: CommandInfo) -> str:
    return (
        f"/{command.name} takes a secret, so its arguments were not kept, and nothing was run. "
        f'To run it, reply with "/{command.name} {command.usage}" and nothing else.'
    )
