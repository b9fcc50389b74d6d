"""What a schedule can say beyond one rotation. 4 January 2027 is a Monday."""

import pytest

from tests.oncall.desk import desk_with, table
from tests.oncall.scheduling.schedules import on, schedule, utc
from tests.oncall.scheduling.team import Team


def in_utc(**keys):
    return schedule(timezone="UTC", **keys)


def daily(one, hour=12, days=9):
    return [on(one, f"2027-01-{4 + n:02}T{hour:02}:00") for n in range(days)]


def test_a_layer_that_has_ended_uncovers_the_one_below():
    cover = {"rotation": ["chi"], "start": "2027-01-05T00:00", "end": "2027-01-06T18:00"}
    shifts = in_utc(layers=[cover]).shifts(utc("2027-01-04T09:00"), utc("2027-01-08"))
    assert [(f"{one.start:%d %H}", *one.duty.people) for one in shifts] == [
        ("04 09", "ana"),
        ("05 00", "chi"),
        ("06 18", "ana"),
    ]


def test_a_lone_rotation_that_ends_is_known_to_change():
    assert not in_utc(rotation=["ana"], end="2027-02-01").never_changes_after(utc("2027-01-05"))


@pytest.mark.parametrize("anchor", ["2026-12-24T09:00", "2027-01-07T09:00", "2027-01-21T09:00"])
def test_turns_are_counted_from_an_anchor_before_or_after_the_start(anchor):
    one = in_utc(start="2027-01-05T00:00", anchor=anchor)
    assert daily(one, days=5) == ["", "ben", "ben", "ana", "ana"]


def test_windows_may_span_days_and_the_end_of_the_week():
    one = in_utc(rotation=["ana"], windows=["Fri 18:00 - Mon 13:00", "tue, wed 11:00-12:00:01"])
    assert daily(one) == ["ana", "ana", "ana", "", "", "ana", "ana", "ana", "ana"]
    assert daily(one, hour=18) == ["", "", "", "", "ana", "ana", "ana", "", ""]


def test_windows_do_not_go_with_hours():
    with pytest.raises(ValueError, match="either `windows`"):
        schedule(windows=["09:00-12:00"], hours="13:00-17:00")


def test_a_rotation_can_wait_out_the_weekend():
    keys = {
        "rotation": ["ana", "ben", "chi"],
        "every": "1d",
        "days": "mon-fri",
        "hours": "9:00-17:00",
    }
    assert daily(in_utc(**keys))[4:] == ["ben", "", "", "ben", "chi"]
    assert daily(in_utc(**keys, skip_closed_turns=True))[4:] == ["ben", "", "", "chi", "ana"]


def test_a_turn_may_be_short_or_empty():
    one = in_utc(rotation=["ana", []], every="90m")
    assert [on(one, f"2027-01-04T{at}") for at in ("10:29", "10:30", "12:00")] == ["ana", "", "ana"]
    assert not one.duty(utc("2027-01-04T11:00")).is_vacant


def test_concurrent_layers_are_on_call_together_and_can_be_overridden_singly():
    second = {"rotation": ["chi"], "start": "2027-01-05T00:00", "days": "mon-wed"}
    swap = {"person": "dee", "start": "2027-01-06T00:00", "end": "2027-01-09T00:00", "layer": 1}
    one = in_utc(concurrent=True, layers=[second], overrides=[swap])
    assert daily(one, days=4) == ["ana", "ana chi", "ana dee", "ana"]


async def test_the_shift_that_stands_after_an_edit_is_that_of_the_whole_old_schedule():
    second = {"rotation": ["chi", "dee"], "start": "2027-01-04", "anchor": "2026-12-28"}
    second |= {"windows": ["mon 08:00-tue 12:00"], "end": "2028-01-01", "skip_closed_turns": True}
    keys = {"schedules__primary__concurrent": True, "schedules__primary__layers": [second]}
    async with desk_with(oncall=(oncall := table(**keys))) as desk:
        oncall["schedules"]["primary"] |= {"rotation": ["eve"], "layers": []}
        await Team(desk, oncall).reload()
        said = await desk.command("ana", "/oncall who")
        assert (
            "ana, dee (by rotation and layer 1) until Tue 05 Jan 2027 12:00 CET, then eve" in said
        )


async def test_an_override_may_put_nobody_on_call():
    times = {"start": "2027-01-04T00:00", "end": "2027-01-05T00:00"}
    async with desk_with(schedules__primary__overrides=[{"person": [], **times}]) as desk:
        assert "nobody has primary" in await desk.command("ana", "/oncall overrides")
        await desk.send()
        assert desk.paged() == ["chi"] and "has left" not in desk.ops
