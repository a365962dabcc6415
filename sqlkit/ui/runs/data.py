"""Which runs a page lists, and which one it offers to resume."""

from collections.abc import Collection

from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run
from sqlkit.sql.tables import full_name, short_name
from sqlkit.tasks import Task

_RUNS_SEARCHED = 200


def names_of(tasks: Collection[Task], runs: Collection[Run]) -> list[str]:
    """The tasks and tables that runs can be listed by."""
    tables = (table for task in tasks for table in (task.stored_target.name, *task.copies))
    of_runs = (name for run in runs for name in (run.name, run.short_target))
    return sorted({*(task.name for task in tasks), *map(short_name, tables), *of_runs})


def runs_of(name: str, tasks: Collection[Task], ledger: Ledger, connection: str, limit: int) -> list[Run]:
    """A task's or a table's, the newest first, with those that another task's backfill started."""
    writers = [task for task in tasks if task.name == name or name in map(short_name, task.copies)]
    names = {name, *(task.name for task in writers)}
    found = {
        run.id: run
        for target in {None, full_name(name), *(task.stored_target.name for task in writers)}
        for run in ledger.newest(limit, target, connection)
        if run.name in names or run.short_target == name
    }
    # A backfill that is listed stands for its parts.
    return [run for _, run in sorted(found.items(), reverse=True) if run.part_of not in found][:limit]


def resumable(task: Task, ledger: Ledger, connection: str) -> Run | None:
    """The task's last run or backfill, if it stopped part way."""
    for run in ledger.newest(_RUNS_SEARCHED, connection=connection):
        if run.name == task.name and run.action in ("run", "backfill") and not run.options.dry_run:
            return run if is_worth_resuming(run) else None
    return None


def is_worth_resuming(run: Run) -> bool:
    return run.can_resume and (run.is_parent or run.total > 1)
