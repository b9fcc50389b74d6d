"""Logs in, and keeps the gateway connected without spending the day's sessions."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import discord
import yarl
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from robotlab import ConfigError, RobotLabError
from robotlab.connector import Health, Host, TryLater, describe
from robotlab_discord.api import Api
from robotlab_discord.errors import Rejected
from robotlab_discord.rate_limits import RateLimits
from robotlab_discord.settings import NEW_TOKEN

log = logging.getLogger(__name__)

#: Real seconds in which Discord must log us in, or open a connection.
TIMEOUT = 30.0
#: Real seconds that a start waits for a server's details. Until they come, Discord is asked.
GUILDS_TIMEOUT = 0.02
#: Seconds before each further attempt in a row. The last is repeated.
_DELAYS: Sequence[float] = (0, 5, 10, 20, 40, 80, 120)
_STEADY_AFTER = 120.0
_RESUMES_TRIED = 3
#: Discord resets the token of a bot that starts too many sessions in a day.
_SESSIONS_KEPT_BACK = 10
_BAD_TOKEN, _INTENT_REFUSED = 4004, 4014
_ADVICE = "Check the network, any proxy, discord.api_url and discord.gateway_url."


class Gateway(discord.Client):
    """Has its own loop: `Client.connect` goes round with no pause after most kinds of close."""

    def __init__(self, host: Host, api_url: str, gateway_url: str | None) -> None:
        _set_up_library(api_url)
        self._wanted = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        limits = RateLimits(host)
        super().__init__(
            http_trace=limits.trace,
            intents=self._wanted,
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            max_ratelimit_timeout=30,
            guild_ready_timeout=GUILDS_TIMEOUT,
            proxy=None if proxy_bypass(urlsplit(api_url).netloc) else getproxies().get("https"),
        )
        self.api = Api(self, limits)
        self._host = host
        self._url = gateway_url
        self._listening: asyncio.Task[None] | None = None
        self._was_ready = asyncio.Event()

    @property
    def reads_everything(self) -> bool:
        """Whether it has the message content intent."""
        return self._wanted.message_content

    async def log_in(self, token: str) -> None:
        try:
            async with asyncio.timeout(TIMEOUT):
                await self.api.call("log in", self.login(token))
        except discord.LoginFailure:
            raise ConfigError(f"Discord does not accept discord.token. {NEW_TOKEN}") from None
        except RobotLabError as error:
            raise RobotLabError(f"{error} {_ADVICE}") from None
        except (TimeoutError, TypeError, KeyError):
            raise RobotLabError(f"Discord gave no usable answer to the login. {_ADVICE}") from None
        if self.application and self.application.interactions_endpoint_url:
            raise ConfigError(
                "The Discord app has an Interactions Endpoint URL, so commands and clicks go "
                "there. Clear it on the app's General Information page."
            )
        flags = self.application_flags
        self._wanted.message_content = (
            flags.gateway_message_content or flags.gateway_message_content_limited
        )

    def ask_for_reactions(self) -> None:
        self._wanted.reactions = True

    def ask_for_member_events(self) -> None:
        """Only if the app has that intent, or Discord would close the gateway."""
        flags = self.application_flags
        self._wanted.members = flags.gateway_guild_members or flags.gateway_guild_members_limited

    async def open(self) -> None:
        """Return once the first session is ready. Until then, a failure is final."""
        self._listening = asyncio.create_task(self._stay_connected())
        ready = asyncio.create_task(self._was_ready.wait())
        try:
            await asyncio.wait(
                [self._listening, ready], timeout=TIMEOUT, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            ready.cancel()
        if self._listening.done():
            self._listening.result()
        if not self._was_ready.is_set():
            raise RobotLabError(f"Discord's gateway did not open a session in time. {_ADVICE}")

    def health(self) -> Health:
        if self._listening and self._listening.done():
            error = None if self._listening.cancelled() else self._listening.exception()
            return Health("dead", describe(error) if error else "The gateway was closed.")
        if self.ws and self.ws.open:
            return Health()
        return Health("reconnecting", "The gateway is closed.")

    async def stop_listening(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.gather(self._listening, return_exceptions=True)

    async def close(self) -> None:
        await self.stop_listening()
        await self.api.close()
        await super().close()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        # discord.py says "ready" from a task that outlives `close`, when it has no loop any more.
        if not self.is_closed():
            super().dispatch(event, *args, **kwargs)

    async def on_ready(self) -> None:
        # Only a resumed session is sent what it missed.
        if self._was_ready.is_set():
            self._host.reconnected()
        self._was_ready.set()

    async def _stay_connected(self) -> None:
        clock, failures, resumes = self._host.clock, 0, _RESUMES_TRIED
        while True:
            began, before, wait = clock.now(), self._progress(), 0.0
            try:
                await self._listen(resume=resumes < _RESUMES_TRIED and before[0] is not None)
            except Exception as error:
                if self.ws:
                    await self.ws.close()
                self._recover_from(error)
                if isinstance(error, TryLater):
                    wait = error.after or 0.0
            resumes = resumes + 1 if self._progress() == before else 0
            if clock.now() - began >= _STEADY_AFTER:
                failures = 0
            await clock.sleep(max(wait, _DELAYS[min(failures, len(_DELAYS) - 1)]))
            failures += 1

    def _progress(self) -> tuple[str | None, int | None]:
        return (self.ws.session_id, self.ws.sequence) if self.ws else (None, None)

    async def _listen(self, *, resume: bool) -> None:
        session: dict[str, Any] = {"initial": True, "resume": resume}
        if resume:
            session |= {"gateway": self.ws.gateway, "session": self.ws.session_id}
            session |= {"sequence": self.ws.sequence}
        else:
            session |= {"gateway": yarl.URL(await self._url_for_a_new_session())}
        async with asyncio.timeout(TIMEOUT):
            self.ws = await DiscordWebSocket.from_client(self, **session)
        while True:
            await self.ws.poll_event()

    async def _url_for_a_new_session(self) -> str:
        """Discord does the counting, so the limit holds for a process that keeps restarting too."""
        try:
            gateway = await self.api.request("find the gateway", "GET", "/gateway/bot")
        except Rejected as error:
            if self._url and error.status == 404:  # a proxy that has its own gateway
                return self._url
            raise
        limit = gateway["session_start_limit"]
        if limit["remaining"] <= _SESSIONS_KEPT_BACK:
            wait = limit["reset_after"] / 1000
            raise TryLater(
                f"The bot has {limit['remaining']} of its {limit['total']} Discord sessions a day "
                f"left, and Discord resets the token if they run out. It can connect in "
                f"{wait / 60:.0f} minutes. Look for a process that keeps restarting.",
                wait,
            )
        return self._url or str(gateway["url"])

    def _recover_from(self, error: Exception) -> None:
        code = error.code if isinstance(error, discord.ConnectionClosed) else None
        if code == _INTENT_REFUSED and self._wanted.members:
            log.warning("Discord refused an intent. Going on without the server members intent.")
            self._wanted.members = False
        elif code == _INTENT_REFUSED and self.reads_everything:
            log.warning("Discord refused the message content intent. Going on without it.")
            self._wanted.message_content = False
        elif not self._was_ready.is_set() and not isinstance(error, ReconnectWebSocket):
            if code == _BAD_TOKEN:
                raise ConfigError(f"Discord does not accept discord.token. {NEW_TOKEN}") from None
            if isinstance(error, RobotLabError):
                raise error
            raise RobotLabError(
                f"Discord's gateway does not open ({describe(error)}). {_ADVICE}"
            ) from None
        elif not isinstance(error, ReconnectWebSocket):
            log.warning("Discord's gateway is down, and will be tried again: %s", describe(error))
            if isinstance(error, LookupError | TypeError | ValueError | AttributeError):
                # discord.py could not read an event, and a resumed session starts after it.
                self._host.reconnected()


def _set_up_library(api_url: str) -> None:
    """discord.py keeps these for the whole process."""
    discord.http.Route.BASE = api_url.rstrip("/")
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    # Below this level it logs whole payloads, and the secrets in them.
    library_log = logging.getLogger("discord")
    library_log.setLevel(library_log.level or logging.WARNING)
