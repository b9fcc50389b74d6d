"""A bot that uses up a rate limit, and pages or asks meanwhile."""

from robotlab import Bot
from robotlab.scope import current_scope

bot = Bot("test")


@bot.command()
async def wake(ctx):
    await ctx.page("DB down", steps=[("ana", "1h")])


@bot.command()
async def gate(ctx):
    await ctx.approve("Ship?", to="ben")


@bot.command()
async def chatter(ctx, lines: int, then_page: bool = False):
    for number in range(lines):
        await ctx.say(f"Line {number}.")
    if then_page:
        await ctx.sleep(5)
        await wake(ctx)


@bot.command()
async def stream(ctx, edits: int):
    """Edits a reply as often as a conversation with a robot does."""
    scope = current_scope()
    reply = await scope.post("reply", "Writing", scope.run.room, unfinished=True)
    for number in range(edits):
        scope.stream(reply, f"Writing {number}", unfinished=True)
        await ctx.sleep(1.5)
    scope.stream(reply, "Written.", unfinished=False)


async def start(lab, command, **how):
    await lab.platform.start(command, **how)
    await lab.settle()
