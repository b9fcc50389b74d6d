"""A bot that pages and asks for approval, in a `Lab` whose people have one kind of phone."""

import asyncio

from robotlab import Bot
from robotlab.testing import Lab

PEOPLE = ("ana", "ben", "chi")
PUBLIC_URL = "https://bot.example.com"

bot = Bot("pager")


@bot.command()
async def wake(ctx, text: str):
    outcome = await ctx.page(
        text, steps=[(["ana", "ben"], "8h")], choices=["Acknowledge", "Resolve"]
    )
    return f"Result: {outcome.value} by {outcome.by[0]}"


@bot.command()
async def climb(ctx):
    await ctx.page("Disk full", steps=[("ana", "5m"), ("ben", "8h")])


@bot.command()
async def drop(ctx):
    decision = await ctx.approve("Drop the table?", to="ana", priority="urgent")
    return f"Result: {'approved' if decision else 'rejected'}"


def lab_with(phone, address, clock, public_url=PUBLIC_URL):
    return Lab(
        bot,
        people={name: {phone.name: address(name)} for name in PEOPLE},
        config={"http": {"public_url": public_url}} if public_url else {},
        connectors=[phone],
        clock=clock,
    )


def result(thread):
    return next((one.text for one in thread.messages if one.text.startswith("Result")), None)


async def until(lab, condition):
    """For what a connector does in a task of its own, which `settle` does not wait for."""
    async with asyncio.timeout(30):
        while not condition():
            await lab.advance("5s")
            await asyncio.sleep(0.005)
    await lab.settle()
