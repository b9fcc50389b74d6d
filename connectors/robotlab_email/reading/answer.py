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
    delimited: bool = False
    named: bool = False
    #: A line such as "Blue Pool" may be a company or a condition. People type above and below a
    #: signature, so it stays unless a line that only a signature has follows in its paragraph.
    unproven: bool = False

    def takes(self, row: str) -> bool:
        if not row:
            return not self.unproven
        if footers.RULE.fullmatch(row) or footers.is_tagline(row):
            self.delimited = self.delimited or row == "--"
            return not self.unproven
        if (name := signatures.sign_off(row, self.writer)) is not None:
            self.signed_off, self.named = True, self.named or bool(name)
            return not self.unproven
        expected = not self.named and (self.signed_off or self.delimited)
        if signatures.starts_signature(row, self.writer) or (
            expected and signatures.is_name(row) and self.writer.resembles(row)
        ):
            self.named = True
            return not self.unproven
        if not (self.named or expected):
            # With no name in From to go by, a name is known by the details below it.
            self.named = self.unproven = (
                not self.writer.display and " " in row and signatures.is_name(row)
            )
            return self.named
        detail = signatures.detail(row, self.writer)
        if detail == "sure":
            self.unproven = False
        elif detail or (expected and signatures.is_name(row)):
            self.named = self.unproven = True
        else:
            return False
        return True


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
    return len(rows) if closing.unproven else start


def _continues(rows: list[str], at: int, writer: Names) -> bool:
    """Whether the row, though it may be the writer's name, goes on from the text above it."""
    above = next((row.strip() for row in reversed(rows[max(at - 2, 0) : at]) if row), "")
    if above.endswith((":", "：")):
        return not footers.is_tagline(rows[at])
    listed = signatures.is_name(above) or above.startswith(("- ", "* "))
    return listed and bool(rows[at - 1]) and writer.match(rows[at])
