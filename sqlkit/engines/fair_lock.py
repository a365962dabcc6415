"""One process's threads, in line for a turnstile that other processes want too."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from sqlkit.project.locks import PAUSE_SECONDS, wait_for


class FairLock:
    """All who are in line when the first gets through follow in that turn, so nobody waits for two."""

    def __init__(self, turnstile: FileLock) -> None:
        self._turnstile, self._moved = turnstile, threading.Condition()
        self._waiting: list[object] = []
        self._admitted: set[object] = set()

    @contextmanager
    def passing(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        """Have the turnstile, unless `while_waiting` raises first."""
        place = object()
        try:
            with self._moved:
                self._waiting.append(place)
                while not self._moved.wait_for(lambda: self._waiting[0] is place, PAUSE_SECONDS):
                    while_waiting()
            if not self._turnstile.is_locked:
                wait_for(self._turnstile, while_waiting)
            yield
            with self._moved:
                self._admitted = self._admitted or set(self._waiting)
        finally:
            with self._moved:
                self._admitted.discard(place)
                if self._waiting[0] is place and not self._admitted and self._turnstile.is_locked:
                    self._turnstile.release()
                self._waiting.remove(place)
                self._moved.notify_all()
