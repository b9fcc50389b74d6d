"""The requests that Twilio makes to us. Each is verified, and answered only after its commit."""

import logging
from collections.abc import Mapping, Sequence
from typing import Literal
from urllib.parse import parse_qsl

from aiohttp import web

from robotlab.connector import OPT_OUT_WORDS, ActionEvent, Host, Place, Sender
from robotlab_twilio import events, twiml
from robotlab_twilio.signatures import RETRIES, is_signed

log = logging.getLogger(__name__)

SMS_PATH = "/twilio/sms"
#: Our addresses have no query, since Twilio and proxies re-encode one, which breaks its signature.
PATHS = (SMS_PATH, "/twilio/{kind:status|key}/{delivery}")


def callback_url(public_url: str, kind: Literal["status", "key"], delivery: str) -> str:
    return f"{public_url}/twilio/{kind}/{delivery}{RETRIES}"


class Callbacks:
    def __init__(self, host: Host, public_url: str, tokens: Sequence[str]) -> None:
        self._host, self._public_url, self._tokens = host, public_url, tokens
        self._has_warned = False

    async def handle(self, request: web.Request) -> web.Response:
        fields = parse_qsl((await request.read()).decode(errors="replace"), keep_blank_values=True)
        signature = request.headers.get("X-Twilio-Signature", "")
        # Behind a proxy, the request's own scheme, host and prefix are not what Twilio signed.
        url = self._public_url + request.raw_path
        if not any(is_signed(signature, token, url, fields) for token in self._tokens):
            return self._refuse()
        form, match = dict(fields), request.match_info
        try:
            if "kind" not in match:
                document = await self._text(form["MessageSid"], form["From"], form.get("Body", ""))
            elif match["kind"] == "key":
                document = await self._key(match["delivery"], form)
            else:
                document = await self._status(match["delivery"], form)
        except KeyError as error:  # as when a number's voice webhook points here
            return web.Response(status=400, text=f"This request of Twilio's has no {error}.")
        return web.Response(text=document, content_type="text/xml")

    def _refuse(self) -> web.Response:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "A request under /twilio had a bad signature. If Twilio sent it, check that "
                "twilio.auth_token is the primary token, and that the number's webhook is %s.",
                self._public_url + SMS_PATH,
            )
        return web.Response(status=403, text="This is not signed by Twilio.")

    async def _text(self, sid: str, number: str, body: str) -> str:
        # A stranger gets no reply: it would cost money, and their robot might answer it.
        if (person := self._host.person(number)) is None:
            return twiml.reply(None)
        if body.strip().lower() in OPT_OUT_WORDS:
            log.warning("%s has opted out of texts, and gets none until they text START.", person)
        event = events.text_event(sid, number, body)
        return twiml.reply(await self._host.accept(event) if event else None)

    async def _key(self, delivery: str, form: Mapping[str, str]) -> str:
        if not (menu := await self._host.load(f"menu:{delivery}")):
            return twiml.goodbye("That is too old to answer.")
        # Not the request's `To`: in some countries a mobile's number has two spellings.
        key, number = form.get("Digits", ""), menu["number"]
        if key not in menu["choices"]:
            action = callback_url(self._public_url, "key", delivery)
            return twiml.menu(menu["text"], menu["choices"], action)
        event = ActionEvent(
            id=f"{form['CallSid']} key {key}",
            sender=Sender(number),
            place=Place(number, direct=True),
            question=delivery,
            value=key,
        )
        return twiml.goodbye(await self._host.accept(event))

    async def _status(self, delivery: str, form: Mapping[str, str]) -> str:
        kind = "Call" if "CallSid" in form else "Message"
        sid, status = form[f"{kind}Sid"], form[f"{kind}Status"]
        if event := events.bounce_event(delivery, sid, status, form.get("ErrorCode")):
            await self._host.accept(event)
        return twiml.reply(None)
