"""ALTER TABLE ... ADD COLUMNS, CHANGE COLUMN and RENAME TO.

Hive changes only the definition, and reads the old files with it. Where that would blank, round or swap
values, the statement is refused.
"""

from copy import copy
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.declared import read_declared_checks
from sqlkit.engines import Replacement
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import catalog, create, drop, metastore
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.select import fetch
from sqlkit.masking.columns import sensitive_in
from sqlkit.project.local_metastore import LocalMetastore
from sqlkit.project.sensitive_columns import read_copied_columns, record_copied_columns
from sqlkit.runs.records import Run
from sqlkit.runs.retention import expire_undo
from sqlkit.runs.signoff_guard import require_not_signed_off
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.parse import parse_query
from sqlkit.sql.scripts.alterations import COLUMN_LISTS, CONVERTED_FORMATS, Alter, Alteration, alteration_of
from sqlkit.sql.scripts.statements import RenameTable
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Table, sensitive_columns, short_name
from sqlkit.sql.types import is_number
from sqlkit.tasks import Task, read_tasks

# Hive finds the columns of these files by their names, and those of others by their positions.
_READ_BY_NAME = ("parquet", "avro", "json")
_MAX_LISTED = 5


def alter_table(context: Context, statement: Alter) -> None:
    names = [statement.table, *([statement.new_table] if isinstance(statement, RenameTable) else [])]
    if context.is_temporary(statement.table):
        change = _alter_temporary(context, statement)
    elif context.capabilities.own_metastore:
        with metastore.lock_tables(context, *names):
            _alter_on_cluster(context, change := _plan(context, statement))
            _end_undo(context, change)
    else:
        with metastore.edit(context, *names) as store:
            _alter_locally(context, store, change := _plan(context, statement))
            _end_undo(context, change)
    context.result.message = _summary(change)


def _plan(context: Context, statement: Alter) -> Alteration:
    """Return the change of a lasting table, once it is known to be allowed and to lose nothing."""
    project = context.project
    with context.hide_sql():
        entry = catalog.require_table(project, context.engine, statement.table)
        if entry.view:
            raise InputError(f"'{entry.table.short_name}' is a view; ALTER VIEW ... AS changes it.")
        change = alteration_of(entry.table, statement)
        for name in dict.fromkeys([change.old.name, change.new.name]):
            if not _follows_tables_folder(context, change):
                metastore.require_not_in_tables_folder(project, name)
            metastore.require_not_task_owned(project, name)
            require_not_signed_off(project, context.connection, name)
        if isinstance(statement, RenameTable):
            _require_free_name(context, change.new.name)
        if pinned := [run.id for run in _runs_losing_undo(context, change) if run.pinned]:
            raise RefusedError(f"run {pinned[0]} is pinned, and could no longer be undone. Unpin it first.")
        _require_no_loss(context, change)
    if not change.keeps_layout:
        _note_dependents(context, change.old)
        _carry_marks(context, change)
    return change


def _follows_tables_folder(context: Context, change: Alteration) -> bool:
    """Return whether the change gives a cluster's table columns that tables/ already defines."""
    project = context.project
    if not context.capabilities.own_metastore or change.old.name != change.new.name:
        return False
    defined = next(
        (t for t in map(project.stored, project.defined.values()) if t.name == change.old.name), None
    )
    if not defined or (change.changed and change.renames_column and defined.find(change.changed[0].name)):
        return False
    columns = change.changed[1:] if change.changed else change.added
    return all((ours := defined.find(c.name)) and ours.formatted_type == c.formatted_type for c in columns)


def _require_free_name(context: Context, name: str) -> None:
    catalog.require_database(context.engine, name.split(".")[0])
    if catalog.find_table(context.project, context.engine, name):
        raise InputError(f"'{short_name(name)}' already exists.")
    if name in context.project.metastore.left:
        raise InputError(f"an external table '{short_name(name)}' has left its rows; choose another name.")


