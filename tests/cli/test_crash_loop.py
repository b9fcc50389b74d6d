"""Real processes, which a bot kills."""

import asyncio
import os
import signal
from contextlib import suppress

import pytest

from robotlab import Bot
from robotlab.testing import Lab
from tests import postgres

BOT = """
import asyncio, os, signal
from robotlab import Bot

bot = Bot("reports")

@bot.command(idempotent=True)
async def report(ctx):
    if not os.path.exists("mended"):
        await asyncio.sleep(0.3)
        os.kill(os.getpid(), signal.SIGKILL)

@bot.command(idempotent=True)
async def neighbour(ctx):
    while not os.path.exists("mended"):
        await asyncio.sleep(0.02)
"""


async def leave_both_unfinished(url):
    async def hang(ctx):
        await asyncio.Event().wait()

    bot = Bot("reports")
    for name in ("report", "neighbour"):
        bot.command(name, idempotent=True)(hang)
    async with Lab(bot, config={"database": url}) as lab:
        return [(await lab.platform.start(name)).id for name in ("neighbour", "report")]


@pytest.mark.parametrize(
    "database", ["sqlite", "postgresql"] if os.getenv("CI") == "true" else ["sqlite"]
)
async def test_the_server_comes_up_with_only_the_culprit_held(project, database):
    file = f"sqlite:///{project.folder}/robotlab.db"
    url = file if database == "sqlite" else postgres.shared().new_database_with_tables()
    (project.folder / "reports.py").write_text(BOT)
    project.configure('[server]\ntakeover = "3s"', bots=["reports.py"])
    project.config.write_text(f'database = "{url}"\n{project.config.read_text()}')
    neighbour, report = await leave_both_unfinished(url)

    for deaths in range(7):  # noqa: B007
        server = await project.start("serve")
        with suppress(AssertionError):
            await server.wait_for(rf"Run {report} \(/report\) is held: the server has died")
            break
        assert await server.end() == -signal.SIGKILL
    assert deaths in (3, 4)  # four if the neighbour had the first turn
    (project.folder / "mended").touch()
    await server.wait_for(f"{neighbour}.* ended as done")
    assert (await project.call("release", report)).status == 0
    await server.wait_for(f"{report}.* ended as done")
