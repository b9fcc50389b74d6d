"""The files of a round's installation."""

import base64
import json
import struct
from pathlib import Path

from tests.chaos.evidence import APPROVERS, LADDER, PAGE_WAIT, PEOPLE, REQUESTER, ROTA, TICK
from tests.chaos.phones import number_of
from tests.discord import standin as discord_standin
from tests.pushover.standin import user_key
from tests.scenarios.team import discord_id, mail_address, slack_id
from tests.slack import standin as slack_standin

ADDRESSES = {"slack": slack_id, "discord": discord_id, "email": mail_address}
ROOMS = {"slack": slack_standin.OPS, "discord": discord_standin.OPS}
SIGNING_KEY = b"the campaign's sample signing key"
_HERE = Path(__file__).parent


def routing_key(room):
    return f"sample-key-for-{room}"


class Installation:
    """`settings` is the start of robotlab.toml, and `services` are the connectors' tables."""

    def __init__(self, folder, settings, services, sleepers, *, has_schedules, more_bots):
        self._folder, self.edition = folder, 0
        bots = [str(_HERE / "bot.py"), "triggers_bot.py", "robotlab_oncall", *map(str, more_bots)]
        self._lines = [f"bots = {json.dumps(bots)}", settings, '[http]\nlisten = "127.0.0.1:0"']
        self._lines += [*services, *_team(sleepers), *_pager(), *_webhooks()]
        (folder / "zones").mkdir()
        for offset in range(0, 60, TICK) if has_schedules else ():
            (folder / "zones" / f"Ahead{offset:02}").write_bytes(_zone(offset))
        self._write()

    def edit(self):
        """Change the bot, its commands and its settings, and put one more person in the team."""
        self.edition += 1
        self._lines += [f'[people.newcomer{self.edition}]\nemail = "new{self.edition}@example.com"']
        self._write()

    def _write(self):
        code = (_HERE / "triggers_bot.py").read_text()
        code = code.replace("EDITION = 0", f"EDITION = {self.edition}")
        code += f"\n\n@bot.command()\nasync def new{self.edition}(ctx: Context): ...\n"
        # Python trusts its bytecode for a file of the same size that was saved in the same second.
        code += "\n" * self.edition
        settings = "\n".join([*self._lines, f"[triggers]\nedition = {self.edition}"])
        # By renaming, since a process may be starting.
        for name, text in {"triggers_bot.py": code, "robotlab.toml": settings}.items():
            (draft := self._folder / "draft").write_text(text)
            draft.replace(self._folder / name)


def _team(sleepers):
    for name, services in PEOPLE.items():
        yield f"[people.{name}]"
        yield from (f'{service} = "{ADDRESSES[service](name)}"' for service in services)
    ladder = json.dumps([[f"{seconds}s", rung] for seconds, rung in enumerate(LADDER)])
    for name in sleepers:
        yield f'[people.{name}]\nslack = "{slack_id(name)}"\nladder = {ladder}'
        yield f'phone = "{number_of(name)}"\npushover = "{user_key(name)}"'
    yield f"[groups]\napprovers = {json.dumps([REQUESTER, *APPROVERS])}\n[rooms]"
    yield from (f'{room} = "{room}:{channel}"' for room, channel in ROOMS.items())


def _pager():
    waits = [PAGE_WAIT] * (len(ROTA) - 1) + [3600]
    steps = (f'{{ to = "{who}", wait = {s} }}' for who, s in zip(ROTA, waits, strict=True))
    yield f"[oncall.policies.rota]\nsteps = [{', '.join(steps)}]"
    for room in ROOMS:
        yield f'[oncall.services.{room}]\npolicy = "rota"\nroom = "{room}"'
        yield f'key = "{routing_key(room)}"'


def _webhooks():
    yield f'[webhooks.github]\nverify = "github"\nsecret = "{SIGNING_KEY.decode()}"'
    secret = f"whsec_{base64.b64encode(SIGNING_KEY).decode()}"
    for hook in ("standard", "wake"):
        yield f'[webhooks.{hook}]\nverify = "standard"\nsecret = "{secret}"'


def _zone(offset):
    """A TZif file for a zone that is some seconds ahead of UTC.

    Cron's shortest period is a minute. A schedule in each such zone has one due every few seconds.
    """
    return struct.pack(">4s16x6l lBB4s", b"TZif", 0, 0, 0, 0, 1, 4, offset, 0, 0, b"ODD")
