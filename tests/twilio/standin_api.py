"""Twilio's REST API, as far as a pager uses it. It refuses whatever it does not know."""

import re
from dataclasses import dataclass, field
from email.utils import formatdate
from secrets import token_hex
from urllib.parse import urlencode, urlsplit

from aiohttp import encode_basic_auth, web

from tests.twilio import standin_twiml

ACCOUNT_SID = "AC" + "5a" * 16
AUTH_TOKEN = "sample-twilio-auth-token"
NUMBER = "+15550100000"
ROOT = f"/2010-04-01/Accounts/{ACCOUNT_SID}"


def _is_number(text):
    return re.fullmatch(r"\+[1-9]\d{6,14}", text)


def _is_url(text):
    url = urlsplit(text)
    return url.scheme in ("http", "https") and url.hostname and "_" not in url.hostname


def _between(least, most):
    return lambda text: text.isdecimal() and least <= int(text) <= most


def _is_twiml(text):
    return len(text) <= 4000 and standin_twiml.parse(text, "call") is not None


_PAGING = {"PageSize": _between(1, 1000), "Page": str.isdecimal, "PageToken": bool}
_LISTING = {"To": _is_number, "From": _is_number, **_PAGING}
#: For each call: its method, its path, its required parameters, and a rule for each that it takes.
CALLS = {
    "fetch_account": ("GET", ".json", [], {}),
    "list_numbers": ("GET", "/IncomingPhoneNumbers.json", [], {"PhoneNumber": bool, **_PAGING}),
    "list_messages": ("GET", "/Messages.json", [], _LISTING),
    "fetch_message": ("GET", "/Messages/{Sid}.json", [], {}),
    "create_message": (
        "POST",
        "/Messages.json",
        ["To", "From", "Body"],
        {
            "To": _is_number,
            "From": _is_number,
            "Body": lambda text: text.strip() and len(text) <= 1600,
            "StatusCallback": _is_url,
            "ValidityPeriod": _between(1, 36000),
        },
    ),
    "list_calls": ("GET", "/Calls.json", [], _LISTING),
    "fetch_call": ("GET", "/Calls/{Sid}.json", [], {}),
    "create_call": (
        "POST",
        "/Calls.json",
        ["To", "From", "Twiml"],
        {
            "To": _is_number,
            "From": _is_number,
            "Twiml": _is_twiml,
            "StatusCallback": _is_url,
            "Timeout": _between(1, 600),
        },
    ),
    "update_call": (
        "POST",
        "/Calls/{Sid}.json",
        [],
        {"Status": lambda text: text in ("canceled", "completed"), "Twiml": _is_twiml},
    ),
}


def _date(at):
    return None if at is None else formatdate(at).replace("-0000", "+0000")


@dataclass(eq=False, kw_only=True)
class _Resource:
    sender: str
    to: str
    at: float
    status: str = "queued"
    direction: str = "outbound-api"
    #: Where its status is reported.
    callback: str | None = None
    #: When it left the queue.
    began: float | None = None

    def _common(self):
        ends = {"from": self.sender, "to": self.to, "direction": self.direction}
        return {"sid": self.sid, "account_sid": ACCOUNT_SID, "status": self.status, **ends} | {
            "date_created": _date(self.at)
        }


@dataclass(eq=False, kw_only=True)
class Text(_Resource):
    sid: str = field(default_factory=lambda: f"SM{token_hex(16)}")
    text: str
    error_code: int | None = None

    @property
    def segments(self):
        """The alphabet is spelled out by code point here, so that it checks the connector's."""
        double = "\f^{}\\[~]|€"
        single = {*map(chr, range(32, 127)), *"\n\r"} - {"`", *double}
        single |= set("\xa1\xa3\xa4\xa5\xa7\xbf\xc4\xc5\xc6\xc7\xc9\xd1\xd6\xd8\xdc\xdf\xe0\xe4")
        single |= set("\xe5\xe6\xe8\xe9\xec\xf1\xf2\xf6\xf8\xf9\xfc")
        single |= set("\u0393\u0394\u0398\u039b\u039e\u03a0\u03a3\u03a6\u03a8\u03a9")
        if set(self.text) <= single | set(double):
            sizes, alone, each = [1 + (c in double) for c in self.text], 160, 153
        else:
            sizes, alone, each = [1 + (c > "\uffff") for c in self.text], 70, 67
        count, used = 1, 0
        for size in sizes if sum(sizes) > alone else ():
            count, used = (count + 1, size) if used + size > each else (count, used + size)
        return count

    def as_json(self):
        own = {"body": self.text, "num_segments": str(self.segments), "num_media": "0"}
        return (
            self._common() | own | {"date_sent": _date(self.began), "error_code": self.error_code}
        )


@dataclass(eq=False, kw_only=True)
class Call(_Resource):
    sid: str = field(default_factory=lambda: f"CA{token_hex(16)}")
    #: The verbs that are yet to run.
    verbs: list
    #: All that has been said on it.
    heard: str = ""
    #: The <Gather> that is waiting for a key.
    gather: object = None
    ended: float | None = None

    @property
    def is_live(self):
        return self.status in ("queued", "ringing", "in-progress")

    def as_json(self):
        return self._common() | {"start_time": _date(self.began), "end_time": _date(self.ended)}


