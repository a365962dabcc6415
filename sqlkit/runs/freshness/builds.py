"""Record what each partition was built from, and read those records back from the ledger."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from sqlkit.checks.check import SAMPLE_ROWS, CheckResult, format_message
from sqlkit.engines import ConnectError, Engine
from sqlkit.engines.external_tables import landing_reader
from sqlkit.errors import EngineError, InputError
from sqlkit.output.text import join_names
from sqlkit.project import Project
from sqlkit.readers import LandingFile
from sqlkit.runs.freshness.days import record_first_timeline, versions_read
from sqlkit.runs.freshness.fingerprints import (
    ALL,
    LAYOUT,
    TableFingerprints,
    condense,
    layout_digest,
    rows_of,
)
from sqlkit.runs.freshness.histories import SourceAsOf, applied_dates, first_load_date, is_later, sees_as_of
from sqlkit.runs.freshness.inputs import Input, inputs_of, lineage_of, same_dates
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Build, Failure, InputFingerprints, Run
from sqlkit.sql.periods import Period, is_on_clock
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.slices import PeriodColumns
from sqlkit.staging.changes import view_mark
from sqlkit.staging.checkpoints import label_of
from sqlkit.staging.fingerprint import NO_ROWS, partition_fingerprints
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.schedule import workspace_schedule

_EXPIRED_SOURCES = (
    "Partitions that would be rebuilt without source partitions which have been dropped since: {count}."
)


def builds_of(
    task: Task, ledger: Ledger, partitions: Collection[str] | None = None
) -> dict[str, list[Build]]:
    """Return the task's recorded builds for each partition, the newest first."""
    by_partition: dict[str, list[Build]] = {}
    recorded = ledger.builds(task.project.connection_name, task.stored_target.name, partitions)
    others = _other_writers(task, {name for name, _ in recorded})

    @cache
    def is_ours(name: str, recipe: str) -> bool:
        if name == task.name or has_recipe(task, recipe):
            return True
        return name not in others and not any(has_recipe(other, recipe) for other in others.values())

    for name, build in recorded:
        if is_ours(name, build.recipe):
            by_partition.setdefault(build.partition, []).append(build)
    return by_partition


def failures_of(task: Task, ledger: Ledger) -> dict[str, Failure]:
    recorded = ledger.failures(task.project.connection_name, task.stored_target.name)
    others = _other_writers(task, {name for name, *_ in recorded})
    last = {partition: failure for name, partition, failure in recorded if name not in others}
    return {partition: failure for partition, failure in last.items() if failure}


def written_without_record(task: Task, ledger: Ledger, partitions: Collection[str]) -> set[str]:
    """Return the partitions that a run of this task wrote without recording their sources."""
    written, wanted = set[str](), set(partitions)
    runs = ledger.writes_in_effect(task.project.connection_name, task.stored_target.name) if wanted else []
    runs = [run for run in runs if run.action == "run"]
    others = _other_writers(task, {run.name for run in runs})
    for run in (run for run in runs if run.name not in others):
        # Its partitions may have had another format then.
        with suppress(InputError):
            if wanted.intersection(run.partitions(task.period)):
                steps = (s for s in ledger.steps(run.id) if s.state == "published" and not s.builds)
                written.update(o.partition for step in steps for o in step.outcomes if o.status == "changed")
    return written & wanted


def current_task_name(project: Project, run: Run) -> str:
    """Return the present name of a run's task, whose folder may have been renamed since."""
    with suppress(InputError):
        if read_task(project, run.name).stored_target.name == run.target:
            return run.name
    writers = [name for name, t in lineage_of(project).tasks.items() if t.stored_target.name == run.target]
    return writers[0] if len(writers) == 1 and run.name not in lineage_of(project).errors else run.name


def _other_writers(task: Task, names: set[str]) -> dict[str, Task]:
    """Return the other tasks with the same target. A name that none has is from before a rename."""
    tasks = lineage_of(task.project).tasks if names - {task.name} else {}
    target = task.stored_target.name
    return {name: t for name, t in tasks.items() if name != task.name and t.stored_target.name == target}


