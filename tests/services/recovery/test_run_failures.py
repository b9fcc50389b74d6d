import asyncio

from robotlab import Bot
from robotlab.testing import Lab

CONFIG = {"admins": ["chi"], "rooms": {"ops": "local:ops"}}


def sweep(ctx):
    return f"Swept for {ctx.params['due']}"


def failing(**options):
    bot = Bot("sample")

    @bot.schedule("*/20 * * * *", **options)
    async def sweep(ctx):
        raise OSError("disk gone")

    return bot


async def test_its_room_is_told_which_run_it_was():
    async with Lab(failing(room="ops"), config=CONFIG) as lab:
        await lab.advance("20m")
        [run], [notice] = await lab.platform.runs(), lab.chat.messages
        assert notice.text == (
            f"Run {run.id} (sample:sweep, due Mon 04 Jan 2027 09:20 UTC) stopped at sweep: "
            "OSError: disk gone"
        )
        mended = Bot("sample")
        mended.schedule("@daily", room="ops")(sweep)
        await lab.restart(mended)
        await lab.platform.retry(run.id)
        await lab.settle()
        assert lab.room("ops").last == "Swept for 2027-01-04T09:20:00+00:00"


async def test_with_no_room_the_admins_are_told_once_an_hour():
    async with Lab(failing(), config=CONFIG) as lab:
        await lab.advance("80m")
        assert len(await lab.platform.runs(status="failed")) == 4
        assert ["disk gone" in m.text for m in lab.direct("chi").messages] == [True, True]


async def test_those_named_are_told_as_well_as_the_room():
    async with Lab(failing(room="ops", tell="ben"), config=CONFIG) as lab:
        await lab.advance("20m")
        assert "disk gone" in lab.room("ops") and "disk gone" in lab.direct("ben")
        assert not lab.direct("chi").messages


async def test_a_crash_under_a_run_with_no_room_is_told_too():
    bot, entered = Bot("sample"), asyncio.Event()

    @bot.webhook("push")
    async def push(ctx):
        entered.set()
        await asyncio.Event().wait()

    async with Lab(bot, config=CONFIG) as lab:
        await lab.webhook("push", {}, settle=False)
        await entered.wait()
        await lab.restart()
        assert "(webhook:push) stopped at push" in lab.direct("chi")


async def test_a_run_that_another_started_is_reported_and_one_that_a_program_started_is_not():
    bot = Bot("sample")
    bot.command("broken")(lambda ctx: 1 / 0)

    @bot.webhook("push")
    async def push(ctx):
        await ctx.start("broken", by="ana")

    async with Lab(bot, config=CONFIG) as lab:
        await lab.platform.start("broken")
        await lab.settle()
        assert not lab.chat.messages
        await lab.webhook("push", {})
        assert "ZeroDivisionError" in lab.direct("chi")


async def test_with_no_thread_and_no_admins_the_requester_is_told():
    bot = Bot("sample")
    bot.command("broken")(lambda ctx: 1 / 0)

    @bot.webhook("push")
    async def push(ctx):
        await ctx.start("broken", by="ana")

    async with Lab(bot) as lab:
        await lab.webhook("push", {})
        assert "ZeroDivisionError" in lab.direct("ana")
