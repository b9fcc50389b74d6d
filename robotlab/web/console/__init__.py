"""The web console: questions, runs, people, broadcasts, and the pages that bots add."""

from aiohttp import web

from robotlab.runtime.platform import Platform


def routes(platform: Platform) -> list[web.RouteDef]:
    """Everything under /console, for the HTTP server to serve."""
    return []
