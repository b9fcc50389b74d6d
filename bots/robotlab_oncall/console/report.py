"""How many incidents there were, how quickly they were dealt with, and who lost sleep."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from statistics import median
from zoneinfo import ZoneInfo

from robotlab import Cell, Chart, Figures, Heading, Link, Parts, Transaction, UsageError, Visit
from robotlab_oncall import incidents, summaries
from robotlab_oncall.definition import bot
from robotlab_oncall.summaries import Summary
from robotlab_oncall.wording import count, span

#: Hours on the clock of whoever is paged.
_NIGHT_BEGINS, _NIGHT_ENDS = 22, 7
_MOST_BARS = 12
#: An open incident has no stored summary, and making one takes several queries.
_MOST_OPEN = 300
_DAY = timedelta(days=1)
#: The record with the last key that `summarize_older_incidents` has done, or True for all.
_SUMMARIZED = "summarized"
_BATCH = 25


@bot.page("report", title="Report", live=False)
def report_page(tx: Transaction, visit: Visit) -> Parts:
    zone = tx.timezone(visit.user)
    periods = _periods(today := tx.now.astimezone(zone).date())
    _, first, last = periods.get(visit.item) or _month(visit.item or "")
    start, end = (datetime.combine(day, time(), zone) for day in (first, last + _DAY))
    still_open = incidents.still_open(tx, _MOST_OPEN + 1)
    found = summaries.since(tx, start) + [summaries.of(tx, one) for one in still_open[:_MOST_OPEN]]
    found = [one for one in found if start.timestamp() <= one.opened_at < end.timestamp()]

    facts: list[Cell] = [
        f"Incidents opened from {_day(first)} {first.year} to {_day(last)} {last.year}."
    ]
    if len(still_open) > _MOST_OPEN:
        facts.append(f"Of those that are still open, only the latest {_MOST_OPEN} are counted.")
    if first.day == 1 and (last + _DAY).day == 1 and first.month == last.month:
        beside = {"← {:%B %Y}": first - _DAY, "{:%B %Y} →": last + _DAY}
        facts += [
            Link(label.format(day), page="report", item=f"{day:%Y-%m}")
            for label, day in beside.items()
            if day <= today
        ]
    tabs = [Link(label, page="report", item=item) for item, (label, *_) in periods.items()]
    to_ack, to_resolve = _times(found, "acknowledged_at"), _times(found, "resolved_at")
    nights = _nights(tx, found)
    pages_at_night = sum(one.total() for one in nights.values())
    unresolved = sum(one.resolved_at is None for one in found)
    woken = {
        person: (len(own), f"{count(len(own), 'night')}, {count(own.total(), 'page')}")
        for person, own in nights.items()
    }
    services = {name: (n, f"{n:,}") for name, n in Counter(one.service for one in found).items()}
    hours = f"{_NIGHT_BEGINS}:00 to {_NIGHT_ENDS:02}:00 in each person's own zone"
    return [
        Heading("Report", facts, tabs=tabs),
        Figures(
            [
                ("Incidents", f"{len(found):,}", f"{unresolved:,} still open"),
                ("Time to acknowledge", *_typical(to_ack)),
                ("Time to resolve", *_typical(to_resolve)),
                ("Pages at night", f"{pages_at_night:,}", f"{len(woken)} woken"),
            ]
        ),
        _over_time(found, first, last, zone),
        [
            _ranked("Incidents by service", services, "", "There was no incident."),
            _ranked("Woken at night", woken, hours, "Nobody was paged at night."),
        ],
        [
            _ranked("Time to acknowledge", _medians(to_ack), "median", "None was acknowledged."),
            _ranked("Time to resolve", _medians(to_resolve), "median", "None was resolved."),
        ],
    ]


@bot.repeat
async def summarize_older_incidents() -> None:
    """Those that were resolved by a version which kept no summaries."""

    def next_batch(tx: Transaction) -> bool:
        if (done := tx.records.get(_SUMMARIZED, "")) is True:
            return False
        batch = tx.records.list("resolved/", after=done or None, limit=_BATCH)
        for number in batch.values():
            summaries.store(tx, incidents.load(tx, number))
        tx.records.put(_SUMMARIZED, max(batch) if len(batch) == _BATCH else True)
        return len(batch) == _BATCH

    while await bot.transaction(next_batch):
        pass


def _periods(today: date) -> dict[str | None, tuple[str, date, date]]:
    """By item: a label, the first day and the last."""
    last_month = today.replace(day=1) - _DAY
    return {
        "7d": ("7 days", today - 6 * _DAY, today),
        None: ("30 days", today - 29 * _DAY, today),
        "13w": ("13 weeks", today - 90 * _DAY, today),
        "52w": ("52 weeks", today - 363 * _DAY, today),
        "this-month": ("This month", today.replace(day=1), today),
        "last-month": ("Last month", last_month.replace(day=1), last_month),
    }


def _month(item: str) -> tuple[str, date, date]:
    """Any month, written like "2027-01"."""
    if not re.fullmatch("2[0-9]{3}-(0[1-9]|1[0-2])", item):
        raise UsageError("There is no report for that period.")
    first = date.fromisoformat(f"{item}-01")
    return item, first, (first + 31 * _DAY).replace(day=1) - _DAY


def _over_time(found: Sequence[Summary], first: date, last: date, zone: ZoneInfo) -> Chart:
    days = (last - first).days + 1
    width, unit = (1, "day") if days <= 31 else (7, "week")
    opened = (datetime.fromtimestamp(one.opened_at, zone).date() for one in found)
    counts = Counter((day - first).days // width for day in opened)
    bars = [(_day(first + n * width * _DAY), counts[n]) for n in range(days // width) if found]
    return Chart(f"Incidents by {unit}", bars, upright=True, empty="There was no incident.")


def _times(found: Iterable[Summary], until: str) -> dict[str, list[float]]:
    """By service, the seconds that it took."""
    took = defaultdict(list)
    for one in found:
        if (at := getattr(one, until)) is not None:
            took[one.service].append(at - one.opened_at)
    return took


def _typical(times: Mapping[str, list[float]]) -> tuple[str, str]:
    if not (took := [seconds for own in times.values() for seconds in own]):
        return "none", ""
    return span(median(took)), f"median of {len(took):,}; longest {span(max(took))}"


def _medians(times: Mapping[str, list[float]]) -> dict[str, tuple[float, str]]:
    return {service: (median(took), span(median(took))) for service, took in times.items()}


def _nights(tx: Transaction, found: Iterable[Summary]) -> dict[str, Counter[date]]:
    """By person, the pages of each night."""
    nights: dict[str, Counter[date]] = defaultdict(Counter)
    for person, at in (page for one in found for page in one.pages):
        local = datetime.fromtimestamp(at, tx.timezone(person))
        if not (_NIGHT_ENDS <= local.hour < _NIGHT_BEGINS or person.startswith("callout:")):
            nights[person][(local - timedelta(hours=12)).date()] += 1
    return nights


def _ranked(title: str, values: Mapping[str, tuple[float, str]], note: str, empty: str) -> Chart:
    bars = sorted(((name, *value) for name, value in values.items()), key=lambda b: (-b[1], b[0]))
    cut = f"the highest {_MOST_BARS} of {len(bars)}" if len(bars) > _MOST_BARS else ""
    caption = "; ".join(filter(None, [note, cut]))
    return Chart(title, bars[:_MOST_BARS], caption=caption, empty=empty)


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"
