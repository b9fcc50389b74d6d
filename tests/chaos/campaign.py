"""One round of a campaign: a new installation, kept busy while its processes are killed."""

import asyncio
import itertools
import signal
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.chaos import checker
from tests.chaos.evidence import TICK, Job, Upset
from tests.chaos.processes import Process, operate
from tests.chaos.promises import TIME_TO_RECORD
from tests.chaos.report import Report
from tests.chaos.stories import KINDS, Story
from tests.chaos.world import World

#: Seconds for which a silent process keeps its work, on PostgreSQL.
TAKEOVER = 3
#: A process is killed after up to this many more calls to the services, or sends, or seconds.
_MOST_CALLS, _MOST_SENDS, _LONGEST_SILENCE = 80, 20, 3
#: The share of kills that are followed by another during start-up, and that follow a cut.
_DURING_START, _CUT = 0.1, 0.1
#: The least and the most seconds of a long outage. It outlasts Slack's retries and short timeouts.
_OUTAGE = (7, 10)


@dataclass
class Plan:
    kills: int
    seed: object
    processes: int = 1
    #: How Slack reaches the bot: "socket" or "http".
    slack: str = "socket"
    kinds: tuple[str, ...] = KINDS
    jobs_at_once: int = 12
    #: Seconds for which the services go on failing after the last kill, so that some of their
    #: failures have to be got over without a restart.
    linger: float = 5
    #: Seconds in which all must be finished, once nothing fails any more.
    patience: float = 120
    #: On PostgreSQL, the share of kills that come after a pause, and after a database restart.
    pauses: float = 0.06
    database_restarts: float = 0.03
    #: The share of kills that come after a long outage.
    outages: float = 0.06
    #: Guards to break, from broken_guards.py, with commas between them.
    broken: str | None = None
    #: Then what is merely unfinished is reported too.
    stops_at_a_fault: bool = False


