"""Execute a run on its own thread, apart from whoever asked for it."""

import logging
import re
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress

from filelock import FileLock

from sqlkit.engines import Engine, connect
from sqlkit.engines.locks import file_lock, try_lock, wait_for
from sqlkit.errors import CancelledError, Error, InputError
from sqlkit.masking.columns import redacting_run
from sqlkit.project import Project
from sqlkit.project.redaction import is_redacting, redact_message, redacting_all, without_literals
from sqlkit.runs.backfills.journal import journal_of
from sqlkit.runs.execution import Execution
from sqlkit.runs.freshness.builds import name_now
from sqlkit.runs.journal import Journal
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, State
from sqlkit.runs.retention import sweep
from sqlkit.sql.rewriting.render import abridge
from sqlkit.tasks import read_task

Work = Callable[[Execution], None]
_CANCEL_POLL_SECONDS = 0.2
_UNPACKS = re.compile(r"base64\(", re.IGNORECASE)
_log = logging.getLogger("sqlkit")


def liveness_lock(project: Project, run_id: int) -> FileLock:
    """Held for as long as a process works on the run. An unfinished run whose lock is free has crashed."""
    return file_lock(project.state_folder, f"run.{run_id}")


def _target_lock(project: Project, run: Run) -> FileLock:
    return file_lock(project.state_folder, run.lock_name)


class Worker(threading.Thread):
    def __init__(
        self, project: Project, ledger: Ledger, engine: Engine, run: Run, alive: FileLock, work: Work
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
                with redacting_all(project) if run.leads else redacting_run(project, run.target):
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
        state: State = "preview" if run.parameters.get("dry_run") else "done"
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


_UNKNOWN = "The outcome is not settled yet; `sqlkit runs`, or the next run on this table, tries again."


def _agree_with_ledger(journal: Journal) -> None:
    """The ledger may be what failed. A write that it does not know of is then settled as after a crash."""
    recorded = {step.number: step for step in journal.ledger.steps(journal.run.id)}
    journal.run.write_order = journal.ledger.get(journal.run.id).write_order
    journal.steps = [recorded.get(step.number, step) for step in journal.steps]
    for step in (step for step in journal.steps if step.number not in recorded):
        journal.save(step)


def _skip_the_rest(project: Project, journal: Journal) -> None:
    """So that every partition of a task's run has an outcome."""
    run, told = journal.run, {outcome.partition for step in journal.steps for outcome in step.outcomes}
    if run.action != "run" or len(told) >= run.total:
        return
    # The task's files may have been changed since.
    with suppress(InputError):
        task = read_task(seen := Project(project.root, run.connection), name_now(seen, run))
        rest = [partition for partition in run.partitions(task.period) if partition not in told]
        journal.leave_out(rest, "skipped", "the run stopped before it")


def recover(project: Project, ledger: Ledger, holding: Run | None = None) -> None:
    """Settle the runs whose process died or lost its link.

    With `holding`, a run that has its table's turn, only that table's runs are settled, and they must be.
    """
    # A backfill is settled after its runs.
    for stale in sorted(ledger.unfinished(), key=lambda run: run.leads):
        if holding and (stale.id == holding.id or stale.lock_name != holding.lock_name):
            continue
        alive, turn = liveness_lock(project, stale.id), _target_lock(project, stale)
        # Whoever settles a run takes its table's turn first, so the run's own lock only says if it lives.
        if not holding and not try_lock(turn):
            continue
        try:
            if try_lock(alive, seconds=5 if holding and stale.state != "waiting" else 0):
                _settle(project, ledger, ledger.get(stale.id), must=holding is not None)
        finally:
            alive.release(force=True)
            turn.release(force=True)


def _settle(project: Project, ledger: Ledger, run: Run, must: bool) -> None:
    if not run.active and run.state != "unknown":
        return
    journal = journal_of(ledger, run, project.settings)
    cause = "The run was cut off, and has been checked since."
    try:
        execution = Execution(project, connect(project, run.connection, writing=True), journal)
        for step in journal.steps:
            if step.state == "publishing":
                with redacting_run(project, run.target):
                    cause = f"{cause} {execution.settle(step)}".strip()
    except (Error, OSError) as error:
        _agree_with_ledger(journal)
        journal.finish("unknown", f"{error} {_UNKNOWN}")
        if must:
            raise
        return
    states = {step.state for step in journal.steps}
    covered = sum(len(step.outcomes) for step in journal.steps) >= run.total
    complete = "published" in states and "staged" not in states and (covered or run.action != "run")
    if not complete:
        _skip_the_rest(project, journal)
    journal.finish("done" if complete else "failed", cause)
    tidy_up(project, ledger, run.connection)


def tidy_up(project: Project, ledger: Ledger, connection: str) -> None:
    """Sweep a cluster's work database, and let nobody wait for that. Each run sweeps when it ends, too."""

    def work() -> None:
        with suppress(Error):
            sweep(project, ledger, connect(project, connection, writing=True))

    if not project.connection(connection).embedded:
        threading.Thread(target=work, name="sqlkit sweep", daemon=False).start()


def workers() -> list[Worker]:
    """The runs that this process is executing."""
    return [thread for thread in threading.enumerate() if isinstance(thread, Worker)]


def stop_workers() -> None:
    """Cancel this process's runs, and wait until each has recorded where it got to."""
    for worker in workers():
        worker.cancel()
    for worker in workers():
        worker.join()
