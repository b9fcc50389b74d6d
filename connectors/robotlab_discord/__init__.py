"""RobotLab on Discord. See docs/guides/discord.md."""

from robotlab_discord.connector import DiscordConnector

__all__ = ["DiscordConnector"]
