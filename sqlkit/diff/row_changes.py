"""The first rows that a run adds, changes and removes, as the Runs page lists them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlkit.diff.comparison import differing_rows
from sqlkit.diff.plan import ColumnPair, DiffPlan
from sqlkit.diff.queries import DiffQueries
from sqlkit.diff.result import RowDiff
from sqlkit.diff.sides import kept_rows
from sqlkit.diff.tolerance import Tolerance
from sqlkit.engines import Engine
from sqlkit.masking import MASK
from sqlkit.runs.report import Report
from sqlkit.tasks import Task


@dataclass(frozen=True)
class RowChange:
    verb: str
    values: dict[str, Any]
    """The new row, or the row that is removed."""
    before: dict[str, Any]
    """The old values of the cells that change."""


def row_changes(
    report: Report, engine: Engine, task: Task | None, limit: int, sensitive: Collection[str] = ()
) -> list[RowChange]:
    """Return up to `limit` rows. A `sensitive` column is compared like any other, and then masked."""
    if not report.has_rows:
        return []
    table, first = report.table, report.changes[0]
    # Without a key, rows are sorted by all columns, so the partition columns go first.
    partition_by = {first.our_names.get(name, name) for name in first.table.partition_by}
    columns = sorted(table.columns, key=lambda column: column.name not in partition_by)
    pairs = [ColumnPair(column.name, column, column, column.type) for column in columns]
    labels = (report.run.short_target, report.run.short_target)
    masked = set(map(str.lower, sensitive))
    plan = DiffPlan(labels, pairs, report.key or None, Tolerance(), masked, nulls_first=False)
    rows: list[RowDiff] = []
    with engine.session():
        # One batch at a time, since the first batch of a long backfill usually has enough rows.
        for change in report.changes:
            if len(rows) < limit:
                queries = DiffQueries(plan, engine, kept_rows([change], table))
                rows += differing_rows(queries, engine.query, limit - len(rows))
    return [_row_change(row, table.names, task) for row in rows]


def _row_change(row: RowDiff, names: list[str], task: Task | None) -> RowChange:
    old, values = row.before or {}, row.after or row.before or {}
    verbs = {"added": "Adds", "changed": "Changes", "removed": "Removes"}
    if task and (history := task.history):
        verbs |= {"added": "Opens", "changed": "Corrects"}
        if [name for name in row.changed if name not in history.repeats] == [history.end]:
            if MASK in (old[history.end], values[history.end]):
                # "Closes" or "Reopens" would reveal that a masked value is the open end.
                verbs["changed"] = "Changes"
            elif str(old[history.end] or history.open_end) == history.open_end:
                verbs["changed"] = "Closes"
            elif str(values[history.end] or history.open_end) == history.open_end:
                verbs["changed"] = "Reopens"
    return RowChange(verbs[row.effect], {n: values[n] for n in names}, {n: old[n] for n in row.changed})
