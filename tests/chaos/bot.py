"""The campaign's bot. What it does to the world is a line in effects.log."""

import os
import time
from pathlib import Path

from robotlab import Bot, Context, Robot, RunConfig, tool
from robotlab.robots import Gate

bot = Bot("chaos")


def record(job, effect):
    file = os.open("effects.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(file, f"{job} {effect} {time.time()}\n".encode())
    os.close(file)


def ship_it(job):
    record(job, "shipped")
    time.sleep(0.03)  # so that some kills come after the effect and before its record


@bot.command(idempotent=True)
async def ship(ctx: Context, job: str, timeout: int):
    await ctx.once("prepare", record, job, "prepared", idempotent=True)
    decision = await ctx.approve(f"Ship {job}?", to="group:approvers", quorum=2, timeout=timeout)
    if decision:
        await ctx.once("ship", ship_it, job)
        await ctx.sleep(0.3)
    return f"Result of {job}: {decision.status}"


def two_approvers(job, timeout):
    record(job, "prepared")
    return Gate("group:approvers", quorum=2, timeout=timeout)


@tool(approval=two_approvers)
def release(job: str, timeout: int) -> str:
    ship_it(job)
    return "approved"


model = RunConfig(
    model="openai/scripted",
    api_base=Path("model.url").read_text(),
    api_key="scripted-key",
    retry_delay=0.05,
    retries=10,
)
bot.add_robot(Robot("sre", config=model, local_tools=[release]))
