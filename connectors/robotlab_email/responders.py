"""Automatic replies that carry no marker, and are known only by how they came."""

import re
from email.utils import mktime_tz, parsedate_tz

from robotlab.answers import is_acknowledgement, is_verdict, read_yes_or_no
from robotlab_email import tokens
from robotlab_email.received import Received
from robotlab_email.replies import Said
from robotlab_email.threads import Thread

#: A responder answers within this many seconds, and a person hardly ever.
_AT_ONCE = 15
#: The hop at which a mail program logged in and handed the mail over (RFC 3848).
_SUBMISSION = re.compile(r"\bwith\s+(?:E|UTF8)SMTPS?A\b", re.IGNORECASE)
LOOKS_AUTOMATIC = (
    "That reply looked automatic, so it did not count. If it was yours, use Reply on the "
    f"question's mail once that is {_AT_ONCE} seconds old, or tap your answer there."
)


def may_have_answered(received: Received, thread: Thread, said: Said) -> bool:
    is_awaited = bool(thread.open) or thread.unconfirmed is not None
    if not is_awaited or tokens.tapped(received.mail):
        return False
    settles = read_yes_or_no(said.text) is True
    # Of the replies to an approval only a yes is held back, since people object in haste.
    if not any(is_verdict(tap.label) for tap in thread.taps if tap.question in thread.open):
        settles = settles or any(thread.open.values()) or is_acknowledgement(said.text)
    return settles and _looks_automatic(received, thread, said)


def _looks_automatic(received: Received, thread: Thread, said: Said) -> bool:
    mail = received.mail
    # A mail program's Reply quotes the mail or names it.
    if not (mail.lines.quote or tokens.ids_in(mail, "in-reply-to", "references")):
        return True
    parent = thread.tried.get(said.reply_to or "")
    ours = thread.tried.values() if parent is None else [parent]
    # Its date shows a prompt reply that was held up on the way.
    times = [_written_at(received), *([] if mail.lines.quote else [received.at])]
    return any(abs(at - sent) < _AT_ONCE for at in times for sent in ours)


def _written_at(received: Received) -> float:
    """A laptop's clock may be off, so the stamp of the server that it gave the mail to is best."""
    first_hop = "".join(received.mail.raw_header("received")[-1:])
    date = parsedate_tz(first_hop.rpartition(";")[2]) if _SUBMISSION.search(first_hop) else None
    date = date or parsedate_tz("".join(received.mail.raw_header("date")[:1]))
    try:
        return mktime_tz(date) if date else received.at
    except (ValueError, OverflowError):
        return received.at
