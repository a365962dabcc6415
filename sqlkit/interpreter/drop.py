"""DROP, and SET TBLPROPERTIES, which decides what a DROP deletes. Only on the embedded engine."""

from dataclasses import replace

from sqlglot import exp

from sqlkit.engines import Replacement
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import catalog, metastore
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import Drop, DropDatabase, SetProperties
from sqlkit.interpreter.select import fetch
from sqlkit.project.local_metastore import LocalMetastore, TableEntry
from sqlkit.project.sensitive_columns import forget_copied_columns
from sqlkit.runs.retention import expire_undo
from sqlkit.runs.signoff_guard import require_not_signed_off
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import (
    DEFAULT_DATABASE,
    NANOSECONDS,
    Table,
    sensitive_columns,
    short_name,
    with_properties,
)

# Hive would read the files that are there in another way.
_OF_READING = ("skip.", "serialization.", "timestamp.formats", "bucketing_version", "hive.", NANOSECONDS)


def table_or_view(context: Context, statement: Drop) -> None:
    name = short_name(statement.table)
    with context.unrecorded():
        entry = catalog.find_table(context.opened, context.engine, statement.table)
    if entry and bool(entry.view) == statement.view:
        context.result.message = remove(context, statement.table)
    elif entry and not statement.if_exists:
        kind = "view" if entry.view else "table"
        raise InputError(f"'{name}' is a {kind}; DROP {kind.upper()} drops it.")
    else:
        context.result.message = f"There is no {'view' if statement.view else 'table'} {name} to drop."


def database(context: Context, statement: DropDatabase) -> None:
    name, engine = statement.database, context.engine
    if statement.if_exists and name not in engine.databases():
        context.result.message = f"There is no database {name} to drop."
        return
    catalog.require_database(engine, name)
    if name == DEFAULT_DATABASE:
        raise InputError("the database default cannot be dropped.")
    tables = engine.tables_in(name)
    if tables and not statement.cascade:
        raise InputError(f"the database '{name}' is not empty: it has {tables[0]}. CASCADE drops its tables.")
    for table in tables or [f"{name}.*"]:
        _require_changeable(context, table)
    context.note(*(remove(context, table) for table in tables))
    with metastore.changing(context, name) as made:
        made.databases.pop(name, None)
        # Hive deletes the database's folder, and with it what external tables have left there.
        for left in [
            TableEntry(ddl).table for table, ddl in made.left.items() if table.startswith(f"{name}.")
        ]:
            metastore.forget_left(context, made, left)
    context.result.message = f"Dropped the database {name}."


def remove(context: Context, name: str) -> str:
    with metastore.changing(context, name) as made:
        _require_changeable(context, name)
        with context.unrecorded():
            entry = catalog.require_table(context.opened, context.engine, name)
        table = entry.table
        if entry.view:
            if not made.views.pop(name, None):
                context.engine.replace_view(name, None)
            return f"Dropped the view {table.short_name}."
        made.tables.pop(name, None)
        if table.external:
            return f"Dropped {table.short_name}. Its files stay in {table.location}."
        if entry.external:
            metastore.leave(context, made, table)
        else:
            metastore.forget_left(context, made, table)
        metastore.begin(context, made, name)
        context.engine.drop([name])
        metastore.end(made, name)
    if entry.external:
        return f"Dropped {table.short_name}. It was external, so its rows stay for a table of that name."
    expire_undo(context.shared.ledger(), context.connection, name)
    forget_copied_columns(context.opened, name)
    return f"Dropped {table.short_name} and its rows."


def set_properties(context: Context, statement: SetProperties) -> None:
    name, given = statement.table, dict(statement.properties)
    if given.get("EXTERNAL", "true").lower() not in ("true", "false"):
        raise InputError(f"EXTERNAL is 'TRUE' or 'FALSE', not '{given['EXTERNAL']}'.")
    with metastore.changing(context, name) as made:
        with context.unrecorded():
            entry = catalog.require_table(context.opened, context.engine, name)
        if entry.view:
            raise InputError(f"'{short_name(name)}' is a view, which has no properties here.")
        _require_changeable(context, name)
        old = replace(entry.table, external=entry.external)
        new = with_properties(replace(old, comment=given.pop("comment", old.comment)), given)
        sensitive_columns(new)
        rereads = new.text_format != old.text_format or any(
            key.startswith(_OF_READING) and old.properties.get(key) != value for key, value in given.items()
        )
        if rereads and not entry.table.external and _has_rows(context, made, entry.table):
            raise RefusedError(
                f"Hive would read the files of {old.short_name} anew, and here its rows are read already. "
                "Set this before the rows are loaded."
            )
        kept = made.tables.setdefault(name, TableEntry(""))
        if entry.table.external and not new.external:
            _take_in(context, made, entry.table)
            new, kept.partitions, kept.named = replace(new, location=None), [], []
        kept.outlives = new.external and not new.location
        metastore.entered(replace(new, external=bool(new.location)), kept)
    if any(key.upper() == "EXTERNAL" != key for key in given):
        context.note("Only 'EXTERNAL', in capitals, converts a table; Hive ignores any other spelling.")
    state = "external: a DROP leaves its rows" if new.external else "managed: a DROP deletes its rows"
    converted = new.external != old.external
    context.result.message = (
        f"{new.short_name} is now {state}." if converted else f"Changed {new.short_name}."
    )


def _require_changeable(context: Context, name: str) -> None:
    project = context.opened
    project.require_writable(context.connection, name)
    metastore.require_undefined(project, name)
    metastore.require_users(project, name)
    require_not_signed_off(project, context.connection, name)


def _has_rows(context: Context, made: LocalMetastore, table: Table) -> bool:
    first = build.select([exp.Star()], table.name).limit(1)
    return table.name in made.left or bool(
        fetch(context, context.engine, first, context.engine.query).num_rows
    )


def _take_in(context: Context, made: LocalMetastore, table: Table) -> None:
    """A managed table owns its rows. Since no SQL deletes a file, it gets a copy of them."""
    engine = context.engine
    if table.name in made.left:
        raise RefusedError(
            f"an earlier external table {table.short_name} has left its rows in the warehouse."
        )
    rows = fetch(context, engine, build.select(build.columns(table.names), table.name), engine.query)
    partitions = catalog.list_partitions(context.opened, engine, table)
    slice = Slice(table.partition_by, tuple(partitions)) if table.partition_by else Slice()
    local = Table(f"{engine.work_database}.taken_in", ())
    engine.drop([table.name])
    engine.create(table)
    with engine.register_table(local, rows):
        engine.replace([Replacement(table, slice, local.name, emptied=partitions)])
    context.note(
        f"Its {rows.num_rows:,} rows are now in the warehouse. The files in {table.location} are no longer "
        "read, and unlike in Hive, a DROP will leave them."
    )
