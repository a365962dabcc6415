"""A script's SELECTs."""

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
    # One more than the cap, to know whether there are more.
    result.rows = _rows(context, query if context.cap is None else with_limit(query, context.cap + 1))
    result.refetch = partial(_again, context, query)


def fetch(context: Context, engine: Engine, query: exp.Query, send: Callable[[exp.Query], T]) -> T:
    """Send a query with its views put in, while its external tables can be read. A viewer's is masked."""
    project = context.opened
    is_viewer = project.role_refusal() is not None
    if not is_viewer and context.result.kind == "rows":
        return _send(context, engine, query, send)
    from sqlkit.masking.columns import SensitiveMarks

    # A view that a viewer reads still works on the true values, and a write's error is recorded.
    with redacting(lambda: SensitiveMarks(project).in_tables(table_names(query))), engine.session():
        return _send(context, engine, _masked(context, engine, query) if is_viewer else query, send)


def _masked(context: Context, engine: Engine, query: exp.Query) -> exp.Query:
    from sqlkit.masking.sources import mask_sources, require_nothing_sensitive

    probe = partial(_send, context, engine, send=engine.query)
    with context.unrecorded():
        if any(map(is_native, query.find_all(exp.Query))):
            require_nothing_sensitive(context.opened, query, probe, engine)
            return query
        query, masked = mask_sources(context.opened, query, probe, engine)
    if masked:
        context.note(f"Masked as sensitive: {', '.join(masked)}. Filters, joins and counts see only {MASK}.")
    return query


def _send(context: Context, engine: Engine, query: exp.Query, send: Callable[[exp.Query], T]) -> T:
    query = context.resolved(query)
    try:
        return send_query(
            engine,
            context.opened,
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
                catalog.require_table(context.opened, engine, name)
        raise


def shape(context: Context, engine: Engine, query: exp.Query) -> pa.Schema:
    with context.unrecorded():
        return fetch(context, engine, with_limit(query, 0), engine.query).schema


def with_limit(query: exp.Query, most: int) -> exp.Query:
    if limit := query.args.get("limit"):
        given = limit.args.get("expression")
        if not (given and given.unnest().is_int) or int(given.unnest().name) <= most:
            return query
    query = query.copy()
    query.set("limit", exp.Limit(expression=build.literal(most)))
    return query


def _rows(context: Context, query: exp.Query) -> pa.Table:
    return fetch(context, context.engine, query, context.engine.query)


def _again(context: Context, query: exp.Query, cap: int | None) -> pa.Table:
    with context.source.locate_errors():
        return _rows(
            replace(context, result=StatementResult("", 0, "rows")),
            query if cap is None else with_limit(query, cap),
        )


def _defined_tables(project: Project) -> list[Table]:
    from sqlkit.tasks import defined_tables

    return defined_tables(project)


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
