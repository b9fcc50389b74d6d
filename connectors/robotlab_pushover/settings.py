"""The `[pushover]` table, and the keys that people paste from Pushover's dashboard."""

import re

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

API_URL = "https://api.pushover.net"
NEW_TOKEN = "Copy the API token of an application from pushover.net/apps."
_KEY = re.compile(r"[A-Za-z0-9]{30}")


class PushoverSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    token: SecretStr
    api_url: str = Field(default=API_URL, pattern=r"^https?://")

    @field_validator("token")
    @classmethod
    def _is_one_word(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", bare := token.get_secret_value().strip()):
            raise ValueError(f"this is empty, or is not a token. {NEW_TOKEN}")
        return SecretStr(bare)


def user_key(address: str) -> str:
    if not _KEY.fullmatch(key := address.strip()):
        raise ValueError(
            "expected a Pushover user key, which is 30 letters and digits. It is in the app's "
            "settings, and at the top of the dashboard at pushover.net."
        )
    return key
