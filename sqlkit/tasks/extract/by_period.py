"""Extract into a partitioned table: first a full extract, then each day's changes.

A source keeps only each key's latest row, so a partition cannot be made again. Runs only add to it,
unless they rebuild.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.engines import MissingError
from sqlkit.errors import RefusedError
from sqlkit.output.text import join_names
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.periods import HOUR, Period
from sqlkit.staging.changes import Change, Outcome
from sqlkit.staging.spool import spool_for
from sqlkit.staging.stage import StagingResult
from sqlkit.tasks.extract.extraction import Extraction
from sqlkit.tasks.extract.source_table import MARK
from sqlkit.tasks.extract.watermarks import Window

_CHANGED_SINCE = (
    "Rows that were made or changed after {day}: {count:,}. They come with their own days, "
    "since the source does not say what they were before."
)


class ExtractionByPeriod(Extraction):
    """Reads the rows of the requested days, and adds each to the partition of its watermark."""

    def stage(self, partitions: Sequence[str], period: Period) -> StagingResult:
        task, staging = self._task, self._staging
        self._columns, self._period = task.period_columns, period
        present = self._stored_partitions()
        self._filled = present | self._state.filled
        self._full = full = self._state.full_extract or min(self._filled, default=partitions[0])
        self._closed = dict.fromkeys(self._filled - present, "it was dropped, and the source has moved on")
        self._closed |= {day: f"it is before the full extract, {full}" for day in partitions if day < full}
        outcomes = [
            Outcome(day, "left alone", self._closed[day]) for day in partitions if day in self._closed
        ]
        if not (requested := [day for day in partitions if day not in self._closed]):
            return StagingResult(partitions, known_outcomes=outcomes)
        earlier = {day: digest for day, digest in self._edits.partitions_to_reread.items() if day in present}
        if not self._rebuild and (outdated := [day for day in requested if day in earlier]):
            raise RefusedError(
                f"The rows of {join_names(outdated)} were read with other settings than {task.file.origin} "
                "has now. Read them again with --rebuild."
            )
        window, read = self._window(requested), set(requested)
        with spool_for(staging, watched=MARK) as spool, spool_for(staging, "other", watched=MARK) as keys:
            with self._open_source() as source:
                for rows in source.batches(window):
                    labels = self._partitions_of(rows[MARK], requested[0])
                    read.update(labels.unique().drop_null().to_pylist())
                    spool.add(self._with_partitions(rows, labels))
                countable = window.stop and task.scale.floor(window.stop, source.grain) == window.stop
                if not self._filled and countable and (later := source.count_keys(Window(window.stop))):
                    staging.notes.append(_CHANGED_SINCE.format(day=requested[-1], count=later))
                removes = self._rebuild and bool(present & read) and self._read_keys(source, keys)
            inputs = spool.upload() if spool.count else None
            source_keys = self._stage_source_keys(keys) if removes else None
        staging.notes.append(f"The full extract is {'/'.join(self._columns.names)}={full}.")
        if present & read and not source_keys:
            staging.notes.append("Rows that were delivered before stay, even if the source has moved on.")
        covered = sorted({*partitions, *read})
        if inputs is None and not (present & read and (self._rebuild or task.derived)):
            return StagingResult(
                covered, known_outcomes=outcomes + [Outcome(day, "unchanged") for day in present & read]
            )
        rows = self._stage_change(
            inputs or staging.stage("inputs", self._empty_inputs()), sorted(read), window, source_keys
        )
        state = replace(self._state, earlier={day: earlier[day] for day in earlier.keys() - read})
        if not rows.differs and self._edits.same_rule:
            return StagingResult(
                covered, [rows, *self._stage_state(state, None, writes=False)], known_outcomes=outcomes
            )
        filled = self._filled.union(diff.partition for diff in rows.diffs if diff.after)
        state = replace(state, full_extract=full, filled=frozenset(filled))
        return StagingResult(
            covered, [rows, *self._stage_state(state, spool.greatest, writes=True)], known_outcomes=outcomes
        )

    def _stored_partitions(self) -> set[str]:
        with suppress(MissingError), self._staging.phase("plan"):
            labels = map(self._columns.label_of, self._staging.partitions(self._task.target))
            return set(filter(self._period.is_dated, labels))
        return set()

    @property
    def _last_read(self) -> str:
        """The last partition whose rows have been read. With no watermark, another job filled the table."""
        if self._watermark is None:
            return max(self._filled, default=self._full)
        return max(self._period.format(self._watermark), self._full)

    def _window(self, requested: Sequence[str]) -> Window:
        period = self._period
        last = period.last_hour(requested[-1])
        window = Window(period.start_time(requested[0]), None if last.date() == date.max else last + HOUR)
        if requested[0] == self._full or self._rebuild:
            return replace(window, first=None)
        reached = self._watermark or period.start_time(self._last_read)
        return replace(window, first=min(window.first, reached) - self._task.look_back)

    def _partitions_of(self, marks: pa.ChunkedArray, first_requested: str) -> pa.ChunkedArray:
        """Return each row's partition: its own day, or the first requested day if its own is finished."""
        last_read, cutover = self._last_read, self._task.cutover or ""

        def label(day: date) -> str | None:
            partition = self._period.format(day)
            if partition >= first_requested:
                return None if partition in self._closed else partition
            return (
                partition
                if partition > last_read and partition >= cutover and partition not in self._filled
                else first_requested
            )

        dates = pc.floor_temporal(marks, unit="hour" if self._period.unit == "hour" else "day")
        distinct = dates.unique()
        return pa.array(map(label, distinct.to_pylist()), pa.string()).take(pc.index_in(dates, distinct))

    def _with_partitions(self, rows: pa.Table, labels: pa.ChunkedArray) -> pa.Table:
        """Return the rows that have a label, with its values as their period columns."""
        values = pc.split_pattern(labels, "/", max_splits=len(self._columns.names) - 1, reverse=True)
        for position, name in enumerate(self._columns.names):
            rows = rows.append_column(name, pc.list_element(values, position))
        return rows.filter(labels.is_valid())

    def _stage_change(
        self, inputs: str, partitions: Sequence[str], window: Window, source_keys: str | None
    ) -> Change:
        task, staging, target = self._task, self._staging, self._task.target
        slice = task.slice_of(partitions)
        version = [*dict.fromkeys([*task.key, *task.watermark])]
        # No row is delivered before its own day.
        since = self._full if window.first is None else self._period.format(window.first)
        stored = build.select([exp.Star()], target.name, self._columns.label >= build.literal(since))
        values = {
            "columns": build.columns(target.names),
            "shown": build.columns([*version, *self._columns.names]),
            "row_hash": staging.engine.row_hash(task.copied),
            "version_hash": staging.engine.row_hash(
                [target.column(name) for name in (*version, *self._columns.names)]
            ),
        }
        rows = {"read_rows": self._deduplicate(inputs, version), "held_rows": stored}
        old: exp.Query = slice.rows(target)
        if source_keys:
            old = self._without_deleted(old, source_keys)
        if task.derived and self._edits.can_recompute:
            old = self._with_derived_columns(old)
        elif task.derived:
            old = self._refresh_derived_columns(old, rows["read_rows"])
        fresh = staging.stage(
            "fresh", packaged_query(__file__, "extract_undelivered").bind(values, rows), task.file.origin
        )
        sides: dict[str, build.Source] = {"fresh_rows": fresh, "old_rows": old}
        staging.check(
            [Check.read(packaged_query(__file__, "extract_overwritten"))],
            values,
            sides,
            self._columns,
            partitions,
        )
        new = staging.stage(
            "new", packaged_query(__file__, "extract_added").bind(values, sides), task.file.origin
        )
        change = staging.prepare_change(target, slice, new, version)
        task.run_checks(staging, partitions, inputs, new, staging.old_rows(target, change))
        return change

    def _refresh_derived_columns(self, old: exp.Query, read: exp.Query) -> exp.Query:
        """Update the derived columns of only the rows just read, as the formula cannot be applied to all."""
        task, names = self._task, self._task.target.names
        is_read = build.column("sqlkit_hash", "r").is_(exp.null()).not_()
        outputs = {name: build.column(name, "o") for name in names}
        derived = {n: build.when(is_read, build.column(n, "r"), outputs[n]) for n in task.derived}
        values = {
            "columns": build.columns(names),
            "refreshed": [build.named(derived.get(name, outputs[name]), name) for name in names],
            "row_hash": self._staging.engine.row_hash([c for c in task.copied if c in task.present]),
        }
        return packaged_query(__file__, "extract_refreshed").bind(
            values, {"old_rows": old, "read_rows": read}
        )