def _require_no_loss(context: Context, change: Alteration) -> None:
    table = change.old
    if not change.changed or (change.keeps_layout and not change.reorders):
        return
    old, new = change.changed
    if context.project.is_folder_table(table):
        # Its files stay as they are. But a sensitive field would show up in another column.
        if change.reorders and sensitive_in(context.project, table):
            raise RefusedError(f"{table.short_name} has sensitive columns, so its columns cannot move.")
        context.note(f"The files in {table.location} stay as they are, and are read with the new columns.")
        return
    if not _count(context, build.select([build.count()], build.select([exp.Star()], table.name).limit(1))):
        return
    way_out = "Create a table with the new columns, and INSERT the rows into it."
    if change.reorders and table.stored_as not in _READ_BY_NAME:
        raise RefusedError(
            f"Hive moves no values, so {old.name} would show those of another column. {way_out}"
        )
    if change.renames_column and table.stored_as in _READ_BY_NAME:
        raise RefusedError(
            f"Hive reads {table.stored_as} files by name, so {new.name} would be NULL in every row. {way_out}"
        )
    if not change.retypes:
        return
    if not _can_convert(context, change) or (table.buckets and old.name in table.buckets.columns):
        raise RefusedError(
            f"the rows of {table.short_name} have {old.name} as {old.formatted_type}, and cannot be read "
            f"with {new.formatted_type}. {way_out}"
        )
    if lossy := _count(context, change.count_lossy()):
        raise RefusedError(
            f"{new.formatted_type} cannot hold {lossy:,} of the values in {old.name} as they are. {way_out}"
        )


def _can_convert(context: Context, change: Alteration) -> bool:
    assert change.changed
    old, new = (column.type for column in change.changed)
    is_real = context.capabilities.own_metastore and not context.is_temporary(change.old.name)
    if is_real and change.old.stored_as not in CONVERTED_FORMATS:
        return False
    if pa.types.is_temporal(old):
        return bool(pa.types.is_string(new))
    return all(is_number(kind) or pa.types.is_string(kind) for kind in (old, new))


def _count(context: Context, query: exp.Query) -> int:
    with context.hide_sql():
        return int(fetch(context, context.engine, query, context.engine.query)[0][0].as_py())


def _alter_locally(context: Context, store: LocalMetastore, change: Alteration) -> None:
    old, new = change.old, change.new
    entry = metastore.entry_with_ddl(new, copy(store.tables.get(old.name)))
    # Parse the DDL again now, so that one which cannot be read back is never saved.
    sensitive_columns(entry.table)
    store.databases.setdefault(new.name.split(".")[0], "")
    if old.external or (change.keeps_layout and not (change.added or change.reorders)):
        store.tables.pop(old.name, None)
        store.tables[new.name] = entry
        return
    if metastore.orphan_partitions(context, old):
        raise RefusedError(
            f"dropped partitions of {old.short_name} have left their rows. First add them again, "
            "with MSCK REPAIR TABLE."
        )
    # The table has taken these rows over already.
    metastore.delete_orphan_rows(context, store, old)
    store.altering[old.name] = entry
    metastore.save(context, store)
    try:
        context.engine.alter(change)
    finally:
        metastore.end_alters(context, store)
    if old.stored_as in ("textfile", "json") and (change.added or change.retypes):
        context.note(
            "Unlike in Hive, files that were loaded earlier are not read again with the new columns."
        )


def _alter_on_cluster(context: Context, change: Alteration) -> None:
    if not (change.changed and change.renames_column):
        context.writer.alter(change)
        return
    table, (old, new) = change.old, change.changed
    if key := next(
        (k for k in COLUMN_LISTS if table.properties.get(k) != change.new.properties.get(k)), None
    ):
        raise RefusedError(f"the property {key} names {old.name}, and sqlkit sets no property on a cluster.")

    def count_values(name: str) -> int:
        return _count(context, build.select([exp.Count(this=build.column(name))], table.name))

    # Whether ORC files are read by name depends on the server's version and settings.
    before = count_values(old.name) if table.stored_as != "textfile" else 0
    context.writer.alter(change)
    with context.ignore_cancel(), context.writer.shielded():
        if before and count_values(new.name) != before:
            context.writer.alter(Alteration(change.new, table, (new, old)))
            raise RefusedError(
                f"the server reads the files of {table.short_name} by name, so {new.name} would lose its "
                f"values. It is called {old.name} again."
            )


