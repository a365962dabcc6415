"""A figure of a table, and its value in the partition in question and in the peers of that partition."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Literal

import pyarrow as pa
from sqlglot import exp

from sqlkit.qa.explain.grain import Grouping
from sqlkit.sql import build
from sqlkit.sql.tables import Table
from sqlkit.table_range import TableRange

Aggregate = Literal["sum", "count", "distinct", "min", "max", "avg"]
Sample = tuple[str, ...]
"""The partitions that make up one value of a figure, such as the days of a month."""
Where = Mapping[str, str | None]
"""Columns, each with its value as text."""

_MIN_CHANGE, _LARGE_CHANGE, _MIN_CHANGE_FROM_ONE_PEER = 0.15, 0.5, 0.01


@dataclass(frozen=True, eq=False)
class KeyFilter:
    """Keeps the rows that join some rows of another table, such as the lines of one brand's goods."""

    columns: tuple[str, ...]
    other: "Figure"
    other_columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Filter:
    where: Where = field(default_factory=dict)
    keys: tuple[KeyFilter, ...] = ()


@dataclass(frozen=True, eq=False)
class Figure:
    """An aggregate of some rows of a table. With no column, it counts the rows."""

    source: TableRange
    column: str | None
    aggregate: Aggregate
    samples: Sequence[Sample] = ()
    """The first is the one in question, and the others are its peers. A dimension table has none."""
    filter: Filter = field(default_factory=Filter)
    grouping: Grouping | None = None

    @property
    def table(self) -> Table:
        return self.source.table

    @property
    def is_additive(self) -> bool:
        return self.aggregate in ("sum", "count", "distinct")

    @property
    def partitions(self) -> list[str]:
        return sorted({partition for sample in self.samples for partition in sample})

    def narrowed(self, by: Filter) -> "Figure | None":
        """Return the figure of fewer rows, or None if the table's groups do not tell those rows apart."""
        where = {**self.filter.where, **by.where}
        if self.grouping and self.grouping.group_for(where) is None:
            return None
        return replace(self, filter=Filter(where, (*self.filter.keys, *by.keys)))

    def condition(self, joined: Sequence[KeyFilter], in_group: bool = True) -> exp.Expr:
        """Return the condition on its rows, in a query that has the joins of `with_keys`."""
        where = dict(self.filter.where)
        if self.grouping:
            where[self.grouping.column] = self.grouping.group_for(where)
            if not in_group:
                del where[self.grouping.column]
        has_keys = (
            build.column(_key_name(joined.index(keys), 0)).is_(exp.null()).not_() for keys in self.filter.keys
        )
        tests = [*matching(self.table, where), *has_keys]
        return exp.and_(*tests) if tests else exp.true()

    def select(self, outputs: Iterable[exp.Expr], in_group: bool = True) -> exp.Select:
        """Select from its rows in all its samples."""
        where = self.condition(self.filter.keys, in_group)
        if self.samples:
            where = exp.and_(build.is_in(self.source.partition_label, self.partitions), where)
        return with_keys(build.select(outputs, self.table.name, where), self.filter.keys)

    @property
    def measured_value(self) -> exp.Expr:
        """What one row gives to the aggregate."""
        if not self.column:
            return build.literal(1)
        value = build.column(self.column)
        return (
            build.when(value.is_(exp.null()).not_(), build.literal(1)) if self.aggregate == "count" else value
        )

    def total(self, value: exp.Expr) -> exp.Expr:
        if self.aggregate == "distinct":
            return exp.Count(this=exp.Distinct(expressions=[value]))
        functions = {"sum": exp.Sum, "count": exp.Count, "min": exp.Min, "max": exp.Max, "avg": exp.Avg}
        return functions[self.aggregate](this=value)


