from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotlab_oncall.scheduling.walltime import instant, wall_time
from tests.oncall.scheduling.schedules import on, schedule, utc

HOUR, SECOND = timedelta(hours=1), timedelta(seconds=1)
BERLIN = ZoneInfo("Europe/Berlin")
# Lord Howe moves by half an hour, Santiago and Havana at midnight, and Troll by two hours.
ZONES = [
    *("Europe/Berlin", "America/New_York", "America/St_Johns", "America/Havana", "UTC"),
    *("Australia/Lord_Howe", "Australia/Adelaide", "Pacific/Chatham", "America/Santiago"),
    *("Asia/Kathmandu", "Africa/Casablanca", "Antarctica/Troll"),
]
PEOPLE = ["ana", "ben", "chi", "dee", "eve"]


def clock_changes(zone):
    days = [utc("2027-01-01") + timedelta(n) for n in range(365)]
    changes = [a for a, b in pairwise(days) if a.astimezone(zone).dst() != b.astimezone(zone).dst()]
    return changes or days[100:101]


@st.composite
def rotations_near_a_change(draw):
    zone = ZoneInfo(draw(st.sampled_from(ZONES)))
    change = draw(st.sampled_from(clock_changes(zone)))
    hours = draw(st.sampled_from([1, 2, 5, 8, 12, 24, 48, 168]))
    # Handovers in the small hours, on the weekday of the change, are the ones at risk.
    start = datetime.combine(change.date(), datetime.min.time()) + timedelta(
        days=draw(st.sampled_from([-28, -27, -14, -13])), minutes=15 * draw(st.integers(-8, 16))
    )
    found = schedule(timezone=zone.key, rotation=PEOPLE, start=start, every=f"{hours}h")
    return found, change - 24 * HOUR, change + 48 * HOUR


@settings(max_examples=150)
@given(rotations_near_a_change())
def test_shifts_neither_gap_nor_overlap(case):
    rota, start, end = case
    shifts = rota.shifts(start, end)
    assert (shifts[0].start, shifts[-1].end) == (start, end)
    assert all(len(shift.duty.people) == 1 and shift.start < shift.end for shift in shifts)
    for earlier, later in pairwise(shifts):
        assert earlier.end == later.start
        assert earlier.duty.turn < later.duty.turn
        assert rota.duty(later.start - SECOND) == earlier.duty
        assert rota.duty(later.start) == later.duty


@settings(max_examples=60)
@given(rotations_near_a_change())
def test_a_turn_begins_when_the_wall_first_shows_its_time(case):
    """Checked against someone who just watches the clock, which changes on quarter hours."""
    rota, at, end = case
    latest = datetime.min
    while at < end:
        latest = max(latest, at.astimezone(rota.timezone).replace(tzinfo=None))
        turn = (latest - rota.start) // timedelta(seconds=rota.every)
        assert rota.duty(at).people == (PEOPLE[turn % len(PEOPLE)],)
        at += HOUR / 4


@settings(max_examples=60)
@given(rotations_near_a_change(), st.integers(0, 95), st.integers(1, 95))
def test_two_layers_with_opposite_hours_cover_everything(case, quarter, length):
    rota, start, end = case
    one, other = (f"{q % 96 // 4}:{q % 4 * 15:02}" for q in (quarter, quarter + length))
    common = {"start": rota.start, "every": rota.every}
    layers = [
        {"rotation": ["ana"], "hours": f"{one}-{other}", **common},
        {"rotation": ["ben"], "hours": f"{other}-{one}", **common},
    ]
    zone = rota.timezone.key
    up, down = (schedule(timezone=zone, rotation=[], layers=ls) for ls in (layers, layers[::-1]))
    # Any overlap would go to the last layer, so the two orders would differ.
    cover = [[(s.start, s.duty.people) for s in one.shifts(start, end)] for one in (up, down)]
    assert cover[0] == cover[1]
    assert all(people for _, people in cover[0])


def test_the_week_of_a_change_is_an_hour_longer_or_shorter():
    # grafana/oncall#5247 and #5455
    year = schedule().shifts(utc("2027-01-04T08:00"), utc("2028-01-03T08:00"))
    odd = {
        f"{s.start:%d %b}": (s.end - s.start) / HOUR for s in year if s.end - s.start != 168 * HOUR
    }
    assert odd == {"22 Mar": 167, "25 Oct": 169}
    assert {wall_time(shift.start, BERLIN).hour for shift in year} == {9}


def test_a_repeated_time_is_the_first_and_a_missing_one_the_end_of_the_gap():
    assert instant(datetime(2027, 10, 31, 2, 30), BERLIN) == utc("2027-10-31T00:30")
    assert instant(datetime(2027, 3, 28, 2, 30), BERLIN) == utc("2027-03-28T01:00")
    daily = schedule(start="2027-10-30T02:30", every="1d")
    night = [on(daily, f"2027-10-31T{time}") for time in ("00:29", "00:30", "01:15", "01:30")]
    assert night == ["ana", "ben", "ben", "ben"]


def test_a_daily_rotation_far_from_utc_has_one_person_a_day():
    # grafana/oncall#4197
    daily = schedule(timezone="Pacific/Auckland", start="2027-01-04T08:00", every="1d")
    days = daily.shifts(utc("2027-01-03T19:00"), utc("2027-01-07T19:00"))
    assert [shift.duty.people for shift in days] == [("ana",), ("ben",), ("ana",), ("ben",)]


def test_working_hours_stay_put_when_the_clocks_change():
    # grafana/oncall#3261
    office = schedule(days="Mon–Fri", hours="9:00 - 17:00")
    worked = [s for s in office.shifts(utc("2027-03-26"), utc("2027-03-30")) if s.duty.people]
    assert [f"{s.start:%a %H}-{s.end:%H}" for s in worked] == ["Fri 08-16", "Mon 07-15"]


def test_whole_days_in_a_row_leave_no_gap():
    # grafana/oncall#576
    daily = schedule(start="2027-01-04", every="1d", hours="00:00-24:00")
    assert all(s.duty.people for s in daily.shifts(utc("2027-01-04"), utc("2028-01-04")))


def test_later_layers_and_overrides_win_within_their_times():
    start = "2027-01-04T09:00"
    rota = schedule(
        layers=[
            {"rotation": [["chi", "dee"]], "start": start, "days": ["sat", "sun"]},
            {"rotation": ["eve"], "start": start, "days": "fri", "hours": "22:00-06:00"},
        ],
        overrides=[{"person": "ben", "start": "2027-01-09T03:00", "end": "2027-01-09T04:00"}],
    )
    expected = {
        "08T04:00": "ana",
        "08T21:00": "eve",
        "09T02:00": "ben",
        "09T03:00": "eve",
        "09T05:00": "chi dee",
        "10T23:00": "ana",
    }
    assert {time: on(rota, f"2027-01-{time}") for time in expected} == expected


@pytest.mark.parametrize("start", ["2027-01-04 09:00", "2027-01-04T08:00:00Z"])
def test_nobody_is_on_call_before_the_start(start):
    rota = schedule(start=start, timezone="europe/berlin")
    assert (on(rota, "2027-01-04T07:59:59"), on(rota, "2027-01-04T08:00")) == ("", "ana")
