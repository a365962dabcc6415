"""Collect the definitions that an import writes to tables/."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlkit.authoring.importing.jobs import Job
from sqlkit.authoring.importing.report import ImportRow
from sqlkit.authoring.importing.statements import EXAMPLE_YEAR, Part
from sqlkit.authoring.importing.symbols import SYMBOL
from sqlkit.authoring.script_checks import created_table
from sqlkit.engines import MissingError, connect
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.alterations import Alter, alteration_of
from sqlkit.sql.tables import DEFAULT_DATABASE, Table, full_name, short_name, with_properties
from sqlkit.tasks import read_definitions
from sqlkit.tasks.definitions import UnknownTypesError

FORMAT_PROPERTY = "sqlkit.partition.format"
_MAX_NAME_BYTES = 240
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
# A metastore keeps these up to date itself.
_STATE_PROPERTIES = re.compile(r"transient_|last_modified|spark\.sql\.|presto_|trino_|EXTERNAL$")


@dataclass
class Definition:
    table: Table
    row: ImportRow


class TableSet:
    """The project's tables by their full names. `plan` fills it from DDL, the connection and the jobs."""

    def __init__(self, project: Project, rows: list[ImportRow]) -> None:
        self._project, self._rows = project, rows
        self.definitions: dict[str, Definition] = {}
        self.known: dict[str, Table] = dict(project.tables)
        """Those of the workspace, overlaid with the new ones."""
        self.stored_labels: dict[str, list[str]] = {}
        """For a table from the connection, its latest partitions."""

    def add_created(self, job: Job) -> None:
        """Add the lasting tables that a job or a file of DDL creates with a list of columns."""
        scratch = job.scratch_tables
        for part in job.parts:
            if part.error and (name := part.created_name) and not job.may_write:
                self._rows.append(ImportRow(job.file, "table", name).refuse(part.error))
            for statement in part.statements:
                if statement.target in scratch or EXAMPLE_YEAR in (statement.target or ""):
                    continue
                if isinstance(statement, s.CreateTable) and not statement.query and not statement.like:
                    self._add(statement.table, job.file, part)
                elif isinstance(statement, Alter | s.SetProperties) and not job.may_write:
                    self._alter(statement, job.file, part)

    def add_stored(self, jobs: Sequence[Job], views: Iterable[str]) -> None:
        """Describe the tables that the jobs use, and that nothing defines, on the connection."""
        users = {name: job for job in reversed(jobs) for name in (*job.reads, *job.writes)}
        names = sorted(users.keys() - self.known.keys() - set(views))
        if not names or not self._project.capabilities.own_metastore:
            return
        engine = connect(self._project, self._project.connection_name)
        with engine.session():
            for name in names:
                try:
                    table = engine.describe(name)
                except MissingError:
                    continue
                if table.partition_by:
                    self.stored_labels[name] = [label for label, *_ in engine.partitions(table)[-20:]]
                kept = {
                    key: text for key, text in table.properties.items() if not _STATE_PROPERTIES.match(key)
                }
                note = f"Taken from the connection {self._project.connection_name}."
                self._define(replace(table, name=name, properties=kept), users[name].file, note)

    def add_derived(self, jobs: Sequence[Job]) -> dict[Job, Error]:
        """Define the lasting tables that jobs create AS SELECT or LIKE. Return why some cannot be."""
        pending = [job for job in jobs if any(c.query or c.like for c in job.statements(s.CreateTable))]
        while True:
            errors = {job: error for job in pending if (error := self._derive(job))}
            # One job's table may be what another needs.
            if len(errors) == len(pending):
                return errors
            pending = list(errors)

    def is_external(self, name: str) -> bool:
        table = self.known.get(name)
        return bool(table and table.external) or (
            name in self._project.defined and self._project.keeps_rows_on_drop(name)
        )

    def set_format(self, name: str, pattern: str) -> None:
        if (definition := self.definitions.get(name)) and not definition.table.period:
            properties = {**definition.table.properties, FORMAT_PROPERTY: pattern}
            self.known[name] = definition.table = replace(definition.table, properties=properties)

    def dated_labels(self, job: Job) -> Iterator[tuple[Table, str]]:
        """Yield each date, or open end, that a job gives a first partition column or compares it with."""
        for statement in job.statements(s.Statement):
            pairs = list(compared_values(statement.select_query)) if statement.select_query else []
            if isinstance(statement, s.Insert):
                pairs += [(statement.table, term.column, term.value or "") for term in statement.spec]
            for name, column, value in pairs:
                table = self.known.get(name)
                if table and table.partition_by and table.partition_by[0].lower() == column:
                    yield table, value

    def _add(self, table: Table, file: str, part: Part) -> None:
        # The name becomes that of a file.
        if not re.fullmatch(r"\w+\.\w+", table.name) or len(table.name.encode()) > _MAX_NAME_BYTES:
            error = part.error_at("this is not a valid name for a table.")
            self._rows.append(ImportRow(file, "table", table.name[:200]).refuse(error))
        elif EXAMPLE_YEAR in (table.location or "") and SYMBOL.search(part.code):
            error = part.error_at("its LOCATION changes with the date. Partition the table by the date.")
            self._rows.append(ImportRow(file, "table", table.name).refuse(error))
        elif not (first := self.definitions.get(table.name)):
            self._define(table, file)
        elif _layout(first.table) == _layout(table):
            if first.row.file != file:
                self._rows.append(
                    ImportRow(file, "table", table.name).skip(f"{first.row.file} defines it too.")
                )
        else:
            error = part.error_at(
                f"{first.row.file} defines it first, with other columns. Remove one of the two."
            )
            self._rows.append(ImportRow(file, "table", table.name).refuse(error))

    def _define(self, table: Table, file: str, *notes: str) -> None:
        self._rows.append(row := ImportRow(file, "table", table.name, notes=list(notes)))
        self.definitions[table.name], self.known[table.name] = Definition(table, row), table

    def _alter(self, statement: Alter | s.SetProperties, file: str, part: Part) -> None:
        try:
            if not (definition := self.definitions.get(statement.table)):
                raise InputError(f"it alters {short_name(statement.table)}, which no earlier file creates.")
            if isinstance(statement, s.SetProperties):
                table = with_properties(definition.table, statement.properties)
            else:
                table = alteration_of(definition.table, statement).new
        except InputError as error:
            self._rows.append(ImportRow(file, "other", statement.table).refuse(part.error_at(error.message)))
            return
        del self.definitions[statement.table], self.known[statement.table]
        definition.table, definition.row.name = table, table.name
        self.definitions[table.name], self.known[table.name] = definition, table

    def _derive(self, job: Job) -> Error | None:
        project = copy(self._project)
        project.tables = self.known
        scratch, created, error = job.scratch_tables, dict[str, Table](), None
        for part in job.parts:
            for create in (one for one in part.statements if isinstance(one, s.CreateTable)):
                name, is_derived = create.table.name, bool(create.query or create.like)
                is_new = (
                    name not in scratch and name not in self.definitions and name not in self.stored_labels
                )
                try:
                    created[name] = created_table(create, read_definitions(project).with_tables(created))
                except (InputError, UnknownTypesError) as cause:
                    if is_new and name not in self.known:
                        reason = (
                            cause.message if isinstance(cause, InputError) else "it reads an unknown table."
                        )
                        error = error or part.error_at(
                            f"the columns of {short_name(name)} are unknown: {reason}"
                        )
                    continue
                if is_new and is_derived and EXAMPLE_YEAR not in name:
                    self._define(created[name], job.file, "Its columns are those that the job gives it.")
        return error


