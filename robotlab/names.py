"""Help with a mistyped name."""

import difflib
from collections.abc import Iterable


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to put after "there is no such thing": the nearest name, or else the list."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.casefold()[:100], by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not by_folded:
        return "None is defined."
    names = sorted(by_folded.values())
    return f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