class BuildRecorder:
    """Makes the `Build` records of one step: each partition's recipe, sources and output.

    Create it before staging, so that a source that changes meanwhile is not recorded as the one that was
    read.
    """

    def __init__(
        self, task: Task, engine: Engine, project: Project, ledger: Ledger, partitions: Sequence[str]
    ) -> None:
        self._task, self._engine, self._project, self._ledger = task, engine, project, ledger
        self._is_recording = task.is_idempotent or task.period is not None
        self._signatures = self._landing_signatures()
        self.tables = TableFingerprints(engine, project, ledger, trust_metadata=False)
        self._inputs: list[Input] = []
        self._first_load: str | None = None
        self._input_fingerprints: dict[str, InputFingerprints] = {}
        # With an exclusive session nobody else can write after staging begins, so reading later is safe.
        if not (engine.capabilities.exclusive_sessions or task.hashes_its_source):
            self._read_inputs(partitions)

    def inputs(self, partition: str) -> InputFingerprints | None:
        """Return what a partition would be built from now, or None if that cannot be read."""
        self._read_inputs([partition] * (partition not in self._input_fingerprints))
        return self._input_fingerprints.get(partition)

    def use_first_load(self, date: str) -> None:
        """Record the sources of the task's first load for this date."""
        if date != self._first_load:
            self._first_load = date
            # A rebuild can move the first load to another date, whose sources may have been read already.
            earlier = self._input_fingerprints.keys() & {first_load_date(self.tables, self._task)}
            self._read_inputs(sorted({date, *filter(None, earlier)}))

    def builds(self, staged: StagingResult, staging: Staging | None = None) -> list[Build]:
        """Return the step's records. `staging` may know the fingerprints of the new rows already."""
        for source, by_label in staged.source_fingerprints:
            self.tables.remember(source, by_label)
        self._read_inputs(
            [partition for partition in staged.partitions if partition not in self._input_fingerprints]
        )
        if not self._is_recording:
            return []
        if self._signatures != self._landing_signatures():
            # Which files were read is unknown. With no record, the rows would look like another job's.
            unknown = {source.name: {ALL: "unknown"} for source in self._inputs if source.role == "files"}
            self._input_fingerprints = {
                partition: read | unknown for partition, read in self._input_fingerprints.items()
            }
        table, recipe = self._task.partition_table, self._task.recipe
        if script := staged.script:
            return [
                Build(d, recipe, self._input_fingerprints[d], script.outputs[d], script.states.get(d, ""))
                for d in staged.partitions
            ]
        rows, outputs = rows_of(table, staged.partitions), None
        for change in (change for change in staged.changes if change.name == table.name):
            slice, after = change.slice, Overlay.of(change.table, [(change.slice, change.new)]).rows
            covers = slice.partitions is not None and {p[0] for p in slice.partitions} >= set(
                staged.partitions
            )
            rows = rows_of(table, staged.partitions, change.new if covers else after)
            if staging and covers and slice.columns == PeriodColumns.of(table).names:
                outputs = staging.facts.fingerprints(table, slice, change.new)
        with self._ignoring_engine_errors():
            if self._task.history and staged.changes:
                record_first_timeline(self.tables, self._task.history)
            if outputs is None:
                [outputs] = partition_fingerprints(self._engine, [(table, rows)])
            return [
                Build(p, recipe, self._input_fingerprints[p], outputs.get(p, NO_ROWS))
                for p in staged.partitions
            ]
        return []

    def check_expired_sources(self, builds: Sequence[Build]) -> list[CheckResult]:
        """Report totals rebuilt after some of their days expired. They shrink, though no row is lost."""
        earlier, lost = builds_of(self._task, self._ledger, [build.partition for build in builds]), []
        for build in builds if self._task.by_date or not self._task.cumulative else ():
            last = next(iter(earlier.get(build.partition, ())), build)
            for source in self._inputs if build.output not in (last.output, NO_ROWS) else ():
                read = (
                    last.inputs.get(source.name, ())
                    if source.role == "partitions" and not source.writers
                    else ()
                )
                if read and (gone := self.tables.expired(source.stored, read)):
                    lost.append(
                        {"partition": build.partition, "source": source.stored.short_name, "gone": len(gone)}
                    )
        totals, partitions = {"count": len(lost)}, [str(row["partition"]) for row in lost]
        details = (
            format_message(_EXPIRED_SOURCES, totals),
            len(lost),
            partitions,
            lost[:SAMPLE_ROWS],
            totals,
            _EXPIRED_SOURCES,
        )
        return [CheckResult("expired_sources", "shrink", *details)] if lost else []

    def check_empty_sources(self, builds: Sequence[Build], dates: Collection[str]) -> list[CheckResult]:
        """Report the dates whose sources have no rows. Most likely they have not arrived yet."""
        task = self._task
        dated = [source for source in self._inputs if source.role not in ("dimension", "view")]
        if not (dates and dated and task.period):
            return []
        # What a script has applied on a date may rightly be empty, as a list of open orders is.
        stateful = {writer for source in dated for writer in source.writers if writer.cumulative}
        covered = {p for w in stateful for p in same_dates(task, w, applied_dates(self.tables, w))}
        earlier, applied = builds_of(task, self._ledger, dates), applied_dates(self.tables, task)
        empty = [
            build.partition
            for build in builds
            if build.partition in dates
            and build.partition not in covered
            and not _is_skipped_hour(task, build.partition)
            and not any(build.inputs.get(source.name) for source in dated)
            and not (
                build.partition in applied
                and any(b.inputs == build.inputs for b in earlier.get(build.partition, ()))
            )
        ]
        message = f"No source has rows for {join_names(empty, 3)}; they may not have arrived yet."
        return (
            [CheckResult("empty_sources", "shrink", message, len(empty), empty, wording=message)]
            if empty
            else []
        )

    def _read_inputs(self, partitions: Sequence[str]) -> None:
        if self._is_recording and partitions:
            with self._ignoring_engine_errors():
                self._inputs = self._inputs or inputs_of(self._task, self._engine)
                self._input_fingerprints |= input_fingerprints(
                    self.tables, self._task, self._inputs, partitions, self._first_load
                )

    def _landing_signatures(self) -> list[str]:
        tables = filter(self._project.is_folder_table, self._task.read_tables)
        return [landing_reader(self._project, table).signature() for table in tables]

    @contextmanager
    def _ignoring_engine_errors(self) -> Iterator[None]:
        """Stop recording if a query fails. The task's own statements report the problem more clearly."""
        try:
            yield
        except ConnectError:
            raise
        except EngineError:
            self._is_recording = False


