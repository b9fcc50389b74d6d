import pytest

from robotlab_discord import DiscordConnector, gateway, rate_limits
from tests.discord.server import Server
from tests.discord.standin import ANA, BEN, CHI, Discord
from tests.slack.recording import RecordingHost


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    """The stand-in shares the bot's event loop, so a server's details are there with READY."""
    monkeypatch.setattr(gateway, "GUILDS_TIMEOUT", 0.001)


@pytest.fixture(autouse=True)
def no_overall_limit(monkeypatch):
    """It is waited for in real time. Overridden by the tests of rate limits."""
    monkeypatch.setattr(rate_limits, "CALLS_PER_SECOND", 10_000)


@pytest.fixture
def message_content():
    """Overridden by the tests that need the privileged intent."""
    return False


@pytest.fixture
async def discord(message_content, clock):
    async with Discord([ANA, BEN, CHI], message_content=message_content, clock=clock) as discord:
        yield discord


@pytest.fixture
def host(clock):
    return RecordingHost(clock, ANA, BEN)


@pytest.fixture
async def connect(discord, host):
    """Starts a connector in place of the last one, as a restart does."""
    started = []

    async def connect(**settings):
        if started:
            await started.pop().stop()
        connector = DiscordConnector(**discord.settings | settings)
        started.append(connector)
        await connector.start(host)
        return connector

    yield connect
    for connector in started:
        await connector.stop()


@pytest.fixture
async def connector(connect):
    return await connect()


@pytest.fixture
async def server(discord, tmp_path):
    server = Server(discord, tmp_path)
    await server.start()
    yield server
    await server.stop()
