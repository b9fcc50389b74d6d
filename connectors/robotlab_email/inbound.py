"""What a received mail is to the platform: a reply, a command, external mail, or nothing."""

import asyncio
import logging
from collections.abc import Sequence

from robotlab import File
from robotlab.answers import read_yes_or_no
from robotlab.connector import (
    ActionEvent,
    BounceEvent,
    CommandEvent,
    Host,
    MessageEvent,
    Place,
    Sender,
    TryLater,
    Undeliverable,
    command_in,
    describe,
)
from robotlab_email import layout, replies, responders, tokens
from robotlab_email.addresses import only_address
from robotlab_email.doubts import FORGET, Doubt, Footers
from robotlab_email.outbound import Outbound
from robotlab_email.reading import subjects
from robotlab_email.reading.answer import Reply
from robotlab_email.reading.edits import edits_in
from robotlab_email.reading.lines import PICTURE
from robotlab_email.reading.quotes import single_spaced
from robotlab_email.received import Received
from robotlab_email.replies import Replies
from robotlab_email.secret_commands import how_to_run, secret_command_in
from robotlab_email.settings import EmailSettings
from robotlab_email.threads import Thread, Threads
from robotlab_email.transport.imap import Fetched
from robotlab_email.verification import fails_verification

log = logging.getLogger(__name__)

_CONFIRMATION = "confirm"
_CONFIRM_WITHIN = 3_600
_MOST_ANCESTORS = 20
#: Anyone who has seen a token can cause these, so there are few in a thread.
_MOST_REFUSALS = 5
#: Begins the name of such a mail, which is all that a stored thread keeps of it.
_REFUSAL = "refused-"
_DAY = 86_400


