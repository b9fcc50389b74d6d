import typer

from robotlab.cli.app import app
from tests.manual import Page


def test_every_command_takes_a_config_and_is_documented_with_its_options():
    page = Page("docs/command-line.md").text
    commands = list(typer.main.get_command(app).commands.values())
    for command in commands:
        assert f"`{command.name}" in page or f" {command.name}`" in page
        if inner := getattr(command, "commands", None):
            commands += inner.values()
            continue
        options = [name for p in command.params for name in p.opts if name.startswith("--")]
        assert "--config" in options
        assert [option for option in options if option not in page] == []
