"""Exports a server's traces, as the standard OTEL_ variables say."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from robotlab.store.database import log

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

#: Seconds. A collector that is down must not keep the server from stopping.
_LAST_EXPORT = 2.0
_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


@dataclass(frozen=True)
class Traces:
    #: It is not made the global one, since other libraries would record their errors' text in it.
    provider: "TracerProvider | None" = None
    #: The variables are often set for a whole cluster, so a pager starts whatever they say.
    problem: str = ""

    @contextmanager
    def exporting(self) -> Iterator[None]:
        if self.problem:
            log.warning("Nothing is traced: %s", self.problem)
        try:
            yield
        finally:
            if self.provider:
                flush = threading.Thread(target=self.provider.shutdown, daemon=True)
                flush.start()
                flush.join(_LAST_EXPORT)


def _exporter_names() -> list[str]:
    def otlp(name: str) -> str | None:
        general = os.getenv(f"OTEL_EXPORTER_OTLP_{name}")
        return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general

    if os.getenv("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    chosen = os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if otlp("ENDPOINT") else "none")
    protocol = (otlp("PROTOCOL") or "http/protobuf").strip()
    names = [name.strip().lower() for name in chosen.split(",")]
    return [_OTLP.get(protocol, protocol) if n == "otlp" else n for n in names if n != "none"]


def from_environment() -> Traces:
    if not (names := _exporter_names()):
        return Traces()
    installed = entry_points(group="opentelemetry_traces_exporter")
    if missing := [name for name in names if name not in installed.names]:
        return Traces(
            problem=f"the OTEL_ variables ask for the exporter {missing[0]}, which is not "
            "installed. The extra robotlab-chatops[otel] has OTLP over http/protobuf."
        )
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    try:
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "robotlab"}))
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for name in names:
            provider.add_span_processor(BatchSpanProcessor(installed[name].load()()))
    except ValueError as error:
        return Traces(problem=f"an OTEL_ variable is wrong. {error}")
    return Traces(provider)
