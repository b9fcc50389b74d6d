"""The new text without its courtesies.

Dropping a line can turn "yes, but" into "yes", while keeping one only means asking again. So a
line goes only if it is recognised, and only if all the lines after it in its passage are too.
"""

from dataclasses import dataclass

from robotlab_email.reading import footers, signatures
from robotlab_email.reading.signatures import Names

_LONGEST_CLOSING = 60
_MOST_PASSAGES = 50


@dataclass
class _Closing:
    """What has been seen of a sign-off and signature, reading downwards."""

    writer: Names
    signed_off: bool = False
    name_follows: bool = False
    delimited: bool = False
    named: bool = False
    #: Whether this paragraph has a line that only a signature would have.
    evidence: bool = False
    #: Whether it has a line that is accepted only in such company.
    unproven: bool = False
    #: Whether the latest line is a phrase, such as "Blue Pool", that may have been typed below.
    dangling: bool = False
    details: int = 0

    def takes(self, row: str) -> bool:
        if not row:
            self.evidence = self.evidence and not self.named
            return not self.unproven
        if footers.RULE.fullmatch(row):
            if row == "--":
                self.delimited = self.evidence = True
            return True
        if footers.is_tagline(row):
            return True
        if (name := signatures.sign_off(row, self.writer)) is not None:
            self.signed_off, self.named = True, self.named or bool(name)
            self.name_follows = row.endswith(",")
            return True
        expected = not self.named and (self.signed_off or self.delimited)
        if signatures.starts_signature(row, self.writer) or (expected and self._may_sign(row)):
            self.named = True
            return True
        if expected and signatures.is_name(row):
            # Nothing ties it to the writer, so it is a name only if details follow.
            self.named = self.unproven = True
            return True
        detail = signatures.detail(row, self.writer)
        if not (self.named or expected):
            # With no name in From to go by, a name is known by the details below it.
            self.named = self.unproven = (
                not self.writer.display and " " in row and signatures.is_name(row)
            )
            return self.named
        self.dangling = detail == "maybe" and self.details > 0 and signatures.is_phrase(row)
        self.details += 1
        if detail == "sure":
            self.evidence, self.unproven = True, False
        elif detail and not (self.evidence and self.named):
            self.unproven = True
        return detail is not None

    def _may_sign(self, row: str) -> bool:
        """A name other than that in From may be a nickname, or a team's."""
        nickname = self.name_follows and " " not in row
        team = signatures.detail(row, self.writer) == "sure"
        return (nickname or team or self.writer.resembles(row)) and signatures.is_name(row)


def answer(passages: list[list[str]], writer: Names, addressee: Names) -> str:
    kept: list[str] = []
    for passage in passages[:_MOST_PASSAGES]:
        rows = _without_opening(passage, addressee) if not kept else passage
        rows = footers.without_footers(rows)
        end = _closing_start(rows, writer)
        # With nothing before or right after it, "Ana" or "Thanks" is what they had to say.
        if not kept and rows and not any(rows[1:2]) and _can_stand_alone(rows[0], writer):
            end = max(end, 1)
        rows = rows[:end]
        while rows and not rows[-1]:
            rows.pop()
        if rows:
            rows[-1] = signatures.without_own_name(rows[-1], writer)
            kept.append("\n".join(rows))
    kept += map("\n".join, passages[_MOST_PASSAGES:])
    # A lone "Hello" is all that they had to say.
    if not kept and passages and not signatures.without_greeting(passages[0][0], addressee):
        return passages[0][0].strip()
    return "\n\n".join(kept).strip()


def _can_stand_alone(row: str, writer: Names) -> bool:
    return writer.match(row) or (signatures.sign_off(row, writer) == "" and row[-1] != ",")


def _without_opening(rows: list[str], addressee: Names) -> list[str]:
    start = 0
    while True:
        end = next((at for at in range(start, len(rows)) if not rows[at]), len(rows))
        if start >= len(rows) or not footers.is_notice(" ".join(rows[start:end])):
            break
        start = end + 1
    if start >= len(rows):
        return []
    rows = [signatures.without_greeting(rows[start], addressee), *rows[start + 1 :]]
    return rows[next((at for at, row in enumerate(rows) if row), len(rows)) :]


def _closing_start(rows: list[str], writer: Names) -> int:
    """The first row of the sign-off and signature that end these rows."""
    start = max(len(rows) - _LONGEST_CLOSING, 0)
    closing = _Closing(writer)
    for at in range(start, len(rows)):
        row = rows[at].strip()
        if at == start and (not row or _continues(rows, at, writer)):
            start += 1
        elif not closing.takes(row):
            # All so far was the writer's own, but a new closing may start on this very row.
            closing = _Closing(writer)
            start = at if row and closing.takes(row) else at + 1
    return len(rows) if closing.unproven or closing.dangling else start


def _continues(rows: list[str], at: int, writer: Names) -> bool:
    """Whether the row, though it may be the writer's name, goes on from the text above it."""
    above = next((row.strip() for row in reversed(rows[max(at - 2, 0) : at]) if row), "")
    if above.endswith((":", "：")):
        return not footers.is_tagline(rows[at])
    listed = signatures.is_name(above) or above.startswith(("- ", "* "))
    return listed and bool(rows[at - 1]) and writer.match(rows[at])
