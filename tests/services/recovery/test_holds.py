"""What people hear of a held run, and what they can do about it from chat and the terminal."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from robotlab import Approval, Bot, Network
from robotlab.testing import Lab
from robotlab_sql.postgres.store import PostgresStore
from robotlab_sql.sqlite import SqliteStore
from tests import postgres
from tests.cli.project import Project
from tests.migrations.sample import FOLDER


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.configure(bots=())
    return project


@pytest.fixture
async def held(project):
    """A run whose call has other arguments in its replay."""
    bot, hosts, wiped = Bot("ops"), ["db1"], []

    def wipe(host):
        wiped.append(host)
        return host

    @bot.command()
    async def go(ctx):
        host = await ctx.once("wipe", wipe, hosts[0])
        await ctx.sleep("1m")
        return f"Wiped {host}."

    config = {"database": f"sqlite:///{project.folder}/robotlab.db", "admins": ["chi"]}
    async with Lab(bot, config=config) as lab:
        lab.thread, lab.wiped = await lab.command("ana", "/go"), wiped
        hosts[0] = "db2"
        await lab.advance("1m")
        [lab.run] = await lab.platform.runs(status="held")
        yield lab


async def test_the_admins_hear_of_it_once(held):
    await held.restart()
    [notice] = held.direct("chi").messages
    assert f"Run {held.run.id} (/go) is on hold" in notice.text
    assert all(word in notice.text for word in ("db1", "db2", "--reuse", "--afresh"))


@pytest.mark.parametrize(("choice", "wiped"), [("--reuse", ["db1"]), ("--afresh", ["db1", "db2"])])
@pytest.mark.parametrize("where", ["terminal", "thread", "direct"])
async def test_it_is_released_with_a_choice(held, project, where, choice, wiped):
    if where == "terminal":
        await held.stop()
        assert (await project.call("release", held.run.id[:7], choice, "--as", "chi")).status == 0
        await held.start()
    elif where == "thread":
        await held.thread.say("chi", f"/robotlab release {choice}")
    else:  # as a phone writes two hyphens
        line = f"robotlab release {held.run.id} {choice.replace('--', '—')}"
        await held.direct("chi").say("chi", line)
    assert "Released by chi" in held.thread
    assert (held.thread.last, held.wiped) == (f"Wiped {wiped[-1]}.", wiped)


async def test_a_release_needs_the_choice_and_in_chat_an_admin(held, project):
    line = f"/robotlab release {held.run.id}"
    assert "Only an admin" in (await held.command("ana", f"{line} --reuse")).reply
    assert "--afresh" in (await held.command("chi", line)).reply
    assert "Usage" in (await held.command("chi", f"{line} --reuse --afresh")).reply
    await held.stop()
    for arguments in ([], [held.run.id], [held.run.id, "--restored"], ["--restored", "--reuse"]):
        assert (await project.call("release", *arguments)).status == 2
    assert (await project.call("release", "--restored")).out == "Released runs: 0.\n"
    await held.start()
    assert [run.status for run in await held.platform.runs()] == ["held"]


def ending_with(last):
    network = Network("n").task("gate", Approval("Ship?", to="ben"))
    return Bot("test").add_network(network.task(last, repr, depends_on="gate"), command="go")


async def test_putting_the_code_back_names_the_runs_that_began_meanwhile():
    async with Lab(ending_with("ship"), config={"admins": ["chi"]}) as lab:
        await lab.command("ana", "/go")
        await lab.restart(ending_with("send"))
        await lab.command("ana", "/go")
        await lab.restart(ending_with("ship"))
        assert "its task 'send' is no longer in the code" in lab.direct("chi").last


async def test_check_names_a_run_that_cannot_finish(held, project):
    ending = await project.call("check")
    assert ending.status == 2
    assert f"Run {held.run.id} (/go) cannot finish: no loaded bot has the command" in ending.out


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_check_does_so_before_an_upgrade_and_changes_nothing(project, database):
    file = shutil.copy(FOLDER / "0001.db", project.folder / "robotlab.db")
    before = file.read_bytes()
    with closing(sqlite3.connect(f"{(FOLDER / '0001.db').as_uri()}?immutable=1", uri=True)) as old:
        ids = old.execute("SELECT id FROM runs WHERE status = 'waiting'").fetchall()
    if database == "postgresql":
        url = postgres.shared().new_database()
        source = SqliteStore(f"sqlite:///{file}", project.folder)
        await source.copy_in_its_format(PostgresStore(url, project.folder))
        project.config.write_text(f'database = "{url}"\n{project.config.read_text()}')
    out = (await project.call("check")).out
    assert ids and all(f"Run {one} " in out for (one,) in ids), out
    assert "older version's" in out and "It is a backup" not in out
    if database == "postgresql":
        assert postgres.execute(url, "SELECT version_num FROM robotlab_version") == [("0001",)]
    else:
        assert file.read_bytes() == before
