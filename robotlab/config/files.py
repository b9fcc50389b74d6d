"""Reads robotlab.toml and .env, however an editor saved them. No message quotes a line."""

import io
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robotlab.errors import ConfigError

_REFERENCE = re.compile(r"\$\{([^}:]*)\}")
_CURLY_QUOTES = "“”„‘’‚«»"
_USE_STRAIGHT_QUOTES = 'Curly quotes are the cause: replace them with straight ones (").'
#: The variables that each .env has added to the environment.
_added: dict[Path, set[str]] = {}


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {_explain(str(error), text)}") from None


def load_env(path: Path) -> None:
    """Add a .env file's variables to the environment, which keeps those it has."""
    if not path.exists() or path.is_dir():  # A virtual environment is often called .env.
        return
    from dotenv import load_dotenv
    from dotenv.parser import parse_stream

    text = _read_text(path)
    problems, known = [], set(os.environ)
    for binding in parse_stream(io.StringIO(text)):
        written, line = binding.original
        line += written[: len(written) - len(written.lstrip())].count("\n")
        if binding.error or "=" in (binding.key or ""):
            problems.append(f"{path}, line {line}: expected NAME=value, with any quote closed.")
        elif binding.value and binding.value[0] in _CURLY_QUOTES:
            problems.append(f"{path}, line {line}: the value is misquoted. {_USE_STRAIGHT_QUOTES}")
        elif not known.issuperset(_REFERENCE.findall(binding.value or "")):
            # dotenv would put nothing in its place, and so shorten a password without a word.
            problems.append(
                f"{path}, line {line}: the value has a ${{NAME}} that is not set above it. "
                "If that is meant as plain text, set this variable in the environment instead."
            )
        known.add(binding.key or "")
    if problems:
        raise ConfigError("\n".join(problems))
    _added.setdefault(path.absolute(), set()).update(known - set(os.environ) - {""})
    try:
        load_dotenv(stream=io.StringIO(text), override=False)
    except UnicodeEncodeError as error:
        raise ConfigError(
            f"{path} has a character that this locale's {error.encoding} lacks. Set PYTHONUTF8=1."
        ) from None


@contextmanager
def rereading_env(path: Path) -> Iterator[Callable[[], list[str]]]:
    """Read a .env again, and undo that if the block fails. The function names what has changed."""
    names = _added.setdefault(path.absolute(), set())
    before = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        load_env(path)
        yield lambda: sorted(name for name in names if os.environ.get(name) != before.get(name))
    except BaseException:
        for name in names - set(before):
            os.environ.pop(name, None)
        os.environ.update(before)
        raise


def _read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except FileNotFoundError:
        raise ConfigError(
            f"There is no file {path}. Name another with --config, "
            "or start a project with `robotlab init`."
        ) from None
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror}.") from None
    try:
        # JSON's rule tells UTF-8, -16 and -32 apart, with or without a byte-order mark.
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError(
            f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise ConfigError(f"{path} is not a text file. Save it as plain text, in UTF-8.")
    return re.sub(r"\r+\n|\r", "\n", text)


def _explain(problem: str, text: str) -> str:
    lines = text.split("\n")
    place = re.search(r"at line (\d+), column (\d+)", problem)
    if not place:
        last = len(text.rstrip().split("\n"))
        problem = problem.replace("end of document", f"the end of the file, line {last}")
        if any(quote in lines[last - 1] for quote in _CURLY_QUOTES):
            return f"{problem}. {_USE_STRAIGHT_QUOTES}"
        return f"{problem}. Look for a quote or a bracket that is not closed."
    line, column = lines[int(place[1]) - 1], int(place[2])
    culprit = line[column - 1 : column]
    # A string that opens with a straight quote and closes with a curly one fails at the line's end.
    if any(quote in (culprit or line) for quote in _CURLY_QUOTES):
        return f"{problem}. {_USE_STRAIGHT_QUOTES}"
    if culprit and not culprit.isascii() and not culprit.isprintable():
        return f"{problem}. An invisible character (U+{ord(culprit):04X}) is there: delete it."
    if culprit.isalpha() and not culprit.isascii() and not problem.startswith("Invalid value"):
        return f'{problem}. A name with letters beyond A to Z needs quotes: [people."zoë"].'
    if line.startswith("```"):
        return f"{problem}. Delete the ``` lines, which are Markdown."
    if "\\" in line[:column]:
        return f"{problem}. Put text that has a backslash in 'single quotes'."
    if problem.startswith("Invalid value"):
        return f'{problem}. Text needs "quotes" round it, and true and false are in lower case.'
    return f"{problem}."
