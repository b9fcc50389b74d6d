"""The sample bot on the real platform, connected to the Discord stand-in."""

from robotlab_discord import DiscordConnector
from tests.chat_server import ChatServer
from tests.discord.standin import ANA, BEN


class Server(ChatServer):
    def __init__(self, discord, folder):
        people = {"ana": {"discord": ANA}, "ben": {"discord": BEN, "slack": "U0BEN"}}
        super().__init__(folder, discord.clock, people=people)
        self._discord = discord

    async def start(self, *other_connectors):
        await super().start(DiscordConnector(**self._discord.settings), *other_connectors)
