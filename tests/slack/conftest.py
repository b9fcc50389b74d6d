import pytest

from robotlab_slack import SlackConnector
from tests.slack.recording import PEOPLE, RecordingHost
from tests.slack.server import Server
from tests.slack.standin import Slack


@pytest.fixture
def mode():
    """Overridden by the tests of what Slack delivers, which run in both modes."""
    return "socket"


@pytest.fixture
async def slack(mode, clock):
    async with Slack(PEOPLE, mode=mode, clock=clock) as slack:
        yield slack


@pytest.fixture
def host(clock):
    return RecordingHost(clock)


@pytest.fixture
async def connect(slack, host):
    """Starts a connector in place of the last one, as a restart does."""
    started = []

    async def connect(**settings):
        if started:
            await started.pop().stop()
        connector = SlackConnector(**slack.settings | settings)
        started.append(connector)
        await connector.start(host)
        await slack.mount(connector.routes())
        return connector

    yield connect
    for connector in started:
        await connector.stop()


@pytest.fixture
async def connector(connect):
    return await connect()


@pytest.fixture
async def server(slack, tmp_path):
    server = Server(slack, tmp_path)
    await server.start()
    yield server
    await server.stop()
