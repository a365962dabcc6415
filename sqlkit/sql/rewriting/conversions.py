"""Cast a SELECT's values to the types of the target's columns, by Hive's rules on every engine."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import as_user_sql
from sqlkit.sql.tables import Column, Table


def engines_differ(source: pa.DataType, wanted: pa.DataType) -> bool:
    """Return whether a cast depends on the engine: 3.7 becomes 3 on Hive and 4 on DuckDB, and 1.50 '1.5'."""
    types = pa.types
    if source == wanted or types.is_null(source) or types.is_nested(source) or types.is_nested(wanted):
        return False
    if types.is_string(wanted):
        return types.is_floating(source) or types.is_decimal(source) or types.is_timestamp(source)
    if types.is_integer(wanted):
        return types.is_string(source) or types.is_floating(source) or types.is_decimal(source)
    return bool(types.is_string(source) or (types.is_floating(source) and types.is_decimal(wanted)))


def convert_rows(rows: exp.Query, schema: pa.Schema, table: Table, origin: str) -> exp.Query:
    """Return `rows` with Hive's cast on each column where the engine's own cast would give another value."""
    casts = {
        field.name: build.typed(build.column(field.name), column)
        for field in schema
        if (column := table.find(field.name)) and engines_differ(field.type, column.type)
    }
    outputs = [casts.get(name) or build.column(name) for name in schema.names]
    return as_user_sql(build.select(outputs, rows), origin) if casts else rows


def lossy_rows(
    rows: exp.Query, schema: pa.Schema, table: Table, quiet: bool, origin: str
) -> exp.Query | None:
    """Select the rows with a value that a cast would lose, or return None if there can be none.

    `quiet` means that the engine's own cast loses such a value silently. Otherwise that cast fails.
    """
    tests = [
        _is_lost(column)
        for field in schema
        if (column := table.find(field.name)) and field.type != column.type and _can_lose(column.type)
        if quiet or engines_differ(field.type, column.type)
    ]
    if not tests:
        return None
    lossy = build.select([exp.Star()], rows, build.any_of(tests))
    return lossy if quiet else as_user_sql(lossy, origin)


def _can_lose(kind: pa.DataType) -> bool:
    return not (pa.types.is_string(kind) or pa.types.is_nested(kind))


def _is_lost(column: Column) -> exp.Expr:
    original = build.column(column.name)
    converted = build.typed(original, column).unalias()
    lost: exp.Expr = converted.is_(exp.null())
    if pa.types.is_integer(column.type):
        # A number that is too large wraps around.
        gap = exp.cast(converted, exp.DType.DOUBLE) - exp.cast(original, exp.DType.DOUBLE)
        lost = lost.or_(build.call("abs", gap) >= 1)
    return original.is_(exp.null()).not_().and_(lost)
