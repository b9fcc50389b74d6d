import sys

import pytest
from pydantic import BaseModel

from robotlab import Approval, Bot, ConfigError, Network
from robotlab.bot.installing import build_registry, install
from robotlab.config import parse_config
from robotlab.testing import Lab


@pytest.mark.parametrize("terms", [{"to": "bem"}, {"to": "chi", "escalate": [("1m", "bem")]}])
async def test_a_misspelt_approver_is_found_before_anything_runs(terms):
    inner = Network("inner").task("gate", Approval("Go?", **terms))
    bot = Bot("ops").add_network(Network("release").task("inner", inner))
    with pytest.raises(ConfigError, match=r"'release'.*'bem'.*ben"):
        await Lab(bot).__aenter__()


async def test_replacing_the_registry_replaces_the_code_of_new_and_parked_runs():
    def version(number):
        bot = Bot("ops")

        @bot.command()
        async def ship(ctx):
            await ctx.ask("Where?", to="ana")
            return f"Shipped by version {number}"

        bot.command(f"only{number}")(lambda ctx: "Here")
        return bot

    async with Lab(version(1)) as lab:
        parked = await lab.command("ana", "/ship")
        lab.platform.database.registry = build_registry(lab.platform.config, [version(2)])
        await parked.say("ana", "prod")
        assert "Shipped by version 2" in parked.last
        assert "Here" in (await lab.command("ana", "/only2")).last
        assert "There is no command" in (await lab.command("ana", "/only1")).reply
        assert [command.name for command in lab.platform.commands] == ["ship", "only2", "robotlab"]


async def test_triggers_may_depend_on_the_settings_and_nothing_else_is_added_that_way():
    class Settings(BaseModel):
        name: str

    bot = Bot("talk", settings=Settings)
    bot.configure(lambda more: more.on_mention(bot.settings.name)(lambda ctx: f"Hi, {ctx.user}."))
    async with Lab(bot, config={"talk": {"name": "hal"}}) as lab:
        await lab.direct("ana").say("ana", "@hal hello")
        assert lab.direct("ana").last == "hal: Hi, ana."
        bot.configure(lambda more: more.route("GET", "/lost")(print))
        with pytest.raises(ConfigError, match="adds only triggers"):
            await lab.restart()


def test_a_bot_that_powershell_saved_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "wide.py").write_text("import robotlab", encoding="utf-16")
    with pytest.raises(ConfigError, match=r"wide\.py.*Save it as UTF-8"):
        install(parse_config({"bots": ["wide.py"]}, tmp_path))
