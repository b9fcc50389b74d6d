import os
from unittest import mock

import pytest

from tests.cli.project import Project
from tests.oncall.desk import PEOPLE, desk_with

WITH_PHONES = {name: {"phone": f"+491510000000{n}"} for n, name in enumerate(PEOPLE)}
TABLES = """
[people.dee]
phone = "+4915100000001"
ladder = [["0m", "discord"], ["1m", "sms"], ["3m", "call"]]
[oncall.policies.default]
steps = [{ to = "dee", wait = "2m" }]
"""


@pytest.mark.parametrize(("key", "status"), [(0, "acknowledged"), (3, "snoozed")])
async def test_an_incident_that_someone_has_rings_nobody_until_it_pages_again(key, status):
    async with desk_with(people=WITH_PHONES) as desk:
        await desk.send()
        await desk.lab.advance("3m")
        ana = desk.lab.phone("ana")
        await ana.press(ana.rings[-1].choices[key])
        incident = await desk.incident()
        assert (incident.status, incident.owner) == (status, "ana")
        await desk.lab.advance(incident.until - desk.lab.clock.now() + 59)
        assert (ana.rungs, desk.lab.phone("chi").rungs) == (["sms", "call"], [])
        await desk.lab.advance(1)
        assert "Paging again" in ana.rings[2].text


async def test_an_alert_that_resolves_hangs_up():
    async with desk_with(people=WITH_PHONES) as desk:
        await desk.enqueue()
        await desk.lab.advance("3m")
        await desk.enqueue("resolve")
        await desk.lab.advance("1h")
        assert [ring.was_stopped for ring in desk.lab.phone("ana").rings] == [False, True]


async def test_rehearse_and_check_show_the_rungs_that_cannot_work(tmp_path):
    project = Project(tmp_path)
    project.configure(TABLES, bots=["robotlab_oncall"])
    with mock.patch.dict(os.environ):
        rehearsal = await project.call("oncall", "rehearse", "default")
        [page] = (await project.call("oncall", "rehearse", "default", "--json")).json
        check = await project.call("check")
    assert rehearsal.out.splitlines()[1].startswith("    dee: discord at once (skipped. Nothing")
    assert rehearsal.out.count("(too late)") == 1
    assert [rung["after"] for rung in page["ladders"]["dee"]] == [0, 60, 180]
    assert check.status != 0
    assert "dee cannot be reached by sms or call. Nothing sends it. Add a [twilio]" in check.out
