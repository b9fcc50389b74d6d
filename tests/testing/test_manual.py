"""The pages about bots are run from top to bottom, and what they define is then used."""

import ast
import re
import tomllib
from pathlib import Path

import robotlab_deploy
from robotlab import limits
from robotlab.calling import awaited
from robotlab.testing import Lab, ScriptedModel
from tests.deploy.service import Service

DOCS = Path(__file__).parents[2] / "docs"


def samples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


async def run_page(page):
    names = {"__name__": __name__}
    for code in samples(page, "python"):
        await awaited(eval(compile(code, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))
    return names


async def test_the_bots_in_the_manual_work(tmp_path, monkeypatch, capsys):
    [toml] = samples("bots.md", "toml")
    (tmp_path / "robotlab.toml").write_text(toml)
    monkeypatch.chdir(tmp_path)
    page = await run_page("bots.md")
    printed = capsys.readouterr().out
    assert (printed.count("This line runs twice"), printed.count("Rebooting db-2")) == (2, 1)

    async with Lab(page["bot"], page["cache"], groups={"sre": ["ana", "ben"]}) as lab:
        await (await lab.command("ana", "/failover-steps db")).click("ben", "Approve")
        assert capsys.readouterr().out == "Rebooting db-2\n"
        scaled = await lab.command("chi", "/scale “my app” 1,000 PROD —force")
        assert scaled.last == "my app: 1000 in prod, forced"
        assert "Only the cache's owners" in (await lab.command("chi", "/flush")).reply
        assert (await lab.command("ana", "/flush")).last == "Flushed."
        build = await lab.command("ana", "/build main")
        await lab.platform.signal("build:main", {"outcome": "passed"})
        await lab.settle()
        assert build.last == "The build passed."


async def test_the_bot_in_the_readme_works():
    bot = (await run_page("../README.md"))["bot"]
    people, groups = ["ana", "ben", "chi", "dee"], {"engineers": ["ana"], "sre": ["ben", "chi"]}
    async with Lab(bot, people=people, groups=groups, model=ScriptedModel("Faster.")) as lab:
        restart = await lab.command("ana", "/restart api")
        await restart.click("ben", "Approve")
        await lab.advance("10m")
        await restart.say("dee", "lgtm")
        release = await lab.command("ana", "/release ship 2.1")
        await release.click("chi", "Approve")
    assert (restart.last, release.last) == ("Restarted, approved by ben, dee", "Published: Faster.")


def test_the_networks_in_the_manual_end_as_it_asserts():
    first, second = samples("networks.md", "python")
    for code in (first, second):
        exec(code, {})


async def test_the_questions_in_the_manual_end_as_it_asserts():
    assert "trail" in await run_page("asking.md")


async def test_the_tests_in_the_manual_pass():
    page = await run_page("testing.md")
    tests = [test for name, test in page.items() if name.startswith("test_")]
    assert len(tests) == 4
    for test in tests:
        await test()


async def test_the_deploy_settings_in_the_manual_deploy(tmp_path):
    checkout = Service(tmp_path)
    checkout.git("remote", "add", "origin", ".")
    (tmp_path / "ship.sh").write_text('#!/bin/sh\necho "shipped $2 to $1"\n')
    (tmp_path / "ship.sh").chmod(0o755)
    config = tomllib.loads(samples("deploy.md", "toml")[0])
    config["deploy"]["services"]["checkout"]["folder"] = str(tmp_path)
    async with Lab(robotlab_deploy.bot, config=config) as lab:
        thread = await lab.command("ana", "/deploy checkout prod")
        await thread.click("ben", "Approve")
        await lab.advance("15m")
        await thread.click("dee", "Approve")
    assert thread.last.endswith(f"shipped {checkout.first_commit} to prod")


def test_the_manual_states_each_limit():
    page = (DOCS / "limits.md").read_text("utf-8")
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert stated
    assert [name for name, value in stated.items() if f"| {value:,} " not in page] == []
