"""Values that no cast brings into a column as Hive would: text that is too long, and nested values."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.rewriting.conversions import engines_differ
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import length_of


def overlong_rows(rows: exp.Query, given: pa.Schema, table: Table) -> exp.Query | None:
    """Those with text that is too long for its char or varchar. Hive would cut it, and DuckDB keep it."""
    tests = []
    for column in filter(None, map(table.find, given.names)):
        if length := column.declared and length_of(column.hive_type):
            text = build.text(build.column(column.name))
            text = build.call("rtrim", text) if column.hive_type.is_type(exp.DType.CHAR) else text
            tests.append(build.call("length", text) > length)
    return build.select([exp.Star()], rows, build.any_of(tests)) if tests else None


def require_same_parts(given: pa.Schema, table: Table) -> None:
    """Hive casts nothing inside a nested value, and another engine would do it by its own rules."""
    for field in given:
        column = table.find(field.name)
        if column and pa.types.is_nested(field.type) and _parts_differ(field.type, column.type):
            raise InputError(
                f"{column.name} of {table.short_name} is {column.formatted_type}, and Hive does not convert "
                f"{Column('', field.type).formatted_type} to that. Cast each part."
            )


def _parts_differ(given: pa.DataType, wanted: pa.DataType) -> bool:
    if not (pa.types.is_nested(given) and pa.types.is_nested(wanted)):
        return engines_differ(given, wanted)
    ours, theirs = (
        {kind.field(n).name.lower(): kind.field(n).type for n in range(kind.num_fields)}
        for kind in (given, wanted)
    )
    by_name = ours.keys() == theirs.keys()
    pairs = zip(ours.values(), [theirs[name] for name in ours] if by_name else theirs.values(), strict=False)
    return any(_parts_differ(*pair) for pair in pairs)
