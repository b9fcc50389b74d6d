import asyncio

import pytest
from aiohttp import web

from robotlab.web.server import Server
from tests.oncall.desk import desk_with


@pytest.fixture
async def desk():
    async with desk_with() as desk:
        yield desk


class Receiver:
    """The far end of a call-out or a heartbeat. It gives `statuses` in turn, and then 202.

    For None it takes the request, and drops the connection.
    """

    def __init__(self):
        self.requests, self.statuses = [], []

    @property
    def bodies(self):
        return [body for _, body in self.requests]

    async def handle(self, request):
        self.requests.append((request, await request.json() if request.can_read_body else None))
        await asyncio.sleep(0)
        if (status := self.statuses.pop(0) if self.statuses else 202) is None:
            request.transport.abort()
        return web.Response(status=status or 500)


@pytest.fixture
async def receiver():
    receiver = Receiver()
    async with Server(("127.0.0.1", 0), [web.route("*", "/in/{token}", receiver.handle)]) as server:
        receiver.url = f"{server.url}/in/url-secret"
        yield receiver
