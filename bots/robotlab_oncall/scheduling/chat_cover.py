"""/oncall cover."""

import re
from datetime import datetime

from robotlab import Transaction, UsageError
from robotlab_oncall import rights
from robotlab_oncall.definition import settings
from robotlab_oncall.scheduling import cover, rota
from robotlab_oncall.wording import names, split_note

_USAGE = "Write: /oncall cover [schedule] <next | from TIME until TIME> [ask NAMES][: note]"
_ACTION = re.compile(r"(take|withdraw|cancel)\b ?#?(.*)", re.IGNORECASE)
_NEXT = re.compile(r"(my )?next( shift)?", re.IGNORECASE)


def arrange_cover(tx: Transaction, user: str | None, text: str) -> str:
    if text.lower() in ("", "list"):
        lines = [f"{one.line} Waiting for {names(one.waiting)}." for one in cover.requests(tx)]
        return "\n".join(lines) or f"Nobody is asking for cover. {_USAGE}"
    if not (match := _ACTION.fullmatch(text)):
        return "\n".join(
            f"{one.line} I have asked {names(one.waiting)}, and will tell you how it ends.\n"
            f"To withdraw it: /oncall cover withdraw {one.number}"
            for one in _request(tx, rights.person("me", user), text)
        )
    if not re.fullmatch("[0-9]{1,9}", match[2]):
        raise UsageError("Give the request's number. /oncall cover lists them.")
    if match[1].lower() == "take":
        return cover.take(tx, user, int(match[2]))
    return f"Withdrawn. {cover.withdraw(tx, user, int(match[2]))}"


def _request(tx: Transaction, user: str, text: str) -> list[cover.Request]:
    """One for each schedule in which they have a shift then."""
    text, note = split_note(text)
    text, *named = re.split(r",? ask ", text, maxsplit=1, flags=re.IGNORECASE)
    ask = [word for word in re.split("[ ,]+", "".join(named)) if word not in ("", "and", "or")]
    first, _, rest = text.partition(" ")
    chosen = [name for name in settings().schedules if name.casefold() == first.casefold()]
    period = rest if chosen else text
    spans = {name: _span(tx, user, name, period) for name in chosen or settings().schedules}
    theirs = {name: span for name, span in spans.items() if cover.shifts_of(tx, user, name, *span)}
    if not theirs:
        raise UsageError("You have no shift then. /oncall shifts lists yours.")
    if _NEXT.fullmatch(period):
        theirs = dict([min(theirs.items(), key=lambda pair: pair[1])])
    return [cover.request(tx, user, name, *span, note, ask) for name, span in theirs.items()]


def _span(tx: Transaction, user: str, schedule: str, period: str) -> tuple[datetime, datetime]:
    year = tx.now + rota.YEAR
    if _NEXT.fullmatch(period):
        shifts = cover.shifts_of(tx, user, schedule, tx.now, year)
        return next((one for one in shifts if one[0] > tx.now), (year, year))
    try:
        start, end = tx.read_period(period, settings().schedules[schedule].timezone)
    except UsageError as error:
        raise UsageError(f"{error}\n{_USAGE}") from None
    if end > year:
        raise UsageError("Ask for cover within the coming year.")
    return start, end
