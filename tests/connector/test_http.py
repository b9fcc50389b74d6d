import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from robotlab import RobotLabError
from robotlab.connector import TryLater
from robotlab.connector.http import request, retry_after


@pytest.fixture
async def server():
    async def answer(incoming):
        server.asked.append(incoming.path)
        if incoming.path.startswith("/cut"):
            incoming.transport.abort()
        if incoming.path == "/moved":
            raise web.HTTPFound("/elsewhere")
        return web.Response(text=incoming.headers.get("Authorization", ""))

    async with RawTestServer(answer) as server:
        server.asked = []
        yield server


async def get(url, **options):
    async with request("The pager", "GET", str(url), **options) as response:
        return response.status, await response.text()


async def test_the_token_is_sent_whatever_netrc_says(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login ana password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert await get(server.make_url("/"), authorization="Bearer t") == (200, "Bearer t")


async def test_a_redirect_is_not_followed(server):
    assert (await get(server.make_url("/moved")))[0] == 302
    assert server.asked == ["/moved"]


async def test_a_request_that_may_have_arrived_is_in_doubt_and_is_not_repeated(server):
    with pytest.raises(RobotLabError, match=r"^The pager did not answer \(\w+\)\.$") as error:
        await get(server.make_url("/cut/secret"))
    assert not isinstance(error.value, TryLater) and server.asked == ["/cut/secret"]


async def test_a_request_that_found_no_server_may_be_made_again():
    with socket.socket() as deaf, pytest.raises(TryLater, match="The pager did not answer"):
        deaf.bind(("127.0.0.1", 0))
        await get(f"http://127.0.0.1:{deaf.getsockname()[1]}/")


@pytest.mark.parametrize(("stated", "wait"), [("7", 7), ("0", 0), ("-1", 30), ("soon", 30)])
def test_only_whole_seconds_are_taken_for_a_wait(stated, wait):
    assert retry_after({"Retry-After": stated}, 30) == wait
