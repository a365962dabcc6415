"""Note, with each step of a run, what its partitions were made from and what came of it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from sqlkit.checks.check import SAMPLE_ROWS, CheckResult, format_message
from sqlkit.engines import ConnectError, Engine
from sqlkit.engines.external_tables import landing_reader
from sqlkit.errors import EngineError, InputError
from sqlkit.project import Project
from sqlkit.readers import LandingFile
from sqlkit.runs.freshness.days import note_first_timeline, versions_read
from sqlkit.runs.freshness.fingerprints import (
    ALL,
    LAYOUT,
    TableFingerprints,
    condense,
    layout_digest,
    rows_of,
)
from sqlkit.runs.freshness.inputs import Input, inputs_of, lineage_of
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Build, Failure, InputFingerprints, Run
from sqlkit.sql.periods import Period
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.staging.changes import view_mark
from sqlkit.staging.fingerprint import NO_ROWS, partition_fingerprints
from sqlkit.staging.stage import StagingResult
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.base import Task

_LOST = "Partitions that would be rebuilt without source partitions which have been dropped since: {count}."


def builds_of(task: Task, ledger: Ledger) -> dict[str, list[Build]]:
    """Per partition, the newest first."""
    found: dict[str, list[Build]] = {}
    noted = ledger.builds(task.project.connection_name, task.stored_target.name)
    others = _other_writers(task, {name for name, _ in noted})

    @cache
    def is_ours(name: str, recipe: str) -> bool:
        if name == task.name or has_recipe(task, recipe):
            return True
        return name not in others and not any(has_recipe(other, recipe) for other in others.values())

    for name, build in noted:
        if is_ours(name, build.recipe):
            found.setdefault(build.partition, []).append(build)
    return found


def failures_of(task: Task, ledger: Ledger) -> dict[str, Failure]:
    noted = ledger.failures(task.project.connection_name, task.stored_target.name)
    others = _other_writers(task, {name for name, *_ in noted})
    last = {partition: failure for name, partition, failure in noted if name not in others}
    return {partition: failure for partition, failure in last.items() if failure}


def written_by(task: Task, ledger: Ledger, partitions: Collection[str]) -> set[str]:
    """Those that a run of this task has written without leaving a record of their sources."""
    found, wanted = set[str](), set(partitions)
    runs = ledger.writes_in_effect(task.project.connection_name, task.stored_target.name) if wanted else []
    runs = [run for run in runs if run.action == "run"]
    others = _other_writers(task, {run.name for run in runs})
    for run in (run for run in runs if run.name not in others):
        # Its partitions may have been spelt otherwise then.
        with suppress(InputError):
            if wanted.intersection(run.partitions(task.period)):
                steps = (s for s in ledger.steps(run.id) if s.state == "published" and not s.builds)
                found.update(o.partition for step in steps for o in step.outcomes if o.status == "changed")
    return found & wanted


def current_task_name(project: Project, run: Run) -> str:
    """The name of a run's task, whose folder may have been renamed since."""
    with suppress(InputError):
        if read_task(project, run.name).stored_target.name == run.target:
            return run.name
    writers = [name for name, t in lineage_of(project).tasks.items() if t.stored_target.name == run.target]
    return writers[0] if len(writers) == 1 and run.name not in lineage_of(project).errors else run.name


def _other_writers(task: Task, names: set[str]) -> dict[str, Task]:
    """Several tasks may share a table. A name that none of them has is one from before a renaming."""
    tasks = lineage_of(task.project).tasks if names - {task.name} else {}
    target = task.stored_target.name
    return {name: t for name, t in tasks.items() if name != task.name and t.stored_target.name == target}


