import asyncio
import signal

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from robotlab.cli import tracing

TOKEN = "ci-0123456789abcdef"
BOT = """
from robotlab import Bot

bot = Bot("ops")

@bot.command()
async def ship(ctx):
    await ctx.once("build", int, "7")
    return str(await ctx.approve("Ship?", to="ben"))
"""


async def test_serve_exports_one_trace_across_two_processes_and_an_answer_between_them(project):
    spans, services, arrived = [], set(), asyncio.Event()

    async def collect(request):
        for batch in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            given = {one.key: one.value.string_value for one in batch.resource.attributes}
            services.add(given["service.name"])
            spans.extend(span for scope in batch.scope_spans for span in scope.spans)
        arrived.set()
        return web.Response()

    app = web.Application()
    app.router.add_post("/v1/traces", collect)
    (project.folder / "ops.py").write_text(BOT)
    project.configure(f'[api.tokens.ci]\ntoken = "{TOKEN}"\nacts_as = "ana"', bots=["ops.py"])
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with TestServer(app) as collector, aiohttp.ClientSession(headers=headers) as http:
        project.environment["OTEL_EXPORTER_OTLP_ENDPOINT"] = str(collector.make_url(""))
        project.environment["OTEL_BSP_SCHEDULE_DELAY"] = "20"
        server = await project.serve()
        start = f"{server.url}/api/runs?wait=60s&until=waiting"
        run = await (await http.post(start, json={"command": "ship"})).json()
        await arrived.wait()
        await server.kill()
        await project.call("answer", run["decisions"][0]["question"], "approve", "--as", "ben")
        del project.environment["OTEL_BSP_SCHEDULE_DELAY"]  # so that stopping has to send them
        server = await project.serve()
        await server.wait_for("ended as done")
        assert await server.end(signal.SIGTERM) == 0
    names = {span.span_id: span.name for span in spans}
    assert sorted((span.name, names.get(span.parent_span_id)) for span in spans) == [
        ("ask approval", "task ship"),
        ("once int", "task ship"),
        ("run ship", None),
        ("task ship", "run ship"),
    ]
    assert (len({span.trace_id for span in spans}), services) == (1, {"robotlab"})
    assert (await project.call("costs", "--json")).json == []


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("OTEL_SDK_DISABLED", "true", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "otlp_proto_grpc, which is not installed"),
    ],
)
def test_the_variables_can_turn_it_off_and_never_stop_a_server(monkeypatch, name, value, problem):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318")
    monkeypatch.setenv(name, value)
    traces = tracing.from_environment()
    assert traces.provider is None and problem in traces.problem
