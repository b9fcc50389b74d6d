"""Real `serve` and `worker` processes on PostgreSQL."""

import asyncio
import signal

import psycopg
import pytest

from tests import postgres
from tests.cli.project import ANA, BEN
from tests.discord import standin
from tests.email.post import Post


def share(project, slack, url, takeover="1h"):
    project.configure(f'{slack.toml}\n[server]\ntakeover = "{takeover}"')
    project.config.write_text(f'database = "{url}"\n{project.config.read_text()}')


async def start_worker(project):
    worker = await project.start("worker")
    await worker.wait_for("Ready as a worker")
    return worker


async def test_processes_start_at_once_and_a_worker_takes_a_dead_servers_place(
    project, slack, blank_postgres_url
):
    share(project, slack, blank_postgres_url, takeover="3s")
    server, worker = await asyncio.gather(project.serve(slack), start_worker(project))
    assert postgres.execute(blank_postgres_url, "SELECT count(*) FROM robotlab_version") == [(1,)]
    assert await server.health() == 200
    await slack.command(ANA, "/ship it")
    card = await slack.wait_for("Ship it?", button="Approve")
    await server.kill()

    await worker.wait_for("This process leads")
    ending = await project.call("answer", the_question(blank_postgres_url), "yes", "--as", "ben")
    assert ending.status == 0
    await slack.wait_for("it was approved.", thread=card)
    assert project.effects == ["prepared it", "shipped it"]
    assert await worker.end(signal.SIGTERM) == 0
    assert "Traceback" not in worker.output and postgres.PASSWORD not in worker.output


async def test_one_process_at_a_time_holds_the_gateway_and_the_mailbox(project, blank_postgres_url):
    async with standin.Discord([standin.ANA]) as discord, Post() as post:
        people = f'[people]\nana.discord = "{standin.ANA}"\nben.email = "ben@example.com"'
        project.configure(discord.toml + post.toml, people=people)
        project.config.write_text(
            f'database = "{blank_postgres_url}"\n{project.config.read_text()}'
        )
        first = await start_worker(project)
        second = await start_worker(project)
        ben = post.mailbox("ben@example.com")
        await discord.command(standin.ANA, "/ship it")
        question = await ben.wait_for("Ship it?")
        assert (discord.gateway.identifies, post.relay.connections) == (1, 1)

        await first.kill()
        await ben.reply(question, "yes")
        await discord.wait_for("it was approved.")
        await discord.command(standin.ANA, "/loaded")
        await discord.wait_for("litellm is loaded")
        assert (discord.gateway.identifies, post.relay.connections) == (2, 2)
        assert project.effects == ["prepared it", "shipped it"]
        assert await second.end(signal.SIGTERM) == 0 and "Traceback" not in second.output


def the_question(url):
    [(question,)] = postgres.execute(url, "SELECT id FROM questions")
    return question


async def test_a_paused_process_is_replaced_and_cannot_overwrite_its_successor(
    project, slack, blank_postgres_url
):
    share(project, slack, blank_postgres_url, takeover="3s")
    server = await project.serve(slack)
    await slack.command(ANA, "/migrate")
    await project.until_effect("migration began")
    worker = await start_worker(project)
    server.signal(signal.SIGSTOP)

    await worker.wait_for("ended as failed")
    await slack.wait_for("its outcome is unknown")
    (project.folder / "go").touch()
    server.signal(signal.SIGCONT)
    await server.wait_for("was taken up elsewhere")
    await server.wait_for("no longer leads")
    assert [run["status"] for run in (await project.call("runs", "--json")).json] == ["failed"]
    assert project.effects == ["backed up", "migration began"]


