"""Try the checks that users declare for a table on the rows that a step would write to it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import msgspec
import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import SAMPLE_ROWS, Check, CheckResult
from sqlkit.checks.declared import has_declared, read_declared_checks
from sqlkit.checks.evaluation import evaluate, evaluate_together
from sqlkit.checks.unused import task_targets, unused_files
from sqlkit.engines import Engine
from sqlkit.errors import EngineError, InputError, located
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import StagingResult
from sqlkit.tasks import defined_tables

_MOST_SAMPLED = 5


def check_changes(
    project: Project,
    engine: Engine,
    staged: StagingResult,
    would_be: Callable[[], Project],
    phase: Callable[[str], AbstractContextManager[None]],
) -> list[CheckResult]:
    """`would_be` gives the workspace as the step would leave it, which is how the checks see its tables."""
    _require_used_files(project, engine, staged.changes)
    if not has_declared(project):
        return []
    defined = {project.stored_name(name): table for name, table in project.tables.items()}
    findings = []
    for change in (change for change in staged.changes if change.is_user_data or change.copy):
        table = defined.get(change.name, change.table)
        if checks := read_declared_checks(project, table).checks:
            with phase("check"):
                findings += _evaluated(checks, table, change, staged.divisible, would_be(), engine)
    return findings


def _require_used_files(project: Project, engine: Engine, changes: list[Change]) -> None:
    """A checks file that guards nothing may have been meant for the table that is written."""

    def exists(name: str) -> bool:
        if name in written or any(table.name == name for table in defined_tables(project)):
            return True
        return not engine.embedded and engine.exists(name)

    written = {change.name for change in changes if not change.bookkeeping}
    if not written or not (unused := unused_files(project, exists)):
        return
    # A script fills its own tables one by one, while those of its later statements are not there yet.
    if written & {*map(project.stored_name, (*project.defined, *task_targets(project)))}:
        origin = min(unused)
        raise InputError(f"{origin}: {unused[origin]}")


def _evaluated(
    checks: list[Check], table: Table, change: Change, divisible: bool, project: Project, engine: Engine
) -> list[CheckResult]:
    def fetch(query: exp.Query) -> pa.Table:
        return engine.query(project.resolve(query))

    mapping = project.mapping(table)
    rows: build.Source = mapping.view(change.new) if mapping.reshapes else change.new
    partitions = sorted({partition[0] for partition in change.slice.partitions or ()})
    column = table.partition_by[0] if divisible and len(table.partition_by) == 1 and partitions else None
    offenders = partial(Check.offenders, values={"partitions": partitions or [""]}, tables={"new_rows": rows})
    simple = [check for check in checks if check.condition]
    findings = evaluate_together(simple, rows, fetch, build.text(build.column(column)) if column else None)
    failed = [pair for pair in zip(simple, findings, strict=True) if pair[1].count]
    for check, finding in failed[:_MOST_SAMPLED]:
        sample = fetch(offenders(check).limit(SAMPLE_ROWS)).to_pylist()
        finding.sample = msgspec.to_builtins(sample, str_keys=True, enc_hook=str)
    for check in (check for check in checks if not check.condition):
        with located(check.file.origin, only=EngineError):
            findings.append(evaluate(check, offenders(check), fetch, column, partitions))
    return findings
