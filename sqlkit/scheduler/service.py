"""Keep a workspace's schedules firing, on a thread of the app or of `sqlkit scheduler`."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sqlkit.errors import Error
from sqlkit.project import Project
from sqlkit.runs.records import now
from sqlkit.scheduler.scheduler import Clock, Scheduler
from sqlkit.scheduler.store import Firing, open_store, store_path

POLL_SECONDS = 1.0
_log = logging.getLogger("sqlkit")


def scheduled_connections(root: Path, only: str | None = None) -> list[str]:
    """Return the connections that may have something to fire. The workspace need not exist yet."""
    if not store_path(root).exists():
        return []
    with open_store(project := Project(root)) as store:
        return [name for name in store.connections() if name in project.connections and only in (None, name)]


class SchedulerService(threading.Thread):
    """The thread that drives one `Scheduler` for each connection, or only for the one that is named."""

    def __init__(
        self,
        root: Path,
        connection: str | None = None,
        clock: Clock = now,
        on_change: Callable[[str, Firing], None] = lambda connection, firing: None,
    ) -> None:
        super().__init__(name="sqlkit scheduler", daemon=True)
        self._root, self._only, self._clock, self._on_change = root, connection, clock, on_change
        self._schedulers: dict[str, Scheduler] = {}
        self._last_errors: dict[str, str] = {}
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.is_set():
            with self._logging_errors("the workspace"):
                for name in scheduled_connections(self._root, self._only):
                    with self._logging_errors(name):
                        self._serve(name)
            self._stopping.wait(POLL_SECONDS)
        for name, scheduler in self._schedulers.items():
            with self._logging_errors(name):
                scheduler.stop()

    def wait(self) -> None:
        """Block until `stop` is called. Unlike `join`, this is safe to interrupt."""
        self._stopping.wait()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def _serve(self, name: str) -> None:
        if name not in self._schedulers:
            self._schedulers[name] = Scheduler(self._root, name, self._clock, partial(self._on_change, name))
        self._schedulers[name].enqueue_due()
        self._schedulers[name].advance()

    @contextmanager
    def _logging_errors(self, subject: str) -> Iterator[None]:
        """Log an error once, and go on: a half-saved file or a full disk must not end the schedules."""
        try:
            yield
        except Exception as error:
            if self._last_errors.get(subject) != str(error):
                is_bug = not isinstance(error, Error | OSError)
                _log.error("The schedules of %s cannot fire: %s", subject, error, exc_info=is_bug)
            self._last_errors[subject] = str(error)
        else:
            self._last_errors.pop(subject, None)
