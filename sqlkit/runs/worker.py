"""Execute a run on its own thread, so that it does not depend on the page or the command that started it."""

import logging
import re
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress

from filelock import FileLock

from sqlkit.engines import Engine
from sqlkit.errors import CancelledError, Error
from sqlkit.masking.columns import redacting_run
from sqlkit.project import Project
from sqlkit.project.locks import wait_for
from sqlkit.project.redaction import is_redacting, redact_message, redacting_all, without_literals
from sqlkit.runs.execution import Execution
from sqlkit.runs.journal import open_journal
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, RunState
from sqlkit.runs.recovery import OUTCOME_UNKNOWN, recover, reload_from_ledger, skip_remaining, target_locks
from sqlkit.runs.retention import drop_expired
from sqlkit.sql.rewriting.render import abridge

RunWork = Callable[[Execution], None]
_CANCEL_POLL_SECONDS = 0.2
_UPLOADS_ROWS = re.compile(r"base64\(", re.IGNORECASE)
_log = logging.getLogger("sqlkit")


class Worker(threading.Thread):
    """The thread of one run. `Launcher` starts it, with the run's liveness lock already held.

    It waits for the table's lock, calls `work` with an `Execution`, and records how the run ended.
    """

    def __init__(
        self, project: Project, ledger: Ledger, engine: Engine, run: Run, alive: FileLock, work: RunWork
    ) -> None:
        # Not a daemon: Python waits for a write to end before it exits.
        super().__init__(name=f"sqlkit run {run.id}", daemon=False)
        self.root, self.run_id = project.root, run.id
        self._project, self._ledger, self._alive, self._work = project, ledger, alive, work
        self._engine, self._journal = engine, open_journal(ledger, run, project.settings)
        self._ended = threading.Event()

    def run(self) -> None:
        try:
            engine = self._engine
            engine.on_statement = self._record_statement
            threading.Thread(target=self._poll_for_cancel, args=(engine,), daemon=True).start()
            # One session serves the whole run, unless it would lock others out. Then each step has its own.
            with nullcontext() if engine.capabilities.exclusive_sessions else engine.session():
                project, run = self._project, self._journal.run
                with redacting_all(project) if run.is_parent else redacting_run(project, run.target):
                    self._execute(engine)
                with suppress(Error), engine.shielded():
                    drop_expired(self._project, self._ledger, engine)
        except (Error, OSError) as error:
            # Even the ledger failed. The next process finds the lock free, and recovers this run.
            _log.error("Run %s stopped: %s", self.run_id, error)
        finally:
            self._ended.set()
            self._alive.release()

    def cancel(self) -> None:
        self._ledger.request_cancel(self.run_id)

    def _record_statement(self, sql: str, seconds: float) -> None:
        # A script's values and a repair's keys are literals, and so are the rows that are sent to a cluster.
        holds_rows = self._journal.run.action in ("write", "repair") or _UPLOADS_ROWS.search(sql)
        if holds_rows and is_redacting():
            sql = without_literals(abridge(sql), self._engine.dialect)
        self._journal.record_statement(sql, seconds)

    def _execute(self, engine: Engine) -> None:
        journal, run = self._journal, self._journal.run
        table_locks = target_locks(self._project, run).values()
        state: RunState = "preview" if run.options.dry_run else "done"
        cause = ""
        try:
            for lock in table_locks:
                wait_for(lock, engine.stop_if_cancelled)
            recover(self._project, self._ledger, for_run=run)
            run.state = "running"
            journal.save()
            self._work(Execution(self._project, engine, journal))
        except CancelledError as error:
            state, cause = "cancelled", str(error)
        except (Error, OSError) as error:
            journal.log_failure(error)
            state, cause = "failed", str(error)
        except Exception as error:
            summary = f"{type(error).__name__}: {redact_message(str(error))}"
            frames = "".join(traceback.format_tb(error.__traceback__))
            _log.error("Run %s hit a bug in sqlkit\n%s%s", run.id, frames, summary)
            state, cause = "failed", f"A bug in sqlkit stopped the run ({summary})."
            # As the cause of one of our errors, the exception is masked where it could quote a value.
            reported = Error(cause)
            reported.__cause__ = error
            journal.log_failure(reported)
        try:
            if state == "failed":
                reload_from_ledger(journal)
                skip_remaining(self._project, journal)
            if any(step.state == "publishing" for step in journal.steps):
                state, cause = "unknown", f"{cause} {OUTCOME_UNKNOWN}"
            journal.finish(state, cause)
        finally:
            for lock in table_locks:
                lock.release(force=True)

    def _poll_for_cancel(self, engine: Engine) -> None:
        with suppress(Error):
            while not self._ended.wait(_CANCEL_POLL_SECONDS):
                if self._ledger.cancel_requested(self.run_id):
                    engine.cancel()


def workers() -> list[Worker]:
    return [thread for thread in threading.enumerate() if isinstance(thread, Worker)]


def stop_workers() -> None:
    """Cancel this process's runs, and wait until each has recorded how far it got."""
    for worker in workers():
        worker.cancel()
    for worker in workers():
        worker.join()
