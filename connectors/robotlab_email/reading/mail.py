"""A received mail, read."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from robotlab_email.reading import subjects
from robotlab_email.reading.answer import answer
from robotlab_email.reading.automatic import is_automatic
from robotlab_email.reading.bounces import read_bounce
from robotlab_email.reading.decoding import decode_header
from robotlab_email.reading.edits import typed_into
from robotlab_email.reading.lines import Line, plain_lines
from robotlab_email.reading.markup import html_lines
from robotlab_email.reading.mime import Part, parse
from robotlab_email.reading.quotes import new_text
from robotlab_email.reading.signatures import Names

log = logging.getLogger(__name__)

# Stands for parts that weren't opened, so that a "yes" beside them isn't the whole answer.
_UNREAD = "[This mail has too many parts to read.]"


@dataclass(frozen=True)
class Mail:
    """What `read_mail` found."""

    #: "reply" is anything a person wrote, "bounce" a mail server's report, "auto" the rest.
    kind: Literal["reply", "auto", "bounce"]
    #: All the newly written text: above, between and below quotes.
    text: str = ""
    #: That text without greeting, sign-off, signature, phone tagline and legal footer.
    #: Empty unless a person wrote the mail.
    answer: str = ""
    forwarded: bool = False
    #: Why delivery failed for good. None for a delay notice or a delivery receipt.
    failure: str | None = None
    #: For a bounce, the headers and text of the message that came back.
    returned: str = ""
    _headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    _quote: tuple[str, ...] = field(default=(), repr=False)

    def answer_to(self, *originals: str) -> str:
        """`answer`, and behind "> " whatever was typed inside the quote of one of these texts."""
        return f"{self.answer}\n\n{self._typed_into(originals)}".strip()

    def text_to(self, *originals: str) -> str:
        """The same for `text`."""
        return f"{self.text}\n\n{self._typed_into(originals)}".strip()

    def _typed_into(self, originals: Sequence[str]) -> str:
        return "\n".join(f"> {row}" for row in typed_into(self._quote, originals))

    def header(self, name: str) -> list[str]:
        """The header's values, decoded and unfolded, topmost first."""
        return [decode_header(value) for value in self.raw_header(name)]

    def raw_header(self, name: str) -> list[str]:
        """The same with encoded words left alone, as parsing an address needs."""
        return [value for key, value in self._headers if key == name.lower()]


def read_mail(raw: bytes) -> Mail:
    """Read the bytes of a mail. Never raises, and takes time in proportion to their length."""
    try:
        return _read(parse(bytes(raw)))
    except Exception:
        # One mail must not stall the inbox, and automatic mail decides nothing.
        log.exception("A mail could not be read, and is treated as automatic")
        return Mail("auto")


def _read(mail: Part) -> Mail:
    headers = tuple(mail.headers)
    subject = decode_header(mail.header("subject"))[:1000]
    lines = _body(mail)
    new = new_text(lines, subjects.topic(subject))
    text = "\n\n".join("\n".join(passage) for passage in new.passages).strip()
    if bounce := read_bounce(mail, subject, "\n".join(line.text for line in lines)):
        return Mail("bounce", text, "", False, bounce.failure, bounce.returned, headers)
    if is_automatic(mail, subject, text):
        return Mail("auto", text, _headers=headers)
    encloses = any(part.type == "message/rfc822" for part in mail.walk())
    forwarded = (
        new.forwarded
        or subjects.is_forward(subject)
        or (encloses and not subjects.is_reply(subject))
    )
    writer, addressee = (Names.of(decode_header(mail.header(name))) for name in ("from", "to"))
    said = answer(new.passages, writer, addressee)
    return Mail("reply", text, said, forwarded, _headers=headers, _quote=tuple(new.quote))


def _body(mail: Part) -> list[Line]:
    """The lines of every part shown in the body. Apple Mail splits text around attachments."""
    lines: list[Line] = []
    waiting = [mail]
    while waiting:
        part = waiting.pop()
        if part.attached and part is not mail:
            continue
        if part.type == "multipart/alternative" and part.children:
            waiting.append(max(part.children, key=_richness))
        elif part.children:
            waiting.extend(reversed(part.children))
        elif part.type.startswith("multipart/"):
            lines.append(Line(_UNREAD))
        elif part.type == "text/html":
            lines += html_lines(part.text())
        elif part.type == "text/plain":
            flowed = part.parameters.get("format", "").lower() == "flowed"
            delete_space = part.parameters.get("delsp", "").lower() == "yes"
            lines += plain_lines(part.text(), flowed=flowed, delete_space=delete_space)
    return lines


def _richness(alternative: Part) -> tuple[bool, bool]:
    """HTML comes first: only it shows what was struck out, and often where a quote ends."""
    types = {part.type for part in alternative.walk() if part.body.strip()}
    return "text/html" in types, "text/plain" in types
