"""A strict Twilio on loopback, the phones that it reaches, and a TLS proxy before the bot.

    async with Twilio(clock=clock) as twilio:
        connector = TwilioConnector.from_settings(...)   # twilio.settings, or twilio.toml
        await twilio.mount(connector.routes())           # or set twilio.upstream
        ...
        text = await twilio.wait_for_text("+15550100001", "disk full")
        await twilio.text("+15550100001", "ack")
        call = await twilio.wait_for_call("+15550100001")
        await twilio.pick_up(call)
        await twilio.press(call, "4")                    # or voicemail(call), or ring_out(call)

Callbacks are signed for `public_url`, and sent to `upstream` with that prefix taken off. No other
address is ever contacted. While the bot is down they are lost, and texts stay in the list.
Leaving the block fails if the bot made a malformed call, whether or not it noticed.
"""

import asyncio
import base64
import hashlib
import hmac
from contextlib import AsyncExitStack
from urllib.parse import parse_qs

import aiohttp
from aiohttp import web
from yarl import URL

from robotlab.clock import Clock
from tests.chat_standin import Fault, Faults
from tests.twilio import standin_twiml
from tests.twilio.standin_api import ACCOUNT_SID, AUTH_TOKEN, NUMBER, Call, RestApi, Text

OPT_OUT = {"STOP", "STOPALL", "UNSUBSCRIBE", "END", "QUIT", "REVOKE", "OPTOUT", "CANCEL"}
OPT_IN = {"START", "UNSTOP", "YES"}


def sign(url, form, token=AUTH_TOKEN):
    signed = url + "".join(f"{name}{form[name]}" for name in sorted(form))
    return base64.b64encode(
        hmac.new(token.encode(), signed.encode(), hashlib.sha1).digest()
    ).decode()


