"""The HTTP routes for alerts. A 2xx means that the alert is on disk."""

import base64
import logging
from contextlib import suppress
from datetime import datetime
from typing import Literal

from aiohttp import web

from robotlab import StoreError, Transaction
from robotlab_oncall.alerting import alerts, order
from robotlab_oncall.alerting.payloads import Event, Malformed, Report, Webhook, parse
from robotlab_oncall.definition import bot, settings

log = logging.getLogger("robotlab.oncall")

LARGEST_WEBHOOK = 8 * 1024 * 1024
LARGEST_EVENT = 512 * 1024
#: This process's requests that wait for the database.
_pending: set[object] = set()


class _Refusal(Exception):
    def __init__(self, status: int, *errors: str) -> None:
        self.status, self.errors = status, errors


@bot.route("POST", "/alerts/alertmanager")
async def alertmanager(request: web.Request) -> web.Response:
    return await _webhook(request, "alertmanager")


@bot.route("POST", "/alerts/grafana")
@bot.route("PUT", "/alerts/grafana")
async def grafana(request: web.Request) -> web.Response:
    return await _webhook(request, "grafana")


@bot.route("POST", "/v2/enqueue")
async def enqueue(request: web.Request) -> web.Response:
    received = bot.now()
    try:
        _check_load()
        event = parse(Event, await _body(request, LARGEST_EVENT))
        if (service := settings().service_with(event.routing_key)) is None:
            raise _Refusal(400, "Invalid routing key: routing_key is no service's key")
        report = event.read()
        with suppress(order.Overtaken):  # Sent again, it would pass for the latest.
            await _store(service, report, received)
    except Malformed as malformed:
        return _refuse_event(_Refusal(400, *malformed.args))
    except _Refusal as refusal:
        return _refuse_event(refusal)
    reply = {"status": "success", "message": "Event processed", "dedup_key": report.group}
    return web.json_response(reply, status=202)


async def _webhook(
    request: web.Request, source: Literal["alertmanager", "grafana"]
) -> web.Response:
    received = bot.now()
    try:
        if (service := settings().service_with(offered_key(request))) is None:
            raise _Refusal(401, "Send the key of one of [oncall.services] as a bearer token")
        _check_load()
        webhook = parse(Webhook, await _body(request, LARGEST_WEBHOOK))
        incident = await _store(service, webhook.read(source), received)
    except order.Overtaken:
        # The later one may be from another installation, which knows nothing of these alerts.
        return _refuse_webhook(_Refusal(503, "A later report was stored first. Send it again"))
    except Malformed as malformed:
        return _refuse_webhook(_Refusal(400, *malformed.args))
    except _Refusal as refusal:
        return _refuse_webhook(refusal)
    return web.json_response({"status": "success", "incident": incident})


async def _store(service: str, report: Report, received: datetime) -> int | None:
    def quick_repeat(tx: Transaction) -> int | None:
        number = alerts.quick_repeat(tx, service, report)
        return None if number and order.needs_a_turn(tx, service, report) else number

    def store(tx: Transaction) -> int | None:
        order.take_turn(tx, service, report, received)
        return alerts.receive(tx, service, report)

    _check_load()
    _pending.add(ticket := object())
    try:
        # Most of a storm is repeats, which need not queue for a commit.
        return await bot.read(quick_repeat) or await bot.transaction(store)
    except order.Overtaken:
        log.warning("A report for %s was held up, and a later one has taken its place.", service)
        raise
    except StoreError as error:
        log.error("An alert for %s was not stored. %s", service, error)
        raise _Refusal(503, "The alert could not be stored. Send it again") from None
    finally:
        _pending.discard(ticket)


def _check_load() -> None:
    # Not 429, after which Alertmanager's webhook waits for its next group interval.
    if len(_pending) >= settings().max_pending:
        raise _Refusal(503, "Too many alerts are waiting to be stored. Send it again")


async def _body(request: web.Request, limit: int) -> bytearray:
    too_large = _Refusal(413, f"body: the limit is {limit:,} bytes. Send fewer or shorter alerts")
    if (request.content_length or 0) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > limit:
                raise too_large
    except (web.RequestPayloadError, ConnectionError):
        raise _Refusal(400, "body: it was cut short, or does not match its encoding") from None
    return body


def offered_key(request: web.Request) -> str:
    """A bearer token, or the password of basic authentication."""
    scheme, _, credentials = request.headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "basic":
        return credentials if scheme.lower() == "bearer" else ""
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""


def _refuse_webhook(refusal: _Refusal) -> web.Response:
    headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    reply = {"status": "error", "errors": refusal.errors}
    return web.json_response(reply, status=refusal.status, headers=headers)


def _refuse_event(refusal: _Refusal) -> web.Response:
    reply = {"status": "invalid event", "message": "Event object is invalid"}
    if refusal.status == 503:
        reply = {"status": "unavailable", "message": "Event not processed"}
    return web.json_response(reply | {"errors": refusal.errors}, status=refusal.status)