class BuildRecorder:
    """Make it before the rows are staged: a source that changes meanwhile must not pass for the one read."""

    def __init__(
        self, task: Task, engine: Engine, project: Project, ledger: Ledger, partitions: Sequence[str]
    ) -> None:
        self._task, self._engine, self._project, self._ledger = task, engine, project, ledger
        self._tracked = task.is_idempotent or task.period is not None
        self._signatures = self._landing_signatures()
        self._contents = TableFingerprints(engine, project, ledger, trust_metadata=False)
        self._inputs: list[Input] = []
        self._readings: dict[str, InputFingerprints] = {}
        # The embedded warehouse will be ours alone from staging on, so it can be asked afterwards.
        if not engine.embedded:
            self._read(partitions)

    def builds(self, staged: StagingResult) -> list[Build]:
        self._read([partition for partition in staged.partitions if partition not in self._readings])
        if not self._tracked:
            return []
        if self._signatures != self._landing_signatures():
            # Which files were read is unknown. With no record, the rows would pass for another job's.
            unknown = {each.name: {ALL: "unknown"} for each in self._inputs if each.role == "files"}
            self._readings = {partition: read | unknown for partition, read in self._readings.items()}
        product, recipe = self._task.partition_table, self._task.recipe
        rows = rows_of(product, staged.partitions)
        for change in (change for change in staged.changes if change.name == product.name):
            slice, after = change.slice, Overlay.of(change.table, [(change.slice, change.new)]).rows
            covers = slice.partitions is not None and {p[0] for p in slice.partitions} >= set(
                staged.partitions
            )
            rows = rows_of(product, staged.partitions, change.new if covers else after)
        with self._unless_rejected():
            if self._task.history and staged.changes:
                note_first_timeline(self._contents, self._task.history)
            [outputs] = partition_fingerprints(self._engine, [(product, rows)])
            return [Build(p, recipe, self._readings[p], outputs.get(p, NO_ROWS)) for p in staged.partitions]
        return []

    def check_expired_sources(self, builds: Sequence[Build]) -> list[CheckResult]:
        """A total rebuilt after some of its days have expired shrinks, with as many rows as before."""
        earlier, lost = builds_of(self._task, self._ledger), []
        for build in builds if not self._task.cumulative else ():
            last = next(iter(earlier.get(build.partition, ())), build)
            for each in self._inputs if build.output not in (last.output, NO_ROWS) else ():
                read = last.inputs.get(each.name, ()) if each.role == "partitions" else ()
                if read and (gone := self._contents.expired(each.stored, read)):
                    lost.append(
                        {"partition": build.partition, "source": each.stored.short_name, "gone": len(gone)}
                    )
        totals, partitions = {"count": len(lost)}, [str(row["partition"]) for row in lost]
        found = (format_message(_LOST, totals), len(lost), partitions, lost[:SAMPLE_ROWS], totals, _LOST)
        return [CheckResult("expired_sources", "shrink", *found)] if lost else []

    def _read(self, partitions: Sequence[str]) -> None:
        if self._tracked and partitions:
            with self._unless_rejected():
                self._inputs = inputs_of(self._task, self._engine)
                self._readings |= input_fingerprints(self._contents, self._task, self._inputs, partitions)

    def _landing_signatures(self) -> list[str]:
        tables = (table for table in self._task.read_tables if table.external and self._engine.embedded)
        return [landing_reader(self._project, table).signature() for table in tables]

    @contextmanager
    def _unless_rejected(self) -> Iterator[None]:
        """The task's own statements say better what is wrong. Its partitions just get no record."""
        try:
            yield
        except ConnectError:
            raise
        except EngineError:
            self._tracked = False


def input_fingerprints(
    contents: TableFingerprints, task: Task, inputs: Sequence[Input], partitions: Collection[str]
) -> dict[str, InputFingerprints]:
    """What each of a task's partitions would be built from now."""
    found: dict[str, InputFingerprints] = {partition: {} for partition in partitions}
    tables = [each for each in inputs if each.role not in ("files", "view")]
    reads = [each.partitions_read(partitions, contents.partition_values(each.stored)) for each in tables]
    wanted = [(each.stored, set().union(*read.values())) for each, read in zip(tables, reads, strict=True)]
    for each, read, known in zip(tables, reads, contents.fingerprints(wanted), strict=True):
        made: dict[int, dict[str, str]] = {}
        for partition, labels in read.items():
            if id(labels) not in made:
                made[id(labels)] = condense({label: known[label] for label in labels if label in known})
            found[partition][each.name] = made[id(labels)]
    for each in inputs:
        if each.as_of_join:
            line = each.as_of_join.history.timeline(contents)
            for partition, held in versions_read(contents, task, inputs, each, partitions, line).items():
                found[partition][each.name] = {**found[partition][each.name], **held}
    for view in (each.view for each in inputs if each.view):
        staged = view.target.name in contents.project.overlays
        mark = view_mark(view.view_definition if staged else contents.engine.view_text(view.target.name))
        for reading in found.values():
            reading[view.target.name] = {"": mark or ""}
    for each in (each for each in inputs if each.role == "files"):
        for partition in partitions:
            files = contents.files(each).items()
            found[partition][each.name] = condense(
                {
                    f.name: digest
                    for f, digest in files
                    if _feeds(f, task.period if each.has_dated_files else None, partition)
                }
            )
        layout = {LAYOUT: layout_digest(each.stored)} if contents.engine.embedded else {}
        for read_files in (reading[each.name] for reading in found.values() if reading[each.name]):
            read_files.update(layout)
    return {partition: {n: read for n, read in each.items() if read} for partition, each in found.items()}


def _feeds(file: LandingFile, period: Period | None, partition: str) -> bool:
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
    from sqlkit.tasks import upgrade

    return upgrade.is_released_hash(task, stored, upgrade.released_recipe)
