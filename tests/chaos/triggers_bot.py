"""The campaign's second bot: schedules, webhooks, forms, files and phones.

It is copied into the installation's folder, and edited there for reloads. What each run is given
is a line in sightings.log.
"""

import hashlib
import json
import os
import time
import uuid
import zoneinfo
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from robotlab import Bot, Context, File

EDITION = 0


class Settings(BaseModel):
    edition: int


class Request(BaseModel):
    system: Literal["database", "cluster"]
    reason: str
    hours: int = Field(ge=1, le=8)


bot = Bot("triggers", settings=Settings, files=True)


async def report(ctx, job, given):
    """A run is known by a token that is stored by the time that it has slept."""
    token = await ctx.once("token", lambda: uuid.uuid4().hex, idempotent=True)
    await ctx.sleep(0.1)
    line = json.dumps([job, token, given, min(EDITION, bot.settings.edition), time.time()])
    file = os.open("sightings.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(file, f"{line}\n".encode())
    os.close(file)
    return f"Result of {job}: done"


async def tick(ctx: Context):
    due = datetime.fromisoformat(ctx.params["due"])
    return await report(ctx, f"job{due.timestamp():.0f}", None)


async def take(ctx: Context):
    return await report(ctx, ctx.params["job"], ctx.params)


zoneinfo.reset_tzpath({str(Path("zones").resolve()), *zoneinfo.TZPATH})
for number, zone in enumerate(sorted(os.listdir("zones"))):
    options = {"room": ["slack", "discord"][number % 2], "idempotent": True}
    bot.schedule("* * * * *", timezone=zone, name=f"tick{number}", **options)(tick)
bot.webhook("github", room="slack", idempotent=True)(take)
bot.webhook("standard", room="discord", idempotent=True)(take)


@bot.webhook("wake", room="slack", idempotent=True)
async def wake(ctx: Context):
    job, steps = ctx.params["job"], [(ctx.params["who"], None)]
    outcome = await ctx.page(f"Wake for {job}", steps=steps, choices=["Acknowledge", "Resolve"])
    return await report(ctx, job, [outcome.value, *outcome.by])


@bot.command(idempotent=True)
async def request(ctx: Context, job: str, who: str):
    filled = await ctx.form(Request, f"Form {job}", to=who)
    return await report(ctx, job, filled.model_dump())


@bot.command(idempotent=True)
async def mirror(ctx: Context, job: str):
    """It reads the files after a wait, and sends each back with its bytes in reverse."""
    await ctx.sleep(0.1)
    contents = {file.name: await file.read() for file in ctx.files if not file.problem}
    await ctx.say(f"Files of {job}", files=[File(n, data[::-1]) for n, data in contents.items()])
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    return await report(ctx, job, digests)
