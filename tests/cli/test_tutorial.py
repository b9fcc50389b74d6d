"""docs/tutorial.md, followed step by step with the real command."""

import re
import runpy
import sys

from tests.cli.project import ANA, BEN
from tests.manual import Page
from tests.slack.standin import OPS

TUTORIAL = Page("docs/tutorial.md")
BOT, SCHEDULE, TEST = (block.code for block in TUTORIAL.blocks("python"))
ROOMS, WITH_SLACK = (block.code for block in TUTORIAL.blocks("toml"))


async def write_project(project):
    project.config.unlink()
    assert (await project.call("init")).status == 0
    (project.folder / "mybot.py").write_text(f"{BOT}\n\n{SCHEDULE}")
    project.config.write_text(project.config.read_text() + ROOMS)


async def test_the_bot_works_in_the_terminal(project):
    await write_project(project)
    chat = await project.start("chat", "--as", "ana")
    for line in [*TUTORIAL.blocks("text")[0].code.splitlines(), "/try handover", "/quit"]:
        chat.type(line)
    assert await chat.end() == 0
    assert "someone else has to approve" in chat.output
    [host] = re.findall(r"Pretending to restart (checkout-\d+)", chat.output)
    assert f"#1 │ Restarted {host}, approved by ben." in chat.output
    assert "Time to hand over the pager." in chat.output


def test_its_test_passes(tmp_path, monkeypatch):
    (tmp_path / "mybot.py").write_text(f"{BOT}\n\n{SCHEDULE}")
    (tmp_path / "test_mybot.py").write_text(TEST)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mybot", raising=False)  # another test's, from `init`
    try:
        runpy.run_path(tmp_path / "test_mybot.py")["test_the_bot"]()
    finally:
        sys.modules.pop("mybot", None)


async def test_the_bot_works_in_slack_across_a_kill(project, slack):
    await write_project(project)
    variables = project.folder / ".env"
    variables.write_text(
        (project.folder / ".env.example")
        .read_text()
        .replace("SLACK_BOT_TOKEN=", f"SLACK_BOT_TOKEN={slack.settings['bot_token']}")
        .replace("SLACK_APP_TOKEN=", f"SLACK_APP_TOKEN={slack.settings['app_token']}")
    )
    own = WITH_SLACK.replace("U0123ABCD", ANA).replace("U0456EFGH", BEN).replace("C0789IJKL", OPS)
    loopback = f'api_url = "{slack.settings["api_url"]}"\n[http]\nlisten = "127.0.0.1:0"\n'
    project.config.write_text(own + loopback)

    server = await project.serve(slack)
    await slack.command(ANA, "/restart")
    form = await slack.wait_for("Restart", button="Fill in…")
    await slack.click(ANA, form, "Fill in…")
    assert await slack.fill(ANA, Service="search", Reason="It is stuck") == {}
    approval = await slack.wait_for("Restart search-", button="Approve", thread=form)
    host = re.search(r"search-\d+", approval.text)[0]
    await server.kill()

    assert f"Restart {host}?" in (await project.call("questions")).out
    await slack.reply(BEN, approval, "approve", deliver=False)
    await project.serve(slack)
    await slack.wait_for(f"Restarted {host}, approved by ben.", thread=form)


async def test_a_schedule_that_is_saved_before_its_room_says_what_to_add(project):
    await write_project(project)
    project.config.write_text(project.config.read_text().replace(ROOMS, ""))
    check = await project.call("check")
    assert check.status == 2 and ROOMS.splitlines()[1] in check.out
