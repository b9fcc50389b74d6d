"""Inbound heartbeats, and what else must not take our own outage for a sender's silence."""

import asyncio
from unittest import mock

from robotlab import StoreError, seconds
from robotlab_oncall import bot
from tests.oncall.desk import KEY, desk_with, table

HOURLY = {"backup": {"every": "1h", "grace": "10m"}}


def hourly():
    return desk_with(services__checkout__heartbeats=HOURLY)


async def beat(desk, name="backup", key=KEY, method="GET"):
    url, headers = f"{desk.url}/heartbeats/{name}", {"Authorization": f"Bearer {key}"}
    async with desk.session.request(method, url, headers=headers) as response:
        await desk.lab.settle()
        return response.status


async def pause(desk, duration):
    """As for a suspended machine: time passes, and no alarm rings until it is over."""
    later = desk.lab.clock.now() + seconds(duration)
    with mock.patch.object(desk.lab.clock, "now", return_value=later):
        await desk.lab.advance(duration)


async def test_a_job_that_goes_quiet_pages_and_its_next_beat_resolves_that(database):
    async with hourly() as desk:
        await desk.lab.advance("30m")
        assert await beat(desk, "Backup", method="POST") == 200
        await desk.lab.advance("71m")
        assert desk.pages() == [("10:40", "ana")]
        assert "backup has gone quiet" in desk.ops
        assert "last heard Mon 04 Jan 2027 10:30 CET" in desk.ops
        assert "quiet: incident 1" in await desk.command("eve", "/oncall heartbeats")
        await beat(desk)
        assert "resolved: its heartbeat was heard again" in desk.ops
        assert await desk.open_numbers() == []


async def test_a_job_that_was_never_heard_is_noticed_through_restarts_and_wrong_calls():
    async with hourly() as desk:
        for _ in range(3):
            await desk.lab.advance("12m")
            await desk.lab.restart()
        assert (await beat(desk, key="wrong"), await beat(desk, "bakup")) == (401, 404)
        await desk.lab.advance("35m")
        assert desk.pages() == [("10:10", "ana")]
        assert "has never been heard" in desk.ops


async def test_a_beat_that_a_paused_server_stores_late_does_not_end_the_silence_after_it():
    async with hourly() as desk:
        async with desk.paused_in(beat(desk)):
            await desk.lab.advance("71m")
        assert await desk.open_numbers() == [1]


async def test_resolving_it_by_hand_does_not_end_the_watch():
    async with hourly() as desk:
        await desk.lab.advance("70m")
        await desk.command("ana", "/oncall resolve 1")
        await desk.lab.advance("70m")
        assert await desk.open_numbers() == [2]


async def test_a_restart_just_as_the_job_calls_gives_it_another_period():
    async with hourly() as desk:
        await beat(desk)
        await desk.lab.advance("59m")
        await desk.lab.stop()
        await desk.lab.advance("2m")
        await desk.lab.start()
        await desk.lab.advance("71m")
        assert desk.pages() == [("11:11", "ana")]


async def test_restarts_at_the_jobs_hour_do_not_hide_its_silence_for_good():
    async with hourly() as desk:
        await beat(desk)
        for _ in range(3):
            await desk.lab.advance("59m")
            await desk.lab.stop()
            await desk.lab.advance("1m")
            await desk.lab.start()
        await desk.lab.advance("11m")
        assert desk.pages() == [("12:10", "ana")]


async def test_a_long_pause_is_not_the_jobs_silence():
    async with hourly() as desk:
        await beat(desk)
        await pause(desk, "3h")
        await desk.lab.advance("71m")
        assert desk.pages() == [("13:10", "ana")]


async def test_a_beat_that_the_database_could_not_take_still_counts():
    async with hourly() as desk:
        await desk.lab.advance("1h")
        with mock.patch.object(bot, "transaction", side_effect=StoreError("The disk is full.")):
            assert await beat(desk) == 503
        # With no help from the timers, which in a cluster are another process's.
        async with asyncio.timeout(30):
            while "last heard" not in await desk.command("eve", "/oncall heartbeats"):
                await asyncio.sleep(0.05)
        await desk.lab.advance("1h")
        assert desk.pages() == []


async def test_a_heartbeat_that_leaves_the_configuration_resolves_its_incident():
    oncall = table(services__checkout__heartbeats=HOURLY)
    async with desk_with(oncall=oncall) as desk:
        await desk.lab.advance("70m")
        del oncall["services"]["checkout"]["heartbeats"]
        await desk.lab.restart()
        assert await desk.status() == "resolved"


async def test_a_long_pause_is_not_an_alert_senders_silence():
    async with desk_with(services__checkout__stale_after="2h") as desk:
        await desk.send()
        await desk.lab.advance("31m")
        await pause(desk, "3h")
        await desk.lab.advance("59m")
        assert await desk.status() == "unanswered"
        await desk.lab.advance("2m")
        assert await desk.status() == "resolved"
