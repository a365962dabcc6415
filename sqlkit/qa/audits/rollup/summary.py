"""A rollup's figures by partition and group, and those of its source lines by partition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines.base import ConnectError
from sqlkit.errors import EngineError, Error, RefusedError
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import TranslationError
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask

_DOUBLE_ERROR, _FLOAT_ERROR = Decimal("1e-9"), Decimal("1e-5")


@dataclass(frozen=True)
class Figures:
    rows: int
    filled: dict[str, int]
    """For each dimension column, the rows in which it is not NULL."""
    sums: dict[str, Decimal]
    greatest: dict[str, Decimal]
    """Of each count."""


@dataclass(frozen=True)
class Slack:
    """How far a sum of rounded rows may be from the true one."""

    per_row: Decimal
    relative: Decimal

    def allows(self, one: Decimal, other: Decimal, rows: int | Decimal) -> bool:
        if not (one.is_finite() and other.is_finite()):
            return False
        return abs(one - other) <= self.per_row * rows + self.relative * max(abs(one), abs(other))


class Summary:
    def __init__(self, table_range: TableRange, task: RollupTask) -> None:
        self.table_range, self.task = table_range, task
        absent = {name.lower() for name in table_range.project.mapping(table_range.table).spec.absent}
        self.dimensions = [name for name in task.group_columns(*task.groups) if name.lower() not in absent]
        self.measures = [name for name in task.terms if name.lower() not in absent]
        self.counts = [name for name in self.measures if name in task.counts]
        self.group = build.text(build.column(task.group_column))
        self.stored = self._read_stored()
        """By partition, and then by group as it is spelt."""
        self.lines: dict[str, Figures] = {}
        self.source_error: Error | None = None
        self._line_types: dict[str, pa.DataType] = {}
        try:
            self._read_lines()
        except ConnectError:
            raise
        except (EngineError, TranslationError, RefusedError) as error:
            self.lines, self.source_error = {}, error

    @cached_property
    def slack(self) -> dict[str, Slack]:
        """A sum must be exact, unless its lines have more places than its column."""
        slacks = {}
        for name in self.measures:
            kind, given = self.table_range.table.column(name).type, self._line_types.get(name)
            places, line_places = places_of(kind), places_of(given)
            if name in self.counts:
                slacks[name] = Slack(Decimal(0), Decimal(0))
            elif places is None:
                slacks[name] = Slack(
                    _DOUBLE_ERROR, _FLOAT_ERROR if pa.types.is_float32(kind) else _DOUBLE_ERROR
                )
            else:
                exact = line_places is not None and line_places <= places
                slacks[name] = Slack(Decimal(0 if exact else 1).scaleb(-places), Decimal(0))
        return slacks

    def rows_of(self, partitions: Iterable[str], where: exp.Expr) -> exp.Query:
        return self.table_range.rows(sorted(set(partitions))).where(where)

    def _read_stored(self) -> dict[str, dict[str | None, Figures]]:
        by = [self.table_range.partition_label, self.group]
        outputs = [
            *by,
            build.count(),
            *(exp.Count(this=column) for column in build.columns(self.dimensions)),
            *(exp.Sum(this=column) for column in build.columns(self.measures)),
            *(exp.Max(this=column) for column in build.columns(self.counts)),
        ]
        found: dict[str, dict[str | None, Figures]] = {}
        query = build.select(numbered(outputs), self.table_range.rows(), group_by=by)
        for row in self.table_range.fetch(query).to_pylist():
            partition, group, *values = row.values()
            found.setdefault(partition or "", {})[group] = self._figures(values, self.counts)
        return dict(sorted(found.items()))

    def _read_lines(self) -> None:
        table_range, period = self.table_range, self.task.period
        assert period
        held = [partition for partition in self.stored if period.matches(partition)]
        ends = [*held, *filter(None, (table_range.first, table_range.last))]
        partitions = period.between(min(ends), max(ends)) if ends else []
        size = self.task.batch or len(partitions)
        for start in range(0, len(partitions), size):
            rows = table_range.fetch(self._line_totals(partitions[start : start + size]))
            self._line_types = dict(zip(self.measures, rows.schema.types[-len(self.measures) :], strict=True))
            for partition, *values in map(dict.values, rows.to_pylist()):
                self.lines[partition] = self._figures(values, [])

    def _line_totals(self, partitions: Sequence[str]) -> exp.Query:
        """Lines are folded to one row per counted value first, as in a run."""
        task = self.task
        by = [build.text(build.column(str(task.partition_column))), *build.columns(task.counted)]
        folds = [
            build.count(),
            *(exp.Count(this=column) for column in build.columns(self.dimensions)),
            *(
                (exp.Max if name in self.counts else exp.Sum)(this=task.terms[name].copy())
                for name in self.measures
            ),
        ]
        folded = build.select(numbered([by[0], *folds]), task.with_terms(task.lines(partitions)), group_by=by)
        partition, *values = build.columns(folded.named_selects)
        return build.select(
            numbered([partition, *(exp.Sum(this=v) for v in values)]), folded, group_by=[partition]
        )

    def _figures(self, values: Sequence[object], counts: Sequence[str]) -> Figures:
        numbers = iter(map(exact, values))
        return Figures(
            int(next(numbers)),
            {name: int(next(numbers)) for name in self.dimensions},
            {name: next(numbers) for name in self.measures},
            {name: next(numbers) for name in counts},
        )


def exact(value: object) -> Decimal:
    return Decimal(str(value or 0))


def numbered(outputs: Iterable[exp.Expr]) -> list[exp.Expr]:
    """Names that no column of a user's has."""
    return [build.named(output, f"sqlkit_{number}") for number, output in enumerate(outputs)]


def places_of(kind: pa.DataType | None) -> int | None:
    if kind is not None and pa.types.is_decimal(kind):
        return int(kind.scale)
    return 0 if kind is not None and pa.types.is_integer(kind) else None
