import re
from pathlib import Path

import typer

from robotlab.cli.app import app
from robotlab.runtime.config import load_config

DOCS = Path(__file__).parents[2] / "docs"


def test_the_sample_configuration_loads(tmp_path):
    sample = re.search(r"```toml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)
    (tmp_path / "robotlab.toml").write_text(sample[1])
    assert load_config(tmp_path / "robotlab.toml").people["ana"].stand_in == "ben"


def test_every_command_takes_a_config_and_is_documented_with_its_options():
    page = (DOCS / "command-line.md").read_text()
    commands = list(typer.main.get_command(app).commands.values())
    for command in commands:
        assert f"`{command.name}" in page or f" {command.name}`" in page
        if inner := getattr(command, "commands", None):
            commands += inner.values()
            continue
        options = [name for p in command.params for name in p.opts if name.startswith("--")]
        assert "--config" in options
        assert [option for option in options if option not in page] == []
