"""Queries of the ledger, for the Runs page and for the run panel of the other pages."""

from collections.abc import Collection, Iterable

from sqlkit.api import Workspace
from sqlkit.runs.records import Run
from sqlkit.runs.undo import with_undo_refusals
from sqlkit.sql.rewriting.render import indent_sql
from sqlkit.sql.tables import full_name, short_name
from sqlkit.tasks import Task

_MAX_RUNS_SEARCHED = 200


def display_status(run: Run) -> str:
    """Return a run's status. A preview that has nothing to publish because of its checks is "blocked"."""
    blocked = run.state == "preview" and run.outcomes.get("blocked") and not run.can_confirm
    blocked = blocked and not (run.options.counts_only and run.outcomes.get("changed"))
    return "blocked" if blocked else run.status


def recent_runs(workspace: Workspace, limit: int) -> list[Run]:
    """Return the runs on the workspace's connection, the newest first."""
    return workspace.ledger.newest(limit, connection=workspace.connection)


def filter_names(tasks: Collection[Task], runs: Collection[Run]) -> list[str]:
    """Return the names of the tasks and tables by which the list of runs can be filtered."""
    tables = (table for task in tasks for table in (*(t.name for t in task.stored_targets), *task.copies))
    in_runs = (name for run in runs for name in (run.name, *map(short_name, run.targets)))
    return sorted({*(task.name for task in tasks), *map(short_name, tables), *filter(None, in_runs)})


def runs_for(workspace: Workspace, name: str, tasks: Collection[Task], limit: int) -> list[Run]:
    """Return the runs of a task or a table, the newest first, including parts of other tasks' backfills."""
    writers = [task for task in tasks if task.name == name or name in map(short_name, task.copies)]
    names = {name, *(task.name for task in writers)}
    by_id = {
        run.id: run
        for target in {None, full_name(name), *(task.stored_target.name for task in writers)}
        for run in workspace.ledger.newest(limit, target, workspace.connection)
        if run.name in names or name in map(short_name, run.targets)
    }
    # If a backfill is listed, its parts are not.
    return [run for _, run in sorted(by_id.items(), reverse=True) if run.part_of not in by_id][:limit]


def filter_by_status(workspace: Workspace, runs: Iterable[Run], status: str) -> list[Run]:
    """Return the runs that have `status`, or all runs for "", each with its `undo_refusal` filled in."""
    return with_undo_refusals([run for run in runs if status in ("", display_status(run))], workspace.ledger)


def run_to_resume(workspace: Workspace, task: Task | None) -> Run | None:
    """Return the task's last run, or with no task the last backfill of several, if it stopped early."""
    for run in recent_runs(workspace, _MAX_RUNS_SEARCHED):
        is_ours = run.name == task.name if task else not run.target
        if is_ours and run.action in ("run", "backfill") and not run.options.dry_run:
            return run if is_worth_resuming(run) else None
    return None


def format_tables(names: Iterable[str]) -> str:
    """Return the names of one or two tables, or else their number."""
    distinct = list(dict.fromkeys(map(short_name, names)))
    return " and ".join(distinct) if len(distinct) < 3 else f"{len(distinct)} tables"


def is_worth_resuming(run: Run) -> bool:
    """Return whether to offer Resume. A run of one partition can simply be started again."""
    return run.can_resume and (run.is_parent or run.total > 1)


def format_statement(workspace: Workspace, sql: str) -> str:
    """Indent a statement that was sent to the workspace's engine."""
    return indent_sql(sql, workspace.engine().dialect)
