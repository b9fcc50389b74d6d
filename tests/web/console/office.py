"""A platform with a few commands, behind the real HTTP server, and people who visit it."""

import html
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp

from robotlab import (
    Approval,
    Bot,
    Context,
    Network,
)
from robotlab.services import sign_in
from robotlab.testing import Lab
from robotlab.web import api, console
from robotlab.web.server import Server
from tests.oncall.desk import table
from tests.ports import free_port

PEOPLE = {"ana": {}, "ben": {"timezone": "Europe/Berlin"}, "chi": {}, "dee": {}, "root": {}}


def make_bot():
    bot = Bot("office")

    @bot.command()
    async def deploy(ctx: Context, what: str) -> str:
        decision = await ctx.approve(f"Deploy {what}?", to="group:release", quorum=2)
        return f"{decision.status} {decision.reason}"

    @bot.command()
    async def ask(ctx: Context, person: str, text: str) -> str:
        return f"got {await ctx.ask(text, to=person)!r}"

    @bot.command()
    async def pick(ctx: Context, choice: str) -> str:
        return f"picked {await ctx.ask('Which?', choices=['first', choice], to='ben')}"

    @bot.command()
    async def count(ctx: Context) -> str:
        return f"counted {await ctx.ask_int('How many?', to='ben')}"

    def odd(number):
        if number % 2 == 0:
            raise ValueError("it must be odd")
        return number

    @bot.command()
    async def replicas(ctx: Context) -> str:
        return f"got {await ctx.ask_int('Replicas?', to='ben', validate=odd, default=3)}"

    @bot.command()
    async def review(ctx: Context) -> str:
        decision = await ctx.approve("Send it?", to="ben", alternatives=["Edit"])
        return f"{decision.status} {decision.choice} {decision.reason}"

    @bot.command()
    async def announce(ctx: Context, text: str) -> None:
        await ctx.broadcast("Something is going on", to="dee", ack=True)

    def work(ctx):
        return ctx.message

    def lint(ctx):
        raise RuntimeError("lint broke")

    release = (
        Network("release")
        .task("build", work)
        .task("lint", lint, depends_on=["build"])
        .task("report", work, depends_on=["lint"])
        .task("review", Approval("Ship it?", to="ben"), depends_on=["build"])
        .task("ship", work, depends_on=["build", "review"])
    )
    return bot.add_network(release)


@dataclass
class Page:
    status: int
    headers: Any
    source: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.source)).split())

    def find(self, pattern):
        return [html.unescape(found) for found in re.findall(pattern, self.source)]

    @property
    def once(self):
        return self.find(r'name="once" value="(\w+)"')[0]

    @property
    def next(self):
        return next(iter(self.find(r'rel="next" href="([^"]+)"')), None)


class Visitor:
    """Keeps the cookie and the form token as a browser would. It follows no redirect."""

    def __init__(self, office):
        self.office, self.cookies, self.csrf = office, {}, ""

    async def get(self, path, **options):
        return await self._request("GET", path, **options)

    async def post(self, path, headers=None, **form):
        page = await self._request("POST", path, data={"csrf": self.csrf, **form}, headers=headers)
        if self.office.lab:
            await self.office.lab.settle()
        return page

    async def follow(self, link):
        await self.get(link[link.index("/console") :])
        return await self.post("/console/sign-in", token=link.partition("token=")[2])

    async def _request(self, method, path, **options):
        async with self.office.http.request(
            method, self.office.url + path, cookies=self.cookies, allow_redirects=False, **options
        ) as response:
            page = Page(response.status, response.headers, await response.text())
        self.cookies |= {name: cookie.value for name, cookie in response.cookies.items()}
        self.csrf = next(iter(page.find(r'name="csrf" value="(\w+)"')), self.csrf)
        return page


class Office:
    def __init__(self, lab, http, port):
        self.lab, self.http, self._port = lab, http, port
        self.url = f"http://127.0.0.1:{port}"

    async def serve(self):
        routes = [*console.routes(self.lab.platform), *api.routes(self.lab.platform)]
        self._server = Server(("127.0.0.1", self._port), routes)
        await self._server.__aenter__()

    async def stop(self):
        await self.lab.stop()
        await self._server.__aexit__()

    async def start(self):
        await self.lab.start()
        await self.serve()

    async def link(self, person):
        return await self.lab.platform.database.commit(lambda uow: sign_in.new_link(uow, person))

    async def visitor(self, person):
        visitor = Visitor(self)
        await visitor.follow(await self.link(person))
        assert (await visitor.get("/console")).status == 200
        return visitor

    async def ask(self, by, line):
        """Gives the question that a command opens."""
        await self.lab.command(by, line)
        return (await self.lab.platform.questions())[-1]

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.lab.folder.iterdir())


@asynccontextmanager
async def open_office(*bots, public_url=None, config=None, people=PEOPLE, **options):
    port = free_port()
    http = {"listen": f"127.0.0.1:{port}"} | ({"public_url": public_url} if public_url else {})
    lab = Lab(
        *(bots or [make_bot()]),
        people=people,
        groups={"release": ["ana", "ben", "chi"]},
        config={"admins": ["root"], "http": http, **(config or {})},
        **options,
    )
    async with lab, aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        office = Office(lab, session, port)
        await office.serve()
        try:
            yield office
        finally:
            await office.stop()


ONCALL = {"oncall": table(), "rooms": {"ops": "local:ops", "fallback": "local:fallback"}}
