"""A team on the real platform, store and connectors, with a stand-in for each service.

Tests name people, and this module knows where each of them is. Every action returns once the
platform has done all that follows from it. Discord and mail start only if someone is on them, and
Twilio only if someone has a phone.
"""

import zlib
from contextlib import AsyncExitStack, asynccontextmanager

from robotlab.connector import Place
from robotlab.testing import FakeClock, Lab
from robotlab_discord import DiscordConnector
from robotlab_email import EmailConnector
from robotlab_slack import SlackConnector
from tests.discord.standin import Discord
from tests.discord.standin_world import Message as DiscordMessage
from tests.email.post import Post
from tests.slack.standin import OPS, Slack
from tests.twilio.rings import connector_for
from tests.twilio.standin import Twilio


def slack_id(name):
    return f"U0{name.upper()}"


def discord_id(name):
    return str(10**17 + zlib.crc32(name.encode()))


def mail_address(name):
    return f"{name}@example.com"


_ADDRESSES = {"slack": slack_id, "discord": discord_id, "email": mail_address}
_CONNECTORS = {"slack": SlackConnector, "discord": DiscordConnector, "email": EmailConnector}


@asynccontextmanager
async def team_of(
    people, *bots, on=None, groups=None, details=None, config=None, model=None, prepare=None
):
    """`on` has the services, best first, of those who are not on Slack alone.

    `details` has further keys of [people] for some of them. Each chat service has one room.
    `prepare` is given the services, by name, before the platform starts.
    """
    clock = FakeClock()
    on = {name: (on or {}).get(name, ["slack"]) for name in people}
    entries = {name: {kind: _ADDRESSES[kind](name) for kind in on[name]} for name in people}

    def members(kind):
        return [entry[kind] for entry in entries.values() if kind in entry]

    services = {"slack": Slack(members("slack"), clock=clock)}
    if members("discord"):
        services["discord"] = Discord(members("discord"), clock=clock)
    if members("email"):
        services["email"] = Post(clock=clock)
    async with AsyncExitStack() as running:
        for service in services.values():
            await running.enter_async_context(service)
        if prepare:
            await prepare(**services)
        tables = {kind: service.settings for kind, service in services.items()}
        connectors = [_CONNECTORS[kind](**table) for kind, table in tables.items()]
        if any("phone" in entry for entry in (details or {}).values()):
            services["twilio"] = twilio = await running.enter_async_context(Twilio(clock=clock))
            tables["twilio"] = twilio.settings
            connectors.append(connector_for(twilio))
            await twilio.mount(connectors[-1].routes())
        lab = Lab(
            *bots,
            people={name: entries[name] | (details or {}).get(name, {}) for name in people},
            # As part of `config`, a change to the groups is read at the next restart.
            config={**tables, "groups": groups or {}, **(config or {})},
            model=model,
            connectors=connectors,
            clock=clock,
        )
        await running.enter_async_context(lab)
        await services["slack"].connected()
        yield Team(lab, on, **services)


class Team:
    """Without `via`, a person uses the service that they like best."""

    def __init__(self, lab, on, slack, discord=None, email=None, twilio=None):
        self.lab, self.slack, self.discord, self.post = lab, slack, discord, email
        self.twilio, self._on = twilio, on

    async def settle(self):
        """Twilio's callbacks may give the platform more to do, and the other way round."""
        await self.lab.settle()
        while self.twilio and await self.twilio.idle():
            await self.lab.settle()

    async def advance(self, duration):
        await self.lab.clock.advance(duration, self.settle)

    async def command(self, name, line, *, via=None):
        """Gives the private reply."""
        chat, user = self._chat(name, via)
        return (await self._settled(chat.command(user, line))).text

    async def mention(self, name, text):
        return await self._settled(self.slack.mention(slack_id(name), text))

    async def reply(self, name, message, text):
        return await self._settled(self.slack.reply(slack_id(name), message, text))

    async def click(self, name, message, label, *, text=None):
        """`text` fills in the form that the button opens."""
        chat, user = self._chat(name, "discord" if isinstance(message, DiscordMessage) else "slack")
        assert await self._settled(chat.click(user, message, label))
        if text is not None:
            assert await self._settled(chat.submit(user, text))

    async def reply_by_mail(self, name, letter, text):
        await self.post.mailbox(mail_address(name)).reply(letter, text)
        await self.read_mail()

    async def read_mail(self):
        # A look at the mailbox is good for a second.
        await self.lab.advance("2s")
        async for _ in self.lab.platform.connectors["email"].history(Place(""), 0):
            pass
        await self.lab.settle()

    async def told_privately(self, name, text, *, via=None):
        chat, user = self._chat(name, via)
        return await chat.wait_for_private(user, text)

    def posts(self, text=""):
        """The bot's chat messages that hold a text, wherever they are."""
        return [post for chat in (self.slack, self.discord) if chat for post in chat.posts(text)]

    def in_room(self, text=""):
        return self.slack.posts(text, channel=OPS)

    def sent_to(self, name, text="", *, via=None):
        """The bot's direct messages, or its mails, to a person."""
        if (via or self._on[name][0]) == "email":
            return self.post.mailbox(mail_address(name)).letters(text)
        chat, user = self._chat(name, via)
        return chat.posts(text, channel=chat.dm_channel(user))

    def leave_room(self, name):
        self.slack.channels[OPS].members.remove(slack_id(name))

    async def restart(self, *bots, after=0):
        """Stop as a crash would, and stay down for a while."""
        await self.lab.stop()
        await self.slack.until(lambda: not self.slack.delivery.sockets)
        await self.lab.advance(after)
        await self.lab.start(*bots)
        await self.slack.connected()

    async def audit(self, action):
        """Who did it, and through what, in every run."""
        platform = self.lab.platform
        moments = [m for run in await platform.runs() for m in await platform.timeline(run.id)]
        return [(moment.by, moment.via) for moment in moments if moment.what == action]

    def _chat(self, name, via):
        kind = via or self._on.get(name, ["slack"])[0]
        return getattr(self, kind), _ADDRESSES[kind](name)

    async def _settled(self, action):
        result = await action
        await self.settle()
        return result
