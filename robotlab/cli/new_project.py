"""`robotlab init`."""

import os
import shlex
from pathlib import Path

from robotlab.cli.output import remark, show
from robotlab.errors import RobotLabError, UsageError

_CONFIG = """\
# After a change, run `robotlab check`. ${NAME} reads a variable, or a line of .env.
bots = ["mybot.py"]
admins = ["ana"]

# These people are samples. Give each of yours an address on every service that you use.
[people.ana]
# slack = "U0123"
# discord = "80351110224678912"
# email = "ana@example.com"

[people.ben]

[groups]
approvers = ["ana", "ben"]

# `robotlab slack manifest` prints the app to create.
# [slack]
# bot_token = "${SLACK_BOT_TOKEN}"
# app_token = "${SLACK_APP_TOKEN}"

# [discord]
# token = "${DISCORD_TOKEN}"

# [email]
# address = "bot@example.com"
# smtp = { host = "smtp.example.com", port = 587, user = "bot", password = "${MAIL_PASSWORD}" }
# imap = { host = "imap.example.com", port = 993, user = "bot", password = "${MAIL_PASSWORD}" }

# Lets a pipeline start runs over HTTP.
# [api.tokens.ci]
# token = "${CI_TOKEN}"
# acts_as = "ana"
"""

_BOT = '''\
from robotlab import Bot, Context

bot = Bot("mybot")


async def restart_service(service: str) -> None:
    print(f"Pretending to restart {service}. Put the real work here.")


@bot.command()
async def restart(ctx: Context, service: str) -> str:
    """Restart a service, once someone else agrees."""
    # The wait is stored, so it outlasts the server. When it ends, this function runs again
    # from its top: put whatever must happen only once in ctx.once.
    decision = await ctx.approve(f"Restart {service}?", to="group:approvers", timeout="30m")
    if not decision:
        return f"Not restarted: {decision.status}."
    await ctx.once("restart", restart_service, service)
    return f"Restarted {service}, approved by {decision.by[0]}."
'''

_TEST = '''\
"""Run with pytest. A Lab is the real engine, with a chat in memory and a clock that you move."""

import asyncio

from mybot import bot
from robotlab.testing import Lab

GROUPS = {"approvers": ["ana", "ben"]}


def test_an_approval_outlasts_the_server():
    async def story():
        async with Lab(bot, groups=GROUPS) as lab:
            thread = await lab.command("ana", "/restart checkout")
            await lab.restart()
            await thread.click("ben", "Approve")
            assert thread.last == "Restarted checkout, approved by ben."

    asyncio.run(story())


def test_silence_restarts_nothing():
    async def story():
        async with Lab(bot, groups=GROUPS) as lab:
            thread = await lab.command("ana", "/restart checkout")
            await lab.advance("30m")
            assert thread.last == "Not restarted: expired."

    asyncio.run(story())
'''

_ENV = """\
# Copy this file to .env, and fill in what you use. Keep .env out of version control.
SLACK_BOT_TOKEN=
SLACK_APP_TOKEN=
DISCORD_TOKEN=
MAIL_PASSWORD=
# Make one with: openssl rand -hex 24
CI_TOKEN=
"""

_IGNORED = ".env\nrobotlab*.db*\n__pycache__/\n"

_NEXT = """\
  robotlab check{0}
  robotlab chat --as ana{0}
      type: /restart checkout    then: /as ben    then: approve
  pytest    (after: pip install pytest)"""


def init(config: Path) -> None:
    folder = config.parent
    files = {
        config: _CONFIG,
        folder / "mybot.py": _BOT,
        folder / "test_mybot.py": _TEST,
        folder / ".env.example": _ENV,
    }
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise UsageError(
            f"Nothing was written, since it would replace {', '.join(taken)}. "
            "Name a new folder, as in: robotlab init myproject"
        )
    if os.path.lexists(ignore := folder / ".gitignore"):
        remark(f"{ignore} was left as it is. See that it lists .env and robotlab*.db*")
    else:
        files[ignore] = _IGNORED
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise RobotLabError(
            f"{error.filename or folder} can't be written: {error.strerror}. Name another folder."
        ) from None
    show(f"Wrote {', '.join(path.name for path in files)}. Next:\n")
    if folder != Path():
        show(f"  cd {shlex.quote(str(folder))}")
    option = "" if config.name == "robotlab.toml" else f" --config {shlex.quote(config.name)}"
    show(_NEXT.format(option))
