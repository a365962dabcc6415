"""A script's SELECTs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.errors import EngineError, InputError
from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context, StatementResult
from sqlkit.interpreter.parse.statements import Select
from sqlkit.project.redaction import MASK, is_redacting, redacting
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.user_sql import is_native
from sqlkit.sql.tables import FILE_COLUMN, sensitive_columns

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
    with redacting(lambda: SensitiveMarks(project).of_all(table_names(query))), engine.session():
        return _send(context, engine, _masked(context, engine, query) if is_viewer else query, send)


def _masked(context: Context, engine: Engine, query: exp.Query) -> exp.Query:
    from sqlkit.masking.sources import masked_sources, require_nothing_sensitive

    probe = partial(_send, context, engine, send=engine.query)
    with context.unrecorded():
        if any(map(is_native, query.find_all(exp.Query))):
            require_nothing_sensitive(context.opened, query, probe, engine)
            return query
        query, masked = masked_sources(context.opened, query, probe, engine)
    if masked:
        context.note(f"Masked as sensitive: {', '.join(masked)}. Filters, joins and counts see only {MASK}.")
    return query


def _send(context: Context, engine: Engine, query: exp.Query, send: Callable[[exp.Query], T]) -> T:
    query = context.resolved(query)
    with _readable(context, engine, query), engine.session():
        try:
            try:
                return send(query)
            except (EngineError, InputError):
                if not (engine.embedded and _store_defined(context, engine, query)):
                    raise
                context.result.sent.clear()
                return send(query)
        except MissingError:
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
    with context.piece.placing():
        return _rows(
            replace(context, result=StatementResult("", 0, "rows")),
            query if cap is None else with_limit(query, cap),
        )


@contextmanager
def _readable(context: Context, engine: Engine, query: exp.Query) -> Iterator[None]:
    project = context.opened
    names = table_names(query) & project.tables.keys() if engine.embedded else ()
    with ExitStack() as lent:
        if external := [project.tables[name] for name in sorted(names) if project.tables[name].external]:
            from sqlkit.engines.external_tables import external_tables

            names_files = any(column.name.lower() == FILE_COLUMN for column in query.find_all(exp.Column))
            files = external_tables(engine, project, external, with_file_names=names_files)
            notes = lent.enter_context(files)
            # They name files, whose paths hold the partitions' values.
            in_paths = any(set(table.partition_by) & set(sensitive_columns(table)) for table in external)
            context.note(*(() if in_paths and is_redacting() else notes))
        yield


def _store_defined(context: Context, engine: Engine, query: exp.Query) -> bool:
    """The embedded warehouse follows tables/, but looks at it only when a query misses something."""
    from sqlkit.tasks import defined_tables

    project, named = context.opened, table_names(query)
    tables = [t for t in map(project.stored, defined_tables(project)) if t.name in named and not t.external]
    for table in tables:
        engine.prepare(table)
    return bool(tables)
