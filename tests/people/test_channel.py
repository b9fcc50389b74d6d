import io
import os
import subprocess
import sys

import pytest

from robotlab import Cyborg, Scripted, Terminal, UsageError

TWO_PEOPLE = """
import asyncio
from robotlab import Cyborg

async def main():
    print(await asyncio.gather(Cyborg("ana").ask_confirm("Go?"), Cyborg("ben").ask("Why?")))

asyncio.run(main())
"""

JUST_ENDS = """
import asyncio
from robotlab import Bus, Cyborg, Memory, Scripted

async def main():
    bus, memory = Bus(), Memory()
    ana, ben = Cyborg("ana", bus=bus), Cyborg("ben", bus=bus, channel=Scripted())
    ana.converse()
    await ana.ask("Expires?", timeout=0.01)
    await ana.ask_async("Never answered?", timeout="1h")
    await ana.delegate_async(ben, "Nor this?")
    for n in range(3):
        await ana.assign(ben, n)
        await ben.send_reply(ana, n, "m1")
    memory.subscribe("key", lambda change: asyncio.sleep(60))
    memory["key"] = 1

asyncio.run(main())
"""


def python(script, **options):
    command = [sys.executable, "-X", "dev", "-W", "error", "-c", script]
    return subprocess.run(command, capture_output=True, timeout=60, check=True, **options)


@pytest.mark.parametrize(
    ("piped", "answers"),
    [
        (b"\xef\xbb\xbfeh\r\nYES\r\ncaf\xc3\xa9", "[True, 'café']"),
        (b"no\n", "[False, None]"),
    ],
)
def test_piped_lines_answer_the_questions_in_order(piped, answers):
    done = python(TWO_PEOPLE, input=piped, env={**os.environ, "PYTHONUTF8": "1"})
    assert (done.stdout.decode().splitlines()[-1], done.stderr) == (answers, b"")


def test_a_script_that_just_ends_exits_without_a_word():
    reading, writing = os.pipe()
    try:
        assert python(JUST_ENDS, stdin=reading).stderr == b""
    finally:
        os.close(reading)
        os.close(writing)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
async def test_at_a_keyboard_earlier_typing_is_no_answer():
    keyboard, terminal = os.openpty()
    with open(terminal) as stream, open(keyboard, "wb", buffering=0) as keys:
        keys.write(b"yes\nhalf a li")
        echo = b""
        while b"li" not in echo:
            echo += os.read(keyboard, 100)
        question = await Cyborg("ana", channel=Terminal(stream, io.StringIO())).ask_async("Drop?")
        keys.write(b"no\n")
        assert await question.answer() == "no"


async def test_a_terminal_labels_senders_and_shows_no_control_characters():
    screen = io.StringIO()
    ana = Cyborg("ana", channel=Terminal(io.StringIO("fine\n"), screen))
    await ana.tell("up\x1b[2J\rdown", sender="bot")
    assert await ana.ask("How?") == "fine"
    assert screen.getvalue() == "[bot] up�[2J�down\nHow?\nana> \n"


def test_mistakes_in_giving_a_channel_are_explained():
    with pytest.raises(UsageError, match="list of answers"):
        Scripted("yes")
    with pytest.raises(UsageError, match="not a channel"):
        Cyborg("ana", channel=Terminal)
