"""The aggregates and window functions whose SQL depends on their arguments."""

import pyarrow as pa

from sqlkit.sql.hiveql.casts import digits
from sqlkit.sql.hiveql.clusters import operators
from sqlkit.sql.hiveql.clusters.functions import Use, member, named
from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.values import BIGINT, DOUBLE, Value, in_hive


@named("count")
def _count(use: Use, *values: Value) -> str:
    counted = values[0].sql if values else "*"
    if values[1:]:
        complete = " AND ".join(f"{value.sql} IS NOT NULL" for value in values)
        row = f"{'struct' if use.target.is_spark else 'ROW'}({', '.join(value.sql for value in values)})"
        counted = f"CASE WHEN {complete} THEN {row} END"
    if use.distinct and use.over:
        items = use.target.helper("collected", counted, over=use.over)
        return f"CAST(cardinality(array_distinct({items})) AS BIGINT)"
    return use.of("count", counted)


@named("sum", "avg")
def _total(use: Use, value: Value) -> str:
    if not pa.types.is_decimal(value.type):
        return use.target.call(use.name, [value], use.over, use.distinct).sql
    whole, scale = digits(value.type)
    if use.name == "sum" or use.target.is_spark:
        # Spark would average a short decimal as a double.
        wide = (
            f"CAST({value.sql} AS DECIMAL({max(whole + scale, 12)}, {scale}))"
            if use.name == "avg"
            else value.sql
        )
        return use.helper("try", use.of(use.name, wide), use.target.type(use.kind))
    total = Value(use.of("sum", value.sql), pa.decimal128(38, scale))
    count = cast(use.target, Value(use.of("count", value.sql), BIGINT), pa.decimal128(19, 0))
    return operators.divided(use.target, total, count, use.kind).sql


@named("min", "max")
def _bound(use: Use, value: Value) -> str:
    if not pa.types.is_nested(value.type):
        return use.target.call(use.name, [value], use.over).sql
    if not pa.types.is_struct(value.type) or any(pa.types.is_nested(field.type) for field in value.type):
        raise use.target.unknown(f"{use.name}() of {in_hive(value.type)}")
    ranks = []
    for field in (member(use.target, value, name).sql for name in value.type.names):
        # A NULL field loses. Trino compares no NULL, so there it becomes an empty array.
        ranks.append(f"{field} IS {'NOT ' * (use.name == 'max')}NULL")
        ranks.append(
            field if use.target.is_spark else f"filter(ARRAY[{field}], _field -> _field IS NOT NULL)"
        )
    rank = f"{'struct' if use.target.is_spark else 'ROW'}({', '.join(ranks)})"
    return f"{use.name}_by({value.sql}, CASE WHEN {value.sql} IS NOT NULL THEN {rank} END){use.over}"


@named("collect_list", "collect_set")
def _collect(use: Use, value: Value) -> str:
    items = use.helper("collected", value)
    # Spark's own collect_set() loses the order of the rows, which Hive keeps.
    return f"array_distinct({items})" if use.name == "collect_set" else items


@named("percentile")
def _percentile(use: Use, value: Value, share: Value) -> str:
    whole = use.cast(use.target.read("bigint", value), BIGINT)
    shares = f"CAST({share.sql} AS {use.target.type(use.kind)})"
    if use.target.is_spark:
        return use.helper("percentile_of", whole, shares)
    items = f"array_sort({use.helper('collected', whole)})"
    return use.target.helper("interpolated" if use.kind == DOUBLE else "interpolated_each", items, shares)


@named("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
def _ranking(use: Use, *tiles: Value) -> str:
    return f"CAST({use.of(use.name, *(each.sql for each in tiles))} AS {use.target.type(use.kind)})"


@named("lag", "lead")
def _neighbour(use: Use, value: Value, steps: Value | None = None, otherwise: Value | None = None) -> str:
    return use.of(
        use.name, value.sql, steps.sql if steps else "1", *[use.cast(otherwise)] if otherwise else []
    )


@named("first_value", "last_value")
def _edge(use: Use, value: Value, skips_nulls: Value | None = None) -> str:
    skip = " IGNORE NULLS" if skips_nulls and skips_nulls.sql == "TRUE" else ""
    return f"{use.name}({value.sql}){skip}{use.over}"
