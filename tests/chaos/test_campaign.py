"""A short campaign. `make chaos` runs a long one."""

import pytest

from tests import postgres
from tests.chaos import checker
from tests.chaos.campaign import Plan, Round
from tests.chaos.stories import KINDS


@pytest.mark.timeout(240)
@pytest.mark.parametrize(("database", "processes"), [("sqlite", 1), ("postgresql", 3)])
async def test_the_promises_hold_through_kills(tmp_path, database, processes):
    server = postgres.shared() if database == "postgresql" else None
    plan = Plan(8, 1, processes, jobs_at_once=8, linger=0, pauses=0, database_restarts=0, outages=0)
    report = await Round(plan, tmp_path, server).run()
    assert not report.faults, f"{report}\nSee {tmp_path}."
    assert report.counts["kills"] == 8
    assert all(report.counts[f"jobs: {kind}"] for kind in KINDS), report.counts


@pytest.mark.timeout(240)
async def test_the_checker_notices_a_quorum_that_is_one_short(tmp_path):
    """It shows only where no second vote comes before the gate opens, which takes some jobs."""
    for seed in range(1, 9):
        plan = Plan(
            2, seed, jobs_at_once=12, linger=0, outages=0, broken="quorum", stops_at_a_fault=True
        )
        (folder := tmp_path / str(seed)).mkdir()
        report = await Round(plan, folder).run()
        if broken := {fault.promise for _, fault in report.faults} & {checker.NO_QUORUM}:
            break
    assert broken
