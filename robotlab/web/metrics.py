"""/metrics, for Prometheus. Gauges and costs come from the database; counters, from memory."""

import hmac
from collections.abc import Iterator, Mapping

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import SecretStr

from robotlab.config.server import ApiSettings
from robotlab.members.hooks import Hook, HookEvent
from robotlab.platform import Platform
from robotlab.services.costs import Cost, by_command
from robotlab.services.views.backlog import Backlog, backlog
from robotlab.web.health import HealthCheck
from robotlab.web.local import is_local


class Metrics(Hook):
    """Add it to the global hooks, for it to count model calls."""

    def __init__(self, platform: Platform, health: HealthCheck) -> None:
        self._platform, self._health = platform, health
        self._gauges: list[Metric] = []
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"robotlab_model_{name}", meaning, ("model", *labels), registry=registry)

        self._calls = counter("calls", "Model calls that were answered.")
        self._unpriced = counter("unpriced_calls", "Model calls whose price is unknown.")
        self._tokens = counter("tokens", "Tokens sent to and received from models.", "direction")
        self._cost = counter("cost_dollars", "What model calls cost, where the price is known.")

    @property
    def _token(self) -> SecretStr | None:
        return self._platform.config.table("api", ApiSettings).metrics_token

    def after_model_call(self, event: HookEvent) -> None:
        turn, model = event.result, event.config.model
        if not isinstance(turn, dict):  # a hook answered in the model's place
            return
        self._calls.labels(model).inc()
        self._tokens.labels(model, "input").inc(turn["input_tokens"])
        self._tokens.labels(model, "output").inc(turn["output_tokens"])
        if turn["cost"] is None:
            self._unpriced.labels(model).inc()
        else:
            self._cost.labels(model).inc(turn["cost"])

    async def handle(self, request: web.Request) -> web.Response:
        self._authorize(request)
        if not self._platform.is_taking_work:
            raise web.HTTPServiceUnavailable(text="The server is starting or stopping.")
        works = await self._health.store_works()
        database, connectors = self._platform.database, list(self._platform.supervised)
        found = await database.store.read(lambda tx: backlog(tx, connectors))
        costs = await database.read(by_command)
        stored = [*_stored(found, database.clock.now()), *_by_command(costs)]
        self._gauges = [_gauge("store_up", "1 if the database takes writes.", works), *stored]
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(self._registry), headers=headers)

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges
        connectors = self._platform.supervised
        up = {name: float(one.state in ("ok", "standby")) for name, one in connectors.items()}
        yield _gauges("connector_up", "1 if it is connected.", "connector", up)
        failures = CounterMetricFamily(
            "robotlab_delivery_failures", "Attempts to send that failed.", labels=["connector"]
        )
        restarts = CounterMetricFamily(
            "robotlab_connector_restarts", "Attempts to start it again.", labels=["connector"]
        )
        for name, connector in connectors.items():
            failures.add_metric([name], connector.failures)
            restarts.add_metric([name], connector.restarts)
        blocks = CounterMetricFamily(
            "robotlab_event_loop_blocks", "Times that a bot blocked the loop.", labels=["command"]
        )
        for name, count in self._platform.watchdog.counts.items():
            blocks.add_metric([name], count)
        yield from (failures, restarts, blocks)

    def _authorize(self, request: web.Request) -> None:
        if self._token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            known = self._token.get_secret_value()
            matches = given.isascii() and hmac.compare_digest(given.strip(), known)
            if scheme.lower() != "bearer" or not matches:
                raise web.HTTPUnauthorized(
                    text="Send api.metrics_token as `Authorization: Bearer TOKEN`.",
                    headers={"WWW-Authenticate": "Bearer"},
                )
        elif not is_local(request):
            raise web.HTTPForbidden(
                text="/metrics answers only direct requests from the server's own machine. "
                "To scrape it from elsewhere, set metrics_token under [api]."
            )


def _stored(found: Backlog, now: float) -> Iterator[Metric]:
    def since(at: float | None) -> float:
        return 0 if at is None else max(0, now - at)

    ages = {name: since(at) for name, at in found.oldest_unsent_at.items()}
    late, failed = since(found.next_timer_at), found.undeliverable
    yield _gauge("open_questions", "Open questions.", found.open_questions)
    yield _gauges("open_runs", "Runs that have not ended.", "status", found.open_runs)
    yield _gauge("timer_lateness_seconds", "How overdue the next timer is.", late)
    yield _gauge("events_set_aside", "Failed events.", found.failed_events)
    yield _gauges("outbox_messages", "Messages and updates to send.", "connector", found.unsent)
    yield _gauges("outbox_age_seconds", "Age of the oldest unsent message.", "connector", ages)
    yield _gauges("undeliverable_messages", "Messages given up on.", "connector", failed)


def _by_command(costs: list[Cost]) -> Iterator[Metric]:
    """From the database, so they count the calls of workers too, which have no port."""
    for name, field, meaning in (
        ("cost_dollars", "dollars", "What its model calls cost, where the price is known."),
        ("model_calls", "calls", "Its model calls."),
        ("unpriced_calls", "unpriced_calls", "Its model calls whose price is unknown."),
    ):
        labels = ["command", "model"]
        family = CounterMetricFamily(f"robotlab_command_{name}", meaning, labels=labels)
        for cost in costs:
            family.add_metric([cost.command, cost.model], getattr(cost, field))
        yield family


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"robotlab_{name}", meaning, value=value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"robotlab_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
