"""Debian's prometheus-alertmanager as the sender, on loopback and with clustering off."""

import asyncio
import json
import os
import shutil
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from tests.oncall.desk import KEY
from tests.ports import free_port

PROGRAM = shutil.which("prometheus-alertmanager")


@pytest.fixture(autouse=True)
def installed():
    if PROGRAM is None:
        missing = "Alertmanager is missing. Install it: apt-get install prometheus-alertmanager"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


def webhook_to(desk, **options):
    authorization = {"authorization": {"credentials": KEY}}
    hook = {"url": f"{desk.url}/alerts/alertmanager", "http_config": authorization, **options}
    return {"webhook_configs": [hook]}


def events_to(desk):
    severity = "{{ .CommonLabels.severity }}"
    service = {"url": f"{desk.url}/v2/enqueue", "routing_key": KEY, "severity": severity}
    return {"pagerduty_configs": [service]}


async def eventually(check):
    async with asyncio.timeout(30):
        while True:
            with suppress(aiohttp.ClientConnectionError):
                if await check():
                    return
            await asyncio.sleep(0.02)


class Alertmanager:
    def __init__(self, url, session):
        self._url, self._session = url, session
        self._began = datetime.now(UTC) - timedelta(minutes=1)

    async def report(self, **instances):
        """Each keyword is an instance, and says whether its alert is firing."""
        now = datetime.now(UTC)
        alerts = [
            {
                "labels": {"alertname": "QueueLong", "instance": name, "severity": "critical"},
                "startsAt": self._began.isoformat(),
                "endsAt": (now + timedelta(hours=1) if firing else now).isoformat(),
            }
            for name, firing in instances.items()
        ]
        async with self._session.post(f"{self._url}/api/v2/alerts", json=alerts) as response:
            assert response.status == 200, await response.text()

    async def is_ready(self):
        async with self._session.get(f"{self._url}/-/ready") as response:
            return response.status == 200

    async def count(self, metric):
        async with self._session.get(f"{self._url}/metrics") as response:
            lines = (await response.text()).splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(metric + "{"))


@asynccontextmanager
async def alertmanager(desk, folder, receiver):
    route = {"receiver": "us", "group_by": ["alertname"], "group_wait": "0s"}
    route |= {"group_interval": "200ms", "repeat_interval": "200ms"}
    config = folder / "alertmanager.yml"
    config.write_text(json.dumps({"route": route, "receivers": [{"name": "us", **receiver}]}))
    address = f"127.0.0.1:{free_port()}"
    process = await asyncio.create_subprocess_exec(
        PROGRAM,
        f"--config.file={config}",
        f"--storage.path={folder / 'data'}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    )
    try:
        sender = Alertmanager(f"http://{address}", desk.session)
        await eventually(sender.is_ready)
        yield sender
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def until_paged(desk, times):
    async def was_paged():
        await desk.lab.settle()
        return desk.paged() == ["ana"] * times

    await eventually(was_paged)


async def until_repeated(sender):
    """Three more requests have begun, so at least one that began after now has been answered."""
    metric = "alertmanager_notification_requests_total"
    target = await sender.count(metric) + 3

    async def has_repeated():
        return await sender.count(metric) >= target

    await eventually(has_repeated)


@pytest.mark.parametrize("receiver_for", [webhook_to, events_to])
async def test_an_incident_from_its_first_alert_to_its_last(desk, tmp_path, receiver_for):
    async def is_resolved():
        return await desk.open_numbers() == []

    async with alertmanager(desk, tmp_path, receiver_for(desk)) as sender:
        await sender.report(q1=True)
        await until_paged(desk, 1)
        assert "(checkout, critical)" in desk.ops and "QueueLong" in desk.ops
        await desk.ops.click("ana", "Acknowledge")
        await until_repeated(sender)
        assert await desk.status() == "acknowledged"

        await sender.report(q2=True)
        await until_paged(desk, 2)
        await sender.report(q1=False, q2=False)
        await eventually(is_resolved)
        assert len(desk.threads()) == 1
        assert await sender.count("alertmanager_notification_requests_failed_total") == 0


async def test_a_truncated_resolution_closes_nothing(desk, tmp_path):
    async with alertmanager(desk, tmp_path, webhook_to(desk, max_alerts=1)) as sender:
        await sender.report(q1=True, q2=True)
        await until_paged(desk, 1)
        await until_repeated(sender)
        await sender.report(q1=False)
        await until_repeated(sender)
        assert await desk.open_numbers() == [1]
        assert (await desk.incident()).firing == 1


async def test_an_alert_that_got_503_is_sent_again(desk, tmp_path):
    async with alertmanager(desk, tmp_path, webhook_to(desk)) as sender:
        await desk.lab.stop()
        await sender.report(q1=True)
        await eventually(lambda: sender.count("alertmanager_notification_requests_failed_total"))
        await desk.lab.start()
        await until_paged(desk, 1)