class Inbound:
    def __init__(
        self, settings: EmailSettings, threads: Threads, outbound: Outbound, host: Host
    ) -> None:
        self._settings, self._threads = settings, threads
        self._outbound, self._host = outbound, host
        self._replies = Replies(settings, threads, host)

    async def take(self, fetched: Fetched) -> None:
        """Taking a mail again changes nothing."""
        received = await asyncio.to_thread(Received.of, fetched)
        mail, sender = received.mail, received.sender
        # Automatic mail can carry a token and say "yes", so it is sorted out first.
        if mail.kind == "bounce":
            await self._take_bounce(received)
        elif mail.kind == "auto" and not mail.reaction:
            _ignore(received, "it is automatic")
        elif tokens.is_ours(mail):
            _ignore(received, "it is our own")
        else:
            found = [await self._threads.get(token) for token in tokens.carried_by(mail)]
            named = [thread for thread in found if thread]
            if mail.reaction and not any(thread.open for thread in named):
                _ignore(received, "it is a reaction")
            elif sender != self._settings.address:
                await self._take_from_a_person(received, named)
            elif writer := self._external_sender_behind_our_group(received):
                await self._take_external_mail(received, writer, named)
            else:
                _ignore(received, "it is our own")

    def _external_sender_behind_our_group(self, received: Received) -> str | None:
        """To pass DMARC, a group puts its own address in From, and the writer's in Reply-To."""
        writer = only_address(received.mail.raw_header("reply-to"))
        if writer is None or writer == self._settings.address or self._host.person(writer):
            return None
        return writer if received.through_a_list else None

    async def _take_from_a_person(self, received: Received, named: list[Thread]) -> None:
        sender = received.sender
        ours = next((thread for thread in named if not thread.with_stranger), None)
        if sender is None:
            await self._refuse(received, ours, "From is not one address")
        elif not ours and not self._host.person(sender):
            await self._take_external_mail(received, sender, named)
        elif received.mail.forwarded:
            _ignore(received, "it is a forward")
            if ours and ours.open and self._is_owner(sender, ours):
                await self._explain(received, ours, "it is a forward, and not a reply")
        elif received.through_a_list and not named and not self._is_to_us(received):
            _ignore(received, "it was written to a list")
        elif fails_verification(received.mail, sender, self._settings):
            await self._refuse(received, ours, "not verified by the mail server")
        elif not named:
            await self._take_first(received, sender)
        elif len(named) > 1:
            await self._refuse(received, ours, "the mail names several threads")
        elif ours is None or not self._is_owner(sender, ours):
            await self._refuse(received, ours, "not the person written to")
        else:
            await self._take_reply(received, ours)

    async def _take_reply(self, received: Received, thread: Thread) -> None:
        thread = await self._remember(received, thread)
        said = await self._replies.read(received, thread)
        if said.doubt and (secret := secret_command_in(said.text, self._host.commands)):
            await self._write_back(thread, received.id, how_to_run(secret))
            return
        # The mail that explains a doubt may go as soon as the platform has the reply.
        if said.doubt:
            await self._keep_doubt(thread, said.doubt)
        # The server's time is rounded down and may be off, yet no reply precedes its cause.
        at = max(received.at, thread.tried.get(said.reply_to or "", thread.began_at))
        if said.text.partition("\n")[0].strip(' ."').lower() == FORGET:
            await self._keep_doubt(thread, None)
            await Footers(self._host, thread.address).forget()
            await self._write_back(thread, received.id, "Your footers are forgotten.")
        elif responders.may_have_answered(received, thread, said):
            await self._write_back(thread, received.id, responders.LOOKS_AUTOMATIC)
        elif thread.unconfirmed is not None:
            await self._take_confirmation(received, thread, said.text, said.files)
        elif said.reply_to == _CONFIRMATION:
            _ignore(received, "it confirms what is already settled")
        elif said.must_wait:
            await self._write_back(thread, received.id, "Your mail has not been acted on yet.")
        elif said.tap and said.tap.question:
            await self._press(received, thread, said.tap.question, said.tap.value, at)
        else:
            await self._tell(
                received, thread, said.text, at=at, reply_to=said.reply_to, files=said.files
            )
        if thread.doubt and not said.doubt:
            await self._keep_doubt(thread, None)

    async def _take_first(self, received: Received, sender: str) -> None:
        """A listed person's mail that belongs to no thread."""
        thread = self._new_thread(received, self._threads.token_for(received.id), sender)
        reply = await self._replies.sort(received, thread)
        if named := secret_command_in(thread.subject, self._host.commands):
            thread.subject = named.name
        request, doubt = self._request_in(received, reply)
        files = [*received.mail.attachments, *reply.pictures]
        if self._settings.verify != "token" and not doubt:
            await self._execute(received, await self._remember(received, thread), request, files)
            return
        if secret := secret_command_in(request, self._host.commands):
            thread = await self._remember(received, thread)
            await self._write_back(thread, received.id, how_to_run(secret))
            return
        # Anyone can write that From. Only its owner gets the token with which to reply.
        thread.unconfirmed, thread.doubt = request, doubt
        await self._write_back(
            await self._remember(received, thread),
            _CONFIRMATION,
            f"A mail with your address on it asks for this:\n\n{request}\n\n"
            'If it was yours, reply "yes" within an hour. If not, do nothing.'
            + (" Its files were not kept, so attach them to your reply." if files else ""),
            "yes",
        )

    async def _take_confirmation(
        self, received: Received, thread: Thread, answer: str, files: Sequence[File]
    ) -> None:
        is_yes = read_yes_or_no(answer, self._host.person(thread.address))
        asked_at = thread.tried.get(_CONFIRMATION, thread.began_at)
        name = f"{_CONFIRMATION}.{received.id}"
        if is_yes is None:
            await self._write_back(thread, name, 'Reply with only "yes" or "no".', "yes")
            return
        await self._keep_doubt(thread, None)
        if is_yes and received.at <= asked_at + _CONFIRM_WITHIN:
            await self._execute(received, thread, thread.unconfirmed or "", files)
        else:
            late = " The hour is over, so send it again." if is_yes else ""
            await self._write_back(thread, name, f"That was not carried out.{late}")
        async with self._threads.change(thread) as thread:
            thread.unconfirmed = None

    def _request_in(self, received: Received, reply: Reply) -> tuple[str, Doubt | None]:
        """What a first mail asks for, as it would be typed in a chat."""
        subject = subjects.untagged(received.mail.subject)
        first, _, rest = subject.partition(" ")
        name = first.removeprefix("/").lower()
        # An answer may name its question from here, and then every word of the mail counts.
        if name == "robotlab" and rest.lower().startswith("answer"):
            return f"/{name} {rest}\n\n{reply.whole}".strip(), None
        # As a command's name alone does, a sub-command's leaves what it needs to the body.
        found = command_in(subject, self._host.commands)
        is_bare = found and found.name == " ".join([name, *rest.lower().split()])
        if found and is_bare and (not rest or any(one.required for one in found.parameters)):
            arguments, words = reply.apart_from(None)
            doubt = Doubt(mail=received.id, reply_to=None, answer="yes", words=words)
            return f"/{found.name} {arguments}".strip(), doubt if words else None
        if found:
            return f"/{name} {rest}", None
        if replies.LABEL.search(f"{subject} {reply.text}") and not first.startswith(("@", "/")):
            return f"{reply.whole}\n\n{subject}".strip(), None
        if first.startswith(("@", "/")) or not reply.text:
            return f"{subject}\n\n{reply.text}".strip(), None
        return reply.text, None

    async def _press(
        self, received: Received, thread: Thread, question: str, value: str, at: float
    ) -> None:
        await self._keep_doubt(thread, None)
        action = ActionEvent(
            id=received.id,
            sender=Sender(thread.address),
            place=thread.place,
            at=at,
            question=question,
            value=value,
        )
        if reply := await self._host.accept(action):
            await self._write_back(thread, received.id, reply)

    async def _execute(
        self, received: Received, thread: Thread, request: str, files: Sequence[File]
    ) -> None:
        first, _, rest = request.partition(" ")
        # Only a message carries files.
        if files or not first.startswith("/") or first[1:] not in self._command_names():
            await self._tell(received, thread, request, at=received.at, files=files)
            return
        command = CommandEvent(
            id=received.id,
            sender=Sender(thread.address),
            place=thread.place,
            at=received.at,
            name=first[1:],
            text=rest,
        )
        if reply := await self._host.accept(command):
            await self._write_back(thread, received.id, reply)

    async def _take_external_mail(
        self, received: Received, sender: str, named: list[Thread]
    ) -> None:
        if not self._host.takes_strangers:
            _ignore(received, "the sender is not in [people]")
            return
        address = only_address(received.mail.raw_header("reply-to"))
        if address is None or address == self._settings.address:
            address = sender
        # Until we have replied, their next mail can only refer to their own first one.
        ancestry = received.ancestry or [received.id]
        ancestors = dict.fromkeys([ancestry[0], *ancestry[-_MOST_ANCESTORS:]])
        own = [self._threads.token_for(address, ancestor) for ancestor in ancestors]
        known = [*named, *[await self._threads.get(token) for token in own]]
        thread = next((one for one in known if one and one.address == address), None)
        if thread is None:
            thread = self._new_thread(received, own[0], address)
            thread.with_stranger = True
            # Some responders write from a new address each time.
            thread.rounds = max((one.rounds for one in named), key=len, default=[])
        await self._remember(received, thread)
        ours = await self._threads.wordings(thread, tokens.replied_to(received.mail))
        edits = await asyncio.to_thread(edits_in, received.mail.lines, ours, "", ())
        quoted, lines = edits.within, received.mail.lines
        if received.mail.forwarded and not ours:  # What they forward is what they write about.
            rows = (*lines.headings, *lines.quote)
            quoted = single_spaced([row for row in rows if PICTURE not in row])
        typed = "\n".join(f"> {row}".rstrip() for row in quoted)
        parts = (received.mail.text, typed, received.cut and f"[{received.cut}]")
        await self._host.accept(
            MessageEvent(
                id=received.id,
                ref=received.id,
                sender=Sender(sender, outsider=True),
                place=thread.place,
                at=received.at,
                subject=received.mail.subject,
                files=[*received.mail.attachments, *received.mail.pictures, *received.mail.cards],
                text="\n\n".join(filter(None, parts)),
            )
        )

    async def _take_bounce(self, received: Received) -> None:
        token, name = tokens.returned_by(received.mail) or ("", None)
        thread = await self._threads.get(token)
        if received.mail.failure is None:
            _ignore(received, "it reports no failure")
        elif thread is None or not thread.tried:
            _ignore(received, "it returns no mail of ours")
        else:
            delivery = name or next(reversed(thread.tried))
            await self._host.accept(
                BounceEvent(id=received.id, delivery=delivery, reason=received.mail.failure)
            )

    async def _refuse(self, received: Received, thread: Thread | None, why: str) -> None:
        """Have the platform refuse and audit it. Only listed addresses are told."""
        log.warning("Refused a mail from %s: %s.", received.sender or "an unclear sender", why)
        # With the reason in it, this can be nobody's listed address.
        sender = Sender(f"{received.sender or 'unknown'} ({why})", outsider=True)
        refusal, place = f"refused {received.id}", Place(sender.address, direct=True)
        await self._host.accept(
            ActionEvent(id=refusal, sender=sender, place=place, question=thread.question, value="")
            if thread and thread.question
            else CommandEvent(id=refusal, sender=sender, place=place, name="mail")
        )
        if thread:
            await self._explain(received, thread, why)
        address = received.sender
        if (
            address
            and self._host.person(address)
            and not (thread and self._is_owner(address, thread))
        ):
            # In a thread of their own, since a token is for one person. A new one begins each day.
            token = self._threads.token_for("refused", address, str(received.at // _DAY))
            own = Thread(
                token=token,
                address=address,
                subject="Your mail did not count",
                began_at=received.at,
            )
            await self._explain(received, own, why)

    async def _explain(self, received: Received, thread: Thread, why: str) -> None:
        """The refused mail may be forged, so none of its text is repeated."""
        tried = (await self._threads.get(thread.token) or thread).tried
        name = _REFUSAL + received.id
        if name in tried or sum(one.startswith(_REFUSAL) for one in tried) < _MOST_REFUSALS:
            await self._write_back(
                thread,
                name,
                f"A mail from {received.sender or 'an unclear sender'} did not count: {why}.\n\n"
                f"If it was yours, reply from {thread.address} to the mail that you were sent, or "
                "answer another way. Whoever runs this bot can list a second address for you, and "
                "can see why a mail is not verified. If it was not yours, do nothing.",
            )

    async def _tell(
        self,
        received: Received,
        thread: Thread,
        text: str,
        at: float,
        reply_to: str | None = None,
        files: Sequence[File] = (),
    ) -> None:
        await self._host.accept(
            MessageEvent(
                id=received.id,
                ref=received.id,
                sender=Sender(thread.address),
                place=thread.place,
                at=at,
                text=text,
                reply_to=reply_to,
                files=files,
            )
        )

    async def _write_back(self, thread: Thread, name: str, text: str, *answers: str) -> None:
        try:
            await self._outbound.mail(thread, name, layout.Body(text), answers=answers)
        except Undeliverable as error:
            log.warning("%s", error)
        except OSError as error:  # it may have arrived, and a second copy is better than none
            raise TryLater(describe(error)) from None

    async def _remember(self, received: Received, thread: Thread) -> Thread:
        """Remember a mail, so that our next one follows it."""
        async with self._threads.change(thread) as thread:
            thread.add_references(*received.ancestry)
            thread.our_turn = True
        return thread

    async def _keep_doubt(self, thread: Thread, doubt: Doubt | None) -> None:
        async with self._threads.change(thread) as thread:
            if not (doubt and thread.doubt and thread.doubt.mail == doubt.mail):
                thread.doubt = doubt

    def _is_owner(self, address: str, thread: Thread) -> bool:
        """Whether it is the address written to, or another of the same person's."""
        person = self._host.person(address)
        return address == thread.address or bool(
            person and person == self._host.person(thread.address)
        )

    def _new_thread(self, received: Received, token: str, address: str) -> Thread:
        subject = layout.subject_of(received.mail.subject)
        return Thread(token=token, address=address, subject=subject, began_at=received.at)

    def _is_to_us(self, received: Received) -> bool:
        return only_address(received.mail.raw_header("to")) == self._settings.address

    def _command_names(self) -> set[str]:
        return {command.name for command in self._host.commands}


def _ignore(received: Received, why: str) -> None:
    log.info("Ignored a mail from %s: %s.", received.sender or "an unclear sender", why)
