"""The first format kept an incident's number in its page's text, and a call's id in an address."""

import shutil
import sqlite3
from contextlib import closing

import robotlab_oncall
from robotlab.testing import Lab
from tests.migrations.sample import CONFIG, FOLDER
from tests.oncall.conftest import receiver  # noqa: F401


async def test_old_calls_are_ended(tmp_path, receiver):  # noqa: F811
    path = shutil.copy(FOLDER / "0001.db", tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        # The page and the broadcast that are in the sample, as if they had gone to a call-out.
        to_callout = """UPDATE threads SET connector = 'callout', address = ?, channel = ?, ref = ?
                        WHERE id = ? RETURNING id"""
        newest = """SELECT outbox.id, thread FROM outbox JOIN questions ON question = questions.id
                    WHERE thread IS NOT room AND questions.text LIKE ? ORDER BY outbox.seq DESC"""
        page, thread = db.execute(newest, ["Incident 1%"]).fetchone()
        db.execute(to_callout, ["phone", "phone", "ringing", thread]).fetchall()
        db.execute("UPDATE outbox SET connector = 'callout' WHERE id = ?", [page])
        notice, thread = db.execute(newest, ["%Freeze.%"]).fetchone()
        db.execute(to_callout, ["phone/earlier", None, None, thread]).fetchall()
        db.execute(
            "UPDATE outbox SET connector = 'callout', status = 'pending', ref = NULL WHERE id = ?",
            [notice],
        )
    oncall = CONFIG["oncall"] | {"callouts": {"phone": {"url": receiver.url}}}
    config = {"database": f"sqlite:///{path}", "oncall": oncall, "rooms": CONFIG["rooms"]}

    def calls():
        return [(body["event"], body["id"]) for body in receiver.bodies]

    async with Lab(robotlab_oncall.bot, config=config) as lab:
        await lab.advance("3h")
        assert calls() == [("closed", "earlier")]
        await lab.command("ben", "/oncall resolve 1")
        assert calls()[1:] == [("closed", "ringing")]
