"""On call: the coming weeks, and where cover, overrides and maintenance are arranged."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from robotlab import (
    Action,
    Badge,
    Cell,
    CommandForm,
    Figures,
    Heading,
    Link,
    Parts,
    Span,
    Table,
    Text,
    Timeline,
    Tone,
    Transaction,
    UsageError,
    Visit,
)
from robotlab.connector import FormField
from robotlab_oncall import rights
from robotlab_oncall.alerting import maintenance
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.scheduling import cover, rota, running
from robotlab_oncall.scheduling.schedules import Override, Schedule, Shift
from robotlab_oncall.wording import names, span

_WEEKS = 4
_OWN_AHEAD, _MOST_OWN = timedelta(weeks=8), 3
#: An item that no schedule can be named.
_MINE = "@me"
_KEY: Cell = [
    *(Badge("you", "busy"), " ", Badge("override or cover", "warning")),
    *(" ", Badge("gap", "bad")),
]


@bot.page("on-call", title="On call")
def on_call_page(tx: Transaction, visit: Visit) -> Parts:
    user, zone, schedules = visit.user, tx.timezone(visit.user), list(settings().schedules)
    if visit.item not in (None, _MINE, *schedules):
        raise UsageError("There is no such schedule.")
    own = sorted(
        (start, end, name)
        for name in schedules
        for start, end in cover.shifts_of(tx, user, name, tx.now, tx.now + _OWN_AHEAD)
    )
    mine = {name for *_, name in own}
    shown = [n for n in schedules if visit.item in (None, n) or (visit.item == _MINE and n in mine)]
    views = {"All": None, "Mine": _MINE} | {name: name for name in schedules}
    tabs = [Link(text, page="on-call", item=item) for text, item in views.items()]
    heading = Heading(
        "On call",
        [_own_line(tx, own)] if schedules else [],
        actions=[*_override_form(tx, user, zone), *_maintenance_form(tx, user, zone)],
        tabs=tabs if len(schedules) > 1 else (),
    )
    if not schedules:
        advice = Text("", "There is no schedule. Add one under [oncall.schedules].")
        return [heading, advice, _maintenance(tx, user), _ladder(tx, user)]
    arranged = [_requests(tx, user, shown), _overrides(tx, user, shown), _maintenance(tx, user)]
    picture: Parts = [Figures([_now(tx, name) for name in shown]), _weeks(tx, visit, zone, shown)]
    return [
        heading,
        *(picture if shown else ()),
        [_own_shifts(tx, own, zone), _ladder(tx, user)],
        *(table for table in arranged if table.rows),
    ]


def _own_line(tx: Transaction, own: list[tuple[datetime, datetime, str]]) -> Cell:
    if not own:
        return "You have no shift in the next eight weeks."
    if now := [name for start, _, name in own if start <= tx.now]:
        return f"You are on call for {names(now)}."
    return [f"Your next shift is in {own[0][2]}, from ", own[0][0], "."]


def _now(tx: Transaction, name: str) -> tuple[Cell, Cell, Cell]:
    duty, change = rota.duty(tx.records, name, tx.now), rota.next_change(tx, name, tx.now)
    who: Cell = names(duty.people)
    if not duty.people:
        gap = _gap(running.schedule(tx.records, name), Shift(tx.now, tx.now, duty))
        who = Badge("nobody" if gap.text == "gap" else gap.text, gap.tone)
    then: Cell = None
    if change:
        then = ["until ", change.start, f", then {names(change.duty.people)}"]
    return f"{name}, now", who, then


def _weeks(tx: Transaction, visit: Visit, zone: ZoneInfo, shown: list[str]) -> Timeline:
    first = today = tx.now.astimezone(zone).date()
    with suppress(ValueError):
        first = min(max(date.fromisoformat(visit.after or ""), today), today + rota.YEAR)
    later = first + timedelta(weeks=_WEEKS)
    start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, later))
    lanes = {}
    for name in shown:
        schedule = running.schedule(tx.records, name)
        # Past the last day, so that the last shift has its real end.
        shifts = rota.shifts(tx, name, max(start, tx.now), end + timedelta(weeks=_WEEKS))
        lanes[name] = [_span(schedule, one, visit.user) for one in shifts if one.start < end]
    more = later.isoformat() if later <= today + rota.YEAR else None
    title = "The coming weeks" if first == today else f"From {first.day} {first:%B %Y}"
    return Timeline(title, lanes, start=first, weeks=_WEEKS, caption=_KEY, more=more)


def _span(schedule: Schedule, shift: Shift, user: str) -> Span:
    people, why = shift.duty.people, shift.duty.why
    if not people:
        return _gap(schedule, shift)
    note = next((word for word in ("override", "cover") if word in why), "")
    text = names(["you" if person == user else person for person in people])
    usual: Tone = "warning" if note else "plain"
    return Span(shift.start, shift.end, text, "busy" if user in people else usual, note)


def _gap(schedule: Schedule, shift: Shift) -> Span:
    if schedule.ical and not (schedule.calendar and schedule.calendar.covers(shift.start)):
        return Span(shift.start, shift.end, "not known", "warning", "its calendar is not read")
    is_meant = schedule.allow_gaps and not shift.duty.is_vacant
    return Span(shift.start, shift.end, "gap", "plain" if is_meant else "bad", "nobody")


def _own_shifts(
    tx: Transaction, own: list[tuple[datetime, datetime, str]], zone: ZoneInfo
) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for start, end, name in own[:_MOST_OWN]:
        has_begun, has_end = start <= tx.now, end < tx.now + _OWN_AHEAD
        period = "" if has_begun else f"from {start.astimezone(zone):%d %b %Y %H:%M} "
        period += f"until {end.astimezone(zone):%d %b %Y %H:%M}" * has_end
        fields = [
            _period(zone, period, "Change it for a part of the shift, or for later ones."),
            FormField(name="note", label="Note", required=False),
        ]
        form = CommandForm(
            Action("Ask for cover", "oncall cover", schedule=name, zone=zone.key), fields
        )
        times: Cell = ["now" if has_begun else start, [" to ", end] if has_end else " onwards"]
        rows.append(([f"{name}\n", times], form))
    more = f"and {len(own) - _MOST_OWN} more in eight weeks" if len(own) > _MOST_OWN else None
    return Table("Your shifts", ("", ""), rows, caption=more, empty="None in the next eight weeks.")


def _ladder(tx: Transaction, user: str) -> Table:
    rows: list[tuple[Cell, Cell]] = [
        (
            f"after {span(rung.after)}" if rung.after else "at once",
            [rung.by, " ", Badge("cannot reach you", "bad") if rung.problem else None],
        )
        for rung in tx.ladder(user)
    ]
    link = Link("Test it" if rows else "About ladders", url="/console/people#ladder")
    empty = "Pages reach you only as messages, which may not wake you."
    return Table("Your ladder", (), rows, caption=link, empty=empty)


def _requests(tx: Transaction, user: str, shown: list[str]) -> Table:
    rows = []
    for one in (one for one in cover.requests(tx) if one.schedule in shown):
        button = None
        if user == one.requester:
            button = Action("Withdraw", "oncall cover", period=f"withdraw {one.number}")
        elif user in (*one.waiting, *one.declined) or rights.may_change(tx, user, one.schedule):
            button = Action("Take it", "oncall cover", period=f"take {one.number}")
        times: Cell = [["\n" * bool(n), a, " to ", b] for n, (a, b) in enumerate(one.shifts)]
        rows.append((one.requester, one.schedule, times, one.note, names(one.waiting), button))
    return Table("Cover wanted", ("For", "Schedule", "When", "Note", "Asked", ""), rows)


def _overrides(tx: Transaction, user: str, shown: list[str]) -> Table:
    found: list[tuple[str, Override, Cell]] = []
    for name in shown:
        may_change = rights.may_change(tx, user, name)
        for one in settings().schedules[name].overrides:
            found += [(name, one, "from the configuration")] * (one.end > tx.now)
        for number, one in rota.stored_overrides(tx.records, name, tx.now).items():
            may_remove = may_change or user in (one.person, one.in_place_of)
            remove = Action("Remove", "oncall remove", override=str(number))
            found.append((name, one, remove if may_remove else None))
    rows: list[tuple[Cell, ...]] = [
        (one.person, name, one.in_place_of, [one.start, " to ", one.end], last)
        for name, one, last in sorted(found, key=lambda row: row[1].start)
    ]
    return Table("Overrides", ("Who", "Schedule", "In place of", "When", ""), rows)


def _maintenance(tx: Transaction, user: str) -> Table:
    rows = []
    for one in maintenance.windows(tx):
        label = "End now" if one.start <= tx.now else "Call off"
        end = Action(label, "oncall maintenance", period=f"end {one.number}")
        known = set(one.services) & set(settings().services)
        may_end = all(rights.may_silence(tx, user, service) for service in known)
        when: Cell = [one.start, " to ", one.end]
        rows.append((names(one.services), when, one.reason, one.by, end if may_end else None))
    return Table("Maintenance", ("Service", "When", "Reason", "By", ""), rows)


def _override_form(tx: Transaction, user: str, zone: ZoneInfo) -> list[CommandForm]:
    schedules = [name for name in settings().schedules if rights.may_change(tx, user, name)]
    person = FormField(name="person", label="Who takes it", hint="A person's name.", value=user)
    fields = [_one_of("schedule", schedules), person, _period(zone)]
    form = CommandForm(Action("Add an override", "oncall override", zone=zone.key), fields)
    return [form] if schedules else []


def _maintenance_form(tx: Transaction, user: str, zone: ZoneInfo) -> list[CommandForm]:
    services = [name for name in settings().services if rights.may_silence(tx, user, name)]
    fields = [
        _one_of("service", services),
        _period(zone, advice="Its alerts page nobody in that time."),
        FormField(name="reason", label="Reason", required=False),
    ]
    form = CommandForm(Action("Plan maintenance", "oncall maintenance", zone=zone.key), fields)
    return [form] if services else []


def _one_of(name: str, choices: list[str]) -> FormField:
    only = choices[0] if len(choices) == 1 else ""
    return FormField(name=name, label=name.capitalize(), choices=choices, value=only)


def _period(zone: ZoneInfo, value: str = "", advice: str = "") -> FormField:
    hint = f'Such as "for 2h" or "from Friday 9:00 until 17:00", in {zone.key}. {advice}'
    return FormField(name="period", label="When", hint=hint, value=value, is_period=True)
