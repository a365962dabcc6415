"""LOAD DATA: files are read as Hive would read them, and their rows take the write path."""

import pyarrow as pa
from sqlglot import exp

from sqlkit import readers
from sqlkit.errors import RefusedError
from sqlkit.interpreter import local_paths, metastore, partition_spec, writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import LoadData
from sqlkit.sql import build
from sqlkit.sql.tables import NANOSECONDS, Table
from sqlkit.staging.stage import Staging, StagingResult


def load(context: Context, statement: LoadData) -> None:
    if not (context.embedded or statement.local):
        raise RefusedError("on a cluster this would move files, which cannot be undone. Use LOAD DATA LOCAL.")
    paths = local_paths.data_files(context, statement.path)
    table = writes.rows_target(context, statement.table)
    partition = partition_spec.one_partition(table, statement.spec)
    partition_spec.require_usual_spelling(table, [partition])
    read = readers.read_hive_files(paths, table, context.settings)
    context.stop_if_cancelled()
    if read.table.columns != table.columns:
        table = _widened(context, table, read.table)
    rows = read.rows
    for name, text in zip(table.partition_by, partition, strict=True):
        rows = rows.append_column(name, pa.repeat(pa.scalar(text).cast(table.column(name).type), len(rows)))

    def stage(staging: Staging) -> StagingResult:
        staging.notes += read.notes
        staging.begin()
        new = staging.upload("file", rows)
        return writes.replacing(context, staging, table, new, [partition], append=not statement.overwrite)

    writes.write(context, table, stage)
    if not statement.local:
        context.note("Hive would move the files; here they stay where they are.")
    if table.buckets:
        context.note("The rows were put in their buckets. Hive 2 does that only for an INSERT.")


def _widened(context: Context, table: Table, wide: Table) -> Table:
    """Make room for the nanoseconds that the files have."""
    if not context.embedded or table.name in context.opened.defined:
        raise RefusedError(
            f"the files have nanoseconds, and {table.short_name} would keep only microseconds. In tables/, "
            f"give it TBLPROPERTIES ('{NANOSECONDS}'='{wide.properties[NANOSECONDS]}')."
        )
    engine = context.engine
    with metastore.changing(context, table.name) as made:
        engine.prepare(table)
        if table.name in made.left or engine.query(build.select([exp.Star()], table.name).limit(1)).num_rows:
            raise RefusedError(
                f"the files have nanoseconds, and the rows of {table.short_name} only microseconds. "
                f"Create it with TBLPROPERTIES ('{NANOSECONDS}'='{wide.properties[NANOSECONDS]}')."
            )
        made.tables[table.name] = metastore.entered(wide, made.tables.get(table.name))
    return wide
