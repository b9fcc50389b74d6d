"""The `[discord]` table, and the ids and the token that people paste into it."""

import re

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from robotlab import ConfigError

API_URL = "https://discord.com/api/v10"
NEW_TOKEN = 'Get one with "Reset Token" on the Bot page at discord.com/developers/applications.'
SNOWFLAKE = re.compile(r"[1-9][0-9]{0,19}")


class DiscordSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    token: SecretStr
    guilds: list[int | str] = []
    api_url: str = Field(default=API_URL, pattern=r"^https?://")
    gateway_url: str | None = Field(default=None, pattern=r"^wss?://")

    @field_validator("guilds")
    @classmethod
    def _are_ids(cls, guilds: list[int | str]) -> list[int]:
        return [guild_id(guild) for guild in guilds]


def user_id(address: str) -> str:
    """A user's id, however it was pasted: bare, after "@", or as a mention."""
    return _id(re.sub(r"^<?@!?|>$", "", str(address).strip()), "user")


def channel_id(channel: str) -> str:
    """A channel's id, however it was pasted: bare, as a mention, or as a link."""
    return _id(re.sub(r"^<?#|^https://\S+/channels/[0-9]+/|>$", "", channel), "channel")


def guild_id(guild: int | str) -> int:
    return int(_id(str(guild).strip(), "server"))


def _id(text: str, kind: str) -> str:
    if not SNOWFLAKE.fullmatch(text):
        raise ValueError(
            f'"{text}" is not a Discord {kind} id such as "80351110224678912". Turn on Developer '
            f'Mode in Discord, right-click the {kind} and choose "Copy {kind.title()} ID".'
        )
    return text


def bot_token(token: SecretStr) -> str:
    bare = token.get_secret_value().strip().removeprefix("Bot ")
    if not re.fullmatch(r"[!-~]+", bare):
        raise ConfigError(f"discord.token is empty or is not a bot's token. {NEW_TOKEN}")
    return bare
