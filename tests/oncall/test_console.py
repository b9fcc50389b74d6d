"""The bot's pages. It is Monday 09:00 UTC, ana has primary, and ben has it next week."""

import asyncio

import pytest

from robotlab import Chart, Link, Refused, Timeline, UsageError
from robotlab_oncall import bot
from robotlab_oncall.alerting import alerts
from robotlab_oncall.alerting.payloads import Alert, Report
from robotlab_oncall.console.cells import linked
from tests.databases import on_both_databases
from tests.oncall.desk import PEOPLE, alert, desk_with

ACTIONS = ["Acknowledge", "Resolve", "Escalate", "Snooze 1h"]


def people(**own):
    return {name: own.get(name, {}) for name in PEOPLE}


def incident_page(desk, person):
    return desk.lab.page(person, "incidents", item="1")


def weeks(page):
    timeline = next(part for part in page.parts if isinstance(part, Timeline))
    return [(f"{s.start:%d %H:%M}", s.text, s.tone, s.note) for s in timeline.lanes["primary"]]


def bars(page, title):
    beside = [chart for part in page.parts if isinstance(part, list) for chart in part]
    [chart] = (one for one in beside if isinstance(one, Chart) and one.title == title)
    return [(label, text) for label, _, text in chart.bars]


async def test_a_responder_who_was_not_paged_sees_what_is_happening_and_acts():
    async with desk_with(people=people(ana={"phone": "+4915100000001"})) as desk:
        await desk.send()
        await desk.lab.advance("1m")
        page = await incident_page(desk, "dee")
        assert page.buttons == ACTIONS
        text = page.text.replace("Mon 04 Jan 2027 ", "").replace(" UTC", "")
        assert "Being reached ana local, 09:00 sms, 09:01" in text
        assert "09:03 ana, by call 09:05 Pages chi 09:15 Pages dee 09:30 Nobody is left" in text
        with pytest.raises(UsageError, match="not for you"):
            await incident_page(desk, "eve")

        assert await page.press("Acknowledge") == "Incident 1 is now acknowledged."
        await desk.lab.advance("10m")
        assert desk.paged() == ["ana"]
        page = await incident_page(desk, "ana")
        assert "10:01 UTC Pages again" in page.text and "Take over from dee" in page.buttons
        await page.press("Resolve")
        assert (await incident_page(desk, "ana")).buttons == []


async def test_many_alerts_are_counted_at_the_top_and_listed_after_what_happens_next(desk):
    await desk.send(*(alert(f"web{n}") for n in range(12)))
    top, _, rest = (await incident_page(desk, "ana")).text.partition("What happens next")
    assert "12 alerts firing" in top and "instance=web11" not in top
    assert "instance=web11" in rest.partition("As it was sent")[0]


async def test_a_stand_in_who_is_paged_finds_the_incident_and_may_act():
    async with desk_with(people=people(ana={"stand_in": "eve"})) as desk:
        await desk.command("ana", "/robotlab away")
        await desk.send()
        assert "1: SlowPayments" in (await desk.lab.page("eve", "incidents")).text
        await (await incident_page(desk, "eve")).press("Snooze 1h")
        assert await desk.status() == "snoozed"


async def test_a_stale_page_resolves_no_unseen_alert_and_escalates_no_further(desk):
    await desk.send()
    stale = await incident_page(desk, "ana")
    await desk.send(alert("web1"), alert("web2"))
    for label in ACTIONS[1:]:
        with pytest.raises(Refused, match="had changed"):
            await stale.press(label)

    first, second = await incident_page(desk, "ana"), await incident_page(desk, "ben")
    await first.press("Escalate")
    with pytest.raises(Refused, match="had changed"):
        await second.press("Escalate")
    assert desk.paged() == ["ana", "chi"]
    await stale.press("Acknowledge")
    with pytest.raises(Refused, match="had changed"):
        await second.press("Acknowledge")
    assert (await desk.incident()).owner == "ana"


def report(*names):
    firing = [Alert(id=name, labels={"alertname": name}, summary=name) for name in names]
    return lambda tx: alerts.receive(tx, "checkout", Report("test", "group", alerts=firing))


@on_both_databases
async def test_what_happens_between_a_press_and_its_command_is_not_acted_on_unseen(desk):
    await bot.transaction(report("web1"))
    await desk.lab.settle()
    page = await incident_page(desk, "ana")
    with pytest.raises(Refused, match="had changed"):
        await asyncio.gather(page.press("Resolve"), bot.transaction(report("web1", "web2")))
    assert await desk.status() == "paging"

    for label in ("Escalate", "Acknowledge"):
        pages = [await incident_page(desk, person) for person in ("ana", "ben")]
        ends = await asyncio.gather(*(one.press(label) for one in pages), return_exceptions=True)
        assert sorted(type(end).__name__ for end in ends) == ["Refused", "str"]
    assert desk.paged() == ["ana", "chi"]


async def test_alerts_that_a_sender_only_counts_make_a_page_stale_too(desk):
    await desk.send(truncatedAlerts=1)
    stale = await incident_page(desk, "ana")
    await desk.send(truncatedAlerts=5)
    with pytest.raises(Refused, match="had changed"):
        await stale.press("Resolve")


