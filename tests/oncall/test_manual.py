import os
import re
from pathlib import Path
from unittest import mock

from tests.cli.project import Project

MANUAL = (Path(__file__).parents[2] / "docs" / "oncall.md").read_text("utf-8")


async def test_the_manuals_configuration_loads_and_its_commands_print_what_it_shows(tmp_path):
    project = Project(tmp_path)
    project.config.write_text("\n".join(re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)))
    shown = re.findall(r"^\$ robotlab (oncall .*)\n((?:[^$`].*\n)+)", MANUAL, re.MULTILINE)
    assert len(shown) == 2
    with mock.patch.dict(os.environ):
        for command, output in shown:
            ending = await project.call(*command.split())
            assert (ending.err, ending.out) == ("", output)
