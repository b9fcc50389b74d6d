"""A short campaign. `make chaos` runs a long one."""

import pytest

from tests import postgres
from tests.chaos.campaign import Plan, Round
from tests.chaos.promises import NO_QUORUM
from tests.chaos.stories import KINDS


@pytest.mark.timeout(240)
@pytest.mark.parametrize(("database", "processes"), [("sqlite", 1), ("postgresql", 3)])
async def test_the_promises_hold_through_kills(tmp_path, database, processes):
    server = postgres.shared() if database == "postgresql" else None
    quiet = {"linger": 0, "pauses": 0, "database_restarts": 0, "outages": 0}
    plan = Plan(3, 1, processes, jobs_at_once=len(KINDS) - 1, **quiet)
    report = await Round(plan, tmp_path, server).run()
    assert not report.faults, f"{report}\nSee {tmp_path}."
    assert report.counts["kills"] == 3
    assert all(report.counts[f"jobs: {kind}"] for kind in KINDS), report.counts


@pytest.mark.timeout(240)
async def test_the_checker_notices_a_quorum_that_is_one_short(tmp_path):
    plan = Plan(0, 1, kinds=("lone vote",), linger=0, broken="quorum", stops_at_a_fault=True)
    report = await Round(plan, tmp_path).run()
    assert NO_QUORUM in {fault.promise for _, fault in report.faults}
