"""What a received mail is to the platform: a reply, a command, a stranger's message, or nothing."""

import asyncio
import hashlib
import logging
from dataclasses import dataclass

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
    describe,
)
from robotlab.people import answers
from robotlab.people.questions import Ask
from robotlab_email import layout, tokens
from robotlab_email.addresses import only_address
from robotlab_email.imap import MOST_BYTES, Fetched
from robotlab_email.outbound import Outbound
from robotlab_email.reading import Mail, read_mail
from robotlab_email.settings import EmailSettings
from robotlab_email.threads import Thread, Threads
from robotlab_email.verification import fails_verification

log = logging.getLogger(__name__)

_CUT = f"\n\n[Cut short here: the mail is over {MOST_BYTES // 1_000_000} MB.]"
_CONFIRMATION = "confirm"
_CONFIRM_WITHIN = 3_600
_YES_OR_NO = Ask(text="", form="confirm", steps=[])
_MOST_ANCESTORS = 20


@dataclass(frozen=True)
class _Received:
    mail: Mail
    #: The same for a mail that is delivered twice or renumbered.
    id: str
    at: float
    #: None unless From is plainly one address.
    sender: str | None
    subject: str
    #: What ends the text of a mail that was not read whole. With it, no text is a plain yes.
    ending: str

    @classmethod
    def of(cls, fetched: Fetched) -> "_Received":
        mail = read_mail(fetched.raw)
        marks = [mail.raw_header(name) for name in ("message-id", "from", "date", "subject")]
        identity = ascii(marks).encode() if tokens.ids_in(mail, "message-id") else fetched.raw
        return cls(
            mail,
            id=hashlib.sha256(identity).hexdigest()[:32],
            at=fetched.at,
            sender=only_address(mail.raw_header("from")),
            subject=" ".join("".join(mail.header("subject")[:1]).split()),
            ending=_CUT if fetched.is_cut else "",
        )

    @property
    def answer(self) -> str:
        return self.mail.answer + self.ending

    @property
    def through_a_list(self) -> bool:
        return "list" in [value.lower() for value in self.mail.header("precedence")]

    @property
    def ancestry(self) -> list[str]:
        """The ids of the mails before it, and then its own."""
        return tokens.ids_in(self.mail, "references", "in-reply-to", "message-id")


