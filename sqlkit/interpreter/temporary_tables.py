"""Keep track of a script's temporary tables. Each is a work table, and hides a lasting table of its name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, cast

from sqlglot import exp

from sqlkit.engines import Engine, connect
from sqlkit.engines.temporary_storage import TemporaryStorage
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.tables import Table, full_name, short_name


class TemporaryTables:
    """The temporary tables of one run of a script. `Session` creates it, and closes it when the run ends."""

    def __init__(self, project: Project) -> None:
        self.tables: dict[str, Table] = {}
        """By the script's name for it, each definition, which has the name of its work table."""
        self._project = project
        self._storage: TemporaryStorage | None = None
        self._script_names: dict[str, str] = {}

    def new_work_table(self, engine: Engine, name: str = "") -> str:
        """Return an unused name for a work table. Messages will call it `name`."""
        self._storage = self._storage or TemporaryStorage.open(self._project)
        work_table = self._storage.new_name(engine)
        if name:
            self._script_names[work_table] = name
        return work_table

    def name_of(self, work_table: str) -> str:
        return self._script_names[work_table]

    def put(self, name: str, table: Table) -> None:
        self.tables[name], self._script_names[table.name] = table, name

    def redirect(self, project: Project, statement: s.Statement) -> s.Statement:
        """Return the statement with work tables in place of temporary ones, and tell `project` of them."""
        if not self.tables:
            return statement
        used: list[Table] = []
        changes: dict[str, Any] = {}
        for part, value in vars(statement).items():
            if isinstance(value, exp.Query):
                changes[part] = self._redirect_query(project, value, used)
            elif part in ("table", "like") and _may_be_temporary(statement, part) and value in self.tables:
                used.append(self.tables[value])
                changes[part] = used[-1].name
        if used and isinstance(statement, s.CreateView):
            name = short_name(self.name_of(used[0].name))
            raise InputError(f"a view cannot read '{name}', which is a temporary table.")
        if not used:
            return statement
        project.set_temporary(used)
        return cast(s.Statement, replace(cast(Any, statement), **changes))

    def with_script_names(self, text: str) -> str:
        for work_table, name in self._script_names.items():
            database, bare = map(re.escape, work_table.split("."))
            text = re.sub(rf"({database}\.)?{bare}\b", short_name(name), text)
        return text

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            error.message = self.with_script_names(error.message)
            raise

    def close(self) -> None:
        # A new engine is used, since the script's own may be cancelled. What is left, the next script drops.
        if self._storage:
            with suppress(Error):
                self._storage.close(connect(self._project, self._project.connection_name, writing=True))

    def _redirect_query(self, project: Project, query: exp.Query, used: list[Table]) -> exp.Query:
        query = self._replace_references(query, used)
        # As in Hive, a view reads the temporary table that hides one of its tables.
        expanded = project.with_views(query)
        return (
            self._replace_references(expanded, used) if self.tables.keys() & table_names(expanded) else query
        )

    def _replace_references(self, query: exp.Query, used: list[Table]) -> exp.Query:
        query = query.copy()
        for reference in list(table_references(query)):
            if table := self.tables.get(full_name(reference)):
                used.append(table)
                build.replace_table(reference, table.name)
        return query


def with_temporary_flags(statements: list[s.Statement]) -> Iterator[tuple[s.Statement, bool]]:
    """Yield each statement, and whether its target will be a temporary table when it runs."""
    names: set[str | None] = set()
    for statement in statements:
        if isinstance(statement, s.CreateTable):
            names |= {statement.target} if statement.temporary else set()
            yield statement, statement.temporary
            continue
        is_temporary = _may_be_temporary(statement, "table") and statement.target in names
        if is_temporary and isinstance(statement, s.Drop | s.RenameTable):
            names.remove(statement.target)
            names |= {statement.new_table} if isinstance(statement, s.RenameTable) else set()
        yield statement, is_temporary


def _may_be_temporary(statement: s.Statement, part: str) -> bool:
    """Return whether a name in a statement means an existing table, and not a new one or a view."""
    if isinstance(statement, s.Drop):
        return not statement.view
    return part == "like" or not isinstance(statement, s.CreateTable | s.CreateView)
