"""Asking for cover. The first to accept takes the requester's place in the shifts shown.

"cover/N" is an open request. Each person is asked by a run of their own, so that their no ends
nothing for the others. Taking a request deletes its record, which is why only one can.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from robotlab import Cancelled, Context, Refused, Transaction, UsageError
from robotlab_oncall import rights
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.fields import find
from robotlab_oncall.numbering import next_number
from robotlab_oncall.scheduling import handovers, overrides, rota, running
from robotlab_oncall.scheduling.schedules import Override
from robotlab_oncall.wording import names, one_line, period

#: A question shows every shift that it is about.
MOST_SHIFTS = 31
_SHORTEST_WAIT, _NOTICE = timedelta(hours=2), timedelta(days=1)
_LONGEST_NOTE = 300
_YES, _NO = "Yes", "No"

Span = tuple[datetime, datetime]


@dataclass(kw_only=True)
class Request:
    number: int
    schedule: str
    requester: str
    shifts: list[Span]
    note: str
    #: Those who were asked, and may yet answer.
    waiting: list[str]
    declined: list[str] = field(default_factory=list)

    @property
    def times(self) -> list[str]:
        return [period(*shift, settings().zone_of(self.schedule)) for shift in self.shifts]

    @property
    def line(self) -> str:
        shifts = "; ".join(self.times)
        return f"Cover request {self.number}, for {self.requester} in {self.schedule}: {shifts}."


def requests(tx: Transaction) -> list[Request]:
    """The open ones, oldest first."""
    return list(map(_from_json, tx.records.list("cover/").values()))


def shifts_of(
    tx: Transaction, person: str, schedule: str, start: datetime, end: datetime
) -> list[Span]:
    """What is still to come of this person's time on call in a span."""
    found: list[Span] = []
    start = max(start, tx.now)
    for shift in rota.shifts(tx, schedule, start, end) if start < end else ():
        if person in shift.duty.people:
            begins = found.pop()[0] if found and found[-1][1] == shift.start else shift.start
            found.append((begins, shift.end))
    return found


def request(
    tx: Transaction,
    user: str | None,
    schedule: str,
    start: datetime,
    end: datetime,
    note: str = "",
    ask: Sequence[str] = (),
) -> Request:
    """By default the schedule's other people are asked."""
    user, schedule = rights.person("me", user), find("schedule", schedule, settings().schedules)
    if end > tx.now + rota.YEAR:
        raise UsageError("Ask for cover within the coming year.")
    if not (shifts := shifts_of(tx, user, schedule, start, end)):
        raise UsageError(f"You have no shift in {schedule} then. /oncall shifts lists yours.")
    if len(shifts) > MOST_SHIFTS:
        raise UsageError(f"That is {len(shifts)} shifts. Ask for up to {MOST_SHIFTS} at a time.")
    for other in requests(tx):
        overlaps = any(a < d and c < b for a, b in shifts for c, d in other.shifts)
        if overlaps and (other.requester, other.schedule) == (user, schedule):
            withdraw = f"/oncall cover withdraw {other.number}"
            raise Refused(f"You have asked already. {other.line} To ask afresh: {withdraw}")
    people = _whom_to_ask(tx, user, schedule, shifts, ask)
    number = next_number(tx, "cover")
    note = one_line(note, _LONGEST_NOTE)
    new = Request(
        number=number, schedule=schedule, requester=user, shifts=shifts, note=note, waiting=people
    )
    _save(tx, new)
    tx.audit("cover requested", new.line, by=user)
    # The requester must hear that nobody can while there is time to do something else.
    closes = shifts[0][0] - min(_NOTICE, (shifts[0][0] - tx.now) / 4)
    closes = min(max(closes, tx.now + _SHORTEST_WAIT), shifts[-1][1])
    text = f"Can you cover for {user} in {schedule}?" + (note and f" They say: {note}")
    question = {"text": text, "detail": "\n".join(new.times), "closes": closes.timestamp()}
    for person in people:
        data = question | {"number": number, "person": person}
        title = f"Cover request {number}, to {person}"
        tx.start_or_signal("cover-request", _run_key(number, person), data, title=title)
    return new


def take(tx: Transaction, person: str | None, number: int) -> str:
    """Write the overrides, and return their lines."""
    wanted, person = _load(tx, number), rights.person("me", person)
    schedule, requester = find("schedule", wanted.schedule, settings().schedules), wanted.requester
    if person == requester:
        raise Refused(f"That is your own request. To end it: /oncall cover withdraw {number}")
    if person not in (*wanted.waiting, *wanted.declined):
        rights.check_may_change(tx, person, schedule)
    # The rota may have changed since. Only what was shown, and is still theirs, changes hands.
    shifts = [one for shown in wanted.shifts for one in shifts_of(tx, requester, schedule, *shown)]
    if not shifts:
        why = f"{requester} no longer has those shifts, so no cover is needed"
        _close(tx, wanted, why, by=None)
        return f"Nothing has changed: {why}."
    taken = (Override(person=person, in_place_of=requester, start=a, end=b) for a, b in shifts)
    lines = "\n".join(overrides.write(tx, person, schedule, one)[1] for one in taken)
    _close(tx, wanted, f"{person} has taken it", by=person, more=lines)
    handovers.schedule_changed(tx, schedule)
    return lines


