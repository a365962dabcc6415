"""The preconditions of backup and restore: stores in a known format, no links, and the warehouses' locks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import duckdb

from sqlkit.engines.duckdb_file import FILE_NAME, duckdb_file_locks, shared_file
from sqlkit.errors import EngineError, Error, RefusedError
from sqlkit.project import Project, sensitive_columns
from sqlkit.project.backup_manifest import STATE_FOLDER, is_link, workspace_entries
from sqlkit.project.local_metastore import read_metastore
from sqlkit.project.locks import acquire_all
from sqlkit.qa import annotations
from sqlkit.runs.ledger import Ledger
from sqlkit.scheduler.service import scheduled_connections


def require_readable(root: Path) -> None:
    """Open each store of the workspace, and raise if one is damaged or from a newer sqlkit."""
    for open_store in _store_openers(root):
        open_store()


def require_not_newer(root: Path) -> None:
    """Refuse a workspace from a newer sqlkit. A damaged store passes, since a restore is the repair."""
    for open_store in _store_openers(root):
        try:
            open_store()
        except RefusedError:
            raise
        except (Error, OSError):
            continue


def _store_openers(root: Path) -> Iterator[Callable[[], object]]:
    """Yield a function for each store, which opens it and checks its format."""
    yield partial(Project, root)
    if (root / STATE_FOLDER / "ledger.sqlite").exists():
        yield lambda: Ledger(root / STATE_FOLDER).close()
    yield partial(scheduled_connections, root)
    for path in sorted((root / STATE_FOLDER / sensitive_columns.FOLDER).glob("*/*.json")):
        yield partial(sensitive_columns.read_copied_file, path)
    for path in sorted((root / STATE_FOLDER / annotations.FOLDER).glob("*/*.json")):
        yield partial(annotations.read_annotations_file, path)
    for folder in sorted((root / STATE_FOLDER / "warehouses").glob("*/")):
        yield partial(read_metastore, folder)
        if (folder / FILE_NAME).exists():
            yield partial(_open_warehouse, folder / FILE_NAME)


def _open_warehouse(path: Path) -> None:
    try:
        with shared_file(path).cursor(lambda: None):
            pass
    except duckdb.Error as error:
        raise EngineError(f"The warehouse {path.parent.name} cannot be opened: {error}") from error


def warehouse_names(root: Path) -> set[str]:
    return {path.name for path in (root / STATE_FOLDER / "warehouses").glob("*") if path.is_dir()}


@contextmanager
def lock_warehouses(root: Path, names: Iterable[str], seconds: float) -> Iterator[bool]:
    """Lock the embedded warehouses, and yield whether that succeeded within `seconds`.

    If so, no process has one open, not even this one. That matters: a process that closes any handle on a
    file loses DuckDB's own lock on it.
    """
    with ExitStack() as stack:
        folder = root / STATE_FOLDER / "warehouses"
        locks = [lock for name in sorted(names) for lock in duckdb_file_locks(folder / name)]
        yield acquire_all(stack, locks, seconds) is None


def require_no_links(root: Path) -> None:
    for name in (name for name in workspace_entries(root, STATE_FOLDER) if is_link(root, name)):
        raise RefusedError(
            f"{name} is a link, and backup and restore follow no links. Make {STATE_FOLDER} itself the link."
        )
