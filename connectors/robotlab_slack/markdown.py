"""Markdown as rich text. Only the marks are dropped: every word and every address is shown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from robotlab_slack.richtext import WEB_ADDRESS, Span, with_links

_DEEPEST = 20
# Without the `reference` rule, link definitions stay in the text instead of vanishing.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    .enable(["strikethrough", "table"])
    .disable("reference")
)
_STYLES = {"strong": "bold", "heading": "bold", "em": "italic", "s": "strike"}
# A box makes its own gap.
_BOXED = {"fence", "code_block", "table", "blockquote"}
_INDENT = "    "
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")


def from_markdown(source: str) -> list[Span]:
    tokens = _PARSER.parse(source)
    inline = [child for token in tokens for child in token.children or ()]
    # The parser drops whatever is nested deeper than its limit.
    if any(token.level >= _DEEPEST - 1 for token in [*tokens, *inline]):
        return list(with_links(Span(source)))
    writer = _Writer(re.split(r"\r\n|\r|\n", source))
    return list(writer.blocks(SyntaxTreeNode(tokens).children, Span(""), depth=0))


class _Writer:
    """In each method `look` is an empty span with the box and styles in force."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def blocks(self, nodes: Sequence[SyntaxTreeNode], look: Span, depth: int) -> Iterator[Span]:
        for number, node in enumerate(nodes):
            if number:
                boxed = {node.type, nodes[number - 1].type} & _BOXED
                yield replace(look, text="\n" if depth or boxed else "\n\n")
            yield from self._block(node, look, depth)

    def _block(self, node: SyntaxTreeNode, look: Span, depth: int) -> Iterator[Span]:
        match node.type:
            case "fence" | "code_block":
                # After the fence, anything but the name of a language is content.
                info = node.info.strip()
                title = "" if _LANGUAGE.fullmatch(info) else f"{info}\n"
                yield Span(title + node.content.removesuffix("\n"), box="preformatted")
            case "table":
                yield Span("\n".join(self._lines[slice(*node.map or (0, 0))]), box="preformatted")
            case "blockquote":
                yield from self.blocks(node.children, replace(look, box="quote"), depth)
            case "bullet_list" | "ordered_list":
                for number, item in enumerate(node.children):
                    mark = f"{item.info}{item.markup}" if item.info else "•"
                    newline = "\n" if number else ""
                    yield replace(look, text=f"{newline}{_INDENT * depth}{mark} ")
                    yield from self.blocks(item.children, look, depth + 1)
            case "hr":
                yield replace(look, text="———")
            case _:
                yield from self._inline(node, look)

    def _inline(self, node: SyntaxTreeNode, look: Span) -> Iterator[Span]:
        match node.type:
            case "text" | "text_special":
                yield from with_links(replace(look, text=node.content))
            case "code_inline":
                yield replace(look, text=node.content, styles=look.styles | {"code"})
            case "softbreak" | "hardbreak":
                yield replace(look, text="\n")
            case "link" | "image":
                yield from self._link(node, look)
            case _:
                if style := _STYLES.get(node.type):
                    look = replace(look, styles=look.styles | {style})
                for child in node.children:
                    yield from self._inline(child, look)

    def _link(self, node: SyntaxTreeNode, look: Span) -> Iterator[Span]:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        shown = replace(
            look, text=address, kind="link" if WEB_ADDRESS.fullmatch(address) else "text"
        )
        label = [span for child in node.children for span in self._inline(child, look)]
        if "".join(span.text for span in label) in ("", address):
            yield shown
        else:
            yield from [*label, replace(look, text=" ("), shown, replace(look, text=")")]
        if title := node.attrs.get("title"):
            yield replace(look, text=f' "{title}"')
