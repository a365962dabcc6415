"""Read a table's statistics by partition, in at most three scans. A column's role decides which it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import connect
from sqlkit.qa.column_sql import as_double, count_if, count_not_null, finite, numbered
from sqlkit.qa.forms import NUMBER, matches
from sqlkit.qa.roles import Roles
from sqlkit.qa.statistics import Flags, Measured, Numbers, Statistic, as_numbers, ratio, share_of
from sqlkit.qa.text_series import read_text_series, sample_share, text_columns
from sqlkit.qa.timeline import with_context
from sqlkit.sql import build
from sqlkit.sql.periods import HOUR, Period, guess_period, is_open_end
from sqlkit.sql.tables import Column
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask

MIN_PARTITIONS, MAX_PARTITIONS = 7, 2_000
# Trino cannot compile one hash of several hundred columns.
_MAX_HASHED_COLUMNS = 40
# The square of a larger number could overflow.
_MAX_SQUARED = "1e100"
# Whole numbers, such as quantities, are often all equal by chance.
_MIN_STUCK_ROWS, _MIN_STUCK_INTEGERS = 12, 30


@dataclass(frozen=True)
class PartitionSeries:
    """The value of each statistic in each partition. `find_outliers` and the QA page's charts read it."""

    period: Period | None
    partitions: list[str]
    """The partitions that have rows, in order. Some are outside the range, to show what is usual."""
    in_range: Flags
    """For each partition, whether it is in the range."""
    measured: dict[Statistic, Measured]
    """The first is the row count."""
    counts: set[str]
    """The columns that hold whole numbers."""
    malformed: dict[str, int]
    """The rows of the range's partitions that are not in the period's format."""
    truncated: bool
    """Earlier partitions were left out, since there are more than `MAX_PARTITIONS`."""
    open_partitions: dict[str, float]
    """The share of copied rows in the range's open partitions, which hold rows of any age."""
    text_sample: float
    """The share of the rows in which values, forms and lengths were counted."""

    @cached_property
    def statistics(self) -> list[Statistic]:
        return list(self.measured)

    @cached_property
    def values(self) -> Numbers:
        """A row for each partition and a column for each statistic. A sum of no values is NaN."""
        return np.column_stack([each.values for each in self.measured.values()])

    @property
    def rows(self) -> Numbers:
        return self.values[:, 0]

    def is_unfinished(self, index: int) -> bool:
        """Return whether a partition's period is still going on, so that more rows may come."""
        now = datetime.now()
        return bool(
            self.period and self.starts[index] <= now < self.period.last_hour(self.partitions[index]) + HOUR
        )

    @cached_property
    def starts(self) -> list[datetime]:
        return list(map(self.period.start_time, self.partitions)) if self.period else []


def read_series(table_range: TableRange, roles: Roles) -> PartitionSeries:
    """Read the statistics of a range from `find_timeline`, and of the partitions around it."""
    table, label, wider = table_range.table, table_range.partition_label, with_context(table_range)
    skipped = (*table_range.period_columns.names, table_range.partition_column)
    by_column = {c.name: _aggregates(table_range, c, roles) for c in table.columns if c.name not in skipped}
    aggregates = [build.count(), *(value for by_name in by_column.values() for value in by_name.values())]
    outputs = [build.named(label, "label"), *numbered(aggregates)]
    labels, columns = _fetch_latest(
        table_range, build.select(outputs, table.name, wider.range_condition(), [label])
    )

    period = table_range.period or guess_period(labels)
    valid = (index for index, p in enumerate(labels[:MAX_PARTITIONS]) if not period or period.is_dated(p))
    order = sorted(valid, key=lambda index: table_range.rank(labels[index]))
    partitions = [labels[index] for index in order]
    undated = {
        p: i for i, p in enumerate(labels) if period and not period.is_dated(p) and table_range.covers(p)
    }
    # A zipper has partitions only for the days with changes, so none is missing or has a usual size.
    if table_range.task and table_range.task.history:
        period = None

    all_rows, figures = as_numbers(columns[0]), (as_numbers(column)[order] for column in columns[1:])
    rows = all_rows[order]
    measured = {Statistic("rows"): Measured(rows, rows)}
    for name, by_name in by_column.items():
        measured.update(_measure(name, rows, {figure: next(figures) for figure in by_name}))
    repeats = np.zeros(len(labels))
    # If the table has a key, the audit finds repeated rows.
    if labels and not (isinstance(table_range.task, SelectTask) and table_range.task.key):
        repeats = 1 - _count_distinct_rows(wider, labels) / all_rows
        measured[Statistic("repeats")] = Measured(repeats[order], rows)
    share = 1.0
    if period and len(partitions) >= MIN_PARTITIONS:
        share = sample_share(rows, len(text_columns(table_range, roles)))
        measured |= read_text_series(wider, roles, partitions, share)
    return PartitionSeries(
        period,
        partitions,
        in_range=np.array(list(map(table_range.covers, partitions)), dtype=bool),
        measured=measured,
        counts={column.name for column in table.columns if pa.types.is_integer(column.type)},
        malformed={p: int(all_rows[undated[p]]) for p in sorted(undated) if not is_open_end(p)},
        truncated=len(labels) > MAX_PARTITIONS,
        open_partitions={p: float(repeats[index]) for p, index in undated.items() if is_open_end(p)},
        text_sample=share,
    )


