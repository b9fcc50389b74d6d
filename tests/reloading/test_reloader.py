"""A platform that is running, and its files edited under it."""

import asyncio
import gc
import os
import sys
import time
import weakref
from contextlib import asynccontextmanager
from textwrap import dedent

import aiohttp
import pytest

from robotlab import Bot, ConfigError, Platform, StoreError
from robotlab.cli.reloading import Follower
from robotlab.config.loader import parse_config
from robotlab.members.hooks import global_hooks
from robotlab.reloading import modules, reloader
from robotlab.services import sign_in
from robotlab.testing import FakeClock
from robotlab.testing.chat import MemoryChat
from robotlab.web.site import Site
from tests.services.directory.workspace import Workspace, lab_on, members

CONFIG = """
bots = ["greeter.py"]
[http]
listen = "127.0.0.1:0"
[people]
ana = {}
[greeter]
word = "Hello"
"""
BOT = """
import asyncio
from aiohttp import web
from pydantic import BaseModel
from robotlab import Bot
from phrasing import marks

class Settings(BaseModel):
    word: str

bot = Bot("greeter", settings=Settings)
entered, gate, calls = asyncio.Event(), asyncio.Event(), []

@bot.command()
async def greet(ctx):
    return bot.settings.word + marks.MARK

@bot.command()
async def slow(ctx):
    entered.set()
    await gate.wait()
    return bot.settings.word + marks.MARK

@bot.command()
async def ship(ctx):
    await ctx.once("build", str, "v1")
    await ctx.ask("Ship?", to="ana")
    return "shipped"
"""


class Folder:
    def __init__(self, path):
        self.path = path
        (path / "phrasing").mkdir()
        self.write("phrasing/marks.py", 'MARK = "!"')
        self.write("robotlab.toml", CONFIG)
        self.write("greeter.py", BOT)

    def write(self, name, text):
        (self.path / name).write_text(dedent(text))

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def add(self, name, text):
        self.write(name, (self.path / name).read_text() + dedent(text))

    @asynccontextmanager
    async def running(self, bots=None):
        self.clock = FakeClock()
        options = {"connectors": [MemoryChat(self.clock)], "clock": self.clock, "grace": 0}
        platform = Platform.from_config(self.path / "robotlab.toml", bots=bots, **options)
        try:
            async with platform:
                yield platform
        finally:
            for name in modules.own_modules(platform.config):
                del sys.modules[name]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return Folder(tmp_path)


async def result(platform, command, by="ana"):
    return str(await platform.wait((await platform.start(command, by=by)).id, 10))


async def test_new_runs_get_the_new_code_and_running_code_finishes_as_it_was(folder):
    async with folder.running() as platform:
        old = sys.modules["greeter"]
        running = await platform.start("slow", by="ana")
        await old.entered.wait()
        saved = (folder.path / "phrasing/marks.py").stat()
        folder.edit("phrasing/marks.py", "!", "?")  # The same size, within the same second.
        os.utime(folder.path / "phrasing/marks.py", ns=(saved.st_atime_ns, saved.st_mtime_ns))
        folder.edit("robotlab.toml", "Hello", "Hi")
        folder.edit("robotlab.toml", "ana = {}", "ana = {}\nben = {}")

        assert (await platform.reload()).changes == [
            "people.ben was added.",
            "greeter.word has changed.",
            "phrasing/marks.py has changed.",
        ]
        assert await result(platform, "greet", by="ben") == "Hi?"
        old.gate.set()
        assert str(await platform.wait(running.id, 10)) == "Hello!"
        assert str(await platform.reload()) == "Reloaded. Nothing has changed."


async def test_a_bot_that_is_not_imported_again_has_both_settings_at_once(folder):
    async with folder.running():
        module = sys.modules["greeter"]
    async with folder.running([module.bot]) as platform:
        running = await platform.start("slow", by="ana")
        await module.entered.wait()
        folder.edit("robotlab.toml", "Hello", "Hi")
        await platform.reload()
        assert (module.bot.settings.word, await result(platform, "greet")) == ("Hi", "Hi!")
        module.gate.set()
        assert str(await platform.wait(running.id, 10)) == "Hello!"


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("robotlab.toml", "[people]", "[people", "not valid TOML"),
        ("robotlab.toml", "word =", "wrod =", "wrod"),
        ("greeter.py", "def greet(ctx):", "def greet(ctx)", r"greeter.py, line \d+: SyntaxError"),
        ("greeter.py", "import asyncio", "raise SystemExit", "does not import"),
        ("greeter.py", "command()", 'command(allow="zed")', "zed"),
        ("greeter.py", "calls = ", "calls = bot.on_load(lambda: 1 / 0) and ", "ZeroDivisionError"),
    ],
)
async def test_a_mistake_leaves_everything_as_it_was(folder, name, old, new, why):
    folder.write(".env", "GREETING=Hello")
    folder.edit("robotlab.toml", '"Hello"', '"${GREETING}"')
    async with folder.running() as platform:
        before = modules.own_modules(platform.config)
        folder.write(".env", "GREETING=Hi")
        folder.edit("phrasing/marks.py", "!", "?")
        folder.edit(name, old, new)
        with pytest.raises(ConfigError, match=f"(?s)Not reloaded.*{why}"):
            await platform.reload()
        assert await result(platform, "greet") == "Hello!"
        assert (modules.own_modules(platform.config), os.environ["GREETING"]) == (before, "Hello")

        folder.edit(name, new, old)
        assert "$GREETING has changed." in (await platform.reload()).changes
        assert await result(platform, "greet") == "Hi?"


