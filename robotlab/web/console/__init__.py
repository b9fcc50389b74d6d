"""The web console: questions, runs, commands, people, broadcasts, and the pages that bots add."""

from aiohttp import web

from robotlab.platform import Platform
from robotlab.web.console import (
    answering,
    bot_pages,
    broadcasts,
    commands,
    files,
    people,
    questions,
    runs,
)
from robotlab.web.console.site import Site


def routes(platform: Platform) -> list[web.RouteDef]:
    """Everything under /console, for the HTTP server to serve."""
    bot_pages.check_at_each_load(platform)
    site = Site(platform.database, bot_pages.menu)
    return [
        web.get("/console", site.page(questions.waiting)),
        web.get("/console/questions/{id}", site.page(questions.one)),
        web.post("/console/questions/{id}", site.form(answering.answer)),
        web.post("/console/questions/{id}/files", site.upload(files.attach)),
        web.get("/console/files/{owner}/{digest}", site.download(files.download)),
        web.get("/console/runs", site.page(runs.listing)),
        web.get("/console/runs/{id}", site.page(runs.one)),
        web.post("/console/runs/{id}", site.form(runs.act)),
        web.get("/console/commands", site.page(commands.listing)),
        web.get("/console/commands/{id}", site.page(commands.one)),
        web.post("/console/commands/{id}", site.form(commands.start)),
        web.get("/console/people", site.page(people.listing)),
        web.post("/console/people", site.form(people.set_presence)),
        web.post("/console/ladder", site.form(people.try_ladder)),
        web.get("/console/ladder", site.page(people.listing)),
        web.get("/console/broadcasts", site.page(broadcasts.listing)),
        web.get("/console/pages/{id}", site.page(bot_pages.show)),
        web.post("/console/pages/{id}", site.form(bot_pages.act)),
        *site.routes(),
    ]
