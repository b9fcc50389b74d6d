"""A memory for Slack's answers, bounded in size and in time."""

from collections import OrderedDict
from typing import Generic, TypeVar

from robotlab.connector import Clock

Value = TypeVar("Value")


class Cache(Generic[Value]):
    def __init__(self, clock: Clock, *, seconds: float, size: int) -> None:
        self._clock = clock
        self._seconds = seconds
        self._size = size
        self._entries: OrderedDict[str, tuple[float, Value]] = OrderedDict()

    def get(self, key: str) -> Value | None:
        expiry, value = self._entries.get(key, (0.0, None))
        return value if self._clock.now() < expiry else None

    def put(self, key: str, value: Value) -> None:
        self.forget(key)
        self._entries[key] = (self._clock.now() + self._seconds, value)
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)

    def forget(self, key: str) -> None:
        self._entries.pop(key, None)
