"""Background jobs, and the cache that keeps their results. Nothing here imports Streamlit."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, Self, TypeVar

# A page that waits for a query checks it twice a second. After this long with no check, the page has gone.
_ABANDONED_QUERY_SECONDS = 10


class Cancellable(Protocol):
    """An engine, or a group of engines that are cancelled together."""

    def session(self) -> AbstractContextManager[None]: ...

    def cancel(self) -> None: ...


T = TypeVar("T")
E = TypeVar("E", bound=Cancellable)


class Job(Generic[T]):
    """A piece of work that any thread can wait for, time or cancel.

    Streamlit stops a page's script at each click or reload, so slow work runs in a thread of its own.
    `QueryCache` makes a job for each query, and the Workbench makes one for each script.
    """

    def __init__(self, work: Callable[[], T], stop: Callable[[], None] = lambda: None) -> None:
        """`stop` is called from another thread to interrupt `work`."""
        self.error: BaseException | None = None
        self.cancelled = self.result_was_read = False
        self._work, self._stop = work, stop
        self._ended, self._ended_at = threading.Event(), 0.0
        self._started_at = self._checked_at = time.monotonic()

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    @property
    def seconds(self) -> float:
        """How long the job has run so far, or in all."""
        return (self._ended_at or time.monotonic()) - self._started_at

    @property
    def seconds_since_end(self) -> float:
        return time.monotonic() - self._ended_at

    def start(self, abandoned_after: float | None) -> Self:
        """Run the job in a new thread. Cancel it if nobody calls `wait` for `abandoned_after` seconds."""
        threading.Thread(target=self.run, daemon=True).start()
        if abandoned_after is not None:
            threading.Thread(target=self._cancel_if_abandoned, args=(abandoned_after,), daemon=True).start()
        return self

    def run(self) -> None:
        """Run the job in this thread. An exception is kept for `result` to raise."""
        try:
            self._value = self._work()
        except BaseException as error:
            self.error = error
        self._ended_at = time.monotonic()
        self._ended.set()

    def wait(self, seconds: float | None = 0) -> bool:
        """Wait up to `seconds`, and return whether the job has ended."""
        self._checked_at = time.monotonic()
        return self._ended.wait(seconds)

    def result(self) -> T:
        """Wait for the end, and return the work's value or raise its exception."""
        self.wait(None)
        self.result_was_read = True
        if self.error:
            raise self.error
        return self._value

    def cancel(self) -> None:
        self.cancelled = True
        if not self.ended:
            self._stop()

    def _cancel_if_abandoned(self, seconds: float) -> None:
        while not self._ended.wait(1):
            if time.monotonic() - self._checked_at > seconds:
                self.cancel()


class QueryCache:
    """Jobs by key, so that tabs which need the same result share one query. It is thread-safe.

    All users share it, so a key must cover everything that the result depends on, masking included.
    A result is kept for `keep_seconds`. A failure is reported once, and the next request tries again.
    """

    def __init__(self, max_entries: int) -> None:
        self._max_entries = max_entries
        self._entries: OrderedDict[Hashable, tuple[Job[Any], float]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Job[Any] | None:
        """Return the job for `key`, if it is still running or its result is still valid."""
        with self._lock:
            if key not in self._entries or not _is_valid(*self._entries[key]):
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def start(
        self, key: Hashable, connect: Callable[[], E], work: Callable[[E], T], keep_seconds: float
    ) -> Job[T]:
        """Return the job for `key`. If there is none, start `work` in the background on a new engine."""
        with self._lock:
            if job := self.get(key):
                return job
            engine = connect()

            def work_in_session() -> T:
                with engine.session():
                    return work(engine)

            job = Job(work_in_session, engine.cancel).start(_ABANDONED_QUERY_SECONDS)
            return self._add(key, job, keep_seconds)

    def run(self, key: Hashable, work: Callable[[], T], keep_seconds: float) -> T:
        """Return the result for `key`. If there is no job for it, run `work` in this thread."""
        new_job = Job(work)
        with self._lock:
            job: Job[T] = self.get(key) or self._add(key, new_job, keep_seconds)
        if job is new_job:
            job.run()
        return job.result()

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def _add(self, key: Hashable, job: Job[T], keep_seconds: float) -> Job[T]:
        for expired in [old for old, entry in self._entries.items() if not _is_valid(*entry)]:
            del self._entries[expired]
        self._entries[key] = job, keep_seconds
        if len(self._entries) > self._max_entries:
            self._entries.popitem(last=False)
        return job


def _is_valid(job: Job[Any], keep_seconds: float) -> bool:
    if not job.ended:
        return not job.cancelled
    if job.error:
        return not (job.result_was_read or job.cancelled)
    return job.seconds_since_end < keep_seconds
