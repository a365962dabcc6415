"""A first-come, first-served queue of one process's threads for a lock that other processes want too."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from sqlkit.project.locks import PAUSE_SECONDS, wait_for


class FairLock:
    """Shares one acquisition of a file lock among all threads that were waiting when it was acquired.

    They pass one by one, so no thread waits for the file lock twice.
    """

    def __init__(self, lock: FileLock) -> None:
        self._lock, self._changed = lock, threading.Condition()
        self._waiting: list[object] = []
        self._admitted: set[object] = set()

    @contextmanager
    def acquire(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        """Acquire the lock. `while_waiting` is polled, and may raise to give up."""
        ticket = object()
        try:
            with self._changed:
                self._waiting.append(ticket)
                while not self._changed.wait_for(lambda: self._waiting[0] is ticket, PAUSE_SECONDS):
                    while_waiting()
            if not self._lock.is_locked:
                wait_for(self._lock, while_waiting)
            yield
            with self._changed:
                self._admitted = self._admitted or set(self._waiting)
        finally:
            with self._changed:
                self._admitted.discard(ticket)
                if self._waiting[0] is ticket and not self._admitted and self._lock.is_locked:
                    self._lock.release()
                self._waiting.remove(ticket)
                self._changed.notify_all()
