"""What a warehouse has, on any engine."""

from dataclasses import dataclass, replace

from sqlkit.engines import Engine, MissingError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table, full_name, parse_columns, short_name


@dataclass(frozen=True)
class Entry:
    table: Table
    view: str | None = None
    """A view's definition."""
    external: bool = False
    """As Hive means it. On the embedded engine `table.external` says more: that its rows are in a folder."""


def require_table(project: Project, engine: Engine, name: str) -> Entry:
    """A table or a view, by its stored name."""
    if entry := find_table(project, engine, name):
        return entry
    raise missing(engine, full_name(name))


def find_table(project: Project, engine: Engine, name: str) -> Entry | None:
    name = full_name(name)
    if engine.embedded and (entry := _defined(project.as_stored(), name)):
        return entry
    try:
        table, view = engine.describe_with_view(name)
    except MissingError:
        return None
    return Entry(table, view, table.external)


def list_partitions(project: Project, engine: Engine, table: Table) -> list[Partition]:
    if not table.partition_by:
        return []
    if engine.embedded and table.external:
        return sorted(project.partition_folders(table))
    try:
        return engine.partitions(table)
    except MissingError:
        # A table of tables/ is stored when it is first used.
        if engine.embedded:
            return []
        raise


def require_database(engine: Engine, database: str) -> None:
    if database not in (known := engine.databases()):
        raise MissingError(str(unknown_name("database", database, known)))


def missing(engine: Engine, name: str) -> MissingError:
    require_database(engine, database := name.split(".")[0])
    return MissingError(
        str(unknown_name("table", short_name(name), map(short_name, engine.tables_in(database))))
    )


def _defined(project: Project, name: str) -> Entry | None:
    if table := project.tables.get(name):
        return Entry(table, external=table.external or project.keeps_rows_on_drop(name))
    if view := project.views.get(name):
        columns = parse_columns(tuple((column, kind) for column, kind, _ in view.columns))
        noted = (
            replace(column, comment=note) for column, (*_, note) in zip(columns, view.columns, strict=True)
        )
        return Entry(Table(name, tuple(noted), comment=view.comment), view.sql)
    return None
