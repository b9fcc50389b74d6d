"""Fits text to GSM-7. One character outside it would leave a segment 67 characters, not 153."""

import unicodedata
from bisect import bisect

_BASIC = frozenset(
    "@£$¥èéùìòÇ\nØøÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
#: Each of these takes the room of two.
_EXTENDED = frozenset("^{}\\[~]|€")
_NEAREST = str.maketrans(
    dict.fromkeys("`´‘’‚′", "'")
    | dict.fromkeys("“”„«»″", '"')
    | dict.fromkeys("‐‑‒–—−•·", "-")
    | {"→": "->", "←": "<-", "≥": ">=", "≤": "<=", "≠": "!=", "×": "x", "±": "+/-", "⁄": "/"}
    | {"µ": "u", "μ": "u", "°": " deg ", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ı": "i"}
    | {"œ": "oe", "Œ": "OE"}
)
#: Marks, pictures such as emoji, and what does not print.
_LEFT_OUT = ("M", "So", "Sk", "C")
#: From Cyrillic to Khmer. Their marks are vowels, which cannot be left out.
_OTHER_SCRIPTS = range(0x0400, 0x1800)

#: A text that needs more is cut. Carriers drop long ones, and each segment is paid for.
SEGMENTS = 3


def simplify(text: str) -> str:
    """With the nearest of GSM-7 for each character. A script that has none stays as it is."""
    lines = unicodedata.normalize("NFC", text).splitlines()
    tidy = (" ".join("".join(map(_nearest, line)).split()) for line in lines)
    return "\n".join(filter(None, tidy))


def _nearest(character: str) -> str:
    if _is_gsm(character) or ord(character) in _OTHER_SCRIPTS:
        return character
    if character.isspace():
        return " "
    if character in "⁰¹²³⁴⁵⁶⁷⁸⁹":  # Otherwise 10³ would become 103.
        return f"^{unicodedata.digit(character)}"
    parts = unicodedata.normalize("NFKD", character.translate(_NEAREST)).translate(_NEAREST)
    plain = "".join(part for part in parts if not unicodedata.category(part).startswith(_LEFT_OUT))
    return plain if _is_gsm(plain) else character


def _is_gsm(text: str) -> bool:
    return all(character in _BASIC or character in _EXTENDED for character in text)


def fit(text: str, hint: str = "", link: str = "") -> str:
    """Within the segments. The link goes before the text is cut, and the hint stays whole."""
    # Far more than can be shown, so that a huge text costs no more than a small one.
    text, hint = simplify(text[:5_000]), simplify(hint)
    for ending in (f"{hint} {link}".strip(), hint):
        if _fits(whole := f"{text}\n{ending}".strip()):
            return whole

    def cut(end: int) -> str:
        return f"{text[:end]}...\n{hint}".strip()

    return cut(bisect(range(1, len(text)), False, key=lambda end: not _fits(cut(end))))


def _fits(text: str) -> bool:
    # A character of two units is never split, so each segment may leave one unused.
    if _is_gsm(text):
        return len(text) + sum(character in _EXTENDED for character in text) <= SEGMENTS * 152
    return len(text.encode("utf-16-le")) // 2 <= SEGMENTS * 66
