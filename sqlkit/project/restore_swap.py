"""Swap a restored copy for a workspace's files. If the swap is interrupted, the next command finishes it.

.sqlkit/restoring.draft/   the copy that is being prepared; everyone else ignores it
.sqlkit/restoring/         a committed restore: new/ has yet to move in, and old/ collects what it replaces
.sqlkit/replaced/TIME/     old/, once it is complete
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePath

from filelock import FileLock, Timeout

from sqlkit.errors import Error
from sqlkit.project.backup_manifest import (
    SIDECARS,
    STATE_FOLDER,
    copy_database,
    is_database,
    is_link,
    workspace_entries,
)
from sqlkit.project.locks import GATE_LOCK, file_lock

_DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


def draft_folder(root: Path) -> Path:
    return root / STATE_FOLDER / "restoring.draft"


def _gate_lock(root: Path) -> FileLock:
    return file_lock(root / STATE_FOLDER, GATE_LOCK)


@contextmanager
def between_restores(root: Path) -> Iterator[None]:
    """Keep restores out during the block, by holding the gate lock. An interrupted one is finished first."""
    with _gate_lock(root).acquire(poll_interval=0.005):
        if _committed_folder(root).exists():
            _finish_restore(root)
        yield


def await_restore(root: Path) -> None:
    """Wait until no restore is in progress. An interrupted one is finished here."""
    # Path.is_dir() would raise in a folder that this user may not read.
    while os.path.isdir(_committed_folder(root)):  # noqa: PTH112
        with suppress(Timeout), _gate_lock(root).acquire(timeout=0.05):
            if _committed_folder(root).exists():
                _finish_restore(root)


def swap_in_draft(root: Path) -> Path | None:
    """Commit the draft and move it in. Return the folder with the replaced files, if there were any.

    The caller holds the gate lock, and has made sure that no other work is in progress.
    """
    (draft_folder(root) / "old").mkdir()
    draft_folder(root).rename(_committed_folder(root))
    return _finish_restore(root)


def _committed_folder(root: Path) -> Path:
    return root / STATE_FOLDER / "restoring"


def _finish_restore(root: Path) -> Path | None:
    """Finish a committed restore. It is idempotent, so it can be repeated after a crash at any point."""
    new, old, replaced = _committed_folder(root) / "new", _committed_folder(root) / "old", None
    try:
        if old.exists():
            for name in workspace_entries(root):
                _set_aside(root, name, new, old)
            replaced = _archive(root, old)
        for name in workspace_entries(new):
            _move_in(root, name, new)
        # One atomic rename marks the restore as finished.
        shutil.rmtree(leftovers := root / STATE_FOLDER / "cache" / "restored", ignore_errors=True)
        leftovers.parent.mkdir(exist_ok=True)
        _committed_folder(root).rename(leftovers)
    except (OSError, sqlite3.Error) as error:
        raise Error(
            f"The restore of {root} is half done: {error}. Nothing is lost, and once that is fixed, "
            "any command finishes it."
        ) from error
    shutil.rmtree(leftovers.parent, ignore_errors=True)
    return replaced


def _set_aside(root: Path, name: PurePath, new: Path, old: Path) -> None:
    """Move one of the workspace's entries into `old`, unless it must stay in place."""
    current, aside, in_state = root / name, old / name, name.parts[0] == STATE_FOLDER
    if is_link(root, name):
        if not (new / name).exists():
            return
    elif current.is_dir() and (in_state or (new / name).is_dir()):
        return
    aside.parent.mkdir(parents=True, exist_ok=True)
    if is_database(name):
        # The app keeps the ledger open, and would go on writing to a file that was moved.
        if in_state and (new / name).exists() and _try_copy(current, aside):
            return
        for end in SIDECARS:
            with suppress(FileNotFoundError):
                shutil.move(f"{current}{end}", f"{aside}{end}")
    shutil.move(current, aside)


def _try_copy(database: Path, copy: Path) -> bool:
    """Copy a SQLite file. Return False if it is damaged."""
    try:
        copy_database(database, copy)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in _DAMAGED:
            raise
        return False
    return True


def _archive(root: Path, old: Path) -> Path | None:
    """Move `old` into .sqlkit/replaced/ and return its new path. Delete it if it is empty."""
    if not any(old.iterdir()):
        old.rmdir()
        return None
    (archive := root / STATE_FOLDER / "replaced").mkdir(exist_ok=True)
    names = (f"{datetime.now(UTC):%Y%m%d-%H%M%S}{f'-{n}' * (n > 1)}" for n in count(1))
    return old.rename(next(archive / name for name in names if not (archive / name).exists()))


def _move_in(root: Path, name: PurePath, new: Path) -> None:
    if (new / name).is_dir():
        (root / name).mkdir(exist_ok=True)
    elif is_database(name) and name.parts[0] == STATE_FOLDER:
        copy_database(new / name, root / name)
    else:
        shutil.move(new / name, root / name)
