"""What is remembered of one phone: how often it has rung, and its reply codes.

It is kept by address and never pruned, so that no code is used twice whoever has the number.
"""

from dataclasses import asdict, dataclass, field
from typing import Self

from robotlab.connector.phones import CALL
from robotlab.services.recovery.restoring import restored_at
from robotlab.store.records import UNSENT, Delivery, Document
from robotlab.store.unit_of_work import UnitOfWork

_OWNER = "phone"
#: Each rung rings a person once in `INTERVAL` at most, and more slowly after so many in `_WINDOW`.
INTERVAL, _WINDOW = 60.0, 900.0
_MOST_CALLS, _MOST_OTHERS = 3, 5
#: More than are likely to have been given out since a backup was made.
_CODES_SKIPPED_AFTER_RESTORE = 10_000


@dataclass
class Phone:
    address: str
    next_code: int = 10
    coded_at: float | None = None
    #: By rung: when it has lately rung, when that was for a page, and the id of its latest ring.
    rang: dict[str, list[float]] = field(default_factory=dict)
    paged: dict[str, list[float]] = field(default_factory=dict)
    latest: dict[str, str] = field(default_factory=dict)
    #: Until then, a reply with no code could be meant for an earlier text.
    unsure_until: float = 0.0
    #: Replies since our last text that were not understood.
    misses: int = 0
    #: When its owner last heard that a text had failed.
    told_at: float = 0.0
    #: The latest call of which they heard that a key may have been lost.
    told_of_call: str = ""

    @classmethod
    def load(cls, uow: UnitOfWork, address: str) -> Self:
        stored = uow.tx.get(Document, _OWNER, address)
        return cls(**stored.value) if stored else cls(address)

    def save(self, uow: UnitOfWork) -> None:
        uow.tx.put(Document(owner=_OWNER, key=self.address, value=asdict(self)))

    def free_at(self, uow: UnitOfWork, rung: str, *, pages: bool) -> float:
        """When this rung may next ring. Only other pages count against one that `pages`."""
        times = (self.paged if pages else self.rang).get(rung, [])
        most = _MOST_CALLS if rung == CALL else _MOST_OTHERS
        free = times[-1] + INTERVAL if times else 0.0
        if len(times) >= most:
            # Not until the window ends, by when a new page would have passed them by.
            free = max(free, min(times[-most] + _WINDOW, times[-1] + _WINDOW / most))
        # While a service is down, rings must not pile up for when it is back.
        latest = uow.tx.get(Delivery, self.latest[rung]) if rung in self.latest else None
        if free <= uow.now and latest and latest.status in UNSENT and latest.ref is None:
            return uow.now + INTERVAL
        return free

    def count(self, rung: str, now: float, *, pages: bool) -> None:
        self.rang = self.rang | {rung: [*self.rang.get(rung, []), now][-_MOST_OTHERS:]}
        if pages:
            self.paged = self.paged | {rung: [*self.paged.get(rung, []), now][-_MOST_OTHERS:]}

    def take_codes(self, uow: UnitOfWork, count: int) -> int:
        """Returns the first of them."""
        restored = restored_at(uow.tx)
        if restored is not None and (self.coded_at is None or self.coded_at < restored):
            self.next_code += _CODES_SKIPPED_AFTER_RESTORE
        self.next_code, self.coded_at = self.next_code + count, uow.now
        return self.next_code - count


def spell(code: int) -> str:
    """With a check digit, so that a slip of the thumb does not give another incident's code."""
    return f"{code}{sum(map(int, str(code))) % 10}"


def read_code(typed: str) -> int | None:
    return int(typed[:-1]) if spell(int(typed[:-1] or 0)) == typed else None
