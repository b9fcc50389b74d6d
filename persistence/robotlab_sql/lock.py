"""The lock that lets one process at a time run a database's tasks."""

import fcntl
import os
from pathlib import Path


class Lock:
    """Held by one process at a time. The system releases it however that process ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self) -> bool:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self._descriptor = descriptor
        _held.add(self)
        os.write(descriptor, f"{os.getpid():<10}\n".encode())
        return True

    def release(self) -> None:
        # The file stays: were it deleted, two processes could each lock a file of that name.
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            self.forget()

    def forget(self) -> None:
        _held.discard(self)
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def holder(self) -> str:
        pid = self._path.read_text(errors="replace").strip()
        return f"process {pid}" if pid.isdigit() else "another process"


_held: set[Lock] = set()


def _forget_locks() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent's death."""
    for lock in list(_held):
        lock.forget()


os.register_at_fork(after_in_child=_forget_locks)
