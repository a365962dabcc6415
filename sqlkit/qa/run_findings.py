"""Judge the rows that a preview would publish, or that recent runs have written, by QA's rules.

This only reads, and runs after the run has ended, so it can neither slow a write nor fail one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import chain, islice
from typing import Any

from sqlglot import exp

from sqlkit.checks.check import CheckResult
from sqlkit.engines import Engine
from sqlkit.errors import CancelledError, Error
from sqlkit.project import Project
from sqlkit.qa.column_sql import numbered
from sqlkit.qa.comparison import compare
from sqlkit.qa.coverage import as_notes, not_examined
from sqlkit.qa.expected import apply_marks
from sqlkit.qa.findings import rank_findings
from sqlkit.qa.series import MIN_PARTITIONS
from sqlkit.qa.timeline import with_context
from sqlkit.runs.execution import project_after
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import now
from sqlkit.runs.report import Report
from sqlkit.sql import build
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Change
from sqlkit.table_range import TableRange, describe_table
from sqlkit.tasks import Task, read_tasks

MAX_QUICK_CELLS = 5_000_000
"""Without being asked, no more rows times columns than this are read for one table."""
_RECENT = timedelta(days=7)
_MAX_RUNS = 500
_MAX_NEW_PARTITIONS = 31


@dataclass(frozen=True)
class TableFindings:
    """The warnings about some new rows of one table."""

    table: str
    findings: list[CheckResult] = field(default_factory=list)
    not_examined: list[str] = field(default_factory=list)
    too_large: bool = False
    """It was skipped to save time."""

    def to_dicts(self) -> list[dict[str, Any]]:
        results = [*self.findings, *as_notes(self.not_examined)]
        return [{"table": self.table, **result.to_dict()} for result in results]


def preview_findings(project: Project, engine: Engine, report: Report, quick: bool) -> list[TableFindings]:
    """Judge each table as a preview would leave it. `engine` must be able to read the run's work tables."""
    reports = [each for each in (report, *report.parts) if each.run.state == "preview"]
    after = project_after(project, [step for each in reports for step in each.steps])
    by_table: dict[str, list[Change]] = {}
    for change in (change for each in reports for change in each.changes):
        by_table.setdefault(change.name, []).append(change)
    with engine.session():
        return [_judge(after, engine, changes, quick) for changes in by_table.values()]


def recent_writes(ledger: Ledger, connection: str) -> dict[str, list[int]]:
    """Return the runs of the last week that are still in effect, by stored table. The newest come first."""
    by_table: dict[str, list[int]] = {}
    runs = (run for run in ledger.newest(_MAX_RUNS) if run.connection == connection and run.is_in_effect)
    for run in sorted(runs, key=lambda run: -run.write_order):
        if not run.is_parent and run.finished and now() - run.finished < _RECENT:
            for table in run.targets:
                by_table.setdefault(table, []).append(run.id)
    return by_table


def written_findings(
    project: Project, engine: Engine, ledger: Ledger, table: str, runs: Sequence[int], quick: bool
) -> TableFindings:
    """Judge the latest partitions that these runs wrote to a stored table, as they are now."""
    steps = (step for run in runs for step in reversed(ledger.published_steps(run)))
    changes = (change for step in steps for change in step.changes if change.name == table)
    if not (latest := list(islice(changes, _MAX_NEW_PARTITIONS))):
        return TableFindings(short_name(table))
    with engine.session():
        return _judge(project, engine, latest, quick, _MAX_NEW_PARTITIONS)


def _judge(
    project: Project, engine: Engine, changes: Sequence[Change], quick: bool, limit: int | None = None
) -> TableFindings:
    try:
        if changes[0].name in project.overlays and not engine.capabilities.own_metastore:
            # As in the preview itself, a table or a column that does not exist yet reads as empty.
            engine.prepare(changes[0].table, written=False)
        table_range = _table_range(project, engine, changes[0])
        return _judge_partitions(table_range, _written_partitions(table_range, changes, limit), quick)
    except CancelledError:
        raise
    except Error as error:
        return TableFindings(short_name(changes[0].name), not_examined=[f"It could not be examined: {error}"])


def _judge_partitions(table_range: TableRange, written: Sequence[str], quick: bool) -> TableFindings:
    name = table_range.table.short_name
    if written:
        table_range = replace(table_range, first=written[0], last=written[-1])
    wider = with_context(table_range)
    counts = [build.count(), exp.Count(this=exp.Distinct(expressions=[wider.partition_label]))]
    query = build.select(numbered(counts), wider.table.name, wider.range_condition())
    rows, partitions = (column[0].as_py() for column in wider.fetch(query).columns)
    if (partitions if wider.partition_column else rows) < MIN_PARTITIONS:
        return TableFindings(name, not_examined=["It has too few partitions or rows to show what is usual."])
    if quick and rows * len(wider.table.columns) > MAX_QUICK_CELLS:
        return TableFindings(name, not_examined=["It is too large for a quick look."], too_large=True)
    roles, comparison = compare(table_range)
    unexamined = list(not_examined(table_range, roles, comparison))
    if not comparison:
        return TableFindings(name, not_examined=unexamined)
    results = apply_marks(table_range, comparison.series.period, comparison.findings())
    new = [r for r in results if r.severity == "warn" and (not written or set(written) & set(r.partitions))]
    findings = rank_findings(comparison.timeline, new)
    return TableFindings(name, findings, unexamined)


def _table_range(project: Project, engine: Engine, change: Change) -> TableRange:
    defined = (table for name, table in project.tables.items() if project.stored_name(name) == change.name)
    table = next(defined, None)
    if not table:
        table = describe_table(project, engine, change.name) if engine.exists(change.name) else change.table
    tasks = (task for task in read_tasks(project).values() if isinstance(task, Task))
    task = next((task for task in tasks if task.target.name == table.name), None)
    return TableRange(project, table, lambda query: engine.query(project.resolve(query)), task)


def _written_partitions(table_range: TableRange, changes: Sequence[Change], limit: int | None) -> list[str]:
    """Return the labels of the partitions that changed, in order, or none if that may be any.

    With a `limit`, the first changes take precedence, and of each its last partitions.
    """
    if not table_range.partition_column or not all(change.slice.partitions for change in changes):
        return []
    label_of, rank = table_range.period_columns.label_of, table_range.rank
    labels = (
        sorted(map(label_of, change.slice.partitions or ()), key=rank, reverse=True) for change in changes
    )
    return sorted(list(dict.fromkeys(chain.from_iterable(labels)))[:limit], key=rank)
