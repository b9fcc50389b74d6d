import re
from datetime import UTC, datetime

import pytest

import robotlab_oncall
from robotlab import Badge, Bot, ConfigError, Link, Refused, Table
from tests.manual import Page
from tests.oncall.desk import alert, serving, table
from tests.web.console.office import make_bot, open_office

MARKUP = "<img src=x onerror=alert(1)>"
ONCALL = {"oncall": table(), "rooms": {"ops": "local:ops", "fallback": "local:fallback"}}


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


async def test_the_manuals_page_works():
    names = await Page("docs/guides/extending-bots.md").run()
    async with open_office(names["bot"]) as office:
        await names["bot"].transaction(
            lambda tx: [tx.records.put(f"lock/db{n:02}", {"by": "ana"}) for n in range(60)]
        )
        ana = await office.visitor("ana")
        first = await ana.get("/console/pages/locks")
        second = await ana.get(first.next)
    assert first.find(r"db\d\d<") + second.find(r"db\d\d<") == [f"db{n:02}<" for n in range(60)]
    assert second.next is None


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
        await paged.post(f"/console/questions/{question.id}", value="choice-0")
        assert "Open Status" in (text := (await visitor.get("/console/pages/incidents")).text)
        assert "acknowledged 1: Tangerine" in text
        page = await visitor.get("/console/pages/incidents?item=1")
        assert f"Acknowledged by {question.asked[0]}" in page.text


async def test_an_incidents_page_has_each_alert_whole(monkeypatch):
    monkeypatch.setattr(robotlab_oncall.pages, "_PAGE_SIZE", 2)
    about = {"annotations": {"message": "x" * 3000 + MARKUP}, "panelURL": "https://g.example/d"}
    async with (
        open_office(robotlab_oncall.bot, config=ONCALL) as office,
        serving(office.lab) as desk,
    ):
        await desk.send(alert("web1"), alert("web2"), alert("web3") | about)
        root = await office.visitor("root")
        first = await root.get("/console/pages/incidents?item=1")
        later = await root.get(first.find(r'rel="next" href="([^"]+)"')[-1].replace("&amp;", "&"))
    assert "labels.instance web2" in first.text
    assert "x" * 3000 + MARKUP in later.text and "<img src=x" not in later.source
    assert '<a href="https://g.example/d">' in later.source


async def test_incidents_are_paged(monkeypatch):
    monkeypatch.setattr(robotlab_oncall.pages, "_PAGE_SIZE", 2)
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


async def test_who_is_on_call_now_and_next_follows_an_override():
    async with open_office(robotlab_oncall.bot, config=ONCALL) as office:
        await office.lab.advance("1d")
        dee = await office.visitor("dee")
        text = (await dee.get("/console/pages/on-call")).text
        assert "primary ana rotation Mon 11 Jan 08:00 ben" in text
        await office.lab.command("ana", "/oncall override chi for 2h")
        text = (await dee.get("/console/pages/on-call")).text
        assert re.search(r"primary chi override Tue 05 Jan \d\d:00 ana", text)
