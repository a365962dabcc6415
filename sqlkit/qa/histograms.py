"""The shapes of all numbers and times, in one scan."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.qa.cells import cell_counts, double, finite
from sqlkit.qa.table_range import TableRange
from sqlkit.sql import build
from sqlkit.sql.tables import Column

BARS = 16
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class _Scale:
    low: float
    width: float
    bars: int


def histograms(subject: TableRange, ranges: Mapping[Column, tuple[Any, Any]]) -> dict[str, list[int]]:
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
    found = subject.fetch(cell_counts(subject, places))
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
