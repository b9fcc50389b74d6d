"""What a typed answer means. People type untidily, but only a whole answer decides."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from robotlab.people.questions import Ask


@dataclass(frozen=True)
class Reading:
    """An understood answer. For an approval the value is True, False or an alternative's name."""

    value: Any
    #: The reason for a rejection, or the text that goes with an alternative.
    note: str = ""


def _phrases(text: str) -> frozenset[str]:
    return frozenset(text.split(", "))


_YES = _phrases(
    "y, yes, yep, yeah, yup, sure, true, ok, okay, approve, approved, i approve, lgtm, looks good, "
    "looks good to me, confirm, confirmed, go ahead, ship it, +1, 👍, ✅, ✔, :+1:, :thumbsup:, "
    ":white_check_mark:, :heavy_check_mark:"
)
_NO = _phrases(
    "n, no, nope, nah, false, reject, rejected, i reject, deny, denied, decline, declined, veto, "
    "-1, 👎, ❌, :-1:, :thumbsdown:, :x:"
)
_ACKNOWLEDGED = _YES | _phrases("ack, acked, acknowledge, acknowledged, got it, noted, seen, read")
_POLITE = _phrases("please, pls, thanks, thank you, thx")
_CASUAL = _phrases("y, yeah, yep, yup, sure, true, ok, okay, n, no, nope, nah, false, rejected")
_HEDGES = _phrases("but, if, only, except, unless, after, once, when, until, provided, not, for")
_LONGEST_PHRASE = 4
_LONGEST_WHOLE_ANSWER = 200

# Invisible characters and skin tones, which change nothing about what was meant.
_NOISE = re.compile("[\u200b-\u200f\u2060\ufe0f\ufeff\U0001f3fb-\U0001f3ff]|:skin-tone-\\d:")
# Emphasis, quotes and closing punctuation. Not "~", which strikes out, nor "?", which doubts.
_WRAPPING = " *_`\"'“”‘’.!"
# "no idea" and "rejected requests are up" are talk, so those words need a mark before the reason.
_REJECTION = re.compile(
    r"[*_]*(?:(?:reject|deny|veto)[*_]*[\s:,.!—–][\s:,.!—–-]*"
    r"|(?:no|nope|rejected|denied)[*_]*(?:\s*[:,.!—–]\s*|\s+-+\s+|\s+(?=because\b)))(.+)",
    re.IGNORECASE | re.DOTALL,
)
_INTEGER = re.compile(r"[+-]?(?:\d{1,30}|[1-9]\d{0,2}(?:([, _'])\d{3})(?:\1\d{3}){0,8})")
# A leading point makes a fraction, which tidying would turn into a whole number.
_FRACTION = re.compile(r"\W*\.\d")
_POSITION = re.compile(r"(?:option |number |#|\()?(\d{1,3})\)?(?:[.:)]? (.+))?")


def read(ask: Ask, text: str) -> Reading | None:
    """The meaning of `text` as an answer to `ask`, or None if it is not clearly one."""
    text = text.removeprefix("\ufeff").strip()
    if ask.form == "text":
        return Reading(text) if text else None
    if ask.form == "choice":
        # A "2" in an incident's thread is a number of hosts, and not the second button.
        by_position = ask.priority != "page"
        return _choice(
            by_position, ask.choices, ask.words.get(_tidy(text[:_LONGEST_WHOLE_ANSWER]), text)
        )
    if ask.form == "integer":
        tidy = _tidy(text).replace("−", "-")
        whole = _INTEGER.fullmatch(tidy) and not _FRACTION.match(text)
        return Reading(int(re.sub(r"[, _']", "", tidy))) if whole else None
    if ask.form == "acknowledgement":
        return Reading(True) if _says_only(_ACKNOWLEDGED, text) else None
    if ask.form == "notice":
        return None
    if _says_only(_YES, text):
        return Reading(True)
    if _says_only(_NO, text):
        return Reading(False)
    return _objection(ask.choices, text) if ask.form == "approval" else None


def looks_like_an_attempt(ask: Ask, text: str) -> bool:
    """Whether unclear text in a shared thread was probably meant as the answer, and not as talk."""
    words = [word.strip("?~") for word in _words(text[:_LONGEST_WHOLE_ANSWER])]
    if not words:
        return False
    if ask.form == "integer":
        return len(words) <= 4 and any(character.isdigit() for character in "".join(words))
    if ask.form == "choice":
        start = " ".join(words) + " "
        named = any(start.startswith(_tidy(choice) + " ") for choice in [*ask.choices, *ask.words])
        return named or (
            ask.priority != "page" and len(words) == 1 and words[0].rstrip(")").isdigit()
        )
    if words[0] == "not":
        words = words[1:]
    starts = {" ".join(words[:length]) for length in range(1, _LONGEST_PHRASE + 1)}
    # "no idea" and "ok, let me look" are talk; "ok but not prod" is an attempt.
    casual = _CASUAL if len(words) > 1 and _HEDGES.isdisjoint(words[1:4]) else frozenset()
    return bool((starts - casual) & (_YES | _NO))


def _tidy(text: str) -> str:
    text = _NOISE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split()).strip(_WRAPPING)


def _words(text: str) -> list[str]:
    spaced = re.sub(r"([👍👎✅❌✔]|:[\w+-]+:)", r" \1 ", _tidy(text))
    return [word for part in re.split(r"[ ,]+", spaced) if (word := part.strip(_WRAPPING))]


def _says_only(phrases: frozenset[str], text: str) -> bool:
    """Whether the text is made of these phrases and politeness alone: "yes, lgtm, thanks"."""
    if len(text) > _LONGEST_WHOLE_ANSWER:
        return False
    words = _words(text)
    found = False
    while words:
        for length in range(min(_LONGEST_PHRASE, len(words)), 0, -1):
            phrase = " ".join(words[:length])
            if phrase in phrases or phrase in _POLITE:
                found = found or phrase in phrases
                words = words[length:]
                break
        else:
            return False
    return found


def _objection(alternatives: list[str], text: str) -> Reading | None:
    for name in alternatives:
        pattern = rf"{re.escape(name)}\s*[:,\n]\s*(.+)"
        if match := re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL):
            return Reading(name, match[1])
    match = _REJECTION.fullmatch(text)
    # "no, go ahead" says both things.
    return Reading(False, match[1]) if match and not _says_only(_YES, match[1]) else None


def _choice(by_position: bool, choices: list[str], text: str) -> Reading | None:
    if text in choices:
        return Reading(text)
    if _FRACTION.match(text):
        return None
    tidy = _tidy(text)
    named = [choice for choice in choices if tidy and _tidy(choice) == tidy]
    if named:
        return Reading(named[0]) if len(named) == 1 else None
    if by_position and (match := _POSITION.fullmatch(tidy)):
        # Among choices that are numbers, a bare "2" could be a wrong value as well as a position.
        if tidy.isdigit() and any(_tidy(choice).isdigit() for choice in choices):
            return None
        if 1 <= int(match[1]) <= len(choices):
            choice = choices[int(match[1]) - 1]
            return Reading(choice) if match[2] in (None, _tidy(choice)) else None
    for phrases in (_YES, _NO):
        alike = [choice for choice in choices if _tidy(choice) in phrases]
        if len(alike) == 1 and _says_only(phrases, text):
            return Reading(alike[0])
    return None
