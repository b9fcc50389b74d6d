from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from robotlab_oncall.scheduling.ical.expanding import Unreadable, expand
from tests.oncall.scheduling.ical.calendars import berlin, calendar, day, event

SPAN = [int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (2027, 2028)]
NINE, FIVE = berlin("20270301T090000"), berlin("20270301T170000")
DAILY = "RRULE:FREQ=DAILY;COUNT=3"


def shifts(*parts, data=None, zone="America/New_York"):
    """In UTC."""
    return [
        f"{one.title} {datetime.fromtimestamp(one.start, UTC):%m-%d %H:%M}"
        f" {datetime.fromtimestamp(one.end, UTC):%m-%d %H:%M}"
        for one in expand(data or calendar(*parts), ZoneInfo(zone), *SPAN).occurrences
    ]


def test_a_weekly_shift_keeps_its_wall_times_when_the_clocks_change():
    week = berlin("20270315T090000"), berlin("20270322T090000")
    assert shifts(event("ana", *week, "RRULE:FREQ=WEEKLY;COUNT=3")) == [
        "ana 03-15 08:00 03-22 08:00",
        "ana 03-22 08:00 03-29 07:00",
        "ana 03-29 07:00 04-05 07:00",
    ]


@pytest.mark.parametrize(
    ("zone", "floating"),
    [
        ("", "13:00 03-17 21:00"),
        ("Mars", "13:00 03-17 21:00"),
        ("Asia/Tokyo", "00:00 03-17 08:00"),
        ("Tokyo Standard Time", "00:00 03-17 08:00"),
    ],
)
def test_days_are_in_the_schedules_zone_and_floating_times_in_the_calendars(zone, floating):
    assert shifts(
        f"X-WR-TIMEZONE:{zone}",
        event("ana", day("20270313"), day("20270315")),
        event("ben", ";TZID=Europe/Berlin" + day("20270316")),
        event("chi", "20270317T090000", None, "DURATION:PT8H"),
    ) == [
        "ana 03-13 05:00 03-15 04:00",
        "ben 03-16 04:00 03-17 04:00",
        f"chi 03-17 {floating}",
    ]


def test_instances_are_excluded_edited_and_cancelled():
    second, third = "RECURRENCE-ID:20270302T080000Z", "RECURRENCE-ID" + berlin("20270303T090000")
    rule = "RRULE:FREQ=DAILY;UNTIL=20270305", "EXDATE" + berlin("20270304T090000")
    assert shifts(
        event("ben", "20270302T120000Z", "20270302T130000Z", second, uid="u"),
        event("ana", NINE, FIVE, *rule, "RDATE;VALUE=PERIOD:20270310T100000Z/PT1H", uid="u"),
        event("ana", "", None, third, "STATUS:CANCELLED", uid="u"),
        event("chi", NINE, NINE, "STATUS:CANCELLED"),
        event("dee", NINE, FIVE, DAILY, "STATUS:CANCELLED"),
    ) == [
        "ana 03-01 08:00 03-01 16:00",
        "ben 03-02 12:00 03-02 13:00",
        "ana 03-05 08:00 03-05 16:00",
        "ana 03-10 10:00 03-10 11:00",
    ]


def test_an_exclusion_takes_one_instance_even_if_the_zone_is_one_shift_from_utc():
    zone = ";TZID=Asia/Singapore:20270301T"
    rule = "RRULE:FREQ=HOURLY;INTERVAL=8;COUNT=3", f"EXDATE{zone}080000"
    assert shifts(event("ana", zone + "000000", zone + "010000", *rule)) == [
        "ana 02-28 16:00 02-28 17:00",
        "ana 03-01 08:00 03-01 09:00",
    ]


def test_an_edit_can_be_for_all_later_instances():
    onwards = "RECURRENCE-ID;RANGE=THISANDFUTURE" + berlin("20270302T090000")
    later = berlin("20270302T100000"), berlin("20270302T110000")
    assert shifts(
        event("ana", NINE, FIVE, DAILY, uid="u"), event("ben", *later, onwards, uid="u")
    ) == [
        "ana 03-01 08:00 03-01 16:00",
        "ben 03-02 09:00 03-02 10:00",
        "ben 03-03 09:00 03-03 10:00",
    ]


@pytest.mark.parametrize("until", ["20270303", "20270303T000000Z", "20270304T045959Z"])
def test_an_all_day_series_keeps_its_last_day_west_of_greenwich(until):
    assert len(shifts(event("ana", day("20270301"), None, f"RRULE:FREQ=DAILY;UNTIL={until}"))) == 3


@pytest.mark.parametrize(
    "midnight",
    [";TZID=W. Europe Standard Time:20270302T000000", ":20270301T230000Z", ":20270302T000000Z"],
)
def test_an_all_day_instance_may_be_edited_by_its_midnight(midnight):
    edit = f"RECURRENCE-ID{midnight}"
    found = shifts(
        event("ana", day("20270301"), day("20270302"), DAILY, uid="u"),
        event("ben", day("20270302"), day("20270303"), edit, uid="u"),
        zone="Europe/Berlin",
    )
    assert [one[:9] for one in found] == ["ana 02-28", "ben 03-01", "ana 03-02"]


