import pytest

from robotlab.testing.contract import ChannelContract
from robotlab_email import EmailConnector
from tests.email.post import Post
from tests.email.recording import ANA, BEN


class MailService:
    addresses = (ANA, BEN)

    def __init__(self, post):
        self._post = post

    def new_connector(self):
        return EmailConnector(**self._post.settings)

    async def received(self, address, text):
        return await self._post.mailbox(address).wait_for(text)

    async def reply(self, address, message, text):
        await self._post.mailbox(address).reply(message, text)


class TestEmail(ChannelContract):
    @pytest.fixture
    async def service(self, server):
        async with Post(server) as post:
            yield MailService(post)
