"""HTML as the lines that its writer saw."""

import html
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from robotlab_email.reading.lines import PICTURE, Line, marked, visible
from robotlab_email.reading.words import listed

_BLOCKS = listed(
    "address, article, aside, blockquote, center, dd, div, dl, dt, fieldset, figure, footer, form, "
    "h1, h2, h3, h4, h5, h6, header, hr, li, main, ol, p, pre, section, table, tr, ul"
)
_EMPTY = listed("area, base, br, col, embed, hr, img, input, link, meta, source, track, wbr")
# Elements that hold a whole quote. Those that may hold new text too are cut by their layout.
_QUOTE = re.compile(r"yahoo_quoted|protonmail_quote|zmail_extra|tutanota_quote|front-blockquote")
# GMX and WEB.DE name theirs.
_QUOTE_NAME = "quote"
# Outlook's ids for the start of a quote, whose header block may be in any language.
_QUOTE_STARTS = listed("divrplyfwdmsg, olk_src_body_section")
_HIDDEN = re.compile(r";(?:display:none|mso-hide:all|opacity:0(?![.\d]*[1-9]))")
_FLAT = re.compile(r";(?:max-)?height:0(?![.\d]*[1-9])")
# Unlike those above, these are inherited only until an inner element sets them again.
_INKS = {
    re.compile(r";font-size:([^;!]*+)"): re.compile(r"0[.0]*+[a-z%]*+"),
    re.compile(r";visibility:([^;!]*+)"): re.compile("hidden|collapse"),
    re.compile(r";color:([^;!]*+)"): re.compile("transparent"),
}
# Every branch consumes all that it looks at, so unclosed markup is read only once. Parsers that
# build a tree take quadratic time on deep nesting, and drop an unescaped <ana@example.com>.
_MARKUP = re.compile(
    r"""<(?:/(?P<closing>[a-z][a-z0-9:_-]*+)\s*+>|!--.*?(?:-->|\Z)|[!?][^>]*+>?"""
    r"|(?P<raw>style|script|title|xml)(?=[\s>])[^<>]*+(?<!/)>"
    r"(?P<content>.*?)(?:</(?P=raw)\s*+>|\Z)"
    r"""|(?P<tag>[a-z][a-z0-9:_-]*+(?=[\s/>])"""
    r"""(?>[^<>=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|=)*+)(?P<end>>)?)""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_ANY_TAG = re.compile(r"<[^<>]*+>")
_SPACES = re.compile(r"[ \t\n]{2,}+|[\t\n]")
# Python refuses to convert a very long number.
_HUGE_REFERENCE = re.compile(r"&#\d{10,}+")


class _Element(NamedTuple):
    tag: str = ""
    #: The tag of the nearest block, itself included.
    block: str = ""
    quoted: bool = False
    indented: bool = False
    hidden: bool = False
    #: For each of `_INKS`, whether it makes text invisible here.
    inkless: tuple[bool, ...] = (False,) * len(_INKS)
    struck: bool = False
    preformatted: bool = False
    #: A paragraph with a margin, which a blank line stands for.
    spaced: bool = False
    link: str = ""
    #: Gmail's wrapper, which holds answers between its quotes.
    wraps: bool = False
    #: Outlook's mark for the start of a quote.
    starts_quote: bool = False
    #: A picture's address, and the text that stands for it.
    source: str = ""
    alt: str = ""


def html_lines(
    source: str, picture: Callable[[str, str], str], allowed: Callable[[], bool]
) -> list[Line]:
    """The visible lines. Struck-out text is kept ~like this~, so that it never reads as meant.

    `picture` gives the line for a picture's address and `alt`, if it is to have one. From the
    first tag that is not `allowed`, the rest is one line of bare text.
    """
    source = _HUGE_REFERENCE.sub("\ufffd", source)
    page = _Page(picture)
    position = 0
    for match in _MARKUP.finditer(source):
        if match.start() > position:
            page.add_text(html.unescape(source[position : match.start()]))
        position, found = match.end(), match.lastgroup
        if found == "closing":
            page.close(match["closing"].lower())
        elif not allowed():
            source = source[:position] + _ANY_TAG.sub(" ", source[position:])
            break
        elif found == "end":
            page.open(match["tag"])
        elif found == "tag":
            page.add_text(html.unescape(match[0]))
        elif found == "content" and match["raw"].lower() == "style":
            page.learn_styles(match["content"])
    page.add_text(html.unescape(source[position:]))
    return page.finish()


class _Page:
    def __init__(self, picture: Callable[[str, str], str]) -> None:
        self._picture = picture
        self._lines: list[Line] = []
        self._open = [_Element()]
        self._counts: Counter[str] = Counter()
        self._class_styles: dict[str, str] = {}
        #: A long mail repeats a few tags, and working out what each means is most of the cost.
        self._known: dict[tuple[_Element, str], _Element] = {}
        self._pieces: list[str] = []
        self._links: dict[str, None] = {}
        self._named: set[str] = set()
        #: For each open wrapper of Gmail's, how many lines came before it.
        self._wrapped_from: list[int] = []
        self._last_quoted = -1

    def learn_styles(self, sheet: str) -> None:
        """Note the classes that hide or strike out. Rules inside @media may not apply."""
        self._known.clear()
        depth, selectors = 0, ""
        for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", sheet):
            if brace == "{":
                depth, selectors = depth + 1, text if depth == 0 else ""
            elif brace:
                depth = max(depth - 1, 0)
                style = _tidy_style(text)
                effect = ";display:none" if _hides(style) else ""
                effect += ";line-through" if "line-through" in style else ""
                for selector in selectors.replace("<!--", "").lower().split(","):
                    if effect and (name := re.fullmatch(r"\w*+\.([\w-]++)", selector.strip())):
                        self._class_styles[name[1]] = effect
                selectors = ""

    def open(self, written: str) -> None:
        element = self._inside(written)
        tag = element.tag
        if tag in ("p", "li") and self._open[-1].block == tag:
            self.close(tag)
            element = self._inside(written)
        if not element.hidden:
            self._draw_start(element)
        if tag not in _EMPTY:
            self._open.append(element)
            self._counts[tag] += 1
            if element.wraps:
                self._wrapped_from.append(len(self._lines) + bool(self._pieces))

    def close(self, tag: str) -> None:
        if self._counts[tag]:
            while self._close() != tag:
                pass

    def add_text(self, data: str) -> None:
        here = self._open[-1]
        if not data or here.hidden or True in here.inkless:
            return
        for number, row in enumerate(data.split("\n")) if here.preformatted else [(0, data)]:
            if number:
                self._end_line(even_if_empty=True)
            if here.link and row.strip() not in here.link:
                self._links[here.link] = None
            if self._pieces or row.strip(" \t\n"):
                row = f"~{row.strip()}~ " if here.struck and row.strip() else row
                self._pieces.append(row.replace(" ", "\xa0") if here.preformatted else row)

    def finish(self) -> list[Line]:
        while len(self._open) > 1:
            self._close()
        self._end_line()
        return marked(self._lines)

    def _draw_start(self, element: _Element) -> None:
        tag = element.tag
        if tag in _BLOCKS:
            self._end_line(spaced=element.spaced)
        if element.starts_quote:
            self._end_line()
            self._lines.append(Line("-----Original Message-----"))
        if tag == "br":
            self._end_line(even_if_empty=True)
        elif tag == "hr":
            self.add_text("_" * 32)
            self._end_line()
        elif tag == "li":
            self._pieces.append("- ")
        elif tag in ("td", "th") and self._pieces:
            self._pieces.append(" ")
        elif tag == "img":
            shown = self._picture(element.source, element.alt)
            if element.alt.strip() and not re.search(r"\w", element.alt):
                self.add_text(element.alt)  # An emoji, sent as a picture.
            elif shown:
                self._end_line()
                self._lines.append(Line(PICTURE + shown, element.quoted))

    def _inside(self, written: str) -> _Element:
        """The element that this start tag opens here."""
        key = (self._open[-1], written)
        if (element := self._known.get(key)) is None:
            (tag, *_), *attributes = _ATTRIBUTE.findall(written)
            values = {name.lower(): html.unescape("".join(value)) for name, *value in attributes}
            element = self._known[key] = self._element(tag.lower(), values)
        return element

    def _element(self, tag: str, values: dict[str, str]) -> _Element:
        outer = self._open[-1]
        block = tag if tag in _BLOCKS else outer.block
        classes = values.get("class", "").lower()
        style = "".join(self._class_styles.get(name, "") for name in classes.split())
        style += _tidy_style(values.get("style", ""))
        cited = values.get("type", "").lower() == "cite"
        # A borderless <blockquote> is what the "indent" button makes.
        borderless = ";border:none" in style and "border-left" not in style
        set_off = tag == "blockquote" and (cited or not borderless)
        named = tag == "div" and values.get("name") == _QUOTE_NAME
        quote = set_off or named or bool(_QUOTE.search(f"{classes} {values.get('id', '')}"))
        href = values.get("href", "")
        return _Element(
            tag,
            block,
            quoted=outer.quoted or quote,
            indented=outer.indented if outer.quoted else set_off and not values,
            hidden=outer.hidden or "hidden" in values or _hides(style),
            inkless=tuple(
                bool(blank.fullmatch(found[1])) if (found := ink.search(style)) else inherited
                for (ink, blank), inherited in zip(_INKS.items(), outer.inkless, strict=True)
            ),
            struck=outer.struck or tag in ("s", "strike", "del") or "line-through" in style,
            preformatted=outer.preformatted or tag == "pre" or ";white-space:pre" in style,
            spaced=tag == "p"
            and "mso" not in classes
            and not re.search(r";margin[a-z-]*:0", style),
            link=href if href.startswith("http") and len(href) <= 2000 else outer.link,
            wraps="gmail_quote" in classes,
            starts_quote=values.get("id", "").lower() in _QUOTE_STARTS and not outer.quoted,
            source=values.get("src", ""),
            alt=values.get("alt", ""),
        )

    def _close(self) -> str:
        element = self._open[-1]
        if not element.hidden and (
            element.tag in _BLOCKS or element.quoted != self._open[-2].quoted
        ):
            self._end_line(spaced=element.spaced)
        # With no quote inside, Gmail's wrapper is the quote.
        start = self._wrapped_from.pop() if element.wraps else None
        if start is not None and self._last_quoted < start < len(self._lines):
            self._lines[start:] = [Line(line.text, quoted=True) for line in self._lines[start:]]
            self._last_quoted = len(self._lines) - 1
        self._open.pop()
        self._counts[element.tag] -= 1
        return element.tag

    def _end_line(self, *, even_if_empty: bool = False, spaced: bool = False) -> None:
        here = self._open[-1]
        if self._pieces or even_if_empty:
            text = visible(_SPACES.sub(" ", "".join(self._pieces)).lstrip(" "))
            if self._links:  # Addresses go at the end, so that they don't break up the sentence.
                text += "".join(f" <{link}>" for link in self._links if link not in self._named)
                self._named.update(self._links)
            if here.quoted:
                self._last_quoted = len(self._lines)
            self._lines.append(Line(text, here.quoted, here.indented))
            self._pieces, self._links = [], {}
        if spaced and self._lines and self._lines[-1].text:
            self._lines.append(Line(""))


def _hides(style: str) -> bool:
    return bool(_HIDDEN.search(style) or (";overflow:hidden" in style and _FLAT.search(style)))


def _tidy_style(style: str) -> str:
    return ";" + "".join(style.lower().split())
