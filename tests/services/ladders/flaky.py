"""A phone service that fails when told to."""

from robotlab.connector import Capabilities, Connector, Place, Sent


class Flaky(Connector):
    name = "flaky"
    capabilities = Capabilities(rungs=("sms", "call"))

    def __init__(self, **errors):
        self.errors, self.tried, self.sent, self.stopped = errors, [], {}, []

    async def start(self, host):
        self.host = host

    async def stop(self):
        pass

    async def send(self, message):
        self.tried.append(message.ring.rung)
        error = self.errors.get(message.ring.rung)
        if error is None or isinstance(error, TimeoutError):
            self.sent[message.id] = message
        if error:
            raise error
        return await self.find(message)

    async def find(self, message):
        sent = Sent(Place(message.person, direct=True), message.id, self.host.clock.now())
        return sent if message.id in self.sent else None

    async def update(self, message, ref):
        self.stopped.append((message.ring.rung, message.ring.is_over))
        return ref
