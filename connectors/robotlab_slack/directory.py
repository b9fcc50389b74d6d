"""Who belongs to the workspace, and who is in which channel."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import TTLCache

from robotlab.connector import Host, Sender, TryLater
from robotlab_slack.addresses import CHANNEL_ID
from robotlab_slack.api import Api, Json
from robotlab_slack.errors import Rejected

log = logging.getLogger(__name__)

# Real seconds that an event waits for its sender, and a message for its channel's members.
SENDER_TIMEOUT = 1.5
MEMBERS_TIMEOUT = 2.0


@dataclass(frozen=True)
class Identity:
    """The bot, as `auth.test` gives it."""

    user: str
    bot: str
    team: str
    enterprise: str | None


def belongs(profile: Json, me: Identity) -> bool:
    marks = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")
    if any(profile.get(mark) for mark in marks):
        return False
    enterprise = (profile.get("enterprise_user") or {}).get("enterprise_id")
    return profile.get("team_id") == me.team or (
        enterprise is not None and enterprise == me.enterprise
    )


class Directory:
    def __init__(self, api: Api, me: Identity, host: Host) -> None:
        self._api = api
        self._me = me
        self._host = host
        now = host.clock.now
        self._senders = TTLCache[str, Sender](10_000, ttl=300, timer=now)
        self._lookups: dict[str, asyncio.Task[Sender | TryLater]] = {}
        self._joined = TTLCache[str, bool](1_000, ttl=60, timer=now)
        self._members = TTLCache[str, set[str]](100, ttl=60, timer=now)

    async def close(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        await asyncio.gather(*self._lookups.values(), return_exceptions=True)

    async def sender(self, user: str) -> Sender:
        """While Slack won't say who an unlisted person is, this raises `TryLater`.

        To call them an outsider would have their answer refused for good.
        """
        if known := self._senders.get(user):
            return known
        if user not in self._lookups:
            self._lookups[user] = asyncio.create_task(self._look_up(user))
        # The look-up outlives our timeout, so that the next attempt finds its result.
        done, _ = await asyncio.wait([self._lookups[user]], timeout=SENDER_TIMEOUT)
        result = done.pop().result() if done else TryLater(f"Slack is slow to say who {user} is.")
        if isinstance(result, Sender):
            return result
        if self._host.person(user) is None:
            raise result
        return Sender(user, outsider=True)  # The platform trusts the listed, outsiders or not.

    async def _look_up(self, user: str) -> Sender | TryLater:
        try:
            profile = (await self._api.read("users.info", user=user))["user"]
            sender = Sender(user, outsider=not belongs(profile, self._me))
        except Rejected as error:
            log.warning("%s is treated as an outsider. %s", user, error)
            sender = Sender(user, outsider=True)
        except TryLater as error:
            return error
        finally:
            del self._lookups[user]
        self._senders[user] = sender
        return sender

    async def enter(self, channel: str, *, may_join: bool) -> bool:
        """Whether the bot is in a conversation, once it has joined it if it is public."""
        if channel in self._joined:
            return True
        try:
            info = (await self._api.read("conversations.info", channel=channel))["channel"]
        except Rejected as error:
            if error.code in ("channel_not_found", "not_in_channel"):
                return False
            raise
        if info.get("is_archived"):
            return False
        # Slack shows the bot only its own direct conversations.
        if not (info.get("is_member") or info.get("is_im")):
            # Joining a shared channel would open the bot to another organisation.
            if not may_join or info.get("is_private") or info.get("is_ext_shared"):
                return False
            try:
                await self._api.read("conversations.join", channel=channel)
            except (Rejected, TryLater) as error:
                log.warning("The bot could not join %s. %s", channel, error)
                return False
        self._joined[channel] = True
        return True

    async def id_of(self, channel: str) -> str:
        """A post takes a channel's name, but its history is given only for its id."""
        if not CHANNEL_ID.fullmatch(channel):
            kinds = "public_channel,private_channel"
            async for joined in self._api.read_all("users.conversations", "channels", types=kinds):
                if joined["name"] == channel.removeprefix("#"):
                    return str(joined["id"])
        return channel

    async def absent(self, channel: str, people: Sequence[str]) -> Sequence[str]:
        """Those who are known not to be in a conversation."""
        if not people:
            return ()
        members = self._members.get(channel)
        if members is None:
            listed = self._api.read_all("conversations.members", "members", channel=channel)
            try:
                async with asyncio.timeout(MEMBERS_TIMEOUT):
                    members = {member async for member in listed}
            except (Rejected, TryLater, TimeoutError) as error:
                log.info("The members of %s are not known: %r", channel, error)
                return ()
            self._members[channel] = members
        return tuple(person for person in people if person not in members)
