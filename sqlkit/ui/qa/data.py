"""The data of the Table QA page that sqlkit.qa does not already provide."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.checks.check import CheckResult
from sqlkit.engines import Engine
from sqlkit.qa.audits import find_rules_task
from sqlkit.qa.column_sql import numbered
from sqlkit.qa.explain.explainer import Question
from sqlkit.qa.findings import Inspection
from sqlkit.qa.outliers import Outliers
from sqlkit.qa.series import MAX_PARTITIONS, PartitionSeries
from sqlkit.qa.signoff import SignoffManager
from sqlkit.qa.statistics import Statistic
from sqlkit.runs.signoff import SignOff
from sqlkit.sql import build
from sqlkit.sql.types import Fetch
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.zipper.task import ZipperTask

# An outlier in one of these moves the column's sum, or the number of its values.
_COLUMN_METRICS = ("sum", "size", "nulls", "zeros", "negatives")


def list_signoffs(workspace: Workspace, table_range: TableRange) -> list[SignOff]:
    return SignoffManager(table_range, workspace.engine(), workspace.ledger).signoffs()


def find_drift(workspace: Workspace, table_range: TableRange, engine: Engine) -> dict[int, list[str]]:
    """Return, for each sign-off's id, the partitions that have changed since it was signed."""
    # The page's cached rows could hide another program's write for minutes.
    uncached = replace(
        table_range, fetch=lambda query: workspace.read(table_range.project.resolve(query), engine)
    )
    return SignoffManager(uncached, engine, workspace.ledger).drift()


def _key_columns(table_range: TableRange) -> list[str]:
    task = find_rules_task(table_range)
    if isinstance(task, RollupTask):
        return [task.group_column]
    return list(task.key) if isinstance(task, SelectTask | ZipperTask) else []


def reorder_columns(table_range: TableRange, finding: CheckResult, rows: pa.Table) -> pa.Table:
    """Put the partition, key and failing columns first."""
    failing = [name for name in rows.column_names if name in finding.columns[:3]]
    leading = [
        *table_range.table.partition_by,
        *(table_range.dated_by or ())[:1],
        *_key_columns(table_range)[:2],
        *failing,
    ]
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table({name: columns[name] for name in [*leading, *columns] if name in columns})


def related_statistic(inspection: Inspection, finding: CheckResult, is_rollup: bool) -> Statistic | None:
    """Return the statistic by partition in which the finding can be seen, if there is one."""
    name = "".join(finding.columns[:1])
    metric_by_check = {"all_null": "nulls", "constant": "sum", "repeated_grain": "rows"}
    metric = finding.metric or metric_by_check.get(finding.check, "sum" * is_rollup)
    statistics = inspection.comparison.series.statistics if inspection.comparison else []
    return next(
        (s for s in statistics if (s.metric, s.column, s.value) == (metric, name, finding.value)), None
    )


def question_about(inspection: Inspection, finding: CheckResult) -> Question | None:
    """Return the figure that a finding, or one with the same cause, finds odd."""
    if not inspection.comparison:
        return None
    timeline = inspection.comparison.timeline
    for result in (finding, *finding.related):
        counts_rows = result.metric in ("rows", "repeats", "value") or result.check == "missing_partitions"
        if not (result.partitions and (counts_rows or result.metric in _COLUMN_METRICS)):
            continue
        where = dict([timeline.grain] if timeline.grain else [])
        if result.metric == "value":
            where[result.columns[0]] = result.value
        partitions = sorted(result.partitions, key=timeline.rank)
        first, last = partitions[0], partitions[-1]
        # Days that lie apart are not one figure.
        if not (timeline.period and timeline.period.is_dated(first) and timeline.period.is_dated(last)):
            last = first
        elif len(timeline.period.between(first, last)) > 2 * len(partitions):
            first = last
        column = None if counts_rows else result.columns[0]
        return Question(timeline.table.short_name, column, first, last, where=where)
    return None


def outlier_scores(series: PartitionSeries, outliers: Outliers) -> list[float]:
    """Return each statistic's highest score. An extreme value ranks above any ordinary outlier."""
    scores = np.abs(outliers.score) * outliers.is_outlier + 1000 * outliers.is_extreme
    return list(scores[series.in_range].max(axis=0))


def log_ratios(series: PartitionSeries, outliers: Outliers) -> np.ndarray:
    """Return log2(value / usual value). With too few similar partitions, the median is the usual value."""
    values = np.nan_to_num(series.values)
    usual = np.where(np.isnan(outliers.usual), np.median(values, axis=0), outliers.usual)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log2(np.clip(np.where(values == usual, 1, values / usual), 0.25, 4)))


def count_by_partition(table_range: TableRange, rows: exp.Query) -> dict[str, int]:
    label = table_range.period_columns.label
    query = build.select(numbered([label, build.count()]), rows, group_by=[label]).limit(MAX_PARTITIONS)
    partitions, counts = table_range.fetch(query).to_pydict().values()
    return {partition or "": count for partition, count in zip(partitions, counts, strict=True)}


def partition_values(table_range: TableRange, fetch: Fetch) -> list[str]:
    query = build.select([table_range.partition_label], table_range.table.name).distinct()
    return list(fetch(query)[0].to_pylist())


def finding_id(finding: CheckResult) -> str:
    """Return the finding's name in the URL. It stays the same when other findings are fixed."""
    state = "expected" if finding.expected else "note" * bool(finding.metric and finding.severity == "note")
    return ".".join(filter(None, [finding.check, *finding.columns[:1], state]))
