"""What a task's HiveQL means, told from the workspace's files alone."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.hiveql.offline import OfflineCatalog
from sqlkit.sql.hiveql.scope import TranslatedQuery
from sqlkit.sql.parsing.user_sql import as_user_sql, is_native, parse_user_query
from sqlkit.sql.tables import FILE_COLUMN, Column, Table, full_name
from sqlkit.tasks import ExtractTask, RollupTask, Task, ViewTask, read_tasks
from sqlkit.tasks.select_task import SelectTask

EXAMPLE_DAY = date(2021, 3, 1)


class UnknownTypesError(Exception):
    """Only the warehouse knows the columns of some table that a query reads."""


class Definitions:
    """The tables that a workspace's files define, views among them."""

    def __init__(self, project: Project) -> None:
        self._project = project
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
        if table := self._more.get(name) or self._project.tables.get(name) or self._kept.get(name):
            files = [] if table.find(FILE_COLUMN) else [Column(FILE_COLUMN, pa.string())]
            return replace(table, columns=(*table.columns, *files))
        if name not in self._views:
            # Noted first, since views may read one another in a circle.
            self._views[name] = None
            self._views[name] = self._view(name)
        if not (view := self._views[name]):
            raise UnknownTypesError
        return view

    @cached_property
    def _tasks(self) -> list[Task]:
        return [task for task in read_tasks(self._project).values() if isinstance(task, Task)]

    @cached_property
    def _kept(self) -> dict[str, Table]:
        return {table.name: table for task in self._tasks for table in task.written_tables}

    def _view(self, name: str) -> Table | None:
        tasks = [task for task in self._tasks if isinstance(task, ViewTask) and task.target.name == name]
        made = self._project.views.get(name)
        try:
            query = tasks[0].select.bind({}) if tasks else made and parse_user_query(made.sql, name)
            return table_of(name, self.rows(query, name)) if query else None
        except InputError:
            return None


def table_of(name: str, rows: TranslatedQuery) -> Table:
    return Table(name, tuple(Column(each.name, each.value.type) for each in rows.outputs))


def any_partitions(task: Task) -> list[str]:
    return [task.period.format(EXAMPLE_DAY) if task.period else ""]


def row_queries(task: Task) -> Iterator[exp.Query]:
    """All that its author wrote to make its rows, as queries for one partition."""
    partitions = any_partitions(task)
    if isinstance(task, RollupTask):
        yield task.with_terms(task.lines(partitions))
    elif isinstance(task, SelectTask) and task.select.text:
        yield task.select_for(partitions)[0]
    elif isinstance(task, ViewTask):
        yield task.select.bind({})
    mapping = task.project.mapping(task.target)
    derived = task.derived if isinstance(task, ExtractTask) else {}
    for formulas, origin in ((derived, task.file.origin), (mapping.fills, mapping.origin)):
        if outputs := [build.named(value, name) for name, value in formulas.items()]:
            yield as_user_sql(build.select(outputs, task.target.name), origin)


def follows_timezone(task: Task, timezone: str) -> bool:
    definitions = Definitions(task.project)
    try:
        return any(
            definitions.rows(query.copy(), "").sql != definitions.rows(query, "", timezone).sql
            for query in row_queries(task)
        )
    except (InputError, UnknownTypesError):
        return True