def test_events_that_share_a_uid_all_count_unless_one_is_a_revision():
    first, second = ("ana", NINE, FIVE), ("ben", day("20270302"), None)
    assert len(shifts(event(*first, uid="u"), event(*second, uid="u"))) == 2
    assert shifts(event(*second, "SEQUENCE:2", uid="u"), event(*first, "SEQUENCE:1", uid="u")) == [
        "ben 03-02 05:00 03-03 05:00"
    ]


def test_a_zone_may_have_its_windows_name_or_be_defined_in_the_calendar():
    own = (
        "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\nBEGIN:STANDARD\nDTSTART:16010101T000000\n"
        "TZOFFSETFROM:+0530\nTZOFFSETTO:+0530\nEND:STANDARD\nEND:VTIMEZONE"
    )
    events = [
        event("ana", f";TZID={zone}:20270701T090000", None, "DURATION:PT1H", uid=zone)
        for zone in ("Customized Time Zone", '"W. Europe Standard Time"')
    ]
    assert shifts(*events, own) == ["ana 07-01 03:30 07-01 04:30", "ana 07-01 07:00 07-01 08:00"]


@pytest.mark.parametrize("rule", ["FREQ=DAILY;COUNT=2;", "freq=daily;count=2;X-NAME=1"])
def test_a_rule_may_be_untidy(rule):
    assert len(shifts(event("ana", NINE, FIVE, f"RRULE:{rule}"))) == 2


GOOD = calendar(event("zoë", NINE, FIVE))


@pytest.mark.parametrize(
    "data",
    [
        GOOD.replace("ë".encode(), b"\xc3\r\n \xab"),
        GOOD.replace(b"SUMMARY:z", b"SUMMARY:z\r\n\t").replace(b"\r\n", b"\n"),
        GOOD.replace(b"\r\n", b"\r"),
        GOOD.replace(b"\r\n", b"  \r\n\r\n"),
        calendar(event("zoë", NINE, FIVE, "PRIORITY:", "RRULE:", "EXDATE;VALUE=DATE:")),
        calendar(event("zoë", NINE, FIVE, "DESCRIPTION:Runbook\r\nsee the wiki: (ask ben)")),
        b"\xef\xbb\xbf\r\n" + GOOD,
        GOOD.decode().encode("utf-16"),
        calendar(event("zoë", NINE, FIVE), event("old", ";TZID=Mars:20200101T090000", "20200102")),
    ],
)
def test_a_calendar_is_read_however_it_was_saved(data):
    assert shifts(data=data) == ["zoë 03-01 08:00 03-01 16:00"]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (b"\n", "nothing"),
        (GOOD[:-20], "cut off"),
        (GOOD.replace(b"END:VEVENT\r\n", b""), "missing|not valid"),
        (calendar(event("ana", FIVE, NINE)), "ends before it starts"),
    ],
)
def test_a_calendar_of_which_nothing_can_be_read_without_a_guess_is_refused(data, why):
    with pytest.raises(Unreadable, match=why):
        shifts(data=data)


@pytest.mark.parametrize(
    ("malformed", "why"),
    [
        (event("ana", ";TZID=Mars:20270301T090000", FIVE), "time zone 'Mars'"),
        (event("ana", NINE, FIVE, DAILY, "EXDATE;TZID=Mars:20270302T090000"), "'Mars'"),
        (event("ana", "tomorrow", FIVE), "has a date or a rule"),
        (event("ana", NINE, "2027"), "has a date or a rule"),
        (event("ana", NINE, FIVE, "RRULE:FREQ=SOMETIMES"), "has a date or a rule"),
        (event("ana", NINE, FIVE, "RRULE:FREQ=DAILY;INTERVAL=0"), "has a date or a rule"),
        (event("ana", NINE, FIVE, DAILY, "EXDATE:soon"), "has a date or a rule"),
        (event("ana", NINE, FIVE, "RRULE:FREQ=DAILY;", "COUNT=2"), "not valid"),
        (event("ana", FIVE, NINE), "ends before it starts"),
    ],
)
def test_a_malformed_event_is_left_out_and_named(malformed, why):
    data = calendar(malformed, event("ben", NINE, FIVE))
    [shift], [(_, problem)] = expand(data, UTC, *SPAN)
    assert shift.title == "ben"
    assert problem.startswith("the event 'ana' of 01 Mar 2027 ") and why in problem


@pytest.mark.parametrize(
    ("instance", "days"),
    [(":20270302T080000Z", ["01", "03"]), (":soon", []), (";TZID=Mars:20270302T090000", [])],
)
def test_a_malformed_edit_takes_its_instance_or_else_the_series_with_it(instance, days):
    found = shifts(
        event("ana", NINE, FIVE, DAILY, uid="u"),
        event("ben", FIVE, NINE, f"RECURRENCE-ID{instance}", uid="u"),
        event("chi", day("20270401")),
    )
    assert [one[:9] for one in found] == [*(f"ana 03-{one}" for one in days), "chi 04-01"]