class TwilioError(Exception):
    def __init__(self, status, code, message):
        self.response = web.json_response(
            {"code": code, "message": message, "status": status}, status=status
        )


class RestApi:
    def __init__(self, twilio):
        self._twilio = twilio

    def routes(self):
        known = [web.route(m, ROOT + path, self._handler(n)) for n, (m, path, *_) in CALLS.items()]
        return [*known, web.route("*", "/{path:.*}", self._unknown)]

    async def _unknown(self, request):
        if not request.path.startswith(ROOT):
            return TwilioError(401, 20003, "Authenticate").response
        self._twilio.violations.append(f"{request.method} {request.path} is unknown.")
        return TwilioError(404, 20404, "The requested resource was not found").response

    def _handler(self, name):
        async def handle(request):
            given = request.query if request.method == "GET" else await request.post()
            self._twilio.requests.append((name, dict(given)))
            fault = self._twilio.faults.take(name)
            kind = fault and fault.kind
            try:
                if kind == 429:
                    raise TwilioError(429, 20429, "Too Many Requests")
                if kind == 500:
                    raise TwilioError(500, 20500, "Internal Server Error")
                self._check(name, request, given)
                body = getattr(self, name)(**request.match_info, **given)
            except TwilioError as error:
                return error.response
            finally:
                self._twilio.changed()
            if kind == "hang":
                await self._twilio.released.wait()
            if kind in ("drop", "hang") and request.transport:
                request.transport.abort()
            if kind == "late 502":
                return web.Response(status=502, text="<h1>Bad Gateway</h1>")
            return web.json_response(body, status=201 if name.startswith("create") else 200)

        return handle

    def _check(self, name, request, given):
        if request.headers.get("Authorization") != encode_basic_auth(ACCOUNT_SID, AUTH_TOKEN):
            raise TwilioError(401, 20003, "Authenticate")
        method, _, required, rules = CALLS[name]
        wrong = [f"{key} is missing" for key in required if key not in given]
        wrong += [f"{k}={v!r}" for k, v in given.items() if k not in rules or not rules[k](v)]
        if method == "POST" and request.content_type != "application/x-www-form-urlencoded":
            wrong.append(f"the body is {request.content_type}")
        if wrong:
            self._twilio.violations.append(f"{name}: {', '.join(wrong)}")
            raise TwilioError(400, 20001, "Invalid parameter")

    def fetch_account(self):
        return {"sid": ACCOUNT_SID, "auth_token": AUTH_TOKEN, **self._twilio.account}

    def list_numbers(self, PhoneNumber="", **paging):
        twilio = self._twilio
        number = {"phone_number": NUMBER, "sms_url": twilio.sms_url, "sms_method": "POST"}
        number |= {"capabilities": {"sms": True, "voice": True, "mms": True, "fax": False}}
        rows = [number | twilio.number] if PhoneNumber in NUMBER else []
        return {"incoming_phone_numbers": rows, "next_page_uri": None}

    def list_messages(self, **query):
        return self._page("Messages", self._twilio.texts, **query)

    def list_calls(self, **query):
        return self._page("Calls", self._twilio.calls, **query)

    def _page(self, kind, resources, PageSize="50", Page="0", PageToken=None, **filters):
        rows = [one.as_json() for one in reversed(resources)]
        rows = [row for row in rows if all(row[k.lower()] == v for k, v in filters.items())]
        if PageToken:
            rows = rows[[f"PA{row['sid']}" for row in rows].index(PageToken) + 1 :]
        shown, following = rows[: int(PageSize)], None
        if len(rows) > len(shown):
            query = {"PageSize": PageSize, "Page": int(Page) + 1, **filters}
            following = f"{ROOT}/{kind}.json?{urlencode(query)}&PageToken=PA{shown[-1]['sid']}"
        return {kind.lower(): self._twilio.listed(shown), "next_page_uri": following}

    def fetch_message(self, Sid):
        return _find(self._twilio.texts, Sid).as_json()

    def fetch_call(self, Sid):
        return _find(self._twilio.calls, Sid).as_json()

    def create_message(self, To, From, Body, StatusCallback=None, ValidityPeriod=None):
        if From != NUMBER:
            raise TwilioError(400, 21606, "The From phone number is not valid for this account")
        if To in self._twilio.opted_out:
            raise TwilioError(400, 21610, "Attempt to send to unsubscribed recipient")
        return self._twilio.queue_text(To, Body, callback=StatusCallback).as_json()

    def create_call(self, To, From, Twiml, StatusCallback=None, Timeout="60"):
        if From != NUMBER:
            raise TwilioError(400, 21210, "The source phone number is not yet verified")
        return self._twilio.queue_call(To, Twiml, StatusCallback, int(Timeout)).as_json()

    def update_call(self, Sid, Status=None, Twiml=None):
        call = _find(self._twilio.calls, Sid)
        if not call.is_live or (Twiml and call.status != "in-progress"):
            raise TwilioError(400, 21220, "Call is not in-progress")
        if Twiml:
            self._twilio.redirect(call, Twiml)
        elif call.status != "in-progress":
            self._twilio.end_soon(call, "canceled")
        elif Status == "completed":
            self._twilio.end_soon(call, "completed")
        return call.as_json()


def _find(resources, sid):
    for one in resources:
        if one.sid == sid:
            return one
    raise TwilioError(404, 20404, "The requested resource was not found")
