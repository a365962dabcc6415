"""Look up databases, tables, views and partitions, on any engine."""

from dataclasses import dataclass, replace

from sqlkit.engines import Engine, MissingError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table, full_name, parse_columns, short_name


@dataclass(frozen=True)
class TableOrView:
    table: Table
    view: str | None = None
    """The definition of a view, or None for a table."""
    external: bool = False
    """EXTERNAL in Hive's sense. On the embedded engine, `table.external` also needs a folder of files."""


def require_table(project: Project, engine: Engine, name: str) -> TableOrView:
    """Return the table or view with this stored name, or raise an error that suggests a similar name."""
    if entry := find_table(project, engine, name):
        return entry
    raise missing_table_error(engine, full_name(name))


def find_table(project: Project, engine: Engine, name: str) -> TableOrView | None:
    name = full_name(name)
    if name in project.temporary:
        return TableOrView(project.temporary[name])
    if not engine.capabilities.own_metastore and (entry := _find_in_project(project.as_stored(), name)):
        return entry
    try:
        table, view = engine.describe_with_view(name)
    except MissingError:
        return None
    return TableOrView(table, view, table.external)


def list_partitions(project: Project, engine: Engine, table: Table) -> list[Partition]:
    if not table.partition_by:
        return []
    if engine.capabilities.landing_folders and table.external:
        return sorted(project.partition_folders(table))
    try:
        return engine.partitions(table)
    except MissingError:
        # Without a metastore, a table of tables/ is created only when it is first used.
        if not engine.capabilities.own_metastore:
            return []
        raise


def require_database(engine: Engine, database: str) -> None:
    if database not in (known := engine.databases()):
        raise MissingError(str(unknown_name("database", database, known)))


def missing_table_error(engine: Engine, name: str) -> MissingError:
    require_database(engine, database := name.split(".")[0])
    return MissingError(
        str(unknown_name("table", short_name(name), map(short_name, engine.tables_in(database))))
    )


def _find_in_project(project: Project, name: str) -> TableOrView | None:
    if table := project.tables.get(name):
        return TableOrView(table, external=table.external or project.keeps_rows_on_drop(name))
    if view := project.views.get(name):
        columns = parse_columns(tuple((column, kind) for column, kind, _ in view.columns))
        commented = (
            replace(column, comment=comment)
            for column, (*_, comment) in zip(columns, view.columns, strict=True)
        )
        return TableOrView(Table(name, tuple(commented), comment=view.comment), view.sql)
    return None