@dataclass(frozen=True)
class Measured:
    """A figure with its values."""

    figure: Figure
    by_partition: Mapping[str, float | None]
    """It has each partition in which the table has rows, even if none of them is the figure's."""

    def of(self, sample: Sample) -> float | None:
        values = [value for partition in sample if (value := self.by_partition.get(partition)) is not None]
        if self.figure.is_additive:
            return sum(values)
        if not values:
            return None
        if self.figure.aggregate == "avg":
            return fmean(values)
        return min(values) if self.figure.aggregate == "min" else max(values)

    @cached_property
    def peers(self) -> list[Sample]:
        """The peers that the table has. A source may keep fewer days than its target."""
        present = (s for s in self.figure.samples[1:] if any(p in self.by_partition for p in s))
        return [
            sample for sample in present if (value := self.of(sample)) is not None and math.isfinite(value)
        ]

    @cached_property
    def value(self) -> float:
        return self.of(self.figure.samples[0]) or 0.0

    @cached_property
    def usual(self) -> float:
        """A mean, so that the usual values of the segments add up to it."""
        return fmean(self.of(sample) or 0 for sample in self.peers) if self.peers else 0.0

    @property
    def change(self) -> float:
        return self.value - self.usual

    @property
    def is_odd(self) -> bool:
        change, size = abs(self.change), abs(self.usual)
        if len(self.peers) < 2:
            return bool(self.peers) and change > size * _MIN_CHANGE_FROM_ONE_PEER
        noise = stdev(self.of(sample) or 0 for sample in self.peers)
        return change > max(size * _MIN_CHANGE, min(3 * noise, max(1.5 * noise, size * _LARGE_CHANGE)))

    @property
    def oddest_partition(self) -> str:
        """The partition that adds most to the change."""
        values = {partition: self.by_partition.get(partition) or 0.0 for partition in self.figure.samples[0]}
        return (max if self.change >= 0 else min)(values, key=values.__getitem__)


def measure(figures: Sequence[Figure], within: exp.Expr | None = None) -> list[Measured]:
    """Measure figures of one table in one scan: in their samples, or else in the partitions `within`."""
    source, partitions = figures[0].source, figures[0].partitions
    joined = list(dict.fromkeys(keys for figure in figures for keys in figure.filter.keys))
    totals = [
        build.named(
            figure.total(build.when(figure.condition(joined), figure.measured_value)), f"figure_{number}"
        )
        for number, figure in enumerate(figures)
    ]
    label = source.partition_label
    where = build.is_in(label.copy(), partitions) if partitions else within
    query = build.select([build.named(label, "sqlkit_label"), *totals], source.table.name, where, [label])
    rows = [list(row.values()) for row in source.fetch(with_keys(query, joined)).to_pylist()]
    return [
        Measured(
            figure, {row[0]: None if row[n] is None else float(row[n]) for row in rows if row[0] is not None}
        )
        for n, figure in enumerate(figures, 1)
    ]


def with_keys(query: exp.Select, filters: Sequence[KeyFilter]) -> exp.Select:
    """Join the keys of each filter. They are distinct, so no row is repeated or lost."""
    for number, keys in enumerate(filters):
        names = [_key_name(number, n) for n in range(len(keys.columns))]
        values = (build.text(build.column(name)) for name in keys.other_columns)
        rows, alias = keys.other.select(map(build.named, values, names)).distinct(), f"keys_{number}"
        pairs = zip(keys.columns, names, strict=True)
        on = exp.and_(
            *(build.text(build.column(own, "t")).eq(build.column(key, alias)) for own, key in pairs)
        )
        query = query.join(build.relation(rows, alias), on=on, join_type="left", copy=False)
    return query


def as_text(table: Table, name: str) -> exp.Expr:
    column = build.column(name)
    return column if pa.types.is_string(table.column(name).type) else build.text(column)


def matching(table: Table, where: Where) -> list[exp.Expr]:
    return [
        build.column(name).is_(exp.null()) if value is None else as_text(table, name).eq(build.literal(value))
        for name, value in where.items()
    ]


def _key_name(filter_number: int, column_number: int) -> str:
    return f"sqlkit_key_{filter_number}_{column_number}"
