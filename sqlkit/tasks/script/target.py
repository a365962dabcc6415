"""One table of a script during a run: rewind it, record each date's writes, and find the net change."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from sqlkit.sql.slices import Partition, partition_label
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.checkpoints import ABSENT, Checkpoint, Version, Write, label_of, rewind, slice_of
from sqlkit.staging.fingerprint import NO_ROWS, partition_fingerprints, row_count
from sqlkit.staging.stage import Staging
from sqlkit.tasks.script.config import ScriptConfig
from sqlkit.tasks.script.staged_table import StagedTable


@dataclass
class DateWrites:
    """What a date does to the table in this run."""

    before: Mapping[Partition, Version | None]
    """None means the stored rows, which are measured and copied only at the end."""
    after: Mapping[Partition, Version]
    executed: bool = True
    """False if the date was not run again, and has only put back what it wrote before."""
    own: Collection[Partition] = field(default_factory=set)
    """The partitions that are named after the date. What another job has left in them is not kept."""


class Target:
    """A `StagedTable` with the history of the stored one. `Replay` has one for each table of the script."""

    def __init__(self, staging: Staging, task: ScriptConfig, defined: Table) -> None:
        assert staging.records
        self._staging, self._script, self.defined = staging, task, defined
        self.is_state, self.table = task.is_state(defined), staging.project.stored(defined)
        self.staged = StagedTable(staging, self.table)
        self.history, self.task = staging.records.history(self.table)
        self.recorded = {
            each.date: each for each in self.history.of(self.task) if task.is_partition(each.date)
        }
        self.dates: dict[str, DateWrites] = {}
        self.labels_read: set[str] = set()
        self.appended: set[Partition] = set()
        """The partitions whose stored rows an INSERT INTO has added to."""
        self.retired: set[Partition] = set()
        """The old partitions that the script drops as part of its ordinary work."""
        self.stored: dict[Partition, str] = {}
        """The fingerprints of the stored partitions that have been measured."""
        self._results: dict[str, dict[Partition, Version | None]] = {}

    def rewind_to(self, date: str) -> None:
        """Make the table as it was before this date."""
        later = [checkpoint for checkpoint in self.recorded.values() if checkpoint.date >= date]
        self.staged.versions = rewind(later)
        following: dict[Partition, Version] = {}
        for checkpoint in reversed(later):
            self._results[checkpoint.date] = {
                w.partition: following.get(w.partition) for w in checkpoint.writes
            }
            following |= rewind([checkpoint])

    def clear(self) -> None:
        """Remove all rows but those of other jobs."""
        self.staged.versions = dict.fromkeys(self.staged.stored_partitions - self.of_other_jobs, ABSENT)

    @cached_property
    def of_other_jobs(self) -> set[Partition]:
        """The partitions that another task wrote last, and those that this one could never write."""
        writers = {partition: each.task for partition, (each, _) in self.history.last_writes().items()}
        unknown = self.staged.stored_partitions - writers.keys()
        others = {partition for partition, task in writers.items() if task != self.task}
        return others | (unknown - self._script.writable(self.table, unknown))

    @property
    def unrelated(self) -> set[Partition]:
        """The partitions that the script neither writes nor reads."""
        return set() if self._script.reads_other_partitions(self.defined) else self.of_other_jobs

    def was_written_before(self, partition: Partition, time: str) -> bool:
        return self._first_written.get(partition, time) < time

    @cached_property
    def _first_written(self) -> dict[Partition, str]:
        return {w.partition: each.time for each in reversed(self.history.checkpoints) for w in each.writes}

    def recorded_result(self, date: str, partition: Partition) -> Version | None:
        """Return what a rewound date had left in a partition. None means the stored rows."""
        return self._results.get(date, {}).get(partition)

    def put_back(self, date: str) -> None:
        """Apply a rewound date as it was, without running it."""
        if not (checkpoint := self.recorded.get(date)):
            return
        versions = self.staged.versions
        changed = [w for w in checkpoint.writes if w.partition in versions or w.differs]
        before: dict[Partition, Version | None] = {w.partition: w.before for w in checkpoint.writes}
        before |= {write.partition: versions.get(write.partition) for write in changed}
        after = {write.partition: write.after for write in checkpoint.writes}
        for write in changed:
            if version := self.recorded_result(date, write.partition):
                versions[write.partition] = version
            else:
                versions.pop(write.partition, None)
        # An earlier date may have new partitions, which this one would have removed too.
        new = {p for each in self.dates.values() if each.executed for p in each.after if p not in after}
        filled = [p for p in new if versions.get(p, ABSENT).rows]
        for partition in self._script.removed_on(date, self.defined, filled) if filled else ():
            before[partition] = versions[partition]
            after[partition] = versions[partition] = ABSENT
        self.dates[date] = DateWrites(before, after, executed=False)

    @property
    def touched(self) -> set[Partition]:
        executed = (p for writes in self.dates.values() if writes.executed for p in writes.after)
        return {*self.staged.versions, *executed}

    @property
    def read(self) -> set[Partition]:
        """The partitions of other dates that the run builds on, whether or not they still exist."""
        known = (
            {*self.staged.stored_partitions, *self._first_written} - self.unrelated if self.is_state else ()
        )
        return {partition for partition in known if label_of(self.table, partition) in self.labels_read}

    def to_measure(self) -> list[Partition]:
        """Return the stored partitions whose rows the run replaces, or builds on."""
        return sorted(self.staged.stored_partitions & (self.touched | self.read))

    def written_outside(self) -> list[Partition]:
        """Return the measured partitions that do not hold what the checkpoints say."""
        last, wrong = self.history.last_writes(), []
        for partition in sorted(self.touched | self.read):
            stored = self.stored.get(partition, NO_ROWS)
            checkpoint, write = last.get(partition, (None, None))
            expected = write.after.fingerprint if write else NO_ROWS
            # With other columns, the same rows have another fingerprint.
            reshaped = checkpoint and checkpoint.shape != self.history.shape
            if row_count(stored) != row_count(expected) if reshaped else stored != expected:
                wrong.append(partition)
        return wrong

    def differing(self) -> list[Partition]:
        return sorted(
            partition
            for partition, version in self.staged.versions.items()
            if version.fingerprint != self.stored.get(partition, NO_ROWS) and not version.is_lost
        )

    def stage_change(self, key: Sequence[str], measures: Mapping[str, exp.Expr]) -> Change | None:
        """Return the net change of the stored table, if there is one."""
        if not (partitions := self.differing()):
            return None
        versions, slice = self.staged.versions, slice_of(self.table, partitions)
        new = self._staging.stage_stored("net", self.staged.rows_of(partitions))
        change = self._staging.prepare_change(self.defined, slice, new, key, measures)
        change.absent_after = [p for p in slice.partitions or () if not versions[p].exists]
        return change

    def row_counts(self) -> tuple[int, int]:
        """Return the rows before and after the run, in the partitions that the shrink guard judges."""
        before = after = 0
        for partition in self.touched - self.retired:
            stored, version = self.stored.get(partition, NO_ROWS), self.staged.versions.get(partition)
            before += row_count(stored)
            after += row_count(version.fingerprint if version and not version.is_lost else stored)
        return before, after

    def writes(self, change: Change | None) -> dict[str, list[Write]]:
        """Return each date's writes. The stored rows that they replace are copied, if `change` has not."""
        stored = {
            partition
            for writes in self.dates.values()
            for partition, before in writes.before.items()
            if before is None
            and partition not in writes.own
            and self.stored.get(partition, NO_ROWS) not in (NO_ROWS, writes.after[partition].fingerprint)
        }
        copy = ""
        if change and stored <= set(change.slice.partitions or [()]):
            copy = change.old
        elif stored:
            copy = self._staging.stage_stored("before", slice_of(self.table, stored).rows(self.table))

        def write(writes: DateWrites, partition: Partition) -> Write:
            before, after = writes.before[partition], replace(writes.after[partition], rows="")
            if before is None and (partition in writes.own or partition not in self.staged.stored_partitions):
                before = ABSENT
            before = before or Version(self.stored.get(partition, NO_ROWS), copy)
            is_needed = before.fingerprint not in (NO_ROWS, after.fingerprint)
            return Write(partition, before if is_needed else replace(before, rows=""), after)

        return {date: [write(writes, p) for p in sorted(writes.after)] for date, writes in self.dates.items()}

    def checkpoint(self, date: str, time: str, writes: list[Write], **fields: Any) -> Checkpoint:
        return Checkpoint(self.table.name, self.task, date, time, self.history.shape, writes, **fields)

    def result_of(self, date: str) -> dict[Partition, str]:
        """Return the fingerprints of what a date has written in this run."""
        return {partition: version.fingerprint for partition, version in self.dates[date].after.items()}

    def earlier_result_of(self, date: str) -> dict[Partition, str]:
        """Return the fingerprints of what a date wrote when it was last applied."""
        writes = self.recorded[date].writes if date in self.recorded else ()
        return {write.partition: write.after.fingerprint for write in writes}

    def last_date_of(self, partition: Partition) -> str | None:
        """Return the last date of this run that writes a partition, or that wrote it before."""
        for date in (date for date in reversed(self.dates) if self.dates[date].executed):
            if partition in self.dates[date].after or partition in self._results.get(date, ()):
                return date
        return None


def measure(
    staging: Staging, wanted: Sequence[tuple[Table, Collection[Partition], exp.Query]]
) -> list[dict[Partition, str]]:
    """Return the fingerprints of these partitions of each query, using one statement."""
    asked = [(table, rows) for table, partitions, rows in wanted if partitions]
    with staging.phase("diff"):
        answers = iter(partition_fingerprints(staging.engine, asked, whole=True))
    results = []
    for _, partitions, _ in wanted:
        by_label = next(answers) if partitions else {}
        results.append({p: by_label.get(partition_label(p), NO_ROWS) for p in partitions})
    return results
