"""Have a workspace's embedded warehouses to oneself."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlkit.engines.duckdb_file import duckdb_file_locks
from sqlkit.errors import RefusedError
from sqlkit.project.backup_manifest import STATE_FOLDER, is_link, workspace_entries
from sqlkit.project.locks import acquire_all


def warehouse_names(root: Path) -> set[str]:
    return {path.name for path in (root / STATE_FOLDER / "warehouses").glob("*") if path.is_dir()}


@contextmanager
def closed(root: Path, names: Iterable[str], seconds: float) -> Iterator[bool]:
    """Whether all could be had within `seconds`. If so, nobody has one open, not even this process.

    That matters, because a process that closes any handle on a file loses DuckDB's own lock on it.
    """
    with ExitStack() as held:
        locks = [
            lock
            for name in sorted(names)
            for lock in duckdb_file_locks(root / STATE_FOLDER / "warehouses" / name)
        ]
        yield acquire_all(held, locks, seconds) is None


def require_no_links(root: Path) -> None:
    for name in (name for name in workspace_entries(root, STATE_FOLDER) if is_link(root, name)):
        raise RefusedError(
            f"{name} is a link, and a backup or a restore follows none. Make {STATE_FOLDER} itself the link."
        )
