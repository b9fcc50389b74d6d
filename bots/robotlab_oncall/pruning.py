"""Forgets a resolved incident once `robotlab db prune` has deleted its runs."""

from robotlab import Transaction
from robotlab_oncall import incidents
from robotlab_oncall.alerting import order
from robotlab_oncall.definition import bot

INCIDENTS_PER_COMMIT = 25


@bot.repeat
async def forget_pruned() -> str:
    while await bot.transaction(_forget_oldest):
        pass
    await order.forget_old()
    return "1h"


def _forget_oldest(tx: Transaction) -> bool:
    """Whether any was forgotten."""
    oldest = tx.records.list("resolved/", limit=INCIDENTS_PER_COMMIT)
    pruned = [
        key for key in oldest if not any(incidents.moments(tx, incidents.load(tx, oldest[key])))
    ]
    for key in pruned:
        incidents.forget(tx, oldest[key])
        tx.records.delete(key)
    return bool(pruned)
