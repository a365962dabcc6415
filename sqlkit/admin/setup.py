"""`sqlkit setup`: create the workspace's missing tables. An existing table is never altered or dropped."""

from collections.abc import Iterator

from sqlkit.admin import Diagnostic
from sqlkit.engines import ConnectError, Engine, connect
from sqlkit.engines.landing_table import has_landing_folder, landing_table_for
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.project.config_files import read_text
from sqlkit.sql.parsing.script_reader import VARIABLE
from sqlkit.sql.scripts.statements import CreateDatabase
from sqlkit.sql.scripts.table_file import TableFile
from sqlkit.sql.tables import Table
from sqlkit.tasks import defined_tables


def set_up(project: Project, connection: str) -> Iterator[Diagnostic]:
    project.require_operator()
    engine = connect(project, connection, writing=True)
    with engine.session():
        locations = _database_locations(project) if engine.capabilities.own_metastore else {}
        for table in map(project.stored, defined_tables(project)):
            try:
                yield _set_up_table(project, connection, engine, table, locations)
            except ConnectError:
                raise
            except Error as error:
                yield Diagnostic(table.short_name, "problem", f"Not created. {error}")


def _database_locations(project: Project) -> dict[str, str]:
    """Return the LOCATION of each CREATE DATABASE in tables/ that has one."""
    locations = {}
    for path in project.sql_paths(project.root / "tables"):
        origin = project.origin(path)
        for found in TableFile(read_text(path, origin), origin).definitions():
            if isinstance(found, CreateDatabase) and found.location:
                locations[found.database] = found.location
    return locations


def _set_up_table(
    project: Project, connection: str, engine: Engine, table: Table, locations: dict[str, str]
) -> Diagnostic:
    if project.is_folder_table(table):
        folder = project.landing_folder(table)
        existed = folder.is_dir()
        folder.mkdir(parents=True, exist_ok=True)
        return Diagnostic(table.short_name, "ok" if existed else "created", f"It reads {table.location}.")
    if engine.exists(table.name):
        return Diagnostic(table.short_name, "ok", "It is there, and was left as it is.")
    project.require_writable(connection, table.kept_for or table.name)
    if engine.capabilities.own_metastore and (variable := VARIABLE.search(table.location or "")):
        raise InputError(f"{variable[0]} in its LOCATION has no value. SET it above the table, in tables/.")
    if (database := table.name.split(".")[0]) in locations and database not in engine.databases():
        engine.create_database(database, locations[database])
    if has_landing_folder(table):
        engine.create(landing_table_for(table))
        return Diagnostic(
            table.short_name, "created", f"Fill it with: sqlkit load {table.short_name} FILE..."
        )
    engine.create(table)
    return Diagnostic(table.short_name, "created", f"{len(table.columns)} columns.")