def withdraw(tx: Transaction, user: str | None, number: int) -> str:
    wanted = _load(tx, number)
    if user != wanted.requester and wanted.schedule in settings().schedules:
        rights.check_may_change(tx, user, wanted.schedule)
    _close(tx, wanted, f"{user or 'a program'} has withdrawn it", by=user)
    return wanted.line


@bot.job("cover-request", idempotent=True)
async def ask_one_person(ctx: Context) -> None:
    number, person = ctx.params["number"], ctx.params["person"]
    ended = partial(_question_ended, number=number, asked=person)
    try:
        outcome = await ctx.page(
            ctx.params["text"],
            detail=ctx.params["detail"],
            steps=[(person, None)],
            timeout=max(ctx.params["closes"] - ctx.now().timestamp(), 1),
            choices=[_YES, _NO],
            priority="routine",
            provisional=True,
        )
    except (Cancelled, UsageError):  # the second if they have left the configuration
        await bot.transaction(ended, name="unasked")
        raise
    answer = (outcome.question, outcome.by[0], outcome.value) if outcome.by else None
    await bot.transaction(partial(ended, answer=answer))


def _question_ended(
    tx: Transaction, number: int, asked: str, answer: tuple[str, str, str] | None = None
) -> None:
    """A stand-in, or someone to whom the question was handed, answers for themselves."""
    if answer:
        question, by, choice = answer
        try:
            instead = take(tx, by, number) if choice == _YES else ""
        except (Refused, UsageError) as error:
            instead = f"Nothing has changed. {error}"
        tx.confirm_answer(question, instead=instead)
    wanted = next((one for one in requests(tx) if one.number == number), None)
    if wanted and asked in wanted.waiting:
        if answer and answer[1:] == (asked, _NO):
            wanted.declined.append(asked)
        _stop_waiting(tx, wanted, asked)


def _whom_to_ask(
    tx: Transaction, user: str, schedule: str, shifts: list[Span], named: Sequence[str]
) -> list[str]:
    members = list(filter(exists, running.members(tx.records, schedule)))
    people = list(dict.fromkeys(rights.person(one, user) for one in named)) or members
    if set(people) - set(members):
        rights.check_may_change(tx, user, schedule)
    # Whoever shares all of those shifts would add no cover.
    duties = [shift.duty for span in shifts for shift in rota.shifts(tx, schedule, *span)]
    if free := [one for one in people if any(one not in duty.people for duty in duties)]:
        return free
    raise UsageError(
        f"There is nobody to ask, since {schedule} has {names(people)} on call then. "
        'Name someone else, with "ask NAME".'
    )


def _stop_waiting(tx: Transaction, wanted: Request, person: str) -> None:
    wanted.waiting.remove(person)
    _save(tx, wanted)
    if not wanted.waiting:
        why = f"{names(wanted.declined)} said no" if wanted.declined else "nobody answered"
        _close(tx, wanted, f"nobody has taken it ({why})", by=None, more="No shift has moved.")


def _close(tx: Transaction, wanted: Request, why: str, *, by: str | None, more: str = "") -> None:
    tx.records.delete(_key(wanted.number))
    text = f"{wanted.line} It is closed: {why}."
    tx.audit("cover request closed", text, by=by)
    if by != wanted.requester and exists(wanted.requester):
        tx.tell(wanted.requester, f"{text}\n{more}".strip(), urgent=True)
    for person in wanted.waiting:
        tx.signal(_run_key(wanted.number, person), cancel_question=why)


def _load(tx: Transaction, number: int) -> Request:
    if (stored := tx.records.get(_key(number))) is None:
        raise UsageError(f"Cover request {number} is not open. /oncall cover lists those that are.")
    return _from_json(stored)


def _from_json(stored: dict[str, Any]) -> Request:
    shifts = [(datetime.fromisoformat(a), datetime.fromisoformat(b)) for a, b in stored["shifts"]]
    return replace(Request(**stored), shifts=shifts)


def _save(tx: Transaction, wanted: Request) -> None:
    shifts = [[start.isoformat(), end.isoformat()] for start, end in wanted.shifts]
    tx.records.put(_key(wanted.number), vars(wanted) | {"shifts": shifts})


def _key(number: int) -> str:
    return f"cover/{number:09}"


def _run_key(number: int, person: str) -> str:
    return f"oncall cover {number} {person}"
