"""Random bots, answered in random order and stopped at random moments, against a simple model.

A program is a tree of tuples. Its steps share a few names on purpose, so that a record which
reaches the wrong branch shows as a wrong result, a missing effect or a repeated one.
"""

import asyncio
import random
from collections import Counter

import pytest

from robotlab import Bot, Network
from robotlab.testing import Lab

DEPTH = 3
LEAVES = ("once", "once", "say", "ask", "approve", "sleep", "memory")
NESTS = (
    "sequence",
    "loop",
    "gather",
    "group",
    "task",
    "as completed",
    "pool",
    "finally",
    "network",
)


def generate(rng, depth):
    if not depth or (depth < DEPTH and rng.random() < 0.25):
        return (rng.choice(LEAVES),)
    return (rng.choice(NESTS), generate(rng, depth - 1), generate(rng, depth - 1))


def parts(node, place):
    kind, first, second = node
    return (first, place + "a"), (first if kind == "loop" else second, place + "b")


def model(node, place="p"):
    """All that an undisturbed run does, as (kind, place)."""
    if node[0] in LEAVES:
        return [(node[0], place)]
    own = [("grant", place), ("revoke", place)] if node[0] == "finally" else []
    if node[0] in ("as completed", "pool"):
        own = [("report", inner) for _, inner in parts(node, place)]
    return own + [event for part in parts(node, place) for event in model(*part)]


def is_approved(place):
    return place.count("a") % 3 > 0


class Program:
    def __init__(self, tree):
        self.tree = tree
        self.effects = Counter()
        self.wrong = []
        self.bot = Bot("random")

        @self.bot.command(idempotent=True)
        async def go(ctx):
            await self.run(ctx, tree, "p")

    def expect(self, place, got, wanted):
        if got != wanted:
            self.wrong.append((place, got, wanted))

    async def once(self, ctx, kind, place):
        async def effect():
            self.effects[kind, place] += 1
            return place

        self.expect(place, await ctx.once(kind, effect), place)

    async def run(self, ctx, node, place):
        match node[0]:
            case "once":
                await self.once(ctx, "once", place)
            case "say":
                await ctx.say(f"say {place}")
            case "ask":
                self.expect(place, await ctx.ask(f"ask {place}", to="ben", name="ask"), place)
            case "approve":
                decision = await ctx.approve(f"approve {place}", to="ben")
                self.expect(place, bool(decision), is_approved(place))
            case "sleep":
                await ctx.sleep(60 * len(place))
            case "memory":
                self.expect(place, await ctx.memory.get(place, default=None), None)
                ctx.memory.set(place, 1)
            case _:
                await self.nest(ctx, node, place)
        return place

    async def nest(self, ctx, node, place):
        first, second = parts(node, place)
        match node[0]:
            case "sequence" | "loop":
                await self.run(ctx, *first)
                await self.run(ctx, *second)
            case "gather":
                await asyncio.gather(self.run(ctx, *first), self.run(ctx, *second))
            case "group":
                async with asyncio.TaskGroup() as group:
                    group.create_task(self.run(ctx, *first))
                    group.create_task(self.run(ctx, *second))
            case "task":
                background = asyncio.create_task(self.run(ctx, *first))
                await self.run(ctx, *second)
                await background
            case "as completed":
                started = [asyncio.create_task(self.run(ctx, *part)) for part in (first, second)]
                for finished in asyncio.as_completed(started):
                    await self.once(ctx, "report", await finished)
            case "pool":
                jobs = [first, second, (None, first[1]), (None, second[1])]

                async def worker():
                    while jobs:
                        job, inner = jobs.pop(0)
                        await (
                            self.run(ctx, job, inner) if job else self.once(ctx, "report", inner)
                        )

                await asyncio.gather(worker(), worker())
            case "finally":
                await self.once(ctx, "grant", place)
                try:
                    await self.run(ctx, *first)
                    await self.run(ctx, *second)
                finally:
                    await self.once(ctx, "revoke", place)
            case "network":
                inner = Network("inner")
                for name, part in (("first", first), ("second", second)):
                    inner.task(name, self.as_task(part), idempotent=True)
                await ctx.run(inner, "go")

    def as_task(self, part):
        async def task(ctx):
            await self.run(ctx, *part)

        return task


async def play(seed, disturbance):
    rng = random.Random(seed)
    program = Program(generate(rng, DEPTH))
    answered = Counter()
    async with Lab(program.bot) as lab:
        thread = await lab.command("ana", "/go")
        for _ in range(100):
            [run] = await lab.platform.runs()
            if run.status != "waiting":
                break
            questions = sorted(await lab.platform.questions(), key=lambda question: question.text)
            if disturbance == "cancel" and rng.random() < 0.4:
                await lab.platform.cancel(run.id)
            elif questions and rng.random() < 0.8:
                question = rng.choice(questions)
                kind, place = question.text.split()
                answered[kind, place] += 1
                verdict = "yes" if is_approved(place) else "no"
                await lab.platform.answer(
                    question.id, place if kind == "ask" else verdict, by="ben"
                )
            else:
                await lab.advance("5m")
            if disturbance in ("crash", "stop") and rng.random() < 0.6:
                for _ in range(rng.randrange(6)):
                    await lab.platform.runs()  # lets the run get a little further
                lab.platform.grace = 10 if disturbance == "stop" else 0
                await lab.restart()
            await lab.settle()
        texts = [tuple(message.text.split()) for message in thread.messages]
        said = Counter(text for text in texts if text[:1] == ("say",))
        interrupted = "outcome is unknown" in thread

    happened = program.effects + answered + said
    wanted = Counter(e for e in model(program.tree) if e[0] not in ("sleep", "memory"))
    assert not happened - wanted, f"repeated in {program.tree}"
    if interrupted:
        assert disturbance == "crash"
        assert run.status in ("failed", "done")
        return
    assert not program.wrong, program.tree
    if run.status == "cancelled":
        unrevoked = [p for kind, p in happened if kind == "grant" and not happened["revoke", p]]
        assert not unrevoked, program.tree
    else:
        assert run.status == "done", (run.reason, program.tree)
        assert happened == wanted, program.tree


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("disturbance", ["none", "crash", "stop", "cancel"])
async def test_a_random_bot_does_each_thing_once(disturbance, seed):
    await play(f"{disturbance} {seed}", disturbance)
