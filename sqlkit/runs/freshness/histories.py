"""Read scripts' tables through their checkpoints: what each date left, and whether that still holds."""

import json
from collections.abc import Collection, Mapping
from functools import partial

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.runs.freshness.fingerprints import TableFingerprints, rows_of
from sqlkit.runs.freshness.inputs import Input, possible_writers
from sqlkit.sql.analysis.partition_dependencies import SOURCE
from sqlkit.sql.periods import Period, is_open_end
from sqlkit.sql.slices import Partition, PeriodColumns, partition_label
from sqlkit.sql.tables import Table
from sqlkit.staging.checkpoints import Checkpoint, History, Version, Write, label_of
from sqlkit.staging.fingerprint import NO_ROWS, add_fingerprints, partition_fingerprints
from sqlkit.tasks import Task


def own_history(tables: TableFingerprints, task: Task, stored: Table) -> tuple[History, str]:
    """Return the history of one of a task's tables, and the task's name in it."""
    history = tables.history(stored)
    names = dict.fromkeys(checkpoint.task for checkpoint in history.checkpoints)
    if task.name in names or not names:
        return history, task.name
    # A name that no task has is from before a rename, unless this task could not have written its partitions.
    writers = possible_writers(task.project, stored.name)
    for name in (name for name in names if name not in writers):
        written = {write.partition for checkpoint in history.of(name) for write in checkpoint.writes}
        if not written or task.writable(stored, written):
            return history, name
    return history, task.name


def applied_dates(tables: TableFingerprints, task: Task) -> dict[str, list[Checkpoint]]:
    """Return the checkpoints of a script's dates. Those in a format that it no longer has are left out."""
    by_date: dict[str, list[Checkpoint]] = {}
    for stored in task.stored_targets:
        history, name = own_history(tables, task, stored)
        for checkpoint in history.of(name):
            by_date.setdefault(checkpoint.date, []).append(checkpoint)
    return {d: each for d, each in by_date.items() if task.is_partition(d)}


def built_partitions(tables: TableFingerprints, task: Task) -> list[str]:
    """Return the task's partitions that exist: a script's applied dates, or else its table's partitions."""
    return (
        sorted(applied_dates(tables, task)) if task.by_date else tables.partition_values(task.partition_table)
    )


def first_load_date(tables: TableFingerprints, task: Task) -> str | None:
    dates = applied_dates(tables, task).items() if task.first_load else ()
    return next((date for date, [first, *_] in dates if first.source == "first load"), None)


def date_outputs(tables: TableFingerprints, task: Task, dates: Collection[str]) -> dict[str, str]:
    """Return the fingerprint of what each date wrote. Where no later date has written since, it is read."""
    parts: dict[str, list[str]] = {}
    for stored in task.stored_targets:
        history, name = own_history(tables, task, stored)
        checkpoints, last = [each for each in history.of(name) if each.date in dates], history.last_writes()
        still = [
            write.partition
            for each in checkpoints
            for write in each.writes
            if last[write.partition][0] is each
        ]
        now = _stored_fingerprints(tables, stored, still)
        for each in checkpoints:
            parts.setdefault(each.date, []).extend(
                now[w.partition] if last[w.partition][0] is each else w.after.fingerprint for w in each.writes
            )
    return {date: add_fingerprints(values) for date, values in parts.items()}


