"""An ntfy server's HTTP API. No error quotes a URL, since a topic is as good as a password."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from pydantic import SecretStr

from robotlab import RobotLabError
from robotlab.connector import TryLater, Undeliverable
from robotlab.connector.http import request

#: By default a server allows one more request after this many seconds.
_REFILL = 5.0
#: The server keeps one current user for each IP address, so of two requests that overlap, one may
#: be taken for anonymous and get a 403. That has had no effect, so it is made again.
_TRIES_WHEN_FORBIDDEN = 3


class BadToken(Undeliverable):
    pass


class Api:
    def __init__(self, url: str, token: SecretStr | None) -> None:
        self._url = url.rstrip("/")
        self._authorization = f"Bearer {token.get_secret_value()}" if token else None

    async def call(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        """After any error but `TryLater` and `Undeliverable`, the call may have had its effect."""
        async with self._request(method, path, json=body) as response:
            return dict(await response.json(content_type=None))

    async def find(self, topic: str, sequence_id: str, since: float) -> dict[str, Any] | None:
        """Among the messages that the server still has."""
        query = {"poll": 1, "since": int(since)}
        async with self._request("GET", f"{topic}/json", params=query) as response:
            async for line in response.content:
                found = dict(json.loads(line))
                if (found.get("event"), found.get("sequence_id")) == ("message", sequence_id):
                    return found
        return None

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, **given: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = f"{self._url}/{path}"
        try:
            for tries_left in reversed(range(_TRIES_WHEN_FORBIDDEN if self._authorization else 1)):
                async with request(
                    "The ntfy server", method, url, authorization=self._authorization, **given
                ) as response:
                    if response.status != 403 or not tries_left:
                        _check(response.status)
                        yield response
                        return
        except (ValueError, TypeError):
            raise Undeliverable("That is no ntfy server's answer. Check ntfy.api_url.") from None


def _check(status: int) -> None:
    said = f"The ntfy server answered {status}"
    if status == 429:
        raise TryLater(f"{said}: one of its limits has been reached.", after=_REFILL)
    if status >= 500:
        raise RobotLabError(f"{said}.")
    if status == 401:
        raise BadToken(f"{said}. Check ntfy.token, or make another with: ntfy token add")
    if status == 403:
        raise Undeliverable(f"{said}. Set ntfy.token to one that may read and write the topic.")
    if status >= 300:
        raise Undeliverable(f"{said}. Check ntfy.api_url, and the topic under [people].")