async def test_a_crash_of_the_database_interrupts_no_task_and_loses_no_question(project, slack):
    database = await asyncio.to_thread(postgres.Postgres)
    share(project, slack, database.url(), takeover="3s")
    server = await project.serve(slack)
    await slack.command(ANA, "/ship it")
    card = await slack.wait_for("Ship it?", button="Approve")
    await slack.command(ANA, "/migrate")
    await project.until_effect("migration began")
    await start_worker(project)

    await asyncio.to_thread(database.stop)
    await server.wait_for(r"(?s)(can't be used.*){12}")  # Every heartbeat is now too old.
    assert await server.health() == 503
    await asyncio.to_thread(database.start)
    async with asyncio.timeout(60):
        while await server.health() != 200:
            await asyncio.sleep(0.1)
    await slack.click(BEN, card, "Approve")
    await slack.wait_for("it was approved.", thread=card)
    (project.folder / "go").touch()
    await slack.wait_for("Migrated.")
    assert "Traceback" not in server.output
    await project.close()
    database.remove()


async def test_an_installation_moves_to_postgres_with_its_open_questions(
    project, slack, blank_postgres_url
):
    server = await project.serve(slack)
    await slack.command(ANA, "/ship it")
    card = await slack.wait_for("Ship it?", button="Approve")
    assert "in use" in (await project.call("db", "copy", "--to", blank_postgres_url)).err
    await server.end(signal.SIGTERM)

    assert (
        "Open questions: 1." in (await project.call("db", "copy", "--to", blank_postgres_url)).out
    )
    assert "used already" in (await project.call("db", "copy", "--to", blank_postgres_url)).err
    audit = (await project.call("audit")).out
    share(project, slack, blank_postgres_url)
    assert (await project.call("audit")).out == audit != ""
    await project.serve(slack)
    await slack.click(BEN, card, "Approve")
    await slack.wait_for("it was approved.", thread=card)
    assert project.effects == ["prepared it", "shipped it"]
    assert "needs it alone" in (await project.run_forked("chat")).err

    backup = project.folder / "backup.db"
    assert (await project.call("db", "backup", str(backup))).status == 0
    assert [path.name for path in project.folder.glob("backup*")] == ["backup.db"]
    runs = (await project.call("runs", "--json")).json
    share(project, slack, postgres.shared().new_database())
    assert (await project.call("db", "copy", "--from", str(backup))).status == 0
    assert (await project.call("runs", "--json")).json == runs


async def test_no_server_starts_on_a_database_that_is_being_copied(
    project, slack, blank_postgres_url
):
    share(project, slack, blank_postgres_url)
    assert (await project.call("db", "upgrade")).status == 0
    with psycopg.connect(blank_postgres_url) as obstacle:
        obstacle.execute("LOCK TABLE audit")
        copy = await project.start("db", "copy", "--to", str(project.config.with_name("new.db")))
        await copy.wait_for("Copying")
        server = await project.start("serve")
        await server.wait_for("in use by .*`robotlab db copy`")
        assert await server.end() == 1
    assert await copy.end() == 0


async def test_no_server_starts_beside_a_chat(project, slack, blank_postgres_url):
    share(project, slack, blank_postgres_url)
    chat = await project.start("chat")
    await chat.wait_for("You are ana")
    ending = await project.run_forked("serve")
    assert ending.status == 1 and "in use by `robotlab chat`" in ending.err
    assert (await project.call("questions")).status == 0
    assert "leads" not in chat.output


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["worker"], "only on PostgreSQL"),
        (["db", "copy"], "Name the other database"),
        (["db", "copy", "--to", "sqlite:///robotlab.db"], "Name the old one"),
        (["db", "copy", "--to", "postgresql://a:p@ss@127.0.0.1/b"], "--to: database: exp"),
        (["db", "copy", "--to", "postgresql://a:p@127.0.0.1:ss@127.0.0.1/b"], "percent-encoded"),
    ],
)
async def test_a_mistake_is_named(project, arguments, told):
    ending = await (project.run_forked if arguments == ["worker"] else project.call)(*arguments)
    assert ending.status == 2 and told in ending.err and "p@ss" not in ending.err
