"""`init`, `check` and `graph`."""

import re
import runpy
import sys

import pytest

from tests.cli.project import PEOPLE

CHECKED_BOT = """
from robotlab import Approval, Bot, Network

network = Network("release").task("draft", lambda ctx: "notes")
network.task("ok", Approval("Go?", to="ben"), depends_on=["draft"])
bot = Bot("ops").add_network(network, command="publish")

@bot.on_check
async def gaps():
    return await bot.read(lambda tx: [] if tx.records.get("rota") else ["No rota. Add one."])
"""


async def findings(project, status):
    ending = await project.call("check")
    assert ending.status == status, ending.out + ending.err
    return ending.out


def test_a_new_project_passes_its_own_tests(tmp_path, monkeypatch):
    from robotlab.cli.new_project import init

    init(tmp_path / "new" / "robotlab.toml")
    monkeypatch.syspath_prepend(tmp_path / "new")
    try:
        written = runpy.run_path(str(tmp_path / "new" / "test_mybot.py"))
    finally:
        sys.modules.pop("mybot", None)
    tests = [test for name, test in written.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test()


async def test_a_new_project_checks_out_and_is_never_overwritten(project):
    project.config.unlink()
    assert (await project.call("init")).status == 0
    assert "Commands: /restart" in await findings(project, 0)
    assert not list(project.folder.glob("*.db*"))
    example = (project.folder / ".env.example").read_text()
    wanted = set(re.findall(r'"\$\{(\w+)\}"', project.config.read_text()))
    assert wanted == set(re.findall(r"(\w+)=", example))

    project.config.unlink()
    again = await project.call("init")
    assert again.status == 2 and "mybot.py" in again.err
    assert not project.config.exists()


async def test_one_problem_hides_no_other(project):
    (project.folder / "checked.py").write_text(CHECKED_BOT)
    (project.folder / "robotlab.db").write_text("not a database")
    tables = '[server]\ngrace = "soon"\n[slack]\nbot_token = "${NO_SUCH_TOKEN}"'
    project.configure(tables, bots=["checked.py"], people=PEOPLE + "dee = {}")
    out = await findings(project, 2)
    for expected in [
        "mistake  configuration: .*server.grace",
        "note     configuration: .*address for dee",
        "failure  database: .*not a database",
        "mistake  ops: No rota. Add one.",
        "mistake  slack: .*NO_SUCH_TOKEN is not set",
    ]:
        assert re.search(expected, out), out


async def test_a_damaged_database_is_found(project):
    await project.call("db", "upgrade")
    assert "intact" in await findings(project, 0)
    with (project.folder / "robotlab.db").open("r+b") as file:
        file.seek(5 * 4096)
        file.write(b"\xff" * 4096)
    assert "Restore it from a backup" in await findings(project, 1)


@pytest.mark.parametrize(("fault", "status"), [(None, 0), ("invalid_auth", 2), (500, 1)])
async def test_a_service_is_asked(project, slack, fault, status):
    if fault:
        slack.fail("auth.test", fault)
    verdict = ["ok", "failure", "mistake"][status]
    assert re.search(f"{verdict} +slack: ", await findings(project, status))


async def test_a_graph_is_found_by_either_name(project):
    (project.folder / "drawn.py").write_text(CHECKED_BOT)
    project.configure(bots=["drawn.py"])
    assert "ok (approval) <- draft" in (await project.call("graph", "/publish")).out
    assert '"draft" -> "ok"' in (await project.call("graph", "release", "--format", "dot")).out
    wrong = await project.call("graph", "relase")
    assert wrong.status == 2 and "Did you mean" in wrong.err
