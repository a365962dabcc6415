"""Find the SQL that cannot be translated for a connection's engine, without connecting to it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product

from sqlglot import exp

from sqlkit.authoring.name_resolution import ColumnNames
from sqlkit.authoring.script_checks import check_scripts
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql.files.dialects import HIVE
from sqlkit.sql.files.parameters import ANY, Parameter
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.hiveql import clusters
from sqlkit.sql.parsing.user_sql import TranslationError, is_native
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task, read_definitions
from sqlkit.tasks.definitions import EXAMPLE_DAY, UnknownTypesError, table_of

_MAX_UNTYPED_PARAMETERS = 4


class TranslationChecker:
    """Translates queries as a run would, and yields the errors. `validate` calls it."""

    def __init__(self, project: Project) -> None:
        self._project, self._definitions = project, read_definitions(project)
        self._connection = project.connection(project.connection_name)

    def check_task(self, task: Task, columns: Mapping[str, ColumnNames]) -> Iterator[InputError]:
        if scripts := list(task.example_scripts()):
            yield from check_scripts(scripts, self._project, self._definitions, columns)
        else:
            for query in task.row_queries():
                yield from self._check_query(query, {})
        run_tables: dict[str, Table] = {}
        with suppress(InputError, UnknownTypesError):
            rows = self._definitions.table(task.target.name)
            run_tables = dict.fromkeys(("new_rows", "old_rows"), rows)
            run_tables["input_rows"] = rows if task.is_view else self._input_rows(task)
        for check in task.checks:
            yield from self.check_sql_check(check.file, run_tables, task.example_partitions)
        for file in task.sql_files:
            yield from self._check_dialect(file)

    def check_sql_check(
        self, file: SqlFile, run_tables: Mapping[str, Table], partitions: list[str]
    ) -> Iterator[InputError]:
        yield from self._check_query(file.bind({"partitions": partitions}), run_tables)

    def check_saved_query(self, file: SqlFile) -> Iterator[InputError]:
        """Yield an error only if no example values work: an untyped parameter may be a number or a text."""
        yield from self._check_dialect(file)
        examples = [_example_values(file.parameters.get(name)) for name in file.uses]
        if sum(len(values) > 1 for values in examples) > _MAX_UNTYPED_PARAMETERS:
            return
        first_error = None
        for values in product(*examples):
            query = file.bind(dict(zip(file.uses, values, strict=True)))
            if not (error := next(self._check_query(query, {}), None)):
                return
            first_error = first_error or error
        yield from filter(None, [first_error])

    def _check_query(self, query: exp.Query, run_tables: Mapping[str, Table]) -> Iterator[InputError]:
        if self._project.capabilities.native_hiveql:
            return
        definitions = self._definitions.with_tables(run_tables)
        try:
            if not self._project.capabilities.remote:
                definitions.translate(query, "")
            elif not any(map(is_native, query.find_all(exp.Select))):
                clusters.check(query, definitions.table, self._connection.engine)
        except TranslationError as error:
            yield error
        except UnknownTypesError:
            return

    def _check_dialect(self, file: SqlFile) -> Iterator[InputError]:
        if file.dialect not in (HIVE, *(other.engine for other in self._project.connections.values())):
            yield InputError(
                f"its dialect is {file.dialect}, and no connection has that engine.", file=file.origin
            )

    def _input_rows(self, task: Task) -> Table:
        if not task.select:
            raise UnknownTypesError
        rows = table_of(
            "input_rows", self._definitions.translate(task.select_for(task.example_partitions)[0], "")
        )
        added = (task.target.column(name) for name in task.target.partition_by if not rows.find(name))
        return Table(rows.name, (*rows.columns, *added))


def _example_values(parameter: Parameter | None) -> list[object]:
    if parameter is None or parameter.type == ANY:
        return [1, EXAMPLE_DAY.isoformat()]
    text = parameter.period.format(EXAMPLE_DAY) if parameter.period else next(iter(parameter.choices), "1")
    return [parameter.read(text if parameter.default is None else parameter.default)]
