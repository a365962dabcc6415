"""SHOW PARTITIONS, ADD PARTITION, DROP PARTITION, MSCK REPAIR TABLE and TRUNCATE."""

from collections.abc import Sequence
from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import catalog, local_paths, metastore, writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.show import string_table
from sqlkit.masking.sources import require_visible
from sqlkit.project.local_metastore import AddedPartition, find_partition_folders, partition_path
from sqlkit.runs.signoff_guard import require_not_signed_off
from sqlkit.sql.scripts import partition_spec
from sqlkit.sql.scripts.statements import (
    AddPartitions,
    DropPartitions,
    PartitionSpec,
    RepairTable,
    ShowPartitions,
    Truncate,
)
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table
from sqlkit.staging.stage import Staging, StagingResult


def show_partitions(context: Context, statement: ShowPartitions) -> None:
    with context.engine.session():
        with context.hide_sql():
            table = catalog.require_table(context.project, context.engine, statement.table).table
        partition_spec.require_partitioned(table)
        require_visible(context.project, table, table.partition_by)
        selected = _select_partitions(context, table, [statement.spec])
    context.result.rows = string_table({"partition": sorted(partition_path(table, p) for p in selected)})


def truncate(context: Context, statement: Truncate) -> None:
    entry = writes.require_writable_table(context, statement.table)
    table = entry.table
    if entry.external:
        raise RefusedError(f"'{table.short_name}' is external, and Hive truncates only managed tables.")
    selected = _select_partitions(context, table, [statement.spec])
    if table.partition_by and not selected:
        if len(statement.spec) == len(table.partition_by):
            path = partition_path(table, partition_spec.static_partition(table, statement.spec))
            raise InputError(f"{table.short_name} has no partition {path}.")
        context.result.message = f"{table.short_name} has no such partition."
        return
    writes.write(context, table, lambda staging: writes.stage_removal(staging, table, selected, drop=False))


def add_partitions(context: Context, statement: AddPartitions) -> None:
    table = writes.require_writable_table(context, statement.table).table
    existing, new = set(_existing_partitions(context, table)), {}
    for spec, location in statement.partitions:
        partition = partition_spec.static_partition(table, spec)
        if partition not in existing:
            existing.add(partition)
            new[partition] = location
        elif not statement.if_not_exists:
            raise InputError(
                f"{table.short_name} has the partition {partition_path(table, partition)} already."
            )
    if any(new.values()) and not context.project.is_folder_table(table):
        raise RefusedError("a partition takes a LOCATION only in an embedded external table that has one.")
    _add(context, table, new)


def repair_table(context: Context, statement: RepairTable) -> None:
    if context.capabilities.own_metastore:
        raise RefusedError("on a cluster, add the partitions by name with ALTER TABLE ... ADD PARTITION.")
    table = writes.require_writable_table(context, statement.table).table
    folders: dict[Partition, str | None] = dict.fromkeys(metastore.orphan_partitions(context, table))
    if table.external and table.partition_by:
        existing = set(_existing_partitions(context, table))
        columns = list(map(table.column, table.partition_by))
        for values, folder in find_partition_folders(context.project.landing_folder(table), table).items():
            if (partition := tuple(map(partition_spec.normalize_value, columns, values))) not in existing:
                folders[partition] = str(folder)
    _add(context, table, folders, trusted=True)


def drop_partitions(context: Context, statement: DropPartitions) -> None:
    entry = writes.require_writable_table(context, statement.table)
    table = entry.table
    selected = sorted(set(_select_partitions(context, table, statement.specs)))
    if selected and context.project.is_folder_table(table):
        with metastore.edit(context, table.name) as store:
            _require_editable_partitions(context, table)
            stored = store.tables[table.name]
            stored.partitions = [added for added in stored.partitions if added.values not in selected]
        context.note("Their files stay.")
    elif selected:
        # Orphan rows could not follow a change of the definition in tables/.
        project = context.project
        if entry.external and table.name in project.metastore.tables and table.name not in project.defined:
            with metastore.edit(context, table.name) as store:
                metastore.keep_orphan_rows(context, store, table, selected)
            context.note("The table is external, so adding them again brings their rows back.")
        writes.write(
            context, table, lambda staging: writes.stage_removal(staging, table, selected, drop=True)
        )
        if not entry.external and table.name in context.project.metastore.left:
            with metastore.edit(context, table.name) as store:
                metastore.delete_orphan_rows(context, store, table, selected)
    context.result.message = _summary("Dropped", table, selected)


def _add(context: Context, table: Table, new: dict[Partition, str | None], trusted: bool = False) -> None:
    """Add partitions, each with its folder if it has one. `trusted` folders lie inside the table's own."""

    def stage(staging: Staging) -> StagingResult:
        return writes.stage_replacement(
            context, staging, table, writes.stage_no_rows(staging, table), list(new), append=True
        )

    if new and (engine := context.writer).capabilities.own_metastore:
        require_not_signed_off(context.project, context.connection, table.name)
        with engine.session():
            for partition in new:
                engine.add_partition(table, partition)
        metastore.record_change(context, table.name)
    elif new and table.external:
        with metastore.edit(context, table.name) as store:
            _require_editable_partitions(context, table)
            stored, table_folder = store.tables[table.name], context.project.landing_folder(table)
            for partition, location in new.items():
                if location and not trusted:
                    folder = local_paths.resolve_location(context, location)
                    stored.named += [folder] if Path(folder).is_absolute() else []
                else:
                    subfolder = (
                        Path(location).relative_to(table_folder)
                        if location
                        else partition_path(table, partition)
                    )
                    folder = (Path(table.location or "") / subfolder).as_posix()
                stored.partitions.append(AddedPartition(partition, folder))
    elif new:
        writes.write(context, table, stage)
    context.result.message = _summary("Added", table, list(new))


def _existing_partitions(context: Context, table: Table) -> list[Partition]:
    return catalog.list_partitions(context.project, context.engine, table)


def _select_partitions(context: Context, table: Table, specs: Sequence[PartitionSpec]) -> list[Partition]:
    existing = _existing_partitions(context, table)
    return [p for spec in specs for p in partition_spec.filter_partitions(table, spec, existing)]


def _require_editable_partitions(context: Context, table: Table) -> None:
    if table.name in context.project.defined:
        raise RefusedError(f"{table.short_name} is defined in tables/, so its partitions are its folders.")
    require_not_signed_off(context.project, context.connection, table.name)


def _summary(verb: str, table: Table, partitions: list[Partition]) -> str:
    if len(partitions) == 1:
        return f"{verb} the partition {partition_path(table, partitions[0])} of {table.short_name}."
    return f"{verb} {len(partitions) or 'no'} partitions of {table.short_name}."
