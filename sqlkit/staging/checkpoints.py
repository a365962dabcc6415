"""What each business date of a script wrote, and what it replaced. The ledger stores these records.

Together they are an undo log: from the stored rows and the checkpoints of the later dates, a table can be
read as it stood after any date.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.slices import Partition, PeriodColumns, Slice
from sqlkit.sql.tables import Table
from sqlkit.staging.fingerprint import NO_ROWS, add_fingerprints


class Version(Struct, frozen=True, array_like=True):
    """The content of one partition at some moment. A table with no partitions has the one partition ()."""

    fingerprint: str = NO_ROWS
    rows: str = ""
    """A work table with these rows, and perhaps those of other partitions."""
    exists: bool = True

    @property
    def is_lost(self) -> bool:
        """Whether it had rows that are no longer kept."""
        return self.fingerprint != NO_ROWS and not self.rows


ABSENT = Version(exists=False)


class Write(Struct, frozen=True, array_like=True):
    partition: Partition
    before: Version
    after: Version
    """Its rows are kept only for an adoption. Otherwise they are stored, or are the next write's `before`."""

    @property
    def differs(self) -> bool:
        return self.before.fingerprint != self.after.fingerprint


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    """The writes of one date to one stored table."""

    table: str
    task: str
    date: str
    time: str
    """The start of `date` in ISO format, which orders dates of any format. It is '' if there is no date."""
    shape: str
    """A digest of the table's columns."""
    writes: list[Write]
    source: Literal["script", "first load", "adoption"] = "script"
    stateful: bool = False
    resets: bool = False
    """It replaces all the task's earlier checkpoints of this table."""

    @property
    def work_tables(self) -> set[str]:
        return {version.rows for write in self.writes for version in (write.before, write.after)} - {""}

    def without_rows(self) -> "Checkpoint":
        writes = [
            Write(w.partition, *(replace(v, rows="") for v in (w.before, w.after))) for w in self.writes
        ]
        return replace(self, writes=writes)

    def content(self) -> object:
        """Return what it says of the rows, whichever work tables hold them."""
        writes = sorted((w.partition, w.before.fingerprint, w.after.fingerprint) for w in self.writes)
        return self.date, self.shape, self.source, self.stateful, writes


class History:
    """The checkpoints of one stored table, the earliest date first.

    `records` come in the order in which they were made: a later one replaces that of the same date.
    """

    def __init__(self, table: Table, records: Iterable[Checkpoint]) -> None:
        self.table, self.shape = table, shape_of(table)
        current: dict[tuple[str, str], Checkpoint] = {}
        for record in records:
            if record.resets:
                current = {key: other for key, other in current.items() if other.task != record.task}
            # Rows with other columns cannot be read in the table's place.
            current[record.task, record.date] = (
                record if record.shape == self.shape else record.without_rows()
            )
        self.checkpoints = sorted(current.values(), key=lambda checkpoint: (checkpoint.time, checkpoint.task))

    def of(self, task: str) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.checkpoints if checkpoint.task == task]

    def last_writes(self) -> dict[Partition, tuple[Checkpoint, Write]]:
        """Return the write that each partition should hold now."""
        return {write.partition: (each, write) for each in self.checkpoints for write in each.writes}

    def digest(self, task: str = "") -> str:
        """Return a text that changes with any checkpoint, and with the kept rows of those of `task`."""
        facts = [each if each.task == task else each.content() for each in self.checkpoints]
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]


class ScriptRecords(Protocol):
    """What the ledger knows that a script needs while it is staged. runs/script_records.py implements it."""

    report_progress: Callable[[int], None]

    def history(self, table: Table) -> tuple[History, str]:
        """Return the history of a stored target, and the task's name in it."""

    def sources_on(self, date: str, first_load: bool) -> Project:
        """Return the project with the task's sources as they stood after this date."""

    def current_outputs(self, date: str, state: str) -> Collection[str]:
        """Return the outputs that earlier runs made of this date with today's SQL, sources and state."""


def output_of(checkpoints: Iterable[Checkpoint]) -> str:
    """Return the fingerprint of all that a date wrote, given its checkpoint of each table."""
    return add_fingerprints(write.after.fingerprint for each in checkpoints for write in each.writes)


def states_before(outputs: Mapping[str, str]) -> dict[str, str]:
    """Return for each date a digest of the outputs of the earlier dates. A stateful script builds on them."""
    states, digest = {}, hashlib.sha256()
    for date in sorted(outputs):
        states[date] = digest.hexdigest()[:16]
        digest.update(f"{date} {outputs[date]} ".encode())
    return states


def shape_of(table: Table) -> str:
    columns = [(column.name.lower(), str(column.type)) for column in table.columns]
    return hashlib.sha256(repr(columns).encode()).hexdigest()[:12]


def rewind(later: Sequence[Checkpoint]) -> dict[Partition, Version]:
    """Return what the partitions that these checkpoints changed held before the first of them."""
    return {w.partition: w.before for each in reversed(later) for w in each.writes if w.differs}


def slice_of(table: Table, partitions: Iterable[Partition]) -> Slice:
    return Slice(table.partition_by, tuple(sorted(partitions))) if table.partition_by else Slice()


def label_of(table: Table, partition: Partition) -> str:
    return PeriodColumns.of(table).label_of(partition)


def rows_with(table: Table, stored: build.Source | None, versions: Mapping[Partition, Version]) -> exp.Query:
    """Select the rows of `stored`, with these versions in place of their partitions."""
    by_work_table: dict[str, list[Partition]] = {}
    for partition, version in versions.items():
        if version.fingerprint != NO_ROWS:
            by_work_table.setdefault(version.rows, []).append(partition)
    parts = [slice_of(table, partitions).rows(table, name) for name, partitions in by_work_table.items()]
    columns = build.columns(table.names)
    if stored is not None and (table.partition_by or not versions):
        replaced = slice_of(table, versions).condition(table) if versions else None
        parts.insert(0, build.select(columns, stored, exp.not_(replaced) if replaced else None))
    return build.union_all(parts or [build.select(columns, stored or table.name, exp.false())])
