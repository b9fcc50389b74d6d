"""The README and the pages under docs/, and the blocks of code in them.

test_manual.py runs every page. A block that would reach a real service opens with ```python live,
and needs a test of its own that points it at a stand-in. So does one that imports the reader's
files, which opens with ```python project. One that is written for another framework opens with
```python bolt or ```python errbot, and is not run.
"""

import ast
import asyncio
import inspect
import os
import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Block:
    #: The line of its opening fence.
    line: int
    code: str
    #: What follows the language on that line, such as "live".
    note: str


class Page:
    def __init__(self, name):
        self.name = name
        self.path = ROOT / name
        self.text = self.path.read_text("utf-8")
        self.tokens = MarkdownIt().enable("table").parse(self.text)

    def __repr__(self):
        return self.name

    def blocks(self, language):
        fences = [(t, *t.info.partition(" ")) for t in self.tokens if t.type == "fence"]
        return [
            Block(fence.map[0] + 1, fence.content, note)
            for fence, written_in, _, note in fences
            if written_in == language
        ]

    def compile(self, block):
        """At its own lines of the page, so that a traceback shows them."""
        code = "\n" * block.line + block.code
        return compile(code, self.path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    async def run(self, *blocks):
        """Run these Python blocks, or else all that need no service. Gives what they define."""
        names = {"__name__": __name__}
        for block in blocks or [one for one in self.blocks("python") if not one.note]:
            code = self.compile(block)
            if code.co_flags & inspect.CO_COROUTINE:
                await eval(code, names)
            else:  # as in a script, where no event loop is running
                await asyncio.to_thread(exec, code, names)
        return names

    def set_variables(self):
        """Give each ${NAME} a value. The caller puts the environment back."""
        for name in re.findall(r"\$\{(\w+)\}", "".join(b.code for b in self.blocks("toml"))):
            os.environ[name] = _sample(name)


def _sample(name):
    if name.endswith("_URL"):
        return "sqlite:///sample.db" if "DATABASE" in name else "https://example.com/sample"
    return "AC" + "0" * 32 if name == "TWILIO_SID" else f"sample-value-of-{name}"


PAGES = [
    Page(str(path.relative_to(ROOT)))
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
]
