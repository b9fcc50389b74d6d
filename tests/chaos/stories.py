"""What people do about each kind of job. The checker knows nothing of these plans."""

import asyncio

from tests.chaos import senders
from tests.chaos.evidence import APPROVERS, LADDER, PEOPLE, REQUESTER, ROTA, Job
from tests.chaos.installation import ROOMS
from tests.chaos.people import REPEAT_RATE, People

#: Schedules need no story.
KINDS = ("approval", "tool gate", "broadcast", "page", "webhook", "form", "file", "ladder")
KINDS += ("reload", "schedule")
#: It must reach the code as it is, whatever each service makes of it.
_AWKWARD = "é 日本 <b> & 'a' \"b\" 5% a_b*c \\n"
#: The least and the most seconds, for the questions that are meant to run out.
_SHORT_TIMEOUT = (2, 6)


class Story:
    """Each story returns once its command has been given."""

    def __init__(self, world, job, random, spawn):
        self._world, self._job, self._random = world, job, random
        self._spawn = spawn
        self._people = People(world, job, random, spawn)

    async def begin(self):
        await getattr(self, f"_{self._job.kind.replace(' ', '_')}")()

    async def _approval(self):
        await self._gate("/ship {0.name} {0.timeout}")

    async def _lone_vote(self):
        """Not among `KINDS`, since it takes long unless the gate opens when it should not."""
        job = self._job
        job.timeout = 50
        self._spawn(self._people.answer("ben", "approve"))
        await self._people.command(REQUESTER, f"/ship {job.name} {job.timeout}", "email")

    async def _tool_gate(self):
        await self._gate("@sre {0.name}")

    async def _gate(self, line):
        job, random = self._job, self._random
        plot = random.choice([self._objection, self._retraction, *[self._answers] * 4])
        plot(*random.sample(APPROVERS, len(APPROVERS)))
        await self._people.command(REQUESTER, line.format(job), random.choice(PEOPLE[REQUESTER]))

    def _objection(self, one, two, three, _):
        """The deciding approval follows hard on a rejection, which may not have arrived yet."""
        self._spawn(self._people.answer(one, "approve"))
        self._spawn(self._people.answer(three, "reject", after=0.3))
        self._spawn(self._approve_after("reject", two))

    def _retraction(self, *people):
        """An approval is taken back, so that it takes two more."""
        one = next(name for name in people if PEOPLE[name] != ["email"])
        two, three, _ = (name for name in people if name != one)
        self._spawn(self._people.approve_and_retract(one))
        self._spawn(self._approve_after("retract", two))
        self._spawn(self._approve_after("retract", three, after=1))

    async def _approve_after(self, says, name, after=0):
        def is_written():
            return any(one.says == says and one.written_at for one in self._job.answers)

        await self._world.until(self._job, is_written)
        await self._people.answer(name, "approve", after=after)

    def _answers(self, one, two, three, _):
        job, random = self._job, self._random
        short = random.randint(*_SHORT_TIMEOUT)
        late = short - random.uniform(0, 2)
        # Whether it has a short timeout; and who says what, how many seconds after seeing it.
        is_short, answers = random.choice(
            [
                (False, [(one, "approve", 0), (two, "approve", 0)]),
                (False, [(one, "approve", 0), (two, "approve", 1)]),
                (False, [(one, "approve", 0), (two, "approve", 0), (three, "approve", 0)]),
                (False, [(one, "approve", 0), (two, "reject", 0.5)]),
                (False, [(one, "approve", 0), (two, "approve", 0.2), (three, "reject", 0)]),
                (True, [(name, "approve", 0) for name in (one, one, REQUESTER, "sam")]),
                (True, [(one, "approve", 0), (two, "approve", late)]),
            ]
        )
        job.timeout = short if is_short else job.timeout
        for name, says, after in answers:
            self._spawn(self._people.answer(name, says, after=after))

    async def _broadcast(self):
        job = self._job
        job.audience = self._random.sample(APPROVERS, self._random.randint(2, len(APPROVERS)))
        for name in job.audience:
            self._spawn(self._people.answer(name, "ack", fits=lambda post: post.to != "room"))
        line = f"/robotlab broadcast --ack {','.join(job.audience)} News {job.name}"
        await self._people.command(REQUESTER, line, self._random.choice(list(ROOMS)))

    async def _page(self):
        job, room = self._job, self._random.choice(list(ROOMS))
        # Those before the last sleep through it.
        job.audience = [self._random.choice(ROTA)]
        await senders.alert(self._world, job, "trigger", room)
        job.is_acknowledged = True
        self._spawn(self._deal_with_the_page(room))

    async def _deal_with_the_page(self, room):
        job, people, [name] = self._job, self._people, self._job.audience
        if self._random.random() < REPEAT_RATE:
            self._world.counts["events delivered twice"] += 1
            await senders.alert(self._world, job, "trigger", room)
        await self._world.until(job, lambda: any(post.to == name for post in job.posts))
        await asyncio.gather(
            people.answer(name, "ack", fits=_is_the_page),
            self._world.until(job, lambda: job.shows("Acknowledged by")),
        )
        await senders.alert(self._world, job, "resolve", room)

    async def _webhook(self):
        job = self._job
        job.given = {"job": job.name, "text": _AWKWARD, "numbers": [self._random.random(), 2**53]}
        await self._deliver(job, self._random.choice(["github", "standard"]), job.given)

    async def _deliver(self, job, hook, body):
        """Repeats race the first delivery, or come seconds later, and may reach other servers."""

        async def repeat(delay):
            await asyncio.sleep(delay)
            await senders.webhook(self._world, job, hook, body)
            self._world.counts["webhooks delivered again"] += 1

        for _ in range(self._random.randint(1, 3)):
            self._spawn(repeat(self._random.choice([0, self._random.uniform(0, 3)])))
        await senders.webhook(self._world, job, hook, body)

    async def _form(self):
        job, random = self._job, self._random
        job.given = {"system": random.choice(["database", "cluster"])}
        job.given |= {"reason": f"{_AWKWARD} {random.random()}", "hours": random.randint(1, 8)}
        who = random.choice(APPROVERS)
        self._spawn(self._people.fill(who, job.given, slips=random.random() < 0.4))
        line = f"/request {job.name} {who}"
        await self._people.command(REQUESTER, line, random.choice(PEOPLE[REQUESTER]))

    async def _file(self):
        job, random = self._job, self._random
        for name in random.sample(["core.bin", "déploy 1.log", "shot.png"], random.randint(1, 2)):
            job.files[name] = random.randbytes(random.choice([1, 3_000, 200_000]))
        line = f"/mirror {job.name}"
        await self._people.command(REQUESTER, line, random.choice(PEOPLE[REQUESTER]))

    async def _ladder(self):
        job = self._job
        job.audience = [self._world.phones.unused.pop()]
        job.rungs = LADDER[: self._random.choice([1, 2, 3, 3, 3])]
        await self._deliver(job, "wake", {"job": job.name, "who": job.audience[0]})
        self._spawn(self._wake_up())

    async def _wake_up(self):
        """They may have a second page by the time that they answer, and must answer it apart."""
        world, job, random, [name] = self._world, self._job, self._random, self._job.audience
        await world.until(job, lambda: set(job.rungs) <= {ring.rung for ring in job.rings})
        if job.rungs == LADDER and random.random() < 0.5:
            other = world.add(Job(world.next_name(), "ladder", audience=[name]))
            await self._deliver(other, "wake", {"job": other.name, "who": name})
            await world.until(other, lambda: any(post.to == name for post in other.posts))
            self._spawn(self._answer_afterwards(other))
        way, choice = (
            random.choice([*job.rungs, job.rungs[-1], "chat"]),
            random.choice(["Acknowledge", "Resolve"]),
        )
        if way == "chat":
            await self._people.answer(name, "ack", fits=lambda post: post.to == name)
        elif way == "pushover":
            await world.phones.tap(job)
        elif way == "sms" or not await world.phones.press(job, choice):
            await world.phones.text(job, choice)

    async def _answer_afterwards(self, other):
        await self._world.until(self._job, lambda: self._job.sightings)
        [name], people = other.audience, People(self._world, other, self._random, self._spawn)
        await people.answer(name, "ack", after=1, fits=lambda post: post.to == name)

    async def _reload(self):
        """The other jobs are under way meanwhile. A delivery then shows what is in force."""
        self._job.is_acknowledged = True

        async def reload_and_try():
            await asyncio.sleep(self._random.uniform(0, 1))
            await self._world.reload()
            self._job.edition = self._world.edition
            await self._webhook()

        self._spawn(reload_and_try())


def _is_the_page(post):
    return "Acknowledged by" not in post.texts[0]
