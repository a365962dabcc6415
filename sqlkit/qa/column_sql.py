"""Small SQL expressions that the QA queries share."""

from collections.abc import Iterable

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.tables import Column

_MAX_FINITE = "1e300"


def is_scalar(column: Column) -> bool:
    return not (pa.types.is_nested(column.type) or pa.types.is_binary(column.type))


def finite(column: Column, value: exp.Expr | None = None) -> exp.Expr:
    """Replace NaN and infinity with NULL, since one of them would ruin a sum or a range."""
    value = value or build.column(column.name)
    if not pa.types.is_floating(column.type):
        return value
    return build.when(exp.Abs(this=value.copy()) < exp.Literal.number(_MAX_FINITE), value)


def as_double(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DType.DOUBLE))


def count_if(condition: exp.Expr) -> exp.Expr:
    return exp.Count(this=build.when(condition, build.literal(1)))


def count_not_null(column: Column) -> exp.Expr:
    value = build.column(column.name)
    return exp.Count(this=value) if is_scalar(column) else count_if(value.is_(exp.null()).not_())


def numbered(values: Iterable[exp.Expr], prefix: str = "c") -> list[exp.Expr]:
    """Give the values the aliases c0, c1 and so on."""
    return [build.named(value, f"{prefix}{index}") for index, value in enumerate(values)]
