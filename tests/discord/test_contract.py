import pytest

from robotlab.testing.contract import ChannelContract
from robotlab_discord import DiscordConnector
from tests.discord.standin import ANA, BEN, Discord


class People:
    addresses = (ANA, BEN)

    def __init__(self, discord):
        self._discord = discord

    def new_connector(self):
        return DiscordConnector(**self._discord.settings)

    async def received(self, address, text):
        return await self._discord.wait_for(text, channel=self._discord.dm_channel(address))

    async def reply(self, address, message, text):
        await self._discord.reply(address, message, text)


class TestDiscord(ChannelContract):
    @pytest.fixture
    async def service(self):
        async with Discord(People.addresses) as discord:
            yield People(discord)
