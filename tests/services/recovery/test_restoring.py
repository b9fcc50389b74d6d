"""A backup is put to use after the world has moved on."""

import asyncio
import subprocess

import pytest

import robotlab_oncall
from robotlab import Bot, Refused
from robotlab.testing import Lab
from robotlab_sql.postgres import PostgresStore
from tests import postgres
from tests.cli.project import Project
from tests.scenarios.team import mail_address, team_of

ONCALL = {
    "policies": {"usual": {"steps": [{"to": "ben", "wait": "5m"}, {"to": "chi", "wait": "1h"}]}},
    "services": {"shop": {"policy": "usual"}},
}


@pytest.fixture
def done():
    return []


@pytest.fixture
def bot(done):
    bot = Bot("ops")

    @bot.command()
    async def deploy(ctx):
        try:
            if await ctx.approve("Ship?", to="ben"):
                await ctx.once("ship", done.append, "ship")
        finally:
            await ctx.once("unlock", int)

    @bot.command()
    async def restart(ctx):
        done.append("restart")

    return bot


class Operator:
    """Has the `robotlab` command, on the same database as the lab that is given `config`."""

    def __init__(self, folder, on_postgres):
        self.project, self._on_postgres = Project(folder), on_postgres
        self._backup = folder / "backup.db"
        self._use(f"sqlite:///{folder}/robotlab.db")
        self.config = {"database": self.url, "admins": ["chi"]}

    def _use(self, sqlite_url):
        self.url = postgres.shared().new_database() if self._on_postgres else sqlite_url
        self.project.configure(bots=())
        self.project.config.write_text(
            f'database = "{self.url}"\n{self.project.config.read_text()}'
        )

    async def types(self, *arguments):
        ending = await self.project.call(*arguments)
        assert ending.status == 0, ending
        return ending.out

    async def back_up(self):
        await self.types("db", "backup", str(self._backup))

    async def restore(self, lab):
        await lab.stop()
        if self._on_postgres:
            postgres.execute(self.url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            await self.types("db", "copy", "--from", str(self._backup))
        else:
            self._backup.replace(self._backup.with_name("robotlab.db"))


@pytest.fixture(params=["sqlite", "postgresql"])
def operator(request, tmp_path):
    return Operator(tmp_path, on_postgres=request.param == "postgresql")


async def test_an_approval_that_is_read_again_deploys_nothing(operator, bot, done):
    async with Lab(bot, config=operator.config) as lab:
        thread = await lab.command("ana", "/deploy")
        await operator.back_up()
        await thread.say("ben", "approve")
        assert done == ["ship"]
        await operator.restore(lab)
        assert "It is a backup of" in (await operator.project.call("check")).out
        await lab.start()
        await lab.advance("1d")
        await lab.restart()
        [run] = await lab.platform.runs(status="held")
        assert str(thread).count("restored from a backup") == 1
        assert str(lab.direct("chi")).count("Open runs that are held: 1.") == 1
        with pytest.raises(Refused, match="robotlab release"):
            await lab.platform.retry(run.id)
        await lab.stop()
        assert "see to it: unlock." in await operator.types("cancel", run.id)
        await lab.start()
        assert [run.status for run in await lab.platform.runs()] == ["cancelled"]
    assert done == ["ship"]


async def test_a_restored_pg_dump_is_a_backup_and_its_source_is_not(
    postgres_url, bot, done, tmp_path
):
    def run(program, *arguments):
        subprocess.run([postgres.programs() / program, "--dbname", *arguments], check=True)

    async with Lab(bot, config={"database": postgres_url, "admins": ["chi"]}) as lab:
        thread = await lab.command("ana", "/deploy")
        run("pg_dump", postgres_url, "--format=custom", "--file", tmp_path / "dump")
        postgres.execute(postgres_url, "VACUUM (FULL, FREEZE) robotlab_origin")
        await lab.restart()
        await thread.say("ben", "approve")
        assert done == ["ship"]
        await lab.stop()

        run("pg_restore", postgres_url, "--clean", "--single-transaction", tmp_path / "dump")
        stores = [PostgresStore(postgres_url, tmp_path) for _ in range(3)]
        await asyncio.gather(*(store.open(exclusive=False) for store in stores))
        await asyncio.gather(*(store.close() for store in stores))
        await lab.start()
        await lab.restart()
        assert len(await lab.platform.runs(status="held")) == 1
        assert str(lab.direct("chi")).count("Open runs that are held: 1.") == 1
    assert done == ["ship"]


async def test_a_question_that_is_open_again_has_its_buttons_back(tmp_path, bot):
    operator = Operator(tmp_path, on_postgres=False)
    async with team_of(["ana", "ben", "chi"], bot, config=operator.config) as team:
        await team.command("ana", "/deploy")
        await team.command("chi", "/robotlab broadcast --ack ana,ben Freeze at five")
        [card], [own] = team.in_room("Ship?"), team.sent_to("ben", "Freeze at five")
        when_open = card.text, own.text
        await operator.back_up()
        await team.click("ben", card, "Approve")
        await team.click("ben", own, "Acknowledge")
        assert "Approved" in card.text
        await operator.restore(team.lab)
        await team.restart()
        await team.settle()
        assert (card.text, own.text) == when_open
        await team.click("ben", card, "Reject")


@pytest.mark.parametrize("before_the_start", [False, True])
async def test_runs_go_on_once_they_are_released(operator, bot, done, before_the_start):
    async with Lab(bot, config=operator.config) as lab:
        ended, still_open = await lab.command("ana", "/deploy"), await lab.command("ana", "/deploy")
        await operator.back_up()
        await ended.say("ben", "approve")
        [run] = await lab.platform.runs(status="done")
        await operator.restore(lab)
        if not before_the_start:
            await lab.start()
            await lab.stop()
        await operator.types("cancel", run.id)
        assert await operator.types("release", "--restored") == "Released runs: 1.\n"
        await lab.start()
        assert done == ["ship"]
        await still_open.click("ben", "Approve")
    assert done == ["ship", "ship"]


async def test_an_incident_pages_regardless(operator):
    async with Lab(robotlab_oncall.bot, config=operator.config | {"oncall": ONCALL}) as lab:
        await lab.command("ana", "/page shop It is down")
        await operator.back_up()
        await operator.restore(lab)
        await lab.start()
        await lab.advance("5m")
        await lab.direct("chi").click("chi", "Resolve")
        assert {run.status for run in await lab.platform.runs()} == {"done"}


async def test_mail_that_is_read_again_is_not_obeyed_again(tmp_path, bot, done):
    operator = Operator(tmp_path, on_postgres=False)
    config = operator.config | {"oncall": ONCALL, "admins": ["dee"]}
    people, on = ["ben", "chi", "dee"], {"dee": ["email"]}
    async with team_of(people, bot, robotlab_oncall.bot, on=on, config=config) as team:

        async def write(text):
            await team.post.mailbox(mail_address("dee")).write(text)
            await team.read_mail()

        await write("/robotlab help")
        await operator.back_up()
        for text in ("/restart", "/restart", "/robotlab broadcast chi Freeze at five"):
            await write(text)
        await team.lab.stop()
        await team.post.mailbox(mail_address("dee")).write("/page shop It is down")
        await team.lab.advance("1m")
        await operator.restore(team.lab)
        await team.lab.start()
        await team.read_mail()
        assert (done, len(team.sent_to("chi", "Freeze at five"))) == (["restart"] * 2, 1)
        assert len(await team.lab.platform.runs(status="held")) == 2
        assert len(team.sent_to("dee", "(/restart) is on hold")) == 1
        assert team.sent_to("dee", "send it again")
        assert team.sent_to("ben", "It is down")
        await team.lab.advance("1m")
        await write("/restart")
        assert done == ["restart"] * 3
