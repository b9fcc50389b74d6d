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


@pytest.mark.parametrize(
    "headers",
    [{"Cookie": "robotlab=s3cret; other=" + "a" * 9_000}, {"Content-Encoding": "gzip"}],
)
async def test_a_malformed_request_gets_400_and_none_of_it_is_logged(headers, caplog):
    async def echo(request):
        return web.Response(body=await request.read())

    async with (
        Server(("127.0.0.1", 0), [web.post("/echo", echo)]) as server,
        aiohttp.ClientSession(server.url) as http,
    ):
        assert (await http.post("/echo", data=b"s3cret", headers=headers)).status == 400
    assert "s3cret" not in caplog.text and "Traceback" not in caplog.text


async def test_a_handlers_own_error_is_logged(caplog):
    async def broken(request):
        raise ConnectionResetError("of a service that it called")

    async with (
        Server(("127.0.0.1", 0), [web.get("/", broken)]) as server,
        aiohttp.ClientSession(server.url) as http,
    ):
        assert (await http.get("/")).status == 500
    assert "of a service that it called" in caplog.text
