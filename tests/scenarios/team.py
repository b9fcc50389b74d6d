"""A team on the real platform, store and connectors, with a stand-in for each service.

Tests name people, and this module knows where each of them is. Every action returns once the
platform has done all that follows from it.
"""

from contextlib import asynccontextmanager

from robotlab.testing import FakeClock, Lab
from robotlab_slack import SlackConnector
from tests.slack.standin import OPS, Slack


def slack_id(name):
    return f"U0{name.upper()}"


@asynccontextmanager
async def team_of(people, *bots, groups=None, details=None, config=None, model=None):
    """`details` has further keys of [people] for some of them. All share one room."""
    clock = FakeClock()
    async with Slack(map(slack_id, people), clock=clock) as slack:
        lab = Lab(
            *bots,
            people={
                name: {"slack": slack_id(name), **(details or {}).get(name, {})} for name in people
            },
            # As part of `config`, a change to the groups is read at the next restart.
            config={"slack": slack.settings, "groups": groups or {}, **(config or {})},
            model=model,
            connectors=[SlackConnector(**slack.settings)],
            clock=clock,
        )
        async with lab:
            await slack.connected()
            yield Team(lab, slack)


class Team:
    def __init__(self, lab, slack):
        self.lab, self.slack = lab, slack

    async def command(self, name, line):
        """Gives the private reply."""
        return (await self._settled(self.slack.command(slack_id(name), line))).text

    async def mention(self, name, text):
        return await self._settled(self.slack.mention(slack_id(name), text))

    async def reply(self, name, message, text):
        return await self._settled(self.slack.reply(slack_id(name), message, text))

    async def click(self, name, message, label, *, text=None):
        """`text` fills in the form that the button opens."""
        assert await self._settled(self.slack.click(slack_id(name), message, label))
        if text is not None:
            assert await self._settled(self.slack.submit(slack_id(name), text))

    async def told_privately(self, name, text):
        return await self.slack.wait_for_private(slack_id(name), text)

    def posts(self, text=""):
        """The bot's messages that hold a text, wherever they are."""
        return self.slack.posts(text)

    def in_room(self, text=""):
        return self.slack.posts(text, channel=OPS)

    def sent_to(self, name, text=""):
        """The bot's direct messages to a person."""
        return self.slack.posts(text, channel=self.slack.dm_channel(slack_id(name)))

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

    async def _settled(self, action):
        result = await action
        await self.lab.settle()
        return result