def input_fingerprints(
    tables: TableFingerprints,
    task: Task,
    inputs: Sequence[Input],
    partitions: Collection[str],
    first_load: str | None = None,
) -> dict[str, InputFingerprints]:
    """Return, for each partition, the fingerprints of the sources that a run would build it from now."""
    result = _input_fingerprints(tables, task, inputs, partitions, is_first_load=False)
    date = first_load or first_load_date(tables, task)
    if task.first_load and date and date in partitions:
        first_inputs = inputs_of(task.first_load, tables.engine)
        result |= _input_fingerprints(tables, task.first_load, first_inputs, [date], is_first_load=True)
    return result


def _input_fingerprints(
    tables: TableFingerprints,
    task: Task,
    inputs: Sequence[Input],
    partitions: Collection[str],
    is_first_load: bool,
) -> dict[str, InputFingerprints]:
    result: dict[str, InputFingerprints] = {partition: {} for partition in partitions}
    stored = [source for source in inputs if source.role not in ("files", "view")]
    as_of = {s.name: SourceAsOf(tables, task, s) for s in stored if sees_as_of(task, s)}
    reads = [
        s.partitions_read(
            partitions, as_of[s.name].labels if s.name in as_of else tables.partition_values(s.stored)
        )
        for s in stored
    ]
    if is_first_load and (period := task.period):
        reads = [{p: [x for x in read[p] if not is_later(x, period, p)] for p in read} for read in reads]
    wanted = [
        (source.stored, set().union(*read.values()).intersection(tables.partition_values(source.stored)))
        for source, read in zip(stored, reads, strict=True)
    ]
    for source, read, current in zip(stored, reads, tables.fingerprints(wanted), strict=True):
        # Partitions that read the whole source share one list, which is condensed only once.
        condensed: dict[int, dict[str, str]] = {}
        for partition, labels in read.items():
            if source.name in as_of:
                result[partition][source.name] = condense(
                    as_of[source.name].fingerprints(partition, labels, current)
                )
                continue
            if id(labels) not in condensed:
                condensed[id(labels)] = condense(
                    {label: current[label] for label in labels if label in current}
                )
            result[partition][source.name] = condensed[id(labels)]
    for source in inputs:
        if source.as_of_join:
            timeline = source.as_of_join.history.timeline(tables)
            for partition, by_day in versions_read(
                tables, task, inputs, source, partitions, timeline
            ).items():
                result[partition][source.name] = {**result[partition][source.name], **by_day}
    for view in (source.view for source in inputs if source.view):
        staged = view.target.name in tables.project.overlays
        mark = view_mark(view.view_definition if staged else tables.engine.view_text(view.target.name))
        for by_source in result.values():
            by_source[view.target.name] = {"": mark or ""}
    for source in (source for source in inputs if source.role == "files"):
        period = task.period if source.has_dated_files else None
        layout = {LAYOUT: layout_digest(source.stored)} if tables.engine.capabilities.landing_folders else {}
        unread = _unread_files(tables, task, source, partitions, is_first_load)
        for partition in partitions:
            files = (
                item for item in tables.files(source).items() if item[0] not in unread.get(partition, ())
            )
            digests = condense({f.name: digest for f, digest in files if _has_rows_for(f, period, partition)})
            result[partition][source.name] = digests | layout if digests else {}
    return {p: {name: read for name, read in by_source.items() if read} for p, by_source in result.items()}


