"""A SELECT's values on their way into columns of other types. Hive casts them, and so does every engine."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import as_user_sql
from sqlkit.sql.tables import Column, Table


def engines_differ(given: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a cast depends on the engine: 3.7 is 3 to Hive and 4 to DuckDB, and 1.50 is spelt 1.5."""
    types = pa.types
    if given == wanted or types.is_null(given) or types.is_nested(given) or types.is_nested(wanted):
        return False
    if types.is_string(wanted):
        return types.is_floating(given) or types.is_decimal(given) or types.is_timestamp(given)
    if types.is_integer(wanted):
        return types.is_string(given) or types.is_floating(given) or types.is_decimal(given)
    return bool(types.is_string(given) or (types.is_floating(given) and types.is_decimal(wanted)))


def convert_rows(rows: exp.Query, given: pa.Schema, table: Table, origin: str) -> exp.Query:
    """`rows`, with Hive's cast on each column for which an engine's own would give another value."""
    casts = {
        field.name: build.typed(build.column(field.name), column)
        for field in given
        if (column := table.find(field.name)) and engines_differ(field.type, column.type)
    }
    outputs = [casts.get(name) or build.column(name) for name in given.names]
    return as_user_sql(build.select(outputs, rows), origin) if casts else rows


def lossy_rows(rows: exp.Query, given: pa.Schema, table: Table, quiet: bool, origin: str) -> exp.Query | None:
    """Those with a value that a cast would lose. Unless it is `quiet`, an engine's own cast fails instead."""
    tests = [
        _is_lost(column)
        for field in given
        if (column := table.find(field.name)) and field.type != column.type and _can_lose(column.type)
        if quiet or engines_differ(field.type, column.type)
    ]
    if not tests:
        return None
    unfit = build.select([exp.Star()], rows, build.any_of(tests))
    return unfit if quiet else as_user_sql(unfit, origin)


def _can_lose(kind: pa.DataType) -> bool:
    return not (pa.types.is_string(kind) or pa.types.is_nested(kind))


def _is_lost(column: Column) -> exp.Expr:
    given = build.column(column.name)
    kept = build.typed(given, column).unalias()
    lost: exp.Expr = kept.is_(exp.null())
    if pa.types.is_integer(column.type):
        # Too great a number wraps around.
        gap = exp.cast(kept, exp.DType.DOUBLE) - exp.cast(given, exp.DType.DOUBLE)
        lost = lost.or_(build.call("abs", gap) >= 1)
    return given.is_(exp.null()).not_().and_(lost)
