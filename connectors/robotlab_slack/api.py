"""Slack's Web API: one attempt a call, with its rate limits respected and its errors sorted."""

import io
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from cachetools import TTLCache
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from robotlab.connector import Clock, TryLater, Urgency
from robotlab.connector.http import retry_after
from robotlab.connector.rate_limits import RateLimiter
from robotlab_slack.errors import NoAnswer, Rejected, error_for
from robotlab_slack.rate_limits import limit_name, limits_on

Json = dict[str, Any]

TIMEOUT = 15
_TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=50)
_USUAL_RETRY_AFTER = 30.0

# Below this level Slack's libraries log whole payloads, and the secrets in them.
library_log = logging.getLogger("robotlab_slack.library")
library_log.setLevel(logging.ERROR)


class Api:
    """Every method raises `TryLater` or `Rejected`; one that writes may raise `NoAnswer`."""

    def __init__(
        self,
        token: str,
        url: str,
        clock: Clock,
        limiter: RateLimiter | None = None,
        rate_factor: float = 1,
    ) -> None:
        self._clock = clock
        self._limiter, self._rate_factor = limiter, rate_factor
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT))
        # The client's own retry would post a second time after a dropped connection.
        self.client = AsyncWebClient(
            token, base_url=url, session=self._session, retry_handlers=[], logger=library_log
        )
        if proxy_bypass(urlsplit(url).netloc):  # The client reads HTTPS_PROXY but not NO_PROXY.
            self.client.proxy = None
        self._held_until: dict[str, float] = {}
        self._unfinished = TTLCache[str, tuple[list[Any], str]](200, ttl=300, timer=clock.now)

    async def close(self) -> None:
        await self._session.close()

    async def write(
        self, method: str, urgency: Urgency = Urgency.ROUTINE, **arguments: Any
    ) -> AsyncSlackResponse:
        return await self._call(method, urgency, arguments, "json")

    async def read(
        self, method: str, urgency: Urgency = Urgency.ROUTINE, **arguments: Any
    ) -> AsyncSlackResponse:
        """A call that is harmless to repeat."""
        try:
            return await self._call(method, urgency, arguments, "data")
        except NoAnswer as error:
            raise TryLater(str(error)) from None

    async def read_all(
        self, method: str, field: str, urgency: Urgency = Urgency.ROUTINE, **arguments: Any
    ) -> AsyncIterator[Any]:
        """Every item of every page.

        Some apps get one page a minute, so a read that met `TryLater` goes on from where it
        stopped when it is made again. Starting afresh, it would never reach the second page.
        """
        key = repr((method, arguments))
        earlier, cursor = self._unfinished.pop(key, ([], ""))
        items = list(earlier)
        for item in earlier:
            yield item
        while True:
            try:
                page = await self.read(
                    method, urgency, **arguments, limit=200, cursor=cursor or None
                )
            except TryLater:
                if cursor:
                    self._unfinished[key] = (items, cursor)
                raise
            for item in page.get(field) or ():
                items.append(item)
                yield item
            cursor = (page.get("response_metadata") or {}).get("next_cursor", "")
            if not cursor:
                return

    async def respond(self, url: str, message: Json) -> None:
        """Post to a `response_url`. It is a credential, so no error repeats it."""
        try:
            async with self._session.post(url, json=message, proxy=self.client.proxy) as response:
                response.raise_for_status()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NoAnswer(f"Slack did not take a response ({type(error).__name__}).") from None

    async def upload(self, url: str, data: bytes) -> None:
        async with self._transfer("POST", url, data=io.BytesIO(data)):
            pass

    async def download(self, url: str, most: int) -> tuple[str, bytes]:
        """Its content type, and up to about `most` bytes."""
        # The token goes to Slack alone: to the API's host, or to one such as files.slack.com.
        ours, theirs = urlsplit(self.client.base_url), urlsplit(url)
        domain = f".{(ours.hostname or '').removeprefix('www.')}"
        is_slack = theirs.netloc == ours.netloc or (theirs.hostname or "").endswith(domain)
        if not is_slack or theirs.scheme != ours.scheme:
            raise Rejected("It is kept outside Slack. Upload the file itself.", "external")
        data, headers = bytearray(), {"Authorization": f"Bearer {self.client.token}"}
        async with self._transfer("GET", url, headers=headers) as response:
            while len(data) < most and (chunk := await response.content.readany()):
                data += chunk
            return response.content_type, bytes(data)

    @asynccontextmanager
    async def _transfer(
        self, method: str, url: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Of a file's bytes. An upload's address is a credential, so no error repeats it."""
        try:
            async with self._session.request(
                method, url, proxy=self.client.proxy, timeout=_TRANSFER_TIMEOUT, **options
            ) as response:
                if response.status != 200:
                    why = f"Slack did not transfer a file (HTTP {response.status})."
                    is_final = response.status < 500 and response.status != 429
                    raise Rejected(why, str(response.status)) if is_final else TryLater(why)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TryLater(f"Slack did not transfer a file ({type(error).__name__}).") from None

    async def _call(
        self, method: str, urgency: Urgency, arguments: Json, encoding: str
    ) -> AsyncSlackResponse:
        target = arguments.get("channel") or arguments.get("users") or arguments.get("user") or ""
        limit = limit_name(method, target)
        if (wait := self._held_until.get(limit, 0.0) - self._clock.now()) > 0:
            raise _rate_limited(limit, wait)
        if self._limiter:
            limits = limits_on(method, target, urgency, self._rate_factor)
            await self._limiter.acquire(urgency, *limits)
        body: Json = {encoding: {k: v for k, v in arguments.items() if v is not None}}
        if token := body[encoding].pop("token", None):
            body["params"] = {"token": token}  # From there the client moves it to the header.
        try:
            return await self.client.api_call(method, **body)
        except SlackApiError as error:
            status = getattr(error.response, "status_code", None)
            reply = getattr(error.response, "data", None)
            reply = reply if isinstance(reply, dict) else {}
            if status == 429 or reply.get("error") in ("ratelimited", "rate_limited"):
                raise self._hold(limit, error.response.headers) from None
            if status == 200 and "error" in reply:
                raise error_for(method, target, reply) from None
            raise NoAnswer(f"Slack gave no usable answer to {method} (HTTP {status}).") from None
        except aiohttp.ClientConnectorError as error:
            raise TryLater(f"Slack cannot be reached at {error.host}:{error.port}.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NoAnswer(f"Slack did not answer {method} ({type(error).__name__}).") from None
        except AttributeError:  # The client's way of saying that the reply was not a JSON object.
            raise NoAnswer(f"The answer to {method} is not Slack's.") from None

    def _hold(self, limit: str, headers: Mapping[str, str]) -> TryLater:
        wait = retry_after(headers, _USUAL_RETRY_AFTER)
        now = self._clock.now()
        self._held_until = {key: end for key, end in self._held_until.items() if end > now}
        self._held_until[limit] = now + wait
        return _rate_limited(limit, wait)


def _rate_limited(limit: str, wait: float) -> TryLater:
    return TryLater(f"Slack's rate limit holds {limit} for {wait:.0f} s.", wait)
