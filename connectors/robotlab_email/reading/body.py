"""A mail's parts as lines of text, and the files that came with them."""

import hashlib
import mimetypes
import re
from base64 import b64decode
from email.errors import MessageError
from email.policy import compat32
from email.utils import parseaddr
from urllib.parse import unquote_to_bytes

from robotlab import File
from robotlab_email.reading.lines import PICTURE, Line, plain_lines
from robotlab_email.reading.markup import html_lines
from robotlab_email.reading.mime import Part, decode_header
from robotlab_email.reading.words import listed

_MOST_CHARACTERS = 5_000_000
_MOST_LINES = 50_000
_MOST_TAGS = 40_000
_LARGEST_LOGO = 100_000

# What programs attach of their own accord, and the other forms of a body.
_NO_FILES = listed(
    "application/pgp-signature, application/pkcs7-signature, application/x-pkcs7-signature, "
    "application/pgp-keys, text/vnd.google.email-reaction+json"
)
_CARDS = ("text/vcard", "text/x-vcard")
# In a winmail.dat, the attribute that holds the name of a file packed into it.
_PACKED_FILE = re.compile(rb"\x02\x10\x80\x01\x00.{4}([^\0]{1,200})", re.DOTALL)


class Body:
    def __init__(self, mail: Part) -> None:
        self.lines: list[Line] = []
        #: The attachments, and their names. A winmail.dat goes by those of the files in it.
        self.attachments: list[File] = []
        self.files: list[str] = []
        #: The small pictures in the text, which may be logos, by the words that stand for them.
        self.pictures: dict[str, File] = {}
        #: The sender's own contact card, which some programs add to every mail.
        self.cards: list[File] = []
        self._sender = parseaddr(mail.header("from"))[1].lower()
        #: False if the mail is past a limit, and not all of it was read.
        self.is_whole = True
        self._tags, self._room = 0, _MOST_CHARACTERS
        self._pictures = {
            part.header("content-id").strip("<>") or str(number): part
            for number, part in enumerate(mail.parts())
            if _is_small_picture(part)
        }
        self._unplaced = dict(self._pictures)
        self._add(mail)
        for part in self._unplaced.values():
            self.lines.append(Line(PICTURE + self._describe(_name(part), _file(part))))
        self.is_whole = self.is_whole and len(self.lines) <= _MOST_LINES
        del self.lines[_MOST_LINES:]

    def _add(self, part: Part) -> None:
        """Apple Mail splits the text around attachments, so every part in the body is read."""
        in_body = part.get_content_disposition() != "attachment" and not part.get_filename()
        if part.type == "multipart/alternative" and part.children:
            self._add(max(part.children, key=_richness))
        elif part.type.startswith("multipart/") and part.is_multipart():
            self.is_whole = self.is_whole and bool(part.children)
            for child in part.children:
                self._add(child)
        elif in_body and part.type == "text/html":
            self.lines += html_lines(self._text(part), self._picture, self._count_tag)
        elif in_body and part.type.startswith(("text/plain", "multipart/")):
            flowed = str(part.get_param("format")).lower() == "flowed"
            delete_space = str(part.get_param("delsp")).lower() == "yes"
            rows = self._text(part).split("\n", _MOST_LINES)
            self.lines += plain_lines(rows, flowed=flowed, delete_space=delete_space)
        elif "ms-tnef" in part.type or _name(part).lower() == "winmail.dat":
            names = (name.decode(errors="replace") for name in _PACKED_FILE.findall(part.content()))
            packed = [name for name in names if not re.match(r"image\d+\.", name)]
            self.files += packed
            self.attachments += [_file(part)] if packed else []
        elif part.type in _CARDS and self._is_the_senders(part):
            self.cards.append(_file(part))
        elif part.type not in _NO_FILES and not _is_small_picture(part):
            self.files.append(_name(part))
            self.attachments.append(_file(part))

    def _is_the_senders(self, card: Part) -> bool:
        text = card.text().lower()
        return bool(self._sender) and self._sender in text and text.count("begin:vcard") == 1

    def _text(self, part: Part) -> str:
        text = part.text()
        self.is_whole = self.is_whole and len(text) <= self._room
        text = text[: self._room]
        self._room -= len(text)
        return text

    def _count_tag(self) -> bool:
        self._tags += 1
        self.is_whole = self.is_whole and self._tags <= _MOST_TAGS
        return self._tags <= _MOST_TAGS

    def _picture(self, source: str, alt: str) -> str:
        """Only a picture that is in the mail has a line. Nobody pastes one that is on the web."""
        if source.startswith("data:") and len(source) > _LARGEST_LOGO:
            self.files.append(alt or "a picture")
            self.attachments.append(_embedded(source))
        elif source.startswith("data:"):
            return self._describe(alt, _embedded(source), source.encode())
        elif part := self._unplaced.pop(source.removeprefix("cid:"), None):
            return self._describe(f"{_name(part)} {alt}", _file(part))
        return ""

    def _describe(self, name: str, file: File, source: bytes = b"") -> str:
        """Programs give all pictures one name. The digest tells a new one from a known one."""
        digest = hashlib.sha256(source).hexdigest() if source else file.digest
        words = f"[Picture: {' '.join(name[:80].split())} #{digest[:8]}]"
        self.pictures[words] = file
        return words


def _is_small_picture(part: Part) -> bool:
    """One that is shown in the text, and may be a signature's logo."""
    shown = part.header("content-id") or part.get_content_disposition() == "inline"
    return part.type.startswith("image/") and bool(shown) and len(part.content()) <= _LARGEST_LOGO


def _file(part: Part) -> File:
    name = decode_header(part.get_filename("")) or _unnamed(part.type)
    if not part.children:
        return File(name, part.content(), part.type)
    try:
        content = b"".join(child.as_bytes(policy=compat32) for child in part.children)
    except (ValueError, LookupError, MessageError):
        return File.unavailable(name, 0, part.type, "It is malformed, and is left in the mailbox.")
    return File(name, content, part.type)


def _embedded(source: str) -> File:
    """From a `data:` address."""
    head, _, data = source.removeprefix("data:").partition(",")
    content_type = head.partition(";")[0]
    try:
        content = b64decode(data) if head.endswith("base64") else unquote_to_bytes(data)
    except ValueError:
        return File.unavailable("picture", 0, content_type, "It is malformed.")
    return File(_unnamed(content_type), content, content_type)


def _unnamed(content_type: str) -> str:
    return f"attachment{mimetypes.guess_extension(content_type) or ''}"


def _name(part: Part) -> str:
    return decode_header(part.get_filename("")) or part.type


def _richness(alternative: Part) -> tuple[bool, bool]:
    """HTML comes first: only it shows what was struck out, and often where a quote ends."""
    types = {part.type for part in alternative.parts() if part.content().strip()}
    return "text/html" in types, "text/plain" in types
