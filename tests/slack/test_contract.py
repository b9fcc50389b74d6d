import pytest

from robotlab.testing.contract import ChannelContract
from robotlab_slack import SlackConnector
from tests.slack.recording import ANA, BEN
from tests.slack.standin import Slack


class People:
    addresses = (ANA, BEN)

    def __init__(self, slack):
        self._slack = slack

    def new_connector(self):
        return SlackConnector(**self._slack.settings)

    async def received(self, address, text):
        return await self._slack.wait_for(text, channel=self._slack.dm_channel(address))

    async def reply(self, address, message, text):
        await self._slack.reply(address, message, text)


class TestSlack(ChannelContract):
    @pytest.fixture
    async def service(self):
        async with Slack(People.addresses) as slack:
            yield People(slack)
