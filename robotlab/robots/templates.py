"""System prompts kept in files: Jinja, with optional YAML front matter."""

import codecs
import functools
import inspect
import itertools
import os
import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotlab.errors import UsageError, describe
from robotlab.members.run_config import RunConfig

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\s*---[ \t]*\n\s*\w+:")


class Template:
    """`source` is a file's path, or the NAME of prompts/NAME.md. It is read once, here.

    It is sought beside the Python file that makes the robot, and then in the working directory.
    The front matter may also have a `description`. The body can include files from its own folder.
    A run's variables win over the robot's `context`, which wins over the defaults.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self._path = _find(source)
        settings, self._body = _read(self._path)
        if not settings and not self._body.strip():
            raise UsageError(f"The template {self._path} is empty. Write the prompt in it.")
        self.description: str = settings.pop("description", None) or ""
        parameters = settings.pop("parameters", None) or {}
        if isinstance(parameters, list):
            parameters = dict.fromkeys(map(str, parameters))
        if not isinstance(parameters, dict):
            raise self._mistake("parameters must map each name to its default, or to nothing.")
        self._parameters: dict[str, Any] = parameters
        if "api_key" in settings:
            raise self._mistake("api_key does not belong in a prompt. Give it to the Robot.")
        try:
            self.config = RunConfig(**{str(name): value for name, value in settings.items()})
        except UsageError as error:
            raise self._mistake(str(error)) from None
        self._compile()

    def render(self, variables: Mapping[str, Any]) -> str:
        defaults = {name: value for name, value in self._parameters.items() if value is not None}
        remedy = "Pass it to run(), or give it a default under parameters."
        for name in self._parameters:
            if name not in defaults and name not in variables:
                raise self._mistake(f"the parameter {name!r} has no value. {remedy}")
        from jinja2 import UndefinedError

        try:
            return str(self._compile().render({**defaults, **variables})).strip()
        except UndefinedError as error:
            raise self._mistake(f"{error}. {remedy}") from None
        except Exception as error:
            raise self._mistake(describe(error)) from error

    def _compile(self) -> Any:
        from jinja2 import TemplateSyntaxError

        try:
            return _compiled(self._path.parent, self._body)
        except TemplateSyntaxError as error:
            raise self._mistake(f"line {error.lineno}: {error.message}") from None

    def _mistake(self, what: str) -> UsageError:
        return UsageError(f"In the template {self._path}: {what}")


def _find(source: str | os.PathLike[str]) -> Path:
    # A server's working directory is seldom the folder of its bots.
    folders = dict.fromkeys([*_callers_folder(), Path.cwd()])
    names = [Path(source), Path("prompts", f"{os.fspath(source)}.md")]
    for folder, name in itertools.product(folders, names):
        if os.path.isfile(folder / name):
            return (folder / name).resolve()
    raise UsageError(
        f"There is no template at {str(names[0])[:200]} or {str(names[1])[:200]}, "
        f"in {' or '.join(map(str, folders))}. "
        "Give a file's path, or pass the prompt itself as system_prompt=."
    )


def _callers_folder() -> list[Path]:
    """That of the code which is making the robot, if it is in a file."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] != "robotlab":
            file = frame.f_globals.get("__file__")
            return [Path(file).absolute().parent] if file else []
    return []


def _read(path: Path) -> tuple[dict[Any, Any], str]:
    """The front matter, and the body at its own line numbers."""
    import yaml

    try:
        raw = path.read_bytes()
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = re.sub(r"\r\n?", "\n", raw.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeError:
        raise UsageError(f"The template {path} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"The template {path} cannot be read: {error.strerror}.") from None
    if not (match := _FRONT_MATTER.match(text)):
        if _OPENING.match(text):
            raise UsageError(
                f"The front matter of {path} is not closed. End it with a line of ---."
            )
        return {}, text
    try:
        settings = yaml.safe_load("\n" + match[1]) or {}
    except yaml.YAMLError as error:
        raise UsageError(f"The front matter of {path} is not YAML: {error}") from None
    if not isinstance(settings, dict):
        raise UsageError(f"The front matter of {path} must be lines of `name: value`.")
    padding = "\n" * match[0].count("\n")
    return settings, "{#" + padding + "#}" + text[match.end() :]


@functools.lru_cache(maxsize=256)
def _compiled(folder: Path, body: str) -> Any:
    from jinja2 import FunctionLoader, StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def include(name: str) -> str | None:
        path = Path(os.path.normpath(folder / name))
        return _read(path)[1] if path.is_relative_to(folder) and path.is_file() else None

    environment = ImmutableSandboxedEnvironment(
        loader=FunctionLoader(include), undefined=StrictUndefined
    )
    return environment.from_string(body)
