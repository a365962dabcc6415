"""Every column at a glance. The engine does the work, in at most five scans for any number of columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa
from sqlglot import exp

from sqlkit.masking import MASK
from sqlkit.qa.column_sql import count_filled, count_if, finite, is_number, is_scalar, is_text, numbered
from sqlkit.qa.value_counts import LONGEST, Variant, count_distinct, count_values, histograms
from sqlkit.sql import build
from sqlkit.sql.tables import Column
from sqlkit.table_range import TableRange

EXACT_CELLS = 3_000_000
"""Up to this many rows times columns, nothing is estimated."""
FEW_VALUES = 1_000
"""A text column with no more is counted whole in a table of any size."""
SAMPLE_ROWS = 10_000
# Hive has none.
_SKETCHES = {
    "duckdb": "approx_count_distinct",
    "spark": "approx_count_distinct",
    "trino": "approx_distinct",
    "presto": "approx_distinct",
}


@dataclass
class ColumnProfile:
    column: Column
    rows: int
    masked: bool
    nulls: int
    empties: int | None = None
    """None, here and below, where the type has no such thing."""
    zeros: int | None = None
    not_finite: int = 0
    minimum: Any = None
    maximum: Any = None
    constant: bool = False
    distinct: int | None = None
    distinct_is: Literal["exact", "estimate", "at least"] = "exact"
    histogram: list[int] = field(default_factory=list)
    top: list[tuple[str, int]] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)
    variant_rows: int = 0
    sample: float = 1.0
    """The share of the rows that `top` and `spellings` were counted in."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def filled(self) -> int:
        return self.rows - self.nulls

    @property
    def all_null(self) -> bool:
        return 0 < self.rows == self.nulls

    @property
    def flags(self) -> list[str]:
        raised = {
            "all NULL": self.all_null,
            "constant": self.constant,
            "spellings": self.variant_rows,
            "NaN or infinite": self.not_finite,
        }
        return [flag for flag, holds in raised.items() if holds]

    def share(self, count: int | None) -> float | None:
        return count / self.rows if count is not None and self.rows else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "column": self.name,
            "type": self.column.formatted_type,
            "rows": self.rows,
            "null_share": self.share(self.nulls),
            "empty_share": self.share(self.empties),
            "zero_share": self.share(self.zeros),
            "distinct": self.distinct,
            "distinct_is": None if self.distinct is None else self.distinct_is,
            "min": self.minimum,
            "max": self.maximum,
            "histogram": self.histogram,
            "top": [{"value": value, "rows": rows} for value, rows in self.top],
            "top_sample": float(self.sample) if self.top else None,
            "flags": self.flags,
            "masked": self.masked,
        }


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: list[ColumnProfile]


def profile(table_range: TableRange, shapes: bool = True) -> Profile:
    """Without `shapes`, it spares the scans that give histograms and the distinct counts of numbers."""
    found = _totals(table_range)
    rows = found[0].rows
    varied = [each for each in found if each.filled]
    worded = [each for each in varied if is_text(each.column)]
    measured = [each for each in varied if is_number(each.column) or pa.types.is_temporal(each.column.type)]
    small = rows * len(found) <= EXACT_CELLS
    share = 1 if small else min(1, SAMPLE_ROWS / rows)
    many = [each for each in worded if share < 1 and (each.distinct is None or each.distinct > FEW_VALUES)]
    _add_values(table_range, many, share)
    _add_values(table_range, [each for each in worded if share == 1 or (each.distinct or 0) <= FEW_VALUES], 1)
    if shapes:
        _add_distinct(table_range, [each for each in measured if share == 1 or each.distinct is None], share)
        _add_histograms(
            table_range, [each for each in measured if each.minimum is not None and not each.masked]
        )
    for each in found:
        if each.masked:
            _mask(each)
    return Profile(rows, found)


