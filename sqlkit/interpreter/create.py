"""CREATE DATABASE, TABLE and VIEW."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.interpreter import catalog, drop, local_paths, metastore
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.insert import has_nanoseconds, insert
from sqlkit.interpreter.parse.statements import CreateDatabase, CreateTable, CreateView, Insert
from sqlkit.interpreter.parse.token_reader import internal_database_error
from sqlkit.interpreter.select import fetch, named_outputs, untyped, with_limit
from sqlkit.masking.columns import sensitive_in
from sqlkit.project.local_metastore import TableEntry, ViewEntry
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import mark_user_sql
from sqlkit.sql.rewriting.substitution import expand_views
from sqlkit.sql.tables import SENSITIVE, Column, Table, sensitive_columns, short_name, with_nanoseconds
from sqlkit.sql.types import type_name

MOST_COLUMNS = 2_000
# DuckDB's own.
_RESERVED = re.compile(r"main|temp|system|memory|information_schema|pg_catalog|sqlkit_warehouse")
_FORMATS = ("textfile", "json", "orc", "parquet", "avro", "rcfile", "sequencefile")
_FORMAT = ("stored_as", "text_format", "serde", "serde_properties")


def database(context: Context, statement: CreateDatabase) -> None:
    name, settings = statement.database, context.opened.connection(context.connection)
    if name in context.engine.databases():
        if not statement.if_not_exists:
            raise InputError(f"the database '{name}' is there already.")
        context.result.message = f"The database {name} is there already."
        return
    listed = settings.writable if isinstance(settings.writable, list) else []
    if not any(pattern.lower().startswith(f"{name}.") for pattern in listed):
        context.opened.require_writable(context.connection, f"{name}.*")
    if (engine := context.writer).capabilities.own_metastore:
        engine.create_database(name)
        metastore.note_change(context, name)
    elif _RESERVED.fullmatch(name):
        raise InputError(f"the embedded engine keeps the name '{name}' for itself; choose another.")
    else:
        with metastore.changing(context, name) as made:
            made.databases[name] = statement.comment
    context.result.message = f"Created the database {name}."


def table(context: Context, statement: CreateTable) -> None:
    with metastore.making(context, statement.table.name):
        _table(context, statement)


def _table(context: Context, statement: CreateTable) -> None:
    name = statement.table.name
    if _is_there(context, name, statement.if_not_exists):
        return
    new = _in_lower_case(_completed(context, statement))
    sensitive_columns(new)
    if context.embedded:
        _create_here(context, new, is_filled=statement.query is not None)
    else:
        _create_on_cluster(context, new, None if statement.has_format else statement.like)
    if statement.query is None:
        context.result.message = f"Created {new.short_name}."
        return
    try:
        insert(context, Insert(name, [], [], statement.query, overwrite=False))
    except Error as error:
        if not context.embedded:
            error.message += f" {new.short_name} was created, and stays empty."
        else:
            with suppress(Error), context.uncancelled():
                drop.remove(context, name)
        raise
    if context.embedded:
        with metastore.changing(context, name) as made:
            metastore.end(made, name)
    context.result.kind = "write"
    context.result.message = f"Created {new.short_name}. {context.result.message}"


def view(context: Context, statement: CreateView) -> None:
    name, mode = statement.table, statement.on_existing
    if mode in ("refuse", "keep") and _is_there(context, name, mode == "keep"):
        return
    with context.unrecorded():
        old = (catalog.require_table if mode == "alter" else catalog.find_table)(
            context.opened, context.engine, name
        )
        catalog.require_database(context.engine, name.split(".")[0])
    metastore.require_users(context.opened, name)
    if old and not old.view:
        raise InputError(f"'{short_name(name)}' is a table, which a view cannot replace.")
    if old and name not in context.opened.views:
        raise RefusedError(f"the view {short_name(name)} is there, and sqlkit could not put it back.")
    columns = _columns_of(context, statement.query)
    listed = statement.columns or [(column.name, "") for column in columns]
    if len(listed) != len(columns):
        raise InputError(f"the view lists {len(listed)} columns, but its SELECT gives {len(columns)}.")
    _require_distinct(names := [column.lower() for column, _ in listed])
    # As in Hive, a * stands for the columns of today.
    outputs = map(build.named, build.columns(column.name for column in columns), names)
    query = build.select(outputs, named_outputs(statement.query))
    mark_user_sql(query, context.source.file, deep=False)
    if context.embedded:
        sql = query.sql("hive", identify=True)
        typed = [
            (n, c.declared or type_name(c.type), note)
            for n, c, (_, note) in zip(names, columns, listed, strict=True)
        ]
        with metastore.changing(context, name) as made:
            views = {**{other: each.sql for other, each in made.views.items()}, name: sql}
            expand_views(build.select([exp.Star()], name), views)
            made.views[name] = ViewEntry(sql, typed, statement.comment)
    else:
        context.writer.replace_view(name, query)
        metastore.note_change(context, name)
    context.result.message = f"{'Replaced' if old else 'Created'} the view {short_name(name)}."


def _is_there(context: Context, name: str, may_be: bool) -> bool:
    with context.engine.session(), context.unrecorded():
        catalog.require_database(context.engine, name.split(".")[0])
        if not catalog.find_table(context.opened, context.engine, name):
            metastore.require_users(context.opened, name)
            return False
    if not may_be:
        raise InputError(f"'{short_name(name)}' is there already.")
    context.result.message = f"{short_name(name)} is there already, and stays as it is."
    return True


def _completed(context: Context, statement: CreateTable) -> Table:
    new = statement.table
    if statement.query is not None:
        new = replace(new, columns=tuple(_columns_of(context, statement.query)))
        if hidden := sensitive_in(context.opened, new, statement.query):
            new = replace(new, properties={SENSITIVE: ",".join(hidden), **new.properties})
        return with_nanoseconds(new, (c.name for c in new.columns if has_nanoseconds(c.type)))
    if not statement.like:
        return new
    with context.unrecorded():
        model = catalog.require_table(context.opened, context.engine, statement.like)
    like = model.table
    keeps_format = not (statement.has_format or model.view)
    formats = {part: getattr(like, part) for part in _FORMAT if keeps_format}
    own = {k: v for k, v in like.properties.items() if k.startswith("sqlkit.") or k == "bucketing_version"}
    return replace(
        new,
        columns=like.columns,
        partition_by=like.partition_by,
        buckets=like.buckets,
        properties={**own, **new.properties},
        **formats,
    )


def _columns_of(context: Context, query: exp.Query) -> list[Column]:
    engine, no_rows = context.engine, with_limit(named_outputs(query, keep_repeats=True), 0)
    with context.unrecorded():
        columns = fetch(context, engine, no_rows, engine.columns_of)
    schema = pa.schema((column.name, column.type) for column in columns)
    _require_distinct([name.lower() for name in schema.names])
    for name in sorted(untyped(named_outputs(query), schema)):
        raise InputError(f"'{name}' is NULL and has no type. Give it one, as in CAST(NULL AS string).")
    return columns


def _require_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are called '{repeated}'. Give each a name of its own with AS.")


def _in_lower_case(table: Table) -> Table:
    """As Hive's metastore keeps it."""
    if len(table.columns) > MOST_COLUMNS:
        raise InputError(f"a table may have {MOST_COLUMNS:,} columns.")
    if buckets := table.buckets:
        order = tuple((name.lower(), descends) for name, descends in buckets.sorted_by)
        buckets = replace(buckets, columns=tuple(map(str.lower, buckets.columns)), sorted_by=order)
    return replace(
        table,
        columns=tuple(replace(column, name=column.name.lower()) for column in table.columns),
        partition_by=tuple(map(str.lower, table.partition_by)),
        buckets=buckets,
    )


