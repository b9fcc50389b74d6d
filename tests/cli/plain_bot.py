"""Commands that need no model. What they do to the world is a line in effects.log."""

import asyncio
import os
import sys
from pathlib import Path

from robotlab import Bot, Context

bot = Bot("plain")


def record(effect):
    with open("effects.log", "a") as log:
        print(effect, file=log)


@bot.command()
async def ship(ctx: Context, name: str, timeout: str = "1h"):
    """Ship something, if ben agrees."""
    await ctx.once("prepare", record, f"prepared {name}")
    decision = await ctx.approve(f"Ship {name}?", to="ben", timeout=timeout)
    if decision:
        await ctx.once("ship", record, f"shipped {name}")
    return f"{name} was {decision.status}."


@bot.command()
async def pair(ctx: Context, first: str, second: str):
    async def decide(name):
        decision = await ctx.approve(f"Ship {name}?", to="ben")
        await ctx.say(f"{name} was {decision.status}.")

    await asyncio.gather(decide(first), decide(second))


@bot.command()
async def name(ctx: Context, thing: str):
    return f"{thing} is called {await ctx.ask(f'What is {thing} called?')}."


@bot.command()
async def count(ctx: Context):
    return f"Counted to {await ctx.ask_int('How many?', to='anyone')}."


@bot.command()
async def migrate(ctx: Context):
    """Works until a file called "go" appears."""

    async def work():
        record("migration began")
        while not Path("go").exists():
            await asyncio.sleep(0.02)

    await ctx.once("backup", record, "backed up")
    await ctx.once("migrate", work)
    return "Migrated."


@bot.command()
async def loaded(ctx: Context):
    return f"litellm is loaded: {'litellm' in sys.modules}."


def faulty_check(user):
    raise KeyError(f"{os.environ.get('VAULT_TOKEN')} {Path('robotlab.toml').read_text()}")


@bot.command(check=faulty_check)
async def faulty(ctx: Context):
    """Fails while its event is being handled, with credentials in the error."""