class SourceAsOf:
    """A source that scripts write, as it stood after each date of a task that reads it."""

    def __init__(self, tables: TableFingerprints, task: Task, source: Input) -> None:
        assert task.period
        self._task, self._period, self._source = task, task.period, source
        self.history = tables.history(source.stored)
        self._writes: dict[Partition, list[tuple[Checkpoint, Write]]] = {}
        for checkpoint in self.history.checkpoints:
            for write in (write for write in checkpoint.writes if write.differs):
                self._writes.setdefault(write.partition, []).append((checkpoint, write))
        self._by_label: dict[str, list[Partition]] = {}
        for partition in self._writes:
            self._by_label.setdefault(label_of(source.stored, partition), []).append(partition)
        self.labels = sorted({*tables.partition_values(source.stored), *self._by_label})
        """The values of the first partition column that it has now, or had on some date."""
        # A script that was run in order saw no later partition, unless it waits for one that it names.
        # Other kinds say in their SQL what they read.
        names_partitions = _names_partitions(source.condition) and not _has_subpartitions(source.stored)
        self._hides_later = task.by_date and not names_partitions

    def later_writes(self, date: str, labels: Collection[str]) -> dict[Partition, list[Write]]:
        """Return the writes after a date to the partitions with these labels, the earliest first."""
        until = self._period.last_hour(date).isoformat()
        later = {}
        for partition in (partition for label in labels for partition in self._by_label.get(label, ())):
            checkpoints = self._writes[partition]
            if writes := [write for checkpoint, write in checkpoints if checkpoint.time > until]:
                is_new = not writes[0].before.exists and not checkpoints[-1][0].stateful
                if self._hides_later or not is_new:
                    later[partition] = writes
        return later

    def fingerprints(self, date: str, labels: Collection[str], now: Mapping[str, str]) -> dict[str, str]:
        """Return what these labels held after a date, given what they hold `now`."""
        values = {label: now.get(label, NO_ROWS) for label in labels}
        for partition, writes in self.later_writes(date, labels).items():
            label, before = label_of(self._source.stored, partition), writes[0].before.fingerprint
            others = [values[label]] if _has_subpartitions(self._source.stored) else []
            values[label] = add_fingerprints([before, *others], [writes[-1].after.fingerprint] * len(others))
        return {label: value for label, value in values.items() if value != NO_ROWS}

    def versions(self, date: str, labels: Collection[str]) -> tuple[dict[Partition, Version], bool]:
        """Return the versions to read in the place of the stored rows, and whether all of them are known.

        For one that is no longer kept, the oldest that is kept is taken.
        """
        until, later = self._period.last_hour(date).isoformat(), self.later_writes(date, labels)
        first = {each.task: each for each in reversed(self.history.checkpoints)}.values()
        is_known = not any(
            each.source == "adoption" and each.stateful and each.time > until for each in first
        )
        kept = {
            p: [write.before for write in writes if not write.before.is_lost] for p, writes in later.items()
        }
        is_known &= not any(writes[0].before.is_lost for writes in later.values())
        return {partition: versions[0] for partition, versions in kept.items() if versions}, is_known

    def still_has_rows(self, date: str, labels: Collection[str]) -> bool:
        """Return whether a filter by date can find a date's rows among the newer ones of these labels."""
        if not all(writer.cumulative for writer in self._source.writers):
            return False
        later = self.later_writes(date, labels)
        lost = {label_of(self._source.stored, p) for p, writes in later.items() if writes[0].before.is_lost}
        # Rows leave an open partition, and a dated one is dropped or replaced as a whole.
        has_left = _names_partitions(self._source.condition) and any(map(is_open_end, labels))
        return not (has_left or any(label and not is_open_end(label) for label in lost))


def sees_as_of(task: Task, source: Input) -> bool:
    """A kind that merges its source's partitions into its own state reads them as they are now."""
    return bool(source.writers and task.period and (task.by_date or task.is_idempotent))


def is_later(label: str, period: Period, date: str) -> bool:
    """Return whether a partition is named after a time that comes after this date."""
    for pattern in (period.pattern, "yyyyMMdd", "yyyyMMddHH", "yyyyMM"):
        try:
            return not is_open_end(label) and Period(pattern).start_time(label) > period.last_hour(date)
        except InputError:
            continue
    return False


def _names_partitions(condition: exp.Expr | None) -> bool:
    parts = condition.flatten() if isinstance(condition, exp.Or) else [condition]
    return all(isinstance(p, exp.EQ | exp.In) and SOURCE in (p.this, p.args.get("expression")) for p in parts)


def _stored_fingerprints(
    tables: TableFingerprints, table: Table, partitions: Collection[Partition]
) -> dict[Partition, str]:
    present = set(tables.partition_values(table)).intersection(label_of(table, p) for p in partitions)
    [by_label] = tables.fingerprints([(table, present)])
    if _has_subpartitions(table):
        cached = tables.cached(
            table.name, "partitions", by_label, partial(_by_whole_partition, tables, table)
        )
        by_label = {label: value for text in cached.values() for label, value in json.loads(text).items()}
        return {partition: by_label.get(partition_label(partition), NO_ROWS) for partition in partitions}
    return {partition: by_label.get(label_of(table, partition), NO_ROWS) for partition in partitions}


def _has_subpartitions(table: Table) -> bool:
    return len(table.partition_by) > len(PeriodColumns.of(table).names)


def _by_whole_partition(tables: TableFingerprints, table: Table, labels: Collection[str]) -> dict[str, str]:
    rows = tables.project.apply_overlays(rows_of(table, labels))
    [values] = partition_fingerprints(tables.engine, [(table, rows)], whole=True)
    return {
        label: json.dumps({whole: value for whole, value in values.items() if whole.startswith(f"{first}/")})
        for label in labels
        for first in PeriodColumns.of(table).first_values([label])
    }