def _create_here(context: Context, table: Table, is_filled: bool) -> None:
    if table.stored_as not in _FORMATS and table.stored_as.isalpha():
        raise InputError(f"'{table.stored_as}' is no file format; Hive has {', '.join(_FORMATS)}.")
    _require_external(table)
    entry = TableEntry("", outlives=table.external and not table.location)
    folder = local_paths.location(context, table.location) if table.location else None
    if folder and table.stored_as not in ("textfile", "json"):
        raise InputError(f"the embedded engine reads text and JSON files, and not {table.stored_as}.")
    entry.named = [folder] if folder and Path(folder).is_absolute() else []
    table = replace(table, external=bool(folder), location=folder)
    with metastore.changing(context, table.name) as made:
        _is_there(context, table.name, may_be=False)
        if is_filled and table.name in made.left:
            raise InputError(f"an external table {table.short_name} has left its rows; choose another name.")
        # Whatever could not be read back must not be kept.
        table = metastore.entered(table, entry).table
        if not folder:
            metastore.begin(context, made, table.name)
            metastore.take_back(context, made, table)
            context.engine.create(table)
        if not is_filled:
            metastore.end(made, table.name)
        made.tables[table.name] = entry
        made.databases.setdefault(table.name.split(".")[0], "")
    if folder and table.partition_by:
        context.note(
            "It has no partitions yet. ALTER TABLE ... ADD PARTITION or MSCK REPAIR TABLE adds them."
        )
    elif folder and not (context.opened.root / folder).exists():
        context.note(f"There is no folder {folder} yet, so it has no rows.")


def _create_on_cluster(context: Context, table: Table, like: str | None) -> None:
    _require_external(table)
    own = context.engine.work_database
    if own in (table.location or "").lower():
        raise internal_database_error(own)
    with context.unrecorded():
        model = catalog.require_table(context.opened, context.engine, like) if like else None
    # The server's own copy is the exact one, but Trino's would share an external table's folder.
    if model and not (model.view or model.external or table.external or table.comment or table.properties):
        context.writer.create_like(table.name, model.table)
    else:
        context.writer.create(table)
    metastore.note_change(context, table.name)


def _require_external(table: Table) -> None:
    if table.location and not table.external:
        raise RefusedError(
            "a table with a LOCATION must be EXTERNAL here, since Hive would overwrite and delete the files "
            "of a managed one."
        )
