"""The commands and their options. Each imports its work when called, so that --help is quick."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Networks of LLM robots and people, for chat-ops.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DEFAULT_CONFIG = Path("robotlab.toml")
ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The configuration.")]


@app.callback()
def _options() -> None:
    pass


@app.command()
def serve(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Connect to the chat services and run the bots."""
    from robotlab.cli import serving

    _run(serving.serve(config))


def _run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    asyncio.run(work)
