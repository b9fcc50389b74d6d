"""One scenario, cut off after each of its commits in turn."""

import asyncio
import itertools

from robotlab import Bot
from robotlab.connector import CommandEvent, Place, Sender
from robotlab.testing import Lab


def deploy_bot(effects):
    bot = Bot("test")

    @bot.command(idempotent=True)
    async def deploy(ctx):
        await ctx.claim("prod")
        await ctx.once("build", effects.append, "build", idempotent=True)
        await ctx.say("Built")
        decision = await ctx.approve("Ship?", to=["ben", "chi"], quorum=2, timeout="1h")
        if decision:
            await ctx.once("ship", effects.append, "ship")
            await ctx.sleep("10m")
        return decision.status

    return bot


class Fuse:
    """Lets some commits through. The last is stored, but nobody hears of it; nor of any later."""

    def __init__(self, store, commits):
        self.blown = asyncio.Event()
        self._left, self._transact = commits, store.transact
        store.transact = self

    async def __call__(self, work):
        self._left -= 1
        left = self._left
        result = await self._transact(work) if left >= 0 else None
        if left <= 0:
            self.blown.set()
            await asyncio.Event().wait()
        return result


async def crash_during_the_scenario(commits):
    """Gives whether it crashed. A command is delivered again, as a service would."""
    effects = []
    async with Lab(bot := deploy_bot(effects)) as lab:
        fuse, room, crashed = Fuse(bot.ledger.store, commits), lab.room("general"), False
        command = CommandEvent(
            id="1st", sender=Sender("ana"), place=Place("general"), name="deploy"
        )
        for action, after_restart in [
            (lambda: lab.deliver(command), lambda: lab.deliver(command)),
            (lambda: room.say("ben", "approve"), lab.settle),
            (lambda: room.say("chi", "approve"), lab.settle),
            (lambda: lab.advance("10m"), lab.settle),
        ]:
            doing, blown = asyncio.create_task(action()), asyncio.create_task(fuse.blown.wait())
            await asyncio.wait(
                [doing] if crashed else [doing, blown], return_when="FIRST_COMPLETED"
            )
            blown.cancel()
            if not doing.done():
                crashed = True
                doing.cancel()
                await lab.restart()
                await after_restart()
        [run] = await lab.platform.runs()
        result = await lab.platform.wait(run.id, timeout=10)

    said = [message.text for message in room.messages if message.sender is None]
    assert said[1:3] == ["Built", "Ship?"], commits
    assert len(said) == 4, (commits, said)
    assert room.questions[0].card.status == "Approved by ben and chi.", commits
    if result.statuses == {"deploy": "interrupted"}:
        assert "once ship was running" in said[-1]
        assert effects.count("ship") <= 1
    else:
        assert (said[-1], effects.count("ship")) == ("approved", 1), commits
    return crashed


async def test_a_crash_after_any_commit_loses_nothing_and_doubles_nothing():
    for commits in itertools.count(1):
        if not await crash_during_the_scenario(commits):
            break
    assert commits > 15
