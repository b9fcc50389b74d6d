"""The bots and the configuration of the stored samples, and how a sample is made.

Change nothing here that a parked run would notice, and never make an existing sample again.
When the stored format changes, add one: python -m tests.migrations.sample NAME
"""

import asyncio
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import robotlab_deploy
import robotlab_oncall
from robotlab import Approval, Bot, Network, Robot, tool
from robotlab.robots import Gate
from robotlab.testing import Lab, ScriptedModel

FOLDER = Path(__file__).with_name("samples")
CONFIG = {
    "rooms": {"ops": "local:ops"},
    "oncall": {
        "room": "ops",
        "policies": {"default": {"steps": [{"to": "ben", "wait": "5m"}, {"to": "chi"}]}},
        "services": {"checkout": {"policy": "default", "key": "0123456789abcdef" * 2}},
    },
    "deploy": {
        "allow": "ana",
        "services": {"web": {"resolve": ["echo", "c0ffee" * 6 + "1234"], "ship": ["true"]}},
        "environments": {"prod": {"approvers": "ben"}},
    },
}


def sample_lab(effects, database, *replies):
    bot = Bot("sample")

    @bot.command()
    async def ship(ctx, name: str):
        build = await ctx.once("build", lambda: effects.append("built") or {"name": name})
        decision = await ctx.approve(f"Ship {name}?", to=["ben", "chi"], quorum=2)
        return f"{build['name']} was {decision.status} by {' and '.join(decision.by)}."

    @bot.command()
    async def pair(ctx):
        asking = (ctx.ask_int(f"How many {what}?", to="ben") for what in ("hosts", "disks"))
        return f"Counted {await asyncio.gather(*asking)}."

    @bot.command()
    async def lease(ctx):
        await ctx.claim("lease")
        await ctx.sleep("1h")
        return f"Signalled {await ctx.wait_for_signal()}."

    @tool(approval=Gate("ben"))
    def drop(slot: str) -> str:
        effects.append(f"dropped {slot}")
        return "It is gone."

    def draft(ctx):
        effects.append("drafted")
        ctx.memory.set("version", "2.1")
        return "Notes"

    async def publish(ctx):
        return f"Published {ctx.message} for {await ctx.memory.get('version')}."

    release = (
        Network("release")
        .task("draft", draft)
        .task("gate", Approval("Publish?", to="ben"), depends_on=["draft"])
        .task("publish", publish, depends_on=["gate"])
    )
    bot.add_network(release, command="release")
    fix = Network("fix").task("fix", Robot("sre", local_tools=[drop]), tools="inherit")
    bot.add_network(fix, command="fix")
    config = CONFIG | {"database": database}
    bots = (bot, robotlab_oncall.bot, robotlab_deploy.bot)
    return Lab(*bots, config=config, model=ScriptedModel(*replies))


async def make(name, folder):
    draft = Path(folder, "draft.db")
    async with sample_lab([], f"sqlite:///{draft}", ScriptedModel.call("drop", slot="old")) as lab:
        await (await lab.command("ana", "/ship naïve-\0-api")).click("ben", "Approve")
        for line in ("/pair", "/lease", "/release it", "/fix it", "/page checkout Down"):
            await lab.command("ana", line)
        await lab.command("ana", "/deploy web prod")
        await lab.platform.broadcast("Freeze.", to=["ben", "chi"], ack=True)
        await lab.settle()
        await answer(lab, "disks", "4")
        await answer(lab, "Freeze.", "ack", by="chi")
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA page_size = 1024")
        connection.execute("VACUUM INTO ?", [str(FOLDER / f"{name}.db")])


async def answer(lab, words, text, by="ben"):
    [question] = [q for q in await lab.platform.questions() if words in q.text + q.detail]
    await lab.platform.answer(question.id, text, by=by)
    await lab.settle()
    return question.id


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(make(sys.argv[1], scratch))
