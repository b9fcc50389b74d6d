"""A channel that tests speak into by hand."""

import asyncio

from robotlab import Channel, ChannelMessage


class Wire(Channel):
    def __init__(self, correlates=False):
        self.correlates = correlates
        self.sent = []
        self.inbound = asyncio.Queue()

    async def deliver(self, message):
        self.sent.append(message)

    async def receive(self):
        return await self.inbound.get()

    @property
    def questions(self):
        return [message for message in self.sent if message.kind == "question"]

    @property
    def notices(self):
        return [message.content for message in self.sent if message.kind == "notice"]

    async def say(self, text, **fields):
        self.inbound.put_nowait(ChannelMessage(text, **fields))
        await settle()


async def settle():
    for _ in range(60):
        await asyncio.sleep(0)


async def started(work):
    task = asyncio.ensure_future(work)
    await settle()
    return task
