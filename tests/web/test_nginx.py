"""The manual's nginx configuration, under a real nginx on loopback."""

import asyncio
import io
import os
import shutil
import socket
import ssl
from contextlib import asynccontextmanager

import aiohttp
import pytest
import trustme

from robotlab import Bot, Context, File, limits
from robotlab.testing import Lab
from robotlab.web.console.site import VERSION
from robotlab.web.site import Site
from tests.manual import Page
from tests.web.console.office import Office

PROGRAM = shutil.which("nginx", path=f"{os.defpath}:/usr/sbin")
SECRET = "a-sample-secret-0123"
LOG = "line\n" * 400_000
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@asynccontextmanager
async def nginx(folder, port, upstream):
    """Gives a client that trusts it. Only the addresses and the certificate are changed."""
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "pem")
    server = Page("docs/guides/operating.md").blocks("nginx")[0].code
    for written, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "http://127.0.0.1:8080": upstream,
        "/etc/ssl/bot.example.com.pem": f"{folder}/pem",
        "/etc/ssl/private/bot.example.com.key": f"{folder}/pem",
    }.items():
        assert written in server
        server = server.replace(written, here)
    paths = "".join(f"{name}_temp_path {folder}/{name};" for name in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;"
        f"events {{}} http {{ access_log {folder}/access; {paths} {server} }}"
    )
    with (folder / "errors").open("a") as errors:
        process = await asyncio.create_subprocess_exec(
            PROGRAM, "-e", "stderr", "-c", folder / "nginx.conf", stderr=errors
        )
    try:
        while not (folder / "pid").exists():  # which it writes once it listens
            assert process.returncode is None, (folder / "errors").read_text()
            await asyncio.sleep(0.01)
        authority.configure_trust(trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust), cookie_jar=aiohttp.DummyCookieJar()
        ) as http:
            yield http
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.fixture
async def office(tmp_path):
    if PROGRAM is None:
        missing = "nginx is missing. Install it: apt-get install nginx"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    bot = Bot("files")
    bot.webhook("build", room="ops")(lambda ctx: f"Got {len(ctx.params['log'])}.")

    @bot.command()
    async def publish(ctx: Context):
        await ctx.approve("Publish?", to="ben", files=[File("a.log", LOG)], accept_files=True)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        config = {
            "http": {"listen": "127.0.0.1:0", "public_url": f"https://127.0.0.1:{port}"},
            "webhooks": {"build": {"verify": "bearer", "secret": SECRET}},
            "rooms": {"ops": "local:ops"},
        }
        async with Lab(bot, config=config) as lab, Site(lab.platform).listening() as upstream:
            free.close()
            async with nginx(tmp_path, port, upstream) as http:
                office = Office(lab, http, port)
                office.url, office.upstream = config["http"]["public_url"], upstream
                yield office


async def test_monitoring_is_not_passed_on(office):
    assert (await office.http.get(f"{office.upstream}/metrics")).status == 200
    for host in ("bot.example.com", office.upstream.removeprefix("http://")):
        response = await office.http.get(f"{office.url}/metrics", headers={"Host": host})
        assert response.status == 403
    assert (await office.http.get(f"{office.url}/healthz")).status == 404


async def test_a_large_webhook_arrives(office):
    body = io.BytesIO(b'{"log": "%s"}' % (b"x" * 2_000_000))
    headers = {"Authorization": f"Bearer {SECRET}"}
    assert (await office.http.post(f"{office.url}/hooks/build", data=body, headers=headers)).ok
    await office.lab.settle()
    assert office.lab.chat.messages[-1].text == "Got 2000000."


async def test_files_go_both_ways(office):
    question, ben = await office.ask("ana", "/publish"), await office.visitor("ben")
    page = await ben.get(f"/console/runs/{question.run}")
    assert (await ben.get(page.find(r'<a download href="([^"]+)"')[0])).source == LOG
    form = aiohttp.FormData({"csrf": ben.csrf})
    form.add_field("files", io.BytesIO(bytes(limits.FILE_SIZE)), filename="dump.bin")
    path = f"{office.url}/console/questions/{question.id}/files"
    sent = await office.http.post(path, data=form, cookies=ben.cookies, allow_redirects=False)
    assert sent.status == 303


async def test_the_console_follows_changes(office):
    ben = await office.visitor("ben")
    version = (await ben.get("/console", headers={VERSION: "none"})).headers[VERSION]
    waiting = asyncio.create_task(ben.get("/console", headers={VERSION: version}))
    assert not (await asyncio.wait([waiting], timeout=0.1))[0]
    await office.ask("ana", "/publish")
    assert "Publish?" in (await waiting).text


async def test_no_token_reaches_a_log_when_the_server_is_down(tmp_path, office):
    with socket.socket() as unheard, socket.create_server(("127.0.0.1", 0)) as free:
        unheard.bind(("127.0.0.1", 0))
        port, folder = free.getsockname()[1], tmp_path / "down"
        free.close()
        folder.mkdir()
        async with nginx(folder, port, f"http://127.0.0.1:{unheard.getsockname()[1]}") as http:
            response = await http.get(f"https://127.0.0.1:{port}/console/sign-in?token={SECRET}")
    assert response.status == 502
    assert not [name for name in ("errors", "access") if SECRET in (folder / name).read_text()]
