"""Text as Slack's rich text, cut to size.

Slack parses nothing inside rich text: a mention, a link or a style exists only where an element
says so. Its other format, mrkdwn, has no way to show a literal asterisk or backtick.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from robotlab.connector import split_times
from robotlab.connector.layout import cut_point
from robotlab_slack.api import Json

#: The room in one block, in characters. Each element is charged for its own JSON too.
ROOM = 3_000
_ELEMENT_COST = 20
_DATE = "{date_long_pretty} at {time}"

Box = Literal["section", "quote", "preformatted"]

WEB_ADDRESS = re.compile(r"https?://[A-Za-z0-9][A-Za-z0-9._~:/?#@!$&'()*+,;=%-]{0,2900}")
_GOES_ON = re.compile(r"[\w%&=/\[{^-]", re.ASCII)


@dataclass(frozen=True)
class Span:
    text: str
    #: A link's text is its address, and a user's is the member id.
    kind: Literal["text", "link", "user", "date"] = "text"
    box: Box = "section"
    styles: frozenset[str] = frozenset()
    #: A date's moment. Its text is shown by a client that cannot draw it.
    timestamp: int = 0


def with_links(span: Span) -> Iterator[Span]:
    """The same text, with its web addresses made clickable."""
    done = 0
    for match in WEB_ADDRESS.finditer(span.text):
        address = match[0].rstrip(".,;:!?'*" if "(" in match[0] else ".,;:!?'*)")
        # A link to only the start of an address would lead to the wrong place.
        if _GOES_ON.match(span.text, match.end()):
            continue
        yield replace(span, text=span.text[done : match.start()])
        yield replace(span, text=address, kind="link")
        done = match.start() + len(address)
    yield replace(span, text=span.text[done:])


def size(spans: Iterable[Span]) -> int:
    return sum(len(span.text) + _ELEMENT_COST for span in spans)


def split(spans: Iterable[Span]) -> list[list[Span]]:
    """Runs that each fit a block, and together hold every character."""
    runs: list[list[Span]] = [[]]
    room = ROOM
    for span in _joined(spans):
        text = span.text
        while len(text) + _ELEMENT_COST > room:
            cut = _where_to_cut(text, room - _ELEMENT_COST) if span.kind == "text" else 0
            if cut:
                runs[-1].append(replace(span, text=text[:cut]))
            text, room = text[cut:], ROOM
            runs.append([])
        runs[-1].append(replace(span, text=text))
        room -= len(text) + _ELEMENT_COST
    return [run for run in runs if run]


def _joined(spans: Iterable[Span]) -> Iterator[Span]:
    for look, alike in groupby(filter(lambda s: s.text, spans), lambda s: replace(s, text="")):
        if look.kind == "text":
            yield from _with_dates(look, "".join(span.text for span in alike))
        else:
            yield from alike


def _with_dates(look: Span, text: str) -> Iterator[Span]:
    for piece, at in split_times(text):
        if at and look.box != "preformatted":  # which takes no date
            yield replace(look, text=piece, kind="date", timestamp=int(at.timestamp()))
        elif piece:
            yield replace(look, text=piece)


def _where_to_cut(text: str, room: int) -> int:
    """After a line, else after a word. With little room left, it all goes in the next block."""
    if room < ROOM // 10:
        return 0
    return cut_point(text, room) or room


def block(spans: Sequence[Span]) -> Json:
    boxes = [
        {"type": f"rich_text_{box}", "elements": [_element(span) for span in inside]}
        for box, inside in groupby(spans, lambda span: span.box)
    ]
    return {"type": "rich_text", "elements": boxes}


def _element(span: Span) -> Json:
    if span.kind == "user":
        return {"type": "user", "user_id": span.text}
    element: Json = {"type": span.kind, "text": span.text}
    if span.kind == "date":
        element = {
            "type": "date",
            "timestamp": span.timestamp,
            "format": _DATE,
            "fallback": span.text,
        }
    if span.kind == "link":
        element["url"] = span.text
    if span.styles:
        element["style"] = dict.fromkeys(sorted(span.styles), True)
    return element


def notification(spans: Iterable[Span]) -> str:
    """The message's `text`, for notifications and screen readers. Slack does parse this."""
    text = "".join(f"<@{s.text}>" if s.kind == "user" else escape(s.text) for s in spans)
    encoded = text.encode(errors="replace")
    # An update is refused past 4,000. The blocks hold whatever is cut off here.
    if len(encoded) <= 3_900:
        return text
    return re.sub(r"(&\w*|<@?\w*)\Z", "", encoded[:3_900].decode(errors="ignore")) + "…"


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
