"""Pushover's API on loopback. It refuses what Pushover would, and notes each broken rule."""

import asyncio
import math
import re
import secrets
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from aiohttp import web

from robotlab.web.server import Server

TOKEN = "aSampleApplicationToken0000000"
_LONGEST = {"message": 1024, "title": 250, "url": 512, "url_title": 100}
_FIELDS = {*_LONGEST, "token", "user", "priority", "retry", "expire", "tags"}


def user_key(name):
    return f"u{name}".ljust(30, "7")


@dataclass(eq=False)
class Notification:
    fields: dict
    at: float
    receipt: str = field(default_factory=lambda: "r" + secrets.token_hex(15)[1:])
    tapped_at: float = 0
    is_cancelled: bool = False
    polled_at: float = -math.inf

    @property
    def text(self):
        return self.fields["message"]


class Pushover:
    """`on_call(name)` may return a failure: a status, or "drop" or "late 502" for a call that has
    had its effect. `failures` does the same for the next calls of each name."""

    def __init__(self, people, now=time.time):
        self._users, self._now = {user_key(name): name for name in people}, now
        self.notifications, self.violations, self.failures = [], [], {}
        self.remaining, self._open = 10_000, 0
        self.on_call = lambda name: (self.failures.get(name) or [None]).pop(0)
        self.on_shown = lambda notification: None

    async def __aenter__(self):
        routes = [
            web.post("/1/messages.json", self._handler("messages", self._push)),
            web.get("/1/receipts/{receipt}.json", self._handler("receipt", self._receipt)),
            web.post("/1/receipts/{receipt}/cancel.json", self._handler("cancel", self._cancel)),
            web.post(
                "/1/receipts/cancel_by_tag/{tag}.json", self._handler("cancel_by_tag", self._cancel)
            ),
            web.get("/1/apps/limits.json", self._handler("limits", self._limits)),
        ]
        self._opened = AsyncExitStack()
        self.url = (await self._opened.enter_async_context(Server(("127.0.0.1", 0), routes))).url
        return self

    async def __aexit__(self, *error):
        await self._opened.aclose()

    @property
    def toml(self):
        return f'[pushover]\ntoken = "{TOKEN}"\napi_url = "{self.url}"\n'

    def person(self, notification):
        return self._users[notification.fields["user"]]

    def ringing(self):
        """Whose phones are repeating a notification. Repeats end after 50."""
        return [
            self.person(one)
            for one in self.notifications
            if not (one.tapped_at or one.is_cancelled or self._has_expired(one))
            and self._now() < one.at + 50 * int(one.fields["retry"])
        ]

    def tap(self, notification):
        notification.tapped_at = notification.tapped_at or self._now()

    def _handler(self, name, act):
        async def handle(request):
            self._open += 1
            try:
                if self._open > 2:
                    self.violations.append("more than two connections")
                fields = dict(request.query if request.method == "GET" else await request.post())
                await asyncio.sleep(0.001)
                if isinstance(failure := self.on_call(name), int):
                    return web.json_response({"status": 0, "errors": ["no"]}, status=failure)
                if fields.get("token") != TOKEN:
                    return _invalid("token", "application token is invalid")
                response = act(fields, **request.match_info)
                if failure == "drop":
                    request.transport.abort()
                return web.Response(status=502, text="<h1>Bad gateway") if failure else response
            finally:
                self._open -= 1

        return handle

    def _push(self, fields):
        if fields.get("user") not in self._users:
            return _invalid("user", "user identifier is not a valid user, group, or subscribed key")
        problems = [name for name in fields if name not in _FIELDS]
        problems += [name for name, most in _LONGEST.items() if len(fields.get(name, "")) > most]
        checks = {
            "message": fields.get("message", "").strip(),
            "priority": fields.get("priority") == "2",
            "retry": int(fields.get("retry", 0)) >= 30,
            "expire": 0 < int(fields.get("expire", 0)) <= 10_800,
            "tags": re.fullmatch(r"[\w,-]*", fields.get("tags", ""), re.ASCII),
        }
        if problems := problems + [name for name, holds in checks.items() if not holds]:
            self.violations.append(f"a message's {problems[0]}")
            return _invalid(problems[0], f"{problems[0]} is invalid")
        if not self.remaining:
            return web.json_response({"status": 0, "errors": ["over its limit"]}, status=429)
        self.remaining -= 1
        self.notifications.append(notification := Notification(fields, self._now()))
        self.on_shown(notification)
        return _ok(receipt=notification.receipt)

    def _receipt(self, fields, receipt):
        one = next((one for one in self.notifications if one.receipt == receipt), None)
        if one is None:
            return _invalid("receipt", "receipt not found; may be invalid or expired", 404)
        if self._now() - one.polled_at < 5:
            self.violations.append("a receipt was polled twice in five seconds")
        one.polled_at = self._now()
        return _ok(
            acknowledged=int(bool(one.tapped_at)),
            acknowledged_at=int(one.tapped_at),
            acknowledged_by=one.fields["user"] if one.tapped_at else "",
            expired=int(self._has_expired(one)),
        )

    def _cancel(self, fields, tag=None, receipt=None):
        found = [
            one
            for one in self.notifications
            if receipt == one.receipt or tag in one.fields.get("tags", "").split(",")
        ]
        if receipt and not found:
            return _invalid("receipt", "receipt not found; may be invalid or expired", 404)
        for one in found:
            one.is_cancelled = True
            self.on_shown(one)
        return _ok(canceled=len(found))

    def _limits(self, fields):
        return _ok(limit=10_000, remaining=self.remaining)

    def _has_expired(self, notification):
        return self._now() >= notification.at + int(notification.fields["expire"])


def _ok(**more):
    return web.json_response({"status": 1, "request": secrets.token_hex(16), **more})


def _invalid(name, error, status=400):
    return web.json_response({name: "invalid", "errors": [error], "status": 0}, status=status)
