import pytest

from robotlab import Bot
from robotlab.connector import TryLater
from robotlab.testing import Lab
from tests.databases import on_both_databases

pytestmark = on_both_databases

bot = Bot("test")


@bot.command()
async def gate(ctx):
    return (await ctx.approve("Ship?", to=["ben", "chi"])).status


@pytest.fixture
async def lab():
    async with Lab(bot) as lab:
        lab.run = await lab.platform.start("gate", by="ana")
        await lab.settle()
        await lab.stop()
        yield lab


async def outcome(lab):
    return (await lab.platform.wait(lab.run.id, timeout=30)).value.reply


@pytest.mark.parametrize(("objector", "approver"), [("ben", "chi"), ("chi", "ben")])
async def test_a_rejection_typed_first_wins_whichever_thread_is_read_first(lab, objector, approver):
    await lab.direct(objector).say(objector, "no")
    await lab.direct(approver).say(approver, "yes")
    await lab.start()
    assert await outcome(lab) == "rejected"


async def test_a_click_just_after_the_start_does_not_overtake_it(lab):
    await lab.direct("chi").say("chi", "no")
    await lab.start(settle=False)
    assert "closed" in await lab.direct("ben").click("ben", "Approve")


async def test_an_answer_waits_30_s_for_a_thread_that_cannot_be_read(lab):
    history = lab.chat.history

    def limited(place, since):
        if place.channel == "@chi":
            raise TryLater("429", after=3600)
        return history(place, since)

    lab.chat.history = limited
    await lab.direct("ben").say("ben", "yes")
    await lab.start()
    await lab.advance("29s")
    assert len(await lab.platform.questions()) == 1
    await lab.advance("1s")
    assert await outcome(lab) == "approved"
