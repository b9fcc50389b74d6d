"""The one source of time. Tests replace it with `robotlab.testing.FakeClock`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol


class Alarm(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """Times are Unix seconds."""

    def now(self) -> float:
        return time.time()

    def call_at(self, when: float, callback: Callable[[], object]) -> Alarm:
        return asyncio.get_running_loop().call_later(max(0.0, when - self.now()), callback)

    async def sleep(self, seconds: float) -> None:
        rung = asyncio.Event()
        alarm = self.call_at(self.now() + seconds, rung.set)
        try:
            await rung.wait()
        finally:
            alarm.cancel()

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        """`asyncio.timeout`, on this clock."""
        async with asyncio.timeout(None) as limit:
            alarm = self.call_at(self.now() + seconds, lambda: limit.reschedule(0))
            try:
                yield limit
            finally:
                alarm.cancel()
