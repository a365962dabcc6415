"""Whether each partition of one task is what a run would make of its sources now, and if not, why."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.output.text import join_names
from sqlkit.runs.freshness.builds import builds_of, failures_of, has_recipe, input_fingerprints, written_by
from sqlkit.runs.freshness.days import (
    GUESSED,
    UP_TO,
    changed_days,
    first_timeline,
    partitions_in_source_rows,
    versions_read,
)
from sqlkit.runs.freshness.fingerprints import ALL, LAYOUT, TableFingerprints
from sqlkit.runs.freshness.inputs import Input, inputs_of, partitions_fed_by, periods_in, span_of
from sqlkit.runs.records import Build, Failure, InputFingerprints
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import view_mark
from sqlkit.staging.fingerprint import NO_ROWS, row_count
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import DIMENSION, RECIPE_CHANGED, PartitionStatus, State, Timeline

# What a backfill can be asked to keep to.
STATE_FILTERS = ("missing", "stale", "failed", DIMENSION)
_NAMED = 3

_NO_RECORD = "The run that built it left no record of its sources."


def view_state(task: Task, engine: Engine) -> PartitionStatus:
    mark = view_mark(engine.view_text(task.target.name))
    if mark is None:
        return PartitionStatus("", "missing", "The view is not there.", None)
    if mark and not task.has_view_mark(mark):
        return PartitionStatus("", "stale", "The task's SQL changed.", None)
    return PartitionStatus("", "done", "" if mark else "Not made by this task.", None)


class TaskStates:
    """Compares a task's builds in the ledger with what its tables hold. It looks at no other task's."""

    def __init__(self, task: Task, contents: TableFingerprints) -> None:
        self._task, self._contents = task, contents
        engine, project, ledger = contents.engine, task.project, contents.ledger
        self._misfit = ""
        for table in (*task.written_tables, *task.read_tables) if engine.embedded else ():
            try:
                if not table.external:
                    engine.prepare(project.stored(table))
            except RefusedError as error:
                self._misfit = str(error)
        self.inputs = inputs_of(task, engine)
        self._product, self._recipe = task.partition_table, task.recipe
        self._has_recipe = cache(partial(has_recipe, task))
        self._builds = builds_of(task, ledger)
        self._failures = failures_of(task, ledger)
        self._rules = task.freshness_rules(contents, {source.name: source.stored for source in self.inputs})

    def states(self, partitions: Sequence[str], count_rows: bool) -> list[PartitionStatus]:
        """Without `count_rows`, partitions that this task never built are taken to have rows."""
        contents, product = self._contents, self._product
        present = set(contents.partition_values(product))
        recorded = [p for p in partitions if p in self._builds or p in self._failures]
        [outputs] = contents.fingerprints([(product, present.intersection(recorded))])
        others = present.intersection(partitions).difference(recorded)
        [counts] = (
            contents.fingerprints([(product, others)], False) if count_rows else [dict.fromkeys(others, "1:")]
        )
        readings = input_fingerprints(contents, self._task, self.inputs, recorded)
        source_changes = self._rules.source_changes(partitions)
        found = [
            self._state(
                p, outputs.get(p) or counts.get(p, NO_ROWS), readings.get(p, {}), source_changes.get(p)
            )
            for p in partitions
        ]
        built = [each.partition for each in found if each.state == "done" and each.partition in self._builds]
        edited = self._rules.stale_reasons(built)
        if self._task.is_idempotent:
            unrecorded = [
                each.partition for each in found if each.rows and each.partition not in self._builds
            ]
            edited |= dict.fromkeys(written_by(self._task, contents.ledger, unrecorded), _NO_RECORD)
        found = [
            replace(each, state="stale", reason=edited[each.partition])
            if each.state in ("done", "stale") and each.partition in edited
            else each
            for each in found
        ]
        if problem := self._misfit or self._rules.table_problem():
            found = [
                replace(each, state="stale", reason=problem) if each.state == "done" else each
                for each in found
            ]
        cutover = self._task.cutover or ""
        return [
            each
            if each.partition >= cutover
            else PartitionStatus(each.partition, "done", "Before the cut-over.", each.rows)
            for each in found
        ]

    def has_work(self, found: PartitionStatus) -> bool:
        """A missing day for which nothing has come has none."""
        idle = found.state == "missing" and self._task.period and found.partition not in self._fed
        return found.state != "done" and not idle

    @cached_property
    def _fed(self) -> set[str]:
        task, found = self._task, set(self._derived)
        for each in (each for each in self.inputs if not each.own):
            if each.role == "partitions":
                labels = self._contents.partition_values(each.stored)
                read = (
                    each.partitions_read(self.expected, labels) if each.condition or not self._derived else {}
                )
                found.update(partition for partition in read if read[partition])
            elif each.role == "whole" and not self._derived:
                found.update(self.expected)
            elif each.has_dated_files and task.period:
                years = {year for file in self._contents.files(each) for year in file.years}
                found.update(p for p in self.expected if task.period.start(p).year in years)
        return found | self._in_folders

    @cached_property
    def _in_folders(self) -> set[str]:
        """Those that the partition folders of the embedded engine's external tables call for."""
        task, found = self._task, set[str]()
        for each in self.inputs if task.period and self._contents.engine.embedded else ():
            if each.role == "files" and each.stored.partition_by:
                labels = {partition[0] for partition in task.project.partition_folders(each.stored)}
                source = replace(
                    each, condition=task.partition_dependency(each.name, each.stored.partition_by[0], {})
                )
                read = source.partitions_read(partitions_fed_by(task, source, labels), labels)
                found.update(partition for partition in read if read[partition])
        return found

    @cached_property
    def _derived(self) -> set[str]:
        return partitions_in_source_rows(self._contents, self._task, self.inputs)

    @cached_property
    def expected(self) -> list[str]:
        """Every partition that is or should be there."""
        task, period = self._task, self._task.period
        if period is None:
            return [""]
        present = set(self._contents.partition_values(self._product))
        found = {p for p in (*present, *self._failures) if period.matches(p)} | self._in_folders
        inputs = [each for each in self.inputs if not each.own]
        for each in inputs:
            if each.role == "partitions":
                found.update(partitions_fed_by(task, each, self._contents.partition_values(each.stored)))
            elif each.role == "files":
                files = (file for file in self._contents.files(each) if file.first != date.min)
                days = [day for file in files for day in (file.first, file.last) if day]
                found.update(periods_in(period, min(days), max(days)) if days else ())
        if not any(each.role == "partitions" for each in inputs) and (span := span_of(found)):
            found.update(periods_in(period, *span))
        earliest = max(task.cutover or "", self._rules.first_partition)
        return sorted(p for p in found | self._derived if p >= earliest or p in present)

    def _state(
        self, partition: str, output: str, now: InputFingerprints, source_change: str | None
    ) -> PartitionStatus:
        rows, failure = row_count(output), self._failures.get(partition)
        builds = [build for build in self._builds.get(partition, ()) if build.output == output]
        reasons, mild = min((self._changes(build, now) for build in builds), key=_gravity, default=([], []))
        if source_change is not None:
            builds = [Build(partition, self._recipe, now, output)]
            reasons = [source_change] if source_change else []
        if failure and (not builds or reasons or failure.inputs in (None, now)):
            return PartitionStatus(partition, "failed", _worded(failure), rows)
        outputs = {build.output for build in self._builds.get(partition, ())}
        if known := self._rules.known_status(partition, rows, outputs):
            return known
        if reasons and not rows and not any(build.inputs for build in builds) and now:
            return PartitionStatus(partition, "missing", "Its source has rows now.")
        if builds:
            state: State = "stale" if reasons else "done"
            return PartitionStatus(partition, state, " ".join([*reasons, *mild]), rows, bool(mild))
        if not rows:
            return PartitionStatus(partition, "missing", "It has not been built.")
        if outputs - {NO_ROWS}:
            reason = (
                f"{self._product.short_name} was written outside this task, an undo put back such rows, "
                "or its columns changed."
            )
            return PartitionStatus(partition, "stale", reason, rows)
        return PartitionStatus(
            partition, "done", "Not built by this task." if self._task.period else "", rows
        )

    def _changes(self, build: Build, now: InputFingerprints) -> tuple[list[str], list[str]]:
        """What makes a build stale, and what is only worth a mark."""
        reasons = [] if self._has_recipe(build.recipe) else [RECIPE_CHANGED]
        mild: list[str] = []
        for source in self.inputs:
            before, after = build.inputs.get(source.name, {}), now.get(source.name, {})
            if source.as_of_join and before.get("") == after.get(""):
                continue
            if source.as_of_join and (days := self.changed_versions(source, build, after)):
                table = source.stored.short_name
                spelt = [f"{d[:4]}-{d[4:6]}-{d[6:]}" for d in days if not d.startswith(UP_TO)]
                named = (
                    "its days"
                    if ALL in days
                    else join_names(spelt, _NAMED) or "earlier days, which it may read"
                )
                reasons.append(f"The versions of {table} changed for {named}.")
            elif (
                source.as_of_join
                and source.as_of_join.exact
                and before.keys() - {""}
                and GUESSED not in before
            ):
                continue
            elif before != after and (said := self._difference(source, before, after)):
                (mild if source.role == "dimension" else reasons).append(said)
        return reasons, mild

    def changed_versions(self, source: Input, build: Build, now: dict[str, str]) -> list[str]:
        """The days on which a zipper is not as `build` saw it."""
        before = build.inputs.get(source.name, {})
        if before.keys() <= {""} and before.get("") != now.get(""):
            before = self._first_readings[source.name].get(build.partition, {})
        return changed_days(before, now)

    def with_other_versions(
        self, source: Input, partitions: Collection[str], earlier: Timeline | None
    ) -> set[str]:
        """Those that saw other versions of a zipper than it has now, or would see others than `earlier`."""
        assert source.as_of_join
        contents, history = self._contents, source.as_of_join.history
        read = partial(versions_read, contents, self._task, self.inputs, source, partitions)
        [whole] = contents.fingerprints([(source.stored, [""])])
        now = {partition: whole | held for partition, held in read(history.timeline(contents)).items()}
        found = (
            {p for p, held in read(earlier).items() if changed_days(held, now[p])}
            if earlier is not None
            else set()
        )
        seen_otherwise = {
            p: [build for build in self._builds.get(p, ()) if self.changed_versions(source, build, now[p])]
            for p in set(partitions) - found
        }
        [outputs] = contents.fingerprints(
            [(self._product, [p for p, builds in seen_otherwise.items() if builds])]
        )
        for partition, output in outputs.items():
            standing = [build for build in self._builds[partition] if build.output == output]
            if standing and all(build in seen_otherwise[partition] for build in standing):
                found.add(partition)
        return found

    @cached_property
    def _first_readings(self) -> dict[str, dict[str, dict[str, str]]]:
        contents, found = self._contents, {}
        for source in self.inputs:
            line = first_timeline(contents, source.as_of_join.history) if source.as_of_join else None
            found[source.name] = (
                {}
                if line is None
                else versions_read(contents, self._task, self.inputs, source, self._builds, line)
            )
        return found

    def _difference(self, source: Input, before: dict[str, str], after: dict[str, str]) -> str:
        table = short_name(source.stored.name)
        if source.role == "dimension":
            return f"The dimension table {table} changed."
        if source.view:
            return f"The view {table} changed."
        labels = sorted(label for label in {*before, *after} if before.get(label) != after.get(label))
        if source.role == "whole" or ALL in labels:
            return f"The source {table} changed."
        if source.role == "files":
            if files := [label for label in labels if label != LAYOUT]:
                return f"Landing files of {table} changed: {join_names(files, _NAMED)}."
            return f"The definition of {table} changed." * (LAYOUT in before)
        labels = sorted(set(labels).difference(self._contents.expired(source.stored, labels)))
        return f"The source {table} changed in {join_names(labels, _NAMED)}." if labels else ""


def _gravity(changes: tuple[list[str], list[str]]) -> tuple[bool, bool]:
    return bool(changes[0]), bool(changes[1])


def _worded(failure: Failure) -> str:
    return f"Run {failure.run}: {failure.reason}"