async def test_a_reload_waits_for_a_database_that_is_down(folder, monkeypatch):
    async with folder.running() as platform:
        await platform.idle()
        store, outage = platform.database.store, [StoreError("The database is down.")] * 2
        read = store.read

        async def read_after_the_outage(*arguments):
            if outage:
                raise outage.pop()
            return await read(*arguments)

        monkeypatch.setattr(store, "read", read_after_the_outage)
        folder.edit("robotlab.toml", "Hello", "Hi")
        await platform.reload()
        assert await result(platform, "greet") == "Hi!"
    with pytest.raises(ConfigError, match="Only a running platform"):
        await platform.reload()


async def test_an_import_that_hangs_holds_up_no_run(folder, monkeypatch):
    monkeypatch.setattr(reloader, "LOAD_TIMEOUT", 0.2)
    async with folder.running() as platform:
        folder.add("greeter.py", "import threading; threading.Event().wait(30)")
        reloading = asyncio.create_task(platform.reload())
        assert await result(platform, "greet") == "Hello!"
        with pytest.raises(ConfigError, match="did not load"):
            await reloading


async def test_what_needs_a_restart_is_named_each_time_and_the_rest_applies(folder):
    async with folder.running() as platform:
        folder.edit("robotlab.toml", "1:0", "1:9")
        folder.edit("robotlab.toml", "Hello", "Hi")
        for _ in range(2):
            assert "Not in force until a restart: [http]." in str(await platform.reload())
        assert (platform.config.http.listen[1], await result(platform, "greet")) == (0, "Hi!")


async def test_a_stranded_run_is_named_and_a_held_one_goes_on_when_its_code_is_back(folder):
    async with folder.running() as platform:
        run = await platform.start("ship", by="ana")
        [question] = await platform.questions(run=run.id)
        folder.edit("greeter.py", "def ship", "def sail")
        outcome = await platform.reload()
        assert "The command /ship was removed." in outcome.changes
        assert "cannot finish" in outcome.notes[0]
        await platform.answer(question.id, "yes", by="ana")
        await platform.idle()
        assert [one.status for one in await platform.runs()] == ["held"]

        folder.edit("greeter.py", "def sail", "def ship")
        await platform.reload()
        assert str(await platform.wait(run.id, 10)) == "shipped"


async def test_a_new_bots_timers_start_and_a_removed_schedule_stops(folder):
    async with folder.running() as platform:
        folder.add(
            "greeter.py",
            """
            clock = Bot("clock")
            @clock.schedule("@hourly")
            async def chime(ctx): ...
            @clock.repeat
            async def tick():
                calls.append("tick")
            """,
        )
        await platform.reload()
        await platform.idle()
        await folder.clock.advance("1h", platform.idle)
        assert (sys.modules["greeter"].calls, len(await platform.runs())) == (["tick"], 1)
        folder.write("greeter.py", BOT)
        await platform.reload()
        await folder.clock.advance("2h", platform.idle)
        assert len(await platform.runs()) == 1


async def test_a_newly_synced_group_may_be_named_at_once_but_a_misspelt_name_is_a_mistake():
    bot, named = Bot("naming"), []
    bot.on_load(lambda: bot.check_audience(named))
    async with lab_on(Workspace(sre="ana", ops="ben"), bot) as lab:
        named += ["group:ops", "ben"]
        wanted = {"directory": {"corp": {"groups": ["sre", "ops"], "approvers": ["sre"]}}}
        await lab.platform.reload(parse_config(wanted, lab.folder))
        await lab.settle()
        assert (members(lab, "group:sre"), members(lab, "group:ops")) == (["ana"], ["ben"])

        named += ["ana", "group:sre"]
        await lab.platform.reload(parse_config(wanted, lab.folder))
        named.append("anna")
        with pytest.raises(ConfigError, match="no person or group is 'anna'"):
            await lab.platform.reload(parse_config(wanted, lab.folder))


async def test_replaced_code_is_let_go(folder):
    async with folder.running() as platform:
        old = weakref.ref(platform.bots[0])
        await result(platform, "greet")
        await platform.reload()
        await platform.idle()
        gc.collect()
        assert old() is None


