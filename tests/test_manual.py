"""On every page of the manual, the Python runs, the configuration loads and the links work."""

import os
import re
import sys
import tomllib
from unittest import mock

import pytest

from robotlab.bot.installing import install
from robotlab.calling import awaited
from robotlab.config import parse_config, plugins
from robotlab.config.server import ApiSettings, ServerSettings, WebhookTables
from tests.manual import PAGES, Page


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if p.blocks(language)], ids=repr)


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    with mock.patch.dict(os.environ):
        yield


@pages_with("python")
async def test_the_python_runs_from_top_to_bottom_and_its_tests_pass(page, tmp_path):
    if configurations := page.blocks("toml"):
        (tmp_path / "robotlab.toml").write_text(configurations[0].code)
    for name, value in (await page.run()).items():
        if name.startswith("test_"):
            await awaited(value())


@pages_with("toml")
def test_each_configuration_loads_on_top_of_those_before_it(page, tmp_path):
    page.set_variables()
    (tmp_path / "checkout").mkdir()  # the deploy bot's service
    settings = {"people": {"ana": {}}}
    for block in page.blocks("toml"):
        written = tomllib.loads(block.code)
        if "project" in written:  # a pyproject.toml
            continue
        # A connector's second table is another way to set it up, and not an addition.
        for name in written.keys() & plugins.connector_names():
            settings.pop(name, None)
        settings = merged(settings, written)
        config = parse_config(settings, tmp_path, source=f"{page}, line {block.line}")
        config.table("server", ServerSettings)
        config.table("api", ApiSettings)
        config.table("webhooks", WebhookTables)
        for name in config.connectors:
            connector = plugins.connector_class(name)
            connector.from_settings(config.table(name, connector.settings_model))
        modules = [bot for bot in config.bots if not bot.endswith(".py")]
        install(config.model_copy(update={"bots": modules}))


def merged(under, over):
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: merged(under.get(key), value) for key, value in over.items()}


def test_no_block_escapes_under_another_name_for_its_language():
    assert [page for page in PAGES if re.search(r"```(py|python3|Python|TOML)\b", page.text)] == []


def test_a_block_that_is_not_run_says_why_and_compiles():
    for page in PAGES:
        for block in page.blocks("python"):
            assert block.note in ("", "live", "project", "bolt", "errbot"), (
                f"{page}, line {block.line}"
            )
            page.compile(block)


def test_a_guides_samples_can_be_saved_as_a_file():
    for page in PAGES:
        for block in page.blocks("python") if "/reference/" not in page.name else ():
            compile(block.code, f"{page}, line {block.line}", "exec")  # refuses a bare await


def test_links_lead_to_a_file_and_a_heading():
    anchors = {page.path: headings(page) for page in PAGES}
    broken = []
    for page in PAGES:
        for link in links(page):
            file, _, anchor = link.partition("#")
            target = (page.path.parent / file).resolve() if file else page.path
            if not target.exists() or (anchor and anchor not in anchors.get(target, ())):
                broken.append(f"{page}: {link}")
    assert broken == []


def test_the_index_links_to_every_page():
    listed = {f"docs/{link}" for link in links(Page("docs/README.md"))}
    assert {page.name for page in PAGES} - listed == {"README.md", "docs/README.md"}


def links(page):
    inline = [child for token in page.tokens for child in token.children or ()]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [target for target in targets if target and "://" not in target]


def headings(page):
    """As GitHub makes anchors of them."""
    return {
        re.sub(r"[^\w -]", "", page.tokens[at + 1].content.lower()).replace(" ", "-")
        for at, token in enumerate(page.tokens)
        if token.type == "heading_open"
    }
