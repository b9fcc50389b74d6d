import re

from robotlab.services.pruning import Pruning
from robotlab_oncall import bot, pruning
from robotlab_oncall.alerting import order


async def test_an_incident_is_forgotten_once_its_runs_are_pruned(desk, monkeypatch):
    monkeypatch.setattr(pruning, "INCIDENTS_PER_COMMIT", 2)
    for key in ("open", "a", "b", "c", "recent"):
        await desk.enqueue(dedup_key=key)
    for key in "abc":
        await desk.enqueue("resolve", dedup_key=key)
    await desk.lab.advance("3h")
    await desk.enqueue("resolve", dedup_key="recent")
    assert await desk.status(2) == "resolved"

    await Pruning(desk.lab.platform.database, 2 * 3600, {}, lambda *progress: None).run()
    await desk.lab.advance("1h")
    keys = await bot.read(lambda tx: list(tx.records.list()))
    numbers = {int(found[0]) for key in keys if (found := re.search("[0-9]{9}(?=/|$)", key))}
    assert numbers == {1, 5}
    assert "There is no incident 2" in await desk.command("ana", "/oncall incident 2")
    assert await desk.send() == 6


async def test_when_a_group_last_reported_is_forgotten_after_a_week(desk, monkeypatch):
    monkeypatch.setattr(order, "RECORDS_PER_COMMIT", 2)
    for keys in ("abcde", "f"):
        for key in keys:
            await desk.enqueue("resolve", dedup_key=key)
        await desk.lab.stop()
        await desk.lab.advance("4d")
        await desk.lab.start()
    await desk.lab.settle()
    assert len(await bot.read(lambda tx: tx.records.list("received/"))) == 1
