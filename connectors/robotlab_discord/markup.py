"""Text in Discord's dialect of Markdown, where marks can also hide words and disguise links."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from robotlab.connector import split_times
from robotlab.connector.layout import clip_utf16

_ADDRESS = r"""(?P<address>https?://[^\s<>\[\]`|*\\"]{0,1000}[^\s<>\[\]`|*\\".,;:!?')])"""
# These mean something wherever they stand: links, mentions, times, spoilers and emoji.
# Discord may drop what is not ASCII, so a bar is safe only between other ASCII characters.
_ALWAYS = r"[\\`<\[\]]|\|(?![ -{}~])|(?<![ -{}~])\||@(?=everyone|here)|:(?=//|[\w+-]{1,60}:)"
_LITERAL = re.compile(
    rf"{_ADDRESS}|(?P<lead>^[^\S\n]*+(?:\d++(?=\.\s))?)(?P<first>[-#>]|(?<=\d)\.)|{_ALWAYS}|[*_~]",
    re.MULTILINE,
)
_MARKDOWN = re.compile(
    rf"(?P<kept>\\[!-/:-@\[-`{{-~])|(?<!`)`(?P<code>[^`\n]{{1,1000}})`(?!`)"
    rf"|(?P<open><)?{_ADDRESS}(?(open)>)|{_ALWAYS}|-(?=# )"
)
_FENCE = re.compile(r" {0,8}(`{3,}|~{3,})([\w+#.-]{0,20})\s*")
# Nothing can be escaped in code. Backticks would end it, and emphasis that began earlier can.
_UNFIT_FOR_CODE = re.compile(r"```|\]\(\s*<?\w+:")
_MAY_BE_DROPPED = re.compile(r"[^ -~\n]")


@dataclass(frozen=True)
class Block:
    """Text that can be cut anywhere: each piece is made safe by itself."""

    text: str
    draw: Callable[[str], str]


def as_discord_reads(text: str) -> str:
    """Make the changes that Discord would, before escaping rather than after it."""
    text = re.sub("[\f\u202e]", "", text.encode(errors="replace").decode())
    return re.sub("\r\n?", "\n", text)


def literal(text: str) -> str:
    """Shows as it is written. Web addresses stay clickable."""
    return _with_dates(_LITERAL.sub(_escape, text))


def code(text: str, language: str = "") -> Block:
    if _is_unfit_for_code(text):
        return Block(text, literal)
    return Block(text, lambda piece: f"```{language}\n{_without_dates(piece)}\n```")


def markdown(text: str) -> Iterator[Block]:
    """Discord draws the emphasis, headings, lists, quotes and code. A link shows its address."""
    lines: list[str] = []
    fence = None
    for line in text.splitlines():
        mark = _FENCE.fullmatch(line)
        if fence is None and mark:
            yield Block("\n".join(lines), _prose)
            fence, lines = mark, []
        elif fence and mark and mark[1].startswith(fence[1]) and not mark[2]:
            yield code("\n".join(lines), fence[2])
            fence, lines = None, []
        else:
            lines.append(line)
    yield code("\n".join(lines), fence[2]) if fence else Block("\n".join(lines), _prose)


def _is_unfit_for_code(text: str) -> bool:
    return bool(_UNFIT_FOR_CODE.search(_MAY_BE_DROPPED.sub("", text)))


def _prose(text: str) -> str:
    return _with_dates(_MARKDOWN.sub(_escape, text))


def _with_dates(text: str) -> str:
    return "".join(f"<t:{at.timestamp():.0f}:F>" if at else one for one, at in split_times(text))


def _without_dates(text: str) -> str:
    """For code, where Discord draws none."""
    return "".join(piece for piece, _ in split_times(text))


def _escape(match: re.Match[str]) -> str:
    found = match.groupdict()
    if found["address"]:
        return f"<{found['address']}>"
    if found.get("first"):
        return f"{found['lead']}\\{found['first']}"
    if found.get("code"):
        return literal(match[0]) if _is_unfit_for_code(match[0]) else _without_dates(match[0])
    return match[0] if found.get("kept") else f"\\{match[0]}"


def clip(text: str, length: int) -> str:
    """One line of plain text, for a label or a name."""
    return clip_utf16(" ".join(text.split()), length)
