"""`sqlkit setup`: create the workspace's missing tables. An existing table is never altered or dropped."""

from collections.abc import Iterator

from sqlkit.admin import Diagnostic
from sqlkit.engines import ConnectError, Engine, connect
from sqlkit.engines.landing_table import has_landing_folder, landing_table_for
from sqlkit.errors import Error
from sqlkit.project import Project
from sqlkit.sql.tables import Table
from sqlkit.tasks import defined_tables


def set_up(project: Project, connection: str) -> Iterator[Diagnostic]:
    project.require_operator()
    engine = connect(project, connection, writing=True)
    with engine.session():
        for table in map(project.stored, defined_tables(project)):
            try:
                yield _set_up_table(project, connection, engine, table)
            except ConnectError:
                raise
            except Error as error:
                yield Diagnostic(table.short_name, "problem", f"Not created. {error}")


def _set_up_table(project: Project, connection: str, engine: Engine, table: Table) -> Diagnostic:
    if project.is_folder_table(table):
        folder = project.landing_folder(table)
        existed = folder.is_dir()
        folder.mkdir(parents=True, exist_ok=True)
        return Diagnostic(table.short_name, "ok" if existed else "created", f"It reads {table.location}.")
    if engine.exists(table.name):
        return Diagnostic(table.short_name, "ok", "It is there, and was left as it is.")
    project.require_writable(connection, table.kept_for or table.name)
    if has_landing_folder(table):
        engine.create(landing_table_for(table))
        return Diagnostic(
            table.short_name, "created", f"Fill it with: sqlkit load {table.short_name} FILE..."
        )
    engine.create(table)
    return Diagnostic(table.short_name, "created", f"{len(table.columns)} columns.")
