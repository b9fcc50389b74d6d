"""Finding @mentions in what a person typed."""

import re
from collections.abc import Iterable

# Not the "@" in a mail address or a link. A name may hold hyphens and dots, but not end in one.
_MENTION = re.compile(r"(?<![\w@/])(?<!\w[+%=-])@(\w++(?>[.-]\w++)*+)(?!@\w)")


def find_mentions(text: str, names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The names mentioned in `text`, in any letter case, and the mentions that name nobody.

    Each comes once, in order of mention. Known names are spelled as in `names`.
    """
    exact = list(names)
    by_folded = {name.casefold(): name for name in reversed(exact)}
    known: dict[str, None] = {}
    unknown: dict[str, str] = {}
    for mention in _MENTION.findall(text):
        if name := mention if mention in exact else by_folded.get(mention.casefold()):
            known[name] = None
        else:
            unknown.setdefault(mention.casefold(), mention)
    return list(known), list(unknown.values())
