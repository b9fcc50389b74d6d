from dataclasses import astuple

import pytest

from robotlab import Bot, Context, Hook, Robot
from robotlab.services.costs import by_command, day_of
from robotlab.testing import Lab, ScriptedModel
from tests.databases import on_both_databases, only_sqlite
from tests.web.serving import client, served

pytestmark = on_both_databases


async def test_each_call_counts_once_for_its_command_across_replays_and_restarts():
    priced = Robot("writer", input_cost_per_token=0.001, output_cost_per_token=0.002)
    bot, heard = Bot("ops"), []

    class Listener(Hook):
        def after_model_call(self, event):
            heard.append((event.run, event.command, event.user))

    priced.on(Listener)

    @bot.command()
    async def draft(ctx: Context):
        await ctx.run(priced, "Write")
        await ctx.approve("Go on?", to="ben")
        await ctx.run(priced, "Write more")

    @bot.command()
    async def guess(ctx: Context):
        await ctx.run(Robot("unpriced"), "Guess")

    # The second is paid for, though it is cut off before it says anything.
    model = ScriptedModel("One.", ScriptedModel.stream("", end="length"), default="More.")
    async with served(bot, model=model) as lab:
        thread = await lab.command("ana", "/draft")
        await lab.restart()
        await lab.advance("2d")
        await thread.click("ben", "Approve")
        [run] = await lab.platform.runs(status="failed")
        await lab.platform.retry(run.id)
        await lab.command("ben", "/guess")
        await lab.restart()
        read, today = lab.platform.database.read, day_of(lab.clock.now())
        assert list(map(astuple, await read(by_command))) == [
            ("draft", model.name, 3, 0, 30, 15, pytest.approx(0.06)),
            ("guess", model.name, 1, 1, 10, 5, 0),
        ]
        assert (await read(lambda uow: by_command(uow, today)))[0].calls == 2
        async with client(lab) as http:
            metrics = await (await http.get("/metrics")).text()
    labels = f'{{command="draft",model="{model.name}"}}'
    assert f"robotlab_command_cost_dollars_total{labels} 0.06" in metrics
    assert heard == [(run.id, "draft", "ana")] * 2


@only_sqlite
async def test_a_call_outside_any_run_is_counted_too():
    bot = Bot("ops")

    @bot.repeat
    async def watch():
        await Robot("watcher").run("Look")

    async with Lab(bot, model=ScriptedModel("Fine.")) as lab:
        await lab.settle()
        [cost] = await lab.platform.database.read(by_command)
    assert (cost.command, cost.calls) == ("(no command)", 1)
