"""Aggregate a rollup by partition and group, and its source lines by partition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice

import pyarrow as pa
from msgspec import structs
from sqlglot import exp

from sqlkit.engines import ConnectError
from sqlkit.errors import EngineError, Error, RefusedError
from sqlkit.qa.column_sql import numbered
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import TranslationError
from sqlkit.staging.totals import SUM
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask

ALIAS_PREFIX = "sqlkit_"
"""No column of a user's table starts with this."""
AVERAGE_ROUNDING = Decimal("1.001")
"""In units of the last place. An average and those of its members are each off by up to half a unit."""
_DOUBLE_ERROR, _FLOAT_ERROR = Decimal("1e-9"), Decimal("1e-5")


@dataclass(frozen=True)
class Spread:
    """A minimum, a maximum or an average in some rows. Each field is None if no row has a value."""

    total: Decimal | None
    """Also None for different averages that have no weights."""
    low: Decimal | None = None
    high: Decimal | None = None


@dataclass(frozen=True)
class Aggregates:
    rows: int
    filled: dict[str, int]
    """For each dimension column, the number of rows in which it is not NULL."""
    sums: dict[str, Decimal]
    maxima: dict[str, Decimal]
    """The maximum of each measure that is a count."""
    spreads: dict[str, Spread]
    """The measures that are not in `sums`."""

    def value(self, name: str) -> Decimal | None:
        return self.spreads[name].total if name in self.spreads else self.sums[name]


@dataclass(frozen=True)
class RoundingTolerance:
    """How far a sum of rounded rows may be from the exact sum."""

    per_row: Decimal = Decimal(0)
    relative: Decimal = Decimal(0)

    def allows(self, one: Decimal | None, other: Decimal | None, rows: int | Decimal) -> bool:
        if one is None or other is None:
            return one is other
        if not (one.is_finite() and other.is_finite()):
            return False
        return abs(one - other) <= self.per_row * rows + self.relative * max(abs(one), abs(other))


