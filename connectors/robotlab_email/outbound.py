"""Our side of a mail thread. A mail cannot be edited, so only what is final is sent."""

import asyncio
from collections.abc import Sequence
from functools import partial

from robotlab import File
from robotlab.connector import (
    Button,
    Card,
    FilesRefused,
    Host,
    Outgoing,
    Sent,
    Undeliverable,
    Urgency,
)
from robotlab_email import layout, taps, tokens
from robotlab_email.addresses import domain_of, normalize
from robotlab_email.doubts import FOOTER
from robotlab_email.layout import Body
from robotlab_email.settings import EmailSettings
from robotlab_email.threads import Thread, Threads
from robotlab_email.transport.smtp import Smtp

#: How often in a day we write back. A responder that does not say it is one runs into these.
ROUNDS_PER_THREAD = 20
ROUNDS_PER_ADDRESS = 100
_DAY = 86_400


class Outbound:
    def __init__(self, settings: EmailSettings, smtp: Smtp, threads: Threads, host: Host) -> None:
        self._settings, self._smtp, self._threads, self._host = settings, smtp, threads, host
        self._counting = asyncio.Lock()

    async def send(self, message: Outgoing) -> Sent:
        thread = await self._thread_of(message)
        if message.unfinished:
            return Sent(thread.place, message.id, self._host.clock.now())
        card, body = message.card, layout.body_of(message)
        stored = await self._threads.get(thread.token) if card and not card.is_open else None
        if stored and card and stored.question == card.question and message.id in stored.tried:
            # It has closed since a try that may have arrived. Under the same id, a mail program
            # would hide this one, and the question would seem to be open for ever.
            await self.mail(
                thread, f"{message.id}.end", body, card, urgency=_outcome_urgency(message)
            )
            return Sent(thread.place, message.id, stored.tried[message.id])
        files = [File(one.name, await one.read(), one.content_type) for one in message.files]
        try:
            at = await self.mail(
                thread,
                message.id,
                body,
                card,
                urgency=message.urgency,
                buttons=message.buttons,
                files=files,
            )
        except Undeliverable as error:
            # What was written for someone outside the team goes as it is, or not at all.
            known = await self._threads.get(thread.token)
            if not files or (known and known.with_stranger):
                raise
            raise FilesRefused(str(error)) from None
        return Sent(thread.place, message.id, at)

    async def update(self, message: Outgoing) -> None:
        card = message.card
        if card is None:
            await self.send(message)
        elif not card.is_open:
            thread, outcome = await self._thread_of(message), layout.outcome_of(message.text, card)
            await self.mail(
                thread, f"{message.id}.end", outcome, card, urgency=_outcome_urgency(message)
            )

    async def mail(
        self,
        thread: Thread,
        name: str,
        body: Body,
        card: Card | None = None,
        answers: Sequence[str] = (),
        urgency: Urgency = Urgency.PAGE,
        buttons: Sequence[Button] = (),
        files: Sequence[File] = (),
    ) -> float:
        """Send a mail, unless it is known to have gone. Returns the time of the first try.

        An earlier try may have arrived, and an answer to that copy must count. Each of `answers`
        gets a link, as a card's buttons do. With no `urgency` it is never held back, since the
        connector's own replies are sent while the mailbox is being read.
        """
        own_id = tokens.message_id(thread.token, name, domain_of(self._settings.address))
        # This is saved first, so that no crash can leave a reply without its thread.
        async with self._threads.change(thread) as thread:
            if name not in thread.tried:
                if thread.our_turn and not card:
                    await self._count_round(thread)
                thread.note_try(name, self._host.clock.now())
                _note_card(thread, card)
                if thread.doubt and not thread.doubt.shown_in:
                    thread.doubt.shown_in = name
            links = taps.saying(name, *answers)
            links += taps.pressing(name, card, is_page=urgency == Urgency.PAGE) if card else []
            links += taps.running(name, buttons)
            if (doubt := thread.doubt) and doubt.shown_in == name:
                body = layout.with_paragraphs(body, doubt.explanation)
                links += taps.saying(name, FOOTER) if doubt.may_be_a_footer else []
            thread.add_taps(links)
        at = thread.tried[name]
        if name not in thread.sent:
            ours = self._settings.address
            body = layout.with_links(
                body,
                [(tap.label, tap.url(ours, thread.token)) for tap in links],
                is_question=not buttons,
            )
            compose = partial(layout.compose, self._settings, thread, name, body, thread.references)
            mail = await asyncio.to_thread(compose, files) if files else compose()
            await self._threads.keep_wording(thread, name, body.text)
            await self._smtp.send(thread.address, mail, urgency)
            async with self._threads.change(thread) as thread:
                thread.sent.append(name)
                thread.add_references(own_id)
        return at

    async def _thread_of(self, message: Outgoing) -> Thread:
        place = message.place
        try:
            address = normalize(place.channel if place else message.person or "")
        except ValueError as error:
            raise Undeliverable(str(error)) from None
        if address == self._settings.address:
            raise Undeliverable(f"{address} is the bot's own address. Give the person another.")
        return Thread(
            token=(place and place.thread) or self._threads.token_for(message.thread_id),
            address=address,
            subject=layout.excerpt(message.text),
            began_at=self._host.clock.now(),
        )

    async def _count_round(self, thread: Thread) -> None:
        """Refusing, and not putting off, is what ends a loop."""
        now, key = self._host.clock.now(), f"rounds {thread.address}"
        async with self._counting:
            here = [at for at in thread.rounds if at > now - _DAY]
            anywhere = [at for at in await self._host.load(key) or () if at > now - _DAY]
            if len(here) >= ROUNDS_PER_THREAD or len(anywhere) >= ROUNDS_PER_ADDRESS:
                raise Undeliverable(
                    f"Not writing back to {thread.address}, because this looks like a mail loop: "
                    f"the limits are {ROUNDS_PER_THREAD} rounds a day in one thread and "
                    f"{ROUNDS_PER_ADDRESS} in all. Check that address for an automatic responder."
                )
            await self._host.save(key, [*anywhere, now])
        thread.rounds, thread.our_turn = [*here, now], False


def _note_card(thread: Thread, card: Card | None) -> None:
    if card and card.is_open:
        thread.question = card.question
        thread.accepts_files = card.accepts_files
        thread.open[card.question] = all(button.prompt for button in card.buttons)
    elif card:
        thread.open.pop(card.question, None)
        if thread.doubt and not (thread.open and thread.doubt.shown_in):
            thread.doubt = None


def _outcome_urgency(message: Outgoing) -> Urgency:
    """How a page ended must not take the room of the next page."""
    return max(message.urgency, Urgency.ANSWER)
