"""Rewind and replay: stage a script's dates in order, from its tables as they stood before the first.

Only the net difference is published. So a rerun changes nothing, and a corrected date gives the tables that
there would have been.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from msgspec.structs import replace

from sqlkit.errors import Error, RefusedError
from sqlkit.output.text import join_names
from sqlkit.sql.slices import partition_label
from sqlkit.staging.changes import Change, Outcome, Status
from sqlkit.staging.checkpoints import Checkpoint, label_of, output_of, rows_with, slice_of, states_before
from sqlkit.staging.diff import Diff
from sqlkit.staging.fingerprint import NO_ROWS, add_fingerprints, row_count
from sqlkit.staging.stage import ScriptResult, Staging, StagingResult
from sqlkit.tasks.script.config import ScriptConfig
from sqlkit.tasks.script.executor import DateExecutor, Touched
from sqlkit.tasks.script.order import MAX_DATES_AT_ONCE, AppliedDates
from sqlkit.tasks.script.ownership import require_own_rows, require_same_format, starts_empty
from sqlkit.tasks.script.reruns import compare_with_earlier_run
from sqlkit.tasks.script.staged_table import UNMEASURED
from sqlkit.tasks.script.target import DateWrites, Target, measure


class Replay:
    """One step of a script task. Use it inside the step's session, and only once."""

    def __init__(self, task: ScriptConfig, staging: Staging) -> None:
        assert staging.records
        self.task, self.staging, self._records = task, staging, staging.records
        self.targets = {table.name: Target(staging, task, table) for table in task.targets}
        by_date: dict[str, list[Checkpoint]] = {}
        for target in self.targets.values():
            for date, checkpoint in target.recorded.items():
                by_date.setdefault(date, []).append(checkpoint)
        self.applied = AppliedDates(task.name, task.period, by_date)
        self.first_load: str | None = None
        self.executed: list[str] = []
        self._recorded_outputs = {date: output_of(checkpoints) for date, checkpoints in by_date.items()}
        self._recorded_states = self._states(self._recorded_outputs)

    def stage(self, requested: Sequence[str], rebuild: bool) -> StagingResult:
        # Any other script builds each date from nothing anyway, so its other dates stay.
        rebuild &= bool(self.task.cumulative or self.task.first_load)
        dates = self._prepare(requested, rebuild)
        has_diverged, replayed = False, []
        for date in dates:
            is_wanted = rebuild or date in requested
            may_run = is_wanted or self.task.cumulative
            is_current = may_run and not (has_diverged or rebuild) and self._is_current(date)
            if is_wanted or (may_run and not is_current):
                self.execute(date, is_rerun=is_current)
                has_diverged |= self.task.cumulative and self._has_other_result(date)
                replayed += [date] * (date not in requested)
                self._records.report_progress(len(self.executed) - len(replayed))
            else:
                for target in self.targets.values():
                    target.put_back(date)
        if replayed:
            span = replayed[0] if len(replayed) == 1 else f"{replayed[0]} to {replayed[-1]}"
            self.staging.notes.append(
                f"{self.task.name} builds on its earlier dates, so {span} ran again too."
            )
        self._measure_stored()
        if not rebuild:
            for target in self.targets.values():
                require_own_rows(self.task, target, self.applied, dates[0])
        return self._result(rebuild)

    def execute(self, date: str, is_rerun: bool = False) -> None:
        """Run the script for one date, on the tables as the dates before it have left them."""
        task, is_first_load = self.task, date == self.first_load
        variant = task.first_load if is_first_load and task.first_load else task

        def labels_read(name: str) -> set[str]:
            target = self.targets[name]
            present = {
                *target.staged.stored_partitions,
                *target.staged.versions,
                *target.history.last_writes(),
            }
            labels = variant.labels_read(target.defined, date, {label_of(target.table, p) for p in present})
            target.labels_read |= labels
            return labels

        staged = {name: target.staged for name, target in self.targets.items()}
        executor = DateExecutor(
            self.staging, self._records.sources_on(date, is_first_load), staged, labels_read
        )
        try:
            executor.run(variant.statements(date))
        except Error as error:
            if error.file and self.executed:
                error.message = f"{error.message.rstrip('.')}. The business date was {date}."
            raise
        self._measure_staged()
        for name, touched in executor.touched.items():
            self._record(self.targets[name], date, touched, variant)
        for target in self.targets.values() if is_rerun else ():
            compare_with_earlier_run(self.staging, target, date)
        self._run_checks(date)
        self.executed.append(date)

    def diffs_by_date(self, changes: Sequence[tuple[Target, Change]], by_table: bool = False) -> list[Diff]:
        """Return the net differences, each under the last date that had a part in it."""
        diffs: dict[tuple[str, str], Diff] = {}
        for target, change in changes:
            partitions = {partition_label(p): p for p in change.slice.partitions or [()]}
            for part in change.diffs:
                date = target.last_date_of(partitions[part.partition]) or self.executed[0]
                group = target.table.short_name if by_table else ""
                diff = diffs.setdefault((date, group), Diff(date, group=group))
                for count in ("before", "after", "added", "changed", "removed"):
                    setattr(diff, count, getattr(diff, count) + getattr(part, count))
                for name, (before, after) in part.totals.items() if by_table else ():
                    old, new = (total or Decimal(0) for total in diff.totals.get(name, (None, None)))
                    diff.totals[name] = (old + (before or 0), new + (after or 0))
        return [diffs[key] for key in sorted(diffs)]

    def _prepare(self, requested: Sequence[str], rebuild: bool) -> list[str]:
        """Rewind the tables, and return all the dates to apply."""
        task, applied, start = self.task, self.applied, requested[0]
        dates = sorted({*requested, *(date for date in applied.checkpoints if date > start)})
        if rebuild:
            dates = task.period.between(start, dates[-1]) if task.period and task.cumulative else dates
        elif task.cumulative:
            require_same_format(task, self.targets.values())
            dates = applied.to_replay(requested, task.project.settings.limits.replay_dates)
        else:
            applied.require_after_first_load(start)
        if len(dates if rebuild or task.cumulative else requested) > MAX_DATES_AT_ONCE:
            raise RefusedError(
                f"{task.name} applies its dates as one, so a run may have {MAX_DATES_AT_ONCE:,}."
            )
        is_new = rebuild or (
            not applied.checkpoints and starts_empty(self.staging, task, list(self.targets.values()))
        )
        if task.first_load and (is_new or applied.source(start) == "first load"):
            self.first_load = start
        for target in self.targets.values():
            if rebuild:
                target.clear()
            elif task.period:
                target.rewind_to(start)
        return dates

    def _is_current(self, date: str) -> bool:
        """Return whether a date was applied with today's SQL and sources."""
        if self.applied.source(date) in ("", "adoption"):
            return False
        outputs = self._records.current_outputs(date, self._recorded_states.get(date, ""))
        return output_of(self.applied.checkpoints[date]) in outputs

    def _has_other_result(self, date: str) -> bool:
        return any(t.result_of(date) != t.earlier_result_of(date) for t in self.targets.values())

    def _states(self, outputs: Mapping[str, str]) -> dict[str, str]:
        return states_before(outputs) if self.task.cumulative else {}

    def _measure_staged(self) -> None:
        tables = [target.staged for target in self.targets.values()]
        new = [[p for p, version in t.versions.items() if version.fingerprint == UNMEASURED] for t in tables]
        wanted = [(t.table, parts, t.rows_of(parts)) for t, parts in zip(tables, new, strict=True)]
        for table, fingerprints in zip(tables, measure(self.staging, wanted), strict=True):
            for partition, fingerprint in fingerprints.items():
                table.versions[partition] = replace(table.versions[partition], fingerprint=fingerprint)

    def _measure_stored(self) -> None:
        targets = list(self.targets.values())
        wanted = [(t.table, p, slice_of(t.table, p).rows(t.table)) for t in targets for p in [t.to_measure()]]
        for target, fingerprints in zip(targets, measure(self.staging, wanted), strict=True):
            target.stored = fingerprints

    def _record(self, target: Target, date: str, touched: Touched, variant: ScriptConfig) -> None:
        own_labels = variant.labels_named_after(target.defined, date)
        time = self.task.time_of(date)
        own = {
            p
            for p in (() if target.is_state else touched.inserted)
            if (label_of(target.table, p) in own_labels or not date)
            and not target.was_written_before(p, time)
        }
        after = {partition: target.staged.versions[partition] for partition in touched.before}
        target.dates[date] = DateWrites(touched.before, after, own=own)
        refilled = {*own_labels, *(label_of(target.table, p) for p in touched.inserted)}
        target.retired -= touched.inserted
        target.retired.update(
            partition for partition in touched.dropped if label_of(target.table, partition) not in refilled
        )
        target.appended.update(p for p in touched.appended if touched.before[p] is None)

    def _run_checks(self, date: str) -> None:
        """Run the task's checks on what the date has written to its main target."""
        if not self.task.checks:
            return
        staging, target = self.staging, self.targets[self.task.target.name]
        table, writes = target.table, target.dates[date]
        kept = {p: version for p, version in writes.before.items() if version and not version.is_lost}
        old = rows_with(table, slice_of(table, writes.after).rows(table), kept)
        old_rows = staging.stage_stored("old", old)
        new_rows = staging.stage_stored("written", target.staged.rows_of(writes.after))
        tables = {"input_rows": new_rows, "new_rows": new_rows, "old_rows": old_rows}
        project, staging.project = staging.project, self._records.sources_on(date, date == self.first_load)
        try:
            findings = staging.check(self.task.checks, {"partitions": [date]}, tables, None, None)
        finally:
            staging.project = project
        for finding in findings:
            finding.partitions = [date] if finding.count and date else []

    def _result(self, rebuild: bool) -> StagingResult:
        task, changes, checkpoints = self.task, [], []
        for target in self.targets.values():
            if change := target.stage_change(*task.key_and_measures(target.defined)):
                changes.append((target, change))
            checkpoints += self._checkpoints(target, change, rebuild)
            self._add_notes(target)
        compared = self.diffs_by_date(changes)
        outputs = {
            date: add_fingerprints(
                v.fingerprint for t in self.targets.values() for v in t.dates[date].after.values()
            )
            for date in self.executed
        }
        changed = {diff.partition for diff in compared if diff.differs}
        changed.update(date for date in self.executed if self._changes_what_readers_see(date))

        def status(date: str) -> Status:
            return "changed" if date in changed else "unchanged" if row_count(outputs[date]) else "no data"

        counts = {target.table.short_name: target.row_counts() for target in self.targets.values()}
        states = self._states(outputs if rebuild else self._recorded_outputs | outputs)
        guarded = [d for d in self.executed if task.cumulative or d in changed or d == self.first_load]
        return StagingResult(
            self.executed,
            [change for _, change in changes],
            known_outcomes=[Outcome(date, status(date)) for date in self.executed],
            compared=compared,
            script=ScriptResult(checkpoints, outputs, counts, guarded, states),
        )

    def _changes_what_readers_see(self, date: str) -> bool:
        """Return whether a date leaves other rows than it did before, even if a later date replaces them."""
        for target in self.targets.values():
            writes = target.dates[date]
            if date in target.recorded:
                if target.result_of(date) != target.earlier_result_of(date):
                    return True
                continue
            for partition, before in writes.before.items():
                earlier = before.fingerprint if before else target.stored.get(partition, NO_ROWS)
                if earlier != writes.after[partition].fingerprint:
                    return True
        return False

    def _checkpoints(self, target: Target, change: Change | None, rebuild: bool) -> list[Checkpoint]:
        """Return the table's checkpoints that differ from the recorded ones."""
        checkpoints = []
        for date, writes in target.writes(change).items():
            if target.dates[date].executed:
                source = "first load" if date == self.first_load else "script"
                fields = {"source": source, "stateful": self.task.cumulative}
                checkpoints.append(target.checkpoint(date, self.task.time_of(date), writes, **fields))
            else:
                checkpoints.append(replace(target.recorded[date], writes=writes, resets=False))
        recorded = {date: checkpoint.content() for date, checkpoint in target.recorded.items()}
        if not rebuild:
            return [each for each in checkpoints if each.content() != recorded.get(each.date)]
        has_all_rows = not any(
            w.differs and w.before.is_lost for c in target.recorded.values() for w in c.writes
        )
        if has_all_rows and [each.content() for each in checkpoints] == list(recorded.values()):
            return []
        return [replace(checkpoints[0], resets=True), *checkpoints[1:]]

    def _add_notes(self, target: Target) -> None:
        table, notes = target.table.short_name, self.staging.notes
        written = {p for writes in target.dates.values() if writes.executed for p in writes.after}
        later = [d for d, w in target.dates.items() if not w.executed and not written.isdisjoint(w.after)]
        if later and not self.task.cumulative:
            notes.append(f"In {table}, what {join_names(later, 3)} wrote or dropped since stays as it is.")
        if lost := [partition_label(p) for p, version in target.staged.versions.items() if version.is_lost]:
            notes.append(
                f"{table} keeps {join_names(sorted(lost), 3)}: what it held before is no longer known."
            )