class Round:
    """With no `postgres` server, it is on SQLite."""

    def __init__(self, plan, folder, postgres=None):
        self._plan, self._folder, self._postgres = plan, folder, postgres
        self._random = Random(f"{plan.seed} kills")
        # Every third has no HTTP port.
        commands = itertools.islice(itertools.cycle(["serve", "serve", "worker"]), plan.processes)
        self._processes = [
            Process(command, folder, folder / f"{number}-{command}.log")
            for number, command in enumerate(commands, 1)
        ]
        services, sleepers = Random(f"{plan.seed} services"), 4 + plan.kills
        self.world = World(folder, services, self._processes, plan.slack, sleepers)
        self._counts = self.world.counts
        self._told = [kind for kind in plan.kinds if kind != "schedule"]
        self._kinds = itertools.cycle(self._told)
        #: How many stories have yet to give their command.
        self._beginning = 0
        self._background = set()
        #: Each process's latest.
        self._pauses = {}
        self._outages = itertools.cycle([self._be_down, self._take_no_writes, self._lose_events])
        self._is_ending = False

    async def run(self):
        async with self.world as world:
            self._configure()
            try:
                async with asyncio.TaskGroup() as self._group:
                    await self._play()
                    # A kill can make the bot break its rate limits, which is no broken promise.
                    self._counts.update(
                        f"Pushover saw: {one}" for one in world.phones.pushover.violations
                    )
                    report = Report(world.jobs.values(), world.upsets, world.counts)
                    for task in self._background:
                        task.cancel()
            finally:
                for process in self._processes:
                    process.end()
        report.save_transcripts(self._folder)
        return report

    def _configure(self):
        settings, more_bots = "", []
        if self._postgres:
            url = self._postgres.new_database()
            settings = f'database = "{url}"\n[server]\ntakeover = {TAKEOVER}'
        if self._plan.broken:
            (self._folder / "broken.txt").write_text(self._plan.broken)
            more_bots = [Path(__file__).with_name("broken_guards.py")]
        has_schedules = "schedule" in self._plan.kinds
        self.world.install(settings, has_schedules=has_schedules, more_bots=more_bots)

    async def _play(self):
        plan, world = self._plan, self.world
        for process in self._processes:
            process.start()
        # Mail from before the very first start is not for the bot.
        await self._until_all_are_ready()
        await world.discord.until(lambda: world.discord.commands, timeout=60)
        world.is_failing = True
        self._spawn(self._release_held_runs())
        if "schedule" in plan.kinds:
            self._spawn(self._expect_schedules())
        for _ in range(plan.jobs_at_once if self._told else 0):
            self._spawn(self._give_jobs())
        while self._counts["kills"] < plan.kills:
            await self._kill_one()
        await asyncio.sleep(plan.linger)
        world.is_failing, self._is_ending = False, True
        await self._until_all_are_ready()
        await self._until_finished()
        # In a short round, kills may have cut off every command of some kind.
        if missing := set(self._told) - {job.kind for job in world.jobs.values() if job.posts}:
            await asyncio.gather(*map(self._give_a_job, missing))
            await self._until_finished()

    def _spawn(self, work):
        task = self._group.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def _until_all_are_ready(self):
        for process in self._processes:
            await process.until_ready()

    async def _give_jobs(self):
        """One after another, so that a slow machine is kept busy and is not swamped."""
        while not self._is_ending:
            await self._give_a_job(next(self._kinds))

    async def _give_a_job(self, kind):
        world = self.world
        if kind == "ladder" and not world.phones.unused:
            await asyncio.sleep(0.1)
            return
        job = world.add(Job(world.next_name(), kind, edition=world.edition))
        self._beginning += 1
        await Story(world, job, Random(f"{self._plan.seed} {job.name}"), self._spawn).begin()
        self._beginning -= 1
        with suppress(TimeoutError):
            async with asyncio.timeout(60):
                if job.is_acknowledged:
                    await world.until(job, lambda: checker.is_over(job, world.upsets))

    async def _expect_schedules(self):
        """No outage lasts a schedule's whole minute, so none of their times may be passed over."""
        for due in itertools.count(int(time.time() // TICK + 1) * TICK, TICK):
            self.world.job_named(f"job{due}").is_acknowledged = True
            await asyncio.sleep(due - time.time())
            if self._is_ending:
                return

    async def _release_held_runs(self):
        """The server cannot tell our kills from a run that keeps killing it. An operator can."""
        while True:
            for run in filter(None, map(checker.held_run, self.world.threads())):
                await operate(self._folder, "release", run)
            await asyncio.sleep(1)

    async def _kill_one(self):
        plan, random = self._plan, self._random
        await random.choice(self._processes).until_ready()
        if random.random() < _CUT:
            self.world.cut_a_connection()
        if self._postgres and random.random() < plan.pauses:
            await self._pause()
        if self._postgres and random.random() < plan.database_restarts:
            await self._restart_the_database()
            self._counts["database restarts"] += 1
        if random.random() < plan.outages:
            await self._until_all_are_ready()
            await next(self._outages)(random.uniform(*_OUTAGE))
        victim = await self._at_a_call(lambda: self._kill(self._pick()))
        victim.start()
        if random.random() < _DURING_START and self._counts["kills"] < plan.kills:
            await asyncio.sleep(random.uniform(0, victim.start_took))
            self._kill(victim).start()

    def _pick(self):
        ready = [process for process in self._processes if process.is_ready]
        return self._random.choice([process for process in ready if process.is_working] or ready)

    async def _at_a_call(self, act):
        """Act before the reply to some call, or a moment after it.

        Counting calls and not seconds keeps a process's life about as full on any machine.
        """
        only_sends = self._random.random() < 0.5
        left = self._random.randint(1, _MOST_SENDS if only_sends else _MOST_CALLS)
        delay = self._random.uniform(0, self._random.choice([0, 0.02, 0.1]))
        reached, acted = asyncio.Event(), []

        def count(is_send):
            nonlocal left
            if (is_send or not only_sends) and (left := left - 1) == 0:
                reached.set()
                if not delay:
                    acted.append(act())

        self.world.on_call = count
        with suppress(TimeoutError):
            await asyncio.wait_for(reached.wait(), _LONGEST_SILENCE)
        self.world.on_call = lambda is_send: None
        await asyncio.sleep(delay)
        return acted[0] if acted else act()

    def _kill(self, victim):
        when = "working" if victim.is_working else "waiting"
        self._counts.update(["kills", f"kills while {when if victim.is_ready else 'starting'}"])
        victim.signal(signal.SIGKILL)
        now, pause = time.time(), self._pauses.pop(victim, None)
        self.world.upsets.append(Upset("kill", now, now))
        if pause and now < pause.ended + TIME_TO_RECORD:
            self.world.upsets.append(Upset("kill on waking", pause.began, now))
        return victim

    async def _pause(self):
        """For longer than the others wait before they take its work."""

        def stop_one():
            (sleeper := self._pick()).signal(signal.SIGSTOP)
            return sleeper, time.time()

        await self._until_all_are_ready()
        sleeper, began = await self._at_a_call(stop_one)
        await asyncio.sleep(TAKEOVER * self._random.uniform(1.5, 3))
        sleeper.signal(signal.SIGCONT)
        self._pauses[sleeper] = Upset("pause", began, time.time())
        self.world.upsets.append(self._pauses[sleeper])
        self._counts["pauses"] += 1

    async def _restart_the_database(self, down_for=0):
        await self._until_all_are_ready()
        began = time.time()
        await asyncio.to_thread(self._postgres.stop, self._random.choice(["immediate", "fast"]))
        await asyncio.sleep(down_for)
        await asyncio.to_thread(self._postgres.start)
        self.world.upsets.append(Upset("database outage", began, time.time()))

    async def _be_down(self, seconds):
        self._counts["long outages: every process down"] += 1
        for process in self._processes:
            self._kill(process)
        await asyncio.sleep(seconds)
        for process in self._processes:
            process.start()
        await self._until_all_are_ready()

    async def _take_no_writes(self, seconds):
        self._counts["long outages: no writes"] += 1
        if self._postgres:
            await self._restart_the_database(seconds)
            return
        began = time.time()
        with closing(sqlite3.connect(self._folder / "robotlab.db", check_same_thread=False)) as db:
            await asyncio.to_thread(db.execute, "BEGIN IMMEDIATE")
            await asyncio.sleep(seconds)
        self.world.upsets.append(Upset("database outage", began, time.time()))

    async def _lose_events(self, seconds):
        self._counts["long outages: events lost"] += 1
        self.world.loses_events = True
        await asyncio.sleep(seconds)
        self.world.loses_events = False

    async def _until_finished(self):
        """Until nothing is owed and the bot has fallen silent, or there is a fault to stop at."""
        give_up_at, calls = time.monotonic() + self._plan.patience, None
        while time.monotonic() < give_up_at:
            self.world.read_effects()
            jobs, upsets = self.world.jobs.values(), self.world.upsets
            owed = {fault.is_owed for job in jobs for fault in checker.faults_in(job, upsets)}
            if True not in owed and not self._beginning and calls == self._counts["calls"]:
                return
            if False in owed and self._plan.stops_at_a_fault:
                return
            calls = self._counts["calls"]
            await asyncio.sleep(0.5)
