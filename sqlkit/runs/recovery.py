"""Crash recovery."""

import threading
from contextlib import suppress

from filelock import FileLock

from sqlkit.engines import connect
from sqlkit.errors import Error, InputError
from sqlkit.masking.columns import redacting_run
from sqlkit.project import Project
from sqlkit.project.locks import file_lock, run_lock_name, try_lock
from sqlkit.runs.backfills.journal import journal_of
from sqlkit.runs.execution import Execution
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.journal import Journal
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run
from sqlkit.runs.retention import sweep
from sqlkit.tasks import read_task


def liveness_lock(project: Project, run_id: int) -> FileLock:
    """Held for as long as a process works on the run. An unfinished run whose lock is free has crashed."""
    return file_lock(project.state_folder, run_lock_name(run_id))


def _target_lock(project: Project, run: Run) -> FileLock:
    return file_lock(project.state_folder, run.lock_name)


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
        task = read_task(seen := Project(project.root, run.connection), current_task_name(seen, run))
        rest = [partition for partition in run.partitions(task.period) if partition not in told]
        journal.leave_out(rest, "skipped", "the run stopped before it")


def recover(project: Project, ledger: Ledger, holding: Run | None = None) -> None:
    """Settle the runs whose process died or lost its link.

    With `holding`, a run that has its table's turn, only that table's runs are settled, and they must be.
    """
    # A backfill is settled after its runs.
    for stale in sorted(ledger.unfinished(), key=lambda run: run.is_parent):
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
