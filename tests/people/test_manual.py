import ast
import inspect
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
SAMPLES = [
    pytest.param(code, id=f"{page}-{number}")
    for page in ("people.md", "memory-and-bus.md")
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL), 1
    )
]


@pytest.mark.parametrize("code", SAMPLES)
async def test_a_sample_in_the_manual_runs(code):
    running = eval(compile(code, "sample", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    assert inspect.iscoroutine(running)
    await running
