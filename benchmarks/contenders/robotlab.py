"""Through the public API, with audit rows, a deadline, and a card that is sent and updated."""

import asyncio
import json
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.contenders import SHAPES, WEEK, edges
from robotlab import Approval, Bot, Network, Platform
from robotlab.connector import Connector, Place, Sent


def _task(name, on_step):
    async def task(ctx):
        on_step(name)

    return task


def _graph(shape, on_step):
    network = Network(shape)
    for name, before in edges(shape).items():
        network.task(name, _task(name, on_step), depends_on=before)
    return network


def in_memory(shape, on_step):
    return _graph(shape, on_step).run


class Chat(Connector):
    """Takes every message at once, and keeps none."""

    name = "local"

    def __init__(self):
        #: By a question's text: its id, once its card has arrived.
        self.cards = defaultdict(asyncio.Future)

    async def start(self, host):
        pass

    async def stop(self):
        pass

    async def send(self, message):
        if message.card:
            self.cards[message.text].set_result(message.card.question)
        return Sent(Place(f"@{message.person}", message.id, direct=True), message.id, time.time())

    async def update(self, message, ref):
        return ref


class Stored:
    def __init__(self, platform, chat):
        self.platform, self._chat = platform, chat
        self._started = 0

    async def run(self, shape):
        await self.platform.wait((await self.platform.start(shape, by="ana")).id)

    async def park(self):
        self._started += 1
        text = f"Ship build {self._started}?"
        run = await self.platform.start("release", f"build {self._started}", by="ana")
        question = await self._chat.cards[text]
        del self._chat.cards[text]
        return f"{run.id} {question}"

    async def answer(self, ticket):
        run, question = ticket.split()
        await self.platform.answer(question, "yes", by="ben")
        await self.platform.wait(run)

    async def settle(self):
        await self.platform.idle()


@asynccontextmanager
async def stored(database, on_step):
    release = (
        Network("release")
        .task("prepare", _task("prepare", on_step))
        .task("gate", Approval("Ship {{ message }}?", to="ben", timeout=WEEK), depends_on="prepare")
        .task("ship", _task("ship", on_step), depends_on="gate")
    )
    bot, chat = Bot("bench").add_network(release), Chat()
    for shape in SHAPES:
        bot.add_network(_graph(shape, on_step))
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "robotlab.toml")
        config.write_text(f"database = {json.dumps(database)}\n[people.ana]\n[people.ben]\n")
        platform = Platform.from_config(config, bots=[bot], connectors=[chat])
    async with platform:
        yield Stored(platform, chat)
