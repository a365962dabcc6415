"""The SQL that a connection's engine would refuse, found without asking it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql.files.dialects import HIVE
from sqlkit.sql.files.parameters import ANY, Parameter
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.hiveql import clusters
from sqlkit.sql.parsing.user_sql import TranslationError, is_native
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task, ViewTask
from sqlkit.tasks.definitions import (
    EXAMPLE_DAY,
    Definitions,
    UnknownTypesError,
    any_partitions,
    row_queries,
    table_of,
)
from sqlkit.tasks.select_task import SelectTask

_MOST_UNTYPED = 4


class Refusals:
    def __init__(self, project: Project) -> None:
        self._project, self._definitions = project, Definitions(project)
        self._engine = project.connection(project.connection_name).engine

    def of_task(self, task: Task) -> Iterator[InputError]:
        for query in row_queries(task):
            yield from self._of_query(query, {})
        run_tables: dict[str, Table] = {}
        with suppress(InputError, UnknownTypesError):
            rows = self._definitions.table(task.target.name)
            run_tables = dict.fromkeys(("new_rows", "old_rows"), rows)
            run_tables["input_rows"] = rows if isinstance(task, ViewTask) else self._input_rows(task)
        for check in task.checks:
            yield from self.of_check(check.file, run_tables, any_partitions(task))
        for file in task.sql_files:
            yield from self._of_dialect(file)

    def of_check(
        self, file: SqlFile, run_tables: Mapping[str, Table], partitions: list[str]
    ) -> Iterator[InputError]:
        yield from self._of_query(file.bind({"partitions": partitions}), run_tables)

    def of_saved_query(self, file: SqlFile) -> Iterator[InputError]:
        """A parameter with no type may be a number or a text, so only what fails with both is refused."""
        yield from self._of_dialect(file)
        examples = [_examples(file.parameters.get(name)) for name in file.uses]
        if sum(len(each) > 1 for each in examples) > _MOST_UNTYPED:
            return
        first = None
        for values in product(*examples):
            query = file.bind(dict(zip(file.uses, values, strict=True)))
            if not (refusal := next(self._of_query(query, {}), None)):
                return
            first = first or refusal
        yield from filter(None, [first])

    def _of_query(self, query: exp.Query, run_tables: Mapping[str, Table]) -> Iterator[InputError]:
        if self._engine == HIVE:
            return
        definitions = self._definitions.with_tables(run_tables)
        try:
            if self._engine == "duckdb":
                definitions.rows(query, "")
            elif not any(map(is_native, query.find_all(exp.Select))):
                clusters.check(query, definitions.table, self._engine)
        except TranslationError as refusal:
            yield refusal
        except UnknownTypesError:
            return

    def _of_dialect(self, file: SqlFile) -> Iterator[InputError]:
        if file.dialect not in (HIVE, *(each.engine for each in self._project.connections.values())):
            yield InputError(
                f"{file.origin}: its dialect is {file.dialect}, and no connection has that engine."
            )

    def _input_rows(self, task: Task) -> Table:
        if not isinstance(task, SelectTask):
            raise UnknownTypesError
        rows = table_of("input_rows", self._definitions.rows(task.select_for(any_partitions(task))[0], ""))
        added = (task.target.column(name) for name in task.target.partition_by if not rows.find(name))
        return Table(rows.name, (*rows.columns, *added))


def _examples(parameter: Parameter | None) -> list[object]:
    if parameter is None or parameter.type == ANY:
        return [1, EXAMPLE_DAY.isoformat()]
    text = parameter.period.format(EXAMPLE_DAY) if parameter.period else next(iter(parameter.choices), "1")
    return [parameter.read(text if parameter.default is None else parameter.default)]
