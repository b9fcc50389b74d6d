"""Writing to a terminal. Whatever users typed stays text."""

import sys
from typing import TextIO

from robotlab.people.lines import printable

__all__ = ["printable", "remark", "show"]


def show(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def remark(text: str) -> None:
    """For the reader, and not for the program that the output is piped to."""
    show(text, sys.stderr)
