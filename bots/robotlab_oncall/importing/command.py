"""The command itself."""

import os
import sys
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import typer

from robotlab_oncall.definition import bot


@bot.cli("import", needs_config=False)
async def import_account(
    vendor: Literal["pagerduty", "opsgenie"],
    api_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Such as https://api.eu.opsgenie.com, for the EU."),
    ] = None,
) -> tuple[str, Any]:
    """Print a robotlab.toml made from your account, and report what differs.

    It reads the API key from PAGERDUTY_TOKEN or OPSGENIE_TOKEN, and changes nothing there.
    """
    # Not at the top, since every server imports this module and none runs the command.
    from robotlab_oncall.importing import opsgenie, pagerduty, writing
    from robotlab_oncall.importing.api import read_account

    chosen = {"pagerduty": pagerduty.VENDOR, "opsgenie": opsgenie.VENDOR}[vendor]
    now = datetime.now(UTC).replace(microsecond=0)
    account = await read_account(chosen, api_url, os.environ.get(chosen.variable, ""), now)
    text, report = writing.configuration(account), writing.report(account)
    print(*report, sep="\n", file=sys.stderr)
    return text, {"configuration": text, "report": report}
