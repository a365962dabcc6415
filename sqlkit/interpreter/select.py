"""SELECT and EXPLAIN, and the helpers that run the SELECT inside another statement."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.engines.external_tables import send_query
from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context, StatementResult
from sqlkit.interpreter.parse.statements import Select
from sqlkit.project import Project
from sqlkit.project.redaction import MASK, redacting
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.user_sql import is_native
from sqlkit.sql.tables import Table

T = TypeVar("T")


def select(context: Context, statement: Select) -> None:
    result, query = context.result, statement.query
    if statement.explain:
        plan = fetch(context, context.engine, query, context.engine.explain)
        result.rows = pa.table({"plan": pa.array(plan, pa.string())})
        return
    # Fetch one row more than the cap, to detect that the result is truncated.
    result.rows = _fetch_rows(context, query if context.cap is None else with_limit(query, context.cap + 1))
    result.refetch = partial(_refetch, context, query)


def fetch(context: Context, engine: Engine, query: exp.Query, send: Callable[[exp.Query], T]) -> T:
    """Call `send` with the query: views expanded, external tables readable, and masked for a viewer."""
    project = context.project
    is_viewer = project.role_refusal() is not None
    if not is_viewer and context.result.kind == "rows":
        return _send(context, engine, query, send)
    from sqlkit.masking.columns import SensitiveMarks, redacting_metastore

    # Errors are redacted: a view that a viewer reads works on the true values, and a write's error is stored.
    tables = table_names(query)
    with (
        redacting(lambda: SensitiveMarks(project).in_tables(tables)),
        engine.session(),
        redacting_metastore(project, engine, tables),
    ):
        return _send(context, engine, _mask_for_viewer(context, engine, query) if is_viewer else query, send)


def _mask_for_viewer(context: Context, engine: Engine, query: exp.Query) -> exp.Query:
    from sqlkit.masking.sources import mask_sources, require_nothing_sensitive

    probe = partial(_send, context, engine, send=engine.query)
    with context.hide_sql():
        if any(map(is_native, query.find_all(exp.Query))):
            require_nothing_sensitive(context.project, query, probe, engine)
            return query
        query, masked = mask_sources(context.project, query, probe, engine)
    if masked:
        context.note(f"Masked as sensitive: {', '.join(masked)}. Filters, joins and counts see only {MASK}.")
    return query


def _send(context: Context, engine: Engine, query: exp.Query, send: Callable[[exp.Query], T]) -> T:
    query = context.resolve(query)
    try:
        return send_query(
            engine,
            context.project,
            query,
            send,
            _defined_tables,
            on_warnings=lambda warnings: context.note(*warnings),
            on_retry=context.result.sent.clear,
        )
    except MissingError:
        # `require_table` raises a better error, which suggests a similar name.
        with engine.session():
            for name in sorted(table_names(query)):
                catalog.require_table(context.project, engine, name)
        raise


def query_schema(context: Context, engine: Engine, query: exp.Query) -> pa.Schema:
    with context.hide_sql():
        return fetch(context, engine, with_limit(query, 0), engine.query).schema


def with_limit(query: exp.Query, max_rows: int) -> exp.Query:
    """Return the query with LIMIT `max_rows`, unless its own LIMIT is lower or is not a number."""
    if limit := query.args.get("limit"):
        count = limit.args.get("expression")
        if not (count and count.unnest().is_int) or int(count.unnest().name) <= max_rows:
            return query
    query = query.copy()
    query.set("limit", exp.Limit(expression=build.literal(max_rows)))
    return query


def _fetch_rows(context: Context, query: exp.Query) -> pa.Table:
    return fetch(context, context.engine, query, context.engine.query)


def _refetch(context: Context, query: exp.Query, cap: int | None) -> pa.Table:
    with context.source.locate_errors():
        return _fetch_rows(
            replace(context, result=StatementResult("", 0, "rows")),
            query if cap is None else with_limit(query, cap),
        )


def _defined_tables(project: Project) -> list[Table]:
    from sqlkit.tasks import defined_tables

    return defined_tables(project)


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


def _is_table_function(output: exp.Expr) -> bool:
    function = output.name.lower() if isinstance(output, exp.Anonymous) else ""
    return isinstance(output, exp.UDTF) or function in (
        "explode",
        "posexplode",
        "inline",
        "stack",
        "json_tuple",
    )
