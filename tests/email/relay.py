"""A TCP relay in front of a test's own server, for the ways in which a network fails."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._target = port
        self._links = []
        self._muted = set()
        self._pipes = set()
        #: How many connections have been made, and all that the clients have sent.
        self.connections = 0
        self.requests = b""
        #: While this is set, new connections are closed at once.
        self.down = False
        #: Changes what the server says. It only works without TLS.
        self.rewrite = lambda data: data

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *error):
        self._server.close()
        self.down = True
        self.cut()
        await asyncio.gather(*self._pipes)

    def cut(self):
        while self._links:
            self._links.pop().transport.abort()

    def go_silent(self):
        """Swallow all that is sent on today's connections, and leave them open."""
        self._muted.update(self._links)

    async def _serve(self, from_client, to_client):
        self._pipes.add(asyncio.current_task())
        self.connections += 1
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target)
        self._links += [to_client, to_server]
        if self.down:
            self.cut()
        await asyncio.gather(
            self._pipe(from_client, to_server, self._record),
            self._pipe(from_server, to_client, lambda data: self.rewrite(data)),
        )

    def _record(self, data):
        self.requests += data
        return data

    async def _pipe(self, reader, writer, change):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if writer not in self._muted:
                    writer.write(change(data))
        writer.close()
