"""Finding runs, seeing why they stand where they do, and moving them on."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

import robotlab_oncall
from robotlab import Bot, Context, Network
from tests.oncall.desk import table
from tests.web.console.office import open_office


def workshop(outcomes):
    """Each attempt at "push" raises the next of `outcomes`, until they run out."""
    bot = Bot("workshop")

    def push(ctx=None):
        if outcomes:
            raise outcomes.pop(0)

    @bot.command(allow="group:release")
    async def ship(ctx: Context, what: str = "") -> None:
        await ctx.once("push", push)

    @bot.command()
    async def insist(ctx: Context) -> None:
        await ctx.retrying("1h").once("push", push)

    @bot.command()
    async def nap(ctx: Context) -> None:
        await ctx.sleep("2h")

    return bot.add_network(Network("flaky").task("push", push, retries=2, retry_delay=60))


async def started(office, by, line):
    await office.lab.command(by, line)
    return (await office.lab.platform.runs())[0].id


async def status_of(office, run_id):
    return next(run.status for run in await office.lab.platform.runs() if run.id == run_id)


async def test_runs_are_found_by_words_command_person_and_status():
    async with open_office(workshop([OSError("disk full")])) as office:
        failed = await started(office, "ana", "/ship Checkout")
        cafe = await started(office, "ben", "/ship CAFÉ 100%")
        nap = await started(office, "ben", "/nap")
        root, ana = await office.visitor("root"), await office.visitor("ana")
        for query, found in {
            "q=checkout": [failed],
            "q=café+ship": [cafe],
            "q=%25": [cafe],
            "q=_": [],
            "q=DISK+full": [failed],
            f"q={nap[:8]}": [nap],
            "command=ship": [cafe, failed],
            "by=@Ben": [nap, cafe],
            "by=ben&status=waiting": [nap],
            "by=nobody%00": [],
        }.items():
            page = await root.get(f"/console/runs?{query}")
            assert (page.status, page.find(r'<tr id="(\w+)"')) == (200, found), query
        assert (await ana.get("/console/runs?q=ship")).find(r'<tr id="(\w+)"') == [failed]


async def test_the_filter_offers_each_command_once():
    async with open_office() as office:
        page = await (await office.visitor("ana")).get("/console/runs")
        assert page.find(r"<option[^>]*>(deploy[^<]*)") == ["deploy"]


async def test_a_wait_says_for_what_and_until_when_in_the_readers_zone():
    async with open_office(workshop([])) as office:
        nap, ben = await started(office, "ben", "/nap"), await office.visitor("ben")
        ends = datetime.fromtimestamp(office.lab.clock.now() + 7200, ZoneInfo("Europe/Berlin"))
        for path in ("/console/runs", f"/console/runs/{nap}"):
            assert (
                f"waits for a pause to end, until {ends:%a %d %b %H:%M}"
                in (await ben.get(path)).text
            )
        told = await office.lab.command("ben", f"/robotlab status {nap}")
        assert f"waits for a pause to end, until {ends:%a %d %b %Y %H:%M}" in told.reply


@pytest.mark.parametrize(("line", "pause"), [("/flaky", "70s"), ("/insist", "1.5s")])
async def test_a_step_that_waits_to_try_again_shows_its_error_and_attempt(line, pause):
    async with open_office(workshop([OSError("one"), OSError("two")])) as office:
        run, ana = await started(office, "ana", line), await office.visitor("ana")
        await office.lab.advance(pause)
        await office.stop()
        await office.start()
        listed = (await ana.get("/console/runs")).text
        assert "retrying" in listed and "push failed at attempt 2: OSError: two" in listed
        page = (await ana.get(f"/console/runs/{run}")).text
        assert "push failed at attempt 2, and waits for attempt 3, at" in page


async def test_a_rejection_is_plain_to_the_requester(office):
    question, ana = await office.ask("ana", "/deploy checkout"), await office.visitor("ana")
    await office.lab.platform.answer(question.id, "reject not today", by="ben")
    await office.lab.settle()
    for path in ("/console/runs", f"/console/runs/{question.run}"):
        page = await ana.get(path)
        assert page.find(r'class="badge (\w+)">(?:done|rejected)') == ["bad"]
        assert '"Deploy checkout?" Rejected by ben: not today' in page.text


async def test_its_requester_retries_a_failed_run_once_for_a_double_click():
    async with open_office(workshop([OSError("one"), OSError("two")])) as office:
        run, ana = await started(office, "ana", "/ship"), await office.visitor("ana")
        page = await ana.get(path := f"/console/runs/{run}")
        assert "ship failed at attempt 1. OSError: one" in page.text
        for _ in "12":
            assert (await ana.post(path, action="retry", once=page.once)).status == 303
        assert "ship failed at attempt 2. OSError: two" in (await ana.get(path)).text

        assert (
            "Only ana or an admin"
            in (await office.lab.command("ben", f"/robotlab retry {run}")).reply
        )
        assert (await (await office.visitor("ben")).post(path, action="retry")).status == 404
        assert "Retrying" in (await office.lab.command("ana", f"/robotlab retry {run}")).reply
        assert await status_of(office, run) == "done"


async def test_a_requester_who_is_no_longer_allowed_the_command_cannot_retry_it():
    narrower = Bot("workshop")

    @narrower.command(allow="ben")
    async def ship(ctx: Context, what: str = "") -> None: ...

    async with open_office(workshop([OSError("one")])) as office:
        run = await started(office, "ana", "/ship")
        await office.lab.restart(narrower)
        assert "only for ben" in (await office.lab.command("ana", f"/robotlab retry {run}")).reply


async def test_only_its_requester_or_an_admin_is_offered_to_cancel_and_can(office):
    question = await office.ask("ana", "/deploy checkout")
    ana, ben, path = (
        await office.visitor("ana"),
        await office.visitor("ben"),
        f"/console/runs/{question.run}",
    )
    assert "Cancel the run" not in (await ben.get(path)).text
    refused = await ben.post(path, action="cancel")
    assert refused.status == 422 and "Only ana or an admin can cancel" in refused.text
    assert "Cancel the run" in (await ana.get(path)).text
    await ana.post(path, action="cancel")
    assert await status_of(office, question.run) == "cancelled"


async def test_an_admin_releases_a_held_run_with_one_of_its_choices():
    def version(argument):
        bot = Bot("workshop")

        @bot.command()
        async def tag(ctx: Context) -> None:
            await ctx.once("tag", str, argument)
            await ctx.sleep("1h")

        return bot

    async with open_office(version("a")) as office:
        run = await started(office, "ana", "/tag")
        await office.stop()
        await office.lab.start(version("b"))
        await office.serve()
        await office.lab.advance("2h")
        ana, root, path = (
            await office.visitor("ana"),
            await office.visitor("root"),
            f"/console/runs/{run}",
        )
        actions = r'name="action" value="([^"]+)"'
        assert (await ana.get(path)).find(actions) == ["cancel"]
        assert (await root.get(path)).find(actions) == ["release reuse", "release afresh", "cancel"]
        assert (await ana.post(path, action="release reuse")).status == 422
        await root.post(path, action="release reuse")
        assert await status_of(office, run) == "done"


async def test_incidents_are_listed_apart_until_someone_looks_for_them():
    config = {"oncall": table(), "rooms": {"ops": "local:ops", "fallback": "local:fallback"}}
    async with open_office(robotlab_oncall.bot, config=config) as office:
        incident = (await office.ask("dee", "/page checkout Tangerine")).run
        root = await office.visitor("root")
        page = await root.get("/console/runs")
        assert incident not in page.source
        apart = page.find(r'href="([^"]+)">oncall:incident<')[0]
        for path in (apart, "/console/runs?q=tangerine"):
            assert incident in (await root.get(path)).source
