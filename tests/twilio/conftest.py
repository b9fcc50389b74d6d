import pytest

from tests.slack.recording import RecordingHost
from tests.twilio.rings import ANA, BEN, connector_for
from tests.twilio.standin import Twilio


@pytest.fixture
async def twilio(clock):
    async with Twilio(clock=clock) as twilio:
        yield twilio


@pytest.fixture
def host(clock):
    return RecordingHost(clock, ANA, BEN)


@pytest.fixture
async def connector(twilio, host):
    connector = connector_for(twilio)
    await connector.start(host)
    await twilio.mount(connector.routes())
    yield connector
    await connector.stop()
