import io
import json
import logging
import re
import sys
import threading

import pytest
from pydantic import SecretStr

from robotlab import Bot, Context, seconds
from robotlab.cli import logs
from robotlab.testing import Lab

TOKEN = 'xoxb-"quoted"-secret'


@pytest.fixture
def start(monkeypatch):
    """Starts logging into a text, and puts the process's own logging back afterwards."""
    factory, level = logging.getLogRecordFactory(), logs.log.level
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)

    def start(**options):
        written = io.StringIO()
        logs.start([{"token": SecretStr(TOKEN)}], logging.StreamHandler(written), **options)
        return written

    yield start
    logging.setLogRecordFactory(factory)
    logging.captureWarnings(False)
    logs.log.setLevel(level)


@pytest.mark.parametrize("as_json", [False, True])
async def test_a_runs_records_carry_its_id_and_no_secret(start, as_json):
    bot = Bot("ops")

    @bot.command()
    def login(ctx: Context, password: SecretStr):
        logging.getLogger("mine").warning("Using %r\nINFO forged", TOKEN)
        raise KeyError(f"{TOKEN} {password.get_secret_value()}")

    written = start(as_json=as_json)
    async with Lab(bot) as lab:
        await lab.command("ana", "/login hunter22")
        [run] = await lab.platform.runs()
    text = written.getvalue()
    assert "KeyError" in text and "quoted" not in text and "hunter22" not in text
    records = [line for line in text.splitlines() if not line.startswith("  ")]
    assert len(records) == 2
    for record in records:
        assert json.loads(record)["run"] == run.id if as_json else f" [{run.id}]: " in record


def test_a_librarys_own_handler_a_bad_format_and_a_dying_thread_show_no_secret(start, monkeypatch):
    written, library = start(), logging.getLogger("library")
    monkeypatch.setattr(library, "handlers", [logging.StreamHandler(written)])
    library.error("%d", TOKEN)
    thread = threading.Thread(target=int, args=[TOKEN])
    thread.start()
    thread.join()
    assert written.getvalue().count("***") >= 3 and "quoted" not in written.getvalue()


async def test_a_traceback_begins_in_the_bots_own_code(start):
    bot = Bot("ops")

    @bot.command()
    async def divide(ctx):
        return 1 / 0

    written = start()
    async with Lab(bot) as lab:
        await lab.command("ana", "/divide")
    assert re.findall(r'File ".*", line \d+, in (\w+)', written.getvalue()) == ["divide"]
    assert "ZeroDivisionError" in written.getvalue()


def test_an_error_of_the_engines_own_keeps_every_frame(start):
    written = start()
    try:
        seconds("soon")
    except ValueError as error:
        logs.log.error("Failed", exc_info=error.with_traceback(error.__traceback__.tb_next))
    assert "in seconds" in written.getvalue()
