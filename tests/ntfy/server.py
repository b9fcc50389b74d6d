"""The real ntfy server on loopback, behind a relay that can fail, and a phone that reads it."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from robotlab.web.server import Server
from tests.ports import free_port

PROGRAM = shutil.which("ntfy")
TOKEN = "tk_sample".ljust(32, "0")
#: Only TOKEN may use the topics that begin with this. Everyone may write to WRITE_ONLY's.
PRIVATE, WRITE_ONLY = "private-", "drop-"
#: It has the form of a bcrypt hash. Nobody logs in with a password.
_HASH = "$2a$10$" + "a" * 53


@contextmanager
def running(**options):
    """Gives its URL. `options` are further keys of server.yml."""
    if PROGRAM is None:
        missing = "ntfy is missing. Install it: micromamba install -c conda-forge ntfy"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "listen-http": f"127.0.0.1:{port}",
            "auth-file": f"{folder}/users.db",
            "auth-users": [f"robotlab:{_HASH}:admin"],
            "auth-tokens": [f"robotlab:{TOKEN}"],
            "auth-access": [f"*:{PRIVATE}*:deny", f"*:{WRITE_ONLY}*:write-only"],
            "visitor-request-limit-burst": 1_000_000,
            "log-level": "error",
        } | {key.replace("_", "-"): value for key, value in options.items()}
        (config := Path(folder, "server.yml")).write_text(json.dumps(settings))
        with subprocess.Popen([PROGRAM, "serve", "--config", config]) as process:
            try:
                _wait_for(port, process)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def _wait_for(port, process):
    while process.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)
    raise RuntimeError("ntfy did not start")


class Ntfy:
    """`on_call(method)` may return a failure: a status, or "drop" or "late 502" for a call that has
    had its effect. `failures` does the same for the next calls of each method."""

    def __init__(self, server_url):
        self._server, self.failures, self.statuses = server_url, {}, []
        self.on_call = lambda method: (self.failures.get(method) or [None]).pop(0)
        #: Gets each message and each clearing, as the server stored it.
        self.on_shown = lambda event: None

    async def __aenter__(self):
        self._opened = AsyncExitStack()
        self.http = await self._opened.enter_async_context(aiohttp.ClientSession())
        relay = Server(("127.0.0.1", 0), [web.route("*", "/{path:.*}", self._relay)])
        self.url = (await self._opened.enter_async_context(relay)).url
        return self

    async def __aexit__(self, *error):
        await self._opened.aclose()

    @property
    def toml(self):
        return f'[ntfy]\ntoken = "{TOKEN}"\napi_url = "{self.url}"\n'

    async def events(self, topic):
        """All that a subscriber is sent."""
        url, headers = f"{self._server}/{topic}/json?poll=1", {"Authorization": f"Bearer {TOKEN}"}
        async with self.http.get(url, headers=headers, raise_for_status=True) as response:
            return [json.loads(line) async for line in response.content]

    async def shown(self, topic):
        """The messages that have not been cleared."""
        events = await self.events(topic)
        cleared = {one["sequence_id"] for one in events if one["event"] == "message_clear"}
        return [one for one in events if one["sequence_id"] not in cleared]

    async def tap(self, message, bot_url, method=None):
        """Its button, whose path goes to `bot_url` as through a proxy. Gives the status."""
        [action] = message["actions"]
        url = bot_url + "/" + action["url"].split("/", 3)[3]
        async with self.http.request(method or action["method"], url) as response:
            return response.status

    async def _relay(self, request):
        sent = await request.read()
        if isinstance(failure := self.on_call(request.method), int):
            return web.Response(status=failure)
        headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
        url = self._server + request.raw_path
        async with self.http.request(request.method, url, data=sent, headers=headers) as response:
            status, body = response.status, await response.read()
        self.statuses.append(status)
        if status == 200 and request.method != "GET":
            self.on_shown(json.loads(body))
        if failure == "drop":
            request.transport.abort()
        return web.Response(status=502) if failure else web.Response(status=status, body=body)
