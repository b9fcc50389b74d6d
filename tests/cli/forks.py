"""Real `robotlab` processes, forked from one that has imported the libraries.

Importing takes seconds, which would be most of any test that kills and restarts a server.
"""

import asyncio
import multiprocessing
import os
import sys
from multiprocessing import forkserver, reduction
from pathlib import Path
from unittest import mock

from robotlab.cli import main

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.cli.preloaded"])


class _Inherited(int):
    """A file descriptor that the child gets a copy of."""

    def __reduce__(self):
        return _detach, (reduction.DupFd(int(self)),)


def _detach(copy):
    return copy.detach()


class Fork:
    """`streams` are the file descriptors for its input, its output and its errors.

    A `fresh` one becomes a new Python, which has imported nothing.
    """

    def __init__(self, arguments, folder, environment, streams, *, fresh=False):
        with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[2])):
            forkserver.ensure_running()
        given = (list(arguments), str(folder), environment, list(map(_Inherited, streams)), fresh)
        self._process = _context.Process(target=_be_robotlab, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def join(self):
        self._process.join()
        return self.returncode

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.01)
        return self.returncode


def _be_robotlab(arguments, folder, environment, streams, fresh):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if fresh:
        os.execv(sys.executable, [sys.executable, "-m", "robotlab", *arguments])
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8", closefd=False)
    sys.argv = ["robotlab", *arguments]
    main()
