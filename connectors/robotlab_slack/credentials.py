"""The `[slack]` table, and the checks of its tokens at start-up."""

import logging
from collections.abc import Callable, Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SecretStr
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from robotlab import ConfigError, RobotLabError
from robotlab.connector import Clock, TryLater
from robotlab_slack.api import Api
from robotlab_slack.directory import Identity
from robotlab_slack.errors import Rejected
from robotlab_slack.manifest import scopes_for

log = logging.getLogger(__name__)

API_URL = "https://slack.com/api/"

_BOT_TOKEN = 'the Bot User OAuth Token ("xoxb-…"), from OAuth & Permissions'
_APP_TOKEN = 'an app-level token ("xapp-…") with connections:write, from Basic Information'
_USER_TOKEN = 'an admin\'s User OAuth Token ("xoxp-…"), from OAuth & Permissions'
_INDISPENSABLE_SCOPES = {"chat:write", "users:read"}
_RATE_LIMITS_SAT_OUT = 3


class SlackSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    bot_token: SecretStr
    app_token: SecretStr | None = None
    signing_secret: SecretStr | None = None
    user_token: SecretStr | None = None
    api_url: str = Field(default=API_URL, pattern=r"^https?://")
    rate_factor: float = Field(default=1, ge=0.1, le=10_000)


def reveal(secret: str | SecretStr | None) -> str:
    return (secret.get_secret_value() if isinstance(secret, SecretStr) else secret or "").strip()


def check_shapes(bot_token: str, app_token: str, signing_secret: str) -> None:
    """Catch what Slack would answer only with `invalid_auth`, or not at all."""
    if bot_token.startswith("xapp-") and app_token.startswith("xoxb-"):
        raise ConfigError("slack.bot_token and slack.app_token are swapped. Exchange them.")
    if not _fits_a_header(bot_token) or bot_token.startswith(("xapp-", "xoxp-")):
        raise ConfigError(f"slack.bot_token must be {_BOT_TOKEN}.")
    if app_token and (not _fits_a_header(app_token) or app_token.startswith("xox")):
        raise ConfigError(f"slack.app_token must be {_APP_TOKEN}.")
    if signing_secret.startswith(("xox", "xapp-")):
        raise ConfigError(
            "slack.signing_secret holds a token. It must be the Signing Secret, from Basic "
            "Information."
        )
    if not app_token and not signing_secret:
        raise ConfigError(
            "[slack] needs app_token (for Socket Mode) or signing_secret (for HTTP), "
            "or the bot would hear nothing."
        )


def check_user_token(token: str) -> None:
    if token and (not _fits_a_header(token) or token.startswith(("xapp-", "xoxb-"))):
        raise ConfigError(f"slack.user_token must be {_USER_TOKEN}.")


def _fits_a_header(token: str) -> bool:
    return bool(token) and all("!" <= character <= "~" for character in token)


async def identify(
    api: Api, clock: Clock, needs: Collection[str] = (), warn: Callable[[str], None] = log.warning
) -> Identity:
    reply = await _ask(api, clock, "bot_token", "auth.test")
    if not reply.get("bot_id"):
        raise ConfigError(f"slack.bot_token is not a bot's. It must be {_BOT_TOKEN}.")
    if granted := reply.headers.get("x-oauth-scopes"):
        _check_scopes({scope.strip() for scope in granted.split(",")}, needs, warn)
    return Identity(reply["user_id"], reply["bot_id"], reply["team_id"], reply.get("enterprise_id"))


async def socket_url(api: Api, clock: Clock, app_token: str) -> str:
    reply = await _ask(api, clock, "app_token", "apps.connections.open", token=app_token)
    return str(reply["url"])


def _check_scopes(granted: set[str], needs: Collection[str], warn: Callable[[str], None]) -> None:
    missing = [scope for scope in scopes_for(needs) if scope not in granted]
    complaint = (
        f"slack.bot_token lacks the scopes {', '.join(missing)}. "
        "Update the app from `robotlab slack manifest`, and reinstall it."
    )
    if _INDISPENSABLE_SCOPES.intersection(missing):
        raise ConfigError(complaint)
    if missing:
        warn(complaint)


async def _ask(api: Api, clock: Clock, key: str, method: str, **given: Any) -> AsyncSlackResponse:
    waits = 0
    while True:
        try:
            return await api.read(method, **given)
        except Rejected as error:
            raise ConfigError(f"slack.{key} does not work. {error}") from None
        except TryLater as error:
            if error.after is None or waits == _RATE_LIMITS_SAT_OUT:
                raise RobotLabError(
                    f"{error} Check the network, any proxy and slack.api_url."
                ) from None
            log.warning("%s Waiting.", error)
            waits += 1
            await clock.sleep(error.after)
