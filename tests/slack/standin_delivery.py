"""How the stand-in reaches the app: down a socket, or with a signed POST."""

import asyncio
import contextlib
import hashlib
import hmac
import json
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

import aiohttp
from aiohttp import web

SIGNING_SECRET = "stand-in-signing-secret"


@dataclass
class Ack:
    """True if the app acknowledged in time."""

    ok: bool
    payload: dict | None = None
    #: The HTTP status, in that mode.
    status: int | None = None
    #: The private reply that came with it.
    text: str = ""
    #: The `kind` and the `payload` that were delivered, with which to deliver them again.
    event: tuple = field(default=(), repr=False)

    def __bool__(self):
        return self.ok


def signed_headers(body, secret=SIGNING_SECRET, age=0):
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest.hexdigest()}"}


class Delivery:
    def __init__(self, slack):
        self._slack = slack
        self.sockets = []
        self.connections = 0
        #: This many of the next socket addresses will not work.
        self.dead_addresses = 0
        #: Which of several sockets an event goes down.
        self.pick = lambda sockets: sockets[-1]
        self._tickets = set()
        self._awaited = {}
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))

    async def close(self):
        for socket, _ in list(self.sockets):
            await socket.close()
        await self._session.close()

    def new_socket_url(self):
        ticket = self._slack.new_id("ticket")
        if self.dead_addresses:
            self.dead_addresses -= 1
        else:
            self._tickets.add(ticket)
        return f"{self._slack.url.replace('http', 'ws')}/link/{ticket}"

    async def handle_socket(self, request):
        if request.match_info["ticket"] not in self._tickets or len(self.sockets) >= 10:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.match_info["ticket"])
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        self.sockets.append((socket, request.transport))
        link = self.sockets[-1]
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            self.connections += 1
            self._slack.changed()
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    ack = frame.json()
                    if (waiter := self._awaited.get(ack["envelope_id"])) and not waiter.done():
                        waiter.set_result(Ack(True, ack.get("payload")))
        finally:
            self.sockets.remove(link)
            self._slack.changed()
        return socket

    async def deliver(self, kind, payload, retry=0):
        """`kind` is an envelope's type. An app that is down or late gives a false `Ack`."""
        ack, send = Ack(False), self._by_socket if self._slack.mode == "socket" else self._by_http
        with contextlib.suppress(TimeoutError, aiohttp.ClientError, ConnectionError):
            async with asyncio.timeout(self._slack.ack_timeout):
                ack = await send(kind, payload, retry)
        ack.event = (kind, payload)
        return ack

    async def _by_socket(self, kind, payload, retry):
        if not self.sockets:
            return Ack(False)
        envelope = {"type": kind, "envelope_id": self._slack.new_id("envelope"), "payload": payload}
        envelope["accepts_response_payload"] = kind != "events_api"
        if kind == "events_api":
            envelope |= {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
        waiter = self._awaited[envelope["envelope_id"]] = asyncio.Future()
        try:
            await self.pick(self.sockets)[0].send_json(envelope)
            return await waiter
        finally:
            del self._awaited[envelope["envelope_id"]]

    async def _by_http(self, kind, payload, retry):
        if kind == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        headers = {"Content-Type": content_type, **signed_headers(body.encode())}
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"}
        return await self.post(body.encode(), headers)

    async def post(self, body, headers):
        url = self._slack.request_url
        if (url := url() if callable(url) else url) is None:
            return Ack(False)
        assert urlsplit(url).hostname == "127.0.0.1", "The stand-in talks to loopback only."
        async with self._session.post(url, data=body, headers=headers) as response:
            text = await response.text()
        is_json = response.content_type == "application/json"
        payload = json.loads(text) if is_json else {"text": text} if text else None
        return Ack(response.status == 200, payload, response.status)
