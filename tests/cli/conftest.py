import pytest

from tests.cli.project import ANA, BEN, CHI, Project
from tests.slack.standin import Slack


@pytest.fixture
async def project(tmp_path):
    project = Project(tmp_path)
    project.configure()
    yield project
    await project.close()


@pytest.fixture
def mode():
    return "socket"


@pytest.fixture
async def slack(mode, project):
    """On the real clock, as the server's process is."""
    async with Slack([ANA, BEN, CHI], mode=mode) as slack:
        # A busy test machine must not turn a slow acknowledgement into a lost one.
        slack.ack_timeout = 20
        project.configure(slack.toml)
        yield slack
        await project.close()
