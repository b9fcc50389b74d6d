from datetime import UTC, date, datetime

import pytest
from pydantic import SecretStr

import robotlab_oncall
from robotlab import (
    Action,
    Badge,
    Bot,
    Chart,
    CommandForm,
    ConfigError,
    Context,
    Heading,
    Link,
    Refused,
    Span,
    Table,
    Timeline,
)
from robotlab.testing import Lab
from robotlab_oncall.console import incident, incident_list
from tests.oncall.desk import alert, serving
from tests.web.console.office import ONCALL, make_bot, open_office

MARKUP = "<img src=x onerror=alert(1)>"
SHELF = "/console/pages/shelf"


async def test_cells_are_data_and_links_lead_only_where_they_should():
    bot, runs = make_bot(), []

    @bot.page("things", title=MARKUP)
    def things(tx, visit):
        cells = [MARKUP, Badge(MARKUP, "bad"), Link(MARKUP, page="things", item='"&'), 0, None]
        cells += [Link("script", url="javascript:alert(1)"), Link("web", url="https://a.example")]
        cells += [Link("run", run=runs[0]), datetime(2040, 7, 2, 9, tzinfo=UTC), visit.item]
        return [Table(MARKUP, [MARKUP], [[cell] for cell in cells])]

    async with open_office(bot) as office:
        runs.append((await office.ask("ana", "/ask ben Why?")).run)
        path = "/console/pages/things?item=%22%26"
        for person, run_links in [("ben", [f"/console/runs/{runs[0]}"]), ("dee", [])]:
            page = await (await office.visitor(person)).get(path)
            assert "<img src=x" not in page.source and MARKUP in page.text
            links = page.find(r'<td[^>]*><a href="([^"]+)"')
            assert links == [path, "https://a.example", *run_links]
        assert '0 script web run 02 Jul 2040 09:00 "&' in page.text


async def test_a_page_is_for_its_audience_and_admins_and_can_change_nothing(caplog):
    bot = Bot("b")

    @bot.page("private", title="Tangerine", allow="group:release")
    def private(tx, visit):
        if visit.item == "write":
            tx.records.put("key", 1)
        if visit.item == "refuse":
            raise Refused("Not that one.")
        return []

    async with open_office(bot) as office:
        for person, status in [("dee", 404), ("root", 200), ("ana", 200)]:
            visitor = await office.visitor(person)
            page = await visitor.get("/console/pages/private")
            assert (page.status, "Tangerine" in page.text) == (status, status == 200)
        page = await visitor.get("/console/pages/private?item=refuse")
        assert page.status == 403 and "Not that one." in page.text
        assert (await visitor.get("/console/pages/private?item=write")).status == 500
        assert "can't write" in caplog.text


@pytest.mark.parametrize(
    ("second", "problem"), [({"name": "a"}, "is taken"), ({"name": "b", "allow": "zed"}, "'zed'")]
)
async def test_a_mistake_in_a_page_stops_the_start(second, problem):
    bot = Bot("b")
    bot.page("a", title="A")(lambda tx, visit: [])
    bot.page(title="B", **second)(lambda tx, visit: [])
    with pytest.raises(ConfigError, match=problem):
        async with open_office(bot):
            pass


def shelf():
    bot, taken = Bot("shelf"), []

    @bot.command(allow="group:release")
    async def take(ctx: Context, item: str, count: int = 1, pin: SecretStr | None = None):
        if count > 5:
            return Refused("There are only 5.")
        if item == "slow":
            await ctx.sleep("1h")
        taken.append((ctx.user, item, count))
        return f"Took {count} {item}."

    @bot.page("shelf", title="Shelf")
    def page(tx, visit):
        item = tx.records.get("item", "pears")
        form = CommandForm(Action("Take", "take", item=item), ["count", "pin"])
        return [Heading(item, actions=[form])]

    return bot, taken


async def send(visitor, page, **more):
    [key] = page.find(r'name="action" value="(\w+)"')
    return await visitor.post(SHELF, action=key, once=page.once, **more)


async def test_a_form_runs_its_command_once_as_its_sender_and_shows_the_reply():
    bot, taken = shelf()
    async with open_office(bot) as office:
        ana, dee = await office.visitor("ana"), await office.visitor("dee")
        page = await ana.get(SHELF)
        typed = {"text.count": "2", "text.item": "gold"}
        first, second = [await send(ana, page, **typed) for _ in "12"]
        there = first.headers["Location"]
        assert there == second.headers["Location"]
        assert "Took 2 pears." in (await ana.get(there)).text

        theirs = await dee.get(there)
        assert "Took" not in theirs.text and "Take" not in theirs.text
        assert (await send(dee, page)).status == 422
        assert (await ana.post(SHELF, csrf="wrong")).status == 400
        await office.lab.advance("2m")
        assert "Took" not in (await ana.get(there)).text
    assert taken == [("ana", "pears", 2)]


