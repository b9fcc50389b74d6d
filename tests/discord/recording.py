"""A host that only records, and short ways to make messages."""

import asyncio

from robotlab.connector import Place
from tests.discord.standin import ANA, BEN, OPS
from tests.slack import recording
from tests.slack.recording import APPROVE, REJECT, card

__all__ = ["APPROVE", "REJECT", "RecordingHost", "card", "outgoing"]


class RecordingHost(recording.RecordingHost):
    def __init__(self, clock):
        super().__init__(clock)
        self._unread = asyncio.Queue()

    async def accept(self, event):
        reply = await super().accept(event)
        self._unread.put_nowait(event)
        return reply

    async def next_event(self):
        return await asyncio.wait_for(self._unread.get(), 20)

    def person(self, address):
        return {ANA: "ana", BEN: "ben"}.get(address)


def outgoing(text="Hello", **fields):
    return recording.outgoing(text, **{"place": Place(OPS)} | fields)
