"""Generate the aggregates and window functions whose SQL depends on their arguments."""

import pyarrow as pa

from sqlkit.sql.hiveql.casts import digits
from sqlkit.sql.hiveql.clusters import operators
from sqlkit.sql.hiveql.clusters.functions import FunctionCall, member, register
from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.values import BIGINT, DOUBLE, Value, hive_name


@register("count")
def _count(call: FunctionCall, *values: Value) -> str:
    counted = values[0].sql if values else "*"
    if values[1:]:
        complete = " AND ".join(f"{value.sql} IS NOT NULL" for value in values)
        row = f"{'struct' if call.target.is_spark else 'ROW'}({', '.join(value.sql for value in values)})"
        counted = f"CASE WHEN {complete} THEN {row} END"
    if call.distinct and call.over:
        items = call.target.helper("collected", counted, over=call.over)
        return f"CAST(cardinality(array_distinct({items})) AS BIGINT)"
    return call.render("count", counted)


@register("sum", "avg")
def _sum_or_avg(call: FunctionCall, value: Value) -> str:
    if not pa.types.is_decimal(value.type):
        return call.target.call(call.name, [value], call.over, call.distinct).sql
    whole, scale = digits(value.type)
    if call.name == "sum" or call.target.is_spark:
        # Spark would average a short decimal as a double.
        wide = (
            f"CAST({value.sql} AS DECIMAL({max(whole + scale, 12)}, {scale}))"
            if call.name == "avg"
            else value.sql
        )
        return call.helper("try", call.render(call.name, wide), call.target.type(call.kind))
    total = Value(call.render("sum", value.sql), pa.decimal128(38, scale))
    count = cast(call.target, Value(call.render("count", value.sql), BIGINT), pa.decimal128(19, 0))
    return operators.divide(call.target, total, count, call.kind).sql


@register("min", "max")
def _min_or_max(call: FunctionCall, value: Value) -> str:
    if not pa.types.is_nested(value.type):
        return call.target.call(call.name, [value], call.over).sql
    if not pa.types.is_struct(value.type) or any(pa.types.is_nested(field.type) for field in value.type):
        raise call.target.refusal(f"{call.name}() of {hive_name(value.type)}")
    ranks = []
    for field in (member(call.target, value, name).sql for name in value.type.names):
        # A NULL field is never chosen. Trino cannot compare NULL, so there it becomes an empty array.
        ranks.append(f"{field} IS {'NOT ' * (call.name == 'max')}NULL")
        ranks.append(
            field if call.target.is_spark else f"filter(ARRAY[{field}], _field -> _field IS NOT NULL)"
        )
    rank = f"{'struct' if call.target.is_spark else 'ROW'}({', '.join(ranks)})"
    return f"{call.name}_by({value.sql}, CASE WHEN {value.sql} IS NOT NULL THEN {rank} END){call.over}"


@register("collect_list", "collect_set")
def _collect(call: FunctionCall, value: Value) -> str:
    items = call.helper("collected", value)
    # Spark's own collect_set() loses the order of the rows, which Hive keeps.
    return f"array_distinct({items})" if call.name == "collect_set" else items


@register("percentile")
def _percentile(call: FunctionCall, value: Value, share: Value) -> str:
    whole = call.cast(call.target.coerce("bigint", value), BIGINT)
    shares = f"CAST({share.sql} AS {call.target.type(call.kind)})"
    if call.target.is_spark:
        return call.helper("percentile_of", whole, shares)
    items = f"array_sort({call.helper('collected', whole)})"
    return call.target.helper("interpolated" if call.kind == DOUBLE else "interpolated_each", items, shares)


@register("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
def _ranking(call: FunctionCall, *tiles: Value) -> str:
    return f"CAST({call.render(call.name, *(each.sql for each in tiles))} AS {call.target.type(call.kind)})"


@register("lag", "lead")
def _lag_or_lead(
    call: FunctionCall, value: Value, ctes: Value | None = None, otherwise: Value | None = None
) -> str:
    return call.render(
        call.name, value.sql, ctes.sql if ctes else "1", *[call.cast(otherwise)] if otherwise else []
    )


@register("first_value", "last_value")
def _first_or_last(call: FunctionCall, value: Value, skips_nulls: Value | None = None) -> str:
    skip = " IGNORE NULLS" if skips_nulls and skips_nulls.sql == "TRUE" else ""
    return f"{call.name}({value.sql}){skip}{call.over}"
