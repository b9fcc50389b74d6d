"""Who leads, and which process has each run."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol

from robotlab.store.changes import Changes
from robotlab.store.records import QUEUED, Run
from robotlab.store.transaction import Transaction
from robotlab.store.worker import Worker


class Runs(Protocol):
    """What a coordinator asks of the runner."""

    async def run_queued(self, run_id: str) -> None:
        """Take a run from the queue, and return when it has parked or ended."""

    async def requeue(self, stalled: Mapping[str, int]) -> None:
        """Queue these runs again, unless they have left the workers that they are given with."""


class Bots(Protocol):
    """What a coordinator asks of the placement of bots. Each bot has a lock, by its name."""

    #: The bots that this process runs, and the commands of those. None means all commands.
    ours: Collection[str]
    commands: Collection[str] | None
    others: Collection[str]
    #: While a process that was set apart for paging lives, only such processes lead.
    is_pager: bool

    def follow(self, held: Collection[str], missing: Collection[str]) -> None:
        """This process holds these bots' locks, and no process holds those of the `missing`."""


class Subscribers(Protocol):
    def notify(self, changes: Changes) -> None: ...


class Coordinator(Worker):
    """This one is for a database that one process serves: it leads, and it has every run.

    A store that several processes share has a subclass.
    """

    is_shared = False

    def __init__(self) -> None:
        #: What `Run.worker` says of a run that this process has.
        self.worker: int | None = None
        self.has_peers = False
        self.is_leading = False
        self.has_started = False
        #: False on the command line, and in a process that is starting or stopping.
        self.takes_runs = False
        #: Whether this process is working on a run.
        self.is_busy = False

    def set_takeover(self, seconds: float) -> None:
        """Before the store opens: how long a silent process keeps its runs and its locks."""

    def manage(
        self, subscribers: Subscribers, runs: Runs, bots: Bots, leader_workers: Sequence[Worker]
    ) -> None:
        """Before `start`. The `leader_workers` work only while this process leads."""
        self._subscribers, self._runs, self._bots = subscribers, runs, bots
        self._leader_workers = leader_workers

    async def start(self) -> None:
        await self.start_leading()
        self._bots.follow(self._bots.ours, missing=())
        self.has_started = True

    def wake(self, changes: Changes) -> None:
        for worker in self._leader_workers:
            worker.wake(changes)

    def reloaded(self) -> None:
        if not self.is_shared:  # There, a new bot's lock is taken at the next renewal.
            self._bots.follow(self._bots.ours, missing=())
        for worker in self._leader_workers if self.is_leading else ():
            worker.reloaded()

    async def count_processes(self) -> int:
        return 1

    def quiesce(self) -> None:
        for worker in self._leader_workers:
            worker.quiesce()

    async def hand_over(self) -> None:
        """After `quiesce`: tasks may take long to finish, so let another process lead."""

    async def stop(self, grace: float = 0) -> None:
        await self.stop_leading(grace)

    async def start_leading(self) -> None:
        self.is_leading = True
        for worker in self._leader_workers:
            await worker.start()

    async def stop_leading(self, grace: float) -> None:
        self.is_leading = False
        for worker in reversed(self._leader_workers):
            await worker.stop(grace)

    def until_takeover(self) -> AbstractAsyncContextManager[None]:
        """Raises `TimeoutError` once this process has been silent long enough to be replaced."""
        return nullcontext()

    async def keep_others_out(self) -> None:
        """For a chat, which would lead and send nothing, and a copy, which would miss changes."""

    async def check_may_join(self) -> None:
        """Raises `StoreBusy` if another process keeps the others out."""

    # The rest is called inside transactions. Where it changes a run, the caller stores the run.

    def leads(self, tx: Transaction) -> bool:
        """A leader that was paused finds here, before it finds its lock gone, that it is not."""
        return True

    def owns(self, run: Run) -> bool:
        """Whether it is for this process to go on with a run."""
        return True

    def may_run(self, run: Run) -> bool:
        return True

    def place(self, tx: Transaction, run: Run) -> None:
        """For any run that is about to be stored: see that some process has it while it runs."""

    def take(self, tx: Transaction, run: Run) -> None:
        """Make a run this process's, or queue it if this process can't run it."""
        run.worker = self.worker

    def queue(self, tx: Transaction, run: Run) -> None:
        """Leave a run to whichever process can take it first."""
        run.worker = QUEUED

    def publish(self, tx: Transaction, changes: Changes) -> None:
        """Tell the other processes, once this is committed."""
