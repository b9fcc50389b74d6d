"""Before a shift, its person is paged to prove that they can be. The team hears if not.

Which check-ins are due is worked out from the rota at each look, so overrides, edits and restarts
need nothing of their own. "check-in/SCHEDULE/..." records those that have been asked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from robotlab import Context, Transaction, format_time
from robotlab_oncall import incidents
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.numbering import next_number
from robotlab_oncall.scheduling import rota
from robotlab_oncall.scheduling.schedules import Override
from robotlab_oncall.scheduling.team import tell_team
from robotlab_oncall.wording import span

#: For the answer, before the team is told. A ladder must fit in it.
_WAIT = timedelta(minutes=30)
#: After a shorter break nobody is asked again, nor when their shift has moved by less.
_BREAK = timedelta(hours=12)
_DAY, _STEP = timedelta(days=1), timedelta(minutes=15)
_WAKING_HOURS = range(8, 21)
_READY, _CANNOT = "Acknowledge", "I need cover"


@dataclass(frozen=True)
class _Arrival:
    person: str
    start: datetime
    end: datetime


def look(tx: Transaction, name: str) -> datetime | None:
    """Ask whoever is due, and withdraw what no longer fits. Returns when the next one is due."""
    lead, prefix = settings().schedules[name].check_in, f"check-in/{name}/"
    since, asked = tx.records.get(f"check-ins since/{name}"), tx.records.list(prefix)
    if lead is None and since:
        tx.records.delete(f"check-ins since/{name}")
    elif lead and not since:
        tx.records.put(f"check-ins since/{name}", since := tx.now.timestamp())
    later = []
    for arrival in _arrivals(tx, name):
        if known := _same_shift(asked, arrival):
            del asked[known]
        elif arrival.start.timestamp() < since:
            continue
        elif (due := _time_to_ask(tx, name, arrival)) > tx.now:
            later.append(due)
        else:
            key = _remember(tx, name, arrival.person, arrival.start)
            data = {"schedule": name, "key": key}
            title = f"Check-in of {arrival.person} for {name}"
            tx.start_or_signal("check-in", f"oncall {key}", data, title=title, pages=True)
    for key in asked:
        tx.records.delete(key)
        tx.signal(f"oncall {key}", cancel_question="the shift is over, or is no longer yours")
    return min(later, default=None)


def volunteered(tx: Transaction, name: str, override: Override) -> None:
    """Whoever has just put themselves on call has no need to be asked."""
    lead = settings().schedules[name].check_in
    if lead and override.start <= tx.now + timedelta(seconds=lead):
        _remember(tx, name, override.person, override.start)


@bot.job("check-in", idempotent=True)
async def check_in(ctx: Context) -> None:
    """A second question takes a late answer, and rings no phone."""
    about = {"name": ctx.params["schedule"], "key": ctx.params["key"]}
    for is_late in (False, True):
        if not (question := await bot.transaction(partial(_question, **about, is_late=is_late))):
            return
        outcome = await ctx.page(
            **question,
            choices={_READY: ["ack", "ready", "yes", "ok"], _CANNOT: ["no", "cover"]},
            priority="routine" if is_late else "page",
            name="late" if is_late else "first",
        )
        by = outcome.by[0] if outcome.by else None
        ending = {"status": outcome.status, "by": by, "choice": outcome.value, "is_late": is_late}
        if not await bot.transaction(partial(_report, **about, **ending)):
            return


def _question(tx: Transaction, name: str, key: str, is_late: bool) -> dict[str, Any] | None:
    if not (arrival := _still_coming(tx, name, key)):
        return None
    shift = f"on call for {name} from {format_time(arrival.start, _zone(name))}"
    if is_late:
        text = f"You missed your check-in, and the team has been told. Are you ready to be {shift}?"
    else:
        text = f"Check-in: you are {shift}. Acknowledge, to show that a page would reach you."
    # Once the shift has begun, it would stand between them and their real pages.
    wait = max(arrival.start - tx.now, _wait(name)) if is_late else _wait(name)
    return {
        "text": text,
        "detail": incidents.handover(tx, name),
        "steps": [(arrival.person, wait.total_seconds())],
    }


def _report(
    tx: Transaction, name: str, key: str, status: str, by: str | None, choice: str, is_late: bool
) -> bool:
    """Tell the team what it needs to know. Returns whether to wait for a late answer."""
    if not (arrival := _still_coming(tx, name, key)):
        return False
    person, shift = arrival.person, f"{name} from {format_time(arrival.start, _zone(name))}"
    if (by, choice) == (person, _READY):
        tx.audit("checked in", f"For {shift}.", by=person)
        if is_late:
            tell_team(tx, name, f"{person} has now checked in for {shift}.")
        return False
    if by == person:
        problem = "needs cover"
        tx.tell(
            person, "The team has been told. To ask each of them: /oncall cover next", urgent=True
        )
    elif is_late or status == "cancelled":
        return False
    elif by:
        problem = f"did not answer their check-in, though {by} did"
    elif status == "expired":
        problem = f"did not answer their check-in within {span(_wait(name).total_seconds())}"
    else:
        problem = "could not be reached for their check-in"
    text = f"{person} is on call for {shift}, and {problem}."
    tx.audit("check-in missed", text)
    remedy = f"To take the shift: /oncall override {name} me {_as_typed(tx, name, arrival)}"
    tell_team(tx, name, f"{text}\n{remedy}", urgent=True)
    return by != person and status != "undeliverable"


def _arrivals(tx: Transaction, name: str) -> Iterator[_Arrival]:
    """Each coming or running time on call that follows a break, as far as asking looks ahead."""
    if name not in settings().schedules or not settings().schedules[name].check_in:
        return
    first, last = tx.now - _DAY, tx.now + _lead(name) + _DAY
    found: dict[str, list[_Arrival]] = {}
    for shift in rota.shifts(tx, name, first - _BREAK, last):
        for person in shift.duty.people:
            theirs = found.setdefault(person, [])
            goes_on = theirs and shift.start - theirs[-1].end < _BREAK
            theirs.append(
                _Arrival(person, theirs.pop().start if goes_on else shift.start, shift.end)
            )
    for theirs in found.values():
        yield from (one for one in theirs if one.start >= first and one.end > tx.now)


def _time_to_ask(tx: Transaction, name: str, arrival: _Arrival) -> datetime:
    """In time, and by day if it can be. For a shift at dawn, that is the evening before."""
    person, wait = arrival.person, _wait(name)
    zone = tx.timezone(person, default=_zone(name))

    def suits(at: datetime) -> bool:
        ends = (at, at + wait - timedelta(seconds=1))
        is_day = all(one.astimezone(zone).hour in _WAKING_HOURS for one in ends)
        return is_day and not any(tx.is_quiet(person, one) for one in ends)

    wanted, last = arrival.start - _lead(name), arrival.start - wait
    earlier = (wanted - n * _STEP for n in range(_DAY // _STEP))
    planned = next(filter(suits, earlier), wanted)
    if tx.now <= planned + _STEP:
        return planned
    # We are late: for a new override, an edit or our own downtime. If the shift starts before
    # they would be up, they are woken as late as can be.
    later = (tx.now + n * _STEP for n in range((last - tx.now) // _STEP + 1))
    return next(filter(suits, later), last)


def _still_coming(tx: Transaction, name: str, key: str) -> _Arrival | None:
    asked = {key: stored} if (stored := tx.records.get(key)) else {}
    return next((one for one in _arrivals(tx, name) if _same_shift(asked, one)), None)


def _same_shift(asked: dict[str, Any], arrival: _Arrival) -> str | None:
    """The key of the check-in that was for this shift, even if it has moved a little since."""
    for key, stored in asked.items():
        moved = abs(datetime.fromisoformat(stored["start"]) - arrival.start)
        if stored["person"] == arrival.person and moved < _BREAK:
            return key
    return None


def _remember(tx: Transaction, name: str, person: str, start: datetime) -> str:
    """A key is never used twice, since the run of a withdrawn check-in may not have ended yet."""
    number = next_number(tx, "check-ins")
    key = f"check-in/{name}/{number:09}"
    tx.records.put(key, {"person": person, "start": start.isoformat()})
    return key


def _as_typed(tx: Transaction, name: str, arrival: _Arrival) -> str:
    """The arrival's first shift, in words that mean the same to every reader."""
    start = max(arrival.start, tx.now)
    change = rota.next_change(tx, name, start)
    until = f"until {(change.start if change else arrival.end).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return until if start == tx.now else f"from {start.astimezone(UTC):%Y-%m-%d %H:%M} UTC {until}"


def _zone(name: str) -> ZoneInfo:
    return settings().zone_of(name)


def _lead(name: str) -> timedelta:
    return timedelta(seconds=settings().schedules[name].check_in or 0)


def _wait(name: str) -> timedelta:
    return min(_WAIT, _lead(name) / 2)
