"""A clock that moves only when a test moves it."""

import asyncio
import heapq
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from robotlab.clock import Alarm, Clock
from robotlab.durations import Duration, seconds


@dataclass(order=True)
class _Alarm:
    when: float
    number: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


async def _let_tasks_run() -> None:
    for _ in range(50):
        await asyncio.sleep(0)


class FakeClock(Clock):
    """Starts at `start`; by default Monday 2027-01-04, 09:00 UTC."""

    def __init__(self, start: datetime | None = None) -> None:
        self._now = (start or datetime(2027, 1, 4, 9, tzinfo=UTC)).timestamp()
        self._alarms: list[_Alarm] = []
        self._numbers = itertools.count()

    def now(self) -> float:
        return self._now

    def call_at(self, when: float, callback: Callable[[], object]) -> Alarm:
        if when <= self._now:
            return asyncio.get_running_loop().call_soon(callback)
        alarm = _Alarm(when, next(self._numbers), callback)
        heapq.heappush(self._alarms, alarm)
        return alarm

    async def advance(
        self, duration: Duration, settle: Callable[[], Awaitable[object]] = _let_tasks_run
    ) -> None:
        """Move forward, stopping at each alarm on the way until `settle` returns."""
        end = self._now + seconds(duration)
        await settle()
        while self._alarms and self._alarms[0].when <= end:
            alarm = heapq.heappop(self._alarms)
            if alarm.callback:
                self._now = max(self._now, alarm.when)
                alarm.callback()
                await settle()
        self._now = end
