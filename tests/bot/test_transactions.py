from datetime import UTC, datetime

import aiohttp
import pytest

from robotlab import Bot, Context, UsageError
from robotlab.testing import Lab
from robotlab.web.server import Server
from tests.databases import on_both_databases
from tests.manual import Page

pytestmark = on_both_databases

ROOMS = {"rooms": {"ops": "local:ops"}}


async def test_the_manuals_bot_works():
    manual = Page("docs/guides/extending-bots.md")
    sample = await manual.run(manual.blocks("python")[0])
    async with (
        Lab(sample["bot"], config={"doors": {"key": "sesame"}}) as lab,
        Server(("127.0.0.1", 0), lab.platform.routes()) as server,
        aiohttp.ClientSession(server.url) as http,
    ):
        for key, status in [("wrong", 401), ("sesame", 202), ("sesame", 202)]:
            async with http.post("/doors/back", headers={"Authorization": f"Bearer {key}"}) as got:
                assert got.status == status
        await lab.advance("5m")
        assert "The back door is open." in lab.direct("ana")
        await lab.direct("chi").say("chi", "done")
        (run,) = await lab.platform.runs()
        assert str(await lab.platform.wait(run.id)) == "Closed, says chi"
        assert (await sample["list_opened"]())[0] == "opened/back"


async def test_records_are_a_bots_own_and_come_by_page():
    mine, theirs = Bot("mine"), Bot("theirs")
    async with Lab(mine, theirs):
        keys = ["a", "n/1", "n/2", "n/é", "n/😀", "o"]
        await mine.transaction(lambda tx: [tx.records.put(key, {"k": key}) for key in keys])
        await mine.transaction(lambda tx: tx.records.delete("n/2"))

        async def listed(bot, **options):
            return list(await bot.read(lambda tx: tx.records.list("n/", **options)))

        assert await listed(mine) == ["n/1", "n/é", "n/😀"]
        assert await listed(mine, after="n/1", limit=1) == ["n/é"]
        assert await listed(mine, after="n/😀", reverse=True) == ["n/é", "n/1"]
        assert await listed(theirs) == []


async def test_a_transaction_that_raises_stores_and_sends_nothing():
    bot = Bot("sample")

    def work(tx):
        tx.records.put("half", 1)
        tx.post("ops", "Half done.")
        tx.records.list()
        tx.start_or_signal("missing", "key", {}, title="")

    async with Lab(bot, config=ROOMS) as lab:
        with pytest.raises(UsageError, match="has no job 'missing'"):
            await bot.transaction(work)
        await lab.settle()
        assert (await bot.read(lambda tx: tx.records.list()), lab.chat.messages) == ({}, [])


async def test_a_transaction_in_a_run_is_not_repeated_by_a_replay():
    bot = Bot("sample")

    def count(tx):
        tx.records.put("count", tx.records.get("count", 0) + 1)
        return tx.records.get("count")

    @bot.command()
    async def twice(ctx: Context):
        first = await bot.transaction(count)
        await ctx.sleep("1m")
        return f"{first} {await bot.transaction(count)}"

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/twice")
        await lab.restart()
        await lab.advance("1m")
        assert thread.last == "1 2"


async def test_a_job_holds_its_key_and_an_unread_signal_starts_its_successor():
    bot = Bot("sample")

    @bot.job("note")
    async def note(ctx: Context):
        await ctx.sleep("1m")
        return ctx.params["word"]

    async with Lab(bot, config=ROOMS) as lab:
        runs = [
            await bot.transaction(
                lambda tx, w=w: tx.start_or_signal("note", "k", {"word": w}, title="T", room="ops")
            )
            for w in ("one", "two")
        ]
        assert runs == [await bot.read(lambda tx: tx.holder("k"))] * 2
        await lab.advance("2m")
        assert [message.text for message in lab.room("ops").messages] == ["T", "one", "two"]
        assert await bot.read(lambda tx: tx.holder("k")) is None


async def test_a_rehearsal_follows_presence_and_sends_nothing():
    bot, start = Bot("sample"), datetime(2027, 1, 4, 10, tzinfo=UTC)
    async with Lab(bot) as lab:
        await lab.command("ana", "/robotlab away")
        steps = [("ana", "5m"), ("ben", "10m")]
        pages = await bot.read(lambda tx: tx.rehearse(steps, repeat=1, at=start))
        assert [(page.at.minute, page.step, page.people) for page in pages] == [
            (0, 1, ["ana"]),
            (2, 2, ["ben"]),
            (12, 3, ["ana"]),
            (14, 4, ["ben"]),
            (24, None, []),
        ]
        assert lab.chat.messages == []


async def test_an_unread_signal_that_is_no_dict_goes_to_the_successor_or_is_reported():
    bot = Bot("sample")

    @bot.job("note")
    async def note(ctx: Context):
        await ctx.sleep("1m")
        return await ctx.wait_for_signal(timeout=0) if ctx.params["reads"] else "done"

    async with Lab(bot, config=ROOMS) as lab:
        await bot.transaction(
            lambda tx: tx.start_or_signal("note", "k", {"reads": False}, title="T", room="ops")
        )
        for data in ("red", {"reads": True}, "green"):
            await lab.platform.signal("k", data)
        await lab.settle()
        await lab.advance("1m")
        await lab.advance("1m")
        thread = lab.room("ops")
        assert "red" in thread
        assert "ended without reading 1 signal" in thread