def _totals(table_range: TableRange) -> list[ColumnProfile]:
    sketch, columns, sensitive = (
        _SKETCHES.get(table_range.engine_kind),
        table_range.table.columns,
        table_range.sensitive,
    )
    asked = [_aggregates(column, sketch) for column in columns]
    outputs = numbered([build.count(), *(value for each in asked for value in each.values())])
    answer = table_range.fetch(build.select(outputs, table_range.table.name, table_range.in_range()))
    answers = (cell[0].as_py() for cell in answer.columns)
    rows, found = next(answers), []
    for column, names in zip(columns, asked, strict=True):
        facts = {name: next(answers) for name in names}
        each = ColumnProfile(column, rows, column.name in sensitive, rows - facts["filled"])
        each.not_finite = each.filled - facts.get("finite", each.filled)
        each.empties, each.zeros = facts.get("empties"), facts.get("zeros")
        if is_scalar(column):
            _note_range(each, facts)
        alike = each.distinct == 1 and each.filled == rows > 1
        each.constant = alike and column.name not in table_range.table.partition_by
        found.append(each)
    return found


def _aggregates(column: Column, sketch: str | None) -> dict[str, exp.Expr]:
    value, found = build.column(column.name), {"filled": count_filled(column)}
    if pa.types.is_boolean(column.type):
        return {**found, "true": count_if(value)}
    if is_scalar(column):
        found |= {"least": exp.Min(this=finite(column)), "greatest": exp.Max(this=finite(column))}
        found |= {"distinct": build.call(sketch, value)} if sketch else {}
    if is_text(column):
        found["empties"] = count_if(value.eq(build.literal("")))
    elif is_number(column):
        found["zeros"] = count_if(value.eq(0))
    elif pa.types.is_list(column.type):
        found["empties"] = count_if(exp.ArraySize(this=value).eq(0))
    if pa.types.is_floating(column.type):
        found["finite"] = exp.Count(this=finite(column))
    return found


def _note_range(column: ColumnProfile, facts: Mapping[str, Any]) -> None:
    if "true" in facts:
        counts = {False: column.filled - facts["true"], True: facts["true"]}
        seen = sorted((value for value, rows in counts.items() if rows), key=lambda value: -counts[value])
        column.top, column.distinct = [(str(value).lower(), counts[value]) for value in seen], len(seen)
        column.minimum, column.maximum = min(seen, default=None), max(seen, default=None)
        return
    ends = facts["least"], facts["greatest"]
    column.minimum, column.maximum = (end[:LONGEST] if isinstance(end, str) else end for end in ends)
    if not column.filled or (ends[0] == ends[1] and not column.not_finite):
        column.distinct = min(column.filled, 1)
    elif "distinct" in facts:
        column.distinct, column.distinct_is = min(max(facts["distinct"], 2), column.filled), "estimate"


def _add_values(table_range: TableRange, columns: Sequence[ColumnProfile], share: float) -> None:
    counted = count_values(table_range, [each.column for each in columns], share)
    for each in columns:
        values = counted[each.name]
        each.top, each.variants, each.variant_rows = values.top, values.variants, values.variant_rows
        each.sample = share
        _note_distinct(each, values.distinct, share)


def _add_distinct(table_range: TableRange, columns: Sequence[ColumnProfile], share: float) -> None:
    counted = count_distinct(table_range, [each.column for each in columns], share)
    for each in columns:
        _note_distinct(each, counted.get(each.name, 1), share)


def _note_distinct(column: ColumnProfile, count: int, share: float) -> None:
    if share == 1:
        column.distinct, column.distinct_is = count, "exact"
    elif column.distinct is None:
        column.distinct, column.distinct_is = count, "at least"


def _add_histograms(table_range: TableRange, columns: Sequence[ColumnProfile]) -> None:
    bars = histograms(table_range, {each.column: (each.minimum, each.maximum) for each in columns})
    for each in columns:
        each.histogram = bars[each.name]


def _mask(column: ColumnProfile) -> None:
    if column.minimum is not None:
        column.minimum = column.maximum = MASK
    column.zeros = None
    column.top = [(MASK, rows) for _, rows in column.top]
    column.variants = [Variant(MASK, MASK, each.rows) for each in column.variants]
