"""How commands and answers reach the bot: late, out of order, and at times twice."""

import asyncio
import copy
import re
import time

from tests.chaos.evidence import PEOPLE, Answer
from tests.chaos.installation import ADDRESSES
from tests.email.clients import CLIENTS, new_mail
from tests.email.post import BOT

#: The share of events that are delivered a second time, and the longest delay of any.
REPEAT_RATE, LONGEST_DELAY = 0.25, 0.6
#: Slack tries an event again three times. It takes five minutes over that.
_SLACK_RETRIES = [0.1, 1, 3]
_NO_REPLY = re.compile("Waited in vain|The submission was not ack|The bot did not respond")
_BUTTONS = {"approve": "Approve", "reject": "Reject", "ack": "Acknowledge"}


class People:
    """Those who deal with one job. `spawn` runs a coroutine in the background."""

    def __init__(self, world, job, random, spawn):
        self._world, self._job, self._random, self._spawn = world, job, random, spawn
        self._slack, self._discord = world.slack, world.discord

    async def command(self, name, line, service):
        """A slash command, a mention or a mail's subject. Nobody repeats one that fails."""
        user, files = ADDRESSES[service](name), self._job.files
        words, is_mention = line.removeprefix("/"), line.startswith("@") or files
        await self._world.keep_within_the_command_limit()
        await self._until_online(service)
        if service == "email":
            mail = new_mail(user, BOT, words, "")
            for filename, data in files.items():
                mail.add_attachment(data, "application", "octet-stream", filename=filename)
            await self._mail(self._world.mail.mailbox(user).send(mail), user)
            acknowledged = True
        elif service == "slack" and (is_mention or self._random.random() < 0.3):
            attached = self._slack.attach(files) if files else {}
            typed = await self._slack.mention(user, words, deliver=False, **attached)
            acknowledged = await self._deliver_on_slack(typed)
        elif service == "slack":
            acknowledged = self._taken_on_slack(await self._slack.command(user, line))
        elif is_mention:
            typed = await self._discord.mention(user, words, deliver=False, files=files.items())
            await self._deliver_on_discord(typed)
            acknowledged = False
        else:
            acknowledged = await self._taken_on_discord(
                await self._discord.command(user, line, wait=False)
            )
        self._job.is_acknowledged = acknowledged

    async def answer(self, name, says, *, after=0.0, fits=lambda post: True):
        """Answer a copy of the question, once there is one that this person can see."""
        post, screen = await self._find_a_copy(name, fits)
        await asyncio.sleep(after + self._random.uniform(0, 0.3))
        user = ADDRESSES[post.service](name)
        if post.service == "email":
            await self._reply_by_mail(self._note(name, says), user, screen, says)
        elif self._random.random() < 0.5:
            await self._type(self._note(name, says), post.service, user, screen)
        else:
            while not await self._click(name, says, post.service, user, screen) and post.is_open:
                await asyncio.sleep(0.2)
        self._world.changed(self._job)

    async def approve_and_retract(self, name):
        """In chat: by a later message, or by editing or deleting the one that approved."""
        post, screen = await self._find_a_copy(name, lambda post: post.service != "email")
        user, how = ADDRESSES[post.service](name), self._random.choice(["type", "edit", "delete"])
        chat = self._discord if post.service == "discord" else self._slack
        typed = await self._type(self._note(name, "approve"), post.service, user, screen)
        await asyncio.sleep(self._random.uniform(0, 0.5))
        retraction = self._note(name, "retract")
        if how == "type":
            await self._type(retraction, post.service, user, screen, "wait, hold off")
            return
        # Half of these events are never delivered, so only the history tells.
        deliver = not self._world.loses_events and self._random.random() < 0.5
        change = chat.edit(typed, "hmm, not sure", deliver=deliver) if how == "edit" else None
        await (change or chat.delete(typed, deliver=deliver))
        self._written(retraction)

    async def fill(self, name, values, *, slips):
        """Answer a form. Whoever `slips` gets the hours wrong, and then gives only those again."""
        post, screen = await self._find_a_copy(name, lambda post: True)
        user, job = ADDRESSES[post.service](name), self._job
        drafts = [values | {"hours": 12}, {"hours": values["hours"]}] if slips else [values]
        if post.service != "email" and self._random.random() < 0.6:
            while post.is_open:
                answer = self._note(name, "fill")
                if await self._fill_in(post.service, user, screen, drafts):
                    answer.acknowledged_at = time.time()
                    break
                await asyncio.sleep(0.2)
            return
        for draft in drafts:
            if draft is not drafts[0]:
                await self._world.until(job, lambda: job.shows("less than or equal to 8"))
            lines = "\n".join(f"{field}: {value}" for field, value in draft.items())
            if post.service == "email":
                await self._reply_by_mail(self._note(name, "fill"), user, screen, lines)
            else:
                await self._type(self._note(name, "fill"), post.service, user, screen, lines)

    async def _fill_in(self, service, user, screen, drafts):
        """Returns whether the modal took the last draft. After any failure they begin again."""
        chat, values = self._discord if service == "discord" else self._slack, {}
        async with self._world.screens[service, user]:
            for draft in drafts:
                values |= draft
                await self._until_online(service)
                chat.forms.pop(user, None)
                await chat.click(
                    user, screen, "Fill in…", **({"wait": False} if chat is self._discord else {})
                )
                # One that an earlier click opened late is not for this job.
                ours = f"Form {self._job.name}'"
                try:
                    await chat.until(lambda ours=ours: ours in repr(chat.forms.get(user)), 3)
                    typed = {field.title(): str(value) for field, value in values.items()}
                    reply = await chat.fill(user, **typed)
                except AssertionError as error:
                    if _NO_REPLY.match(str(error)):
                        return False
                    raise
                self._world.counts["events"] += 1
        return not reply

    async def _find_a_copy(self, name, fits):
        def copies():
            return [
                post
                for post in self._job.posts
                if post.is_open and fits(post)
                if post.to == name or (post.to == "room" and post.service in PEOPLE.get(name, ()))
            ]

        post = self._random.choice(await self._world.until(self._job, copies))
        # What is on their screen, which may be out of date by the time that they act.
        return post, copy.copy(self._world.originals[id(post)])

    def _written(self, answer):
        answer.written_at = time.time()
        self._world.changed(self._job)

    def _note(self, name, says):
        self._job.answers.append(Answer(name, says, time.time()))
        return self._job.answers[-1]

    async def _type(self, answer, service, user, screen, text=None):
        """People type whether or not the bot is there."""
        chat = self._discord if service == "discord" else self._slack
        typed = await chat.reply(user, screen, text or answer.says, deliver=False)
        self._written(answer)
        if self._world.loses_events:
            self._world.counts["events lost"] += 1
        elif service == "discord":
            await self._deliver_on_discord(typed)
        elif await self._deliver_on_slack(typed):
            answer.acknowledged_at = time.time()
        return typed

    async def _click(self, name, says, service, user, screen):
        await self._until_online(service)
        answer = self._note(name, says)
        if service == "slack":
            taken = self._taken_on_slack(await self._slack.click(user, screen, _BUTTONS[says]))
        else:
            click = await self._discord.click(user, screen, _BUTTONS[says], wait=False)
            taken = await self._taken_on_discord(click)
        answer.acknowledged_at = time.time() if taken else None
        return taken

    async def _until_online(self, service):
        """A command or a click that finds no connection fails at once, and would test nothing."""
        while not self._world.can_reach_the_bot(service):
            await asyncio.sleep(0.05)

    async def _reply_by_mail(self, answer, user, screen, text):
        client = self._random.choice(list(CLIENTS))
        await self._mail(self._world.mail.mailbox(user).reply(screen, text, client=client), user)
        self._written(answer)

    async def _mail(self, sending, user):
        mail = await sending
        self._maybe_repeat(lambda: self._world.mail.mailbox(user).send(mail))

    async def _deliver_on_slack(self, message):
        self._maybe_repeat(lambda: self._slack.redeliver(message))
        for retry, pause in enumerate([self._delay(), *_SLACK_RETRIES]):
            await asyncio.sleep(pause)
            if any(await self._slack.redeliver(message, retry)):
                return True
        return False

    async def _deliver_on_discord(self, message):
        self._maybe_repeat(lambda: self._discord.redeliver(message))
        await asyncio.sleep(self._delay())
        await self._discord.redeliver(message)

    def _taken_on_slack(self, ack):
        self._maybe_repeat(lambda: self._slack.delivery.deliver(*ack.event))
        return bool(ack)

    async def _taken_on_discord(self, interaction):
        """While the bot is "thinking", it has promised nothing."""
        if interaction is None:
            return False
        self._maybe_repeat(lambda: self._discord.redeliver(interaction))
        while not interaction.response or interaction.thinking:
            if time.monotonic() > interaction.began + self._discord.response_timeout:
                return False
            await asyncio.sleep(0.05)
        return "could not store" not in interaction.text

    def _delay(self):
        return self._random.choice([0, self._random.uniform(0, LONGEST_DELAY)])

    def _maybe_repeat(self, deliver):
        async def repeat(delay):
            await asyncio.sleep(delay)
            await deliver()

        self._world.counts["events"] += 1
        if self._random.random() < REPEAT_RATE:
            self._world.counts["events delivered twice"] += 1
            self._spawn(repeat(self._delay() * 3))
