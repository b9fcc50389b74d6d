"""Words that came with an answer: how we ask about them, and remember those that are a footer."""

import re
from dataclasses import dataclass, field

from robotlab.connector import Host
from robotlab_email.reading.answer import fingerprint
from robotlab_email.reading.lines import PICTURE

#: The reply by which someone says that the words we showed are no part of their answer.
FOOTER = "footer"
FORGET = "forget my footers"

_MOST_SHOWN = 8_000
_MOST_REMEMBERED = 200
_SAYS_FOOTER = re.compile(
    r"(?:yes\W++)?(?:(?:it|that|this|these|those|they)(?:.s|.re| is| are) )?(?:just |only )?"
    r"(?:my |a |our |the )?(?:e?-?mail )?(?:footer|signature|banner|disclaimer)s?[.!]?",
    re.IGNORECASE,
)


@dataclass(kw_only=True)
class Doubt:
    """Why a mail did not count. Our next mail in its thread says so."""

    #: The id of that mail, and the name of ours that it replied to.
    mail: str
    reply_to: str | None
    #: What it says if `words` are a footer.
    answer: str
    words: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    #: The name of our mail that explained this.
    shown_in: str | None = None

    @property
    def may_be_a_footer(self) -> bool:
        """Nobody can vouch for words that are too many to show."""
        fits = 0 < sum(map(len, self.words)) <= _MOST_SHOWN
        return fits and bool(self.answer) and not self.unread

    @property
    def explanation(self) -> str:
        if not self.may_be_a_footer:
            reasons = " ".join(self.unread) or "Your answer could not be told from the other text."
            return f"{reasons} Reply with your answer alone, or tap it in the question's mail."
        shown = "\n\n".join(self.words).replace(PICTURE, "")
        lines = (f"    {line.removeprefix('> ')}".rstrip() for line in shown.split("\n"))
        return (
            "These words came with your answer:\n\n" + "\n".join(lines) + "\n\n"
            f'If all of them are only a signature, a footer or a banner, reply "{FOOTER}". Your '
            "answer then counts, and you are not asked about them again. If you meant any of "
            "them, reply with the answer that you want to give."
        )


def says_footer(row: str) -> bool:
    return bool(_SAYS_FOOTER.fullmatch(row.strip(' *_"“”')))


class Footers:
    """Kept by person, so that they hold for each address. Only a digest of the words is stored."""

    def __init__(self, host: Host, address: str) -> None:
        self._host, self._key = host, f"footers {host.person(address) or address}"

    async def known(self) -> list[str]:
        return await self._host.load(self._key) or []

    async def remember(self, paragraphs: list[str]) -> None:
        every = dict.fromkeys([*await self.known(), *map(fingerprint, paragraphs)])
        await self._host.save(self._key, list(every)[-_MOST_REMEMBERED:])

    async def forget(self) -> None:
        await self._host.save(self._key, [])
