"""What more than one page shows."""

import re
from datetime import UTC, datetime

from robotlab import Badge, Cell, Link, Tone
from robotlab_oncall.incidents import Incident

_TONES: dict[str, Tone] = {
    "paging": "bad",
    "unanswered": "bad",
    "held": "warning",
    "snoozed": "warning",
    "acknowledged": "busy",
    "resolved": "good",
}
_ADDRESS = re.compile(r"(https?://[^\s<>]+)", re.IGNORECASE)


def status(incident: Incident) -> Badge:
    return Badge(incident.status, _TONES[incident.status])


def time(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def linked(text: str) -> list[Cell]:
    """Each web address is a link that shows where it leads."""
    if _ADDRESS.fullmatch(text):
        return [Link(text, url=text)]
    cells: list[Cell] = []
    for position, piece in enumerate(_ADDRESS.split(text)):
        if position % 2 == 0 or piece.endswith("…"):  # A part of one leads to the wrong place.
            cells.append(piece)
            continue
        url = _without_the_sentence(piece)
        cells += [Link(url, url=url), piece[len(url) :]]
    return cells


def _without_the_sentence(found: str) -> str:
    """Less the punctuation after it, and the quotes or brackets that it stands in."""
    url = re.split(r'"[,}\]]', found)[0] if '="' not in found else found
    unopened = {close: url.count(close) - url.count(open) for open, close in ("()", "[]")}
    end = len(url)
    while url[end - 1] in ".,;:!?'\"" or unopened.get(url[end - 1], 0) > 0:
        end -= 1
        unopened[url[end]] = unopened.get(url[end], 0) - 1
    return url[:end]