async def test_a_global_hook_is_not_added_twice(folder):
    folder.add("greeter.py", "from robotlab import Hook, global_hooks\n")
    folder.add(
        "greeter.py",
        "class Mine(Hook):\n def before_task(self, event): ...\nglobal_hooks.on(Mine)\n",
    )
    before = list(global_hooks)
    try:
        async with folder.running() as platform:
            await platform.reload()
            assert [type(one) for one in global_hooks][len(before) :] == [
                sys.modules["greeter"].Mine
            ]
    finally:
        global_hooks.keep(lambda hook: hook in before)


async def test_routes_and_tokens_are_replaced(folder):
    old, new = "old-" * 5, "new-" * 5
    folder.add("robotlab.toml", f'[api.tokens.ci]\ntoken = "{old}"\nacts_as = "ana"\n')
    async with (
        folder.running() as platform,
        Site(platform).listening() as url,
        aiohttp.ClientSession(url) as http,
    ):

        async def status(path, token=""):
            headers = {"Authorization": f"Bearer {token}"}
            async with http.post(path, json={"command": "greet"}, headers=headers) as response:
                return response.status

        assert (await status("/port"), await status("/api/runs", new)) == (404, 401)
        folder.edit("robotlab.toml", old, new)
        folder.add(
            "greeter.py",
            """
            @bot.route("POST", "/port")
            async def port(request):
                return web.Response(status=201)
            """,
        )
        assert new not in str(await platform.reload())
        assert (await status("/port"), await status("/api/runs", old)) == (201, 401)
        assert await status("/api/runs", new) < 300

        folder.edit("robotlab.toml", 'acts_as = "ana"', 'acts_as = "zed"')
        with pytest.raises(ConfigError, match="acts_as"):
            await platform.reload()
        assert await status("/api/runs", new) < 300


@pytest.mark.parametrize("holder", ["db = {}", "class Notes: ...\nnotes = Notes()\nnotes.db = {}"])
async def test_a_connection_that_no_command_could_use_is_refused(folder, holder):
    async with folder.running() as platform:
        folder.add("greeter.py", "import sqlite3\n" + holder.format('sqlite3.connect(":memory:")'))
        with pytest.raises(ConfigError, match=r"greeter\.(notes\.)?db is a sqlite3 connection"):
            await platform.reload()
        folder.edit("greeter.py", '":memory:"', '":memory:", check_same_thread=False')
        await platform.reload()
        module = sys.modules["greeter"]
        getattr(module, "notes", module).db.close()


async def test_a_failure_shows_no_secret_that_came_with_it(folder, caplog):
    async with folder.running() as platform:
        folder.write(".env", "NEW_TOKEN=swordfish-42")
        folder.add("greeter.py", "import os; bot.on_load(lambda: int(os.environ['NEW_TOKEN']))")
        with pytest.raises(ConfigError, match="ValueError") as refusal:
            await platform.reload()
        assert "ValueError" in caplog.text
        assert "swordfish" not in caplog.text + str(refusal.value)


async def test_a_file_that_is_saved_during_the_start_is_followed(folder):
    read_at, reports = time.time(), asyncio.Queue()
    async with folder.running() as platform:
        folder.edit("robotlab.toml", "Hello", "Hi")
        follower = Follower(platform, lambda _, text: reports.put_nowait(text), read_at)
        async with follower.following(files=True):
            assert "greeter.word has changed." in await asyncio.wait_for(reports.get(), 30)


async def test_webhooks_and_console_pages_are_replaced(folder):
    secret = "0123456789abcdef"
    async with (
        folder.running() as platform,
        Site(platform).listening() as url,
        aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as http,
    ):
        link = await platform.database.commit(lambda uow: sign_in.new_link(uow, "ana"))
        session = await platform.database.commit(
            lambda uow: sign_in.spend_link(uow, link.split("=")[1])
        )
        headers = {"Authorization": f"Bearer {secret}", "Cookie": f"robotlab={session}"}

        async def statuses():
            async with (
                http.post("/hooks/ci", json={}, headers=headers) as hook,
                http.get("/console/pages/builds", headers=headers) as page,
            ):
                return hook.status, page.status

        assert await statuses() == (404, 404)
        folder.add("robotlab.toml", f'[webhooks.ci]\nverify = "bearer"\nsecret = "{secret}"\n')
        folder.add(
            "greeter.py",
            """
            @bot.webhook("ci")
            async def built(ctx): ...
            @bot.page("builds", title="Builds", allow="ana")
            def builds(tx, visit):
                return []
            """,
        )
        assert secret not in str(await platform.reload())
        assert await statuses() == (202, 200)

        folder.write("robotlab.toml", CONFIG)
        folder.write("greeter.py", BOT)
        await platform.reload()
        assert await statuses() == (404, 404)