async def test_a_refusal_or_a_changed_page_does_nothing_and_keeps_all_but_secrets():
    bot, taken = shelf()
    async with open_office(bot) as office:
        ana = await office.visitor("ana")
        page = await ana.get(SHELF)
        for count, why in [("many", "whole number"), ("6", "There are only 5.")]:
            refused = await send(ana, page, **{"text.count": count, "secret.pin": "hunter2"})
            assert refused.status == 422 and why in refused.text
            assert f'value="{count}"' in refused.source and "hunter2" not in refused.source
        assert [run.status for run in await office.lab.platform.runs()] == ["done"]

        await bot.transaction(lambda tx: tx.records.put("item", "slow"))
        stale = await send(ana, page, **{"text.count": "3"})
        assert "the page had changed" in stale.text and "What you wrote 3" in stale.text
        waits = await ana.get((await send(ana, stale)).headers["Location"])
        assert "has started. Follow its run" in waits.text
    assert taken == []


async def test_a_command_may_change_the_page_that_it_was_pressed_on():
    bot, _ = shelf()

    @bot.command()
    async def restock(ctx: Context):
        for item in ("plums", "figs"):
            await bot.transaction(lambda tx, item=item: tx.records.put("item", item))
        return "Restocked."

    @bot.page("store", title="Store")
    def store(tx, visit):
        form = CommandForm(Action("Restock", "restock"), version=tx.records.get("item", ""))
        return [Heading("Store", actions=[form])]

    async with Lab(bot, people=["ana"], groups={"release": ["ana"]}) as lab:
        assert await (await lab.page("ana", "store")).press("Restock") == "Restocked."


async def test_charts_and_timelines_are_drawn_to_scale_in_the_readers_zone():
    bot = Bot("b")

    @bot.page("shelf", title="Shelf")
    def page(tx, visit):
        # For ben, midnight to midnight, over the night on which his clocks go forward.
        start, end = datetime(2027, 3, 25, 23, tzinfo=UTC), datetime(2027, 3, 29, 22, tzinfo=UTC)
        lanes = {MARKUP: [Span(start, end, MARKUP, note=MARKUP)]}
        return [
            Timeline("", lanes, start=date(2027, 3, 22), weeks=2),
            [Chart("", [(MARKUP, 8), ("b", 2, MARKUP), ("c", 0)]), Chart("", [("none", 0)])],
        ]

    async with open_office(bot) as office:
        page = await (await office.visitor("ben")).get(SHELF)
    assert page.find(r'<foreignObject (x="\S+" width="\S+")') == [
        'x="57.1%" width="42.9%"',
        'x="0%" width="14.3%"',
    ]
    assert "Fri 26 Mar 00:00 Tue 30 Mar 00:00" in page.text
    assert page.find(r'<rect width="(\S+)%"') == ["100.0", "25.0", "0", "0"]
    assert "<img src=x" not in page.source and "style=" not in page.source


async def test_incidents_are_seen_by_their_responders_and_answered_in_place():
    async with open_office(
        robotlab_oncall.bot, config=ONCALL, people=["ana", "ben", "chi", "dee", "eve", "root"]
    ) as office:
        question = await office.ask("dee", f"/page checkout Tangerine {MARKUP}")
        for person, sees in [("eve", False), ("root", True), ("chi", True)]:
            visitor = await office.visitor(person)
            for path in ("incidents", "incidents?item=1"):
                page = await visitor.get(f"/console/pages/{path}")
                assert (f"Tangerine {MARKUP}" in page.text) == sees
        for item in ("2", "x", "²", "9" * 5000):
            assert (await visitor.get(f"/console/pages/incidents?item={item}")).status == 404

        paged = await office.visitor(question.asked[0])
        assert "/console/pages/incidents?item=1" in (await paged.get("/console")).source
        await paged.post(f"/console/questions/{question.id}", value="choice-0")
        assert "Open Status" in (text := (await visitor.get("/console/pages/incidents")).text)
        assert "acknowledged 1: Tangerine" in text
        page = await visitor.get("/console/pages/incidents?item=1")
        assert f"Acknowledged by {question.asked[0]}" in page.text


async def test_an_incidents_page_has_each_alert_whole(monkeypatch):
    monkeypatch.setattr(incident, "PAGE_SIZE", 2)
    about = {"annotations": {"message": "x" * 3000 + MARKUP}, "panelURL": "https://g.example/d"}
    async with (
        open_office(robotlab_oncall.bot, config=ONCALL) as office,
        serving(office.lab) as desk,
    ):
        await desk.send(alert("web1"), alert("web2"), alert("web3") | about)
        root = await office.visitor("root")
        card = await root.get("/console?for=everyone")
        assert '<a href="https://g.example/d">' in card.source
        first = await root.get("/console/pages/incidents?item=1")
        later = await root.get(first.find(r'rel="next" href="([^"]+)"')[0])
    assert "labels.instance web2" in first.text
    assert "x" * 3000 + MARKUP in later.text and "<img src=x" not in later.source
    assert '<a href="https://g.example/d">' in later.source


async def test_incidents_are_paged(monkeypatch):
    monkeypatch.setattr(incident_list, "PAGE_SIZE", 2)
    async with open_office(robotlab_oncall.bot, config=ONCALL) as office:
        for _ in range(6):
            await office.lab.command("dee", "/page checkout Slow")
        for number in (1, 3, 5):
            await office.lab.command("dee", f"/oncall resolve {number}")
        root = await office.visitor("root")
        first = await root.get("/console/pages/incidents")
        later = [await root.get(path) for path in first.find(r'rel="next" href="([^"]+)"')]
    numbers = [page.find(r">(\d): Slow") for page in (first, *later)]
    assert numbers == [["6", "4", "5", "3"], ["2"], ["1"]]
