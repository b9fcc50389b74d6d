"""What the manual's samples define is put to use. test_manual.py only runs them."""

import asyncio
import tomllib
from functools import partial

import aiohttp

import robotlab_deploy
import robotlab_discord
import robotlab_email
from robotlab import Bot, limits
from robotlab.testing import Lab, ScriptedModel
from robotlab.web.server import Server
from tests.deploy.service import Service
from tests.discord.standin import Discord
from tests.email.post import Post
from tests.manual import PAGES, Page


async def test_the_bots_in_the_manual_work(tmp_path, monkeypatch, capsys):
    manual = Page("docs/guides/bots.md")
    (tmp_path / "robotlab.toml").write_text(manual.blocks("toml")[0].code)
    monkeypatch.chdir(tmp_path)
    page = await manual.run()
    printed = capsys.readouterr().out
    assert (printed.count("This line runs twice"), printed.count("Rebooting db-2")) == (2, 1)

    async with Lab(page["bot"], page["cache"], groups={"sre": ["ana", "ben"]}) as lab:
        await (await lab.command("ana", "/failover-steps db")).click("ben", "Approve")
        assert capsys.readouterr().out == "Rebooting db-2\n"
        scaled = await lab.command("chi", "/scale “my app” 1,000 PROD —force")
        assert scaled.last == "my app: 1000 in prod, forced"
        assert "Only the cache's owners" in (await lab.command("chi", "/flush")).reply
        assert (await lab.command("ana", "/flush")).last == "Flushed."
        maintain = await lab.command("ana", "/maintain db1")
        await maintain.say("ana", "no")
        await lab.advance("2h")
        assert maintain.last == "Time is up."
        assert capsys.readouterr().out == "Maintenance on db1: True\nMaintenance on db1: False\n"


async def test_the_build_in_the_manual_hears_its_signal():
    manual = Page("docs/guides/extending-bots.md")
    bot = (await manual.run(*manual.blocks("python")[:2]))["bot"]
    async with Lab(bot, config={"doors": {"key": "sesame"}}) as lab:
        build = await lab.command("ana", "/build main")
        await lab.platform.signal("build:main", {"outcome": "passed"})
        await lab.settle()
        assert build.last == "The build passed."


async def test_the_bot_in_the_readme_works():
    bot = (await Page("README.md").run())["bot"]
    config = tomllib.loads(Page("README.md").blocks("toml")[0].code)
    async with Lab(bot, config=config, model=ScriptedModel("Faster.")) as lab:
        restart = await lab.command("ana", "/restart api")
        await restart.click("ben", "Approve")
        await lab.advance("10m")
        await restart.say("dee", "lgtm")
        release = await lab.command("ana", "/release ship 2.1")
        await release.click("chi", "Approve")
    assert (restart.last, release.last) == ("Restarted, approved by ben, dee", "Published: Faster.")


async def test_the_smallest_connector_carries_a_question_and_its_answer(capsys):
    board = (await Page("docs/guides/connectors.md").run())["BoardConnector"]()
    bot = Bot("b")

    @bot.command()
    async def poll(ctx):
        return await ctx.ask("Tea or coffee?", to="board:ben")

    async with (
        Lab(bot, connectors=[board]) as lab,
        Server(("127.0.0.1", 0), lab.platform.routes()) as server,
        aiohttp.ClientSession(server.url) as http,
    ):
        thread = await lab.command("ana", "/poll")
        assert "Tea or coffee?" in capsys.readouterr().out
        await http.post("/board", json={"id": "1", "from": "ben", "text": "tea"})
        await lab.settle()
        assert thread.last == "tea"


def test_each_block_that_needs_a_service_has_a_test_below():
    live = [page.name for page in PAGES for block in page.blocks("python") if block.note == "live"]
    assert live == ["docs/guides/discord.md", "docs/guides/email.md"]


async def test_the_discord_script_asks_and_prints(monkeypatch, capsys):
    page, ana, real = (
        Page("docs/guides/discord.md"),
        "80351110224678912",
        robotlab_discord.DiscordConnector,
    )
    async with Discord([ana]) as discord:
        settings = dict(discord.settings)
        monkeypatch.setenv("DISCORD_TOKEN", settings.pop("token"))
        monkeypatch.setattr(robotlab_discord, "DiscordConnector", partial(real, **settings))
        script = asyncio.create_task(page.run(*page.blocks("python")))
        await discord.reply(ana, await discord.wait_for("Which colour?"), "green")
        await script
    assert capsys.readouterr().out == "green\n"


async def test_the_email_script_asks_and_prints(monkeypatch, capsys):
    page, real = Page("docs/guides/email.md"), robotlab_email.EmailConnector
    async with Post() as post:

        def on_loopback(address, **written):
            real(address, **written)  # which checks the arguments, and connects to nothing
            return real(**post.settings)

        monkeypatch.setenv("MAIL_PASSWORD", "sample")
        monkeypatch.setattr(robotlab_email, "EmailConnector", on_loopback)
        script = asyncio.create_task(page.run(*page.blocks("python")))
        ana = post.mailbox("ana@example.com")
        await ana.reply(await ana.wait_for("Which region?"), "eu-west")
        await script
    assert capsys.readouterr().out == "eu-west\n"


async def test_the_deploy_settings_in_the_manual_deploy(tmp_path):
    checkout = Service(tmp_path)
    checkout.git("remote", "add", "origin", ".")
    (tmp_path / "ship.sh").write_text('#!/bin/sh\necho "shipped $2 to $1"\n')
    (tmp_path / "ship.sh").chmod(0o755)
    config = tomllib.loads(Page("docs/guides/deploy.md").blocks("toml")[0].code)
    config["deploy"]["services"]["checkout"]["folder"] = str(tmp_path)
    async with Lab(robotlab_deploy.bot, config=config) as lab:
        thread = await lab.command("ana", "/deploy checkout prod")
        await thread.click("ben", "Approve")
        await lab.advance("15m")
        await thread.click("dee", "Approve")
    assert thread.last.endswith(f"shipped {checkout.first_commit} to prod")


def test_the_manual_states_each_limit():
    page = Page("docs/reference/limits.md").text
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert stated
    assert [name for name, value in stated.items() if f"| {value:,} " not in page] == []
