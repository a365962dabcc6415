"""External tables on the embedded engine, which cannot read files itself."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from typing import TYPE_CHECKING

from sqlkit.engines import Engine
from sqlkit.project import Project
from sqlkit.readers import Landing, holds_responses
from sqlkit.sql.tables import FILE_COLUMN, Table

if TYPE_CHECKING:
    from sqlkit.readers.serde.hive_folder import HiveFolder


def is_read_as_hive(project: Project, table: Table) -> bool:
    return table.name not in project.defined or not holds_responses(table)


def landing_of(project: Project, table: Table) -> "Landing | HiveFolder":
    folder = project.landing_folder(table)
    if not is_read_as_hive(project, table):
        return Landing(folder, table, project.state_folder / "cache" / f"{table.name}.json")
    from sqlkit.readers.serde.hive_folder import HiveFolder

    return HiveFolder(folder, table, project.partition_folders(table) if table.partition_by else {(): folder})


@contextmanager
def external_tables(
    engine: Engine,
    project: Project,
    tables: Iterable[Table],
    first: date | None = None,
    last: date | None = None,
    with_file_names: bool = True,
) -> Iterator[list[str]]:
    """Make the external ones among `tables` readable, and give what the files' reader has to report."""
    read = {t: landing_of(project, t).read(first, last) for t in tables if t.external and engine.embedded}
    with ExitStack() as lent:
        for table, files in read.items():
            rows = files.rows if with_file_names else files.rows.drop_columns([FILE_COLUMN])
            lent.enter_context(engine.register_table(table, rows))
        yield [note for files in read.values() for note in files.notes]
