"""A result's rows as the series of a quick chart."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pyarrow as pa

from sqlkit.output.exports import as_text
from sqlkit.sql.types import is_number

MOST_BARS = 50
MOST_SERIES = 8
_PERIOD = re.compile(r"(19|20)\d\d(-?[01]\d(-?[0-3]\d( [\d:.]+)?)?)?")
_KEY = re.compile(r"(?i)(^|_)(id|year|month|day|dt|ds)$")


@dataclass(frozen=True)
class Axes:
    """Columns go by position, since two may share a name."""

    x: int
    y: int
    split: int | None = None


@dataclass(frozen=True)
class Series:
    places: list[str]
    lines: dict[str, list[float | None]]
    summed: bool
    """Several rows fell on one point."""
    left_out: str


def measures(rows: pa.Table) -> list[int]:
    return [index for index, field in enumerate(rows.schema) if is_number(field.type)]


def is_time(rows: pa.Table, column: int) -> bool:
    found = [value for value in rows.column(column).to_pylist() if value is not None]
    return bool(found) and all(isinstance(v, date) or _PERIOD.fullmatch(str(v)) for v in found)


def suggest(rows: pa.Table) -> Axes | None:
    """Time, or else the first label that varies, against the first number that is no key."""
    if not (numbers := measures(rows)):
        return None
    y = min(numbers, key=lambda index: bool(_KEY.search(rows.column_names[index])))

    def unsuited(index: int) -> tuple[bool, ...]:
        constant = len(set(map(str, rows.column(index).to_pylist()))) < 2
        return index == y, constant, index in numbers, not is_time(rows, index)

    return Axes(min(range(rows.num_columns), key=unsuited), y)


def series(rows: pa.Table, axes: Axes, most_places: int | None) -> Series:
    """Places keep the order of the rows, except that time runs forwards."""
    xs, ys = _labels(rows, axes.x), rows.column(axes.y).to_pylist()
    names = [rows.column_names[axes.y]] * len(xs) if axes.split is None else _labels(rows, axes.split)
    points: dict[str, dict[str, list[Decimal]]] = defaultdict(lambda: defaultdict(list))
    for name, x, y in zip(names, xs, ys, strict=True):
        if y is not None and math.isfinite(y):
            points[name][x].append(Decimal(str(y)))
    places = sorted(set(xs)) if is_time(rows, axes.x) else list(dict.fromkeys(xs))
    cuts = []
    if most_places and len(places) > most_places:
        cuts.append(f"the first {most_places} of {len(places):,} values of {rows.column_names[axes.x]}")
    if len(points) > MOST_SERIES:
        cuts.append(f"the first {MOST_SERIES} of {len(points):,} series")
    places = places[:most_places]
    lines = {
        name: [float(sum(line[x])) if x in line else None for x in places]
        for name, line in list(points.items())[:MOST_SERIES]
    }
    summed = any(len(point) > 1 for line in points.values() for point in line.values())
    return Series(places, lines, summed, f"Only {' and '.join(cuts)}." if cuts else "")


def _labels(rows: pa.Table, column: int) -> list[str]:
    return ["NULL" if value is None else as_text(value) for value in rows.column(column).to_pylist()]
