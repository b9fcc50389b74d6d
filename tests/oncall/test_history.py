from dataclasses import replace
from datetime import timedelta

import pytest

from robotlab import UsageError
from robotlab_oncall import bot, get_incident, incidents, list_incidents, open_incidents
from tests.oncall.desk import MONDAY, alert, desk_with


async def test_the_incidents_of_a_period_are_listed_oldest_first():
    def add_later_ones(tx):
        for number in range(6, 104):  # A page of 100 then ends among those that are wanted.
            incidents.save(tx, replace(incidents.load(tx, 5), number=number))

    async with desk_with() as desk:
        assert await list_incidents(MONDAY) == []
        for number in range(5):
            await desk.enqueue("trigger", f"disk {number}")
            await desk.lab.advance("1m")
        await desk.command("ana", "/oncall ack 2")
        await bot.transaction(add_later_ones)
        found = await list_incidents(MONDAY + timedelta(minutes=1), MONDAY + timedelta(minutes=4))
    assert [(one.number, one.time_to_acknowledge) for one in found] == [
        (2, timedelta(minutes=4)),
        (3, None),
        (4, None),
    ]


async def test_an_incident_is_read_with_its_timeline_and_its_whole_alerts():
    async with desk_with() as desk:
        await desk.send()
        await desk.command("ben", "/page checkout It is slow")
        await desk.command("ana", "/oncall ack 1")
        await desk.command("ana", "/oncall resolve 2")
        first, second = await get_incident(1), await get_incident(2)
        assert [(one.number, one.owner) for one in await open_incidents()] == [(1, "ana")]
        with pytest.raises(UsageError, match="no incident 3"):
            await get_incident(3)
    assert first.alerts == [alert()] and second.alerts == [{"text": "It is slow"}]
    assert first.timeline[-1] == (MONDAY, "Acknowledged by ana, for 1h.")
    assert second.resolved_by == "ana"
