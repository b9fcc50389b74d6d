"""Pushover's HTTP API. No error quotes a URL or a key."""

import asyncio
import re
from typing import Any

import aiohttp
from pydantic import SecretStr

from robotlab import RobotLabError
from robotlab.connector import TryLater, Undeliverable
from robotlab.connector.http import request
from robotlab_pushover.settings import NEW_TOKEN

#: The least time that Pushover allows between polls of a receipt, and after an error of its own.
INTERVAL = 5.0


class BadToken(Undeliverable):
    pass


class Api:
    def __init__(self, url: str, token: SecretStr) -> None:
        self._url, self._token = url.rstrip("/").removesuffix("/1") + "/1", token
        self._connections = asyncio.Semaphore(2)  # Pushover's limit.

    async def call(self, method: str, path: str, **fields: str | int) -> dict[str, Any]:
        """After any error but `TryLater` and `Undeliverable`, the call may have had its effect."""
        fields["token"] = self._token.get_secret_value()
        given: dict[str, Any] = {"params" if method == "GET" else "data": fields}
        url = f"{self._url}/{path}.json"
        async with self._connections, request("Pushover", method, url, **given) as response:
            return _result(response.status, await _body(response))


async def _body(response: aiohttp.ClientResponse) -> dict[str, Any]:
    try:
        body = await response.json(content_type=None)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _result(status: int, body: dict[str, Any]) -> dict[str, Any]:
    if status == 200 and body.get("status") == 1:
        return body
    if status == 429:
        raise TryLater("Pushover answered 429: this month's messages may be used up.", after=60)
    if status >= 500 or (status == 200 and "status" not in body):
        raise RobotLabError(f"Pushover answered {status}, with no result.")
    if body.get("token") == "invalid":
        raise BadToken(f"Pushover refuses pushover.token. {NEW_TOKEN}")
    said = re.sub(r"[A-Za-z0-9]{30}", "…", "; ".join(map(str, body.get("errors") or ())))[:200]
    remedy = "their `pushover` in [people]" if "user" in body else "[pushover]"
    raise Undeliverable(f"Pushover answered {status}{said and f' ({said})'}. Check {remedy}.")
