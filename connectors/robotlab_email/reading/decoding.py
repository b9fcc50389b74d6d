"""Bytes to text, whatever the charset and however wrongly it is labelled."""

import binascii
import codecs
import contextlib
import itertools
import re
from encodings.aliases import aliases

# Labels that Python lacks, or that mail programs put on a wider charset.
_MEANT = {
    label: codec
    for codec, labels in {
        "utf-8": "ascii us-ascii",
        "cp1252": "iso-8859-1 latin1 latin-1",
        "cp1254": "iso-8859-9",
        "cp874": "windows-874 tis-620 iso-8859-11",
        "cp932": "shift_jis shift-jis sjis x-sjis windows-31j",
        "cp949": "euc-kr ks_c_5601-1987",
        "cp950": "big5",
        "gb18030": "gb2312 gbk x-gbk",
        "iso2022_jp_ext": "iso-2022-jp",
        "iso8859-6": "iso-8859-6-i",
        "iso8859-8": "iso-8859-8-i",
        "utf-7": "unicode-1-1-utf-7",
    }.items()
    for label in labels.split()
}
# Python's other codecs aren't charsets, and it remembers every unknown name that it is asked for.
_KNOWN = {*aliases, *aliases.values(), "cp874", "koi8_u"}
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ENCODED_WORD = re.compile(r"=\?([^?\s]++)\?([bq])\?([^?]*+)\?=(?:\s++(?==\?))?", re.IGNORECASE)


def decode_text(data: bytes, charset: str = "") -> str:
    """The text of `data`. It holds no NUL or lone surrogate, so it can always be stored."""
    codec = _codec(charset)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        codec = "utf-16"
    elif codec == "utf-8" and b"\x1b$B" in data:
        codec = "iso2022_jp_ext"
    # Other charsets hardly ever make valid UTF-8 by chance, while wrong labels are common.
    likely = [codec] if data.isascii() or codec.startswith("utf") else ["utf-8", codec]
    for candidate in likely:
        with contextlib.suppress(ValueError, RuntimeError):
            return _storable(data.decode(candidate))
    try:
        text = data.decode(codec, "replace")
    except (ValueError, RuntimeError):
        text = ""
    if not text or (codec == "utf-8" and text.replace("\ufffd", "").isascii()):
        text = data.decode("cp1252", "replace")
    return _storable(text)


def decode_header(value: str) -> str:
    """A header's value with its encoded words decoded, on one line."""
    pieces: list[tuple[str | None, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        if word.start() > position:
            pieces.append((None, value[position : word.start()].encode()))
        data = word[3].encode()
        data = decode_base64(data) if word[2] in "bB" else binascii.a2b_qp(data, header=True)
        pieces.append((word[1].partition("*")[0].lower(), data))
        position = word.end()
    pieces.append((None, value[position:].encode()))
    # Neighbours are decoded together, since a character may be split between two words.
    text = "".join(
        decode_text(b"".join(data for _, data in run), charset or "")
        for charset, run in itertools.groupby(pieces, key=lambda piece: piece[0])
    )
    return " ".join(text.splitlines())


def decode_base64(data: bytes) -> bytes:
    """As much as can be decoded, even if it is cut short or padded in the middle."""
    runs = re.sub(rb"[^A-Za-z0-9+/=]+", b"", data).split(b"=")
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)


def _codec(charset: str) -> str:
    label = charset.strip().lower()[:40]
    name = _MEANT.get(label, label).replace("-", "_")
    if name in _KNOWN:
        with contextlib.suppress(LookupError):
            b"a".decode(name, "ignore")  # Refuses codecs such as "zlib", which don't give text.
            return codecs.lookup(name).name
    return "utf-8"


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text.removeprefix("\ufeff"))
