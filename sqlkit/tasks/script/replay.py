"""Rewind and replay: stage a script's dates in order, from its tables as they stood before the first.

Only the net difference is published. So a rerun changes nothing, and a corrected date gives the tables that
there would have been.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sqlkit.checks.check import NOT_REPEATABLE, CheckResult
from sqlkit.errors import RefusedError
from sqlkit.output.text import join_names
from sqlkit.sql.slices import Partition, partition_label
from sqlkit.staging.changes import Change, Outcome, Status
from sqlkit.staging.checkpoints import Checkpoint, Version, label_of, rows_with, slice_of
from sqlkit.staging.diff import Diff, noise_only
from sqlkit.staging.fingerprint import NO_ROWS, add_fingerprints, row_count
from sqlkit.staging.stage import ScriptResult, Staging, StagingResult
from sqlkit.tasks.script.config import ScriptConfig
from sqlkit.tasks.script.executor import DateExecutor, Touched
from sqlkit.tasks.script.order import MAX_DATES_AT_ONCE, AppliedDates
from sqlkit.tasks.script.staged_table import UNMEASURED
from sqlkit.tasks.script.target import DateWrites, Target, measure


class Replay:
    """One step of a script task. Use it inside the step's session, and only once."""

    def __init__(self, task: ScriptConfig, staging: Staging) -> None:
        assert staging.records
        self.task, self.staging, self._records = task, staging, staging.records
        self.targets = {table.name: Target(staging, table, task.is_state(table)) for table in task.targets}
        by_date: dict[str, list[Checkpoint]] = {}
        for target in self.targets.values():
            for date, checkpoint in target.recorded.items():
                by_date.setdefault(date, []).append(checkpoint)
        self.applied = AppliedDates(task.name, task.period, by_date)
        self.first_load: str | None = None
        self.executed: list[str] = []
        self._appended: dict[str, set[Partition]] = {name: set() for name in self.targets}

    def stage(self, requested: Sequence[str], rebuild: bool) -> StagingResult:
        dates = self._prepare(requested, rebuild)
        has_diverged, replayed = False, []
        for date in dates:
            is_current = not (has_diverged or rebuild) and self._is_current(date, date in requested)
            if date in requested or rebuild or (self.task.cumulative and not is_current):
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
            self._require_own_rows(dates[0])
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
        executor.run(variant.statements(date))
        self._measure_staged()
        for name, touched in executor.touched.items():
            self._record(self.targets[name], date, touched, variant)
        if is_rerun:
            self._ignore_rounding_noise(date)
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
                    earlier = diff.totals.get(name, (0, 0))
                    diff.totals[name] = (earlier[0] + before, earlier[1] + after)
        return [diffs[key] for key in sorted(diffs)]

    def _prepare(self, requested: Sequence[str], rebuild: bool) -> list[str]:
        """Rewind the tables, and return all the dates to apply."""
        task, applied, start = self.task, self.applied, requested[0]
        dates = sorted({*requested, *(date for date in applied.checkpoints if date > start)})
        if rebuild:
            dates = task.period.between(start, dates[-1]) if task.period and task.cumulative else dates
        elif task.cumulative:
            dates = applied.to_replay(requested, task.project.settings.limits.replay_dates)
        else:
            applied.require_after_first_load(start)
        if len(dates if rebuild or task.cumulative else requested) > MAX_DATES_AT_ONCE:
            raise RefusedError(
                f"{task.name} applies its dates as one, so a run may have {MAX_DATES_AT_ONCE:,}."
            )
        is_new = rebuild or (not applied.checkpoints and self._starts_empty())
        if task.first_load and (is_new or applied.source(start) == "first load"):
            self.first_load = start
        for target in self.targets.values():
            if rebuild:
                target.clear()
            elif task.period:
                target.rewind_to(start)
        return dates

    def _starts_empty(self) -> bool:
        """Return whether the tables have no rows. A stateful script refuses rows of unknown origin."""
        targets = [t for t in self.targets.values() if t.is_state or self.task.first_load]
        unknown = [(t, t.staged.stored_partitions - t.history.last_writes().keys()) for t in targets]
        measured = measure(self.staging, [(t.table, parts, t.staged.rows_of(parts)) for t, parts in unknown])
        filled = [t for t, values in zip(targets, measured, strict=True) if set(values.values()) - {NO_ROWS}]
        for target in (target for target in filled if target.is_state):
            raise RefusedError(
                f"{target.table.short_name} has rows that {self.task.name} did not build, and would use. "
                f"Say which date they include: sqlkit adopt {self.task.name} --through DATE. "
                + self.applied.rebuild_advice()
            )
        return not filled

    def _is_current(self, date: str, is_requested: bool) -> bool:
        """Return whether a date was applied with today's SQL and sources."""
        checkpoints = self.applied.checkpoints.get(date, ())
        if (
            not checkpoints
            or self.applied.source(date) == "adoption"
            or not (is_requested or self.task.cumulative)
        ):
            return False
        return add_fingerprints(each.output for each in checkpoints) in self._records.current_outputs(date)

    def _has_other_result(self, date: str) -> bool:
        return any(_result_of(t.dates[date]) != _recorded_result(t, date) for t in self.targets.values())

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
        own = {
            p
            for p in touched.inserted
            if not target.is_state and (label_of(target.table, p) in own_labels or not date)
        }
        after = {partition: target.staged.versions[partition] for partition in touched.before}
        target.dates[date] = DateWrites(touched.before, after, own=own)
        refilled = {*own_labels, *(label_of(target.table, p) for p in touched.inserted)}
        target.retired -= touched.inserted
        target.retired.update(
            partition for partition in touched.dropped if label_of(target.table, partition) not in refilled
        )
        self._appended[target.defined.name].update(p for p in touched.appended if touched.before[p] is None)

    def _ignore_rounding_noise(self, date: str) -> None:
        """Keep a rerun's earlier rows if only the last digits of sums differ. Warn of other differences."""
        for target in self.targets.values():
            table, writes, recorded = target.table, target.dates[date], _recorded_result(target, date)
            if (result := _result_of(writes)) == recorded:
                continue
            changed = [p for p in result.keys() & recorded.keys() if result[p] != recorded[p]]
            earlier = {p: target.recorded_result(date, p) for p in changed}
            kept = {p: version for p, version in earlier.items() if version}
            if result.keys() == recorded.keys() and not any(version.is_lost for version in kept.values()):
                old = rows_with(table, slice_of(table, changed).rows(table), kept)
                labels, new = set(map(partition_label, changed)), target.staged.rows_of(changed)
                stored = [p for p in changed if p not in kept]
                [now] = measure(self.staging, [(table, stored, slice_of(table, stored).rows(table))])
                if any(now[p] != recorded[p] for p in stored):
                    continue
                if (
                    noise_only(self.staging.engine, table, old, new, slice_of(table, ()).label, (), labels)
                    == labels
                ):
                    name = self.staging.stage_stored("steady", old)
                    steady = {partition: Version(recorded[partition], name) for partition in changed}
                    writes.after = {**writes.after, **steady}
                    target.staged.versions |= steady
                    continue
            message = (
                f"The script is not repeatable: it gave {table.short_name} other rows, though its SQL and "
                "its sources have not changed. Look for ties in the ORDER BY of a row_number or a LIMIT, "
                "or an unsorted collect_list."
            )
            self.staging.findings.append(
                CheckResult(NOT_REPEATABLE, "warn", message, 1, [date], wording=message)
            )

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

    def _require_own_rows(self, start: str) -> None:
        """Refuse to build on, or to rewind across, what someone else has written."""
        name, time = self.task.name, self.task.time_of(start)
        for target in self.targets.values():
            table = target.table.short_name
            appended = {
                p for p in self._appended[target.defined.name] if target.stored.get(p, NO_ROWS) != NO_ROWS
            }
            shared = target.touched if target.is_state else appended
            for other in (c for c in target.history.checkpoints if c.task != target.task and c.time >= time):
                if shared.intersection(write.partition for write in other.writes):
                    raise RefusedError(
                        f"{name} builds on rows of {table} that {other.task} writes too, so a rerun of "
                        "one would erase the other's. Put both jobs into one script."
                    )
            if wrong := target.written_outside() if target.is_state else sorted(appended):
                where = f" in {join_names(list(map(partition_label, wrong)), 3)}" if wrong != [()] else ""
                raise RefusedError(
                    f"{table} was written{where} outside {name}, which would build on those rows. Undo that "
                    f"write; or keep it, and say which date it includes: sqlkit adopt {name} --through DATE. "
                    + self.applied.rebuild_advice()
                )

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
        guarded = [d for d in self.executed if task.cumulative or d in changed or d == self.first_load]
        return StagingResult(
            self.executed,
            [change for _, change in changes],
            known_outcomes=[Outcome(date, status(date)) for date in self.executed],
            compared=compared,
            script=ScriptResult(checkpoints, outputs, counts, self.first_load, guarded),
        )

    def _changes_what_readers_see(self, date: str) -> bool:
        """Return whether a date leaves other rows than it did before, even if a later date replaces them."""
        for target in self.targets.values():
            writes = target.dates[date]
            if date in target.recorded:
                if _result_of(writes) != _recorded_result(target, date):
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


def _result_of(writes: DateWrites) -> dict[Partition, str]:
    return {partition: version.fingerprint for partition, version in writes.after.items()}


def _recorded_result(target: Target, date: str) -> dict[Partition, str]:
    checkpoint = target.recorded.get(date)
    return {write.partition: write.after.fingerprint for write in checkpoint.writes} if checkpoint else {}
