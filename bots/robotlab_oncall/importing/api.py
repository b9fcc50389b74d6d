"""Reads a vendor's API. No message quotes a reply, which may repeat the token."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp

from robotlab import RobotLabError, UsageError
from robotlab.connector import backoff
from robotlab.connector.http import new_session, retry_after
from robotlab_oncall.fields import is_url
from robotlab_oncall.importing.account import Account

#: An object in a reply. Fields that were null are left out.
Json = dict[str, Any]

_PAGE = 100
_MOST_WAITS, _MOST_FAILURES = 8, 3
_TIMEOUT, _LONGEST_WAIT = 60, 120


@dataclass(frozen=True)
class Vendor:
    name: str
    url: str
    eu_url: str
    #: What stands before the token in the Authorization header.
    scheme: str
    accept: str
    read: Callable[["Api", Account], Awaitable[None]]

    @property
    def variable(self) -> str:
        return f"{self.name.upper()}_TOKEN"


async def read_account(vendor: Vendor, url: str | None, token: str, now: datetime) -> Account:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise UsageError(f"Set {vendor.variable} to a {vendor.name} API key that may read.")
    url, account = _base(url or vendor.url, vendor), Account(vendor.name, now)
    async with new_session(_TIMEOUT, vendor.scheme + token) as http:
        http.headers["Accept"] = vendor.accept
        api = Api(http, vendor, url, account)
        await vendor.read(api, account)
    if not api.has_answered:
        raise api.refusal("gave nothing to this key")
    return account


class Api:
    """What the key may not read, or the plan does not have, is None and is noted in the report.

    Any failure that may pass ends the import, since a second try would give a better file.
    """

    def __init__(self, http: aiohttp.ClientSession, vendor: Vendor, url: str, account: Account):
        self._http, self._vendor, self._url, self._account = http, vendor, url, account
        self.has_answered = False

    async def get(self, what: str, path: str, key: str, query: Json | None = None) -> Any:
        """The reply's field `key`. `what` names it for the report."""
        reply = await self._reply(what, path, key, query or {})
        return reply and reply[key]

    async def pages(
        self, what: str, path: str, key: str, query: Json | None = None
    ) -> list[Json] | None:
        """A whole list. Offsets are counted here, so that no reply can send the token elsewhere."""
        found: dict[str, Json] = {}
        offset = 0
        while True:
            # Not every list takes these, so they are sent only once a reply has said "more".
            paging = {"limit": _PAGE, "offset": offset} if offset else {}
            if (reply := await self._reply(what, path, key, (query or {}) | paging)) is None:
                return list(found.values()) or None
            before, items = len(found), objects(reply[key])
            found |= {str(item.get("id", item)): item for item in items}
            offset += len(items)
            if not (reply.get("more") or reply.get("paging", {}).get("next")):
                break
            if len(found) == before:
                self._account.note(what, "may be incomplete: a further page held nothing new.")
                break
        return list(found.values())

    def refusal(self, what: str) -> RobotLabError:
        vendor = self._vendor
        other = vendor.url if self._url == vendor.eu_url else vendor.eu_url
        return RobotLabError(
            f"{self._url} {what}. Check that {vendor.variable} is a {vendor.name} API key that may "
            f"read the configuration. For an account in the other region, add --api-url {other}"
        )

    async def _reply(self, what: str, path: str, key: str, query: Json) -> Json | None:
        status, body = await self._request(path, query)
        # Opsgenie answers 422 to a key of the wrong form.
        if status in (401, 422) and not self.has_answered:
            raise self.refusal(f"refused the key (HTTP {status})")
        reply = _parse(body) if status == 200 else {}
        if isinstance(reply.get(key), list | dict):
            self.has_answered = True
            return reply
        why = "the reply was not understood" if status == 200 else f"HTTP {status}"
        self._account.note(what, f"could not be read ({why}).")
        return None

    async def _request(self, path: str, query: Json) -> tuple[int, bytes]:
        url, waits, failures = self._url + quote(path), 0, 0
        while True:
            headers: Mapping[str, str] = {}
            try:
                async with self._http.get(url, params=query, allow_redirects=False) as reply:
                    status, headers, body = reply.status, reply.headers, await reply.read()
                if status != 429 and status < 500:
                    return status, body
                problem = f"HTTP {status}"
            except (aiohttp.ClientError, TimeoutError) as error:
                status, problem = 0, type(error).__name__
            waits, failures = waits + 1, failures + (status != 429)
            if waits > _MOST_WAITS or failures >= _MOST_FAILURES:
                raise RobotLabError(
                    f"{url} could not be read ({problem}), so nothing was imported. "
                    "Check the address and the network, or try again later."
                )
            reset = headers.get("RateLimit-Reset", "")
            otherwise = int(reset) if reset.isdecimal() else backoff(waits)
            delay = min(retry_after(headers, otherwise), _LONGEST_WAIT)
            if delay > 5:
                print(f"Waiting {delay:g} seconds for {self._vendor.name}.", file=sys.stderr)
            await asyncio.sleep(delay)


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _parse(body: bytes) -> Json:
    try:
        reply = json.loads(body, object_pairs_hook=lambda p: {k: v for k, v in p if v is not None})
    except (ValueError, RecursionError):
        return {}
    return reply if isinstance(reply, dict) else {}


def _base(url: str, vendor: Vendor) -> str:
    if not is_url(url := url.strip()) or "@" in urlsplit(url).netloc or urlsplit(url).query:
        raise UsageError(f"--api-url: expected an address like {vendor.eu_url}")
    return url.rstrip("/").removesuffix("/v2")
