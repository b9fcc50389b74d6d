"""A bot that asks in each way, and people who have phones."""

import re

from robotlab import Bot, Context
from robotlab.testing import Lab

bot = Bot("pager")


@bot.command("page")
async def page(ctx: Context, what: str = "Disk full", wait: str = "1h", repeat: int = 0):
    steps = [("ana", wait), ("ben", wait)]
    outcome = await ctx.page(what, steps=steps, repeat=repeat, choices=["Acknowledge", "Resolve"])
    await ctx.say(f"{what}: {outcome.status} {outcome.value} {outcome.by}")


@bot.command("restart")
async def restart(ctx: Context, priority: str = "urgent", quorum: int = 1):
    to = ["ana", "ben"][:quorum]
    decision = await ctx.approve("Restart db1?", to=to, quorum=quorum, priority=priority)
    await ctx.say(f"Decision: {decision.status}")


@bot.command("choose")
async def choose(ctx: Context):
    await ctx.page("Fail over?", steps=[("ana", None)], choices=["Approve", "Reject"])


@bot.command("rollout")
async def rollout(ctx: Context):
    await ctx.page("It is slow.", steps=[("ana", None)], choices=["Acknowledge", "Cancel", "Pause"])


@bot.command("count")
async def count(ctx: Context):
    await ctx.ask("How many?", to="ana", priority="urgent", validate=int)


def people(**ana):
    return {
        "ana": {"phone": "+4915100000001", **ana},
        "ben": {"phone": "+4915100000002"},
        "chi": {},
    }


def lab_with(config=None, **ana):
    return Lab(bot, people=people(**ana), config=config)


def rang(lab, person, since):
    return [(round(ring.at - since), ring.rung) for ring in lab.phone(person).rings]


def codes(ring):
    return re.findall(r"(\d+) to ", ring.text)
