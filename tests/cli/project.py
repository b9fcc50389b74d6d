"""A folder with a robotlab.toml, and the `robotlab` command run in it."""

import asyncio
import io
import json
import os
import re
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile
from unittest import mock

import aiohttp

from robotlab.cli import main
from tests.cli.forks import Fork

ANA, BEN, CHI = "U0ANA", "U0BEN", "U0CHI"
PLAIN_BOT = Path(__file__).with_name("plain_bot.py")
RELEASE_BOT = Path(__file__).with_name("release_bot.py")
PEOPLE = f"""
[people]
ana = {{ slack = "{ANA}" }}
ben = {{ slack = "{BEN}" }}
chi = {{ slack = "{CHI}" }}
"""
_TIMEOUT = 60


@dataclass
class Ending:
    status: int
    out: str
    err: str

    def __post_init__(self):
        assert "Traceback" not in self.out + self.err, self.out + self.err

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


class Process:
    """A running command. `output` is what it has written so far, to either stream."""

    def __init__(self, process, keyboard, screen):
        self.process, self.keyboard = process, keyboard
        self.output = ""
        self._changed = asyncio.Condition()
        self._reading = asyncio.create_task(self._read(screen))
        self._ended = False

    async def wait_for(self, pattern):
        with suppress(TimeoutError):  # The assertion shows more.
            async with asyncio.timeout(_TIMEOUT), self._changed:
                await self._changed.wait_for(lambda: self._ended or re.search(pattern, self.output))
        match = re.search(pattern, self.output)
        assert match, self.output
        return match

    def type(self, line):
        self.keyboard.write(f"{line}\n".encode())

    def signal(self, number):
        self.process.send_signal(number)

    async def end(self, number=None):
        """Its exit status, after a signal if one is given."""
        if number and self.process.returncode is None:
            self.signal(number)
        async with asyncio.timeout(_TIMEOUT):
            await self._reading
            if self.keyboard:
                self.keyboard.close()
            return await self.process.wait()

    async def kill(self):
        assert await self.end(signal.SIGKILL) == -signal.SIGKILL, self.output

    async def health(self):
        async with aiohttp.ClientSession() as http, http.get(f"{self.url}/healthz") as response:
            return response.status

    async def _read(self, screen):
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, screen)
        while not self._ended:
            line = await reader.readline()
            async with self._changed:
                self.output += line.decode()
                self._ended = not line
                self._changed.notify_all()


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "robotlab.toml"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("ROBOTLAB_")}
        self.environment["PYTHONIOENCODING"] = "utf-8"
        self._started = []

    def configure(self, tables="", *, bots=(PLAIN_BOT,), port=0, people=PEOPLE):
        listed = json.dumps([str(bot) for bot in bots])
        self.config.write_text(
            f'bots = {listed}\n[http]\nlisten = "127.0.0.1:{port}"\n{people}\n{tables}'
        )

    @property
    def effects(self):
        """What the sample bots have done to the world, in order."""
        path = self.folder / "effects.log"
        return path.read_text().splitlines() if path.exists() else []

    async def until_effect(self, effect):
        async with asyncio.timeout(_TIMEOUT):
            while effect not in self.effects:
                await asyncio.sleep(0.02)

    async def run(self, *arguments, lines=()):
        """In a new Python, which imports only what the command asks for, to its end."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "robotlab", *arguments),
            cwd=self.folder,
            env=self.environment,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
        typed = "".join(f"{line}\n" for line in lines).encode()
        try:
            out, err = await asyncio.wait_for(process.communicate(typed), _TIMEOUT)
        finally:
            if process.returncode is None:
                process.kill()
        return Ending(process.returncode, out.decode(), err.decode())

    async def run_forked(self, *arguments):
        """In a process that has the libraries already, to its end. For commands that serve."""
        with open(os.devnull) as nothing, TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            streams = [stream.fileno() for stream in (nothing, out, err)]
            process = Fork(arguments, self.folder, self.environment, streams)
            try:
                status = await asyncio.wait_for(process.wait(), _TIMEOUT)
            finally:
                process.send_signal(signal.SIGKILL)
            out.seek(0)
            err.seek(0)
            return Ending(status, out.read(), err.read())

    async def call(self, *arguments):
        """In this process, which is quicker. For commands that run no platform."""
        argv = ["robotlab", *arguments, "--config", str(self.config)]
        out, err = io.StringIO(), io.StringIO()

        def call_main():
            with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
                try:
                    main()
                except SystemExit as ending:
                    return ending.code

        return Ending(await asyncio.to_thread(call_main), out.getvalue(), err.getvalue())

    async def start(self, *arguments, stdin=PIPE, fresh=False):
        keyboard, (screen, output) = None, os.pipe()
        if stdin == PIPE:
            typed, keys = os.pipe()
            keyboard = io.FileIO(keys, "w")
        else:
            typed = os.open(os.devnull, os.O_RDONLY) if stdin == DEVNULL else os.dup(stdin)
        streams = (typed, output, output)
        process = Fork(arguments, self.folder, self.environment, streams, fresh=fresh)
        os.close(typed)
        os.close(output)
        self._started.append(Process(process, keyboard, io.FileIO(screen)))
        return self._started[-1]

    async def serve(self, slack=None, *, fresh=False):
        server = await self.start("serve", stdin=DEVNULL, fresh=fresh)
        server.url = (await server.wait_for(r"Ready on (http://127\.0\.0\.1:\d+)"))[1]
        if slack and slack.mode == "http":
            slack.request_url = f"{server.url}/slack/events"
        elif slack:
            await slack.connected()
        return server

    async def close(self):
        for process in self._started:
            await process.end(signal.SIGKILL)
