import aiohttp
import pytest
from aiohttp import web

from robotlab import RobotLabError
from robotlab.web.server import Server


async def hello(request):
    return web.Response(text="hello")


async def test_routes_are_served():
    async with (
        Server(("127.0.0.1", 0), [web.post("/hello", hello)]) as server,
        aiohttp.ClientSession(server.url) as http,
    ):
        assert await (await http.post("/hello")).text() == "hello"
        assert (await http.get("/other")).status == 404


async def test_a_port_is_refused_while_in_use_and_free_afterwards():
    async with Server(("127.0.0.1", 0)) as first:
        address = ("127.0.0.1", int(first.url.rpartition(":")[2]))
        with pytest.raises(RobotLabError, match="the port is in use"):
            await Server(address).__aenter__()
    async with Server(address) as second:
        assert second.url == first.url
