"""The spans that a test's platform exports."""

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.fixture
def tracer_provider(monkeypatch):
    """The global one can be set only once in a process."""
    tracer_provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: tracer_provider)
    return tracer_provider


@pytest.fixture
def spans(tracer_provider):
    tracer_provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    return exporter.get_finished_spans


def tree(spans):
    """Each span as the names from its root down. A parent that is missing raises."""
    by_id = {span.context.span_id: span for span in spans}
    assert len(by_id) == len(spans)

    def path(span):
        return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

    return sorted(map(path, spans))
