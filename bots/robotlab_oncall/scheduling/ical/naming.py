"""Whom an event puts on call, and which of several events wins."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from robotlab import UsageError
from robotlab_oncall.definition import bot

_LEVEL = re.compile(r"\[L(\d{1,4})\] ?", re.IGNORECASE)
_PAGERDUTY = re.compile(r"On Call - (.+?)(?: - .*)?", re.IGNORECASE)
_OPSGENIE = re.compile(r"(.+) \(user\) is on call for schedule\b.*", re.IGNORECASE)
_ON_CALL = r"[(\[]?\bon[ -]?call\b[)\]]?"
_TYPED = re.compile(rf"(?:{_ON_CALL}[ :–—-]*)?(.+?)(?:[ :–—-]+(?:is )?{_ON_CALL})?", re.IGNORECASE)


def rank(title: str, priority: int) -> tuple[bool, int]:
    """Grafana marks an override with PRIORITY:1, and a layer with [L1], [L2] and so on."""
    level = _LEVEL.match(title)
    return priority == 1, int(level[1]) if level else 0


def candidates(title: str, guests: Sequence[str], organizer: str) -> list[str]:
    """The event means someone only if this is one person.

    The title must be a name and no more, since "ana on holiday" is not her shift.
    """
    title = title[level.end() :] if (level := _LEVEL.match(title)) else title
    found = (pattern.fullmatch(title) for pattern in (_PAGERDUTY, _OPSGENIE, _TYPED))
    named = next((_called(match[1]) for match in found if match), set())
    invited = {guest: _called(guest) for guest in guests}
    everyone = set[str]().union(*invited.values())
    if not named:
        # The one guest whom we know may be there only to be kept informed.
        return sorted(everyone) if all(invited.values()) or len(everyone) > 1 else []
    others = set[str]().union(*(invited[guest] for guest in guests if guest != organizer))
    return sorted(named & everyone or named | others)


def _called(text: str) -> set[str]:
    """A name that people can edit themselves, such as Slack's full name, does not count."""
    text = unicodedata.normalize("NFC", text).strip().removeprefix("@")
    spellings = {joint.join(text.split()) for joint in ".-_"}
    return _people({f"calendar:{text}"}) or _people(spellings)


def _people(spellings: set[str]) -> set[str]:
    found = set()
    for spelling in spellings:
        if spelling.startswith("calendar:") or ":" not in spelling:
            with suppress(UsageError):
                found.add(bot.person(spelling).name)
    return found
