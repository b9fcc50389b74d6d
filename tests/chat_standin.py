"""What the Slack and Discord stand-ins have in common: waiting, looking, and faults on demand."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass

from robotlab.clock import Clock


class ChatStandIn:
    """A subclass gives `bot_user`, `thread(message)` and `is_in(message, channel)`."""

    def __init__(self, clock=None):
        self.clock = clock or Clock()
        self.messages = []
        self.ephemerals = []
        #: The open form of each user.
        self.forms = {}
        #: Every call to the API, as (name, arguments), and the malformed ones.
        self.calls = []
        self.violations = []
        #: Told of each call, by its name. It may give a kind of fault, as `fail` takes.
        self.on_call = lambda call: None
        #: Told of each of the bot's messages as it is posted, and after each change.
        self.on_shown = lambda message: None
        self._change = asyncio.Event()

    def changed(self):
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, condition, timeout=20, what="the condition"):
        """Wait until something about the service is true, and give it."""
        try:
            async with asyncio.timeout(timeout):
                while not (result := condition()):
                    await self._change.wait()
        except TimeoutError:
            held = [*self.messages[-20:], *self.ephemerals[-5:]]
            lines = [f"{m.channel} {m.root} {m.only_for or m.user}: {m.text[:300]!r}" for m in held]
            raise AssertionError("\n".join([f"Waited in vain for {what}.", *lines])) from None
        return result

    def posts(self, text="", *, channel=None, thread=None, button=None):
        """The bot's messages that hold a text, match a pattern or satisfy a function.

        A `channel` includes its threads.
        """
        return [
            message
            for message in (self.thread(thread) if thread else self.messages)
            if message.user == self.bot_user
            and (channel is None or self.is_in(message, channel))
            and (button is None or button in message.buttons)
            and _matches(text, message)
        ]

    async def wait_for(self, text="", *, timeout=20, **where):
        """The newest of `posts`, once there is one."""
        what = f"a post with {text!r} {where}"
        return (await self.until(lambda: self.posts(text, **where), timeout, what))[-1]

    def private(self, user, text=""):
        """The ephemeral messages that a user has been shown."""
        return [m for m in self.ephemerals if m.only_for == user and _matches(text, m)]

    async def wait_for_private(self, user, text="", *, timeout=20):
        what = f"a private reply to {user} with {text!r}"
        return (await self.until(lambda: self.private(user, text), timeout, what))[-1]

    def transcript(self, message):
        """A message's thread as plain text."""
        names = {self.bot_user: "bot"}
        return "\n".join(f"{names.get(m.user, m.user)}: {m.text}" for m in self.thread(message))

    def count(self, call):
        return sum(name == call for name, _ in self.calls)


def _matches(wanted, message):
    if isinstance(wanted, re.Pattern):
        return wanted.search(message.text)
    return wanted(message) if callable(wanted) else wanted in message.text


@dataclass
class Fault:
    kind: int | str
    skip: int
    times: float
    retry_after: float


class Faults(defaultdict):
    """The list of faults that is planned for each call. `retry_after` is for `on_call`'s."""

    def __init__(self, service, retry_after):
        super().__init__(list)
        self._service = service
        self._retry_after = retry_after

    def take(self, call):
        """The fault that this call meets, if any."""
        if kind := self._service.on_call(call):
            return Fault(kind, skip=0, times=0, retry_after=self._retry_after)
        for fault in self[call]:
            if fault.skip:
                fault.skip -= 1
            elif fault.times:
                fault.times -= 1
                return fault
        return None
