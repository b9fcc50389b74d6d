"""A team that edits its rotation while the bot runs."""

from robotlab.config.loader import parse_config
from robotlab_oncall import bot
from tests.oncall.desk import PEOPLE


class Team:
    def __init__(self, desk, oncall):
        self.desk, self.lab, self.oncall = desk, desk.lab, oncall
        self.primary = oncall["schedules"]["primary"]

    async def reload(self, people=PEOPLE):
        rooms = {name: f"local:{name}" for name in ("ops", "fallback", "quiet")}
        data = {"people": {name: {} for name in people}, "rooms": rooms, "oncall": self.oncall}
        return await self.lab.platform.reload(parse_config(data, self.lab.folder))

    async def restart(self):
        await self.lab.stop()
        await self.lab.start(settle=False)

    async def on_call(self):
        return await bot.read(lambda tx: tx.people("oncall:primary"))

    def told(self):
        return [
            (m.place.channel[1:], m.text)
            for m in self.lab.chat.messages
            if m.place.direct and "Your shifts change" in m.text
        ]
