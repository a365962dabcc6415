"""A table as a script's statements have left it so far, while nothing is published."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table
from sqlkit.staging.checkpoints import Version, label_of, rows_with, slice_of
from sqlkit.staging.fingerprint import NO_ROWS
from sqlkit.staging.stage import Staging, source_partitions

UNMEASURED = "?"
"""The fingerprint of rows that a statement has just staged. All of a date's are measured at its end."""
_MAX_WORK_TABLES = 30


class StagedTable:
    """The stored rows of a table, with `versions` in the place of some partitions."""

    def __init__(self, staging: Staging, table: Table, empty: str | None = None) -> None:
        """A scratch table is not stored. It has the work table `empty` in its place, for its columns."""
        self.table, self._staging = table, staging
        self.versions: dict[Partition, Version] = {}
        overlay = staging.project.overlays.get(table.name)
        self.base: build.Source = empty or (overlay.rows if overlay else table.name)
        self._is_scratch = empty is not None
        self.stored_partitions: set[Partition] = {()}
        if table.partition_by:
            self.stored_partitions = set(
                () if empty else source_partitions(staging.engine, staging.project, table)
            )

    def partitions(self) -> list[Partition]:
        dropped = {partition for partition, version in self.versions.items() if not version.exists}
        return sorted({*self.stored_partitions, *self.versions} - dropped)

    def rows(self, labels: Collection[str] | None = None) -> exp.Query:
        """Select all its rows. They need be right only in the partitions with these `labels`."""
        wanted = [p for p in self.versions if labels is None or label_of(self.table, p) in labels]
        self._compact(wanted)
        versions = {partition: self.versions[partition] for partition in wanted}
        stored = {label_of(self.table, partition) for partition in self.stored_partitions - versions.keys()}
        # On Hive a UNION costs a job, even with a side that has no rows.
        is_all_staged = labels is not None and stored.isdisjoint(labels) and _have_rows(versions.values())
        return rows_with(self.table, None if is_all_staged else self.base, versions)

    def rows_of(self, partitions: Collection[Partition]) -> exp.Query:
        """Select exactly these partitions, under the table's stored name or from work tables."""
        staged = [partition for partition in partitions if partition in self.versions]
        self._compact(staged)
        versions = {partition: self.versions[partition] for partition in staged}
        parts = [rows_with(self.table, None, versions)] if _have_rows(versions.values()) else []
        stored = self.stored_partitions.intersection(partitions).difference(staged)
        if stored or not parts:
            where = slice_of(self.table, stored).condition(self.table) if stored else exp.false()
            parts.append(build.select(build.columns(self.table.names), self.base, where))
        return build.union_all(parts)

    def may_have_rows(self, partition: Partition) -> bool:
        if version := self.versions.get(partition):
            return version.fingerprint != NO_ROWS
        return partition in self.stored_partitions and not self._is_scratch

    def _compact(self, partitions: Iterable[Partition]) -> None:
        """Copy versions that lie in many work tables into one, so that a statement stays short."""
        versions = {p: self.versions[p] for p in partitions if self.versions[p].rows}
        if len({version.rows for version in versions.values()}) > _MAX_WORK_TABLES:
            name = self._staging.stage_stored("merged", rows_with(self.table, None, versions))
            self.versions |= {
                partition: replace(version, rows=name) for partition, version in versions.items()
            }


def _have_rows(versions: Iterable[Version]) -> bool:
    return any(version.fingerprint != NO_ROWS for version in versions)
