from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from robotlab.runtime.times import parse_when

BERLIN = ZoneInfo("Europe/Berlin")
FRIDAY_NOON = datetime(2027, 10, 29, 12, tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Monday 9:00", "2027-11-01T09:00+01:00"),
        ("mon", "2027-11-01T09:00+01:00"),
        ("Tues at 2pm.", "2027-11-02T14:00+01:00"),
        ("friday 9", "2027-11-05T09:00+01:00"),
        ("tomorrow noon", "2027-10-30T12:00+02:00"),
        ("17:30", "2027-10-29T17:30+02:00"),
        ("8.15am", "2027-10-30T08:15+02:00"),
        ("2h", "2027-10-29T14:00+02:00"),
        ("2027-10-31T02:15+01:00", "2027-10-31T02:15+01:00"),
        ("2028-03-26 02:30", "2028-03-26T03:00+02:00"),
        ("2027-12-24", "2027-12-24T09:00+01:00"),
    ],
)
def test_the_next_such_moment_in_the_persons_zone(text, meant):
    assert parse_when(text, BERLIN, FRIDAY_NOON) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Sunday 02:15", r"Which one: 2027-10-31 02:15\+02:00 or 2027-10-31 02:15\+01:00"),
        ("today 8:00", "has passed"),
        ("whenever", "cannot read"),
        ("25:00", "cannot read"),
        ("1/2", "cannot read"),
    ],
)
def test_an_unclear_time_is_not_guessed(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_when(text, BERLIN, FRIDAY_NOON)
