"""The `robotlab` processes of a campaign."""

import asyncio
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from tests.cli.forks import Fork
from tests.email.servers import certificates

_READY = re.compile(r"robotlab: Ready (?:on (http://127\.0\.0\.1:\d+)|as a worker)")
_RELOADED = re.compile(r"(Reloaded\.|Not reloaded|The reload did not finish).*\n")
_LONGEST_START = 120


def _start(arguments, folder, log):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("ROBOTLAB_")}
    # Loading the machine's own authorities would take much of each start.
    environment["SSL_CERT_FILE"] = str(certificates()[0])
    with open(os.devnull) as nothing, open(log, "a") as output:
        streams = (nothing.fileno(), output.fileno(), output.fileno())
        return Fork(arguments, folder, environment, streams)


async def operate(folder, *arguments):
    """Runs a command to its end."""
    await _start(arguments, folder, os.devnull).wait()


class Process:
    """One `robotlab serve` or `robotlab worker`, through all its lives."""

    def __init__(self, command, folder, log):
        self._command, self._folder, self._log = command, folder, log
        self._fork = self._watching = None
        self.is_ready = False
        #: Only while it is ready: once it is dead, the port may be someone else's.
        self.url = None
        #: Seconds that its latest whole start took.
        self.start_took = 0.5

    def start(self):
        self.end()
        self._note("started")
        read_from = self._log.stat().st_size
        self._fork = _start([self._command], self._folder, self._log)
        self._watching = asyncio.create_task(self._watch_start(read_from))

    async def until_ready(self):
        await self._watching

    async def reload(self, counts):
        """Send SIGHUP until it says that it has reloaded, or is killed and so reads its files."""
        while True:
            while not self.is_ready:  # Early in its start, the signal would kill it.
                await asyncio.sleep(0.02)
            fork, written = self._fork, ""
            with self._log.open() as log:
                log.seek(0, os.SEEK_END)
                self.signal(signal.SIGHUP)
                while not (said := _RELOADED.search(written)):
                    if self._fork is not fork or not self.is_ready:
                        counts["reloads cut off by a kill"] += 1
                        return
                    await asyncio.sleep(0.02)
                    written += log.read()
            if said[1] == "Reloaded.":
                counts["reloads"] += 1
                return
            reason = re.sub(r"\d+", "N", said[0].strip())  # so that like reasons are added up
            counts[f"reloads that failed, and were repeated: {reason}"] += 1
            await asyncio.sleep(1)

    def signal(self, number):
        self._fork.send_signal(number)
        self._note(signal.Signals(number).name)
        if number == signal.SIGKILL:
            self.is_ready, self.url = False, None

    def end(self):
        if self._fork:
            self._watching.cancel()
            self.is_ready, self.url, fork, self._fork = False, None, self._fork, None
            fork.send_signal(signal.SIGKILL)
            status = fork.join()
            assert status == -signal.SIGKILL, f"It exited by itself, with {status}: {self._log}"

    @property
    def is_working(self):
        """Whether a thread is running, or waiting for a core or the disk. Only Linux tells."""
        for thread in Path(f"/proc/{self._fork and self._fork.pid}/task").glob("*/stat"):
            with suppress(OSError):
                if thread.read_text().rpartition(") ")[2][0] in "RD":
                    return True
        return False

    async def _watch_start(self, read_from):
        began, written = time.monotonic(), ""
        with self._log.open() as log:
            log.seek(read_from)
            while not (ready := _READY.search(written.rpartition("\n")[0])):
                has_failed = re.search("(?m)^Error: ", written)
                is_late = time.monotonic() > began + _LONGEST_START
                assert not (has_failed or is_late), f"It did not start:\n{written}"
                await asyncio.sleep(0.01)
                written += log.read()
        self.is_ready, self.url, self.start_took = True, ready[1], time.monotonic() - began

    def _note(self, what):
        with self._log.open("a") as log:
            print(f"--- {time.time():.3f} {what}", file=log)
