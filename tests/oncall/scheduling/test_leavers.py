"""Schedules and policies that name people from a synced directory."""

from datetime import datetime

from robotlab_oncall import bot
from tests.services.directory.workspace import Workspace, lab_on

START = datetime(2027, 1, 4, 8)


def desk(corp, steps=("oncall:primary", "dee"), **schedule):
    primary = {"timezone": "UTC", "rotation": ["ana", "ben"], "start": START} | schedule
    table = {
        "schedules": {"primary": primary},
        "policies": {"default": {"steps": [{"to": to} for to in steps]}},
        "services": {"checkout": {"policy": "default"}},
    }
    return lab_on(corp, bot, oncall=table)


async def test_when_whoever_is_on_call_leaves_their_page_moves_on_and_the_gap_is_told():
    corp = Workspace(sre="ana ben chi dee")
    async with desk(corp) as lab:
        await lab.command("chi", "/page checkout It is down")
        await corp.deactivate(lab, "ana")

        assert "It is down" in corp.told("dee")
        assert "Nobody is on call for primary from Mon 04 Jan 2027 10:00 CET" in corp.told("ben")
        assert "ana has left" in await lab.command("ben", "/oncall override ana for 1h")


async def test_a_lower_layer_covers_a_leavers_turn():
    corp = Workspace(sre="ana ben chi dee")
    async with desk(corp, layers=[{"rotation": ["chi"], "start": START}]) as lab:
        await corp.deactivate(lab, "chi")

        assert "Others have their shifts in primary" in corp.told("ben")
        assert "You are on call" in corp.told("ana")


async def test_a_name_that_the_service_does_not_have_stops_no_page():
    corp = Workspace(sre="ana ben chi dee")
    async with desk(corp, steps=["de", "group:team-gone", "dee"], rotation=["zed", "ben"]) as lab:
        await lab.command("chi", "/page checkout It is down")

        assert "It is down" in corp.told("dee")
        assert "zed has left, or is not known" in corp.told("ben")


async def test_a_group_that_anyone_can_join_is_paged_and_cannot_change_a_schedule():
    corp = Workspace(sre="ana ben", **{"team-a": "chi"})
    async with desk(corp, steps=["group:team-a", "oncall:primary"]) as lab:
        await lab.command("ana", "/page checkout It is down")

        assert "It is down" in corp.told("chi")
        assert "Only the people in" in await lab.command("chi", "/oncall override me for 1h")
