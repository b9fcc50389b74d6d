"""A robot's summary of a new incident. It is a run of its own, for which no page waits."""

from functools import partial

import robotlab
from robotlab import Context, Transaction
from robotlab_oncall.definition import bot, settings

#: In a storm, summaries would cost much and be read by nobody.
MOST_PER_MINUTE = 10
_LONGEST = 2000


def request(tx: Transaction, run: str, text: str, room: str | None) -> None:
    if settings().summary is None or room is None:
        return
    minute = int(tx.now.timestamp() // 60)
    counted, used = tx.records.get("count/summaries", [minute, 0])
    used = used if counted == minute else 0
    if used < MOST_PER_MINUTE:
        tx.records.put("count/summaries", [minute, used + 1])
        title = "Summary of " + text.partition("\n")[0]
        tx.start_or_signal(
            "summary", f"oncall summary {run}", {"run": run, "text": text}, title=title
        )


@bot.job("summary", idempotent=True)
async def summary(ctx: Context) -> None:
    if (chosen := settings().summary) is None:
        return
    # Looked up here, so that a server with no summaries never loads the model library.
    robot = robotlab.Robot(
        "summariser",
        system_prompt=chosen.prompt,
        model=chosen.model,
        api_base=chosen.api_base,
        api_key=chosen.api_key.get_secret_value() if chosen.api_key else None,
        deadline="5m",
    )
    if text := str(await ctx.run(robot, ctx.message)).strip():
        note = f"A robot's summary, which may be wrong:\n{text[:_LONGEST]}"
        await bot.transaction(partial(Transaction.say, run=ctx.params["run"], text=note))
