"""Imports the bots that the config names."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from robotlab.bot.bot import Bot
from robotlab.config import Config
from robotlab.errors import ConfigError, describe


def load_bots(config: Config) -> list[Bot]:
    bots: dict[Bot, None] = {}
    for source in config.bots:
        path = config.base / source if source.endswith(".py") else None
        if path and not path.is_file():
            raise ConfigError(f"{config.source}: bots: there is no file {path}.")
        try:
            module = _import_file(path) if path else _import_module(source, config.base)
        except (Exception, SystemExit) as error:
            raise ConfigError(
                f"The bot {source} does not import. {_explain(error, config.base)}"
            ) from error
        found = [value for value in vars(module).values() if isinstance(value, Bot)]
        if not found:
            raise ConfigError(f'{source} has no bot. Add one at its top level: bot = Bot("name")')
        bots |= dict.fromkeys(found)
    return list(bots)


def _import_module(name: str, base: Path) -> ModuleType:
    if str(base) not in sys.path:
        sys.path.append(str(base))
    importlib.invalidate_caches()
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    # Last on the path, so that the file can import its neighbours and yet hides no package.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    # Its own name lets a process pool import it. A file called email.py must not take that name.
    found = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    is_free = found and found.origin and Path(found.origin).resolve() == path.resolve()
    name = path.stem if is_free else f"robotlab_bot_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


def _explain(error: BaseException, base: Path) -> str:
    if isinstance(error, SyntaxError | ValueError) and "null bytes" in str(error):
        return "It has NUL bytes, as a file in UTF-16 does. Save it as UTF-8."
    if isinstance(error, SyntaxError):
        return f"{Path(error.filename or '').name}, line {error.lineno}: SyntaxError: {error.msg}"
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(base) and "site-packages" not in frame.filename
    ]
    where = f"{Path(own[-1].filename).name}, line {own[-1].lineno}: " if own else ""
    return where + describe(error)
