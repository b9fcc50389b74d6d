import gc

import pytest

from robotlab import Bot
from robotlab.lifecycle import YOUNG_OBJECTS
from robotlab.store.records import JournalEntry
from robotlab.testing import Lab


@pytest.mark.parametrize(("own", "while_open"), [(700, YOUNG_OBJECTS), (0, 0), (90_000, 90_000)])
async def test_a_platform_only_raises_the_threshold_and_puts_it_back(own, while_open):
    before = gc.get_threshold()
    gc.set_threshold(own)
    try:
        async with Lab():
            assert gc.get_threshold()[0] == while_open
        assert gc.get_threshold()[0] == own
    finally:
        gc.set_threshold(*before)


async def test_a_run_leaves_the_collector_none_of_its_journal():
    bot = Bot("b")

    @bot.command("ship")
    async def ship(ctx):
        return bool(await ctx.approve("Ship?", to="ben"))

    async with Lab(bot, people=["ana", "ben"]) as lab:
        gc.collect()
        gc.set_debug(gc.DEBUG_SAVEALL)
        try:
            thread = await lab.command("ana", "/ship")
            await thread.click("ben", "Approve")
            gc.collect()
            left = [one for one in gc.garbage if isinstance(one, JournalEntry)]
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
        assert thread.messages[-1].text == "True"
    assert left == []
