"""What a listed person's reply says, given what its thread has asked."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from robotlab import File
from robotlab.answers import is_answer, is_verdict
from robotlab.connector import Host
from robotlab_email import tokens
from robotlab_email.doubts import Doubt, Footers, says_footer
from robotlab_email.reading import subjects
from robotlab_email.reading.answer import Expected, IsAnswer, Reply, read_reply
from robotlab_email.received import Received
from robotlab_email.settings import EmailSettings
from robotlab_email.taps import Tap
from robotlab_email.threads import Thread, Threads

#: By its label, a question can be answered from any thread.
LABEL = re.compile(r"\bq[0-9a-z]{4,12}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Said:
    text: str
    #: The name of our mail that it answers.
    reply_to: str | None
    #: The link that was tapped, if nothing was added to what it filled in.
    tap: Tap | None = None
    doubt: Doubt | None = None
    #: Any text at all would be taken, so the platform must not get it until `doubt` is settled.
    must_wait: bool = False
    files: Sequence[File] = ()


class Replies:
    def __init__(self, settings: EmailSettings, threads: Threads, host: Host) -> None:
        self._settings, self._threads, self._host = settings, threads, host

    async def read(self, received: Received, thread: Thread) -> Said:
        """Attachments stand in the way of an answer, unless its question takes files."""
        mail = received.mail
        if thread.open:
            takes_files = thread.accepts_files and list(thread.open) == [thread.question]
        else:
            takes_files = not LABEL.search(mail.text)
        if not (takes_files and mail.attachments):
            return await self._read(received, thread)
        said = await self._read(replace(received, mail=replace(mail, files=())), thread)
        return replace(said, files=[*mail.attachments, *said.files], tap=None)

    async def _read(self, received: Received, thread: Thread) -> Said:
        tap = _tap_in(received, thread)
        reply_to = tap.mail if tap else tokens.replied_to(received.mail)
        reply = await self.sort(received, thread)
        shown = thread.doubt
        if (
            shown
            and shown.may_be_a_footer
            and shown.shown_in
            and reply_to in (None, shown.shown_in.partition(".")[0])
            and any(map(says_footer, reply.message))
        ):
            await Footers(self._host, thread.address).remember(shown.words)
            reply, tap, reply_to = await self.sort(received, thread), None, shown.reply_to
            reply.message = [shown.answer if says_footer(row) else row for row in reply.message]
        if tap and reply.whole == tap.label:
            return Said(tap.label, reply_to, tap)
        return await asyncio.to_thread(_weigh, received, thread, reply, reply_to)

    async def sort(self, received: Received, thread: Thread) -> Reply:
        mail, tap = received.mail, _tap_in(received, thread)
        parent = tokens.replied_to(mail)
        recent, named = [await self._threads.wordings(thread, name) for name in (None, parent)]
        expected = Expected(
            bot=f"{self._settings.display_name} <{self._settings.address}>",
            person=(self._host.person(thread.address) or "").partition("@")[0],
            subject=tap.subject if tap else thread.subject,
            originals=list(dict.fromkeys([*named, *recent])),
            footers=set(await Footers(self._host, thread.address).known()),
            is_answer=_answers_in(thread),
            filled_in=tap.label if tap else None,
            is_choice=bool(tap and tap.is_choice and tap.question in thread.open),
            is_paged=any(one.takes_a_page and one.question in thread.open for one in thread.taps),
        )
        reply = await asyncio.to_thread(read_reply, mail, tokens.untagged(mail.subject), expected)
        reply.unread += filter(None, [received.cut])
        return reply


def _weigh(received: Received, thread: Thread, reply: Reply, reply_to: str | None) -> Said:
    """The platform gets every word, so that a condition stops a yes and a doubt takes one back."""
    doubt = Doubt(mail=received.id, reply_to=reply_to, answer="", unread=reply.obstacles)
    is_command = "".join(reply.message[:1]).startswith("/")
    if is_command or any(thread.open.values()):
        answer, words = reply.apart_from(None)
        if words or doubt.unread:
            doubt = replace(doubt, answer=answer, words=words)
            return Said(reply.whole, reply_to, doubt=doubt, must_wait=True)
    if not (
        is_command or thread.open or thread.unconfirmed is not None or LABEL.search(reply.text)
    ):
        return Said(reply.text, reply_to, files=reply.pictures)
    doubt.answer, doubt.words = reply.apart_from(_answers_in(thread))
    # A rejection's reason is no footer, and nor is a second answer.
    is_puzzling = doubt.words and _answers_in(thread)(doubt.answer)
    explains = (doubt.unread or is_puzzling) and not is_verdict(reply.whole)
    return Said(reply.whole, reply_to, doubt=doubt if explains and not is_command else None)


def _tap_in(received: Received, thread: Thread) -> Tap | None:
    """A reply to one's own tapped mail has its subject, and is no second tap."""
    code, is_reply = tokens.tapped(received.mail), subjects.is_reply(received.mail.subject)
    return next((tap for tap in thread.taps if tap.code == code and not is_reply), None)


def _answers_in(thread: Thread) -> IsAnswer:
    """Only to tell an answer's line from the rest. What it means, the platform decides."""
    labels = list(dict.fromkeys(tap.label for tap in thread.taps if tap.question in thread.open))
    numbers = any(thread.open.values())
    return lambda row: len(row) < 200 and is_answer(row, labels, numbers=numbers)
