"""LOAD DATA. The files are read as Hive would read them, and their rows take the write path."""

import pyarrow as pa
from sqlglot import exp

from sqlkit import readers
from sqlkit.errors import RefusedError
from sqlkit.interpreter import local_paths, metastore, writes
from sqlkit.interpreter.context import Context
from sqlkit.sql import build
from sqlkit.sql.scripts import partition_spec
from sqlkit.sql.scripts.statements import LoadData
from sqlkit.sql.tables import NANOSECONDS, Table
from sqlkit.staging.stage import Staging, StagingResult


def load_data(context: Context, statement: LoadData) -> None:
    if context.capabilities.remote and not statement.local:
        raise RefusedError("on a cluster this would move files, which cannot be undone. Use LOAD DATA LOCAL.")
    paths = local_paths.find_data_files(context, statement.path)
    table = writes.require_insertable_table(context, statement.table)
    partition = partition_spec.static_partition(table, statement.spec)
    partition_spec.require_usual_format(table, [partition])
    loaded = readers.read_hive_files(paths, table, context.settings)
    context.stop_if_cancelled()
    if loaded.table.columns != table.columns:
        table = _widen_to_nanoseconds(context, table, loaded.table)
    rows = loaded.rows
    for name, text in zip(table.partition_by, partition, strict=True):
        rows = rows.append_column(name, pa.repeat(pa.scalar(text).cast(table.column(name).type), len(rows)))

    def stage(staging: Staging) -> StagingResult:
        staging.notes += loaded.notes
        staging.begin()
        new = staging.upload("file", rows)
        return writes.stage_replacement(
            context, staging, table, new, [partition], append=not statement.overwrite
        )

    writes.write(context, table, stage)
    if not statement.local:
        context.note("Hive would move the files; here they stay where they are.")
    if table.buckets:
        context.note("The rows were put in their buckets. Hive 2 does that only for an INSERT.")


def _widen_to_nanoseconds(context: Context, table: Table, wide: Table) -> Table:
    """Redefine an empty table as `wide`, whose timestamps can hold the files' nanoseconds."""
    if context.is_temporary(table.name):
        raise RefusedError(
            f"the files have nanoseconds, and {table.short_name} would keep only microseconds. "
            f"Create it with TBLPROPERTIES ('{NANOSECONDS}'='{wide.properties[NANOSECONDS]}')."
        )
    if context.capabilities.own_metastore or table.name in context.project.defined:
        raise RefusedError(
            f"the files have nanoseconds, and {table.short_name} would keep only microseconds. In tables/, "
            f"give it TBLPROPERTIES ('{NANOSECONDS}'='{wide.properties[NANOSECONDS]}')."
        )
    engine = context.engine
    with metastore.edit(context, table.name) as store:
        engine.prepare(table)
        if table.name in store.left or engine.query(build.select([exp.Star()], table.name).limit(1)).num_rows:
            raise RefusedError(
                f"the files have nanoseconds, and the rows of {table.short_name} only microseconds. "
                f"Create it with TBLPROPERTIES ('{NANOSECONDS}'='{wide.properties[NANOSECONDS]}')."
            )
        store.tables[table.name] = metastore.entry_with_ddl(wide, store.tables.get(table.name))
    return wide
