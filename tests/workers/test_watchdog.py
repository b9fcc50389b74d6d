"""A bot's code that blocks the event loop. The limit is shortened, since it runs on real time."""

import asyncio
import inspect
import itertools
import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from aiohttp import web

from robotlab import Bot
from robotlab.testing import Lab
from robotlab.workers import loop_sampler, watchdog
from tests.web.serving import figures, served


class Logged(logging.Handler):
    """`wait` blocks in the standard library until the watchdog has logged, as a request would."""

    def __init__(self):
        super().__init__()
        self.lines, self.event = [], threading.Event()
        self.wait = self.event.wait

    def emit(self, record):
        if "blocks the event loop" in record.getMessage():
            self.lines.append(record.getMessage())
            self.event.set()


@pytest.fixture(autouse=True)
def logged(monkeypatch):
    monkeypatch.setattr(watchdog, "LIMIT", 0.1)
    for module in (watchdog, loop_sampler):
        monkeypatch.setattr(module, "INTERVAL", 0.01)
    logging.getLogger("robotlab").addHandler(handler := Logged())
    yield handler
    logging.getLogger("robotlab").removeHandler(handler)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(n for n, line in enumerate(lines) if text in line)}."


async def test_it_is_named_while_it_blocks_and_counted_and_the_admins_hear_once(logged):
    bot = Bot("ops")

    @bot.command()
    async def fetch(ctx):
        logged.event.clear()
        return "Logged in time." if logged.wait(20) else "Not logged."

    with pytest.warns(RuntimeWarning, match="The command fetch blocks.*asyncio.to_thread"):
        async with served(bot, config={"admins": ["chi"]}) as lab:
            for _ in range(2):
                assert (await lab.command("ana", "/fetch")).last == "Logged in time."
            assert (await figures(lab))["event_loop_blocks_total fetch"] == 2
            await lab.restart()
            await lab.command("ana", "/fetch")
            [told] = lab.direct("chi").messages
    assert len(logged.lines) == 3
    for text in (*logged.lines, told.text):
        assert f"The command fetch blocks the event loop at {line_of(fetch, 'wait(')}" in text


async def test_code_that_computes_in_a_branch_of_a_run_is_named(logged):
    bot = Bot("ops")

    async def spin():
        sum(1 for _ in itertools.takewhile(lambda _: not logged.lines, range(10**8)))

    @bot.command()
    async def crunch(ctx):
        await asyncio.gather(spin())

    with pytest.warns(RuntimeWarning, match=f"command crunch .* {line_of(spin, 'takewhile')}"):
        async with Lab(bot) as lab:
            await lab.command("ana", "/crunch")


async def test_a_call_that_keeps_the_gil_is_named_as_it_ends(logged):
    bot = Bot("ops")

    @bot.command()
    async def match(ctx):
        re.match("(a+)+b", "a" * 24)

    with pytest.warns(RuntimeWarning, match=f"command match .* {line_of(match, 're.match')}"):
        async with Lab(bot) as lab:
            await lab.command("ana", "/match")


async def test_many_short_waits_are_named_though_another_thread_is_busy(logged):
    bot = Bot("ops")

    @bot.command()
    async def poll(ctx):
        threading.Thread(target=lambda: any(logged.lines for _ in range(10**8))).start()
        for number in range(500):
            if logged.lines:
                return
            eval(compile("\n" * number + "time.sleep(0.015)", "<frozen client>", "eval"))

    with pytest.warns(RuntimeWarning, match=f"command poll .* {line_of(poll, 'sleep')}"):
        async with Lab(bot) as lab:
            await lab.command("ana", "/poll")


async def test_code_that_a_library_generated_is_passed_over_for_its_caller(logged):
    bot = Bot("ops")
    generated = eval("lambda wait: wait(20)", {"__name__": "library"})

    @bot.command()
    async def fetch(ctx):
        generated(logged.wait)

    with pytest.warns(RuntimeWarning, match=f"command fetch .* {line_of(fetch, 'generated(')}"):
        async with Lab(bot) as lab:
            await lab.command("ana", "/fetch")


async def test_a_route_is_named_by_its_function(logged):
    bot = Bot("ops")

    @bot.route("GET", "/status")
    async def status(request):
        logged.wait(20)
        raise web.HTTPNoContent

    with pytest.warns(RuntimeWarning, match=f"function status .* {line_of(status, 'wait(')}"):
        async with served(bot) as lab:
            await lab.http.get("/status")


async def test_a_plain_def_short_turns_and_the_test_itself_are_not_blamed(logged):
    bot = Bot("ops")

    @bot.command()
    async def fine(ctx):
        await ctx.once("sleep", time.sleep, 0.2)
        for _ in range(40):
            time.sleep(0.005)
            await asyncio.sleep(0)

    async with Lab(bot) as lab:
        await lab.command("ana", "/fine")
        time.sleep(0.2)
    assert logged.lines == []


async def test_busy_threads_neither_get_a_quick_command_blamed_nor_hide_a_blocking_one(logged):
    bot = Bot("ops")

    @contextmanager
    def busy_threads():
        done = threading.Event()
        for _ in range(6):
            threading.Thread(target=lambda: any(done.is_set() for _ in range(10**8))).start()
        yield
        done.set()

    @bot.command()
    async def quick(ctx):
        with busy_threads():
            until = time.thread_time() + 0.04
            while time.thread_time() < until: ...  # fmt: skip

    @bot.command()
    async def fetch(ctx):
        with busy_threads():
            logged.wait(20)

    with pytest.warns(RuntimeWarning, match="command fetch"):
        async with Lab(bot) as lab:
            await lab.command("ana", "/quick")
            assert logged.lines == []
            await lab.command("ana", "/fetch")


PAUSED = """
import asyncio, os, signal, time
from robotlab import Bot
from robotlab.testing import Lab

bot = Bot("ops")

@bot.command()
async def quick(ctx):
    time.sleep(0.12)
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(0.12)
    return "Done."

async def main():
    async with Lab(bot) as lab:
        print((await lab.command("ana", "/quick")).last)

asyncio.run(main())
"""


def test_a_command_that_was_running_when_its_process_was_paused_is_not_blamed():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", PAUSED], **pipes) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        time.sleep(0.7)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.read() == "Done.\n"