class Twilio:
    def __init__(self, *, public_url="https://bot.example.com/pager", clock=None):
        self.clock, self.public_url = clock or Clock(), public_url
        #: The bot's own address, or a function that gives one for each request. None: it is down.
        self.upstream = None
        #: As they are set in Twilio's console.
        self.sms_url = f"{public_url}/twilio/sms"
        self.account, self.number = {"status": "active", "type": "Full"}, {}
        #: Texts in both directions, and calls, oldest first.
        self.texts, self.calls = [], []
        self.opted_out = set()
        #: Given a page of a list, it returns what is shown of it.
        self.listed = lambda rows: rows
        #: Whether a call that nobody picks up ends when its time is up.
        self.rings_out = True
        #: By number: the error code with which its texts come back undelivered.
        self.unreachable = {}
        #: Every call to the API as (name, arguments), and the malformed ones.
        self.requests, self.violations = [], []
        #: Every callback as (url, form), for `post` to repeat.
        self.callbacks = []
        self.faults, self.released = Faults(self, retry_after=0), asyncio.Event()
        #: Told of each call to the API, by its name. It may give a kind of fault, as `fail` takes.
        self.on_call = lambda call: None
        #: Told of each `Text` as it reaches a phone, and of each `Call` as it rings and ends.
        self.on_shown = lambda text_or_call: None
        self._change, self._jobs, self._alarms = asyncio.Event(), set(), []
        self._has_worked = False

    async def __aenter__(self):
        self._opened = AsyncExitStack()
        self._http = await self._opened.enter_async_context(
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=15),
                connector=aiohttp.TCPConnector(force_close=True),
            )
        )
        self.url = await self._listen(RestApi(self).routes())
        return self

    async def __aexit__(self, *error):
        self.released.set()
        for pending in (*self._alarms, *self._jobs):
            pending.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        await self._opened.aclose()
        assert not self.violations, self.violations

    # Setting the bot up

    @property
    def settings(self):
        """The `[twilio]` table."""
        account = {"account_sid": ACCOUNT_SID, "auth_token": AUTH_TOKEN, "from": NUMBER}
        return {**account, "api_url": self.url, "public_url": self.public_url}

    @property
    def toml(self):
        return "[twilio]\n" + "".join(f'{k} = "{value}"\n' for k, value in self.settings.items())

    async def mount(self, routes):
        """Serve a connector's routes, as the platform's server would, and deliver to them."""
        self.upstream = await self._listen(routes)

    def fail(self, call, kind, *, times=1, skip=0):
        """429 and 500 do nothing. "drop", "hang" and "late 502" do the work, and do not say so."""
        self.faults[call].append(Fault(kind, skip, times, retry_after=0))

    # What people do

    async def text(self, number, body):
        """Returns the bot's reply, if its webhook gave one."""
        if body.strip().upper() in OPT_OUT:
            self.opted_out.add(number)
        elif body.strip().upper() in OPT_IN:
            self.opted_out.discard(number)
        now = self.clock.now()
        ends = {"sender": number, "to": NUMBER, "direction": "inbound"}
        self.texts.append(text := Text(text=body, status="received", at=now, began=now, **ends))
        self.changed()
        form = self._about(text) | {"Body": body, "NumMedia": "0", "SmsStatus": "received"}
        verbs = await self._fetch_twiml(self.sms_url, form, "text") if self.sms_url else None
        replies = [
            self.queue_text(number, verb.text, direction="outbound-reply")
            for verb in verbs or ()
            if number not in self.opted_out
        ]
        await self._drain()
        return "\n".join(reply.text for reply in replies) or None

    async def pick_up(self, call):
        """Listen until a key is wanted. Returns what was said."""
        assert call.status == "ringing", f"The call is {call.status}."
        call.status = "in-progress"
        await self._run(call)
        return call.heard

    async def press(self, call, key):
        """Returns what is said after it."""
        assert call.gather is not None, f"No key is wanted: the call is {call.status}."
        gather, call.gather, before = call.gather, None, len(call.heard)
        assert gather.get("numDigits") == "1"
        if key not in gather.get("finishOnKey", "#"):
            form = self._about(call) | {"Digits": key}
            verbs = await self._fetch_twiml(gather.get("action"), form, "call")
            if verbs is None:
                call.heard += "We are sorry, an application error has occurred.\n"
            call.verbs = verbs or []
        await self._run(call)
        return call.heard[before:]

    async def voicemail(self, call):
        """It answers, hears everything, and presses nothing."""
        await self.pick_up(call)
        while call.is_live:
            await self._run(call)

    async def hang_up(self, call):
        self.end_soon(call, "completed" if call.status == "in-progress" else "busy")
        await self._drain()

    async def ring_out(self, call):
        """It also does so by itself, when its time is up on the clock."""
        self._stop_ringing(call)
        await self._drain()

    # Looking

    def texts_to(self, number, words=""):
        """Those that have reached the phone."""
        arrived = (text for text in self.texts if text.status == "delivered")
        return [text for text in arrived if text.to == number and words in text.text]

    def calls_to(self, number):
        return [call for call in self.calls if call.to == number]

    def ringing(self, number=None):
        return [c for c in self.calls if c.status == "ringing" and number in (None, c.to)]

    async def wait_for_text(self, number, words=""):
        return (await self.until(lambda: self.texts_to(number, words), f"a text with {words!r}"))[
            -1
        ]

    async def wait_for_call(self, number):
        return (await self.until(lambda: self.ringing(number), f"a call to {number}"))[-1]

    def count(self, call):
        return sum(name == call for name, _ in self.requests)

    def changed(self):
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, condition, what="the condition", timeout=20):
        try:
            async with asyncio.timeout(timeout):
                while not (result := condition()):
                    await self._change.wait()
        except TimeoutError:
            lines = [f"{one.to} {one.status}: {one.text!r}" for one in self.texts[-20:]]
            lines += [f"{one.to} {one.status}: a call" for one in self.calls[-20:]]
            raise AssertionError("\n".join([f"Waited in vain for {what}.", *lines])) from None
        return result

    async def idle(self):
        """Until the queue is empty, and every callback has been answered.

        Returns whether anything has happened since the last time.
        """
        await self._drain()
        has_worked, self._has_worked = self._has_worked, False
        return has_worked

    async def _drain(self):
        while self._jobs:
            await asyncio.wait(self._jobs)

    # The network

    def queue_text(self, to, body, **more):
        self.texts.append(
            text := Text(sender=NUMBER, to=to, text=body, at=self.clock.now(), **more)
        )
        self._start(self._carry(text))
        return text

    async def _carry(self, text):
        text.status, text.began = "sent", self.clock.now()
        await self._report(text)
        text.error_code = self.unreachable.get(text.to)
        text.status = "undelivered" if text.error_code else "delivered"
        if not text.error_code:
            self.on_shown(text)
        await self._report(text)

    def queue_call(self, to, twiml, callback, ring_for):
        verbs, now = standin_twiml.parse(twiml, "call"), self.clock.now()
        self.calls.append(
            call := Call(sender=NUMBER, to=to, verbs=verbs, callback=callback, at=now)
        )
        if self.rings_out:
            alarm = self.clock.call_at(now + ring_for, lambda: self._stop_ringing(call))
            self._alarms.append(alarm)
        self._start(self._dial(call))
        return call

    async def _dial(self, call):
        if call.status == "queued":
            call.status, call.began = "ringing", self.clock.now()
            self.on_shown(call)
            self.changed()

    def _stop_ringing(self, call):
        if call.status == "ringing":
            self.end_soon(call, "no-answer")

    def end_soon(self, call, status):
        if call.is_live:
            call.status, call.ended, call.gather = status, self.clock.now(), None
            self.on_shown(call)
            self._start(self._report(call))

    def redirect(self, call, twiml):
        call.verbs = standin_twiml.parse(twiml, "call")
        self._speak(call)

    async def _run(self, call):
        self._speak(call)
        await self._drain()

    def _speak(self, call):
        """Up to the end of the next <Gather>, or of the call."""
        call.gather = None
        while call.is_live and call.verbs and (verb := call.verbs.pop(0)).tag != "Hangup":
            call.heard += "".join(f"{say.text}\n" for say in verb.iter("Say"))
            if verb.tag == "Gather":
                call.gather = verb
                return
        self.end_soon(call, "completed")

    # Callbacks

    def _about(self, one):
        form = {"AccountSid": ACCOUNT_SID, "From": one.sender, "To": one.to}
        if isinstance(one, Call):
            return form | {"CallSid": one.sid, "CallStatus": one.status, "Direction": one.direction}
        return form | {"MessageSid": one.sid, "SmsSid": one.sid}

    async def _report(self, one):
        self.changed()
        form = self._about(one)
        if isinstance(one, Text):
            form |= {"MessageStatus": one.status, "SmsStatus": one.status}
            form |= {"ErrorCode": str(one.error_code)} if one.error_code else {}
        if one.callback:
            await self._call_back(one.callback, form)

    async def _fetch_twiml(self, url, form, kind):
        status, content_type, body = await self._call_back(url, form)
        if status not in (200, 204):
            return None
        verbs = standin_twiml.parse(body, kind) if "xml" in content_type else None
        if verbs is None:
            self.violations.append(f"{url} gave no TwiML: {content_type} {body!r}")
        return verbs

    async def _call_back(self, url, form):
        """A fragment may ask for retries. It is neither sent nor signed."""
        url, _, fragment = url.partition("#")
        options = {key: values[0] for key, values in parse_qs(fragment).items()}
        policy = options.get("rp", "ct").split(",")
        self.callbacks.append((url, form))
        for _ in range(1 + int(options.get("rc", 1))):
            answer = await self.post(url, form)
            if answer[0] < 500 or not {"5xx", "all"}.intersection(policy):
                break
        return answer

    async def post(self, url, form, *, signature=None):
        """One request through the proxy. Returns its status, content type and body."""
        if not url.startswith(f"{self.public_url}/"):
            self.violations.append(f"{url} is not under {self.public_url}.")
            return 404, "", ""
        if not (upstream := self.upstream() if callable(self.upstream) else self.upstream):
            return 502, "", ""
        target = URL(upstream + url.removeprefix(self.public_url), encoded=True)
        headers = {"X-Twilio-Signature": sign(url, form) if signature is None else signature}
        try:
            async with self._http.post(target, data=form, headers=headers) as response:
                return response.status, response.content_type, await response.text()
        except (aiohttp.ClientError, TimeoutError):
            return 502, "", ""

    def _start(self, work):
        self._has_worked = True
        self._jobs.add(job := asyncio.create_task(work))
        job.add_done_callback(self._finished)

    def _finished(self, job):
        self._jobs.discard(job)
        if not job.cancelled() and job.exception():
            self.violations.append(repr(job.exception()))

    async def _listen(self, routes):
        app = web.Application()
        app.add_routes(routes)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        self._opened.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"
