"""Where the bars of a chart and the spans of a timeline go. Lengths are percentages."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from robotlab.bot.pages import Chart, Span, Timeline

_WEEK = timedelta(days=7)
#: So that a span of minutes, or a small value, can still be seen.
_LEAST = 0.4
_MOST_LABELS = 6


@dataclass(frozen=True)
class Bar:
    label: str
    text: str
    length: float
    #: Whether its label is drawn, where there is no room for all.
    is_tick: bool


@dataclass(frozen=True)
class Box:
    span: Span
    left: float
    width: float


@dataclass(frozen=True)
class Week:
    days: list[date]
    lanes: dict[str, list[Box]]
    now: float | None


def bars(chart: Chart) -> list[Bar]:
    most = max(bar[1] for bar in chart.bars)
    every = -(-len(chart.bars) // _MOST_LABELS)
    return [
        Bar(
            label,
            text[0] if text else f"{round(value, 2):,}",
            value and round(max(100 * value / most, _LEAST), 1),
            position % every == 0 and position + every // 2 < len(chart.bars),
        )
        for position, (label, value, *text) in enumerate(chart.bars)
    ]


def weeks(timeline: Timeline, zone: tzinfo, now: float) -> list[Week]:
    """Days are equally wide, so a span stands where the reader's own clock would put it."""
    first = datetime.combine(timeline.start, time())

    def weeks_in(at: datetime) -> float:
        return (at.astimezone(zone).replace(tzinfo=None) - first) / _WEEK

    placed = {
        name: [(span, weeks_in(span.start), weeks_in(span.end)) for span in spans]
        for name, spans in timeline.lanes.items()
    }
    today = weeks_in(datetime.fromtimestamp(now, zone))
    return [
        Week(
            [first.date() + timedelta(days=7 * week + day) for day in range(7)],
            {
                name: [
                    _box(span, start - week, end - week)
                    for span, start, end in spans
                    if start < week + 1 and end > week
                ]
                for name, spans in placed.items()
            },
            round(100 * (today - week), 1) if week <= today < week + 1 else None,
        )
        for week in range(timeline.weeks)
    ]


def _box(span: Span, start: float, end: float) -> Box:
    left, right = round(100 * max(start, 0), 1), round(100 * min(end, 1), 1)
    return Box(span, min(left, 100 - _LEAST), round(max(right - left, _LEAST), 1))
