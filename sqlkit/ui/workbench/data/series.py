"""Turn a result's rows into the series of a quick chart."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pyarrow as pa

from sqlkit.output.exports import as_text
from sqlkit.sql.types import is_number

_MAX_SERIES = 8
_TIME_TEXT = re.compile(r"(19|20)\d\d(-?[01]\d(-?[0-3]\d( [\d:.]+)?)?)?")
_KEY_NAME = re.compile(r"(?i)(^|_)(id|year|month|day|dt|ds)$")


@dataclass(frozen=True)
class Axes:
    """The columns of a chart. They are indexes, because two columns may have the same name."""

    x: int
    y: int
    split: int | None = None


@dataclass(frozen=True)
class ChartData:
    x_values: list[str]
    series: dict[str, list[float | None]]
    summed: bool
    """Whether any point is the sum of several rows."""
    left_out: str
    """A note about what the chart omits, or ""."""


def number_columns(rows: pa.Table) -> list[int]:
    return [index for index, field in enumerate(rows.schema) if is_number(field.type)]


def is_time(rows: pa.Table, column: int) -> bool:
    values = [value for value in rows.column(column).to_pylist() if value is not None]
    return bool(values) and all(isinstance(v, date) or _TIME_TEXT.fullmatch(str(v)) for v in values)


def suggest_axes(rows: pa.Table) -> Axes | None:
    """Choose a time or else the first varying label for x, and the first number that is not a key for y."""
    if not (numbers := number_columns(rows)):
        return None
    y = min(numbers, key=lambda index: bool(_KEY_NAME.search(rows.column_names[index])))

    def drawbacks(index: int) -> tuple[bool, ...]:
        constant = len(set(map(str, rows.column(index).to_pylist()))) < 2
        return index == y, constant, index in numbers, not is_time(rows, index)

    return Axes(min(range(rows.num_columns), key=drawbacks), y)


def chart_data(rows: pa.Table, axes: Axes, max_x_values: int | None) -> ChartData:
    """Group the rows into series. The x values keep the order of the rows, except that times are sorted."""
    xs, ys = _labels(rows, axes.x), rows.column(axes.y).to_pylist()
    names = [rows.column_names[axes.y]] * len(xs) if axes.split is None else _labels(rows, axes.split)
    points: dict[str, dict[str, list[Decimal]]] = defaultdict(lambda: defaultdict(list))
    for name, x, y in zip(names, xs, ys, strict=True):
        if y is not None and math.isfinite(y):
            points[name][x].append(Decimal(str(y)))
    x_values = sorted(set(xs)) if is_time(rows, axes.x) else list(dict.fromkeys(xs))
    limits = []
    if max_x_values and len(x_values) > max_x_values:
        limits.append(f"the first {max_x_values} of {len(x_values):,} values of {rows.column_names[axes.x]}")
    if len(points) > _MAX_SERIES:
        limits.append(f"the first {_MAX_SERIES} of {len(points):,} series")
    x_values = x_values[:max_x_values]
    series = {
        name: [float(sum(by_x[x])) if x in by_x else None for x in x_values]
        for name, by_x in list(points.items())[:_MAX_SERIES]
    }
    summed = any(len(values) > 1 for by_x in points.values() for values in by_x.values())
    return ChartData(x_values, series, summed, f"Only {' and '.join(limits)}." if limits else "")


def _labels(rows: pa.Table, column: int) -> list[str]:
    return ["NULL" if value is None else as_text(value) for value in rows.column(column).to_pylist()]
