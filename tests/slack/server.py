"""The sample bot on the real platform, connected to the Slack stand-in."""

import asyncio

from robotlab import Context
from robotlab_slack import SlackConnector
from tests.chat_server import ChatServer
from tests.slack.recording import ANA, BEN


class Server(ChatServer):
    def __init__(self, slack, folder, **settings):
        people = {"ana": {"slack": ANA}, "ben": {"slack": BEN}}
        super().__init__(folder, slack.clock, people=people, **settings)
        self._slack = slack
        self.finish_slow_work = asyncio.Event()

        @self.bot.command()
        async def echo(ctx: Context, first: str, second: str = ""):
            return f"first={first} second={second}"

        @self.bot.command()
        async def slow(ctx: Context):
            await self.finish_slow_work.wait()
            return "Finished."

    async def start(self, **settings):
        connector = SlackConnector(**self._slack.settings | settings)
        await super().start(connector)
        await self._slack.mount(connector.routes())
