"""One press of Run. It works in a thread of its own, so that a click or a reload does not touch it."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import pyarrow as pa

from sqlkit.api import Workspace
from sqlkit.errors import CancelledError, Error, InputError, RunError
from sqlkit.interpreter import Script, StatementResult
from sqlkit.runs.records import now
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory

# A browser lets a tab in the background ask only once a minute.
_ABANDONED_SECONDS = 300


class Work(ABC):
    def __init__(self, stop: Callable[[], None], writes: bool = False) -> None:
        self.error: Error | None = None
        self.writes, self.cancelling = writes, False
        self._stop, self._ended, self._ended_at = stop, threading.Event(), 0.0
        self._started = self._wanted_at = time.monotonic()
        threading.Thread(target=self._attempt, daemon=True).start()
        threading.Thread(target=self._cancel_if_abandoned, daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    @property
    def seconds(self) -> float:
        return (self._ended_at or time.monotonic()) - self._started

    def wait(self, seconds: float | None = 0) -> bool:
        """Says whether it has ended."""
        self._wanted_at = time.monotonic()
        return self._ended.wait(seconds)

    def cancel(self) -> None:
        if not self.ended:
            self.cancelling = True
            self._stop()

    @abstractmethod
    def _work(self) -> None: ...

    def _finish(self) -> None:  # noqa: B027
        """Called however the work ended."""

    def _attempt(self) -> None:
        try:
            self._work()
        except (Error, OSError) as error:
            self.error = error if isinstance(error, Error) else Error(str(error))
        except Exception:
            logging.getLogger("sqlkit").exception("A script met a fault")
            self.error = Error("A fault in sqlkit stopped this script. The server's log has the details.")
        self._ended_at = time.monotonic()
        try:
            self._finish()
        finally:
            self._ended.set()

    def _cancel_if_abandoned(self) -> None:
        """Nobody would see a read's rows. A script that writes goes on, as a run does."""
        while not self.writes and not self._ended.wait(1):
            if time.monotonic() - self._wanted_at > _ABANDONED_SECONDS:
                self.cancel()


class FetchAll(Work):
    """All rows of the statement at place `number`, for a download."""

    def __init__(self, result: StatementResult, number: int, limit: int, stop: Callable[[], None]) -> None:
        self.number, self.rows = number, pa.table({})
        self._result, self._limit = result, limit
        super().__init__(stop)

    def _work(self) -> None:
        rows = self._result.fetch_all(self._limit + 1)
        if rows.num_rows > self._limit:
            raise InputError(
                f"A download takes {self._limit:,} rows. For more, use `sqlkit sql --format csv`."
            )
        self.rows = rows


class ScriptJob(Work):
    def __init__(
        self,
        workspace: Workspace,
        script: Script,
        values: dict[str, str],
        cap: int,
        *,
        query: str = "",
        write: bool = False,
        allow_shrink: bool = False,
        explain: bool = False,
    ) -> None:
        """`query` names the saved query that it came from. Those speak of the tables as tables/ does."""
        self.connection, self.cap, self.explain = workspace.connection, cap, explain
        self.entry = HistoryEntry(script.text, now(), values, query)
        self.results: list[StatementResult] = []
        self.fetch: FetchAll | None = None
        self._script = script
        self._session = workspace.script_session(write=write, allow_shrink=allow_shrink, mapped=bool(query))
        self._history = ScriptHistory(workspace.project())
        self._history.save(self.entry)
        super().__init__(self._session.cancel, write and not explain)

    @property
    def place(self) -> tuple[int, int | None] | None:
        """The line and the column of the error."""
        line = None if isinstance(self.error, CancelledError) else getattr(self.error, "line", None)
        return (line, getattr(self.error, "column", None)) if line else None

    def fetch_all(self, number: int, limit: int) -> None:
        self._session.clear_cancel()
        self.fetch = FetchAll(self.results[number], number, limit, self._session.cancel)

    def _work(self) -> None:
        for result in self._session.run(self._script, self.entry.values, cap=self.cap, explain=self.explain):
            self.results.append(result)
            if result.run:
                self.entry.runs.append(result.run)
                self._history.save(self.entry)

    def _finish(self) -> None:
        entry, error = self.entry, self.error
        entry.runs += [error.run.id] if isinstance(error, RunError) else []
        entry.state = "cancelled" if isinstance(error, CancelledError) else "failed" if error else "done"
        entry.seconds, entry.message = self.seconds, str(error or "")
        self._history.save(entry)
