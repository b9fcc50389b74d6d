"""The first format wrote an incident's summary in a job, which the assistant has replaced."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import robotlab_oncall
from robotlab.connector import Place
from robotlab.testing import Lab, ScriptedModel
from robotlab.testing.chat import Message
from tests.migrations.sample import CONFIG, FOLDER


@pytest.mark.parametrize("was_posted", [False, True])
async def test_a_summary_that_was_being_written_is_posted_once(tmp_path, was_posted):
    path = shutil.copy(FOLDER / "0001.db", tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row

        def insert(table, like, **changes):
            row = dict(like) | {"seq": None} | changes
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()])

        incident = db.execute("SELECT * FROM runs WHERE command = 'oncall:incident'").fetchone()
        key, params = f"oncall summary {incident['id']}", {"run": incident["id"], "text": "Down"}
        own = {"id": "rsummary", "command": "oncall:summary", "status": "running", "key": key}
        insert("runs", incident, **own, params=json.dumps(params), room=None, origin=None)
        insert("claims", {}, key=key, run="rsummary")
        entry = db.execute("SELECT * FROM journal WHERE run = ?", [incident["id"]]).fetchone()
        graph = json.dumps([["summary", [], False, "all", False]])
        journal = [("/(graph)", "done", graph), ("/summary", "running", "null")]
        journal += [("/summary/transaction", "done", "null")] * was_posted
        for at, status, value in journal:
            insert("journal", entry, run="rsummary", path=at, status=status, value=value)
    oncall = CONFIG["oncall"] | {"summary": {"model": "scripted"}}
    config = {"database": f"sqlite:///{path}", "oncall": oncall, "rooms": CONFIG["rooms"]}
    lab = Lab(robotlab_oncall.bot, config=config, model=ScriptedModel("The disk."))
    for _ in range(100):  # The service still has the messages from back then.
        lab.chat.add(Message(lab.chat.new_ref(), Place("earlier"), 0, ""))
    async with lab:
        await lab.settle()
        assert "rsummary" in [run.id for run in await lab.platform.runs(status="done")]
        posted = [one.text for one in lab.chat.messages if "The disk." in one.text]
        assert posted == ["A robot's summary, which may be wrong:\nThe disk."] * (not was_posted)
