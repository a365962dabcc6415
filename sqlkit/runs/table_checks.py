"""Evaluate a table's declared checks on the rows that a step is about to write to it."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec.structs import replace

from sqlkit.checks.check import Check, CheckResult
from sqlkit.checks.declared import has_declared_checks, read_declared_checks
from sqlkit.checks.evaluation import TableChecker
from sqlkit.checks.unused import task_targets, unused_files
from sqlkit.engines import Engine
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import StagingResult
from sqlkit.tasks import defined_tables

_MAX_SAMPLES = 5


def check_changes(
    project: Project,
    engine: Engine,
    staged: StagingResult,
    project_after: Callable[[], Project],
    phase: Callable[[str], AbstractContextManager[None]],
) -> list[CheckResult]:
    """Check each table that the step writes. The checks see the tables as `project_after` gives them."""
    _refuse_unused_files(project, engine, staged.changes)
    if not has_declared_checks(project):
        return []
    defined = {project.stored_name(name): table for name, table in project.tables.items()}
    results = []
    for change in (change for change in staged.changes if change.is_user_data or change.copy):
        if (
            staged.script
            and change.slice.partitions
            and set(change.absent_after) >= set(change.slice.partitions)
        ):
            continue
        table = defined.get(change.name, change.table)
        if checks := read_declared_checks(project, table).checks:
            with phase("check"):
                results += _check_change(checks, table, change, staged.divisible, project_after(), engine)
    return results


def _refuse_unused_files(project: Project, engine: Engine, changes: list[Change]) -> None:
    """Refuse to write while a check file is unused, since it may have been meant for this table."""

    def table_exists(name: str) -> bool:
        if name in written or any(table.name == name for table in defined_tables(project)):
            return True
        return engine.capabilities.own_metastore and engine.exists(name)

    written = {change.name for change in changes if not change.bookkeeping}
    if not written or not (unused := unused_files(project, table_exists)):
        return
    # A script may write its own tables: it fills them one by one, and the later ones do not exist yet.
    if written & {*map(project.stored_name, (*project.defined, *task_targets(project)))}:
        path = min(unused)
        raise InputError(unused[path], file=path)


def _check_change(
    checks: list[Check], table: Table, change: Change, divisible: bool, project: Project, engine: Engine
) -> list[CheckResult]:
    mapping = project.mapping(table)
    columns, written = PeriodColumns.of(table), change.slice.partitions or ()
    by_label = divisible and written and len(change.slice.columns) == len(columns.names)
    partitions = sorted(
        {
            columns.label_of(p) if by_label else p[0]
            for p in written
            if divisible or p not in change.absent_after
        }
    )
    checker = TableChecker(
        rows=mapping.view(change.new) if mapping.reshapes else change.new,
        fetch=lambda query: engine.query(project.resolve(query)),
        partition_column=columns if by_label else None,
        partition_label=columns.label if by_label else None,
        partitions=lambda: partitions or [""],
    )
    # The ledger stores the sample, and not the query.
    return [replace(result, rows=None) for _, result in checker.evaluate(checks, _MAX_SAMPLES)]
