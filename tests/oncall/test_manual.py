import os
import re
from unittest import mock

from tests.cli.project import Project
from tests.manual import Page

MANUAL = Page("docs/guides/schedules.md")


async def test_the_manuals_configuration_loads_and_its_commands_print_what_it_shows(tmp_path):
    project = Project(tmp_path)
    project.config.write_text("\n".join(block.code for block in MANUAL.blocks("toml")))
    shown = re.findall(r"^\$ robotlab (oncall .*)\n((?:[^$`].*\n)+)", MANUAL.text, re.MULTILINE)
    assert len(shown) == 2
    with mock.patch.dict(os.environ):
        for command, output in shown:
            ending = await project.call(*command.split())
            assert (ending.err, ending.out) == ("", output)
