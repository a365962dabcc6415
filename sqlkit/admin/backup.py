"""Copy a workspace as it stands at one moment between two batches."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path, PurePath

from sqlkit.admin.backup_archive import pack
from sqlkit.admin.stored_formats import require_readable
from sqlkit.admin.warehouse_locks import closed, require_no_links, warehouse_names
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
_TURN_SECONDS = 5.0
_LOOK_SECONDS = 0.5


def back_up(root: Path, file: Path, on_wait: Callable[[], None] = lambda: None) -> list[str]:
    """Gives the names that someone may have expected in the backup, and that are not."""
    _require_free(root, file)
    try:
        # Beside the file, and not on the workspace's disk, which may be the full one.
        with tempfile.TemporaryDirectory(".part", f"{file.name}.", file.parent) as name:
            scratch = Path(name).resolve()
            links = copy_workspace(root, scratch / "copy", on_wait)
            (packed := scratch / "packed").touch(0o600)
            pack(scratch / "copy", packed)
            _require_free(root, file)
            packed.rename(file)
    except OSError as error:
        raise Error(f"No backup was made: {error}.") from None
    others = (path for path in root.glob("[!.]*") if not belongs_to_workspace(PurePath(path.name)))
    return sorted([*links, *(path.name for path in others if path != file.resolve())])


def copy_workspace(root: Path, folder: Path, on_wait: Callable[[], None]) -> list[str]:
    """Gives the links, which are left out."""
    require_no_links(root)
    require_readable(root)
    project = Project(root)
    # A restore takes every lock, so it cannot come in between.
    with file_lock(project.state_folder, BACKUP_LOCK), closing(Ledger(project.state_folder)) as ledger:
        await_restore(root)
        while True:
            recover(project, ledger)
            with closed(root, names := warehouse_names(root), _TURN_SECONDS) as ours:
                if ours:
                    shutil.rmtree(folder, ignore_errors=True)
                    _copy_databases(root, folder)
                    if not _is_publishing(folder):
                        links = _copy_files(root, folder)
                        if warehouse_names(folder) <= names:
                            return links
            on_wait()
            time.sleep(_LOOK_SECONDS)


def _require_free(root: Path, file: Path) -> None:
    if file.exists() or file.is_symlink():
        raise InputError(f"{file} is there already, and a backup replaces nothing. Choose another name.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}.")
    if (place := file.resolve()).is_relative_to(root) and belongs_to_workspace(
        PurePath(place.relative_to(root).parts[0])
    ):
        raise InputError(f"{file} would be part of the workspace that it copies. Choose another folder.")


def _copy_databases(root: Path, folder: Path) -> None:
    # The ledger comes last, since the others name its runs.
    for name in sorted(filter(is_database, workspace_entries(root)), key=_LEDGER.__eq__):
        if not is_link(root, name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                copy_database(root / name, folder / name)
            except sqlite3.Error as error:
                raise Error(f"No backup was made: {name} could not be copied: {error}.") from None


def _is_publishing(copy: Path) -> bool:
    """A cluster goes on without us, and a restore of this moment would try to repair its tables."""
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