async def test_an_alert_that_has_become_more_severe_makes_a_page_stale(desk):
    await desk.enqueue(severity="warning")
    stale = await incident_page(desk, "ana")
    await desk.enqueue(severity="critical")
    with pytest.raises(Refused, match="had changed"):
        await stale.press("Resolve")


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        (
            "See https://a.example/x?y=1&z. Or (http://b.example).",
            ["https://a.example/x?y=1&z", "http://b.example"],
        ),
        ("in https://a.example/Foo_(bar), too", ["https://a.example/Foo_(bar)"]),
        ('{"a": "https://a.example/1","b": 2}', ["https://a.example/1"]),
        ('https://a.example/?q=up{job="x"}', ['https://a.example/?q=up{job="x"}']),
        ("javascript:alert(1) ftp://a.example https://a.example/cut…", []),
    ],
)
def test_only_whole_web_addresses_become_links(text, urls):
    cells = linked(text)
    assert [cell.url for cell in cells if isinstance(cell, Link)] == urls
    assert "".join(cell.text if isinstance(cell, Link) else cell for cell in cells) == text


async def test_an_override_is_typed_in_the_readers_zone_and_marked_beside_the_gaps():
    zones = people(chi={"timezone": "America/New_York"})
    async with desk_with(people=zones, schedules__primary__days="Mon-Fri") as desk:
        page = await desk.lab.page("chi", "on-call")
        with pytest.raises(Refused, match="does not say when"):
            await page.press("Add an override", period="soon")
        await page.press("Add an override", period="from Tuesday 9:00 until 17:00")
        assert weeks(await desk.lab.page("ana", "on-call"))[:4] == [
            ("04 09:00", "you", "busy", ""),
            ("05 14:00", "chi", "warning", "override"),
            ("05 22:00", "you", "busy", ""),
            ("08 23:00", "gap", "bad", "nobody"),
        ]
        assert (await desk.lab.page("eve", "on-call")).buttons == []
        await (await desk.lab.page("ben", "on-call")).press("Remove")
        assert "Overrides" not in (await desk.lab.page("ana", "on-call")).text
        later = await desk.lab.page("ana", "on-call", after="2027-02-01")
        assert weeks(later)[0][0] == "01 00:00"


async def test_cover_and_maintenance_are_arranged_on_the_page(desk):
    await (await desk.lab.page("ben", "on-call")).press("Ask for cover", note="take 1: a trip")
    page = await desk.lab.page("chi", "on-call")
    assert "take 1: a trip" in page.text
    await page.press("Take it")
    assert weeks(await desk.lab.page("ben", "on-call"))[1] == (
        "11 08:00",
        "chi",
        "warning",
        "cover",
    )
    assert (await desk.command("eve", "/oncall shifts Primary")).splitlines()[1] == (
        "chi: Mon 11 Jan 2027 09:00 CET to Mon 18 Jan 2027 09:00 CET (7d, by cover)"
    )

    await page.press("Plan maintenance", period="until 11:00", reason="3 nodes")
    await desk.send()
    assert "11:00 UTC Paging begins" in (await incident_page(desk, "ana")).text
    page = await desk.lab.page("ana", "on-call")
    assert "11:00 UTC 3 nodes chi" in page.text
    await page.press("End now")
    assert await desk.status() == "paging"


async def test_the_report_counts_nights_in_the_zone_of_whoever_was_paged():
    # It is 04:00 for ana and for dee, who answers without being paged, and 18:00 for chi.
    west, east = {"timezone": "America/New_York"}, {"timezone": "Asia/Tokyo"}
    async with desk_with(people=people(ana=west, chi=east, dee=west)) as desk:
        for number, wait in enumerate(("1m", "6m", "2m"), 1):
            await desk.enqueue(dedup_key=wait)
            await desk.lab.advance(wait)
            await desk.command("dee", f"/oncall ack {number}")
        await desk.command("dee", "/oncall resolve 1")
        await desk.command("dee", "/oncall resolve 2")

        page = await desk.lab.page("eve", "report")
        assert bars(page, "Woken at night") == [("ana", "1 night, 3 pages")]
        assert bars(page, "Incidents by service") == [("checkout", "3")]
        assert bars(page, "Time to acknowledge") == [("checkout", "2m")]
        assert bars(page, "Time to resolve") == [("checkout", "8m30s")]
        assert "Incidents 0" in (await desk.lab.page("eve", "report", item="last-month")).text
        assert "Incidents 3" in (await desk.lab.page("eve", "report", item="2027-01")).text
        earlier = (await desk.lab.page("eve", "report", item="2026-02")).text
        assert "to 28 Feb 2026. ← January 2026 March 2026 →" in earlier
        with pytest.raises(UsageError, match="no report"):
            await desk.lab.page("eve", "report", item="2026-13")

        def as_an_earlier_version_left_it(tx):
            for key in tx.records.list("summar"):
                tx.records.delete(key)

        await bot.transaction(as_an_earlier_version_left_it)
        await desk.lab.restart()
        assert (await desk.lab.page("eve", "report")).text == page.text
