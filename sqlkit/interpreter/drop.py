"""DROP, and SET TBLPROPERTIES, which decides what a DROP deletes. Both change only the embedded engine."""

from dataclasses import replace

from sqlglot import exp

from sqlkit.engines import Replacement
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import catalog, metastore
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.select import fetch
from sqlkit.project.local_metastore import LocalMetastore, TableEntry
from sqlkit.project.sensitive_columns import forget_copied_columns
from sqlkit.runs.retention import expire_undo
from sqlkit.runs.signoff_guard import require_not_signed_off
from sqlkit.sql import build
from sqlkit.sql.scripts.statements import Drop, DropDatabase, SetProperties
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import (
    DEFAULT_DATABASE,
    NANOSECONDS,
    Table,
    sensitive_columns,
    short_name,
    with_properties,
)

# These properties change how Hive reads a table's existing files.
_PARSING_PROPERTIES = (
    "skip.",
    "serialization.",
    "timestamp.formats",
    "bucketing_version",
    "hive.",
    NANOSECONDS,
)


def drop_table_or_view(context: Context, statement: Drop) -> None:
    name = short_name(statement.table)
    if context.is_temporary(statement.table):
        del context.temporary.tables[context.temporary.name_of(statement.table)]
        remove_work_table(context, statement.table)
        context.result.message = f"Dropped the temporary table {name}."
        return
    with context.hide_sql():
        entry = catalog.find_table(context.project, context.engine, statement.table)
    if entry and context.capabilities.own_metastore:
        raise RefusedError(f"{name} exists, and on a cluster sqlkit never drops a table.")
    if entry and bool(entry.view) == statement.view:
        context.result.message = remove(context, statement.table)
    elif entry and not statement.if_exists:
        kind = "view" if entry.view else "table"
        raise InputError(f"'{name}' is a {kind}; DROP {kind.upper()} drops it.")
    else:
        context.result.message = f"There is no {'view' if statement.view else 'table'} {name} to drop."


def drop_database(context: Context, statement: DropDatabase) -> None:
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
        require_changeable(context, table)
    context.note(*(remove(context, table) for table in tables))
    with metastore.edit(context, name) as store:
        store.databases.pop(name, None)
        # Hive deletes the database's folder, and with it what external tables have left there.
        for orphaned in [TableEntry(ddl).table for ddl in store.left.values()]:
            if orphaned.name.startswith(f"{name}.") and not orphaned.location:
                metastore.delete_orphan_rows(context, store, orphaned)
    context.result.message = f"Dropped the database {name}."


def remove(context: Context, name: str) -> str:
    """Drop a table or a view, and return the message for the user."""
    with metastore.edit(context, name) as store:
        require_changeable(context, name)
        with context.hide_sql():
            entry = catalog.require_table(context.project, context.engine, name)
        table = entry.table
        if entry.view:
            if not store.views.pop(name, None):
                context.engine.replace_view(name, None)
            return f"Dropped the view {table.short_name}."
        store.tables.pop(name, None)
        if table.external:
            return f"Dropped {table.short_name}. Its files stay in {table.location}."
        if entry.external:
            metastore.keep_orphan_rows(context, store, table)
        else:
            metastore.delete_orphan_rows(context, store, table)
        metastore.begin_ddl(context, store, name)
        context.engine.drop([name])
        metastore.end_ddl(store, name)
    if entry.external:
        return f"Dropped {table.short_name}. It was external, so its rows stay for a table of that name."
    expire_undo(context.options.ledger(), context.connection, name)
    forget_copied_columns(context.project, name)
    return f"Dropped {table.short_name} and its rows."


def remove_work_table(context: Context, name: str) -> None:
    context.writer.drop([name])
    forget_copied_columns(context.project, name)


def set_properties(context: Context, statement: SetProperties) -> None:
    name, properties = statement.table, dict(statement.properties)
    if properties.get("EXTERNAL", "true").lower() not in ("true", "false"):
        raise InputError(f"EXTERNAL is 'TRUE' or 'FALSE', not '{properties['EXTERNAL']}'.")
    with metastore.edit(context, name) as store:
        with context.hide_sql():
            entry = catalog.require_table(context.project, context.engine, name)
        if entry.view:
            raise InputError(f"'{short_name(name)}' is a view, which has no properties here.")
        require_changeable(context, name)
        old = replace(entry.table, external=entry.external)
        new = with_properties(replace(old, comment=properties.pop("comment", old.comment)), properties)
        sensitive_columns(new)  # Raises if the property names an unknown column.
        changes_parsing = new.text_format != old.text_format or any(
            key.startswith(_PARSING_PROPERTIES) and old.properties.get(key) != value
            for key, value in properties.items()
        )
        if changes_parsing and not entry.table.external and _has_rows(context, store, entry.table):
            raise RefusedError(
                f"Hive would read the files of {old.short_name} differently, and here its rows are read "
                "already. Set this before the rows are loaded."
            )
        stored = store.tables.setdefault(name, TableEntry(""))
        if entry.table.external and not new.external:
            _copy_files_into_warehouse(context, store, entry.table)
            new, stored.partitions, stored.named = replace(new, location=None), [], []
        reads_folder = entry.table.external and new.external
        stored.outlives = new.external and not reads_folder
        metastore.entry_with_ddl(replace(new, external=reads_folder), stored)
    if any(key.upper() == "EXTERNAL" != key for key in properties):
        context.note("Only 'EXTERNAL', in capitals, converts a table; Hive ignores it in any other case.")
    state = "external: a DROP leaves its rows" if new.external else "managed: a DROP deletes its rows"
    converted = new.external != old.external
    context.result.message = (
        f"{new.short_name} is now {state}." if converted else f"Changed {new.short_name}."
    )


def require_changeable(context: Context, name: str) -> None:
    project = context.project
    project.require_writable(context.connection, name)
    metastore.require_not_in_tables_folder(project, name)
    metastore.require_not_task_owned(project, name)
    require_not_signed_off(project, context.connection, name)


def _has_rows(context: Context, store: LocalMetastore, table: Table) -> bool:
    first_row = build.select([exp.Star()], table.name).limit(1)
    return table.name in store.left or bool(
        fetch(context, context.engine, first_row, context.engine.query).num_rows
    )


def _copy_files_into_warehouse(context: Context, store: LocalMetastore, table: Table) -> None:
    """Make an external table managed. It gets a copy of its files' rows, since no SQL deletes a file."""
    engine = context.engine
    if table.name in store.left:
        raise RefusedError(
            f"an earlier external table {table.short_name} has left its rows in the warehouse."
        )
    rows = fetch(context, engine, build.select(build.columns(table.names), table.name), engine.query)
    partitions = catalog.list_partitions(context.project, engine, table)
    slice = Slice(table.partition_by, tuple(partitions)) if table.partition_by else Slice()
    file_rows = Table(f"{engine.work_database}.taken_in", ())
    engine.drop([table.name])
    engine.create(table)
    with engine.register_table(file_rows, rows):
        engine.replace([Replacement(table, slice, file_rows.name, emptied=partitions)])
    context.note(
        f"Its {rows.num_rows:,} rows are now in the warehouse. The files in {table.location} are no longer "
        "read, and unlike in Hive, a DROP will leave them."
    )
