"""A lab behind the real HTTP server."""

from contextlib import asynccontextmanager

import aiohttp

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
