"""The [server], [api] and [webhooks] tables."""

import base64
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    RootModel,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from robotlab.durations import seconds

#: Only `serve` and `check` read these, so that other commands don't need their variables.
SERVER_TABLES = ("server", "api", "webhooks")

_SHORTEST_TOKEN = 16


def _check_token(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if len(text) < _SHORTEST_TOKEN or not all("!" <= character <= "~" for character in text):
        raise ValueError(
            f"expected {_SHORTEST_TOKEN} or more ASCII characters with no spaces. "
            "Make one with: openssl rand -hex 24"
        )
    return SecretStr(text)


def _check_takeover(takeover: float) -> float:
    if not 1 <= takeover <= 3600:
        raise ValueError("expected a time from 1s to 1h")
    return takeover


class ServerSettings(BaseModel):
    grace: Annotated[float, BeforeValidator(seconds)] = 10.0
    takeover: Annotated[float, BeforeValidator(seconds), AfterValidator(_check_takeover)] = 10.0
    log_format: Literal["plain", "json"] = "plain"


class ApiToken(BaseModel):
    token: Annotated[SecretStr, AfterValidator(_check_token)]
    acts_as: str
    #: None allows every command that its person may run.
    commands: list[str] | None = None
    #: Every request with it is an agent's, whatever client makes it.
    agent: bool = False


class ApiSettings(BaseModel):
    tokens: dict[str, ApiToken] = {}
    #: Without it, /metrics answers only requests that are made on this machine.
    metrics_token: Annotated[SecretStr, AfterValidator(_check_token)] | None = None


def signing_key(secret: str) -> bytes:
    """The key in a secret of Standard Webhooks."""
    try:
        key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_TOKEN:
        raise ValueError('expected the signing secret that the sender shows: "whsec_" and base64.')
    return key


def _is_standard(verify: str | None, secret: str) -> bool:
    return verify == "standard" or (verify == "gitlab" and secret.startswith("whsec_"))


class WebhookSettings(BaseModel):
    verify: Literal["github", "gitlab", "standard", "bearer"]
    secret: SecretStr

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr, info: ValidationInfo) -> SecretStr:
        if not (text := secret.get_secret_value().strip()):
            raise ValueError("it is empty. Make one with: openssl rand -hex 24")
        if _is_standard(info.data.get("verify"), text):
            signing_key(text)
        return SecretStr(text)

    @property
    def is_standard(self) -> bool:
        return _is_standard(self.verify, self.secret.get_secret_value())


WebhookTables = RootModel[dict[str, WebhookSettings]]
