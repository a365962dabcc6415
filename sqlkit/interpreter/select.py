"""SELECT and EXPLAIN, and the helpers that run the SELECT inside another statement."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.engines.external_tables import send_query
from sqlkit.errors import InputError
from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context, StatementResult
from sqlkit.project import Project
from sqlkit.project.redaction import MASK, redacting
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.user_sql import is_native
from sqlkit.sql.scripts.outputs import with_limit
from sqlkit.sql.scripts.statements import Select
from sqlkit.sql.tables import Table

T = TypeVar("T")
_KEPT_ROWS = 100_000


def select(context: Context, statement: Select) -> None:
    result, query = context.result, statement.query
    if statement.explain:
        plan = fetch(context, context.engine, query, context.engine.explain)
        result.rows = pa.table({"plan": pa.array(plan, pa.string())})
        return
    if context.project.temporary and context.cap is not None:
        # The query cannot be sent again for a download, because its tables end with the script.
        result.rows = _fetch_rows(context, with_limit(query, (kept := max(context.cap, _KEPT_ROWS)) + 1))
        result.refetch = partial(_kept_rows, result.rows, kept)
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


def _fetch_rows(context: Context, query: exp.Query) -> pa.Table:
    return fetch(context, context.engine, query, context.engine.query)


def _refetch(context: Context, query: exp.Query, cap: int | None) -> pa.Table:
    with context.source.locate_errors():
        return _fetch_rows(
            replace(context, result=StatementResult("", 0, "rows")),
            query if cap is None else with_limit(query, cap),
        )


def _kept_rows(rows: pa.Table, kept: int, cap: int | None) -> pa.Table:
    if rows.num_rows > kept and (cap is None or cap > rows.num_rows):
        raise InputError(
            f"This has over {kept:,} rows, and its temporary tables are gone. Use `sqlkit sql --format csv`."
        )
    return rows


def _defined_tables(project: Project) -> list[Table]:
    from sqlkit.tasks import defined_tables

    return defined_tables(project)
