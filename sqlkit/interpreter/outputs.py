"""Names for a SELECT's columns, so that another SELECT can read them."""

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build


def named_outputs(query: exp.Query, keep_repeats: bool = False) -> exp.Query:
    """A copy in which each expression has the name that Hive gives it, and no two have the same."""
    query = query.copy()
    first: exp.Expr = query
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    seen, has_star = set(), False
    for number, output in enumerate(list(first.expressions)):
        has_star |= output.is_star
        if output.is_star or isinstance(output, exp.Aliases):
            continue
        name = output.output_name.lower() if isinstance(output, exp.Alias | exp.Column | exp.Dot) else ""
        if name in seen and not keep_repeats:
            name = f"sqlkit_c{number}"
        elif name or has_star or _gives_rows(output):
            # After a *, only the engine knows an expression's place.
            seen.add(name or "*")
            continue
        output.replace(build.named(output.unalias().copy(), name or f"_c{number}"))
    return query


def untyped(query: exp.Query, schema: pa.Schema) -> set[str]:
    """The columns that are a bare NULL, whatever type an engine gives that."""
    outputs = query.selects if isinstance(query, exp.Select) else []
    bare = {output.alias.lower() for output in outputs if isinstance(output.unalias(), exp.Null)}
    return {field.name for field in schema if pa.types.is_null(field.type) or field.name.lower() in bare}


def _gives_rows(output: exp.Expr) -> bool:
    called = output.name.lower() if isinstance(output, exp.Anonymous) else ""
    return isinstance(output, exp.UDTF) or called in (
        "explode",
        "posexplode",
        "inline",
        "stack",
        "json_tuple",
    )
