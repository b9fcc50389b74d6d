"""The address behind a notification's button.

Everyone who can read the topic sees it. So it makes one person's first choice on one ring, which
never approves or resolves anything, and it says nothing of who that person is.
"""

import hashlib
import secrets

from aiohttp import web

from robotlab import StoreError
from robotlab.connector import ACKNOWLEDGE, ActionEvent, Host, Outgoing, Place, Sender

PATH = "/ntfy/tap/"
PREFIX = "tap:"
#: ntfy's web app makes the request from a page of its own.
_HEADERS = {"Access-Control-Allow-Origin": "*", "Cache-Control": "no-store"}


async def new_url(host: Host, message: Outgoing) -> str:
    token = secrets.token_urlsafe(24)
    await host.save(_key(token), [message.id, message.person])
    return host.public_url + PATH + token


async def take(host: Host | None, token: str) -> web.Response:
    try:
        if host is None:
            return _reply(503, "RobotLab is starting. Tap again.")
        if (ring := await host.load(_key(token))) is None:
            return _reply(404, "This button is not known, or is too old.")
        id, topic = ring
        tap = ActionEvent(
            id=f"tap:{id}",
            sender=Sender(topic),
            place=Place(topic, direct=True),
            question=id,
            value=ACKNOWLEDGE,
        )
        await host.accept(tap)  # Its reply could say who has answered, and what else is open.
        return _reply(200, "")
    except StoreError:
        return _reply(503, "That could not be stored. Tap again.")


def _key(token: str) -> str:
    return PREFIX + hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _reply(status: int, text: str) -> web.Response:
    return web.Response(status=status, text=text, headers=_HEADERS)
