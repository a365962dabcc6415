"""Read the source databases of extract tasks. sqlkit never writes to them."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from sqlkit.project import Project
from sqlkit.readers.databases.base import AbsentSourceError, SourceColumn, SourceDatabase, convert_exactly

__all__ = ["AbsentSourceError", "SourceColumn", "SourceDatabase", "convert_exactly", "open_database"]


def open_database(
    project: Project, name: str, cancelled: Callable[[], bool] = lambda: False
) -> AbstractContextManager[SourceDatabase]:
    """Open a source. All queries see one snapshot.

    `cancelled` is polled while a query runs, possibly from another thread.
    """
    if not (source := project.settings.sources.get(name)):
        raise AbsentSourceError(f"sqlkit.toml has no [sources.{name}]. Add it, to say where the rows are.")
    if source.engine == "sqlite":
        from sqlkit.readers.databases.sqlite import connect
    else:
        from sqlkit.readers.databases.mysql import connect
    return connect(name, source, project.root, cancelled)