def amount_of(table_range: TableRange, column: Column) -> exp.Expr:
    """Return a measure's value as a double. It is NULL for NaN, infinity and text that is not a number."""
    value: exp.Expr = build.column(column.name)
    if pa.types.is_string(column.type):
        return as_double(build.when(matches(value, NUMBER), value))
    # A rollup holds each amount once per group, and its task knows which rows are the total.
    measures = table_range.task.measures if isinstance(table_range.task, SelectTask) else {}
    return as_double(finite(column, measures.get(column.name)).copy())


def is_in_own_partition(table_range: TableRange, column: str) -> exp.Expr:
    assert table_range.period
    return build.format_day(build.text(build.column(column)), table_range.period).eq(
        table_range.partition_label
    )


def _aggregates(table_range: TableRange, column: Column, roles: Roles) -> dict[str, exp.Expr]:
    value, role, is_text = build.column(column.name), roles.get(column.name), pa.types.is_string(column.type)
    aggregates = {"filled": count_not_null(column)}
    if is_text:
        aggregates["empties"] = count_if(value.eq(build.literal("")))
    if column.name in table_range.sensitive:
        return aggregates
    if role == "time" and table_range.period and (is_text or pa.types.is_temporal(column.type)):
        aggregates["dated"] = count_if(is_in_own_partition(table_range, column.name))
    if role == "measure":
        amount = amount_of(table_range, column)
        size, limit = exp.Abs(this=amount.copy()), exp.Literal.number(_MAX_SQUARED)
        aggregates |= {
            "sum": exp.Sum(this=amount.copy()),
            "squares": exp.Sum(
                this=build.when(size < limit, exp.Pow(this=size.copy(), expression=build.literal(2)))
            ),
            "logs": exp.Sum(this=exp.Ln(this=build.when(size > 0, size))),
            "numbers": exp.Count(this=amount.copy()),
            "zeros": count_if(amount.eq(0)),
            "negatives": count_if(amount < 0),
        }
        if not pa.types.is_integer(column.type):
            aggregates["wholes"] = count_if(amount.eq(exp.Floor(this=amount.copy())))
    return aggregates


def _measure(
    name: str, rows: Numbers, figures: Mapping[str, Numbers]
) -> Iterator[tuple[Statistic, Measured]]:
    yield Statistic("nulls", name), share_of(rows - figures["filled"], rows)
    if "empties" in figures:
        yield Statistic("empties", name), share_of(figures["empties"], rows)
    if "dated" in figures:
        yield Statistic("dated", name), share_of(figures["dated"], figures["filled"])
    if "sum" not in figures:
        return
    total, squares, numbers = figures["sum"], np.nan_to_num(figures["squares"]), figures["numbers"]
    yield Statistic("sum", name), Measured(np.clip(total, -1e305, 1e305), squares)
    # With one row in a partition, as in a rollup's total, the sum says it all. A few days may be doubled.
    if (numbers > 1).sum() * 10 <= (numbers > 0).sum():
        return
    nonzero = numbers - figures["zeros"]
    yield Statistic("size", name), Measured(np.exp(ratio(figures["logs"], nonzero)), nonzero)
    yield Statistic("zeros", name), share_of(figures["zeros"], numbers)
    yield Statistic("negatives", name), share_of(figures["negatives"], numbers)
    if "wholes" in figures:
        yield Statistic("wholes", name), share_of(figures["wholes"] - figures["zeros"], nonzero)
    variation = ratio(np.sqrt(squares * numbers), np.abs(total)) - 1
    enough = _MIN_STUCK_ROWS if "wholes" in figures else _MIN_STUCK_INTEGERS
    is_stuck = np.where(numbers >= enough, np.abs(variation) < 1e-10, np.nan)
    yield Statistic("stuck", name), Measured(is_stuck, numbers)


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
