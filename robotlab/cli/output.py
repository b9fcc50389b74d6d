"""Writing to a terminal. Whatever users typed stays text."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from robotlab.people.lines import printable, write
from robotlab.times.marks import unmarked


def show(text: str) -> None:
    write(printable(unmarked(text)) + "\n", sys.stdout)


def remark(text: str) -> None:
    """For the reader, and not for the program that the output is piped to."""
    write(printable(text) + "\n", sys.stderr)


def show_json(value: Any) -> None:
    show(json.dumps(unmarked(value), indent=2))


def show_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """One line a row, however wide, so that grep and cut work on it."""
    lines = [[" ".join(cell.split()) or "-" for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    show("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
