"""SQL over the cells of a wide table, whose scans do not grow with its columns."""

from collections.abc import Sequence

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.tables import Column
from sqlkit.table_range import TableRange

# Trino takes no more than 254 arguments.
_ITEMS_AT_ONCE = 200
_GREATEST = "1e300"


def is_number(column: Column) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(test(column.type) for test in kinds)


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def is_scalar(column: Column) -> bool:
    return not (pa.types.is_nested(column.type) or pa.types.is_binary(column.type))


def finite(column: Column, value: exp.Expr | None = None) -> exp.Expr:
    """NULL in place of NaN and the infinities, one of which would spoil a sum or a range."""
    value = value or build.column(column.name)
    if not pa.types.is_floating(column.type):
        return value
    return build.when(exp.Abs(this=value.copy()) < exp.Literal.number(_GREATEST), value)


def double(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DType.DOUBLE))


def count_if(condition: exp.Expr) -> exp.Expr:
    return exp.Count(this=build.when(condition, build.literal(1)))


def count_filled(column: Column) -> exp.Expr:
    value = build.column(column.name)
    return exp.Count(this=value) if is_scalar(column) else count_if(value.is_(exp.null()).not_())


def numbered(values: Sequence[exp.Expr]) -> list[exp.Expr]:
    return [build.named(value, f"c{place}") for place, value in enumerate(values)]


def cell_counts(table_range: TableRange, values: Sequence[exp.Expr], share: float = 1) -> exp.Query:
    """How often each of `values`, all of one type, has each value: rows of `place`, `cell` and `row_count`.

    `share` takes a random sample.
    """
    rows = build.select(numbered(values), table_range.table.name, table_range.in_range())
    if share < 1:
        rows = rows.where(exp.Rand() < exp.Literal.number(f"{share:.6e}"), copy=False)
    items = build.columns(f"c{place}" for place in range(len(values)))
    if table_range.engine_kind == "duckdb":
        return _from_histograms(rows, items)
    return packaged_query(__file__, "cell_counts").bind(
        {}, {"cells": _cells(table_range.engine_kind, rows, items)}
    )


def _from_histograms(rows: exp.Select, items: Sequence[exp.Expr]) -> exp.Select:
    """DuckDB counts by column many times faster than it turns columns into rows."""

    def unnested(name: str, values: exp.Expr) -> exp.Expr:
        return build.named(build.call("unnest", values), name)

    places = unnested("place", build.call("range", build.literal(len(items))))
    maps = unnested("counts", exp.Array(expressions=[build.call("histogram", item) for item in items]))
    keys, counts = (build.call(part, build.column("counts")) for part in ("map_keys", "map_values"))
    signed = exp.cast(build.call("unnest", counts), exp.DType.BIGINT)
    outputs = [build.column("place"), unnested("cell", keys), build.named(signed, "row_count")]
    return build.select(outputs, build.select([places, maps], rows))


def _cells(engine_kind: str, rows: exp.Select, items: Sequence[exp.Expr]) -> exp.Select:
    place, cell = build.column("place"), build.column("cell")
    if engine_kind in ("hive", "spark"):
        alias = exp.TableAlias(this=exp.to_identifier("c"), columns=[place.this.copy(), cell.this.copy()])
        spread = exp.Lateral(
            this=build.call("posexplode", exp.Array(expressions=items)), view=True, alias=alias
        )
        return build.select([place, cell], rows).lateral(spread, copy=False)
    parts = [
        exp.Array(expressions=items[n : n + _ITEMS_AT_ONCE]) for n in range(0, len(items), _ITEMS_AT_ONCE)
    ]
    places = build.call("sequence", build.literal(0), build.literal(len(items) - 1))
    alias = exp.TableAlias(this=exp.to_identifier("c"), columns=[place.this.copy(), cell.this.copy()])
    zipped = exp.Unnest(
        expressions=[places, build.call("concat", *parts) if parts[1:] else parts[0]], alias=alias
    )
    return build.select([place, cell], rows).join(exp.Join(this=zipped, kind="CROSS"), copy=False)
