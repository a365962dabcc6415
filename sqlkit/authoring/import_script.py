"""Make a task of kind `partition` from an INSERT OVERWRITE script."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from sqlkit.authoring.column_positions import drop_file_layout, identifier, rename_by_position, wrap_in_select
from sqlkit.authoring.insert_script import PARTITION_VARIABLE, InsertScript, guess_period, read_insert_script
from sqlkit.authoring.name_resolution import ColumnNames, NameResolver, line_of, lower_names
from sqlkit.authoring.scaffold import NewTask, require_free_name, write_task
from sqlkit.engines import MissingError, connect
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import read_text
from sqlkit.sql import build
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.ddl import hive_create
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS
from sqlkit.sql.parsing.user_sql import parse_user_query
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Table, full_name, short_name
from sqlkit.tasks import Task, read_tasks

_PARTITION_TEXT = f"${{{PARTITION_VARIABLE}}}"
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_FORMAT_PROPERTY = "sqlkit.partition.format"


def import_script(
    project: Project,
    name: str,
    path: Path,
    variables: Mapping[str, str] | None = None,
    partition_format: str | None = None,
) -> NewTask:
    """Write the files of the task `name`. `variables` gives fixed values to the script's variables."""
    name = require_free_name(project, name)
    settings = project.connection(project.connection_name).engine_settings
    # A character takes at most four bytes, so a larger file need not be read.
    if path.is_file() and path.stat().st_size > 4 * MAX_SQL_CHARACTERS:
        raise InputError(f"the SQL is longer than {MAX_SQL_CHARACTERS:,} characters.", file=str(path))
    text = read_text(path, str(path))
    script = read_insert_script(text, str(path), variables or {}, settings)
    try:
        return _Importer(project, script, text).write(
            name, Period(partition_format) if partition_format else None
        )
    except RecursionError as error:
        raise script.error(script.line, "the SQL is nested too deeply.") from error


