"""Who a calendar has on call when, with its overlapping events settled."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

Rank = tuple[bool, int]
#: A start, an end, a rank, and the person, who is "" if the event matches nobody for certain.
Entry = tuple[int, int, Rank, str]


class Timeline:
    """The highest rank wins, and equals are on call together."""

    def __init__(self, entries: Iterable[Entry], span: tuple[int, int]) -> None:
        self._span = _moment(span[0]), _moment(span[1])
        changes = defaultdict[int, Counter[tuple[Rank, str]]](Counter)
        begun = defaultdict[int, list[Rank]](list)
        for start, end, rank, person in entries:
            changes[start][rank, person] += 1
            changes[end][rank, person] -= 1
            begun[start].append(rank)
        self.members = sorted({person for one in changes.values() for _, person in one} - {""})
        self._edges = [_moment(at) for at in sorted(changes)]
        #: From each edge on: each rank's people and when its latest event began, highest first.
        self._layers: list[list[tuple[list[str], int]]] = []
        running, since = Counter[tuple[Rank, str]](), dict[Rank, int]()
        for at in sorted(changes):
            running += changes[at]
            since |= dict.fromkeys(begun[at], at)
            by_rank = defaultdict(list)
            for rank, name in sorted(running):
                by_rank[rank].append(name)
            self._layers.append([(by_rank[rank], since[rank]) for rank in reversed(by_rank)])

    @property
    def end(self) -> datetime:
        """Of its last event."""
        return self._edges[-1] if self._edges else self._span[0]

    def covers(self, at: datetime) -> bool:
        """Whether the calendar has been worked out for that time."""
        return self._span[0] <= at < self._span[1]

    def turn_at(self, at: datetime, gone: Collection[str]) -> tuple[tuple[str, ...], int] | None:
        """The people and a number for their turn. Nobody, if the events are for nobody we have."""
        position = bisect_right(self._edges, at)
        layers = self._layers[position - 1] if position else []
        for names, turn in layers:
            if people := tuple(name for name in names if name and name not in gone):
                return people, turn
        return ((), 0) if layers else None

    def edges(self, start: datetime, end: datetime) -> list[datetime]:
        return self._edges[bisect_left(self._edges, start) : bisect_right(self._edges, end)]


def _moment(timestamp: int) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