class RollupSummary:
    """The aggregates of a rollup and of its source lines. They are read once, for all audits and grids."""

    def __init__(self, table_range: TableRange, task: RollupTask) -> None:
        self.table_range, self.task = table_range, task
        absent = {name.lower() for name in table_range.project.mapping(table_range.table).spec.absent}
        self.dimensions = [name for name in task.group_columns(*task.groups) if name.lower() not in absent]
        self.measures = [name for name in task.measures if name.lower() not in absent]
        self.counts = [name for name in self.measures if name in task.counts]
        rules = {name: task.rules.get(name, SUM).limited_to(self.measures) for name in self.measures}
        self.rules = {name: structs.replace(rule, sum="") for name, rule in rules.items() if rule.is_nullable}
        """The minima, maxima and averages. An average is judged by its own column, and not by its sum."""
        self.summed = [name for name in self.measures if name not in self.rules]
        self.group = build.text(build.column(task.group_column))
        self.stored = self._read_stored()
        """By partition, and then by the stored value of the group column."""
        self.source: dict[str, Aggregates] = {}
        """By partition."""
        self.source_error: Error | None = None
        self._source_types: dict[str, pa.DataType] = {}
        try:
            self._read_source()
        except ConnectError:
            raise
        except (EngineError, TranslationError, RefusedError) as error:
            self.source, self.source_error = {}, error

    @cached_property
    def tolerances(self) -> dict[str, RoundingTolerance]:
        """By measure. A sum must be exact, unless its source has more decimal places than its column."""
        tolerances = {}
        for name in self.measures:
            stored_type = self.table_range.table.column(name).type
            places, source_places = decimal_places(stored_type), decimal_places(self._source_types.get(name))
            if name in self.counts:
                tolerances[name] = RoundingTolerance()
            elif places is None:
                relative = _FLOAT_ERROR if pa.types.is_float32(stored_type) else _DOUBLE_ERROR
                tolerances[name] = RoundingTolerance(_DOUBLE_ERROR, relative)
            else:
                is_exact = source_places is not None and source_places <= places
                tolerances[name] = RoundingTolerance(Decimal(0 if is_exact else 1).scaleb(-places))
        return tolerances

    def select_rows(self, partitions: Iterable[str], where: exp.Expr) -> exp.Query:
        return self.table_range.rows(sorted(set(partitions))).where(where)

    def _read_stored(self) -> dict[str, dict[str | None, Aggregates]]:
        by = [self.table_range.partition_label, self.group]
        outputs = [
            *by,
            build.count(),
            *(exp.Count(this=column) for column in build.columns(self.dimensions)),
            *(exp.Sum(this=column) for column in build.columns(self.summed)),
            *(exp.Max(this=column) for column in build.columns(self.counts)),
            *(
                aggregate
                for name, rule in self.rules.items()
                for aggregate in (
                    rule.aggregate(name),
                    *(f(this=build.column(name)) for f in (exp.Min, exp.Max)),
                )
            ),
        ]
        stored: dict[str, dict[str | None, Aggregates]] = {}
        query = build.select(numbered(outputs, ALIAS_PREFIX), self.table_range.rows(), group_by=by)
        for row in self.table_range.fetch(query).to_pylist():
            partition, group, *values = row.values()
            stored.setdefault(partition or "", {})[group] = self._aggregates(values, is_stored=True)
        return dict(sorted(stored.items()))

    def _read_source(self) -> None:
        table_range, period = self.table_range, self.task.period
        assert period
        ends = list(filter(period.is_dated, (*self.stored, table_range.first or "", table_range.last or "")))
        partitions = period.between(min(ends), max(ends)) if ends else []
        size = self.task.batch or len(partitions)
        for start in range(0, len(partitions), size):
            rows = table_range.fetch(self._source_totals(partitions[start : start + size]))
            types = rows.schema.types[-len(self.measures) :]
            self._source_types = dict(zip([*self.summed, *self.rules], types, strict=True))
            for partition, *values in map(dict.values, rows.to_pylist()):
                self.source[partition] = self._aggregates(values, is_stored=False)

    def _source_totals(self, partitions: Sequence[str]) -> exp.Query:
        """Total the source lines. Where that is enough, they are first grouped by the counted value."""
        task = self.task
        by = [task.period_columns.label, *build.columns(task.counted)]
        aggregates = [
            build.count(),
            *(exp.Count(this=column) for column in build.columns(self.dimensions)),
        ]
        lines = task.with_terms(task.lines(partitions))
        if self.rules or len(task.counted) > 1:
            aggregates += map(task.of_lines, [*self.summed, *self.rules])
            return build.select(numbered([by[0], *aggregates], ALIAS_PREFIX), lines, group_by=by[:1])
        aggregates += [
            (exp.Max if n in self.counts else exp.Sum)(this=task.terms[n].copy()) for n in self.summed
        ]
        grouped = build.select(numbered([by[0], *aggregates], ALIAS_PREFIX), lines, group_by=by)
        partition, *values = build.columns(grouped.named_selects)
        outputs = numbered([partition, *(exp.Sum(this=value) for value in values)], ALIAS_PREFIX)
        return build.select(outputs, grouped, group_by=[partition])

    def _aggregates(self, values: Sequence[object], is_stored: bool) -> Aggregates:
        numbers = (None if value is None else Decimal(str(value)) for value in values)
        return Aggregates(
            int(next(numbers) or 0),
            {name: int(next(numbers) or 0) for name in self.dimensions},
            {name: next(numbers) or Decimal(0) for name in self.summed},
            {name: next(numbers) or Decimal(0) for name in self.counts if is_stored},
            {name: Spread(*islice(numbers, 3 if is_stored else 1)) for name in self.rules},
        )


def decimal_places(arrow_type: pa.DataType | None) -> int | None:
    """Return the scale of a decimal, 0 for an integer, and None for any other type."""
    if arrow_type is not None and pa.types.is_decimal(arrow_type):
        return int(arrow_type.scale)
    return 0 if arrow_type is not None and pa.types.is_integer(arrow_type) else None
