"""A host that only records, and the connector on it."""

import asyncio
import json

from robotlab.connector import Button, Card, CommandInfo, MessageEvent, Outgoing, Place
from robotlab.ids import new_id
from robotlab_email import EmailConnector

ANA, BEN = "ana@example.com", "ben@example.com"


class RecordingHost:
    commands = (CommandInfo("deploy", "", "", ()),)
    takes_strangers = True

    def __init__(self, clock):
        self.clock = clock
        #: Each event once, as the platform would take them, and the id of every one offered.
        self.events = []
        self.offered = []
        #: Gives what `accept` returns, or raises.
        self.react = lambda event: None
        self.saved = {}
        self._taken = set()
        self._changed = asyncio.Condition()

    @property
    def texts(self):
        return [event.text for event in self.events if isinstance(event, MessageEvent)]

    async def until(self, condition):
        async with asyncio.timeout(60), self._changed:
            await self._changed.wait_for(condition)

    async def accept(self, event):
        async with self._changed:
            self._changed.notify_all()
            self.offered.append(event.id)
            reply = self.react(event)
            if event.id not in self._taken:
                self._taken.add(event.id)
                self.events.append(event)
        return reply

    def person(self, address):
        return {ANA: "ana", BEN: "ben"}.get(address)

    async def load(self, key):
        return json.loads(self.saved.get(key, "null"))

    async def save(self, key, value):
        self.saved[key] = json.dumps(value)


class Restartable:
    def __init__(self, post, host):
        self.post, self.host, self.connector = post, host, None

    async def start(self, smtp=None, imap=None, **options):
        await self.stop()
        settings = self.post.settings | options
        settings |= {"smtp": settings["smtp"] | (smtp or {})}
        settings |= {"imap": settings["imap"] | (imap or {})}
        self.connector = EmailConnector(**settings)
        await self.connector.start(self.host)

    async def stop(self):
        if self.connector:
            await self.connector.stop()

    async def send(self, message):
        """Gives the mail as it arrived."""
        await self.connector.send(message)
        return self.post.sent[-1]

    async def read(self, after=2):
        """Let some seconds pass, and give the texts of all the messages so far."""
        await self.host.clock.advance(after)
        async for _ in self.connector.history(Place(""), 0):
            pass
        return self.host.texts


def outgoing(text="Hello", **fields):
    usual = {"id": new_id("d"), "thread_id": new_id("t"), "place": None, "person": ANA}
    return Outgoing(text=text, created_at=0.0, **usual | fields)


def question(text="Ship it?", detail="", **fields):
    buttons = [Button("Approve", "yes")]
    card = Card(new_id("q"), "q1234", detail, "Waiting for ana.", 'Reply "approve".', buttons)
    return outgoing(text, card=card, **fields)
