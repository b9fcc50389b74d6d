"""Starting commands from forms, and looking at schedules."""

from datetime import datetime, timedelta
from typing import Literal

import pytest
from pydantic import SecretStr

from robotlab import Bot, Context, File, Person, Refused
from tests.web.console.office import open_office

bot = Bot("forms")
PATH = "/console/commands/keys%20rotate"
GOOD = {"text.where": "prod", "text.owner": "ben", "text.keep": "2h", "secret.token": "hunter2000"}


def not_chi(user, owner, **others):
    if owner.name == "chi":
        raise Refused("chi is on leave.")


@bot.command("keys rotate", allow="group:release", check=not_chi)
async def rotate(
    ctx: Context,
    where: Literal["staging", "prod"],
    owner: Person,
    token: SecretStr,
    keep: timedelta = timedelta(hours=1),
    force: bool = False,
) -> str:
    """Rotate the keys."""
    await ctx.say("The log", files=[File("log.txt", "all well")])
    return f"{where} {owner.name} {len(token.get_secret_value())} {keep} {force}"


@bot.schedule("0 * * * *")
async def hourly(ctx: Context) -> None: ...


@pytest.fixture
async def office():
    async with open_office(bot) as office:
        yield office


async def test_a_form_sent_twice_starts_one_run_whose_page_has_its_replies_and_files(office):
    ana = await office.visitor("ana")
    once = (await ana.get(PATH)).once
    first, second = [await ana.post(PATH, once=once, **GOOD) for _ in "12"]
    [run] = await office.lab.platform.runs()
    assert first.headers["Location"] == second.headers["Location"] == f"/console/runs/{run.id}"
    page = await ana.get(first.headers["Location"])
    assert "prod ben 10 2:00:00 False" in page.text.partition("Timeline")[0]
    assert (await ana.get(page.find(r'download href="([^"]+)"')[0])).source == "all well"
    assert "hunter2000" not in page.source and b"hunter2000" not in office.stored_bytes()

    await ana.post(PATH, once=(await ana.get(PATH)).once, **GOOD)
    assert len(await office.lab.platform.runs()) == 2


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"text.keep": "soon"}, "Correct what is marked"),
        ({"secret.token": ""}, "Correct what is marked"),
        ({"text.owner": "chi"}, "chi is on leave."),
        ({"csrf": "stale"}, "Nothing was done"),
    ],
)
async def test_a_refused_form_starts_nothing_and_gives_back_all_but_secrets(
    office, change, problem
):
    page = await (await office.visitor("ana")).post(PATH, **GOOD | change)
    assert problem in page.text and await office.lab.platform.runs() == []
    assert (GOOD | change)["text.keep"] in page.source and "hunter2000" not in page.source


async def test_a_command_is_only_for_those_whom_it_allows(office):
    ana, dee = await office.visitor("ana"), await office.visitor("dee")
    assert "/keys rotate Rotate the keys." in (await ana.get("/console/commands")).text
    assert "rotate" not in (await dee.get("/console/commands")).text
    assert (await dee.get(PATH)).status == (await dee.post(PATH, **GOOD)).status == 404
    assert (await ana.post("/console/commands/hourly")).status == 404


async def test_a_schedule_shows_its_next_and_last_runs(office):
    root, dee = await office.visitor("root"), await office.visitor("dee")
    assert "none yet" in (await root.get("/console/commands")).text
    await office.lab.advance("1h")
    [run] = await office.lab.platform.runs()
    page = await root.get("/console/commands")
    following, last = map(datetime.fromisoformat, page.find(r'datetime="([^"]+)"'))
    assert (last.timestamp(), following - last) == (run.created_at, timedelta(hours=1))
    assert run.id in page.source and run.id not in (await dee.get("/console/commands")).source
