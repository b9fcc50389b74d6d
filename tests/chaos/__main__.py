"""The long crash campaign: `make chaos`. docs/reference/reliability.md describes it."""

import argparse
import asyncio
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import tests.conftest  # noqa: F401 (it keeps any proxy out of the way)
from tests.chaos.campaign import Plan, Round
from tests.chaos.stories import KINDS
from tests.postgres import Postgres


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--processes", type=int, help="by default 1 on SQLite and 3 on PostgreSQL")
    parser.add_argument("--round", type=int, default=100, help="kills for each new installation")
    parser.add_argument("--patience", type=float, default=Plan.patience, help="seconds to finish")
    parser.add_argument("--pauses", type=float, default=Plan.pauses, help="for each kill")
    parser.add_argument("--restarts", type=float, default=Plan.database_restarts, help="likewise")
    parser.add_argument("--outages", type=float, default=Plan.outages, help="likewise")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="of job")
    parser.add_argument("--break", dest="broken", help="functions in broken_guards.py, with commas")
    options = parser.parse_args()
    if options.processes is None:
        options.processes = 1 if options.database == "sqlite" else 3
    if min(options.kills, options.processes, options.round) < 1:
        parser.error("--kills, --processes and --round must be 1 or more.")
    if options.database == "sqlite" and options.processes > 1:
        parser.error("One process serves a SQLite database. Use --database postgresql.")
    return options


def main():
    options, began = read_options(), time.monotonic()
    totals, faults = Counter(), 0
    postgres = Postgres() if options.database == "postgresql" else None
    for number, done in enumerate(range(0, options.kills, options.round), 1):
        plan = Plan(
            kills=min(options.round, options.kills - done),
            seed=f"{options.seed}.{number}",
            processes=options.processes,
            slack="socket" if number % 2 else "http",
            kinds=tuple(options.kinds),
            patience=options.patience,
            pauses=options.pauses,
            database_restarts=options.restarts,
            outages=options.outages,
            broken=options.broken,
        )
        folder = Path(tempfile.mkdtemp(prefix="robotlab-chaos-"))
        try:
            report = asyncio.run(Round(plan, folder, postgres).run())
        except Exception:  # The other rounds still have something to tell.
            traceback.print_exc()
            print(f"Round {number} broke off, which counts as a fault. See {folder}.", flush=True)
            faults += 1
            continue
        totals.update(report.counts)
        faults += len(report.faults)
        print(f"Round {number}: {plan.kills} kills, {len(report.faults)} faults.", flush=True)
        if report.faults:
            print(report, f"Logs, transcripts and the bot's files: {folder}", sep="\n", flush=True)
        else:
            shutil.rmtree(folder)
    for name, count in sorted(totals.items()):
        print(f"{count:8,} {name}")
    print(f"{faults:8,} faults, in {(time.monotonic() - began) / 60:.1f} minutes")
    return bool(faults)


signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops its servers
sys.exit(main())
