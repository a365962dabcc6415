"""Look at the version of each store, before anything is changed."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb

from sqlkit.engines.duckdb_file import FILE_NAME, shared_file
from sqlkit.errors import EngineError, Error, RefusedError
from sqlkit.project import Project, sensitive_columns
from sqlkit.project.backup_manifest import STATE_FOLDER
from sqlkit.project.local_metastore import read_metastore
from sqlkit.runs.ledger import Ledger
from sqlkit.scheduler.service import scheduled_connections


def require_readable(root: Path) -> None:
    for look in _looks(root):
        look()


def require_not_newer(root: Path) -> None:
    """A store that is only damaged passes: that is what a restore is for."""
    for look in _looks(root):
        try:
            look()
        except RefusedError:
            raise
        except (Error, OSError):
            continue


def _looks(root: Path) -> Iterator[Callable[[], object]]:
    yield partial(Project, root)
    if (root / STATE_FOLDER / "ledger.sqlite").exists():
        yield lambda: Ledger(root / STATE_FOLDER).close()
    yield partial(scheduled_connections, root)
    for path in sorted((root / STATE_FOLDER / sensitive_columns.FOLDER).glob("*/*.json")):
        yield partial(sensitive_columns.read_copied_file, path)
    for folder in sorted((root / STATE_FOLDER / "warehouses").glob("*/")):
        yield partial(read_metastore, folder)
        if (folder / FILE_NAME).exists():
            yield partial(_open, folder / FILE_NAME)


def _open(path: Path) -> None:
    try:
        with shared_file(path).cursor(lambda: None):
            pass
    except duckdb.Error as error:
        raise EngineError(f"The warehouse {path.parent.name} cannot be opened: {error}") from None
