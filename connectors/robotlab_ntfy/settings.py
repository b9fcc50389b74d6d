"""The `[ntfy]` table, and people's topics."""

import re

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

API_URL = "https://ntfy.sh"


class NtfySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    api_url: str = Field(default=API_URL, pattern=r"^https?://")
    token: SecretStr | None = None

    @field_validator("token")
    @classmethod
    def _is_one_word(cls, token: SecretStr) -> SecretStr:
        bare = token.get_secret_value().strip().removeprefix("Bearer ")
        if not re.fullmatch(r"[!-~]+", bare):
            raise ValueError("expected an access token, like tk_…. Make one with: ntfy token add")
        return SecretStr(bare)


def topic(address: str) -> str:
    if not re.fullmatch(r"[-_A-Za-z0-9]{1,64}", name := address.strip()):
        raise ValueError(
            'expected only the name of a topic, like "ana-7f3k9q": up to 64 letters, digits, "-" '
            'and "_". The server goes in ntfy.api_url.'
        )
    return name
