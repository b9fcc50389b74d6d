"""A lab behind the real HTTP server."""

from contextlib import asynccontextmanager

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from robotlab.testing import Lab
from robotlab.web.site import Site


@asynccontextmanager
async def served(*bots, config=None, **options):
    config = {"http": {"listen": "127.0.0.1:0"}, **(config or {})}
    async with Lab(*bots, config=config, **options) as lab, client(lab) as lab.http:
        yield lab


@asynccontextmanager
async def client(lab):
    async with Site(lab.platform).listening() as url, aiohttp.ClientSession(url) as http:
        yield http


async def figures(lab):
    text = await (await lab.http.get("/metrics")).text()
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {
        " ".join([s.name.removeprefix("robotlab_"), *s.labels.values()]): s.value for s in samples
    }
