"""A cluster's answers for pages: fetched apart from whoever waits, and kept until a table changes."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, TypeVar

_MOST_ANSWERS = 256
# A query that nobody has looked at for this long was left behind by its page.
_ABANDONED_SECONDS = 10


class Asked(Protocol):
    """An engine, or several that work together."""

    @property
    def cancelled(self) -> bool: ...

    def session(self) -> AbstractContextManager[None]: ...

    def cancel(self) -> None: ...


E = TypeVar("E", bound=Asked)


class Answer:
    def __init__(self, engine: Asked, work: Callable[[Any], Any], keep_seconds: float) -> None:
        self._engine, self._work, self._keep_seconds = engine, work, keep_seconds
        self._started = self._wanted_at = time.monotonic()
        self._ended_at = 0.0
        self._ended = threading.Event()
        self._value: Any = None
        self._error: Exception | None = None
        self._delivered = False
        threading.Thread(target=self._fetch, daemon=True).start()
        threading.Thread(target=self._cancel_if_abandoned, daemon=True).start()

    @property
    def seconds(self) -> float:
        return (self._ended_at or time.monotonic()) - self._started

    @property
    def usable(self) -> bool:
        """A failure is told once, and then tried again."""
        if not self._ended.is_set():
            return not self._engine.cancelled
        if self._error:
            return not (self._delivered or self._engine.cancelled)
        return time.monotonic() - self._ended_at < self._keep_seconds

    def wait(self, seconds: float) -> bool:
        self._wanted_at = time.monotonic()
        return self._ended.wait(seconds)

    def result(self) -> Any:
        self._delivered = True
        if self._error:
            raise self._error
        return self._value

    def cancel(self) -> None:
        self._engine.cancel()

    def _fetch(self) -> None:
        try:
            with self._engine.session():
                self._value = self._work(self._engine)
        except Exception as error:
            self._error = error
        self._ended_at = time.monotonic()
        self._ended.set()

    def _cancel_if_abandoned(self) -> None:
        while not self._ended.wait(1):
            if time.monotonic() - self._wanted_at > _ABANDONED_SECONDS:
                self.cancel()


class QueryCache(Generic[E]):
    """Safe to share between threads. Two pages that ask the same thing wait for one query."""

    def __init__(self, connect: Callable[[], E], most: int = _MOST_ANSWERS) -> None:
        self._connect, self._most = connect, most
        self._known: OrderedDict[Hashable, Answer] = OrderedDict()
        self._mutex = threading.Lock()

    def get(self, key: Hashable, work: Callable[[E], Any], keep_seconds: float) -> Answer:
        with self._mutex:
            if key not in self._known or not self._known[key].usable:
                self._known[key] = Answer(self._connect(), work, keep_seconds)
            self._known.move_to_end(key)
            if len(self._known) > self._most:
                self._known.popitem(last=False)
            return self._known[key]

    def forget(self) -> None:
        with self._mutex:
            self._known.clear()
