"""Name and limit the outputs of a statement's SELECT."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build


def with_limit(query: exp.Query, max_rows: int) -> exp.Query:
    """Return the query with LIMIT `max_rows`, unless its own LIMIT is lower or is not a number."""
    if limit := query.args.get("limit"):
        count = limit.args.get("expression")
        if not (count and count.unnest().is_int) or int(count.unnest().name) <= max_rows:
            return query
    query = query.copy()
    query.set("limit", exp.Limit(expression=build.literal(max_rows)))
    return query


def with_output_names(query: exp.Query, keep_repeats: bool = False) -> exp.Query:
    """Return a copy whose columns have Hive's names, so that another SELECT can read them.

    A repeated name is replaced by a unique one, unless `keep_repeats` is set.
    """
    query = query.copy()
    first: exp.Expr = query
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    names, has_star = set(), False
    for number, output in enumerate(list(first.expressions)):
        has_star |= output.is_star
        if output.is_star or isinstance(output, exp.Aliases):
            continue
        name = output.output_name.lower() if isinstance(output, exp.Alias | exp.Column | exp.Dot) else ""
        if name in names and not keep_repeats:
            name = f"sqlkit_c{number}"
        elif name or has_star or _is_table_function(output):
            # After a *, only the engine knows an expression's position.
            names.add(name or "*")
            continue
        output.replace(build.named(output.unalias().copy(), name or f"_c{number}"))
    return query


def untyped_columns(query: exp.Query, schema: pa.Schema) -> set[str]:
    """Return the columns that are a bare NULL. Engines give such a column different types."""
    outputs = query.selects if isinstance(query, exp.Select) else []
    nulls = {output.alias.lower() for output in outputs if isinstance(output.unalias(), exp.Null)}
    return {field.name for field in schema if pa.types.is_null(field.type) or field.name.lower() in nulls}


def require_typed_columns(query: exp.Query, schema: pa.Schema) -> None:
    for name in sorted(untyped_columns(query, schema)):
        raise InputError(f"'{name}' is NULL and has no type. Give it one: CAST(NULL AS string).")


def _is_table_function(output: exp.Expr) -> bool:
    function = output.name.lower() if isinstance(output, exp.Anonymous) else ""
    return isinstance(output, exp.UDTF) or function in (
        "explode",
        "posexplode",
        "inline",
        "stack",
        "json_tuple",
    )
