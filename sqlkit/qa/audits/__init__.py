"""The rules that a table must keep, tried on the rows as they stand."""

from sqlkit.checks.declared import declared_for, unique_check
from sqlkit.qa.audits.checks import audit_checks
from sqlkit.qa.audits.prices import price_checks
from sqlkit.qa.audits.rollup import audit_rollup
from sqlkit.qa.audits.zipper import audit_zipper
from sqlkit.qa.problem import Problem
from sqlkit.qa.table_range import TableRange
from sqlkit.tasks import PartitionTask, RollupTask, Task, ZipperTask, read_task, read_tasks


def audit(subject: TableRange) -> list[Problem]:
    """One entry for each rule, whether it holds or not."""
    task, table = ruling_task(subject), subject.table
    checks, problems = declared_for(subject.project, table).checks, []
    if isinstance(task, RollupTask):
        problems += audit_rollup(subject, task)
    elif isinstance(task, ZipperTask):
        problems += audit_zipper(subject, task)
    elif isinstance(task, PartitionTask):
        checks += price_checks(subject, task)
        if task.key:
            key = [*table.partition_by, *task.key]
            checks.append(unique_check("repeated_keys", "block", table, key, task.file.origin))
    return problems + audit_checks(subject, checks, task)


def lookalike(subject: TableRange) -> Task | None:
    """For a table that has no rules: a task whose target has the same columns."""
    names = set(map(str.lower, subject.table.names))
    tasks = (task for task in read_tasks(subject.project).values() if isinstance(task, Task))
    return next((task for task in tasks if set(map(str.lower, task.target.names)) == names), None)


def ruling_task(subject: TableRange) -> Task | None:
    """The task that writes the table, or the one that its checks file likens it to."""
    like = declared_for(subject.project, subject.table).like
    if not like:
        return subject.task
    task = read_task(subject.project, like)
    for name in task.target.names:
        subject.table.column(name)
    return task
