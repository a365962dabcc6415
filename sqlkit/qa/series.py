"""A table partition by partition: its rows, and each column's NULL share, empty share and sum."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from sqlkit.engines import connect
from sqlkit.errors import InputError
from sqlkit.qa.column_sql import count_filled, count_if, double, finite, is_number, is_text, numbered
from sqlkit.sql import build
from sqlkit.sql.periods import Period, guess_period
from sqlkit.sql.tables import Column
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask

Metric = Literal["rows", "sum", "nulls", "empties", "repeats"]
Numbers = NDArray[np.float64]
MAX_PARTITIONS = 2_000
_CONTEXT_DAYS = {"day": 56, "month": 366, "year": 8 * 366}
# Trino cannot compile one hash of some hundred columns.
_HASHED_AT_ONCE = 40


@dataclass(frozen=True)
class Statistic:
    """One figure, followed over the partitions."""

    metric: Metric
    column: str = ""


@dataclass(frozen=True)
class PartitionSeries:
    period: Period | None
    partitions: list[str]
    """Those with rows, in order. Some lie beside the range, to say what is usual."""
    in_range: NDArray[np.bool_]
    statistics: list[Statistic]
    """The first is the count of rows."""
    values: Numbers
    """Partitions by lines. A sum of no values is NaN."""
    whole: NDArray[np.bool_]
    """Per line: it counts things."""
    strays: list[str]
    """Partitions of the range that are not spelt as periods."""
    truncated: bool
    """There are earlier partitions, which were left out."""

    @property
    def rows(self) -> Numbers:
        return self.values[:, 0]

    @property
    def days(self) -> list[date]:
        return [self.period.start(each) for each in self.partitions] if self.period else []


def read_series(table_range: TableRange) -> PartitionSeries:
    """For a table with partitions."""
    figures = _figures(table_range)
    around = _widened(table_range)
    outputs = [build.named(table_range.partition_label, "label"), *numbered(list(figures.values()))]
    labels, found = _latest(
        table_range,
        build.select(outputs, table_range.table.name, around.in_range(), [table_range.partition_label]),
    )
    cut, lines = len(labels) > MAX_PARTITIONS, list(figures)
    values = np.column_stack([each.cast(pa.float64(), safe=False).to_numpy() for each in found])
    if labels and not _has_key(table_range):
        lines.append(Statistic("repeats"))
        values = np.column_stack([values, _distinct_rows(around, labels)])
    for place, line in enumerate(lines):
        if line.metric in ("nulls", "empties", "repeats"):
            share = values[:, place] / values[:, 0]
            values[:, place] = share if line.metric == "empties" else 1 - share
    period = table_range.period or guess_period(labels)
    fitting = (
        place for place, label in enumerate(labels[:MAX_PARTITIONS]) if not period or period.matches(label)
    )
    kept = sorted(fitting, key=lambda place: table_range.rank(labels[place]))
    strays = sorted(
        label for label in labels if period and not period.matches(label) and table_range.covers(label)
    )
    partitions = [labels[place] for place in kept]
    counting = {column.name for column in table_range.table.columns if pa.types.is_integer(column.type)}
    whole = np.array([line.metric == "rows" or line.column in counting for line in lines])
    inside = np.array([table_range.covers(label) for label in partitions], dtype=bool)
    return PartitionSeries(period, partitions, inside, lines, values[kept], whole, strays, cut)


def _figures(table_range: TableRange) -> dict[Statistic, exp.Expr]:
    figures, sensitive = {Statistic("rows"): build.count()}, table_range.sensitive
    # A rollup holds its money once per group, and its task knows which rows are the total.
    measures = table_range.task.measures if isinstance(table_range.task, SelectTask) else {}
    for column in _own_columns(table_range):
        figures[Statistic("nulls", column.name)] = count_filled(column)
        if is_text(column):
            figures[Statistic("empties", column.name)] = count_if(
                build.column(column.name).eq(build.literal(""))
            )
        elif is_number(column) and column.name not in sensitive:
            value = finite(column, measures.get(column.name))
            figures[Statistic("sum", column.name)] = exp.Sum(this=double(value.copy()))
    return figures


def _own_columns(table_range: TableRange) -> list[Column]:
    return [column for column in table_range.table.columns if column.name != table_range.partition_column]


def _latest(table_range: TableRange, query: exp.Select) -> tuple[list[str], list[pa.ChunkedArray]]:
    """The labels and the figures of the last partitions, and of one more to show that there are others."""
    latest = query.order_by(*build.descending([build.column("label")]), copy=False).limit(
        MAX_PARTITIONS + 1, copy=False
    )
    labels, *found = table_range.fetch(latest).columns
    return [label or "" for label in labels.to_pylist()], found


def _has_key(table_range: TableRange) -> bool:
    """Then an audit finds repeated rows."""
    return isinstance(table_range.task, SelectTask) and bool(table_range.task.key)


def _distinct_rows(table_range: TableRange, labels: Sequence[str]) -> Numbers:
    engine, columns = (
        connect(table_range.project, table_range.project.connection_name),
        table_range.table.columns,
    )
    hashes = [
        engine.row_hash(columns[n : n + _HASHED_AT_ONCE]) for n in range(0, len(columns), _HASHED_AT_ONCE)
    ]
    outputs, label = (
        [build.named(table_range.partition_label, "label"), *numbered(hashes)],
        build.column("label"),
    )
    rows = build.select(outputs, table_range.table.name, table_range.in_range()).distinct(copy=False)
    found, [counts] = _latest(
        table_range, build.select([label, *numbered([build.count()])], rows, group_by=[label])
    )
    by_label = dict(zip(found, counts.to_pylist(), strict=True))
    return np.array([by_label.get(label, np.nan) for label in labels], dtype=float)


def _widened(table_range: TableRange) -> TableRange:
    """One day cannot say what is usual, so the weeks around it are read too."""
    period = table_range.period or guess_period([end for end in (table_range.first, table_range.last) if end])
    if not period:
        return table_range
    reach = timedelta(_CONTEXT_DAYS[period.unit])

    def moved(end: str | None, by: timedelta) -> str | None:
        with suppress(OverflowError, InputError):
            return end and period.normalize(period.format(period.start(end) + by))
        return None

    return replace(table_range, first=moved(table_range.first, -reach), last=moved(table_range.last, reach))
