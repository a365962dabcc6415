"""Rewrite sqlkit's own SQL for Trino and Presto, where sqlglot's translation is not enough.

Users' SQL is translated by `hiveql.clusters` instead.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.types import sql_type

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)


def rewrite_for_trino(tree: exp.Expr, time_digits: int | None) -> None:
    for node in reversed(list(tree.walk())):
        if (
            isinstance(node, exp.Lateral)
            and type(node.this) is exp.Explode
            and len(node.alias_column_names) == 1
        ):
            # UNNEST would spread a struct over several columns.
            item = build.column("sqlkit_item")
            wrap = build.lambda_function([item], build.call("row", item))
            node.this.set("this", build.call("transform", node.this.this, wrap))
        elif isinstance(node, exp.Bracket) and len(node.expressions) == 1:
            node.replace(_element(node.this, node.expressions[0]))
        elif isinstance(node, exp.ConcatWs):
            separator, *parts = node.expressions
            # Hive takes one array, or several texts; array_join skips NULL, as Hive does.
            node.replace(
                build.call("array_join", parts[0] if len(parts) == 1 else exp.array(*parts), separator)
            )
        elif isinstance(node, exp.Substring) and node.args.get("start") == build.literal(0):
            node.set("start", build.literal(1))
        elif isinstance(node, exp.DataType) and node.this == exp.DType.TIMESTAMP and time_digits:
            node.set("expressions", [exp.DataTypeParam(this=build.literal(time_digits))])
        elif isinstance(node, exp.Literal) and node.meta.get(build.EXACT) and "." not in node.this:
            node.replace(exp.Cast(this=build.literal(node.this), to=sql_type(pa.decimal128(38, 0))))


def convert_compared_values(tree: exp.Expr, types: Mapping[str, pa.DataType]) -> bool:
    """Add Hive's implicit cast where a column is compared with another type. Return whether any was added."""
    changed = False
    for node in list(tree.find_all(*_COMPARISONS)):
        if node.parent_select and is_user_query(node.parent_select):
            continue
        sides = list(node.iter_expressions())
        columns = [side for side in sides if isinstance(side, exp.Column) and side.name.lower() in types]
        values = [side for side in sides if side.unnest().is_string or side.unnest().is_number]
        if len(columns) != 1 or not values:
            continue
        kind = types[columns[0].name.lower()]
        to_cast: Sequence[exp.Expr]
        if pa.types.is_string(kind):
            to_cast = [] if any(value.is_string for value in values) else columns
        else:
            to_cast = [value for value in values if value.is_string]
        for side in to_cast:
            to = sql_type(kind if pa.types.is_temporal(kind) else pa.float64())
            side.replace(exp.TryCast(this=side.copy(), to=to))
            changed = True
    return changed


def _element(collection: exp.Expr, index: exp.Expr) -> exp.Expr:
    if index.is_string:
        return build.call("element_at", collection, index)
    # Hive counts from 0. slice() takes only arrays, so a map with numeric keys is refused, not misread.
    one = build.literal(1)
    item = build.call("element_at", build.call("slice", collection, exp.paren(index) + 1, one), one)
    return build.when(exp.paren(index) >= 0, item)
