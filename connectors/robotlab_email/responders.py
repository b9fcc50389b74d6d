"""Automatic replies that carry no marker, and are known only by how they came."""

from robotlab.answers import is_acknowledgement, is_verdict, read_yes_or_no
from robotlab_email import tokens
from robotlab_email.received import Received
from robotlab_email.replies import Said
from robotlab_email.threads import Thread

#: A responder answers within this many seconds, and a person hardly ever.
_AT_ONCE = 15
LOOKS_AUTOMATIC = (
    "That reply quoted nothing and looked automatic, so it did not count. "
    "If it was yours, tap your answer in the question's mail, or reply again and keep the quote."
)


def may_have_answered(received: Received, thread: Thread, said: Said) -> bool:
    is_awaited = bool(thread.open) or thread.unconfirmed is not None
    if not is_awaited or tokens.tapped(received.mail):
        return False
    settles = read_yes_or_no(said.text) is True
    # Of the replies to an approval only a yes is held back, since people object in haste.
    if not any(is_verdict(tap.label) for tap in thread.taps if tap.question in thread.open):
        settles = settles or any(thread.open.values()) or is_acknowledgement(said.text)
    return settles and _looks_automatic(received, thread)


def _looks_automatic(received: Received, thread: Thread) -> bool:
    """A mail program's Reply quotes the mail. Someone who deletes the quote takes a while."""
    if received.mail.lines.quote:
        return False
    names_our_mail = tokens.ids_in(received.mail, "in-reply-to", "references")
    is_prompt = any(abs(received.at - sent) < _AT_ONCE for sent in thread.tried.values())
    return is_prompt or not names_our_mail
