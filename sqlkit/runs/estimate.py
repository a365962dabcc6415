"""Tell from a cluster's metadata how much a run would read, and how much it would copy for its undo."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlkit.engines import Engine
from sqlkit.output.text import format_bytes, pluralize
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.inputs import inputs_of
from sqlkit.runs.ledger import Ledger
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task


@dataclass(frozen=True)
class TableSize:
    table: str
    use: Literal["read", "keep"]
    partitions: int | None
    """None for a table that has no partitions."""
    bytes: int | None
    """None if the server does not know."""

    def __str__(self) -> str:
        part = "all" if self.partitions is None else pluralize(self.partitions, "partition")
        return (
            f"{part} of {self.table} ({'size unknown' if self.bytes is None else format_bytes(self.bytes)})"
        )


def estimate(task: Task, partitions: Sequence[str], engine: Engine, ledger: Ledger) -> list[TableSize]:
    """List the stored rows that a run reads, and at most keeps. Empty parts are left out."""
    with engine.session():
        return list(_sizes(task, partitions, TableFingerprints(engine, task.project, ledger, True)))


def describe_estimate(sizes: Sequence[TableSize]) -> str:
    read, kept = (", ".join(str(size) for size in sizes if size.use == use) for use in ("read", "keep"))
    kept = f"up to {kept}" if kept else "nothing"
    return f"It reads {read or 'no stored rows'}. For an undo it keeps {kept}."


def _sizes(task: Task, partitions: Sequence[str], tables: TableFingerprints) -> Iterator[TableSize]:
    def size(table: Table, use: Literal["read", "keep"], labels: Collection[str]) -> Iterator[TableSize]:
        if labels := set(labels).intersection(tables.partition_values(table)):
            stored = tables.engine.stored_bytes(table, PeriodColumns.of(table).first_values(sorted(labels)))
            yield TableSize(table.short_name, use, len(labels) if table.partition_by else None, stored)

    for source in (source for source in inputs_of(task, tables.engine) if source.role != "view"):
        labels = tables.partition_values(source.stored)
        if source.role == "partitions":
            labels = [p for read in source.partitions_read(partitions, labels).values() for p in read]
        yield from size(source.stored, "read", labels)
    for table in task.stored_targets if task.written_tables else ():
        # Only its run shows which partitions a script or a merge writes.
        is_known = table.partition_by and not (task.by_date or task.cumulative)
        yield from size(table, "keep", partitions if is_known else tables.partition_values(table))
