"""What Discord's errors mean for a message, and for the person who must put it right."""

import aiohttp
import discord

from robotlab import RobotLabError
from robotlab.connector import TryLater, Undeliverable
from robotlab.connector.http import retry_after
from robotlab_discord.settings import NEW_TOKEN

UNKNOWN_CHANNEL = 10003
UNKNOWN_MEMBER = 10007
UNKNOWN_MESSAGE = 10008
UNKNOWN_USER = 10013
MISSING_ACCESS = 50001
MISSING_PERMISSION = 50013
THREAD_ARCHIVED = 50083
THREAD_EXISTS = 160004
_OPENING_DMS_TOO_FAST = 40003
_USUAL_WAIT = 60.0

#: All that a call through discord.py raises when the fault is not in this code.
FAILURES = (discord.HTTPException, discord.RateLimited, aiohttp.ClientError, OSError)

_PERMISSIONS = (
    "Let the bot View Channel, Send Messages, Read Message History, Create Public Threads and "
    "Send Messages in Threads there."
)
_NO_DM = (
    "they take no direct messages from the bot. They must share a server with it, allow direct "
    "messages in that server's privacy settings, and not have blocked it."
)
_LOCKED = "the thread is locked. Have a moderator unlock it."
_REMEDIES = {
    UNKNOWN_CHANNEL: "there is no such channel. Check its id in [rooms].",
    UNKNOWN_MESSAGE: "the message has been deleted.",
    UNKNOWN_USER: "there is no such user. Check the id in [people].",
    30034: "the day's 200 new commands are used up. Start the server again tomorrow.",
    MISSING_ACCESS: (
        f"the bot cannot see that channel. {_PERMISSIONS} In a private thread, mention the bot."
    ),
    50007: _NO_DM,
    MISSING_PERMISSION: f"the bot lacks a permission. {_PERMISSIONS}",
    50024: "that kind of channel has no threads. Use a text channel.",
    50033: "that user cannot be written to. Check the id in [people].",
    THREAD_ARCHIVED: _LOCKED,
    50278: _NO_DM,
    160005: _LOCKED,
    160006: "the server has too many active threads. Close some.",
    200000: "the server's AutoMod blocked it. Exempt the bot's role.",
}


class Rejected(Undeliverable):
    """Discord said no, and will again."""

    def __init__(self, message: str, status: int, code: int) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def error_for(action: str, error: Exception) -> RobotLabError:
    """For one of `FAILURES`. It never repeats an address, which may hold an interaction's token."""
    if isinstance(error, discord.RateLimited):
        return _rate_limited(action, error.retry_after)
    if isinstance(error, aiohttp.ClientConnectorError):
        return TryLater(f"Discord cannot be reached at {error.host}:{error.port}.")
    if not isinstance(error, discord.HTTPException):
        return RobotLabError(f"Discord did not answer a call to {action} ({type(error).__name__}).")
    if error.status == 429 or error.code == _OPENING_DMS_TOO_FAST:
        return _rate_limited(action, retry_after(error.response.headers, _USUAL_WAIT))
    if error.status >= 500:
        return RobotLabError(f"Discord failed during a call to {action} (HTTP {error.status}).")
    remedy = _REMEDIES.get(error.code, error.text[:300])
    if error.status == 401:
        remedy = f"discord.token is not valid. {NEW_TOKEN}"
    return Rejected(
        f"Discord refused to {action} ({error.code or error.status}): {remedy}",
        error.status,
        error.code,
    )


def _rate_limited(action: str, wait: float) -> TryLater:
    return TryLater(f"Discord's rate limit allows no call to {action} for {wait:.0f} s.", wait)
