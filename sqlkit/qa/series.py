"""Read a table's statistics by partition: its rows, and each column's NULL share, empty share and sum."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from sqlkit.engines import connect
from sqlkit.errors import InputError
from sqlkit.qa.column_sql import as_double, count_if, count_not_null, finite, numbered
from sqlkit.sql import build
from sqlkit.sql.periods import Period, guess_period, is_open_end
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask

Metric = Literal["rows", "sum", "nulls", "empties", "repeats"]
Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
MAX_PARTITIONS = 2_000
_CONTEXT_DAYS = {"hour": 28, "day": 56, "month": 366, "year": 8 * 366}
# Trino cannot compile one hash of several hundred columns.
_MAX_HASHED_COLUMNS = 40


@dataclass(frozen=True)
class Statistic:
    """One metric of a column, or of the whole table if `column` is empty."""

    metric: Metric
    column: str = ""


@dataclass(frozen=True)
class PartitionSeries:
    """The value of each statistic in each partition. `find_outliers` and the QA page's charts read it."""

    period: Period | None
    partitions: list[str]
    """The partitions that have rows, in order. Some are outside the range, to show what is usual."""
    in_range: Flags
    """For each partition, whether it is in the range."""
    statistics: list[Statistic]
    """The first is the row count."""
    values: Numbers
    """A row for each partition and a column for each statistic. A sum of no values is NaN."""
    is_count: Flags
    """For each statistic, whether it counts things."""
    malformed: list[str]
    """The partitions of the range that are not in the period's format."""
    truncated: bool
    """Earlier partitions were left out, since there are more than `MAX_PARTITIONS`."""
    open_partitions: dict[str, Numbers]
    """The values of the range's open partitions. They hold rows of any age, so they have no peers."""

    @property
    def rows(self) -> Numbers:
        return self.values[:, 0]

    @property
    def starts(self) -> list[datetime]:
        return list(map(self.period.start_time, self.partitions)) if self.period else []


def read_series(table_range: TableRange) -> PartitionSeries:
    """Read the statistics of a partitioned table, in the range and around it."""
    table, label = table_range.table, table_range.partition_label
    aggregates, wider = _aggregates(table_range), _widen(table_range)
    outputs = [build.named(label, "label"), *numbered(aggregates.values())]
    query = build.select(outputs, table.name, wider.range_condition(), [label])
    labels, columns = _fetch_latest(table_range, query)
    statistics = list(aggregates)
    values = np.column_stack([column.cast(pa.float64(), safe=False).to_numpy() for column in columns])
    # If the table has a key, the audit finds repeated rows.
    if labels and not (isinstance(table_range.task, SelectTask) and table_range.task.key):
        statistics.append(Statistic("repeats"))
        values = np.column_stack([values, _count_distinct_rows(wider, labels)])
    for index, statistic in enumerate(statistics):
        if statistic.metric in ("nulls", "empties", "repeats"):
            share = values[:, index] / values[:, 0]
            values[:, index] = share if statistic.metric == "empties" else 1 - share
    # A zipper has partitions only for the days with changes, so none is missing or has a usual size.
    is_zipper = table_range.task and table_range.task.history
    period = table_range.period or guess_period(labels)
    valid = (index for index, p in enumerate(labels[:MAX_PARTITIONS]) if not period or period.is_dated(p))
    order = sorted(valid, key=lambda index: table_range.rank(labels[index]))
    partitions = [labels[index] for index in order]
    integers = {column.name for column in table.columns if pa.types.is_integer(column.type)}
    undated = {
        p: i for i, p in enumerate(labels) if period and not period.is_dated(p) and table_range.covers(p)
    }
    return PartitionSeries(
        None if is_zipper else period,
        partitions,
        in_range=np.array(list(map(table_range.covers, partitions)), dtype=bool),
        statistics=statistics,
        values=values[order],
        is_count=np.array([each.metric == "rows" or each.column in integers for each in statistics]),
        malformed=sorted(p for p in undated if not is_open_end(p)),
        truncated=len(labels) > MAX_PARTITIONS,
        open_partitions={p: values[index] for p, index in undated.items() if is_open_end(p)},
    )


def _aggregates(table_range: TableRange) -> dict[Statistic, exp.Expr]:
    aggregates, sensitive = {Statistic("rows"): build.count()}, table_range.sensitive
    # A rollup holds each amount once per group, and its task knows which rows are the total.
    measures = table_range.task.measures if isinstance(table_range.task, SelectTask) else {}
    for column in table_range.table.columns:
        if (name := column.name) in table_range.period_columns.names:
            continue
        aggregates[Statistic("nulls", name)] = count_not_null(column)
        if pa.types.is_string(column.type):
            aggregates[Statistic("empties", name)] = count_if(build.column(name).eq(build.literal("")))
        elif is_number(column.type) and name not in sensitive:
            value = finite(column, measures.get(name))
            aggregates[Statistic("sum", name)] = exp.Sum(this=as_double(value.copy()))
    return aggregates


def _fetch_latest(table_range: TableRange, query: exp.Select) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Fetch the labels and values of the last partitions, with one extra to show that there are more."""
    latest = query.order_by(*build.descending([build.column("label")]), copy=False)
    labels, *columns = table_range.fetch(latest.limit(MAX_PARTITIONS + 1, copy=False)).columns
    return [label or "" for label in labels.to_pylist()], columns


def _count_distinct_rows(table_range: TableRange, partitions: Sequence[str]) -> Numbers:
    project, table = table_range.project, table_range.table
    engine, starts = (
        connect(project, project.connection_name),
        range(0, len(table.columns), _MAX_HASHED_COLUMNS),
    )
    hashes = [engine.row_hash(table.columns[start : start + _MAX_HASHED_COLUMNS]) for start in starts]
    outputs = [build.named(table_range.partition_label, "label"), *numbered(hashes)]
    rows = build.select(outputs, table.name, table_range.range_condition()).distinct(copy=False)
    label = build.column("label")
    query = build.select([label, *numbered([build.count()])], rows, group_by=[label])
    labels, [counts] = _fetch_latest(table_range, query)
    by_label = dict(zip(labels, counts.to_pylist(), strict=True))
    return np.array([by_label.get(partition, np.nan) for partition in partitions], dtype=float)


def _widen(table_range: TableRange) -> TableRange:
    """Add the weeks around the range, since one day alone cannot show what is usual."""
    period = table_range.period or guess_period([end for end in (table_range.first, table_range.last) if end])
    if not period:
        return table_range
    margin = timedelta(_CONTEXT_DAYS[period.unit])

    def shift(end: str | None, by: timedelta) -> str | None:
        with suppress(OverflowError, InputError):
            return end and period.normalize(period.format(period.start_time(end) + by))
        return None

    return replace(table_range, first=shift(table_range.first, -margin), last=shift(table_range.last, margin))
