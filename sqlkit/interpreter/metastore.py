"""Change what the embedded warehouse has, one statement at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from filelock import FileLock
from sqlglot import exp

from sqlkit.engines import Replacement
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context
from sqlkit.project import Project
from sqlkit.project.local_metastore import LocalMetastore, TableEntry, read_metastore, write_metastore
from sqlkit.project.locks import (
    ddl_lock_name,
    file_lock,
    metastore_lock_name,
    table_lock_name,
    try_lock,
    wait_for,
)
from sqlkit.runs.recovery import recover
from sqlkit.sql import build
from sqlkit.sql.ddl import create_text
from sqlkit.sql.slices import Partition, Slice
from sqlkit.sql.tables import Table, short_name
from sqlkit.tasks import Task, ViewTask, read_tasks


@contextmanager
def changing(context: Context, name: str) -> Iterator[LocalMetastore]:
    """Wait for the runs on a table and for other scripts. What is changed in `LocalMetastore` is saved at the end."""
    project, folder = context.opened, context.opened.warehouse_folder(context.connection)
    # A write that was cut off can be settled only while its table is as it was.
    recover(project, context.shared.ledger())
    with ExitStack() as held:
        for turn in (table_lock_name(context.connection, name), metastore_lock_name(context.connection)):
            wait_for(lock := file_lock(project.state_folder, turn), context.stop_if_cancelled)
            held.callback(lock.release)
        held.enter_context(context.engine.session())
        # Before as well as after, in case the process dies in between.
        note_change(context, name)
        context.reopen(made := read_metastore(folder))
        yield made
        save(context, made)
    note_change(context, name)


def save(context: Context, made: LocalMetastore) -> None:
    write_metastore(context.opened.warehouse_folder(context.connection), made)
    context.reopen(made)


def note_change(context: Context, name: str) -> None:
    """Whatever remembers the table's rows must look again."""
    ledger = context.shared.ledger()
    with ledger.transaction():
        ledger.forget_fingerprints(context.connection, name, [None])
        ledger.count_write(context.connection, [name])


def require_users(project: Project, name: str) -> None:
    """Refuse the tables and views that tasks keep for themselves."""
    for task in read_tasks(project).values():
        if isinstance(task, ViewTask) and task.stored_target.name == name:
            raise RefusedError(f"{short_name(name)} is the view of the task {task.name}; change that task.")
        own = (t for t in task.written_tables if t.kept_for) if isinstance(task, Task) else ()
        if name in (project.stored(table).name for table in own):
            raise RefusedError(f"{short_name(name)} is sqlkit's own, and no script may change it.")


def require_undefined(project: Project, name: str) -> None:
    if name in project.defined or name in map(project.stored_name, project.defined):
        raise RefusedError(
            f"{short_name(name)} is defined in tables/, and would come back as it is there. "
            "Change or remove it there first. TRUNCATE TABLE empties it."
        )


def entered(table: Table, like: TableEntry | None = None) -> TableEntry:
    entry = like or TableEntry("")
    entry.ddl = create_text(table)
    return entry


def left_table(table: Table) -> Table:
    """Where an external table with no folder has the rows that Hive would leave in its files."""
    return replace(table, name=f"sqlkit_meta.{table.name}")


def leave(
    context: Context, made: LocalMetastore, table: Table, partitions: list[Partition] | None = None
) -> None:
    """Set the rows of some partitions aside, or else all."""
    engine, left = context.engine, left_table(table)
    engine.prepare(table)
    if table.partition_by:
        partitions = engine.partitions(table) if partitions is None else partitions
    slice = Slice(table.partition_by, tuple(partitions)) if partitions is not None else Slice()
    if partitions or table.name in made.left or engine.query(slice.rows(table).limit(1)).num_rows:
        if table.name not in made.left:
            engine.drop([left.name])
        engine.create(left)
        engine.replace([Replacement(left, slice, table.name, emptied=partitions or ())])
        made.left[table.name] = create_text(table)


def forget_left(
    context: Context, made: LocalMetastore, table: Table, partitions: list[Partition] | None = None
) -> None:
    if table.name not in made.left:
        return
    engine, left = context.engine, left_table(table)
    if partitions is None:
        engine.drop([left.name])
        del made.left[table.name]
    else:
        # The table has just lost these partitions, so it has no rows to put in their place.
        engine.replace([Replacement(left, Slice(table.partition_by, tuple(partitions)), table.name)])


def left_partitions(context: Context, table: Table) -> list[Partition]:
    """Those that have rows set aside, and are not among the table's."""
    if table.name not in context.opened.metastore.left or not table.partition_by:
        return []
    present = set(catalog.list_partitions(context.opened, context.engine, table))
    return [each for each in context.engine.partitions(left_table(table)) if each not in present]


def take_back(context: Context, made: LocalMetastore, table: Table) -> None:
    """A new table finds the files that an external one of its name has left."""
    if not (ddl := made.left.get(table.name)):
        return
    earlier, engine = TableEntry(ddl).table, context.engine
    if _layout(earlier) != _layout(table):
        raise InputError(
            f"an external table {table.short_name} has left its rows, which Hive would read anew by these "
            "columns. Choose another name; or create it as it was, but not EXTERNAL, and drop it:\n" + ddl
        )
    engine.prepare(table)
    if table.partition_by:
        context.note("A dropped external table has left partitions here. MSCK REPAIR TABLE adds them.")
        return
    engine.replace([Replacement(table, Slice(), left_table(table).name)])
    count = engine.query(build.select([build.count()], table.name))[0][0].as_py()
    context.note(f"It has the rows that a dropped external table left here: {count:,}.")


def _layout(table: Table) -> object:
    columns = [(column.name.lower(), column.formatted_type) for column in table.columns]
    return columns, len(table.partition_by), table.stored_as, table.text_format


@contextmanager
def making(context: Context, name: str) -> Iterator[None]:
    """Tells other scripts that this table is half made only because its statement is still at work."""
    wait_for(lock := _lock(context, name), context.stop_if_cancelled)
    try:
        yield
    finally:
        lock.release()


def begin(context: Context, made: LocalMetastore, name: str) -> None:
    made.half_made.append(name)
    save(context, made)


def end(made: LocalMetastore, name: str) -> None:
    made.half_made = [other for other in made.half_made if other != name]


def settle(context: Context) -> None:
    """A table that has its entry and its rows stays, and any other goes."""
    for name in context.opened.metastore.half_made:
        if not try_lock(lock := _lock(context, name)):
            continue
        try:
            with changing(context, name) as made, context.unrecorded():
                if name in made.half_made and not _is_wanted(context, made, name):
                    context.engine.drop([name])
                    made.tables.pop(name, None)
                end(made, name)
        finally:
            lock.release()


def _is_wanted(context: Context, made: LocalMetastore, name: str) -> bool:
    project, engine = context.opened, context.engine
    if name in map(project.stored_name, project.defined):
        return True
    first_row = build.select([exp.Star()], name).limit(1)
    return name in made.tables and engine.exists(name) and bool(engine.query(first_row).num_rows)


def _lock(context: Context, name: str) -> FileLock:
    return file_lock(context.opened.state_folder, ddl_lock_name(context.connection, name))