class Inbound:
    def __init__(
        self, settings: EmailSettings, threads: Threads, outbound: Outbound, host: Host
    ) -> None:
        self._settings, self._threads = settings, threads
        self._outbound, self._host = outbound, host

    async def take(self, fetched: Fetched) -> None:
        """Taking a mail again changes nothing."""
        received = await asyncio.to_thread(_Received.of, fetched)
        mail, sender = received.mail, received.sender
        # Automatic mail can carry a token and say "yes", so it is sorted out first.
        if mail.kind == "bounce":
            await self._take_bounce(received)
        elif mail.kind == "auto":
            _ignore(received, "it is automatic")
        elif tokens.is_ours(mail):
            _ignore(received, "it is our own")
        else:
            found = [await self._threads.get(token) for token in tokens.carried_by(mail)]
            named = [thread for thread in found if thread]
            if sender != self._settings.address:
                await self._take_from_a_person(received, named)
            elif writer := self._stranger_behind_our_group(received):
                await self._take_from_a_stranger(received, writer, named)
            else:
                _ignore(received, "it is our own")

    def _stranger_behind_our_group(self, received: _Received) -> str | None:
        """To pass DMARC, a group puts its own address in From, and the writer's in Reply-To."""
        writer = only_address(received.mail.raw_header("reply-to"))
        if writer is None or writer == self._settings.address or self._host.person(writer):
            return None
        return writer if received.through_a_list else None

    async def _take_from_a_person(self, received: _Received, named: list[Thread]) -> None:
        sender = received.sender
        ours = next((thread for thread in named if not thread.with_stranger), None)
        if sender is None:
            await self._refuse(received, ours, "From is not one address")
        elif not ours and not self._host.person(sender):
            await self._take_from_a_stranger(received, sender, named)
        elif received.mail.forwarded:
            _ignore(received, "it is a forward")
        elif received.through_a_list and not named and not self._is_to_us(received):
            _ignore(received, "it was written to a list")
        elif fails_verification(received.mail, sender, self._settings):
            await self._refuse(received, ours, "not verified by the mail server")
        elif not named:
            await self._take_first(received, sender)
        elif len(named) > 1:
            await self._refuse(received, ours, "the mail names several threads")
        elif ours is None or ours.address != sender:
            await self._refuse(received, ours, "not the person written to")
        else:
            await self._take_reply(received, ours)

    async def _take_reply(self, received: _Received, thread: Thread) -> None:
        thread = await self._note(received, thread)
        parent = tokens.replied_to(received.mail)
        asked = await self._threads.wordings(thread, parent)
        answer = await asyncio.to_thread(received.mail.answer_to, *asked) + received.ending
        if thread.unconfirmed is not None:
            await self._take_confirmation(received, thread, answer)
        elif parent == _CONFIRMATION:
            _ignore(received, "it confirms what is already settled")
        else:
            # The server's time is rounded down and may be off, yet no reply precedes its cause.
            at = max(received.at, thread.tried.get(parent or "", thread.began_at))
            await self._tell(received, thread, answer, at=at, reply_to=parent)

    async def _take_first(self, received: _Received, sender: str) -> None:
        """A listed person's mail that belongs to no thread."""
        text = self._request_in(received)
        thread = self._new_thread(received, self._threads.token_for(received.id), sender)
        if self._settings.verify != "token":
            await self._carry_out(received, await self._note(received, thread), text)
            return
        # Anyone can write that From. Only its owner gets the token with which to reply.
        thread.unconfirmed = text
        await self._write_back(
            await self._note(received, thread),
            _CONFIRMATION,
            f"A mail with your address on it asks for this:\n\n{text}\n\n"
            'If it was yours, reply "yes" within an hour. If not, do nothing.',
        )

    async def _take_confirmation(self, received: _Received, thread: Thread, answer: str) -> None:
        reading = answers.read(_YES_OR_NO, answer)
        asked_at = thread.tried.get(_CONFIRMATION, thread.began_at)
        name = f"{_CONFIRMATION}.{received.id}"
        if reading is None:
            await self._write_back(thread, name, 'Reply with only "yes" or "no".')
            return
        if reading.value and received.at <= asked_at + _CONFIRM_WITHIN:
            await self._carry_out(received, thread, thread.unconfirmed or "")
        else:
            late = " The hour is over, so send it again." if reading.value else ""
            await self._write_back(thread, name, f"That was not carried out.{late}")
        async with self._threads.change(thread) as thread:
            thread.unconfirmed = None

    def _request_in(self, received: _Received) -> str:
        """What a first mail asks for, as it would be typed in a chat."""
        first, _, rest = received.subject.partition(" ")
        if (name := first.removeprefix("/").lower()) in self._command_names():
            return f"/{name} {rest or received.answer}".strip()
        if first.startswith(("@", "/")):
            return f"{received.subject}\n\n{received.answer}".strip()
        return received.answer or received.subject

    async def _carry_out(self, received: _Received, thread: Thread, request: str) -> None:
        first, _, rest = request.partition(" ")
        if not first.startswith("/") or first[1:] not in self._command_names():
            await self._tell(received, thread, request, at=received.at)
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

    async def _take_from_a_stranger(
        self, received: _Received, sender: str, named: list[Thread]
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
        await self._note(received, thread)
        ours = await self._threads.wordings(thread, tokens.replied_to(received.mail))
        text = await asyncio.to_thread(received.mail.text_to, *ours)
        await self._host.accept(
            MessageEvent(
                id=received.id,
                ref=received.id,
                sender=Sender(sender, outsider=True),
                place=thread.place,
                at=received.at,
                subject=received.subject[:1_000],
                text=text + received.ending,
            )
        )

    async def _take_bounce(self, received: _Received) -> None:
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

    async def _refuse(self, received: _Received, thread: Thread | None, why: str) -> None:
        """Have the platform refuse and audit it. What that says to the sender is never mailed."""
        log.warning("Refused a mail from %s: %s.", received.sender or "an unclear sender", why)
        # With the reason in it, this can be nobody's listed address.
        sender = Sender(f"{received.sender or 'unknown'} ({why})", outsider=True)
        refusal, place = f"refused {received.id}", Place(sender.address, direct=True)
        await self._host.accept(
            ActionEvent(id=refusal, sender=sender, place=place, question=thread.question, value="")
            if thread and thread.question
            else CommandEvent(id=refusal, sender=sender, place=place, name="mail")
        )

    async def _tell(
        self, received: _Received, thread: Thread, text: str, at: float, reply_to: str | None = None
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
            )
        )

    async def _write_back(self, thread: Thread, name: str, text: str) -> None:
        try:
            await self._outbound.mail(thread, name, layout.Body(text))
        except Undeliverable as error:
            log.warning("%s", error)
        except OSError as error:  # it may have arrived, and a second copy is better than none
            raise TryLater(describe(error)) from None

    async def _note(self, received: _Received, thread: Thread) -> Thread:
        """Remember a mail, so that our next one follows it."""
        async with self._threads.change(thread) as thread:
            thread.add_references(*received.ancestry)
            thread.our_turn = True
        return thread

    def _new_thread(self, received: _Received, token: str, address: str) -> Thread:
        subject = layout.subject_of(received.subject)
        return Thread(token=token, address=address, subject=subject, began_at=received.at)

    def _is_to_us(self, received: _Received) -> bool:
        return only_address(received.mail.raw_header("to")) == self._settings.address

    def _command_names(self) -> set[str]:
        return {command.name for command in self._host.commands}


def _ignore(received: _Received, why: str) -> None:
    log.info("Ignored a mail from %s: %s.", received.sender or "an unclear sender", why)
