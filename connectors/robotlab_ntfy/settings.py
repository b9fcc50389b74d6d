"""The `[ntfy]` table, and people's topics."""

import re
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationInfo, field_validator

API_URL = "https://ntfy.sh"
_SHORTEST_PUBLIC_TOPIC = 10


class NtfySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    api_url: str = Field(default=API_URL, pattern=r"^https?://", validate_default=True)
    token: SecretStr | None = None

    @field_validator("api_url")
    @classmethod
    def _keeps_the_topics_private(cls, url: str, info: ValidationInfo) -> str:
        for person, name in (info.context or {}).get("phones", {}).items():
            if urlsplit(url).hostname == "ntfy.sh" and len(name) < _SHORTEST_PUBLIC_TOPIC:
                raise ValueError(
                    f"on ntfy.sh, anyone could guess so short a topic as people.{person}.ntfy, and "
                    "read and answer its pages. Choose one such as the output of: "
                    "openssl rand -hex 12"
                )
        return url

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
