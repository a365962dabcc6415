"""SHOW PARTITIONS, adding and dropping them, and TRUNCATE."""

from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import catalog, local_paths, metastore, partition_spec, writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import (
    AddPartitions,
    DropPartitions,
    RepairTable,
    ShowPartitions,
    Truncate,
)
from sqlkit.interpreter.show import texts
from sqlkit.masking.sources import require_visible
from sqlkit.project.local_metastore import AddedPartition, find_partition_folders, partition_path
from sqlkit.runs.signoff_guard import require_not_signed_off
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table
from sqlkit.staging.stage import Staging, StagingResult


def show(context: Context, statement: ShowPartitions) -> None:
    with context.engine.session():
        with context.unrecorded():
            table = catalog.require_table(context.opened, context.engine, statement.table).table
        partition_spec.require_partitioned(table)
        require_visible(context.opened, table, table.partition_by)
        found = partition_spec.matching(table, statement.spec, _present(context, table))
    context.result.rows = texts({"partition": sorted(partition_path(table, each) for each in found)})


def truncate(context: Context, statement: Truncate) -> None:
    entry = writes.target(context, statement.table)
    table = entry.table
    if entry.external:
        raise RefusedError(f"'{table.short_name}' is external, and Hive truncates only managed tables.")
    chosen = partition_spec.matching(table, statement.spec, _present(context, table))
    if table.partition_by and not chosen:
        if len(statement.spec) == len(table.partition_by):
            path = partition_path(table, partition_spec.one_partition(table, statement.spec))
            raise InputError(f"{table.short_name} has no partition {path}.")
        context.result.message = f"{table.short_name} has no such partition."
        return
    writes.write(context, table, lambda staging: writes.removing(staging, table, chosen, drop=False))


def add(context: Context, statement: AddPartitions) -> None:
    table = writes.target(context, statement.table).table
    present, new = set(_present(context, table)), {}
    for spec, location in statement.partitions:
        partition = partition_spec.one_partition(table, spec)
        if partition not in present:
            present.add(partition)
            new[partition] = location
        elif not statement.if_not_exists:
            raise InputError(
                f"{table.short_name} has the partition {partition_path(table, partition)} already."
            )
    if any(new.values()) and not (context.embedded and table.external):
        raise RefusedError("a partition takes a LOCATION only in an embedded external table that has one.")
    _add(context, table, new)


def repair(context: Context, statement: RepairTable) -> None:
    if not context.embedded:
        raise RefusedError("on a cluster, add the partitions by name with ALTER TABLE ... ADD PARTITION.")
    table = writes.target(context, statement.table).table
    found = metastore.left_partitions(context, table)
    folders: dict[Partition, str | None] = dict.fromkeys(found)
    if table.external and table.partition_by:
        present, columns = set(_present(context, table)), list(map(table.column, table.partition_by))
        for values, folder in find_partition_folders(context.opened.landing_folder(table), table).items():
            if (partition := tuple(map(partition_spec.spelt, columns, values))) not in present:
                folders[partition] = str(folder)
    _add(context, table, folders, trusted=True)


def drop(context: Context, statement: DropPartitions) -> None:
    entry = writes.target(context, statement.table)
    table = entry.table
    present = _present(context, table)
    chosen = sorted(
        {each for spec in statement.specs for each in partition_spec.matching(table, spec, present)}
    )
    if chosen and context.embedded and table.external:
        with metastore.changing(context, table.name) as made:
            _require_registered(context, table)
            kept = made.tables[table.name]
            kept.partitions = [each for each in kept.partitions if each.values not in chosen]
        context.note("Their files stay.")
    elif chosen:
        if entry.external and context.embedded:
            with metastore.changing(context, table.name) as made:
                metastore.leave(context, made, table, chosen)
            context.note("The table is external, so adding them again brings their rows back.")
        writes.write(context, table, lambda staging: writes.removing(staging, table, chosen, drop=True))
        if not entry.external and table.name in context.opened.metastore.left:
            with metastore.changing(context, table.name) as made:
                metastore.forget_left(context, made, table, chosen)
    context.result.message = _told("Dropped", table, chosen)


def _add(context: Context, table: Table, new: dict[Partition, str | None], trusted: bool = False) -> None:
    """`trusted` folders were found inside the table's own."""

    def stage(staging: Staging) -> StagingResult:
        return writes.replacing(context, staging, table, writes.no_rows(staging, table), list(new), True)

    if new and (engine := context.writer).capabilities.own_metastore:
        require_not_signed_off(context.opened, context.connection, table.name)
        with engine.session():
            for partition in new:
                engine.add_partition(table, partition)
        metastore.note_change(context, table.name)
    elif new and table.external:
        with metastore.changing(context, table.name) as made:
            _require_registered(context, table)
            kept, own = made.tables[table.name], context.opened.landing_folder(table)
            for partition, given in new.items():
                if given and not trusted:
                    folder = local_paths.location(context, given)
                    kept.named += [folder] if Path(folder).is_absolute() else []
                else:
                    inner = Path(given).relative_to(own) if given else partition_path(table, partition)
                    folder = (Path(table.location or "") / inner).as_posix()
                kept.partitions.append(AddedPartition(partition, folder))
    elif new:
        writes.write(context, table, stage)
    context.result.message = _told("Added", table, list(new))


def _present(context: Context, table: Table) -> list[Partition]:
    return catalog.list_partitions(context.opened, context.engine, table)


def _require_registered(context: Context, table: Table) -> None:
    if table.name in context.opened.defined:
        raise RefusedError(f"{table.short_name} is defined in tables/, so its partitions are its folders.")
    require_not_signed_off(context.opened, context.connection, table.name)


def _told(verb: str, table: Table, partitions: list[Partition]) -> str:
    if len(partitions) == 1:
        return f"{verb} the partition {partition_path(table, partitions[0])} of {table.short_name}."
    return f"{verb} {len(partitions) or 'no'} partitions of {table.short_name}."
