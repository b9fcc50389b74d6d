"""A received mail, read."""

import logging
import re
from dataclasses import dataclass, field
from typing import Literal

from robotlab import File
from robotlab_email.reading import subjects
from robotlab_email.reading.automatic import is_automatic, is_reaction
from robotlab_email.reading.body import Body
from robotlab_email.reading.bounces import read_bounce
from robotlab_email.reading.lines import PICTURE
from robotlab_email.reading.mime import Part, decode_header, parse
from robotlab_email.reading.quotes import NewText, new_text

log = logging.getLogger(__name__)

_PICTURE_WORDS = re.compile(r"\[Picture: .{0,80}? #[0-9a-f]{8}\]")


@dataclass(frozen=True)
class Mail:
    """What `read_mail` found."""

    #: "reply" is anything a person wrote, "bounce" a mail server's report, "auto" the rest.
    kind: Literal["reply", "auto", "bounce"]
    #: All the newly written text: above, between and below quotes.
    text: str = ""
    subject: str = ""
    forwarded: bool = False
    #: An emoji reaction, which a program sends for a person.
    reaction: bool = False
    #: The names of the attachments.
    files: tuple[str, ...] = ()
    #: The attachments, and what may be a signature: the sender's card, and small new pictures.
    attachments: tuple[File, ...] = ()
    cards: tuple[File, ...] = ()
    pictures: tuple[File, ...] = ()
    #: What stands for each of those pictures in `lines`.
    picture_words: tuple[str, ...] = ()
    #: False if the mail is too long or too intricate to be read to its end.
    is_whole: bool = True
    #: Why delivery failed for good. None for a delay notice or a delivery receipt.
    failure: str | None = None
    #: For a bounce, the headers and text of the message that came back.
    returned: str = ""
    #: The body's lines, sorted into new and quoted.
    lines: NewText = field(default_factory=NewText, repr=False)
    _headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def header(self, name: str) -> list[str]:
        """The header's values, decoded and unfolded, topmost first."""
        return [decode_header(value) for value in self.raw_header(name)]

    def raw_header(self, name: str) -> list[str]:
        """The same with encoded words left alone, as parsing an address needs."""
        return [value for key, value in self._headers if key.lower() == name.lower()]


def read_mail(raw: bytes) -> Mail:
    """Read the bytes of a mail. Never raises, and takes time in proportion to their length."""
    try:
        return _read(parse(bytes(raw)))
    except Exception:
        # One mail must not stall the inbox, and automatic mail decides nothing.
        log.exception("A mail could not be read, and is treated as automatic")
        return Mail("auto")


def _read(mail: Part) -> Mail:
    subject = " ".join(decode_header(mail.header("subject"))[:1000].split())
    body = Body(mail)
    new = new_text(body.lines, subjects.topic(subject))
    text = "\n".join(row for row in new.rows if PICTURE not in row).strip()
    shown = set(_PICTURE_WORDS.findall("\n".join(row for row in new.rows if PICTURE in row)))
    bounce = read_bounce(mail, subject, "\n".join(line.text for line in body.lines))
    reaction = is_reaction(mail, text)
    encloses = any(part.type == "message/rfc822" for part in mail.parts())
    return Mail(
        "bounce"
        if bounce
        else "auto"
        if reaction or is_automatic(mail, subject, text)
        else "reply",
        text,
        subject,
        forwarded=new.forwarded
        or subjects.is_forward(subject)
        or (encloses and not subjects.is_reply(subject)),
        reaction=reaction,
        files=tuple(body.files),
        attachments=tuple(body.attachments),
        pictures=tuple(file for words, file in body.pictures.items() if words in shown),
        picture_words=tuple(words for words in body.pictures if words in shown),
        cards=tuple(body.cards),
        is_whole=body.is_whole,
        failure=bounce.failure if bounce else None,
        returned=bounce.returned if bounce else "",
        lines=new,
        _headers=tuple(mail.items()),
    )
