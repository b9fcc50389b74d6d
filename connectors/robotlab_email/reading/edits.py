"""Words typed inside the quote of a mail of ours. Only a comparison with that mail shows them."""

import re
from collections.abc import Sequence

from robotlab_email.reading import footers
from robotlab_email.reading.quotes import LAST_LINE
from robotlab_email.reading.words import folded, words

# Wrapping, emphasis and quote marks change all the rest. "~" is how struck-out text is kept.
_LETTERS = re.compile(r"[^\W_]++|[~\u2600-\u27bf\U0001f300-\U0001faff]")
_MARKS = re.compile(r"\A[\s>|]*+(?:\w{1,12}+>)?")
# Gateways rewrite links, and a narrower charset turns letters into question marks.
_LINK = re.compile(r"https?://\S++|www\.\S++")
_LINK_OR_LOST = re.compile(rf"{_LINK.pattern}|[?\ufffd]")
#: Fewer letters than this could be found in our mail by chance.
_DISTINCT = 12
#: Each row that is not found costs a search of the whole mail.
_MOST_SEARCHES = 50


def typed_into(quote: Sequence[str], originals: Sequence[str]) -> list[str]:
    """The rows of `quote` that no original had. Rows may have been deleted or wrapped."""
    original = "\n".join(originals)
    ours, changeable = _letters(original), _LINK if original.isascii() else _LINK_OR_LOST
    typed: list[str] = []
    position, adrift = 0, True
    for row in _our_part(quote, originals):
        for number, piece in enumerate(changeable.split(footers.LINK.sub("", row))):
            letters = _letters(piece.removesuffix(LAST_LINE))
            adrift = adrift or number > 0
            found = ours.find(letters, position)
            # HTML has no text for the number of a list's item.
            skips = found > position and not ours[position:found].isdigit()
            if found < 0 or (skips and len(letters) < _DISTINCT and not adrift):
                typed.append(row)
                adrift = True
                break
            position, adrift = found + len(letters), adrift and not letters
        if len(typed) == _MOST_SEARCHES:
            break
    return typed


def _our_part(quote: Sequence[str], originals: Sequence[str]) -> list[str]:
    """Without the copied headers and the gateways' banners above it, or the footers below."""
    rows = [_MARKS.sub("", row).strip() for row in quote]
    end = max((at + 1 for at, row in enumerate(rows) if row.endswith(LAST_LINE)), default=None)
    rows = rows[:end] if end else footers.without_footers(rows)
    # Our subject repeats our first words, and ends in the thread's tag.
    below = max((at + 1 for at, row in enumerate(rows) if "[rl-" in row), default=0)
    is_tagged = any("[rl-" in original for original in originals)
    rows = [row for row in rows[0 if is_tagged else below :] if row]
    starts = [_start_of(original, rows[:_MOST_SEARCHES]) for original in originals]
    return rows[min((at for at in starts if at is not None), default=len(rows)) :]


def _start_of(original: str, rows: Sequence[str]) -> int | None:
    ours, opening = _letters(original), original.partition("\n")[0]
    start, first_words = _letters(opening)[:_DISTINCT], set(words(opening))
    for at, row in enumerate(rows):
        letters, own = _letters(row), set(words(row))
        if (
            (start and letters.startswith(start))
            or len(own & first_words) >= max(2, min(len(own), len(first_words)) * 0.6)
            or (len(letters) >= _DISTINCT and letters in ours)
        ):
            return at
    return None


def _letters(text: str) -> str:
    return "".join(_LETTERS.findall(folded(text)))
