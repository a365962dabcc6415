"""The part of a table that a write replaces."""

import math
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
from msgspec import Struct
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.tables import Table
from sqlkit.sql.types import sql_type

Partition = tuple[str, ...]


def partition_label(values: Iterable[object]) -> str:
    return "/".join(map(str, values))


def partition_sort_key(value: str, numeric: bool) -> tuple[float, str]:
    """Return the sort key of a partition value. In a column of integers, 9 comes before 10."""
    return int(value) if numeric and re.fullmatch(r"-?[0-9]+", value) else -math.inf, value


class Slice(Struct, frozen=True, omit_defaults=True):
    """Some partitions of a table, the rows with some keys, or (with neither set) the whole table.

    Every write stages the new rows of one slice and then has the engine replace that slice, so it is
    idempotent.
    """

    columns: tuple[str, ...] = ()
    partitions: tuple[Partition, ...] | None = None
    """Values of `columns`, as text."""
    keys: str | None = None
    """The name of a table that lists values of `columns`."""

    @classmethod
    def of_partitions(cls, column: str, values: Iterable[str]) -> "Slice":
        return cls((column,), tuple((value,) for value in values))

    def only(self, partitions: Iterable[Partition]) -> "Slice":
        return Slice(self.columns, tuple(partitions))

    def condition(self, table: Table, alias: str = "t") -> exp.Expr | None:
        """Return the condition for the slice's rows, or None if the slice is the whole table."""
        if self.keys is not None:
            return self._has_key(self.keys, alias)
        if self.partitions is None:
            return None
        if not self.partitions:
            return exp.false()
        *leading, last = self.columns
        # Grouped by their leading values, which keeps the tree shallow.
        groups: dict[Partition, list[str]] = {}
        for partition in self.partitions:
            groups.setdefault(partition[:-1], []).append(partition[-1])
        return exp.or_(
            *(
                exp.and_(
                    *(_is_one_of(table, name, [value]) for name, value in zip(leading, start, strict=True)),
                    _is_one_of(table, last, values),
                    copy=False,
                )
                for start, values in groups.items()
            ),
            copy=False,
        )

    def rows(self, table: Table, copy: str | None = None) -> exp.Select:
        """Select the slice's rows from `table`, or from `copy`, a work table staged for this slice."""
        if self.keys and not copy and len(self.columns) > 1:
            # Hive 2.3 fails on an EXISTS that compares several columns.
            query = build.select(build.columns(table.names, "t"), table.name)
            return query.join(build.relation(self.keys, "k"), on=build.all_equal(self.columns, "k", "t"))
        where = None if copy and self.keys else self.condition(table)
        return build.select(build.columns(table.names), copy or table.name, where)

    def other_rows(self, table: Table) -> exp.Select:
        """Select the table's rows outside a slice of keys."""
        assert self.keys
        unlisted = build.column(self.columns[0], "k").is_(exp.null())
        query = build.select(build.columns(table.names, "t"), table.name, unlisted)
        same = build.all_equal(self.columns, "k", "t")
        return query.join(build.relation(self.keys, "k"), on=same, join_type="left")

    def all_rows(self, table: Table, copy: str, rest: str | None) -> exp.Query:
        """Select the rows of the work table `copy`, plus those of `rest`, staged from `other_rows`."""
        rows = self.rows(table, copy)
        return build.union_all([build.select(build.columns(table.names), rest), rows]) if rest else rows

    def _has_key(self, keys: str, alias: str) -> exp.Expr:
        inner, outer = build.columns(self.columns, "k"), build.columns(self.columns, alias)
        if len(self.columns) == 1:
            return exp.In(this=outer[0], query=exp.Subquery(this=build.select(inner, keys, alias="k")))
        same = build.all_equal(self.columns, "k", alias)
        return exp.Exists(this=build.select([build.literal(1)], keys, same, alias="k"))


def partition_value(table: Table, column: str, text: str) -> exp.Expr:
    """Return a partition's value as a literal of its column's type."""
    kind = table.column(column).type
    value = build.literal(text)
    return value if pa.types.is_string(kind) else exp.Cast(this=value, to=sql_type(kind))


def _is_one_of(table: Table, column: str, values: Sequence[str]) -> exp.Expr:
    return exp.In(this=build.column(column), expressions=[partition_value(table, column, v) for v in values])
