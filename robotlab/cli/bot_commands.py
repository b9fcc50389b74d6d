"""`robotlab BOT NAME`: the commands that bots define. They read the database, and run nothing."""

import asyncio
import inspect
import os
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import typer

from robotlab.bot.bot import Bot, CliCommand
from robotlab.bot.installing import install
from robotlab.bot.loading import load_bots
from robotlab.cli.app import DEFAULT_CONFIG, AsJson, ConfigFile, stored_config
from robotlab.cli.output import remark, show, show_json
from robotlab.config import Config
from robotlab.config.files import load_env, read_toml
from robotlab.config.plugins import installed_bot
from robotlab.errors import ConfigError, RobotLabError, UsageError
from robotlab.names import suggest
from robotlab.store.database import Database
from robotlab.store.protocol import StoreMissing, open_store

_Loaded = tuple[Config, Sequence[Bot]]


def run(name: str, arguments: Sequence[str], built_in: Sequence[str]) -> None:
    """`name` is what was typed after "robotlab", and is none of the `built_in` commands."""
    path = _config_path(arguments)
    loaded: _Loaded | RobotLabError
    try:
        bot, loaded = _listed(name, path, built_in)
    except (ConfigError, UsageError) as error:
        # It may have commands that need no configuration.
        bot, loaded = installed_bot(name), error
        if bot is None:
            raise

    app = typer.Typer(
        help=f"The commands of the bot {name}.",
        callback=_group,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for word, command in bot.cli_commands.items():
        app.command(word)(_for_typer(command, path, loaded))
    app(list(arguments), prog_name=f"robotlab {name}")


def _listed(name: str, path: Path, built_in: Sequence[str]) -> tuple[Bot, _Loaded]:
    unknown = f"There is no command {name[:100]!r}"
    try:
        config = stored_config(path)
        with redirect_stdout(sys.stderr):  # what a bot prints as it is imported is no result
            bots = load_bots(config)
    except ConfigError as error:
        raise ConfigError(
            f"{unknown}, unless it is a bot's. {suggest(name, built_in)}\n{error}"
        ) from error
    with_commands = {bot.name: bot for bot in bots if bot.cli_commands}
    if name not in with_commands:
        raise UsageError(
            f"{unknown}, and no bot in {config.source} adds it. "
            + suggest(name, [*built_in, *with_commands])
        )
    return with_commands[name], (config, bots)


@asynccontextmanager
async def _reading(config: Config, bots: Sequence[Bot] | None = None) -> AsyncIterator[None]:
    """Bots that can `read`, beside a server or not. A missing database reads as an empty one."""
    database = install(config, bots, kind=_ReadingDatabase)
    with ExitStack() as scratch:
        try:
            await database.store.open(exclusive=False, create=False)
        except StoreMissing:
            folder = Path(scratch.enter_context(tempfile.TemporaryDirectory()))
            empty = {"database": "sqlite:///empty.db", "base": folder}
            database.store = open_store(config.model_copy(update=empty))
            await database.store.open(exclusive=False)
        try:
            await database.load_directory()
            yield
        finally:
            await database.close()


class _ReadingDatabase(Database):
    async def commit(self, change: Any, *about: Any, via: str | None = None) -> NoReturn:
        # A running server would not hear of the change, so its runs and messages would wait.
        raise UsageError("On the command line a bot can only read. Use bot.read.")


def _for_typer(
    command: CliCommand, path: Path, loaded: _Loaded | RobotLabError
) -> Callable[..., None]:
    """A function with the command's parameters, and --json and --config."""

    async def work(arguments: dict[str, Any]) -> Any:
        if not command.needs_config:
            load_env(path.parent / ".env")
            return await command.function(**arguments)
        if isinstance(loaded, RobotLabError):
            raise loaded
        unset = [] if command.needs_secrets else stand_in_for_unset_variables(path)
        try:
            async with _reading(*loaded):
                return await command.function(**arguments)
        except ConfigError:
            if unset:
                remark(f"These variables are not set, which may be the cause: {', '.join(unset)}")
            raise

    def call(_as_json: bool, _config: Path, **arguments: Any) -> None:
        result = asyncio.run(work(arguments))
        text, value = result if isinstance(result, tuple) else (result, result)
        if _as_json:
            show_json(value)
        elif text is not None:
            show(str(text))

    own = inspect.signature(command.function, eval_str=True).parameters.values()
    named = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *own,
        inspect.Parameter("_as_json", named, default=False, annotation=AsJson),
        inspect.Parameter("_config", named, default=DEFAULT_CONFIG, annotation=ConfigFile),
    ]
    vars(call)["__signature__"] = inspect.Signature(parameters)
    call.__annotations__ = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    call.__doc__ = command.function.__doc__
    return call


def _group(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Without a callback, typer would not ask for a lone command's name."""


def _config_path(arguments: Sequence[str]) -> Path:
    """It is needed before typer has a command to parse the arguments for."""
    path = DEFAULT_CONFIG
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        if argument == "--config" and following is not None:
            path = Path(following)
        elif argument.startswith("--config="):
            path = Path(argument.removeprefix("--config="))
    return path


def stand_in_for_unset_variables(path: Path) -> list[str]:
    """Each gets a value that passes for a key and for a URL, and leads nowhere."""
    written = repr(read_toml(path)) if path.exists() else ""
    names = dict.fromkeys(re.findall(r"\$\{(\w+)\}", written, re.ASCII))
    unset = [name for name in names if not os.environ.get(name, "").strip()]
    os.environ.update({name: f"https://unset.invalid/{name}" for name in unset})
    return unset
