"""POST /hooks/NAME. A delivery is verified, then stored, and only then acknowledged."""

import hashlib
import json
from typing import Any
from urllib.parse import parse_qs

from aiohttp import web
from cachetools import TTLCache

from robotlab import limits
from robotlab.bot.triggers import webhooks
from robotlab.errors import NotStorable, Refused, UsageError
from robotlab.platform import Platform
from robotlab.store.database import log
from robotlab.times.marks import unmarked
from robotlab.web.signatures import verify


def routes(platform: Platform) -> list[web.RouteDef]:
    return [web.post("/hooks/{name}", _Receiver(platform).handle)]


class _Receiver:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._database = platform, platform.database
        self._logged = TTLCache[tuple[str, int], bool](1_000, ttl=60)

    async def handle(self, request: web.Request) -> web.Response:
        name, database = request.match_info["name"], self._database
        # The bots and the configuration may have been replaced since the last request.
        settings = webhooks.read_settings(database.config, database.registry).get(name)
        if settings is None:
            return web.json_response({"error": "There is no such webhook."}, status=404)
        try:
            raw = await request.clone(client_max_size=limits.RESULT_SIZE).read()
            sent = verify(settings, request.headers, raw, database.clock.now())
            if settings.verify == "github" and sent.event == "ping":  # The hook has been set up.
                return web.json_response({"run": None})
            body = _parse(raw)
            if not self._platform.is_storing_events:
                return self._refuse(name, 503, "The server is starting or stopping. Try again.")
            event = sent.event or _type_of(body)
            delivery = sent.delivery and hashlib.sha256(ascii(sent.delivery).encode()).hexdigest()
            run = await database.commit(
                lambda uow: webhooks.deliver(uow, name, body, event, delivery)
            )
        except (web.HTTPRequestEntityTooLarge, NotStorable):
            problem = "The body is over 5 MB, is nested too deeply, or holds too large a number."
            return self._refuse(name, 413, problem)
        except Refused as refusal:
            return self._refuse(name, 401, str(refusal))
        except UsageError as mistake:
            return self._refuse(name, 400, str(mistake))
        return web.json_response({"run": run}, status=202)

    def _refuse(self, name: str, status: int, problem: str) -> web.Response:
        if (
            name,
            status,
        ) not in self._logged:  # Anyone can cause these, so they can't fill the log.
            self._logged[name, status] = True
            log.warning("A delivery to /hooks/%s got %d: %s", name, status, problem)
        headers = {"Retry-After": "10"} if status == 503 else None
        return web.json_response({"error": problem}, status=status, headers=headers)


def _parse(raw: bytes) -> Any:
    """GitHub sends its JSON as a form's field, unless it is told otherwise."""

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        text = parse_qs(raw.decode())["payload"][0] if raw.startswith(b"payload=") else raw
        return unmarked(json.loads(text, parse_constant=refuse)) if text.strip() else {}
    except (ValueError, KeyError, RecursionError):
        raise UsageError("The body must be JSON.") from None


def _type_of(body: Any) -> str | None:
    """Where Standard Webhooks have the event's name."""
    found = body.get("type") if isinstance(body, dict) else None
    return found if isinstance(found, str) else None
