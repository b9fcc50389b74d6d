"""The `[twilio]` table."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationInfo, field_validator

from robotlab.connector import phone_number

API_URL = "https://api.twilio.com"
NO_PUBLIC_URL = (
    "Twilio must reach this server to report replies and keys. "
    'Set public_url = "https://bot.example.com" under [http], or under [twilio].'
)


class TwilioSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    account_sid: str
    auth_token: SecretStr
    #: For a rotation. Twilio signs with it until the secondary token has been promoted.
    old_auth_token: SecretStr | None = None
    from_: str = Field(alias="from")
    #: By default `http.public_url`. Unlike that, it may end in a path that a proxy takes off.
    public_url: str = Field(default="", validate_default=True)
    api_url: str = Field(default=API_URL, pattern=r"^https?://")

    @field_validator("account_sid")
    @classmethod
    def _is_an_account(cls, sid: str) -> str:
        if not re.fullmatch(r"AC\w+", sid.strip()):
            raise ValueError(
                'expected the Account SID, which begins with "AC". An API key will not do, since '
                "Twilio signs its requests with the account's auth token."
            )
        return sid.strip()

    @field_validator("auth_token", "old_auth_token")
    @classmethod
    def _is_a_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", token.get_secret_value().strip()):
            raise ValueError("expected the account's Auth Token, from Twilio's console.")
        return token

    @field_validator("from_")
    @classmethod
    def _is_a_number(cls, number: str) -> str:
        return phone_number(number)

    @field_validator("public_url")
    @classmethod
    def _is_an_address(cls, text: str, info: ValidationInfo) -> str:
        url: str = text.strip().rstrip("/") or (info.context or {}).get("public_url", "")
        if not url:
            raise ValueError(NO_PUBLIC_URL)
        with suppress(ValueError):
            if re.fullmatch(r"https?://([\w.-]+|\[.+\])(:[0-9]+)?(/[\w.~-]+)*", url, re.ASCII):
                urlsplit(url).port  # noqa: B018 (reading it checks it)
                return url
        raise ValueError('expected an address such as "https://example.com/pager", with no query.')
