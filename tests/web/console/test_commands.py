"""`robotlab console` and `robotlab demo --web`, in real processes."""

import signal
from subprocess import DEVNULL
from types import SimpleNamespace

import aiohttp
import pytest

from tests.cli.project import Project
from tests.web.console.office import Visitor


@pytest.fixture
async def project(tmp_path):
    project = Project(tmp_path)
    yield project
    await project.close()


@pytest.fixture
async def sign_in():
    async def sign_in(url, link):
        visitor = Visitor(SimpleNamespace(url=url, http=http, lab=None))
        await visitor.follow(link)
        return visitor

    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:
        yield sign_in


async def test_the_command_line_prints_a_link_beside_a_running_server(project, sign_in):
    project.configure(people="[people.ana]")
    server = await project.serve()
    link = (await project.call("console", "--as", "Ana")).out.strip()
    ana = await sign_in(server.url, link)
    assert "ana Sign out" in (await ana.get("/console")).text
    assert (await project.call("console", "--as", "zed")).status == 2
    audit = (await project.call("audit")).out.splitlines()
    assert all(word in audit[0] for word in ('"sign-in link"', '"ana"', '"cli"'))
    assert await server.end(signal.SIGTERM) == 0
    assert link.partition("token=")[2] not in server.output


async def test_the_demo_serves_the_console_even_with_no_input(project, sign_in):
    demo = await project.start("demo", "--web", stdin=DEVNULL)
    link, url = (await demo.wait_for(r"ben  ((http://127\.0\.0\.1:\d+)/\S+)")).groups()
    await demo.wait_for("The input has ended")
    ben = await sign_in(url, link)
    assert "Incidents 15 1 still open" in (await ben.get("/console/pages/report")).text
    incident = (await ben.get("/console/pages/incidents?item=15")).text
    assert all(words in incident for words in ("(sample)", "Acknowledge", "the assistant found"))
    on_call = (await ben.get("/console/pages/on-call")).text
    assert all(words in on_call for words in ("Cover wanted", "Overrides", "Maintenance"))
    assert await demo.end(signal.SIGINT) == 0
