"""The values of many columns, counted in one scan."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.qa.column_sql import cell_counts, double, finite
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.tables import Column
from sqlkit.table_range import TableRange

LONGEST = 200
_MOST_VALUES = 5
_MOST_SPELLINGS = 20
_SPACES = "[ \t\r\n\u00a0\u3000]"


@dataclass(frozen=True)
class Variant:
    """A value that differs from a commoner one only by spaces or case."""

    value: str
    usual: str
    rows: int


@dataclass
class Values:
    distinct: int = 0
    top: list[tuple[str, int]] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)
    variant_rows: int = 0
    """Of all such spellings, listed or not."""


def count_values(table_range: TableRange, columns: Sequence[Column], share: float = 1) -> dict[str, Values]:
    if not columns:
        return {}
    settings = {
        "folded": _folded(),
        "longest": LONGEST,
        "most": _MOST_VALUES,
        "most_spellings": _MOST_SPELLINGS,
    }
    query = packaged_query(__file__, "telling_values").bind(
        settings, {"counts": _counts(table_range, columns, share)}
    )
    found = {column.name: Values() for column in columns}
    for row in table_range.fetch(query).sort_by("standing").to_pylist():
        values = found[columns[row["place"]].name]
        values.distinct = row["value_count"]
        if row["standing"] <= _MOST_VALUES:
            values.top.append((row["cell"], row["row_count"]))
        if row["usual"] is not None:
            values.variants.append(Variant(row["cell"], row["usual"], row["row_count"]))
            values.variant_rows = int(row["rows_alike"])
    return found


def count_distinct(table_range: TableRange, columns: Sequence[Column], share: float = 1) -> dict[str, int]:
    if not columns:
        return {}
    query = packaged_query(__file__, "distinct_cells").bind(
        {}, {"counts": _counts(table_range, columns, share)}
    )
    return {columns[row["place"]].name: row["value_count"] for row in table_range.fetch(query).to_pylist()}


def variant_rows(table_range: TableRange, name: str) -> exp.Query:
    """It names no value, so it may be shown for a sensitive column too."""
    settings = {
        "value": build.column(name),
        "folded": _folded(),
        "columns": build.columns(table_range.table.names),
    }
    return packaged_query(__file__, "rarer_spellings").bind(settings, {"looked_at": table_range.rows()})


def _counts(table_range: TableRange, columns: Sequence[Column], share: float) -> exp.Query:
    texts = [build.text(build.column(column.name)) for column in columns]
    return cell_counts(table_range, texts, share)


def _folded() -> exp.Expr:
    lower = exp.Lower(this=build.column("cell"))
    return exp.func("regexp_replace", lower, build.literal(_SPACES), build.literal(""), dialect="hive")


BARS = 16
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class _Scale:
    low: float
    width: float
    bars: int


def histograms(table_range: TableRange, ranges: Mapping[Column, tuple[Any, Any]]) -> dict[str, list[int]]:
    """Rows per bar. Bars are equally wide and start at the least value; whole numbers are never split."""
    if not ranges:
        return {}
    scales = [_scale(column, *ends) for column, ends in ranges.items()]
    places = [
        exp.Floor(
            this=exp.Div(
                this=exp.paren(_number(c) - _exactly(s.low)), expression=_exactly(s.width), typed=True
            )
        )
        for c, s in zip(ranges, scales, strict=True)
    ]
    found = table_range.fetch(cell_counts(table_range, places))
    bars = [[0] * scale.bars for scale in scales]
    for place, bar, count in zip(*found.to_pydict().values(), strict=True):
        bars[place][max(0, min(int(bar), len(bars[place]) - 1))] += count
    return {column.name: counts for column, counts in zip(ranges, bars, strict=True)}


def _scale(column: Column, least: Any, greatest: Any) -> _Scale:
    low, high = _as_float(least), _as_float(greatest)
    if pa.types.is_integer(column.type) or pa.types.is_temporal(column.type):
        width = math.ceil((high - low + 1) / BARS)
        return _Scale(low, width, int((high - low) // width) + 1)
    return _Scale(low, step, BARS) if (step := (high - low) / BARS) else _Scale(low, 1, 1)


def _as_float(value: Any) -> float:
    if isinstance(value, date):
        return ((value.date() if isinstance(value, datetime) else value) - _EPOCH).days
    return float(value)


def _number(column: Column) -> exp.Expr:
    if not pa.types.is_temporal(column.type):
        return double(finite(column))
    day = exp.cast(build.column(column.name), exp.DType.DATE)
    return double(exp.DateDiff(this=day, expression=build.literal(_EPOCH), unit=exp.var("DAY")))


def _exactly(number: float) -> exp.Expr:
    """With an exponent, every engine reads a double."""
    digits = exp.Literal.number(f"{abs(number):.17e}")
    return exp.paren(exp.Neg(this=digits)) if number < 0 else digits
