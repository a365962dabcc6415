"""The background job for one click on Run or Explain."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from sqlkit.api import Workspace
from sqlkit.errors import CancelledError, Error, InputError, RunError
from sqlkit.interpreter import Script, StatementResult
from sqlkit.runs.records import now
from sqlkit.ui.jobs import Job
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory

# A browser lets a background tab send a request only once a minute.
_ABANDONED_SECONDS = 300


class ScriptJob(Job[None]):
    """Runs a script in the background, collects each statement's result, and records it in the history.

    It starts at once. `editor_panel` creates it, and `results` shows it.
    """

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
        """`query` is the name of the saved query, if it is one. A saved query uses the names of tables/."""
        self.connection, self.cap, self.explain = workspace.connection, cap, explain
        self.writes = write and not explain
        self.entry = HistoryEntry(script.text, now(), values, query)
        self.results: list[StatementResult] = []
        self.downloads: dict[int, Job[pa.Table]] = {}
        """The latest job of `fetch_all`, under the index of its statement."""
        self._script = script
        self._session = workspace.script_session(write=write, allow_shrink=allow_shrink, mapped=bool(query))
        self._history = ScriptHistory(workspace.project())
        self._history.save(self.entry)
        super().__init__(self._run_script, self._session.cancel)
        # A script that only reads is cancelled when its tab has gone. One that writes continues, like a run.
        self.start(None if self.writes else _ABANDONED_SECONDS)

    @property
    def error_position(self) -> tuple[int, int | None] | None:
        """The line and the column of the error in the script."""
        error = self.error
        if isinstance(error, Error) and not isinstance(error, CancelledError) and error.line:
            return error.line, error.column
        return None

    def fetch_all(self, index: int, limit: int) -> Job[pa.Table]:
        """Start to fetch all rows of the statement at `index`, for a download."""

        def fetch() -> pa.Table:
            with _errors_for_users():
                rows = self.results[index].fetch_all(limit + 1)
            if rows.num_rows > limit:
                raise InputError(f"A download takes {limit:,} rows. For more, use `sqlkit sql --format csv`.")
            return rows

        self._session.clear_cancel()
        self.downloads = {index: Job(fetch, self._session.cancel).start(_ABANDONED_SECONDS)}
        return self.downloads[index]

    def _run_script(self) -> None:
        entry = self.entry
        try:
            with _errors_for_users():
                for result in self._session.run(
                    self._script, entry.values, cap=self.cap, explain=self.explain
                ):
                    self.results.append(result)
                    if result.run:
                        entry.runs.append(result.run)
                        self._history.save(entry)
            entry.state = "done"
        except Error as error:
            entry.state = "cancelled" if isinstance(error, CancelledError) else "failed"
            entry.message = str(error)
            if isinstance(error, RunError):
                entry.runs.append(error.run.id)
            raise
        finally:
            entry.seconds = self.seconds
            self._history.save(entry)


@contextmanager
def _errors_for_users() -> Iterator[None]:
    """Turn any exception into an `Error` whose message a page can show."""
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise Error(str(error)) from error
    except Exception as error:
        logging.getLogger("sqlkit").exception("Unexpected error in a script")
        raise Error("A bug in sqlkit stopped this script. The server's log has the details.") from error