def place_in_databases(jobs: Sequence[Job]) -> None:
    """Give a SQL file without USE the database in which the jobs look for the tables that it creates."""
    creates = {job: {create.table.name for create in job.statements(s.CreateTable)} for job in jobs}
    databases = defaultdict[str, list[str]](list)
    for job in jobs:
        loaded = {load.table for load in job.statements(s.LoadData)}
        if job.is_from_shell or (job.may_write and not creates[job]):
            for database, _, table in (
                name.partition(".") for name in sorted({*job.reads, *job.writes, *loaded})
            ):
                databases[table].append(database)
    everywhere = {database for found in databases.values() for database in found}
    for job, names in creates.items():
        if not job.is_from_shell and (bare := sorted(n for n in map(short_name, names) if "." not in n)):
            found = [database for name in bare for database in databases.get(name, ())]
            # Tables that no job uses go with all the others, if those are in one database.
            votes = Counter(found or (everywhere if len(everywhere) == 1 else ()))
            in_default = votes.pop(DEFAULT_DATABASE, 0)
            if votes and (best := votes.most_common(1)[0])[1] >= in_default:
                job.use(best[0])


def compared_values(
    query: exp.Query, kinds: Sequence[type[exp.Expr]] = _COMPARISONS
) -> Iterator[tuple[str, str, str]]:
    """Yield the table, the column and the value of each comparison of a column with a constant."""
    tables = defaultdict[int, list[exp.Table]](list)
    for table in table_references(query):
        tables[id(table.parent_select)].append(table)
    for comparison in query.find_all(*kinds):
        if isinstance(column := comparison.this, exp.Column):
            values = [part.name for part in comparison.iter_expressions() if isinstance(part, exp.Literal)]
            for table in tables[id(comparison.parent_select)] if values else ():
                if column.table.lower() in ("", table.alias_or_name.lower()):
                    yield from ((full_name(table), column.name.lower(), value) for value in values)


def _layout(table: Table) -> list[tuple[str, str, bool]]:
    return [(c.name.lower(), c.formatted_type, c.name in table.partition_by) for c in table.columns]
