"""Calling a service over HTTP, with aiohttp."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import aiohttp
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse

from robotlab.connector.messages import TryLater
from robotlab.errors import RobotLabError

__all__ = ["new_session", "request", "retry_after"]

T = TypeVar("T")


def new_session(
    timeout: float, authorization: str | None, *middlewares: ClientMiddlewareType
) -> aiohttp.ClientSession:
    """It honours `HTTPS_PROXY` and `NO_PROXY`, and sends `authorization` with every request.

    So make each with `allow_redirects=False`.
    """

    # As a header of the session's, it would clash with an entry in ~/.netrc.
    async def authorize(outgoing: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        if authorization:
            outgoing.headers["Authorization"] = authorization
        return await send(outgoing)

    return aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=timeout),
        trust_env=True,
        middlewares=[authorize, *middlewares],
    )


@asynccontextmanager
async def request(
    service: str,
    method: str,
    url: str,
    *,
    authorization: str | None = None,
    timeout: float = 10,
    **options: Any,
) -> AsyncIterator[ClientResponse]:
    """One attempt, which follows no redirect. The `options` are aiohttp's, such as `json`.

    With no connection this raises `TryLater`. With no whole answer it raises `RobotLabError`,
    since the request may have had its effect. Both name `service`, and never the URL, which may
    hold a secret. The status is the caller's to judge.
    """

    def no_answer(error: Exception) -> RobotLabError:
        kind = TryLater if isinstance(error, aiohttp.ClientConnectorError) else RobotLabError
        return kind(f"{service} did not answer ({type(error).__name__}).")

    # aiohttp would at once repeat a GET whose connection broke, unseen by any rate limit.
    async def once(outgoing: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        try:
            return await send(outgoing)
        except aiohttp.ClientError as error:
            raise no_answer(error) from None

    try:
        async with (
            new_session(timeout, authorization, once) as session,
            session.request(method, url, allow_redirects=False, **options) as response,
        ):
            yield response
    except (aiohttp.ClientError, TimeoutError) as error:
        raise no_answer(error) from None


def retry_after(headers: Mapping[str, str], default: T) -> float | T:
    """The wait that a reply asks for, if it gives one in whole seconds."""
    stated = headers.get("Retry-After", "")
    return float(stated) if stated.isdecimal() else default
