"""Turn a project's files into the files of tables and tasks, without writing any."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

from sqlkit.authoring.importing.business_date import (
    JobDates,
    read_dates,
)
from sqlkit.authoring.importing.formats import choose_formats
from sqlkit.authoring.importing.jobs import Job, read_jobs, written_by
from sqlkit.authoring.importing.record import ImportedTask, ImportRecord
from sqlkit.authoring.importing.report import ImportRow
from sqlkit.authoring.importing.selection import Candidate, refuse_cycles, select_tasks
from sqlkit.authoring.importing.sources import Sources
from sqlkit.authoring.importing.statements import EXAMPLE_YEAR, Part
from sqlkit.authoring.importing.tables import TableSet, place_in_databases
from sqlkit.authoring.importing.task_files import Item, script_item, view_item
from sqlkit.authoring.importing.task_names import TaskNames
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.ddl import create_text
from sqlkit.sql.periods import Period
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.tables import short_name
from sqlkit.tasks import Task, read_tasks


@dataclass
class Plan:
    rows: list[ImportRow]
    items: list[Item]


def make_plan(
    project: Project,
    sources: Sources,
    variables: Mapping[str, str],
    period: Period | None,
    record: ImportRecord,
    only_name: str | None = None,
) -> Plan:
    """`period` is the date format where a job shows none. With `only_name`, there must be just one job."""
    jobs, rows = read_jobs(sources, variables)
    place_in_databases(jobs)
    planner = _Planner(project, sources.title, record, rows)
    # Of two definitions, that in a file of DDL is more likely the current one.
    for job in sorted(jobs, key=lambda job: job.may_write):
        planner.tables.add_created(job)
    # Copied, because a job that is also a task loses these statements.
    by_name = {
        view.table: (job, copy(part)) for job in jobs for part in job.parts if (view := _view_of(part))
    }
    views = list(by_name.values())
    candidates = select_tasks(jobs, rows)
    if only_name:
        _require_one_job(sources.scripts[0], candidates, rows)
    items = planner.plan(jobs, candidates, views, period, only_name)
    return Plan(rows, items)


class _Planner:
    def __init__(self, project: Project, title: str, record: ImportRecord, rows: list[ImportRow]) -> None:
        self._project, self._title, self._record, self._rows = project, title, record, rows
        self.tables = TableSet(project, rows)
        self._existing = {name: task for name, task in read_tasks(project).items() if isinstance(task, Task)}
        self._dates: dict[Job, JobDates] = {}

    def plan(
        self,
        jobs: Sequence[Job],
        candidates: list[Candidate],
        views: Sequence[tuple[Job, Part]],
        period: Period | None,
        only_name: str | None,
    ) -> list[Item]:
        view_names = {view.table for _, part in views if (view := _view_of(part))}
        view_names |= {task.target.name for task in self._existing.values() if task.is_view}
        used = [job for one in candidates if not one.row.error for job in (one.job, one.first_load) if job]
        used += [job.only([part]) for job, part in views]
        self.tables.add_stored(used, view_names | self._project.views.keys())
        errors = self.tables.add_derived([*used, *(job for job in jobs if not job.may_write)])
        for job, error in errors.items():
            if not job.may_write:
                self._rows.append(ImportRow(job.file, "other").refuse(error))
        for candidate in (one for one in candidates if not one.row.error):
            try:
                self._read_dates(candidate)
                self._require_tables(candidate.job, view_names)
                if candidate.job in errors:
                    raise errors[candidate.job]
            except InputError as cause:
                candidate.row.refuse(cause)
        refuse_cycles(candidates)
        ready = [candidate for candidate in candidates if candidate.row.status == "imported"]
        formats = choose_formats({one.job: self._dates[one.job] for one in ready}, self.tables, period)
        names = TaskNames(self._project, self._existing, self._record, jobs)
        for one in ready:
            one.row.name = only_name or names.choose(one.row.name, one.job, one.target, one.row.writes)
        items = [self._script_item(one, formats[one.job]) for one in ready]
        items += [self._view_item(job, part, names) for job, part in views]
        for one in ready:
            self._check_against_workspace(one.row, names, is_named=bool(only_name))
        for candidate in candidates:
            if candidate.first_load_row and candidate not in ready:
                candidate.first_load_row.skip("Its daily job is refused.")
        self._report_gone(names)
        return [
            *self._database_items(jobs),
            *self._table_items(),
            *(item for item in items if item.row.status == "imported"),
        ]

    def _read_dates(self, candidate: Candidate) -> None:
        job = candidate.job
        self._dates[job] = read_dates(job)
        if candidate.first_load and candidate.first_load_row:
            try:
                self._dates[candidate.first_load] = read_dates(candidate.first_load)
            except InputError as error:
                candidate.first_load_row.refuse(error)
                candidate.first_load = candidate.first_load_row = None

    def _require_tables(self, job: Job, views: set[str]) -> None:
        made = {create.table.name for create in job.statements(s.CreateTable)}
        missing = {*job.reads, *job.writes} - self.tables.known.keys() - views - self._project.views.keys()
        missing -= {table.name for task in self._existing.values() for table in task.written_tables}
        for name in sorted(missing):
            part = next(
                (p for p in job.parts if name in job.only([p]).reads or name in written_by(p)), job.parts[0]
            )
            if EXAMPLE_YEAR in name:
                raise part.error_at("a lasting table has the date in its name. Partition it by the date.")
            if name not in made:
                advice = "add it, or name its cluster with -c."
                if self._project.capabilities.own_metastore:
                    advice = f"nor is it on {self._project.connection_name}."
                raise part.error_near(
                    name.partition(".")[2], f"no CREATE TABLE defines {short_name(name)}; {advice}"
                )

    def _script_item(self, candidate: Candidate, pattern: str) -> Item:
        job, row = candidate.job, candidate.row
        row.notes += [*job.notes, *self._dates[job].notes]
        item = script_item(candidate, self._dates, pattern, list(self._allow_overwriting(job, row)))
        item.task = ImportedTask(self._title, job.title, candidate.target)
        return item

    def _allow_overwriting(self, job: Job, row: ImportRow) -> Iterator[str]:
        """Yield the external tables that a job writes, apart from those that the user's own tasks map."""
        external = [name for name in job.writes if self.tables.is_external(name)]
        for name in external:
            mapped_in = self._project.mapped.get(name)
            if not mapped_in or mapped_in.origin.split("/")[1] in self._record.tasks:
                yield name
        if external:
            names = ", ".join(map(short_name, external))
            row.notes.append(
                f"Like the job, it may overwrite the external table{'s' * (len(external) > 1)} {names}."
            )

    def _check_against_workspace(self, row: ImportRow, names: TaskNames, is_named: bool) -> None:
        for name, task in self._existing.items():
            shared = ", ".join(short_name(table) for table in row.writes if table in task.written_names)
            if shared and name != row.name and name not in names.chosen and row.status == "imported":
                if is_named:
                    row.notes.append(f"The task {name} writes {shared} too.")
                else:
                    row.skip(f"The workspace's task {name} writes {shared} already.")

    def _view_item(self, job: Job, part: Part, names: TaskNames) -> Item:
        view = _view_of(part)
        assert view
        name = names.choose(view.table.partition(".")[2], job, view.table, [view.table])
        self._rows.append(row := ImportRow(job.file, "task", name, [view.table], notes=["It is a view."]))
        item = view_item(view, part, row)
        item.task = ImportedTask(self._title, job.title, view.table)
        return item

    def _database_items(self, jobs: Sequence[Job]) -> Iterator[Item]:
        """Keep the LOCATION of each database, which `setup` needs on a cluster."""
        located = {
            one.database: (job, one.location)
            for job in jobs
            for one in job.statements(s.CreateDatabase)
            if one.location and EXAMPLE_YEAR not in one.location
        }
        for name, (job, location) in located.items():
            self._rows.append(row := ImportRow(job.file, "other", name, notes=["It is a database."]))
            text = f"CREATE DATABASE `{name}` LOCATION {build.literal(location).sql('hive')};\n"
            yield Item(row, {f"tables/{name}.database.sql": text})

    def _table_items(self) -> Iterator[Item]:
        files = self._project.table_files()
        for name, definition in self.tables.definitions.items():
            path = f"tables/{short_name(name)}.sql"
            if (file := files.get(name, path)) != path:
                definition.row.skip(f"{file} defines it already.")
            else:
                yield Item(definition.row, {path: f"{create_text(definition.table)};\n"})

    def _report_gone(self, names: TaskNames) -> None:
        reported = {name for row in self._rows if row.status == "refused" for name in row.writes}
        for name, task in self._record.tasks.items():
            is_gone = task.project == self._title and name not in names.chosen and task.target not in reported
            if is_gone and name in self._project.task_folders:
                reason = f"Its job was not found. The task is kept; delete tasks/{name} if it is not needed."
                self._rows.append(ImportRow(task.file, "task", name, [task.target]).skip(reason))


def _require_one_job(file: str, candidates: Sequence[Candidate], rows: Sequence[ImportRow]) -> None:
    if len(candidates) > 1:
        raise InputError(f"it has {len(candidates)} jobs. Import its folder with `sqlkit import`.", file=file)
    if not candidates and not any(row.error for row in rows):
        reasons = " ".join(row.message for row in rows if row.status == "skipped")
        raise InputError(f"it has no job that writes a table. {reasons}".strip(), file=file, line=1)


def _view_of(part: Part) -> s.CreateView | None:
    return next((one for one in part.statements if isinstance(one, s.CreateView)), None)
