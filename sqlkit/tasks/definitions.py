"""What a task's HiveQL means, told from the workspace's files alone."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.hiveql.offline import OfflineCatalog
from sqlkit.sql.hiveql.scope import TranslatedQuery
from sqlkit.sql.parsing.user_sql import is_native, parse_user_query
from sqlkit.sql.tables import FILE_COLUMN, Column, Table, full_name

EXAMPLE_DAY = date(2021, 3, 1)


class UnknownTypesError(Exception):
    """Only the warehouse knows the columns of some table that a query reads."""


class Definitions:
    """The tables that a workspace's files define, views among them."""

    def __init__(
        self, project: Project, read_task_outputs: Callable[[], Mapping[str, Table | SqlFile]]
    ) -> None:
        self._project = project
        self._task_outputs = cache(read_task_outputs)
        """The tables that tasks write, and the SELECT of each view that a task makes."""
        self._more: Mapping[str, Table] = {}
        self._views: dict[str, Table | None] = {}

    def with_tables(self, tables: Mapping[str, Table]) -> "Definitions":
        """These, and a run's own tables such as new_rows."""
        seen = copy(self)
        seen._more = {full_name(name): table for name, table in tables.items()}
        return seen

    def rows(self, query: exp.Query, origin: str, timezone: str = "UTC") -> TranslatedQuery:
        """Translate `query`, whose nodes get their types."""
        if any(map(is_native, query.find_all(exp.Select))):
            raise UnknownTypesError
        return OfflineCatalog(self.table, timezone).translate(query, origin)

    def table(self, name: str) -> Table:
        table = self._more.get(name) or self._project.tables.get(name) or self._task_outputs().get(name)
        if isinstance(table, Table):
            files = [] if table.find(FILE_COLUMN) else [Column(FILE_COLUMN, pa.string())]
            return replace(table, columns=(*table.columns, *files))
        if name not in self._views:
            # Noted first, since views may read one another in a circle.
            self._views[name] = None
            self._views[name] = self._view(name, table)
        if not (view := self._views[name]):
            raise UnknownTypesError
        return view

    def depends_on_timezone(self, queries: Iterable[exp.Query], timezone: str) -> bool:
        """Return whether a query means something else in `timezone` than in UTC. True if that is unknown."""
        try:
            return any(self.rows(q.copy(), "").sql != self.rows(q, "", timezone).sql for q in queries)
        except (InputError, UnknownTypesError):
            return True

    def _view(self, name: str, select: SqlFile | None) -> Table | None:
        made = self._project.views.get(name)
        try:
            query = select.bind({}) if select else made and parse_user_query(made.sql, name)
            return table_of(name, self.rows(query, name)) if query else None
        except InputError:
            return None


def table_of(name: str, rows: TranslatedQuery) -> Table:
    return Table(name, tuple(Column(each.name, each.value.type) for each in rows.outputs))
