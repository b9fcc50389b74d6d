"""Twilio's REST API: one attempt a call, with its errors sorted by what became of the request.

Twilio's own library is not used: its async client ignores timeouts and proxies, and may repeat a
POST, which would ring twice.
"""

from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp

from robotlab import RobotLabError
from robotlab.connector import TryLater, Undeliverable
from robotlab.connector.http import new_session, retry_after

Json = dict[str, Any]

TIMEOUT = 15
#: The rows under each list's name.
_ROWS = {"Messages": "messages", "Calls": "calls", "IncomingPhoneNumbers": "incoming_phone_numbers"}

_CAUSES = {
    20003: "Twilio refuses the credentials. Check twilio.account_sid and twilio.auth_token, and "
    "the account's balance.",
    21210: "The account may not call from this number. Check twilio.from.",
    21211: "Twilio takes this for no phone number. Correct `phone` in [people].",
    21215: "The account may not call this country. Allow it under Voice's geo permissions.",
    21219: "A trial account calls only verified numbers. Verify this one, or upgrade.",
    21408: "The account may not text this country. Allow it under Messaging's geo permissions.",
    21606: "The account cannot text from this number. Check twilio.from.",
    21608: "A trial account texts only verified numbers. Verify this one, or upgrade.",
    21610: "The phone has opted out of texts. To get them again, text START to the pager's number.",
    21614: "This is no mobile number. Leave `sms` out of the ladder.",
    30003: "The phone is switched off or has no signal.",
    30005: "The carrier does not know this number. Correct `phone` in [people].",
    30006: "This is a landline. Leave `sms` out of the ladder.",
    30007: "The carrier filtered the text as spam.",
    30032: "A toll-free number must be verified with Twilio before it can text.",
    30034: "A ten-digit number must be registered for A2P 10DLC before it can text the US.",
    30036: "The text waited too long in Twilio's queue.",
}


def explain(code: object, otherwise: str = "") -> str:
    """One of Twilio's error codes, with its remedy if we know one."""
    if not str(code).isdecimal():
        return otherwise
    return f"{_CAUSES.get(int(str(code)), otherwise)} (Twilio's error {code})".strip()


def created_at(resource: Json) -> float | None:
    """By Twilio's clock, which gives whole seconds. Any of its fields may be null."""
    date = resource.get("date_created") or resource.get("date_sent") or resource.get("start_time")
    return parsedate_to_datetime(date).timestamp() if date else None


class NoAnswer(RobotLabError):
    """Twilio may or may not have done what was asked."""


class Rejected(Undeliverable):
    def __init__(self, status: int, body: Json) -> None:
        self.status, self.code = status, body.get("code")
        said = str(body.get("message") or f"Twilio refused it (HTTP {status}).")
        super().__init__(explain(self.code, said))


class Api:
    """Each method raises `TryLater` or `Rejected`, and `post` may raise `NoAnswer`."""

    def __init__(self, url: str, account_sid: str, auth_token: str) -> None:
        self._account = f"{url.rstrip('/')}/2010-04-01/Accounts/{account_sid}"
        self._session = new_session(TIMEOUT, aiohttp.encode_basic_auth(account_sid, auth_token))

    async def aclose(self) -> None:
        await self._session.close()

    async def post(self, path: str, **fields: str | int) -> Json:
        return await self._call("POST", path, data=fields)

    async def get(self, path: str = "", **query: str | int) -> Json:
        """With no path, the account itself."""
        try:
            return await self._call("GET", path, params=query)
        except NoAnswer as error:
            raise TryLater(str(error)) from None

    async def rows(self, kind: str, since: float = 0, **filters: str) -> list[Json]:
        """Newest first, in whole pages, up to the one that reaches back beyond `since`."""
        query: Mapping[str, str | int] = {**filters, "PageSize": 50}
        rows: list[Json] = []
        while query and not (rows and (created_at(rows[-1]) or 0) < since):
            page = await self.get(kind, **query)
            rows += page[_ROWS[kind]]
            # Only its query is taken, so that the credentials go to api_url alone.
            query = dict(parse_qsl(urlsplit(page.get("next_page_uri") or "").query))
        return rows

    async def _call(self, method: str, path: str, **options: Any) -> Json:
        url = f"{self._account}/{path}.json" if path else f"{self._account}.json"
        try:
            async with self._session.request(
                method, url, allow_redirects=False, **options
            ) as response:
                if (status := response.status) == 429:
                    after = retry_after(response.headers, None)
                    raise TryLater("Twilio has too many requests from this account.", after)
                body = await response.json() if response.content_type == "application/json" else 0
        except aiohttp.ClientConnectorError as error:
            raise TryLater(f"Twilio cannot be reached at {error.host}:{error.port}.") from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # Only its class: the error's own text may show the request's headers.
            raise NoAnswer(f"Twilio did not answer ({type(error).__name__}).") from None
        if isinstance(body, dict) and status in (200, 201):
            return body
        if isinstance(body, dict) and 400 <= status < 500:
            raise Rejected(status, body)
        raise NoAnswer(f"Twilio gave no usable answer (HTTP {status}).")
