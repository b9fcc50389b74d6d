import asyncio
import os
from unittest import mock

import pytest

from robotlab import ConfigError
from robotlab_oncall.scheduling.ical import expanding, fetching
from tests.cli.project import Project
from tests.oncall.desk import desk_with, table
from tests.oncall.scheduling.ical.calendars import (
    FORTNIGHTLY,
    SECRET,
    calendar,
    day,
    event,
    feed_of,
)
from tests.oncall.test_checks import problems

ANA = "primary: ana (by calendar) until Mon 11 Jan 2027 09:00 CET, then ben."


IN_A_PROCESS = fetching.expand


@pytest.fixture(autouse=True)
def expanded_in_this_process(monkeypatch):
    """A process takes long to start. Two tests put the real one back."""

    async def expand(data, zone, span):
        try:
            return expanding.expand(data, zone, *span)
        except expanding.Unreadable as error:
            raise fetching.Broken(str(error)) from None

    monkeypatch.setattr(fetching, "expand", expand)


def with_calendar(source, **more):
    return table(schedules__primary={"timezone": "Europe/Berlin", "ical": source, **more})


async def who(desk, when=""):
    return await desk.command("eve", f"/oncall who {when}")


def told(desk):
    return [message.text for message in desk.ops.messages if "alendar of" in message.text]


async def test_a_calendar_pages_hands_over_and_takes_overrides(database):
    swap = event("On call: chi", "20270104T090700Z", "20270104T100000Z", "PRIORITY:1")
    async with feed_of(*FORTNIGHTLY) as feed, desk_with(oncall=with_calendar(feed.url)) as desk:
        assert await who(desk) == ANA
        assert "not known" in await who(desk, "at 2028-09-01 12:00")
        assert "by calendar" in await desk.command("ben", "/oncall shifts")
        await desk.send()
        assert desk.paged() == ["ana"]
        await desk.command("ben", "/oncall resolve 1")
        assert await desk.status() == "resolved"

        feed.body = calendar(*FORTNIGHTLY, swap)
        await desk.lab.advance("7m")
        assert "You are on call. primary: chi (by calendar)" in desk.lab.direct("chi").last
        assert "You are off call" in desk.lab.direct("ana").last
        await desk.command("ben", "/oncall override eve for 10m")
        assert "eve (by override)" in await who(desk)
        assert told(desk) == []


async def test_a_broken_feed_keeps_its_last_copy_and_the_room_is_told_once(caplog):
    async with feed_of(*FORTNIGHTLY) as feed, desk_with(oncall=with_calendar(feed.url)) as desk:
        good, feed.status = feed.body, 404
        await desk.lab.advance("5m")
        feed.status, feed.body = 200, b" " * (fetching.MOST_BYTES + 1)
        await desk.lab.advance("5m")
        feed.body = good[:-30]
        await desk.lab.restart()
        assert await who(desk) == ANA
        feed.body = good
        await desk.lab.advance("10m")
        broke, recovered = told(desk)
        assert "can't be read: its server answers with HTTP 404. Its copy of Mon 04 Jan" in broke
        assert recovered == "The calendar of primary can be read again."
        assert "larger than 10 MiB" in caplog.text
        assert "cut off" in caplog.text
        assert SECRET not in caplog.text + broke


async def test_a_rule_that_never_ends_is_stopped_and_holds_up_no_page(monkeypatch):
    never = "RRULE:FREQ=SECONDLY;BYSETPOS=2"
    async with feed_of(*FORTNIGHTLY) as feed, desk_with(oncall=with_calendar(feed.url)) as desk:
        feed.body = calendar(event("ben", "20270104T080000Z", "20270105T080000Z", never))
        asked, paged = asyncio.Event(), asyncio.Event()
        feed.wait = lambda: asked.set() or paged.wait()
        advancing = asyncio.create_task(desk.lab.advance("5m"))
        await asked.wait()
        await desk.send(settle=False)
        while desk.paged() != ["ana"]:
            await asyncio.sleep(0.01)
        monkeypatch.setattr(fetching, "SECONDS", 1)
        monkeypatch.setattr(fetching, "expand", IN_A_PROCESS)
        paged.set()
        await advancing
        assert "takes over 1 seconds" in told(desk)[0]
        assert await who(desk) == ANA


async def test_an_event_for_nobody_is_reported_once_and_the_layer_below_it_covers(tmp_path):
    (path := tmp_path / "rota.ics").write_bytes(
        calendar(
            *FORTNIGHTLY,
            event("[L2] zoe", day("20270104"), None, "RRULE:FREQ=DAILY;COUNT=3"),
            event("[L1] chi", day("20270105")),
            event("[L1] dee", day("20270105")),
            event("long gone", day("20261228")),
        )
    )
    async with desk_with(oncall=with_calendar(str(path))) as desk:
        await desk.lab.advance("10m")
        await desk.lab.restart()
        [report] = told(desk)
        assert '"[L2] zoe", from Mon 04 Jan 2027 00:00 CET, matches nobody.' in report
        assert "long gone" not in report
        assert "ana (by calendar) until Tue 05 Jan 2027 00:00 CET, then chi, dee" in await who(desk)


