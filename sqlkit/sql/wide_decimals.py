"""Hive casts a decimal to text or a double by way of decimal(38, 18), so more digits are lost or NULL."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build

_WIDE = "sqlkit_wide_decimal"


def whole_cast(value: exp.Expr, kind: pa.DataType, to: exp.DType) -> exp.Expr:
    """A cast of a value of `kind` that sees all its digits, on any engine."""
    cast = exp.Cast(this=value.copy(), to=exp.DataType(this=to))
    if pa.types.is_decimal(kind) and (kind.scale > 18 or kind.precision - kind.scale > 20):
        cast.meta[_WIDE] = True
    return cast


def keep_digits_on_hive(tree: exp.Expr) -> None:
    for cast in [cast for cast in tree.find_all(exp.Cast) if cast.meta.get(_WIDE)]:
        cast.set("this", build.call("concat", cast.this, build.literal("")))
