"""A mail's headers and parts.

The standard library's parser recurses once per level of nesting, raises on some malformed
headers and takes quadratic time on others. Anyone can send us mail, so it is not used here.
"""

import binascii
import re
from dataclasses import dataclass, field

from robotlab_email.reading.decoding import decode_base64, decode_text

_DEEPEST = 20
_MOST_PARTS = 1000

_HEADER = re.compile(rb"([!-9;-~]++)[ \t]*+:(.*+(?:\n[ \t].*+)*+)\n?")
_PARAMETER = re.compile(
    r"""[;\s](boundary|charset|format|delsp)\s*+=\s*+("[^"]*+|[^;\s]*+)""", re.I
)
_META_CHARSET = re.compile(rb"""charset=["']?([\w-]++)""", re.I)


@dataclass
class Part:
    """A whole mail, or one part of it."""

    #: Lower-case names and unfolded values, topmost first.
    headers: list[tuple[str, str]]
    body: bytes
    type: str
    parameters: dict[str, str]
    children: list["Part"] = field(default_factory=list)

    def header(self, name: str) -> str:
        """The topmost value, or nothing."""
        return next((value for key, value in self.headers if key == name), "")

    @property
    def attached(self) -> bool:
        return self.header("content-disposition").lower().startswith("attachment")

    def content(self) -> bytes:
        encoding = self.header("content-transfer-encoding").lower()
        if encoding.startswith("base64"):
            return decode_base64(self.body)
        return binascii.a2b_qp(self.body) if encoding.startswith("quoted-print") else self.body

    def text(self) -> str:
        content = self.content()
        charset = self.parameters.get("charset", "")
        if not charset and self.type == "text/html":
            meta = _META_CHARSET.search(content[:2000])
            charset = meta[1].decode() if meta else ""
        return decode_text(content, charset).replace("\r\n", "\n").replace("\r", "\n")

    def walk(self) -> list["Part"]:
        """This part and all inside it, in order. An attached mail is not opened."""
        found, waiting = [], [self]
        while waiting:
            found.append(waiting.pop())
            waiting.extend(reversed(found[-1].children))
        return found


def parse(raw: bytes) -> Part:
    """Split a mail into parts. A multipart past the limits is left whole, with no children."""
    raw = raw.removeprefix(b"\xef\xbb\xbf")
    raw = raw.replace(b"\r\n", b"\n") if b"\n" in raw else raw.replace(b"\r", b"\n")
    root = _part(raw)
    level, room = [root], _MOST_PARTS
    for _ in range(_DEEPEST):
        for part in level:
            if not part.type.startswith("multipart/"):
                continue
            pieces = _pieces(part)
            if not pieces:
                part.type = "text/plain"
            elif len(pieces) <= room:
                room -= len(pieces)
                part.children = [_part(piece) for piece in pieces]
        level = [child for part in level for child in part.children]
    return root


def _part(data: bytes) -> Part:
    headers: list[tuple[str, str]] = []
    position = 0
    blank = data.find(b"\n\n")
    while position < len(data) and not data.startswith(b"\n", position):
        if match := _HEADER.match(data, position):
            value = decode_text(match[2].replace(b"\n", b"").replace(b"\r", b" "))
            headers.append((match[1].decode().lower(), value.strip()))
            position = match.end()
        elif position < blank and (headers or data.startswith(b"From ")):
            # A broken line must not hide the headers below it.
            position = data.index(b"\n", position) + 1
        else:
            break
    declared = next((value for name, value in headers if name == "content-type"), "")
    kind = re.match(r"[\w.+-]++/[\w.+-]++", declared)
    return Part(
        headers,
        data[position:].removeprefix(b"\n"),
        kind[0].lower() if kind else "text/plain",
        {name.lower(): value.lstrip('"') for name, value in _PARAMETER.findall(declared)},
    )


def _pieces(part: Part) -> list[bytes]:
    boundary = part.parameters.get("boundary", "").strip().encode()
    if not 0 < len(boundary) <= 200:
        return []
    fence = re.compile(rb"\n--" + re.escape(boundary) + rb"(--)?[ \t]*+(?=\n|\Z)")
    _, *rest = fence.split(b"\n" + part.body)
    pieces = []
    for closing, piece in zip(rest[::2], rest[1::2], strict=True):
        if closing:
            break
        pieces.append(piece[1:])
    return pieces