class _Importer:
    """Checks one script against the workspace and the connection, and writes the files of its task."""

    def __init__(self, project: Project, script: InsertScript, text: str) -> None:
        self._project, self._script, self._text = project, script, text
        self._engine = connect(project, project.connection_name)
        self._tasks = [task for task in read_tasks(project).values() if isinstance(task, Task)]
        self._query: exp.Query = script.insert.expression
        self._new_tables: dict[str, Table] = {}
        """The tables that the script uses and tables/ does not define yet."""

    def write(self, name: str, requested: Period | None) -> NewTask:
        script = self._script
        drop_file_layout(self._query)
        for line, message in find_nondeterminism(self._query, self._text):
            raise script.error(line or script.line, message)
        for parameter in script.insert.find_all(exp.Parameter):
            if isinstance(parameter.parent, exp.Table | exp.TableAlias):
                raise script.error(parameter, "the partition is a value; it cannot name a table.")
        with self._engine.session():
            target = self._find_table(script.insert.this)
            sources = {full_name(table): self._find_table(table) for table in table_references(self._query)}
            static = self._is_static(target)
            period = self._choose_period(target, sources.values(), requested) if target.partition_by else None
        if period:
            self._cast_bare_parameters(period)
        select = self._select_sql(target, sources, static)
        settings = {"kind": "partition", "description": script.description, "target": target.short_name}
        if period and target.name in self._new_tables:
            self._new_tables[target.name] = replace(
                self._new_tables[target.name],
                properties={**self._new_tables[target.name].properties, _FORMAT_PROPERTY: period.pattern},
            )
        elif period and not self._project.tables[target.name].period:
            settings["format"] = period.pattern
        files = {"task.toml": _task_toml(settings), "select.sql": select}
        tables = "\n".join(
            f"{hive_create(table).sql('hive', pretty=True, identify=True)};\n"
            for table in self._new_tables.values()
        )
        script.notes += [
            f"The task {task.name} writes {target.short_name} too."
            for task in self._tasks
            if task.target.name == target.name
        ]
        return NewTask(name, write_task(self._project, name, files, tables), script.notes)

    def _find_table(self, reference: exp.Table) -> Table:
        """Return a table with its columns in the order that the script relies on: the stored order."""
        script, project, name = self._script, self._project, full_name(reference)
        if name in project.mapped or name in map(project.stored_name, project.mapped):
            raise script.error(
                reference,
                f"{short_name(name)} has a mapping on this connection, so a task knows it by other names "
                "than a script does. Write this task by hand.",
            )
        task_tables = {table.name: table for task in self._tasks for table in task.written_tables}
        defined = project.tables.get(name) or task_tables.get(name)
        created, line = script.created_tables.get(name, (None, 0))
        has_metastore = project.capabilities.own_metastore
        stored = None if defined and not has_metastore else self._describe(name)
        if not (table := stored or defined or created):
            raise script.error(
                reference,
                f"{short_name(name)} is not in tables/, nor on the connection {project.connection_name}, and "
                "the script does not create it. Add its CREATE TABLE, or choose a connection with -c.",
            )
        if created and lower_names(created) != lower_names(table):
            raise script.error(line, f"{short_name(name)} has other columns: {', '.join(table.names)}.")
        if (
            defined
            and reference is script.insert.this
            and set(lower_names(defined)) != set(lower_names(table))
        ):
            raise script.error(reference, f"{short_name(name)} differs from tables/; see `sqlkit doctor`.")
        # An engine without a metastore does not know the partition columns.
        table = created if created and not has_metastore and not defined else table
        is_view = any(task.is_view and task.target.name == name for task in self._tasks)
        if not defined and not is_view and name not in self._new_tables:
            self._new_tables[name] = _portable_definition(
                created or table, keeps_properties=created is not None
            )
            if table.external:
                script.notes.append(f"{short_name(name)} is defined without EXTERNAL and its LOCATION.")
        return replace(table, properties=(defined or created or table).properties)

    def _describe(self, name: str) -> Table | None:
        try:
            return self._engine.describe(name)
        except MissingError:
            return None

    def _is_static(self, target: Table) -> bool:
        """Check the PARTITION clause, and return whether it gives the partition a value."""
        script = self._script
        clause = script.insert.this.args.get("partition")
        parts = clause.expressions if clause else []
        names = [(part.this if isinstance(part, exp.EQ) else part).name.lower() for part in parts]
        if len(target.partition_by) > 1:
            raise script.error(
                script.line,
                f"{target.short_name} is partitioned by {' and '.join(target.partition_by)}. "
                "A task's target has one partition column, of days, months or years.",
            )
        if names != [name.lower() for name in target.partition_by]:
            by = "".join(target.partition_by) or "nothing"
            raise script.error(
                script.line, f"the PARTITION clause must fit {target.short_name}, partitioned by {by}."
            )
        if not parts or not isinstance(parts[0], exp.EQ):
            return False
        if not _is_partition(parts[0].expression):
            raise script.error(
                parts[0], f"the partition must be one variable, as in: {names[0]} = '${{{names[0]}}}'."
            )
        return True

    def _choose_period(self, target: Table, sources: Iterable[Table], requested: Period | None) -> Period:
        """Return the format of the target's partitions. Everything that implies a format must agree."""
        script = self._script
        compared = list(self._compared_periods(sources))
        writers = (task.period for task in self._tasks if task.target.name == target.name)
        known = target.period or next(writers, None) or self._stored_period(target)
        example = guess_period(script.partition_example) if script.partition_example else None
        period = known or requested or example or next((period for _, period in compared), None)
        if not period:
            raise script.error(
                script.line,
                f"the format of {target.partition_by[0]} is unknown. Give it, as in: "
                "--partition-format yyyy-MM-dd.",
            )
        for line, other in [(script.line, requested), (script.line, example), *compared]:
            if other and other != period:
                raise script.error(
                    line,
                    f"here the partition is formatted as {other.pattern}, but a run gives it as "
                    f"{target.short_name} does, {period.pattern}. Convert it in the SQL.",
                )
        return period

    def _stored_period(self, target: Table) -> Period | None:
        if not self._describe(target.name):
            return None
        periods = {guess_period(value) for value, *_ in self._engine.partitions(target)[-10:]} - {None}
        return periods.pop() if len(periods) == 1 else None

    def _compared_periods(self, sources: Iterable[Table]) -> Iterator[tuple[int, Period]]:
        """Yield the line and the format of each source partition that the variable is compared with."""
        for node in filter(_is_partition, self._query.walk()):
            if (column := _compared_column(node)) and (select := column.parent_select):
                tables_in_scope = {
                    full_name(table)
                    for table in table_references(select)
                    if table.parent_select is select
                    and column.table.lower() in ("", table.alias_or_name.lower())
                }
                for table in sources:
                    if (
                        table.name in tables_in_scope
                        and table.period
                        and table.partition_by[0].lower() == column.name.lower()
                    ):
                        yield line_of(column), table.period

    def _cast_bare_parameters(self, period: Period) -> None:
        """Cast the variable outside quotes: Hive reads 20190725 as a number, but a run binds it as text."""
        for parameter in list(self._query.find_all(exp.Parameter)):
            if not period.pattern.isalpha() and self._script.partition_in_quotes:
                raise self._script.error(
                    parameter,
                    f"outside quotes, Hive reads a date formatted as {period.pattern} as arithmetic.",
                )
            if period.pattern.isalpha() and not _compared_column(parameter):
                parameter.replace(exp.cast(parameter.copy(), exp.DType.INT))

    def _select_sql(self, target: Table, sources: Mapping[str, Table], static: bool) -> str:
        """Return the text of select.sql."""
        script, query = self._script, self._query
        columns: dict[str, ColumnNames] = {name: lower_names(table) for name, table in sources.items()}
        resolver = NameResolver(columns)
        resolver.resolve(query, {})
        for line, message in resolver.problems:
            raise script.error(line, message)
        column = "".join(target.partition_by)
        names = [name for name in target.names if not static or name != column]
        uses_variable = PARTITION_VARIABLE in query.sql("hive", comments=False)
        query = rename_by_position(script, query, resolver, names)
        outputs = [exp.Column(this=identifier(name)) for name in names]
        if static and not uses_variable:
            script.notes.append(
                "The SELECT does not use the partition, so a backfill gives each the same rows."
            )
            query = wrap_in_select(
                query, [*outputs, exp.Alias(this=build.literal(_PARTITION_TEXT), alias=identifier(column))]
            )
        elif column and not uses_variable:
            label = exp.cast(exp.Column(this=identifier(column)), exp.DType.TEXT)
            is_requested = exp.In(this=label, expressions=[exp.Parameter(this=exp.var("partitions"))])
            query = wrap_in_select(query, outputs).where(is_requested, copy=False)
            script.notes.append("The script writes every partition; a run writes those that it is asked for.")
        elif column and not static:
            script.notes.append(f"A run is blocked if the SELECT gives a {column} other than its own.")
        try:
            text = query.sql("hive", pretty=True, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            raise script.error(script.line, f"this SQL cannot be written back as it is: {error}") from error
        if parse_user_query(text, script.file).sql("hive") != query.sql("hive", comments=False):
            raise script.error(
                script.line, "this SQL cannot be written back as it is. Write the task by hand."
            )
        return text.replace(_PARTITION_TEXT, f"${{{column.lower()}}}") + "\n"


def _is_partition(node: exp.Expr) -> bool:
    return isinstance(node, exp.Parameter) or (node.is_string and node.name == _PARTITION_TEXT)


def _compared_column(value: exp.Expr) -> exp.Column | None:
    sides = value.parent.iter_expressions() if isinstance(value.parent, _COMPARISONS) else ()
    return next((side for side in sides if isinstance(side, exp.Column)), None)


def _portable_definition(table: Table, keeps_properties: bool) -> Table:
    """Return the table's definition for tables/.

    EXTERNAL is left out, since there it means a landing folder. A stored table's properties are statistics.
    """
    properties = table.properties if keeps_properties else {}
    return Table(
        table.name,
        table.columns,
        table.partition_by,
        table.comment,
        table.stored_as or "orc",
        table.text_format,
        properties=properties,
    )


def _task_toml(settings: Mapping[str, str]) -> str:
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items() if value
    ]
    return (
        "".join(lines)
        + "\n# With a key, a diff pairs old and new rows, and a repeated key blocks.\n# key = []\n"
    )
