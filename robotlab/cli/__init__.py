"""The `robotlab` command."""

import sys
from typing import Any

import typer

from robotlab.cli.app import app
from robotlab.errors import ConfigError, RobotLabError, UsageError


def main() -> None:
    """Exits with 0 for success, 1 for a failure, and 2 for a mistake in usage or configuration."""
    try:
        _dispatch(_with_config_last(sys.argv[1:]))
    except RobotLabError as error:
        from robotlab.cli.output import remark

        remark(f"Error: {error}")
        sys.exit(2 if isinstance(error, ConfigError | UsageError) else 1)


def _with_config_last(arguments: list[str]) -> list[str]:
    """--config belongs to each command, but people also type it before the command's name."""
    option, equals, _ = arguments[0].partition("=") if arguments else ("", "", "")
    length = 0 if option != "--config" else 1 if equals else 2
    return arguments[length:] + arguments[:length]


def _dispatch(arguments: list[str]) -> None:
    built_in: Any = typer.main.get_command(app)
    if arguments and not arguments[0].startswith("-") and arguments[0] not in built_in.commands:
        from robotlab.cli import bot_commands

        bot_commands.run(arguments[0], arguments[1:], list(built_in.commands))
    else:
        try:
            built_in(arguments, prog_name="robotlab")
        except OSError as error:
            if error.filename is None:
                raise
            raise RobotLabError(f"{error.filename} can't be used: {error.strerror}.") from None
