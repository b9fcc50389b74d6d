"""Starting and stopping."""

import json
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from robotlab.cli.database import open_database
from robotlab.config import load_config
from robotlab.services import sign_in
from robotlab.store.protocol import open_store
from tests.cli.project import ANA
from tests.ports import free_port


async def test_a_second_server_is_told_who_has_the_database_and_not_about_the_port(project):
    first = await project.serve()
    project.configure(port=first.url.rpartition(":")[2])
    second = await project.run_forked("serve")
    assert second.status == 1
    assert f"in use by process {first.process.pid}" in second.err
    assert await first.health() == 200


async def test_a_taken_port_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        project.configure(port=port)
        ending = await project.run_forked("serve")
    assert ending.status == 1
    assert f"127.0.0.1:{port}: the port is in use" in ending.err


async def test_a_newer_database_is_refused_untouched(project):
    store = open_store(load_config(project.config))
    await store.open(exclusive=True)
    await store.close()
    database = project.folder / "robotlab.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE robotlab_version SET version_num = '9999'")
    before = database.read_bytes()

    for ending in (await project.run_forked("serve"), await project.call("runs")):
        assert ending.status == 1
        assert "newer" in ending.err
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("[http]\nlisten = 8080", "http.listen: expected a host and a port"),
        ('[slack]\nbot_token = "${NO_SUCH_TOKEN}"', "the variable NO_SUCH_TOKEN is not set"),
        ('bots = ["broken.py"]', "broken.py, line 2: ZeroDivisionError"),
    ],
)
async def test_a_mistake_in_the_set_up_is_explained(project, config, expected):
    (project.folder / "broken.py").write_text("\n1 / 0\n")
    project.config.write_text(config)
    ending = await project.run_forked("serve")
    assert ending.status == 2
    assert expected in ending.err
    assert not list(project.folder.glob("*.db*"))


async def test_a_bad_token_is_named_but_not_shown(project, slack):
    project.configure(slack.toml.replace(slack.settings["bot_token"], "xoxb-revoked"))
    ending = await project.run_forked("serve")
    assert ending.status == 2
    assert "slack.bot_token does not work" in ending.err
    assert "xoxb-revoked" not in ending.err


async def test_it_is_not_ready_while_connecting_and_can_be_stopped_then(project, slack):
    port = free_port()
    project.configure(slack.toml, port=port)
    slack.fail("auth.test", "hang")
    server = await project.start("serve")
    server.url = f"http://127.0.0.1:{port}"
    await slack.until(lambda: slack.count("auth.test"))
    assert await server.health() == 503
    assert await server.end(signal.SIGTERM) == 0
    assert "Traceback" not in server.output


async def test_the_grace_and_the_log_format_are_the_configured_ones(project, slack):
    project.configure(f'{slack.toml}\n[server]\ngrace = "0s"\nlog_format = "json"')
    server = await project.serve(slack)
    await slack.command(ANA, "/migrate")
    await project.until_effect("migration began")
    assert await server.end(signal.SIGTERM) == 0
    *_, stopping, stopped = (json.loads(line)["message"] for line in server.output.splitlines())
    assert ("get 0s to finish" in stopping, stopped) == (True, "Stopped.")


@pytest.mark.parametrize("patient", [True, False])
async def test_a_signal_lets_a_task_finish_and_a_second_one_does_not(project, slack, patient):
    server = await project.serve(slack)
    await slack.command(ANA, "/migrate")
    await project.until_effect("migration began")
    server.signal(signal.SIGTERM)
    await server.wait_for("Stopping")
    assert await server.health() == 503
    if patient:
        (project.folder / "go").touch()
        assert await server.end() == 0
        assert slack.posts("Migrated.")
    else:
        assert await server.end(signal.SIGINT) == -signal.SIGINT
    assert "Traceback" not in server.output


async def test_a_start_without_someone_ends_their_sessions_and_links_for_good(project):
    def sign_in_twice(uow, person):
        spent, link = (sign_in.new_link(uow, person).partition("=")[2] for _ in range(2))
        return sign_in.spend_link(uow, spent), link

    def holders(uow):
        return [(sign_in.session_holder(uow, s), sign_in.link_holder(uow, k)) for s, k in made]

    with_both = load_config(project.config)
    await project.call("db", "upgrade")
    async with open_database(with_both) as database:
        made = await database.commit(
            lambda uow: [sign_in_twice(uow, name) for name in ("ana", "ben")]
        )
        project.configure(people="[people.ben]\n[people.chi]")
        await project.serve()
        assert await database.read(holders) == [(None, None), ("ben", "ben")]
