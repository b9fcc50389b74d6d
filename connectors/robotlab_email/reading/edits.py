"""What was changed in the quote of a mail of ours. Only a comparison with that mail shows it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from robotlab_email.reading import attributions, dates, header_blocks, subjects
from robotlab_email.reading.quotes import LAST_LINE, NewText, heading_rows
from robotlab_email.reading.words import LINK, folded, letters, telling, words

#: In a question's mail, the paragraph with these words is the first that a quote may leave out.
ANSWER_ALONE = "Write nothing else in your reply."

_MARKS = re.compile(r"\A[\s>|]*+(?:\w{1,12}+>)?")
# Gateways rewrite links.
_URL = re.compile(r"https?://\S++|www\.\S++")
_HOST = re.compile(r"//([\w.-]++)")
_ADDRESS = re.compile(r"(?<!\S)[^\s@]*+@\S++")
_WRAPPED_MAILTO = re.compile(r"<mailto:[^<>\s]*+(?>\n[^<>\s%]*+(?:%[^<>\s]*+|(?=>)))*+>?")
#: Fewer letters than this could be found in our mail by chance.
_DISTINCT = 12
#: Each row that is not found costs a search of the whole mail.
_MOST_SEARCHES = 200


@dataclass
class Edits:
    #: Rows that are not ours: those above our first one, where banners go, and all others.
    above: list[str] = field(default_factory=list)
    within: list[str] = field(default_factory=list)
    #: Some of what we asked is quoted, and some is not.
    is_partial: bool = False


def edits_in(new: NewText, originals: Sequence[str], subject: str, names: Collection[str]) -> Edits:
    """The differences from the likeliest original. `subject` is ours, with the thread's tag."""
    text = "\n".join(_MARKS.sub("", row).strip() for row in new.quote)
    rows = _WRAPPED_MAILTO.sub("", text).split("\n")
    edits = min(
        (_compare(rows, _WRAPPED_MAILTO.sub("", original)) for original in originals or [""]),
        key=lambda edits: len(edits.above) + len(edits.within) + edits.is_partial,
    )
    inner = heading_rows(rows)
    headings = [*new.headings, *(row for row in edits.above if row in inner)]
    edits.above = [row for row in edits.above if row not in inner]
    edits.above += _typed_into_headings(headings, subject, names)
    return edits


def _compare(rows: Sequence[str], original: str) -> Edits:
    ours, opening = letters(original), letters(original.partition("\n")[0])[:_DISTINCT]
    edits, quoted, position, begun, adrift = Edits(), "", 0, False, False
    for row in rows:
        bare = LINK.sub("", row).removesuffix(LAST_LINE)
        pieces = [*map(letters, _URL.split(bare))]
        if pieces == [""]:
            continue
        if len(edits.above) + len(edits.within) == _MOST_SEARCHES:
            return Edits(edits.above, edits.within, is_partial=True)
        begun = begun or bool(opening and pieces[0].startswith(opening))
        end = _end_of(pieces, ours, position, adrift and begun)
        end = end if all(_is_ours(url, original) for url in _URL.findall(bare)) else None
        # The subject in a copied header repeats our first words.
        if end is None or ("[rl-" in row and not begun):
            (edits.within if begun else edits.above).append(row)
        else:
            position, begun, quoted = end, True, quoted + "".join(pieces)
        adrift = end is None or not pieces[-1]
    edits.is_partial = begun and not _holds(quoted, original)
    return edits


def _end_of(pieces: list[str], ours: str, position: int, adrift: bool) -> int | None:
    """Where in `ours` a row ends. It may skip ahead if it is long, or after a changed piece."""
    for number, piece in enumerate(pieces):
        found = ours.find(piece, position)
        # HTML has no text for the number of a list's item.
        skips = found > position and not ours[position:found].isdigit()
        if found < 0 or (skips and len(piece) < _DISTINCT and not (adrift or number)):
            return None
        position = found + len(piece)
    return position


def _is_ours(url: str, original: str) -> bool:
    """A gateway's link leads to a host of its own, and names ours."""
    hosts, own = _HOST.findall(original), _HOST.findall(url)[:1]
    return url.rstrip(".,*") in original or any(host in url and [host] != own for host in hosts)


def _holds(quoted: str, original: str) -> bool:
    """Whether all that the original asked is among the quoted letters."""
    asked, found, _ = original.rpartition(ANSWER_ALONE)
    asked = asked.rpartition("\n\n")[0] if found else original
    return all(letters(piece) in quoted for piece in _URL.split(LINK.sub("", asked)))


def _typed_into_headings(rows: list[str], subject: str, names: Collection[str]) -> list[str]:
    """A heading holds names, addresses, a date and our subject, and has no room for more."""
    known = {*names, *words(folded(subject))}
    typed = []
    for row in rows:
        label, value = header_blocks.labelled(row) or ("", row)
        text = _ADDRESS.sub("", subjects.bare(LINK.sub("", value[:500])))
        rest = " ".join(word for word in words(text) if folded(word) not in known)
        is_dated = label in ("date", "other") or (not label and attributions.has_a_piece(row))
        if rest and (telling(rest) or not (is_dated or header_blocks.is_title(row))):
            typed.append(row)
        elif is_dated:
            # Each by itself, so that a month in a language that we lack is asked about only once.
            for word in dates.other_words(text, known):
                typed += ["", word, ""]
    return typed
