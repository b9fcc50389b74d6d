"""Cancelling a run, or halting a network: waits end with `Cancelled`, running code finishes."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from robotlab.errors import Cancelled

T = TypeVar("T")


class Cancellation:
    """Covers one network run and the networks nested in it."""

    def __init__(self, outer: "Cancellation | None" = None) -> None:
        self._chain: tuple[Cancellation, ...] = (self, *outer._chain) if outer else (self,)
        self._requested = False
        self._waits: set[asyncio.Future[Any]] = set()

    @property
    def requested(self) -> bool:
        return self._requested or (len(self._chain) > 1 and self._chain[1].requested)

    def request(self) -> None:
        self._requested = True
        for wait in self._waits:
            wait.cancel()


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


@contextmanager
def cancellable(given: Cancellation | None = None) -> Iterator[Cancellation]:
    cancellation = given or Cancellation(_current.get())
    token = _current.set(cancellation)
    try:
        yield cancellation
    finally:
        _current.reset(token)


def is_cancelled() -> bool:
    cancellation = _current.get()
    return cancellation is not None and cancellation.requested


async def unless_cancelled(wait: Awaitable[T]) -> T:
    """Await something that may take days. Raises `Cancelled` if the run is cancelled first."""
    cancellation = _current.get()
    if cancellation is None:
        return await wait
    future = asyncio.ensure_future(wait)
    for link in cancellation._chain:
        link._waits.add(future)
    if cancellation.requested:
        future.cancel()
    try:
        return await future
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if cancellation.requested and task and not task.cancelling():
            raise Cancelled("the run was cancelled") from None
        raise
    finally:
        for link in cancellation._chain:
            link._waits.discard(future)
