"""Browse and backfill a Hive-style warehouse, with preview, checks and undo."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from sqlkit.errors import Error, RunError

if TYPE_CHECKING:
    from sqlkit.api import Workspace

__all__ = ["Error", "RunError", "init", "open", "restore"]


def open(path: str | PathLike[str] = ".", connection: str | None = None) -> Workspace:
    """Open a workspace folder, on its default connection unless another is named."""
    from sqlkit.api import Workspace

    return Workspace(path, connection)


def init(path: str | PathLike[str], *, empty: bool = False, blank: bool = False) -> Workspace:
    """Create a workspace. `empty` leaves out the demo rows, and `blank` the built-in tables and tasks too."""
    from sqlkit.starter import create_workspace

    return create_workspace(path, empty, blank)


def restore(file: str | PathLike[str], path: str | PathLike[str] = ".") -> Path | None:
    """Restore a backup over a workspace or into a new folder. Return the folder that keeps the old files."""
    from sqlkit.admin.restore import restore

    return restore(Path(file).expanduser(), Path(path).expanduser().resolve())
