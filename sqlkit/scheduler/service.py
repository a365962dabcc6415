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

LOOK_SECONDS = 1.0
_log = logging.getLogger("sqlkit")


def scheduled_connections(root: Path, only: str | None = None) -> list[str]:
    """The connections on which something may have to fire. The workspace need not exist yet."""
    if not store_path(root).exists():
        return []
    with open_store(project := Project(root)) as store:
        return [name for name in store.connections() if name in project.connections and only in (None, name)]


class SchedulerService(threading.Thread):
    """Serves every connection, unless one is named."""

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
        self._last_faults: dict[str, str] = {}
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.is_set():
            with self._surviving("the workspace"):
                for name in scheduled_connections(self._root, self._only):
                    with self._surviving(name):
                        self._serve(name)
            self._stopping.wait(LOOK_SECONDS)
        for name, scheduler in self._schedulers.items():
            with self._surviving(name):
                scheduler.stop()

    def wait(self) -> None:
        """Until `stop`. Unlike `join`, it is safe to interrupt."""
        self._stopping.wait()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def _serve(self, name: str) -> None:
        if name not in self._schedulers:
            self._schedulers[name] = Scheduler(self._root, name, self._clock, partial(self._on_change, name))
        self._schedulers[name].claim()
        self._schedulers[name].advance()

    @contextmanager
    def _surviving(self, subject: str) -> Iterator[None]:
        """A half-saved file or a full disk must not end the schedules. A lasting fault is logged once."""
        try:
            yield
        except Exception as error:
            if self._last_faults.get(subject) != str(error):
                is_ours = not isinstance(error, Error | OSError)
                _log.error("The schedules of %s cannot fire: %s", subject, error, exc_info=is_ours)
            self._last_faults[subject] = str(error)
        else:
            self._last_faults.pop(subject, None)
