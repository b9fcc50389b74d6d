"""Runs the same work through RobotLab, LangGraph, DBOS and a floor, and prints the ratios.

docs/reference/performance.md has the method.
"""

import argparse
import os
import platform
import signal
import sqlite3
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks import growth, report, scale, timing
from benchmarks.processes import measure, running
from tests.postgres import Postgres
from tests.slow_network import SlowNetwork

CONTENDERS = ("robotlab", "langgraph", "dbos", "floor")
PARTS = ("memory", "sqlite", "postgresql", "network", "growth", "scale")
#: Seconds that the network part adds to each round trip.
ADDED_DELAY = 0.002


def in_rounds(names, rounds, measure_one):
    """The contenders take turns, so that a busy minute hurts them all. Returns the medians."""
    taken = {name: [] for name in names}
    for number in range(rounds):
        for name in names:
            # One round of DBOS takes as long as three of all the others.
            if number == 0 or name != "dbos":
                taken[name].append(measure_one(name))
    return {name: medians(figures) for name, figures in taken.items()}


def medians(rounds):
    return {key: median(figures[key] for figures in rounds) for key in rounds[0]}


def compare_in_memory(options):
    names = [name for name in options.contenders if name != "dbos"]
    # These rounds are short, so one busy second would sway a few of them.
    figures = in_rounds(names, 3 * options.rounds, lambda name: measure(timing.in_memory, name))
    report.comparison("In memory", figures, report.IN_MEMORY)


def compare_stored(options, title, new_database, rows):
    def measure_one(name):
        figures, database = (
            measure(timing.stored, name, new_database(), options.runs),
            new_database(),
        )
        with running(timing.park_until_killed, name, database, options.runs) as ticket:
            killed_at = time.time()
        shipped_at = measure(timing.answer_until_killed, name, database, ticket)
        return figures | {"restart": shipped_at - killed_at}

    report.comparison(title, in_rounds(options.contenders, options.rounds, measure_one), rows)


def compare_over_a_network(options, server):
    network = SlowNetwork(server.url(), ADDED_DELAY)

    def measure_one(name):
        rates = measure(
            timing.over_a_network, name, network.to(server.new_database()), options.runs
        )
        return rates | measure(timing.round_trips, name, server.new_database())

    names = [name for name in options.contenders if name in ("robotlab", "langgraph")]
    title = f"PostgreSQL, {ADDED_DELAY * 1e3:g} ms away"
    report.comparison(title, in_rounds(names, options.rounds, measure_one), report.NETWORK)


def measure_scale(options, new_database):
    figures = {}
    for runs in (0, 1_000, options.parked):
        database = new_database()
        filled = measure(scale.fill, database, runs)
        figures[runs] = filled | medians([measure(scale.start_up, database) for _ in range(3)])
        if runs:
            figures[runs] |= measure(scale.use, database)
        else:
            del figures[runs]["park"]
    report.scale(figures)
    report.finished(options.parked, measure(scale.finish, database, options.parked))
    print(f"`robotlab --help` takes {scale.help_seconds():.2f} s.")


def main(options, folder):
    def new_file():
        return f"sqlite:///{Path(tempfile.mkdtemp(dir=folder), 'bench.db').absolute()}"

    print(
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"LangGraph {version('langgraph')}, DBOS {version('dbos')}; {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f} before the run."
    )
    if "memory" in options.parts:
        compare_in_memory(options)
    if "sqlite" in options.parts:
        compare_stored(options, "SQLite", new_file, report.SQLITE)
    if {"postgresql", "network"} & set(options.parts):
        server = Postgres(durable=True)
        try:
            if "postgresql" in options.parts:
                compare_stored(options, "PostgreSQL", server.new_database, report.POSTGRESQL)
            if "network" in options.parts:
                compare_over_a_network(options, server)
        finally:
            server.remove()
    if "growth" in options.parts:
        report.growth(
            {
                case: {n: measure(growth.cost, case, n) for n in growth.SIZES}
                for case in growth.CASES
            }
        )
    if "scale" in options.parts:
        measure_scale(options, new_file)


def parse_options():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=1_000, help="approval runs in each round")
    parser.add_argument("--parked", type=int, default=100_000, help="runs in the scale part")
    parser.add_argument("--folder", help="where the databases go; by default a temporary folder")
    options = parser.parse_args()
    if min(options.rounds, options.runs) < 1 or options.parked <= 1_000:
        parser.error("--rounds and --runs must be 1 or more, and --parked more than 1000.")
    return options


if __name__ == "__main__":
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        main(options, folder)
