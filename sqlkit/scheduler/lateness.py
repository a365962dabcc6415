"""Decide whether a firing's tables are ready at its deadline."""

from sqlkit.engines import Engine, connect
from sqlkit.errors import Error
from sqlkit.output.text import join_names
from sqlkit.project import Project
from sqlkit.project.redaction import redacting_all
from sqlkit.runs.backfills.scope import partitions_for_days
from sqlkit.runs.freshness.status import states_without_upstream
from sqlkit.runs.ledger import Ledger
from sqlkit.scheduler.store import Firing
from sqlkit.scheduler.timetable import is_for_all_tasks
from sqlkit.tasks import Task, read_task

_MAX_NAMED = 5


def why_late(project: Project, ledger: Ledger, firing: Firing) -> str:
    """Return why a firing's tables are not ready, or '' if they are.

    The tables decide, not the firing: a run succeeds with no data, and a failed one may have been repaired.
    """
    if firing.open:
        return f"Run {firing.run} has not ended." if firing.state == "running" else "Its run has not begun."
    names = list(project.task_folders) if is_for_all_tasks(project, firing.task) else [firing.task]
    try:
        engine = connect(project, project.connection_name)
        with redacting_all(project), engine.session():
            found = [_problem(read_task(project, name), firing, engine, ledger) for name in names]
    except (Error, OSError) as error:
        return f"Its tables could not be checked: {error}"
    problems = list(filter(None, found))
    return f"{join_names(problems, _MAX_NAMED)}." if problems else ""


def _problem(task: Task, firing: Firing, engine: Engine, ledger: Ledger) -> str:
    if firing.task == task.name:
        partitions = task.partitions(None, firing.first, firing.last)
    else:
        partitions = partitions_for_days(task, firing.first or "", firing.last or "")
    # Today's later hours cannot be there yet.
    current = task.period.format(firing.due.replace(tzinfo=None)) if task.period else ""
    [status] = states_without_upstream(task, engine, ledger, [min(partitions[-1], current)])
    subject = f"{task.name if task.targets[1:] else task.target.short_name} {status.partition}".strip()
    # A source that keeps growing makes a partition stale as soon as it is built.
    if status.state != "done" and not (status.state == "stale" and firing.state == "done"):
        return f"{subject} {'failed' if status.state == 'failed' else f'is {status.state}'}"
    # A zipper or an extract can have a day with no changes.
    return f"{subject} has no rows" if status.rows == 0 and not task.cumulative else ""
