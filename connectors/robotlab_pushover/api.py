"""Pushover's HTTP API. No error quotes a URL or a key."""

import asyncio
import re
from typing import Any

import aiohttp
from pydantic import SecretStr

from robotlab import RobotLabError
from robotlab.connector import TryLater, Undeliverable
from robotlab_pushover.settings import NEW_TOKEN

#: The least time that Pushover allows between polls of a receipt, and after an error of its own.
PAUSE = 5.0
_TIMEOUT = aiohttp.ClientTimeout(total=10)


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
        try:
            async with (
                self._connections,
                aiohttp.ClientSession(
                    timeout=_TIMEOUT, trust_env=True, middlewares=[_once]
                ) as session,
                session.request(
                    method, f"{self._url}/{path}.json", allow_redirects=False, **given
                ) as response,
            ):
                return _result(response.status, await _body(response))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _no_answer(error) from None


async def _once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would at once repeat a GET whose connection broke, and so poll too often."""
    try:
        return await send(request)
    except aiohttp.ClientError as error:
        raise _no_answer(error) from None


def _no_answer(error: Exception) -> RobotLabError:
    kind = TryLater if isinstance(error, aiohttp.ClientConnectorError) else RobotLabError
    return kind(f"Pushover did not answer ({type(error).__name__}).")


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
