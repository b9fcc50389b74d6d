import tomllib

import pytest
import typer

from robotlab.cli.app import app
from tests.manual import ROOT, Page


def test_every_command_takes_a_config_and_is_documented_with_its_options():
    page = Page("docs/reference/command-line.md").text
    commands = list(typer.main.get_command(app).commands.values())
    for command in commands:
        assert f"`{command.name}" in page or f" {command.name}`" in page
        if inner := getattr(command, "commands", None):
            commands += inner.values()
            continue
        options = [name for p in command.params for name in p.opts if name.startswith("--")]
        assert ("--config" in options) == (command.name != "mcp")  # which runs on other machines
        assert [option for option in options if option not in page] == []


async def test_the_version_is_the_projects(project):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    ending = await project.run("--version")
    assert (ending.status, ending.out) == (0, f"RobotLab {version}\n")


@pytest.mark.parametrize("option", [["--config", "other.toml"], ["--config=other.toml"]])
async def test_the_config_may_be_named_before_the_command(project, option):
    (project.folder / "other.toml").write_text('database = "sqlite:///other.db"')
    assert (await project.run(*option, "db", "upgrade")).status == 0
    assert (project.folder / "other.db").exists()
