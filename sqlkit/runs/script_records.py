"""Give a step what the ledger knows of scripts: their tables' histories, and their tables as of a date."""

from collections.abc import Callable, Collection
from functools import cached_property

from sqlkit.errors import RefusedError
from sqlkit.project import Project
from sqlkit.runs.freshness.builds import BuildRecorder, builds_of, has_recipe
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.histories import SourceAsOf, is_later, own_history, sees_as_of
from sqlkit.runs.freshness.inputs import Input, inputs_of, view_overlays, view_tasks_read_by
from sqlkit.runs.records import Build, Step
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table
from sqlkit.staging.checkpoints import ABSENT, History, Version, label_of, rows_with
from sqlkit.staging.stage import Staging, source_partitions
from sqlkit.tasks import Task


class StepRecords:
    """Implements `ScriptRecords` for one step. It also serves other kinds that read a script's tables.

    Use it inside the step's session. `recorder` is None for a shadow.
    """

    def __init__(
        self,
        task: Task,
        staging: Staging,
        step: Step,
        tables: TableFingerprints,
        recorder: BuildRecorder | None,
        report_progress: Callable[[int], None],
    ) -> None:
        self._task, self._staging, self._step, self._tables = task, staging, step, tables
        self._recorder, self._project, self.report_progress = recorder, staging.project, report_progress
        self._inputs: dict[bool, list[Input]] = {}

    def history(self, table: Table) -> tuple[History, str]:
        history, name = own_history(self._tables, self._task, table)
        self._step.histories[table.name] = name, history.digest(name)
        return history, name

    def current_outputs(self, date: str, state: str) -> Collection[str]:
        inputs = self._recorder and self._recorder.inputs(date)
        builds = (build for build in self._builds.get(date, ()) if build.state == state)
        return {b.output for b in builds if b.inputs == inputs and has_recipe(self._task, b.recipe)}

    def sources_on(self, date: str, first_load: bool) -> Project:
        task = self._task.first_load if first_load and self._task.first_load else self._task
        if first_load not in self._inputs:
            self._inputs[first_load] = inputs_of(task, self._staging.engine)
        if self._recorder:
            if first_load:
                self._recorder.use_first_load(date)
            self._recorder.inputs(date)
        project, overlays = self._project, {}
        for source in self._inputs[first_load]:
            versions = self._versions_on(task, source, date) if sees_as_of(task, source) else {}
            if first_load and task.period:
                # A first load reads all there is, and on its own day there was nothing later.
                for partition in self._partitions(source):
                    if is_later(label_of(source.stored, partition), task.period, date):
                        versions[partition] = ABSENT
            if versions:
                earlier = project.overlays.get(name := source.stored.name)
                overlays[name] = Overlay(
                    rows_with(source.stored, earlier.rows if earlier else name, versions)
                )
        if not overlays:
            return project
        project = project.with_overlays({**project.overlays, **overlays})
        # The engine's own view would read the stored rows.
        for name, view in view_tasks_read_by(task).items():
            select = Overlay(project.resolve(view.select_for([""])[0]), view=True)
            project = project.with_overlays({**project.overlays, name: select})
        return project

    @cached_property
    def _builds(self) -> dict[str, list[Build]]:
        return builds_of(self._task, self._tables.ledger)

    def _partitions(self, source: Input) -> Collection[Partition]:
        project, table = self._project, source.stored
        if source.role == "partitions":
            return source_partitions(self._staging.engine, project, table)
        return (
            project.partition_folders(table) if table.partition_by and project.is_folder_table(table) else ()
        )

    def _versions_on(self, task: Task, source: Input, date: str) -> dict[Partition, Version]:
        as_of, table = SourceAsOf(self._tables, task, source), source.stored.short_name
        labels = source.partitions_read([date], as_of.labels)[date]
        versions, is_known = as_of.versions(date, labels)
        if any(version.rows for version in versions.values()):
            self._step.histories[source.stored.name] = "", as_of.history.digest()
        if is_known:
            return versions
        views = view_overlays(view_tasks_read_by(task))
        if not (as_of.still_has_rows(date, labels) and task.reads_by_date(source.name, views)):
            raise RefusedError(
                f"{task.name} reads {table} as it stood after {date}, and those rows are not kept. Build "
                f"{source.writers[0].name} again from that date with --rebuild, or leave the date as it is."
            )
        self._staging.notes.append(
            f"{table} is not known as it stood on some of these dates; its oldest rows were read."
        )
        return versions