async def test_a_malformed_event_is_reported_once_and_holds_up_no_other_change():
    async with feed_of(*FORTNIGHTLY) as feed, desk_with(oncall=with_calendar(feed.url)) as desk:
        feed.body = calendar(
            event("chi", day("20270104"), day("20270111")),
            event("ben", day("20270118"), day("20270111")),
            event("long gone", day("20261228"), day("20261221")),
            event("dee", day("20270118")),
        )
        await desk.lab.advance("10m")
        await desk.lab.restart()
        assert "chi (by calendar) until Mon 11 Jan 2027 00:00 CET, then nobody" in await who(desk)
        [report] = told(desk)
        assert "call:\nThe event 'ben' of 18 Jan 2027 ends before it starts.\nCorrect" in report


async def test_a_rotation_goes_on_until_the_calendar_in_its_place_can_be_read():
    oncall = table()
    async with (
        feed_of(event("chi", day("20270101"), day("20270201"))) as feed,
        desk_with(oncall=oncall) as desk,
    ):
        oncall.update(with_calendar(feed.url))
        feed.status = 500
        await desk.lab.restart()
        assert await who(desk) == ANA.replace("calendar", "rotation")
        feed.status = 200
        await desk.lab.advance("5m")
        assert "ana (by rotation) until Mon 11 Jan 2027 09:00 CET, then chi." in await who(desk)
        oncall.update(table())
        await desk.lab.restart()
        assert "ben in place of chi" in desk.lab.direct("ben").last


async def test_an_empty_calendar_replaces_no_shift_that_is_still_to_come():
    async with feed_of() as feed, desk_with(oncall=with_calendar(feed.url)) as desk:
        assert await who(desk) == "primary: nobody."
        feed.body = calendar(event("Ana & Ben", day("20270104"), day("20270201")))
        await desk.lab.advance("5m")
        feed.body = calendar()
        await desk.lab.advance("5m")
        assert "ana, ben (by calendar)" in await who(desk)
        is_empty, is_broken = told(desk)
        assert "has no coming shift" in is_empty and "it has no events" in is_broken


async def test_the_check_says_how_far_it_has_looked_for_gaps():
    shifts = event("ana", day("20270101"), day("20270201")), event("ben", day("20270202"))
    async with feed_of(*shifts) as feed, desk_with(oncall=with_calendar(feed.url)):
        [problem] = await problems()
    assert "for 1d of the time until Wed 03 Feb 2027 00:00 CET, in 1 gap" in problem


async def test_the_room_hears_once_before_the_calendar_runs_out():
    last = event("ana", day("20270101"), "20270107T090700Z")
    async with feed_of(last) as feed, desk_with(oncall=with_calendar(feed.url)) as desk:
        await desk.lab.advance("5m")
        assert told(desk) == []
        feed.status = 500
        await desk.lab.advance("10m")
        _, warning = told(desk)
        assert "has no shift after Thu 07 Jan 2027 10:07 CET" in warning


@pytest.mark.parametrize(
    ("more", "why"),
    [({"rotation": ["ana"], "start": "2027-01-04"}, "takes the place of `rotation`"), ({}, "URL")],
)
async def test_mistakes_in_the_table_do_not_show_the_address(more, why):
    source = f"{'http' if more else 'ftp'}://127.0.0.1:1/{SECRET}"
    with pytest.raises(ConfigError, match=why) as error:
        async with desk_with(oncall=with_calendar(source, **more)):
            pass
    assert SECRET not in str(error.value)


@mock.patch.dict(os.environ)
async def test_the_command_line_reads_the_calendar_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "expand", IN_A_PROCESS)
    project = Project(tmp_path)
    tables = (
        '[oncall.schedules.primary]\ntimezone = "Europe/Berlin"\nical = "{}"\n'
        '[oncall.policies.default]\nsteps = [{{ to = "oncall:primary" }}]'
    )
    project.configure(tables.format("rota.ics"), bots=["robotlab_oncall"])
    in_doubt = event("zoe", day("20310110")), event("ana", "soon")
    (tmp_path / "rota.ics").write_bytes(calendar(*FORTNIGHTLY, *in_doubt))
    ending = await project.call("oncall", "rehearse", "default", "--at", "2031-01-08T12:00")
    assert "ben: step 1, oncall:primary by calendar" in ending.out
    assert '"zoe", from Fri 10 Jan 2031' in ending.err and "'ana' has a date" in ending.err

    project.configure(tables.format("${UNSET_ICS}"), bots=["robotlab_oncall"])
    ending = await project.call("oncall", "who")
    assert ending.status != 0
    assert "the variable UNSET_ICS is not set" in ending.err
    assert not list(tmp_path.glob("*.db"))
