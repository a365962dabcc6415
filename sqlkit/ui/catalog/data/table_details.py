"""The Catalog's queries about one table: its details, DDL, row counts and lineage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlkit.engines import Engine
from sqlkit.errors import InputError
from sqlkit.interpreter import catalog
from sqlkit.masking.columns import sensitive_in
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.ddl import create_text
from sqlkit.sql.parsing.parse import parse_query
from sqlkit.sql.periods import Period
from sqlkit.sql.rewriting.render import indent_sql
from sqlkit.sql.slices import Partition, PeriodColumns
from sqlkit.sql.tables import Table, short_name
from sqlkit.sql.types import Fetch
from sqlkit.table_range import stored_table_range
from sqlkit.tasks import Task
from sqlkit.ui.queries import column_text, valid_tasks


@dataclass(frozen=True)
class TableDetails:
    table: Table
    """The table as it is stored, but with the names that tables/ gives it."""
    kind: str
    """One of Managed, External and View, or "Not created" for a table that only tables/ has."""
    stored_name: str
    partitions: list[Partition]
    period: Period | None
    key: list[str]
    sensitive: list[str]
    differences: list[str]
    """How the stored table differs from its definition in tables/."""

    @property
    def exists(self) -> bool:
        return self.kind != "Not created"

    @property
    def partition_values(self) -> list[str]:
        """The values of the first partition column, in order. It is empty if that column is sensitive."""
        if set(self.table.partition_by[:1]) & set(self.sensitive):
            return []
        return list(dict.fromkeys(first for first, *_ in self.partitions))

    @property
    def labels(self) -> list[str]:
        """Like `partition_values`, but with the hour if that is a column of its own."""
        columns = PeriodColumns.of(self.table)
        hidden = set(columns.names) & set(self.sensitive)
        return [] if hidden else list(dict.fromkeys(map(columns.label_of, self.partitions)))


@dataclass(frozen=True)
class TableReader:
    """Something that reads a table."""

    kind: str
    """One of Task, Check, View and "Saved query"."""
    name: str
    table: str | None = None
    """The table that it builds or checks."""


def table_details(project: Project, engine: Engine, name: str) -> TableDetails:
    table_range = stored_table_range(project, engine, name)
    table, stored_name = table_range.table, project.stored_name(table_range.table.name)
    stored = catalog.find_table(project, engine, stored_name)
    kind, partitions, differences = "Not created", [], []
    if stored:
        kind = "View" if stored.view else "External" if stored.external else "Managed"
        partitions = [] if stored.view else catalog.list_partitions(project.as_stored(), engine, stored.table)
    if stored and table.name in project.tables and engine.capabilities.own_metastore:
        differences = engine.differences(project.stored(table), written=False)
        table = _merge_definition(project, table, stored.table)
    return TableDetails(
        table,
        kind,
        stored_name,
        sorted(partitions, key=_natural_order),
        table_range.period,
        [name for name in table_range.key if table.find(name)],
        sensitive_in(project, table, engine=engine),
        differences,
    )


def table_ddl(project: Project, engine: Engine, details: TableDetails) -> str:
    """Return the DDL as the cluster shows it, or else as HiveQL that sqlkit generates."""
    name = details.table.name
    if engine.capabilities.own_metastore and details.exists:
        lines = engine.show("view" if details.kind == "View" else "definition", details.stored_name)[0]
        return "\n".join(filter(None, lines.to_pylist()))
    if details.kind != "View":
        return create_text(replace(details.table, external=details.kind == "External"))
    if view := project.views.get(name):
        return f"CREATE VIEW {build.table(name).sql('hive')} AS\n{indent_sql(view.sql, 'hive')}"
    return indent_sql(engine.view_text(name) or "", engine.dialect)


def row_counts(fetch: Fetch, details: TableDetails, partitions: Sequence[Partition]) -> dict[Partition, int]:
    """Count each partition's rows in one scan. Rows with NULL in a partition column count under ()."""
    table = details.table
    keys = [column_text(table, name) for name in table.partition_by]
    where = None
    if len(partitions) < len(details.partitions):
        where = build.is_in(keys[0], dict.fromkeys(first for first, *_ in partitions))
    outputs = [build.named(value, f"c{number}") for number, value in enumerate([*keys, build.count()])]
    counts = dict.fromkeys(partitions, 0)
    for row in fetch(build.select(outputs, table.name, where, keys)).to_pylist():
        *values, count = row.values()
        partition = () if None in values else tuple(values)
        if partition in counts or not where:
            counts[partition] = counts.get(partition, 0) + count
    return counts


def writers_of(project: Project, name: str) -> list[Task]:
    stored = project.stored_name(name)
    return [
        task
        for task in valid_tasks(project)
        if name == task.target.name or stored in (*task.copies, *(t.name for t in task.written_tables))
    ]


def sources_of(project: Project, name: str) -> list[str]:
    """Return the tables that a table or a view is built from."""
    sources = {source for task in writers_of(project, name) for source in task.source_names}
    if view := project.views.get(name):
        sources |= table_names(parse_query(view.sql, short_name(name)))
    return sorted(sources - {name})


def readers_of(project: Project, name: str) -> Iterator[TableReader]:
    for task in (task for task in valid_tasks(project) if all(table.name != name for table in task.targets)):
        if name in task.source_names:
            yield TableReader("Task", task.name, task.target.name)
        else:
            checks = (check for check in task.checks if name in check.file.tables)
            yield from (
                TableReader("Check", f"{check.name}, of {task.name}", task.target.name) for check in checks
            )
    for view_name, view in project.views.items():
        if name in table_names(parse_query(view.sql, short_name(view_name))):
            yield TableReader("View", short_name(view_name), view_name)
    for saved in project.query_paths():
        # `sqlkit validate` reports a file that cannot be read.
        with suppress(InputError):
            if name in project.query(saved).tables:
                yield TableReader("Saved query", saved)


def _merge_definition(project: Project, defined: Table, stored: Table) -> Table:
    """Return the stored table, with the names, comments and properties of its definition in tables/."""
    properties = {**stored.properties, **defined.properties}
    table = replace(
        stored, name=defined.name, comment=stored.comment or defined.comment, properties=properties
    )
    if project.mapping(defined).reshapes:
        return replace(table, columns=defined.columns, partition_by=defined.partition_by)
    # A metastore keeps names in lower case, and often no comments.
    columns = tuple(
        replace(column, name=definition.name, comment=column.comment or definition.comment)
        if definition
        else column
        for column in stored.columns
        for definition in [defined.find(column.name)]
    )
    table = replace(table, columns=columns)
    return replace(table, partition_by=tuple(table.column(name).name for name in stored.partition_by))


def _natural_order(partition: Partition) -> list[tuple[int, str]]:
    """Return a sort key by which hour 9 comes before hour 10."""
    return [(len(value) if value.isdecimal() else 0, value) for value in partition]
