"""Make values those of a column, as Hive does on the way into a table."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter.partition_spec import DEFAULT_PARTITION
from sqlkit.sql import build
from sqlkit.sql.tables import NANOSECONDS, Column
from sqlkit.sql.types import length_of


def has_nanoseconds(kind: pa.DataType) -> bool:
    return str(pa.timestamp("ns")) in str(kind)


def fitted(value: exp.Expr, kind: pa.DataType | None, column: Column) -> exp.Expr:
    """`kind` is the value's type; None for a bare NULL."""
    if kind is None:
        return build.typed(exp.null(), column).unalias()
    if has_nanoseconds(kind) and "timestamp" in str(column.type) and not has_nanoseconds(column.type):
        raise InputError(
            f"{column.name} holds microseconds, and would lose nanoseconds. Create its table with "
            f"TBLPROPERTIES ('{NANOSECONDS}'='{column.name}')."
        )
    if pa.types.is_nested(kind) or pa.types.is_nested(column.type):
        given = Column("", kind).formatted_type
        if given.lower() != Column("", column.type).formatted_type.lower():
            raise InputError(
                f"{column.name} is {column.formatted_type}, and Hive does not convert {given} to that."
            )
        return value
    if kind != column.type:
        value = build.typed(value, column).unalias()
    if length := length_of(column.hive_type):
        value = exp.Anonymous(this="substr", expressions=[value, build.literal(1), build.literal(length)])
        return build.call("rtrim", value) if column.hive_type.is_type(exp.DType.CHAR) else value
    return value


def as_partition(value: exp.Expr, column: Column) -> exp.Expr:
    """Hive files NULL and the empty string under a name of its own, and gives that name back."""
    if not pa.types.is_string(column.type):
        return value
    return build.when(value.neq(build.literal("")), value, build.literal(DEFAULT_PARTITION))
