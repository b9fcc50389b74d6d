"""RobotLab on Discord. See docs/discord.md."""

from robotlab_discord.connector import DiscordConnector

__all__ = ["DiscordConnector"]
