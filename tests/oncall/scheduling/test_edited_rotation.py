"""A rotation that is edited on a Wednesday, in ben's week."""

from datetime import datetime, timedelta

import pytest

from robotlab.times.marks import unmarked
from tests.oncall.desk import MONDAY, desk_with, table
from tests.oncall.scheduling.team import Team


@pytest.fixture
async def team():
    oncall = table(schedules__primary__rotation=["ana", "ben", "chi"])
    async with desk_with(oncall=oncall, start=MONDAY + timedelta(days=9)) as desk:
        yield Team(desk, oncall)


@pytest.mark.parametrize("way", [Team.reload, Team.restart])
async def test_the_running_shift_stands_and_those_affected_are_told_once(team, way):
    team.primary["rotation"] = ["ben", "chi"]
    await way(team)
    assert await team.on_call() == ["ben"]
    await team.lab.settle()
    await way(team)
    await team.lab.settle()
    assert await team.on_call() == ["ben"]
    assert sorted(person for person, _ in team.told()) == ["ana", "ben", "chi"]
    change = "Mon 18 Jan 2027 09:00 CET to Mon 25 Jan 2027 09:00 CET: ben in place of chi."
    assert change in dict(team.told())["chi"]
    await team.lab.stop()
    await team.lab.advance("12d")
    await team.lab.start()
    assert await team.on_call() == ["chi"]


async def test_a_reload_shows_the_coming_changes_and_a_second_edit_moves_nothing_either(team):
    team.primary["rotation"] = ["ana", "dee", "chi"]
    notes = unmarked(list((await team.reload()).notes))
    assert "primary: ben (by rotation) until Mon 18 Jan 2027 09:00 CET, then chi." in notes[0]
    assert (
        notes[1] == "Mon 01 Feb 2027 09:00 CET to Mon 08 Feb 2027 09:00 CET: dee in place of ben."
    )
    await team.lab.settle()
    assert sorted(person for person, _ in team.told()) == ["ben", "dee"]

    team.primary |= {"rotation": ["eve"], "every": "1d", "timezone": "Asia/Tokyo"}
    await team.reload()
    await team.desk.send()
    assert team.desk.paged() == ["ben"]


async def test_a_shift_that_began_while_the_server_was_down_stands_too(team):
    await team.lab.stop()
    await team.lab.advance("7d")
    team.primary["rotation"] = ["ben", "chi"]
    await team.lab.start(settle=False)
    assert await team.on_call() == ["chi"]


async def test_the_pager_moves_at_once_from_a_leaver_and_for_an_override(team):
    team.primary["rotation"] = ["ana", "chi"]
    await team.reload(people=["ana", "chi", "dee"])
    assert await team.on_call() == ["chi"]
    span = {"start": datetime(2027, 1, 13), "end": datetime(2027, 1, 14)}
    team.primary |= {"rotation": ["chi", "ana"], "overrides": [{"person": "dee", **span}]}
    await team.reload(people=["ana", "chi", "dee"])
    assert await team.on_call() == ["dee"]
