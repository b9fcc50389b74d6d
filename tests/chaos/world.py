"""The services around the bot, which fail at random, and which note all that they are shown."""

import asyncio
import itertools
import json
import logging
import re
import time
from collections import Counter, defaultdict, deque
from contextlib import AsyncExitStack
from functools import partial

from robotlab import limits
from robotlab.testing import ScriptedModel
from tests.chaos.evidence import JOB_NAME, PEOPLE, Job, Post, Sighting, Upset, digests
from tests.chaos.installation import ADDRESSES, Installation
from tests.chaos.phones import Phones
from tests.discord import standin as discord_standin
from tests.email import post as mail_servers
from tests.scenarios.team import discord_id, slack_id
from tests.slack import standin as slack_standin

#: The share of calls that fail.
FAILURE_RATE = 0.04
_FAILURES = {
    "slack": [429, 500, "drop"],
    "discord": [429, 500, "drop", "late 502"],
    "email": ["451 4.3.0 Try again later", "drop"],
    "model": [429, 500, "drop"],
    "twilio": [429, 500, "drop", "late 502"],
    "pushover": [500, "drop", "late 502"],
}
_SENDS = {"chat.postMessage", "files.completeUploadExternal", "post_message", "DATA"}
_SENDS |= {"create_message", "create_call", "messages"}

# The stand-ins are often writing to a process that has just been killed.
logging.getLogger("aiohttp.server").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], ConnectionError))
)


