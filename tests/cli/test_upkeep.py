"""The operator's commands, beside a platform that is running."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from robotlab import Bot, Context, format_time
from robotlab.services.views import audit
from robotlab.testing import FakeClock, Lab
from tests.cli.project import Project
from tests.flaky import until


@pytest.fixture
async def lab(project):
    """Its clock is 100 days behind the commands'."""
    bot = Bot("ops")
    bot.broken = False

    def check(user, name):
        assert not bot.broken, "a bug"

    @bot.command(check=check)
    async def ship(ctx: Context, name: str):
        return (await ctx.approve(f"Ship {name}?", to="ben")).status

    config = {"database": f"sqlite:///{project.folder}/robotlab.db"}
    clock = FakeClock(datetime.now(UTC) - timedelta(days=100))
    async with Lab(bot, config=config, clock=clock) as lab:
        lab.bot = bot
        yield lab


async def test_a_backup_holds_a_parked_run_that_goes_on_from_it(project, lab, tmp_path_factory):
    await lab.command("ana", "/ship api")
    restored = Project(tmp_path_factory.mktemp("restored"))
    restored.configure()
    target = restored.folder / "robotlab.db"
    assert (await project.call("db", "backup", str(target))).status == 0
    assert target.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in restored.folder.iterdir()) == [target.name, "robotlab.toml"]
    async with Lab(lab.bot, config={"database": f"sqlite:///{target}"}, clock=lab.clock) as again:
        [question] = await again.platform.questions()
        await again.platform.release(question.run)
        await again.platform.answer(question.id, "yes", by="ben")
        assert str(await again.platform.wait(question.run)) == "approved"


async def test_a_backup_replaces_a_file_only_when_told_and_never_the_database(project, lab):
    target = project.folder / "copy.db"
    target.write_text("precious")
    refused = await project.call("db", "backup", str(target))
    assert (refused.status, target.read_text()) == (2, "precious")
    assert (await project.call("db", "backup", str(target), "--overwrite")).status == 0
    with closing(sqlite3.connect(target)) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for name in ("robotlab.db", "robotlab.db-wal"):
        live = str(project.folder / name)
        assert (await project.call("db", "backup", live, "--overwrite")).status == 2
    assert (await project.call("db", "backup", str(project.folder / "no" / "x.db"))).status == 1
    assert (await project.call("db", "backup", f"{project.folder}/no/")).status == 1
    assert not (project.folder / "no").exists()


async def test_upgrade_makes_a_database_and_backup_does_not(project):
    assert "no database" in (await project.call("db", "backup", str(project.folder))).err
    assert [path.name for path in project.folder.iterdir()] == ["robotlab.toml"]
    assert "Made a new" in (await project.call("db", "upgrade")).out
    assert "up to date" in (await project.call("db", "upgrade")).out


async def test_pruning_leaves_the_open_run(project, lab):
    await (await lab.command("ana", "/ship web")).click("ben", "Approve")
    waiting = await lab.command("ana", "/ship api")
    assert (await project.call("db", "prune", "--older-than", "90")).status == 2
    assert "runs: 1" in (await project.call("db", "prune", "--older-than", "90d")).out
    assert [run.title for run in await lab.platform.runs()] == ["/ship api"]
    await waiting.click("ben", "Approve")
    assert waiting.last == "approved"


async def test_the_audit_trail_is_whole_and_in_order_across_pages(project, lab, monkeypatch):
    monkeypatch.setattr(audit, "PAGE_SIZE", 2)
    await (await lab.command("ana", "/ship a\u2028b")).click("ben", "Approve")
    await lab.advance("99d")
    await lab.command("ben", "/robotlab away")
    lines = [json.loads(line) for line in (await project.call("audit")).out.splitlines()]
    assert [e["action"] for e in lines] == [
        "started",
        "asked",
        "voted",
        "approved",
        "done",
        "presence",
    ]
    assert (lines[2]["by"], lines[2]["question_text"]) == ("ben", "Ship a\u2028b?")
    assert json.loads((await project.call("audit", "--since", "7d")).out) == lines[-1]
    assert (await project.call("audit", "--since", "lately")).status == 2


async def test_an_event_that_was_dead_lettered_is_handled_once_mended(project, lab):
    lab.bot.broken = True
    await lab.command("ana", "/ship hunter22")
    [failure] = (await project.call("failures", "--json")).json
    assert (failure["kind"], failure["what"]) == ("event", "/ship from ana")
    lab.bot.broken = False
    assert (await project.call("redo", failure["id"])).status == 0
    await until(lambda: lab.room("general").questions)
    assert (await project.call("redo", failure["id"])).status == 2
    assert len(await lab.platform.runs()) == 1


async def test_an_undeliverable_message_is_sent_again_unless_its_question_is_over(project, lab):
    lab.chat.unreachable.add("ben")
    await lab.platform.start("ship", "api")
    await lab.settle()
    news = await lab.platform.broadcast("Freeze.", to="ben")
    await lab.advance(1)
    failures = {f["what"]: f["id"] for f in (await project.call("failures", "--json")).json}
    lab.chat.unreachable.clear()
    over = await project.call("redo", failures["to ben: Ship api?"])
    assert over.status == 1 and "ended as undeliverable" in over.err
    assert (await project.call("redo", failures["to ben: Freeze."])).status == 0
    await until(lambda: "Freeze." in lab.direct("ben"))
    await lab.settle()
    assert await lab.platform.tally(news) == {"ben": "sent"}


async def test_a_path_that_the_system_refuses_is_named_without_a_traceback(project):
    ending = await project.call("db", "backup", "a" * 300)
    assert ending.status == 1 and "File name too long" in ending.err


async def test_a_time_in_the_audit_trail_has_no_invisible_mark(project, lab):
    await lab.platform.broadcast(f"Freeze at {format_time(0)}", to="ben")
    await lab.settle()
    entry = json.loads((await project.call("audit")).out.splitlines()[0])
    assert entry["question_text"] == "Freeze at Thu 01 Jan 1970 00:00 UTC"