def _is_skipped_hour(task: Task, date: str) -> bool:
    """Return whether summer time skips this hour, so that no rows can arrive for it."""
    if not (task.period and task.period.unit == "hour"):
        return False
    project, name = task.project, task.project.connection_name
    schedules = filter(None, (task.spec.schedule, workspace_schedule(project, name)))
    zones = {project.connection(name).timezone, *(schedule.timezone for schedule in schedules)}
    return not all(is_on_clock(task.period.start_time(date), zone) for zone in zones)


def _unread_files(
    tables: TableFingerprints, task: Task, source: Input, dates: Collection[str], is_first_load: bool
) -> dict[str, set[LandingFile]]:
    """Return, for each date of a script, the landing files in the partition folders that it does not read."""
    project, table = tables.project, source.stored
    if not (task.by_date and task.period and table.partition_by and project.is_folder_table(table)):
        return {}
    labels = {folder: label_of(table, p) for p, folder in project.partition_folders(table).items()}
    root, files = project.landing_folder(table), dict[LandingFile, str]()
    for file in tables.files(source):
        for folder in filter(labels.__contains__, (root / file.name).parents):
            files[file] = labels[folder]
    unread = {}
    for date, read in source.partitions_read(dates, set(labels.values())).items():
        seen = {label for label in read if not (is_first_load and is_later(label, task.period, date))}
        unread[date] = {file for file, label in files.items() if label not in seen}
    return unread


def _has_rows_for(file: LandingFile, period: Period | None, partition: str) -> bool:
    if period is None or file.error:
        return True
    first, last = period.start(partition), period.end(partition)
    return bool(
        file.first and file.last and first.year in file.years and file.first <= last and file.last >= first
    )


def has_digest(task: Task, stored: str) -> bool:
    """Return whether the task's files are the same as when a preview stored their digest."""
    if ":" in stored:
        return stored == task.digest
    from sqlkit.tasks import upgrade

    return upgrade.is_released_hash(task, stored, upgrade.released_digest)


def has_recipe(task: Task, stored: str) -> bool:
    """Return whether the task makes the same rows as when a build stored its recipe."""
    if ":" in stored:
        return stored == task.recipe
    # A hash with no ":" is from release 61782f1. upgrade.py is slow to import, so it is imported late.
    from sqlkit.tasks import upgrade

    return upgrade.is_released_hash(task, stored, upgrade.released_recipe)
