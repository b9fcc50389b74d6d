"""What the first format kept within a text, and the second keeps in a field."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import robotlab_oncall
from robotlab.connector import Place
from robotlab.services.starting import started_with
from robotlab.testing import Lab
from robotlab.testing.chat import Message
from robotlab_sql.postgres.store import PostgresStore
from robotlab_sql.sqlite import SqliteStore
from tests import postgres
from tests.migrations.sample import CONFIG, FOLDER, answer

KEY, FINGERPRINT = 'api ["ci", "build 7"]', "0f" * 32


@pytest.fixture(params=["sqlite", "postgresql"])
async def first_format(request, tmp_path):
    """The sample with an idempotency key. `db copy` would upgrade it on SQLite."""
    path = shutil.copy(FOLDER / "0001.db", tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "INSERT INTO inbox (id, source, status, payload, reply, received_at) "
            "VALUES (?, 'api', 'done', 'null', ?, 0)",
            [KEY, f"r7 {FINGERPRINT}"],
        )
    if request.param == "sqlite":
        return f"sqlite:///{path}"
    url, source = postgres.shared().new_database(), SqliteStore(f"sqlite:///{path}", tmp_path)
    await source.copy_in_its_format(PostgresStore(url, tmp_path))
    assert postgres.execute(url, "SELECT version_num FROM robotlab_version") == [("0001",)]
    return url


async def test_a_key_keeps_its_run_and_an_open_page_the_snooze_that_its_button_says(first_format):
    config = {"database": first_format, "rooms": CONFIG["rooms"]}
    lab = Lab(
        robotlab_oncall.bot, config=config | {"oncall": CONFIG["oncall"] | {"snooze": ["5m"]}}
    )
    for _ in range(100):  # The service still has the messages from back then.
        lab.chat.add(Message(lab.chat.new_ref(), Place("earlier"), 0, ""))
    async with lab:
        found = await lab.platform.database.read(lambda uow: started_with(uow, KEY))
        assert found == ("r7", FINGERPRINT)
        await answer(lab, "Down", "Snooze 1h")
        assert (await robotlab_oncall.get_incident(1)).timeline[-1][1] == "Snoozed by ben, for 1h."