def _alter_temporary(context: Context, statement: Alter) -> Alteration:
    temporary, table = context.temporary, context.project.temporary[statement.table]
    name, change = temporary.name_of(table.name), alteration_of(table, statement)
    if isinstance(statement, RenameTable):
        catalog.require_database(context.engine, statement.new_table.split(".")[0])
        if statement.new_table in temporary.tables:
            raise InputError(f"the temporary table '{short_name(statement.new_table)}' already exists.")
        temporary.put(statement.new_table, temporary.tables.pop(name))
        return replace(change, old=replace(table, name=name))
    _require_no_loss(context, change)
    engine, new = context.writer, create.store_temporary(context, name, change.new)
    _carry_marks(context, replace(change, new=new))
    with engine.session():
        engine.stage(rows := temporary.new_work_table(engine), change.rows())
        engine.replace([Replacement(new, Slice(), rows)])
        engine.drop([rows])
    drop.remove_work_table(context, table.name)
    return change


def _carry_marks(context: Context, change: Alteration) -> None:
    """Keep each sensitive column masked under its new name, and keep the copies of it masked too."""
    project, old, new = context.project, change.old, change.new
    copied, own = read_copied_columns(project, old.name), set(map(str.lower, sensitive_columns(old)))
    carried, left_behind = {}, {}
    for name in map(str.lower, sensitive_in(project, old, engine=context.engine)):
        new_name = change.new_names[name]
        if (old.name, name) == (new.name, new_name):
            continue
        # A column is also masked just for having the name of one that tables/ marks.
        namesakes = {
            (table.name, name)
            for table in project.defined.values()
            if name in map(str.lower, sensitive_columns(table))
        }
        sources = copied.get(name, set()) | namesakes | ({(new.name, new_name)} if name in own else set())
        carried[new_name] = sources or {(old.name, name)}
        left_behind[name] = {(new.name, new_name)}
    record_copied_columns(project, new.name, carried)
    # Other tables' records name the old column. Without this, a new column of that name would unmask them.
    record_copied_columns(project, old.name, left_behind)


def _runs_losing_undo(context: Context, change: Alteration) -> list[Run]:
    """Return the runs whose kept rows would no longer fit. An undo fills an added column with NULL."""
    if change.keeps_layout:
        return []
    runs = context.options.ledger().writes_in_effect(context.connection, change.old.name)
    return [run for run in runs if run.keeps_rows]


def _end_undo(context: Context, change: Alteration) -> None:
    if runs := _runs_losing_undo(context, change):
        expire_undo(context.options.ledger(), context.connection, change.old.name)
        context.note(f"These earlier runs can no longer be undone: {_listed([str(run.id) for run in runs])}.")


def _note_dependents(context: Context, table: Table) -> None:
    project, name = context.project, table.name
    views = (n for n, view in project.views.items() if name in table_names(parse_query(view.sql, n)))
    tasks = (
        task.name
        for task in read_tasks(project).values()
        if isinstance(task, Task) and name in (task.stored_target.name, *task.source_names)
    )
    users = [*(f"the view {short_name(view)}" for view in views), *(f"the task {task}" for task in tasks)]
    users += ["its checks"] if read_declared_checks(project, table).checks else []
    if users:
        context.note(f"These were written for {table.short_name} as it was: {_listed(users)}.")


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(items[:_MAX_LISTED]) + more


def _summary(change: Alteration) -> str:
    name = change.old.short_name
    if change.changed:
        old, new = change.changed
        return f"Changed {old.name} of {name} to {new.name} {new.formatted_type}."
    if change.added:
        return f"Added {', '.join(column.name for column in change.added)} to {name}."
    return f"Renamed {name} to {change.new.short_name}."
