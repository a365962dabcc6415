"""Execute a run on its own thread, apart from whoever asked for it."""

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
from sqlkit.runs.backfills.journal import journal_of
from sqlkit.runs.execution import Execution
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, RunState
from sqlkit.runs.recovery import _UNKNOWN, _agree_with_ledger, _skip_the_rest, _target_lock, recover
from sqlkit.runs.retention import sweep
from sqlkit.sql.rewriting.render import abridge

RunWork = Callable[[Execution], None]
_CANCEL_POLL_SECONDS = 0.2
_UNPACKS = re.compile(r"base64\(", re.IGNORECASE)
_log = logging.getLogger("sqlkit")


class Worker(threading.Thread):
    def __init__(
        self, project: Project, ledger: Ledger, engine: Engine, run: Run, alive: FileLock, work: RunWork
    ) -> None:
        # Not a daemon: Python waits for a write to end before it exits.
        super().__init__(name=f"sqlkit run {run.id}", daemon=False)
        self.root, self.run_id = project.root, run.id
        self._project, self._ledger, self._alive, self._work = project, ledger, alive, work
        self._engine, self._journal = engine, journal_of(ledger, run, project.settings)
        self._ended = threading.Event()

    def run(self) -> None:
        try:
            engine = self._engine
            engine.on_statement = self._note_statement
            threading.Thread(target=self._pass_on_cancel, args=(engine,), daemon=True).start()
            # One session serves a whole run on a cluster; the embedded warehouse is let go between batches.
            with nullcontext() if engine.embedded else engine.session():
                project, run = self._project, self._journal.run
                with redacting_all(project) if run.is_parent else redacting_run(project, run.target):
                    self._execute(engine)
                with suppress(Error), engine.shielded():
                    sweep(self._project, self._ledger, engine)
        except (Error, OSError) as error:
            # Even the ledger failed. The free lock tells the next process to settle this run.
            _log.error("Run %s stopped: %s", self.run_id, error)
        finally:
            self._ended.set()
            self._alive.release()

    def cancel(self) -> None:
        self._ledger.request_cancel(self.run_id)

    def _note_statement(self, sql: str, seconds: float) -> None:
        # A script's values and a repair's keys are literals, and so are the rows that are sent to a cluster.
        holds_rows = self._journal.run.action in ("write", "repair") or _UNPACKS.search(sql)
        if holds_rows and is_redacting():
            sql = without_literals(abridge(sql), self._engine.dialect)
        self._journal.note_statement(sql, seconds)

    def _execute(self, engine: Engine) -> None:
        journal, run = self._journal, self._journal.run
        turn = _target_lock(self._project, run)
        state: RunState = "preview" if run.options.dry_run else "done"
        cause = ""
        try:
            wait_for(turn, engine.stop_if_cancelled)
            recover(self._project, self._ledger, holding=run)
            run.state = "running"
            journal.save()
            self._work(Execution(self._project, engine, journal))
        except CancelledError as error:
            state, cause = "cancelled", str(error)
        except (Error, OSError) as error:
            state, cause = "failed", str(error)
        except Exception as error:
            fault = f"{type(error).__name__}: {redact_message(str(error))}"
            place = "".join(traceback.format_tb(error.__traceback__))
            _log.error("Run %s met a fault in sqlkit\n%s%s", run.id, place, fault)
            state, cause = "failed", f"A fault in sqlkit stopped the run ({fault})."
        try:
            if state == "failed":
                _agree_with_ledger(journal)
                _skip_the_rest(self._project, journal)
            if any(step.state == "publishing" for step in journal.steps):
                state, cause = "unknown", f"{cause} {_UNKNOWN}"
            journal.finish(state, cause)
        finally:
            turn.release(force=True)

    def _pass_on_cancel(self, engine: Engine) -> None:
        with suppress(Error):
            while not self._ended.wait(_CANCEL_POLL_SECONDS):
                if self._ledger.cancel_requested(self.run_id):
                    engine.cancel()


def workers() -> list[Worker]:
    """The runs that this process is executing."""
    return [thread for thread in threading.enumerate() if isinstance(thread, Worker)]


def stop_workers() -> None:
    """Cancel this process's runs, and wait until each has recorded where it got to."""
    for worker in workers():
        worker.cancel()
    for worker in workers():
        worker.join()
