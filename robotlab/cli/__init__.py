"""The `robotlab` command."""

import sys

from robotlab.cli.app import app
from robotlab.errors import ConfigError, RobotLabError, UsageError

__all__ = ["main"]


def main() -> None:
    """Exits with 0 for success, 1 for a failure, and 2 for a mistake in usage or configuration."""
    try:
        app(prog_name="robotlab")
    except RobotLabError as error:
        from robotlab.cli.output import remark

        remark(f"Error: {error}")
        sys.exit(2 if isinstance(error, ConfigError | UsageError) else 1)
