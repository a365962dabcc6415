"""What a cluster's metastore says of a table. Asking launches no job."""

from dataclasses import dataclass

from sqlkit.engines import Engine, MissingError
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table


@dataclass(frozen=True)
class TableMetadata:
    table: Table
    partitions: list[Partition]

    @property
    def version(self) -> int:
        """Moves when anyone adds or drops a partition, or the metastore notes a write to the table."""
        return hash((self.table, *self.table.properties.items(), *self.partitions))


def read_table_metadata(engine: Engine, name: str) -> TableMetadata | None:
    try:
        table = engine.describe(name)
    except MissingError:
        return None
    return TableMetadata(table, engine.partitions(table) if table.partition_by else [])
