"""Find the column types of HiveQL from the workspace's files alone, with no engine."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.parsing.user_sql import is_native, parse_user_query
from sqlkit.sql.tables import FILE_COLUMN, Column, Table, full_name

if TYPE_CHECKING:
    from sqlkit.sql.hiveql.scope import TranslatedQuery

EXAMPLE_DAY = date(2021, 3, 1)


class UnknownTypesError(Exception):
    """Only the warehouse knows the columns of some table that a query reads."""


class Definitions:
    """The tables and views that a workspace's files define. `read_definitions` makes it.

    `sqlkit validate`, `Task.timezone` and upgrade.py translate queries with it.
    """

    def __init__(
        self, project: Project, read_task_outputs: Callable[[], Mapping[str, Table | SqlFile]]
    ) -> None:
        self._project = project
        self._task_outputs = cache(read_task_outputs)
        """The tables that tasks write, and the SELECT of each view that a task makes."""
        self._run_tables: Mapping[str, Table] = {}
        self._views: dict[str, Table | None] = {}

    def with_tables(self, tables: Mapping[str, Table]) -> "Definitions":
        """Return a copy that also knows a run's own tables, such as new_rows."""
        extended = copy(self)
        extended._run_tables = {full_name(name): table for name, table in tables.items()}
        return extended

    def translate(self, query: exp.Query, origin: str, timezone: str = "UTC") -> "TranslatedQuery":
        """Translate `query` for DuckDB. This also sets the types on its nodes."""
        # Imported late: every task has a `Definitions`, but few commands translate with it.
        from sqlkit.sql.hiveql.offline import OfflineCatalog

        if any(map(is_native, query.find_all(exp.Select))):
            raise UnknownTypesError
        return OfflineCatalog(self.table, timezone).translate(query, origin)

    def table(self, name: str) -> Table:
        table = self._run_tables.get(name) or self._project.tables.get(name) or self._task_outputs().get(name)
        if isinstance(table, Table):
            files = [] if table.find(FILE_COLUMN) else [Column(FILE_COLUMN, pa.string())]
            return replace(table, columns=(*table.columns, *files))
        if name not in self._views:
            # Set first, since views may read each other in a cycle.
            self._views[name] = None
            self._views[name] = self._view(name, table)
        if not (view := self._views[name]):
            raise UnknownTypesError
        return view

    def depends_on_timezone(self, queries: Iterable[exp.Query], timezone: str) -> bool:
        """Return whether a query means something else in `timezone` than in UTC. True if that is unknown."""
        try:
            return any(
                self.translate(q.copy(), "").sql != self.translate(q, "", timezone).sql for q in queries
            )
        except (InputError, UnknownTypesError):
            return True

    def _view(self, name: str, select: SqlFile | None) -> Table | None:
        script_view = self._project.views.get(name)
        try:
            query = select.bind({}) if select else script_view and parse_user_query(script_view.sql, name)
            return table_of(name, self.translate(query, name)) if query else None
        except InputError:
            return None


def table_of(name: str, rows: "TranslatedQuery") -> Table:
    return Table(name, tuple(Column(output.name, output.value.type) for output in rows.outputs))
