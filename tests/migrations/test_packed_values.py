"""What the first format kept within a text, and the second keeps in a field."""

import shutil
import sqlite3
from contextlib import closing

import robotlab_oncall
from robotlab.connector import Place
from robotlab.services.starting import started_with
from robotlab.testing import Lab
from robotlab.testing.chat import Message
from tests.migrations.sample import CONFIG, FOLDER, answer


def lab_on(path, **oncall):
    config = {"database": f"sqlite:///{path}", "rooms": CONFIG["rooms"]}
    lab = Lab(robotlab_oncall.bot, config=config | {"oncall": CONFIG["oncall"] | oncall})
    for _ in range(100):  # The service still has the messages from back then.
        lab.chat.add(Message(lab.chat.new_ref(), Place("earlier"), 0, ""))
    return lab


async def test_an_open_page_snoozes_for_as_long_as_its_button_says(tmp_path):
    async with lab_on(shutil.copy(FOLDER / "0001.db", tmp_path), snooze=["5m"]) as lab:
        await answer(lab, "Down", "Snooze 1h")
        assert (await robotlab_oncall.get_incident(1)).timeline[-1][1] == "Snoozed by ben, for 1h."


async def test_an_idempotency_key_keeps_its_run_and_its_fingerprint(tmp_path):
    path, key = shutil.copy(FOLDER / "0001.db", tmp_path), 'api ["ci", "build 7"]'
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "INSERT INTO inbox (id, source, status, payload, reply, received_at) "
            "VALUES (?, 'api', 'done', 'null', ?, 0)",
            [key, f"r7 {'0f' * 32}"],
        )
    async with lab_on(path) as lab:
        found = await lab.platform.database.read(lambda uow: started_with(uow, key))
    assert found == ("r7", "0f" * 32)
