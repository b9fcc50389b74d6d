"""The phones of those who are woken: what rings on them, and how their owners answer."""

import asyncio
import re
import time

from tests.chaos.evidence import JOB_NAME, Answer, Ring
from tests.pushover.standin import Pushover
from tests.twilio.standin import Twilio
from tests.twilio.standin_api import Call

_CONFIRMATION = re.compile("Acknowledged|You chose|closed already")


def number_of(name):
    return f"+1555020{name.removeprefix('sleeper')}"


class Phones:
    """Each person is woken for one job, so that no ring waits for their rate limit."""

    def __init__(self, world, count):
        self._world = world
        self.sleepers = [f"sleeper{number:04}" for number in range(count)]
        self.unused = self.sleepers[::-1]
        self.twilio, self.pushover = Twilio(), Pushover(self.sleepers)
        self.twilio.upstream = lambda: world.url_of("")
        # Otherwise a call that the bot forgets would end all the same.
        self.twilio.rings_out = False
        self.twilio.on_shown, self.pushover.on_shown = self._see_on_twilio, self._see_on_pushover
        self._owners = {number_of(name): name for name in self.sleepers}
        self._rings, self._originals = {}, {}

    async def tap(self, job):
        """A notification that may not have arrived is cancelled and sent again. Tap each."""
        while True:
            ring = await self._world.until(job, lambda: _latest(job, "pushover", is_ringing=True))
            self.pushover.tap(notification := self._originals[id(ring)])
            job.answers.append(Answer(ring.to, "Acknowledge", time.time()))
            self._see_on_pushover(notification)
            self._world.counts["phones: taps"] += 1

    async def press(self, job, choice):
        """Returns whether the key was confirmed."""
        if not (ring := _latest(job, "call", is_ringing=True)):
            return False
        call = self._originals[id(ring)]
        key = re.search(rf"Press (\d) to {choice.lower()}", await self.twilio.pick_up(call))
        if not (key and call.is_live):
            return False
        return await self._give(job, ring, choice, "keys", self.twilio.press(call, key[1]))

    async def text(self, job, choice):
        """Until it is confirmed, or is found to have counted all the same."""
        ring = _latest(job, "sms")
        code = re.search(rf"(\d+) to {choice.lower()}", self._originals[id(ring)].text)[1]
        number = number_of(ring.to)
        while not await self._give(job, ring, choice, "codes", self.twilio.text(number, code)):
            await asyncio.sleep(3)
            if job.sightings:
                return

    async def _give(self, job, ring, choice, what, sending):
        job.answers.append(answer := Answer(ring.to, choice, time.time()))
        if is_confirmed := _CONFIRMATION.search(await sending or ""):
            answer.acknowledged_at = time.time()
        self._world.counts[f"phones: {what}{'' if is_confirmed else ' that got no reply'}"] += 1
        return is_confirmed

    def _see_on_twilio(self, one):
        if isinstance(one, Call):
            # What has been said is taken off the list.
            text = "".join(text for verb in one.verbs for text in verb.itertext())
            self._see(one, "call", self._owners[one.to], text, one.is_live)
        elif one.direction == "outbound-api":
            self._see(one, "sms", self._owners[one.to], one.text, False)

    def _see_on_pushover(self, one):
        is_ringing = not (one.is_cancelled or one.tapped_at)
        self._see(one, "pushover", self.pushover.person(one), one.text, is_ringing)

    def _see(self, original, rung, to, text, is_ringing):
        if original not in self._rings:
            ring = Ring(rung, to, time.time())
            jobs = [self._world.jobs[name] for name in set(JOB_NAME.findall(text))]
            self._rings[original], self._originals[id(ring)] = (ring, jobs), original
            for job in jobs:
                job.rings.append(ring)
        ring, jobs = self._rings[original]
        if not is_ringing:
            ring.ended_at = ring.ended_at or time.time()
        for job in jobs:
            self._world.changed(job)


def _latest(job, rung, *, is_ringing=False):
    found = [one for one in job.rings if one.rung == rung and not (is_ringing and one.ended_at)]
    return found[-1] if found else None
