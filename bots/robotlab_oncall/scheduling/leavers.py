"""Tells a schedule's people, once, of the shifts that someone leaves behind."""

from robotlab import Transaction
from robotlab_oncall.definition import exists, settings
from robotlab_oncall.scheduling import rota, running
from robotlab_oncall.wording import names, period

_GAPS_SHOWN = 3


def announce(tx: Transaction, name: str) -> None:
    schedule = settings().schedules[name]
    coming = [one for one in schedule.overrides if one.end > tx.now]
    coming += rota.stored_overrides(tx.records, name, tx.now, of_leavers=True).values()
    members = running.members(tx.records, name)
    people = list(dict.fromkeys([*members, *(one.person for one in coming if one.person)]))
    gone = [person for person in people if not exists(person)]
    told = tx.records.get(f"left/{name}", [])
    if gone != told:
        tx.records.put(f"left/{name}", gone)
    if not (new := [person for person in gone if person not in told]):
        return
    why = "has left, or is not known" if len(new) == 1 else "have left, or are not known"
    text = f"{names(new)} {why}. {_consequence(tx, name)}"
    if schedule.room:
        tx.post(schedule.room, text)
    if staying := [person for person in people if person not in gone] or settings().responders:
        tx.tell(staying, text, urgent=True)


def _consequence(tx: Transaction, name: str) -> str:
    year = rota.shifts(tx, name, tx.now, tx.now + rota.YEAR)
    gaps = [shift for shift in year if shift.duty.is_vacant]
    if not gaps:
        return f"Others have their shifts in {name}. {rota.describe(tx, name, tx.now)}"
    zone = settings().zone_of(name)
    shown = [f"from {period(gap.start, gap.end, zone)}" for gap in gaps[:_GAPS_SHOWN]]
    more = f", and at {len(gaps) - _GAPS_SHOWN} more times within a year" * (len(gaps) > len(shown))
    return (
        f"Nobody is on call for {name} {'; '.join(shown)}{more}. No other shift moves. "
        f"Cover a gap with /oncall override {name} NAME from START to END, or change the rotation."
    )
