"""Make a consistent backup of a workspace. A run that is in progress is copied between two of its batches."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path, PurePath

from sqlkit.admin.backup_archive import pack
from sqlkit.admin.backup_guards import lock_warehouses, require_no_links, require_readable, warehouse_names
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.project.backup_manifest import (
    STATE_FOLDER,
    belongs_to_workspace,
    copy_database,
    is_database,
    is_link,
    workspace_entries,
)
from sqlkit.project.locks import BACKUP_LOCK, file_lock
from sqlkit.project.restore_swap import await_restore
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.recovery import recover

_LEDGER = PurePath(STATE_FOLDER, "ledger.sqlite")
_LOCK_SECONDS = 5.0
_RETRY_SECONDS = 0.5


def back_up(root: Path, file: Path, on_wait: Callable[[], None] = lambda: None) -> list[str]:
    """Write a backup to `file`. Return the names of the links and other files that were left out."""
    _require_new_file(root, file)
    try:
        # The scratch folder is next to the backup file, since the workspace's disk may be full.
        with tempfile.TemporaryDirectory(".part", f"{file.name}.", file.parent) as name:
            scratch = Path(name).resolve()
            links = copy_workspace(root, scratch / "copy", on_wait)
            (packed := scratch / "packed").touch(0o600)
            pack(scratch / "copy", packed)
            _require_new_file(root, file)
            packed.rename(file)
    except OSError as error:
        raise Error(f"No backup was made: {error}.") from error
    others = (path for path in root.glob("[!.]*") if not belongs_to_workspace(PurePath(path.name)))
    return sorted([*links, *(path.name for path in others if path != file.resolve())])


def copy_workspace(root: Path, folder: Path, on_wait: Callable[[], None]) -> list[str]:
    """Copy a workspace into `folder`, retrying until the copy is consistent. Return the skipped links."""
    require_no_links(root)
    require_readable(root)
    project = Project(root)
    # A restore takes every lock, so holding this one keeps it out.
    with file_lock(project.state_folder, BACKUP_LOCK), closing(Ledger(project.state_folder)) as ledger:
        await_restore(root)
        while True:
            recover(project, ledger)
            with lock_warehouses(root, names := warehouse_names(root), _LOCK_SECONDS) as locked:
                if locked:
                    shutil.rmtree(folder, ignore_errors=True)
                    _copy_databases(root, folder)
                    if not _is_publishing(folder):
                        links = _copy_files(root, folder)
                        if warehouse_names(folder) <= names:
                            return links
            on_wait()
            time.sleep(_RETRY_SECONDS)


def _require_new_file(root: Path, file: Path) -> None:
    if file.exists() or file.is_symlink():
        raise InputError(f"{file} already exists, and a backup never overwrites a file. Choose another name.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}.")
    path = file.resolve()
    if path.is_relative_to(root) and belongs_to_workspace(PurePath(path.relative_to(root).parts[0])):
        raise InputError(f"{file} would be part of the workspace that it copies. Choose another folder.")


def _copy_databases(root: Path, folder: Path) -> None:
    # The ledger is copied last, since the other databases refer to its runs.
    for name in sorted(filter(is_database, workspace_entries(root)), key=_LEDGER.__eq__):
        if not is_link(root, name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                copy_database(root / name, folder / name)
            except sqlite3.Error as error:
                raise Error(f"No backup was made: {name} could not be copied: {error}.") from error


def _is_publishing(copy: Path) -> bool:
    """Return whether the copy was made while a run was publishing.

    A cluster finishes that write regardless, and a restore of this copy would try to repair its tables.
    """
    with closing(Ledger(copy / STATE_FOLDER)) as ledger:
        return any(step.state == "publishing" for run in ledger.active() for step in ledger.steps(run.id))


def _copy_files(root: Path, folder: Path) -> list[str]:
    links = []
    for name in workspace_entries(root):
        if is_link(root, name):
            links.append(name.as_posix())
        elif (root / name).is_dir():
            (folder / name).mkdir(exist_ok=True)
        elif (root / name).is_file() and not is_database(name):
            with suppress(FileNotFoundError):
                shutil.copyfile(root / name, folder / name)
    return links
