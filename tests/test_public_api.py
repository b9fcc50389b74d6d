"""The public API page is the promise: no name may come or go without a change to it."""

import ast
import importlib
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.manual import PAGES, ROOT, Page

PUBLIC = defaultdict(set)
for module, names in re.findall(
    r"^\| `(robotlab[\w.]*)` \|.*\|(.*)\|$", Page("docs/reference/public-api.md").text, re.MULTILINE
):
    PUBLIC[module] |= set(re.findall(r"`(\w+)`", names))


def private_imports(code, own_package=None):
    """Whatever it takes from RobotLab that is not promised."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            taken = [(alias.name, None) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            taken = [(node.module or "", alias.name) for alias in node.names]
        else:
            continue
        for module, name in taken:
            is_ours = module.startswith("robotlab") and module.split(".")[0] != own_package
            if is_ours and (module not in PUBLIC or name not in {None, *PUBLIC[module]}):
                yield f"{module}.{name}" if name else module


def private_imports_in(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    own_package = (ROOT / folder).name
    return {name for f in files for name in private_imports(f.read_text("utf-8"), own_package)}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_module_exports_what_is_promised_and_no_more(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(PUBLIC[name])
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_no_other_package_seems_to_make_a_promise():
    promising = {
        ".".join(file.parent.relative_to(ROOT if top == "robotlab" else ROOT / top).parts)
        for top in ("robotlab", "bots", "connectors", "persistence", "migrations")
        for file in (ROOT / top).rglob("__init__.py")
        if "__all__" in file.read_text("utf-8")
    }
    assert promising - PUBLIC.keys() == set()


def test_the_promise_covers_the_engine_and_every_bot_and_connector():
    packages = [*ROOT.glob("bots/robotlab_*"), *ROOT.glob("connectors/robotlab_*")]
    assert {"robotlab", *(package.name for package in packages)} <= PUBLIC.keys()


@pytest.mark.parametrize(
    "folder",
    [
        "examples",
        *(f"bots/{package.name}" for package in sorted(ROOT.glob("bots/robotlab_*"))),
        *(f"connectors/{package.name}" for package in sorted(ROOT.glob("connectors/robotlab_*"))),
    ],
)
def test_what_users_learn_from_imports_only_public_names(folder):
    assert private_imports_in(folder) == set()


def test_the_manual_imports_only_public_names():
    blocks = [(page, block) for page in PAGES for block in page.blocks("python")]
    assert [(page, name) for page, block in blocks for name in private_imports(block.code)] == []


def test_importing_the_engine_loads_no_heavy_library():
    code = "import sys, robotlab; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    heavy = {"aiohttp", "discord", "litellm", "mcp", "pydantic", "slack_bolt", "sqlalchemy"}
    assert heavy.isdisjoint(loaded.stdout.split())