class World:
    def __init__(self, folder, random, processes, slack_mode, sleepers):
        self._folder, self._random, self._processes = folder, random, processes
        self.slack = slack_standin.Slack(_members("slack"), mode=slack_mode)
        self.slack.request_url = lambda: self.url_of("/slack/events")
        self.slack.scopes |= slack_standin.FILE_SCOPES
        self.phones = Phones(self, sleepers)
        self._dms = {f"D{slack_id(name)[1:]}": name for name in [*PEOPLE, *self.phones.sleepers]}
        for name in self.phones.sleepers:
            self.slack.add_user(slack_id(name))
        self.discord = discord_standin.Discord(_members("discord"))
        self.mail = mail_servers.Post()
        self._model = ScriptedModel(default=self._answer_as_the_model)
        self.jobs, self.upsets, self.counts = {}, [], Counter()
        self.is_failing = False
        #: Typed answers reach the history and nothing else, while the connections look sound.
        self.loses_events = False
        #: Called while the bot is waiting for the reply to a call, with whether that is a send.
        self.on_call = lambda is_send: None
        #: By the id of a `Post`: the stand-in's own message or letter.
        self.originals = {}
        self._posts, self._job_of, self._unplaced = {}, {}, defaultdict(list)
        self._changes, self._numbers = {}, itertools.count(1)
        #: The latest edit that every process has said is in force.
        self.edition = 0
        #: Held by whoever is reloading, and by each person who has a modal open on a service.
        self.reloading, self.screens = asyncio.Lock(), defaultdict(asyncio.Lock)
        # Commands that were held up arrive together, so this leaves some room.
        self._commands_at = deque(maxlen=limits.COMMANDS_PER_MINUTE - 20)

    async def __aenter__(self):
        self._opened = AsyncExitStack()
        self._effects = self._opened.enter_context((self._folder / "effects.log").open("a+"))
        self._sightings = self._opened.enter_context((self._folder / "sightings.log").open("a+"))
        services = {"slack": self.slack, "discord": self.discord, "email": self.mail}
        services |= {"twilio": self.phones.twilio, "pushover": self.phones.pushover}
        for name, service in services.items():
            await self._opened.enter_async_context(service)
            service.on_call = partial(self._take_call, name)
        await self._opened.enter_async_context(self._model)
        self.slack.on_shown, self.discord.on_shown = self._see_on_slack, self._see_on_discord
        self.mail.on_shown = self._see_mail
        self.slack.delivery.pick = self._random.choice
        return self

    async def __aexit__(self, *error):
        await self._opened.aclose()

    def install(self, settings, **options):
        services = [self.slack.toml, "rate_factor = 1000", self.discord.toml]
        services += [self.mail.toml.replace("poll = 0.05", "poll = 1")]
        services += [self.phones.twilio.toml, self.phones.pushover.toml]
        sleepers = self.phones.sleepers
        self.installation = Installation(self._folder, settings, services, sleepers, **options)
        (self._folder / "model.url").write_text(self._model.url)

    async def reload(self):
        """Edit the files, and signal every process until each has taken them."""
        async with self.reloading:
            self.installation.edit()
            await asyncio.gather(*(process.reload(self.counts) for process in self._processes))
            self.edition = self.installation.edition

    def url_of(self, path):
        """On any server that is up, as a load balancer would pick it. None if there is none."""
        urls = [process.url + path for process in self._processes if process.url]
        return self._random.choice(urls) if urls else None

    def can_reach_the_bot(self, service):
        if service == "slack":
            return self.url_of("") if self.slack.mode == "http" else self.slack.delivery.sockets
        return service == "email" or self.discord.gateway.live

    async def keep_within_the_command_limit(self):
        """One person gives every command, and on a fast machine the bot would refuse some."""
        recent, now = self._commands_at, time.monotonic()
        recent.append(max(now, recent[0] + 60) if len(recent) == recent.maxlen else now)
        await asyncio.sleep(recent[-1] - now)

    def next_name(self):
        return f"job{next(self._numbers)}"

    def add(self, job):
        self.jobs[job.name], self._changes[job.name] = job, asyncio.Event()
        return job

    def job_named(self, name):
        """A schedule's job is named for its time, and may be seen before it is expected."""
        return self.jobs.get(name) or self.add(Job(name, "schedule"))

    def threads(self):
        """The posts of each job, and of each thread that has yet to name its job."""
        return [*(job.posts for job in self.jobs.values()), *self._unplaced.values()]

    async def until(self, job, condition):
        """Gives the condition's value, once something that is shown about the job makes it true."""
        while not (value := condition()):
            await self._changes[job.name].wait()
        return value

    def changed(self, job):
        self.read_effects()
        self._changes[job.name].set()
        self._changes[job.name] = asyncio.Event()

    def read_effects(self):
        for name, effect, at in map(str.split, self._effects.readlines()):
            self.jobs[name].effects.append((effect, float(at)))
        for name, *rest in map(json.loads, self._sightings.readlines()):
            self.job_named(name).sightings.append(Sighting(*rest))

    def cut_a_connection(self):
        """One of those that stay open: Socket Mode, the gateway or IMAP."""
        cuts = [transport.abort for _, transport in self.slack.delivery.sockets]
        cuts += [session.transport.abort for session in self.discord.gateway.live]
        self._random.choice([*cuts, self.mail.relay.cut])()
        self.counts["connections cut"] += 1

    def _take_call(self, service, call=""):
        self.counts["calls"] += 1
        self.on_call(call in _SENDS)
        if not self.is_failing or self._random.random() >= FAILURE_RATE:
            return None
        self.counts["calls that failed"] += 1
        failure = self._random.choice(_FAILURES[service])
        if (service, failure) == ("email", "drop"):
            self.upsets.append(Upset("hang-up", time.time(), time.time()))
        if (service, call) == ("pushover", "messages"):
            self.upsets.append(Upset("no reply from Pushover", time.time(), time.time()))
        return failure

    def _answer_as_the_model(self, request):
        if failure := self._take_call("model"):
            model = self._model
            return model.stream(end="cut") if failure == "drop" else model.error(failure)
        asked = next(m["content"] for m in request.messages if m["role"] == "user")
        job = self.jobs[JOB_NAME.search(asked)[0]]
        if not request.tool_results:
            return self._model.call("release", job=job.name, timeout=job.timeout)
        outcome = re.search("rejected|expired|^approved$", request.text, re.IGNORECASE)
        return f"Result of {job.name}: {outcome[0].lower() if outcome else request.text}"

    def _see_on_slack(self, message):
        to, first = self._dms.get(message.channel, "room"), self.slack.thread(message)[0]
        uploads = [self.slack.uploads[one["id"]] for one in message.extra.get("files", ())]
        files = {upload.name: upload.data for upload in uploads}
        self._see(message, "slack", to, first, bool(message.buttons), files)

    def _see_on_discord(self, message):
        to = next((p for p in PEOPLE if message.channel == f"6{discord_id(p)}"), "room")
        first = next(iter(self.discord.thread(message)), message)
        self._see(message, "discord", to, first, bool(message.buttons), dict(message.files))

    def _see_mail(self, letter):
        to, is_open = letter.recipient.partition("@")[0], "Write nothing else" in letter.text
        parts = letter.message.iter_attachments()
        files = {part.get_filename(): part.get_payload(decode=True) for part in parts}
        self._see(letter, "email", to, letter.subject.removeprefix("Re: "), is_open, files)

    def _see(self, original, service, to, thread, is_open, files):
        """`thread` is a mail's subject, which has a token in it, or else the first message."""
        text = original.text
        if (post := self._posts.get(original)) is None:
            mail_id = original["Message-ID"] if service == "email" else None
            post = self._posts[original] = Post(service, to, time.time(), [], mail_id=mail_id)
            self.originals[id(post)] = original
            self._unplaced[thread].append(post)
        post.texts.append(text)
        post.is_open, post.changed_at, post.files = is_open, time.time(), digests(files)
        # A thread's heading may not name its job.
        if named := JOB_NAME.search(f"{text} {getattr(thread, 'text', thread)}"):
            self._job_of.setdefault(thread, self.job_named(named[0]))
        if job := self._job_of.get(thread):
            job.posts += self._unplaced.pop(thread, [])
            self.changed(job)


def _members(service):
    return [ADDRESSES[service](name) for name, services in PEOPLE.items() if service in services]
