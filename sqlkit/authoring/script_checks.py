"""Check each statement of a script task as a run would, without an engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.authoring.name_resolution import ColumnNames, NameResolver, lower_names
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.sql.hiveql import clusters
from sqlkit.sql.parsing.script_reader import SourceStatement
from sqlkit.sql.parsing.user_sql import mark_user_sql
from sqlkit.sql.scripts import partition_spec
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.outputs import require_typed_columns, with_output_names
from sqlkit.sql.tables import FILE_COLUMN, Column, Table, short_name
from sqlkit.staging.inserts import InsertPlan
from sqlkit.tasks.definitions import Definitions, UnknownTypesError, table_of

_ORIGIN = "SQL"


def created_table(statement: s.CreateTable, definitions: Definitions) -> Table:
    """Return the table that a CREATE TABLE makes, with the columns of its LIKE or its SELECT."""
    table = statement.table
    if statement.like:
        model = definitions.table(statement.like)
        columns = tuple(column for column in model.columns if column.name != FILE_COLUMN)
        if statement.has_format:
            return replace(table, columns=columns, partition_by=model.partition_by)
        return replace(
            model, name=table.name, columns=columns, external=table.external, location=table.location
        )
    if statement.query is None:
        return table
    query = with_output_names(statement.query, keep_repeats=True)
    rows = table_of(table.name, definitions.translate(query.copy(), _ORIGIN))
    if len(set(lower_names(rows))) < len(rows.columns):
        raise InputError("two of its columns have the same name. Give each its own with AS.")
    require_typed_columns(query, rows.schema)
    return replace(table, columns=tuple(Column(column.name.lower(), column.type) for column in rows.columns))


def check_scripts(
    scripts: Iterable[Sequence[tuple[SourceStatement, s.Statement]]],
    project: Project,
    definitions: Definitions,
    columns: Mapping[str, ColumnNames],
) -> Iterator[InputError]:
    """Yield the first error of each statement. `columns` has those of every table and view."""
    for statements in scripts:
        checker = _StatementChecker(
            project, definitions, columns, s.scratch_tables(statement for _, statement in statements)
        )
        for source, statement in statements:
            try:
                with source.locate_errors():
                    checker.check(statement, source.file)
            except Error as error:
                yield InputError(error.message, file=error.file, line=error.line)


class _StatementChecker:
    """Checks one script's statements in order, and keeps track of its temporary tables."""

    def __init__(
        self,
        project: Project,
        definitions: Definitions,
        columns: Mapping[str, ColumnNames],
        scratch: set[str],
    ) -> None:
        self._project, self._definitions, self._columns = project, definitions, dict(columns)
        self._scratch_names, self._scratch = scratch, dict[str, Table]()
        self._settings: dict[str, str] = {}

    def check(self, statement: s.Statement, file: str) -> None:
        match statement:
            case s.Set(name, str(value)):
                self._settings[name] = value
            case s.AddJar() | s.CreateFunction():
                self._project.require_user_code_allowed(statement)
            case s.CreateTable():
                self._check_create(statement, file)
            case s.Insert():
                self._check_insert(statement, file)
            case s.Truncate() | s.DropPartitions() if table := self._table(statement.table):
                for spec in statement.specs if isinstance(statement, s.DropPartitions) else [statement.spec]:
                    partition_spec.filter_partitions(table, spec, [])

    def _check_create(self, statement: s.CreateTable, file: str) -> None:
        name, query = statement.table.name, statement.query
        is_scratch, defined = name in self._scratch_names, self._table(name)
        if is_scratch:
            # If this statement has an error, those that read its table are not reported too.
            self._columns[name] = None
        names = self._check_query(with_output_names(query, keep_repeats=True), file) if query else None
        if (
            query
            and defined
            and not is_scratch
            and names
            and all(names)
            and list(names) != lower_names(defined)
        ):
            raise InputError(
                f"its SELECT gives {', '.join(names)}, but in tables/ {short_name(name)} has "
                f"{', '.join(defined.names)}. Make them agree."
            )
        self._columns |= {name: names} if is_scratch else {}
        table = self._typed(lambda definitions: created_table(statement, definitions))
        if table and is_scratch:
            self._scratch[name], self._columns[name] = table, lower_names(table)

    def _check_insert(self, statement: s.Insert, file: str) -> None:
        names = self._check_query(statement.rows, file) if isinstance(statement.rows, exp.Query) else None
        if not (table := self._table(statement.table)):
            return
        plan = InsertPlan(statement, table, self._settings, file)
        if not isinstance(source := plan.source, exp.Query):
            plan.check(lambda query: source.schema)
        elif rows := self._typed(
            lambda definitions: table_of("rows", definitions.translate(source.copy(), file))
        ):
            plan.check(lambda query: rows.schema)
        elif names:
            # Without types, at least the number of columns can be checked.
            plan.check(lambda query: pa.schema((f"c{number}", pa.null()) for number in range(len(names))))

    def _check_query(self, query: exp.Query, file: str) -> ColumnNames:
        resolver = NameResolver(self._columns)
        names = resolver.resolve(query, {})
        for line, message in resolver.problems:
            raise InputError(message, file=file, line=line)
        capabilities = self._project.capabilities
        if capabilities.remote and not capabilities.native_hiveql:
            engine = self._project.connection(self._project.connection_name).engine
            mark_user_sql(query := query.copy(), file)
            with suppress(UnknownTypesError):
                clusters.check(query, self._definitions.with_tables(self._scratch).table, engine)
        return names

    def _typed(self, find: Callable[[Definitions], Table]) -> Table | None:
        """Translate for the embedded engine. A cluster may well run what that refuses."""
        try:
            return find(self._definitions.with_tables(self._scratch))
        except UnknownTypesError:
            return None
        except InputError:
            if self._project.capabilities.remote:
                return None
            raise

    def _table(self, name: str) -> Table | None:
        return self._scratch.get(name) if name in self._scratch_names else self._project.tables.get(name)
