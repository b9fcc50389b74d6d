"""The calls to the HTTP API. None of them can answer a question."""

import asyncio
import re
from typing import Any
from urllib.parse import urlsplit

import httpx2

from robotlab.backoff import backoff
from robotlab.errors import Refused, RobotLabError, UsageError

#: A run, as the API gives it.
State = dict[str, Any]
_TRIES = 3
#: Seconds for a reply, beyond the time that the server was asked to wait.
_TIMEOUT = 10.0


class Unreachable(RobotLabError):
    """No reply came, so it is unknown whether the request took effect."""


class Api:
    def __init__(self, url: str, token: str) -> None:
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise UsageError("Set ROBOTLAB_TOKEN to a token from the server's [api.tokens].")
        self.url = _checked(url)
        self._http = httpx2.AsyncClient(
            base_url=f"{self.url}/api/",
            headers={"Authorization": f"Bearer {token}", "RobotLab-Agent": "true"},
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def commands(self) -> list[dict[str, Any]]:
        found, _ = await self._request("GET", "commands")
        return list(found["commands"])

    async def start(self, command: str, params: dict[str, Any], key: str) -> tuple[State, bool]:
        """The run's state, and whether this request is the one that started it."""
        body = {"command": command, "params": params}
        state, status = await self._request(
            "POST", "runs", json=body, headers={"Idempotency-Key": key}
        )
        return state, status == 201

    async def state(self, run: str, wait: float, until: str = "ended") -> State:
        if not re.fullmatch(r"\w{1,40}", run, re.ASCII):
            raise UsageError(f"{run[:40]!r} is not a run's id. Give the `id` of an earlier result.")
        params = {"wait": f"{wait:.3f}s", "until": until}
        return dict((await self._request("GET", f"runs/{run}", wait, params=params))[0])

    async def _request(
        self, method: str, path: str, wait: float = 0, **details: Any
    ) -> tuple[Any, int]:
        """Each request is safe to repeat."""
        timeout = httpx2.Timeout(_TIMEOUT, read=_TIMEOUT + wait)
        for tries in range(1, _TRIES + 1):
            try:
                response = await self._http.request(method, path, timeout=timeout, **details)
            except httpx2.TimeoutException:
                cause = "it did not reply in time"
                break
            except httpx2.RequestError as error:
                cause = str(error).rstrip(".") or "the connection was lost"
            else:
                if response.status_code < 500:
                    return self._read(response), response.status_code
                cause = f"it replied with status {response.status_code}"
            if tries < _TRIES:
                await asyncio.sleep(backoff(tries, first=0.2))
        raise Unreachable(
            f"RobotLab at {self.url} cannot be reached: {cause}. "
            "Check that `robotlab serve` is running there."
        )

    def _read(self, response: httpx2.Response) -> Any:
        if response.status_code == 401:
            raise Refused(
                f"{self.url} does not accept the token in ROBOTLAB_TOKEN. "
                "Set that to a token from the server's [api.tokens]."
            )
        if response.is_redirect:
            where = response.headers.get("Location", "")[:200]
            raise Refused(f"{self.url} redirects to {where}. Give the final address as --url.")
        try:
            body = response.json()
        except ValueError:
            body = None
        if not isinstance(body, dict) or not body.keys() & {"error", "commands", "id"}:
            raise Refused(
                f"{self.url} does not serve RobotLab's API (status {response.status_code}). Check "
                "--url, and that the server has a token under [api.tokens] and is up to date."
            )
        if not response.is_success:
            raise Refused(str(body.get("error")))
        return body


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        is_plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and is_plain and parts.username is None:
            return str(httpx2.URL(url)).rstrip("/").removesuffix("/api")
    except (ValueError, httpx2.InvalidURL):
        pass
    raise UsageError("--url is the server's address, such as https://bots.example.com.")
