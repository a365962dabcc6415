"""Put a restored copy in the place of a workspace's files. If that is cut off, whoever comes next ends it.

.sqlkit/restoring.draft/   is being prepared, and counts for nothing
.sqlkit/restoring/         decides the restore: new/ is still to move in, and old/ gathers what it replaces
.sqlkit/replaced/TIME/     is old/, once that is whole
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


def gate(root: Path) -> FileLock:
    """Held while a run is entered in the ledger, and while a restore replaces that."""
    return file_lock(root / STATE_FOLDER, GATE_LOCK)


@contextmanager
def between_restores(root: Path) -> Iterator[None]:
    with gate(root).acquire(poll_interval=0.005):
        if _decided(root).exists():
            _carry_out(root)
        yield


def await_restore(root: Path) -> None:
    """Return once the workspace is not half restored."""
    while os.path.isdir(_decided(root)):  # noqa: PTH112 - it must not raise in a folder that we may not read
        with suppress(Timeout), gate(root).acquire(timeout=0.05):
            if _decided(root).exists():
                _carry_out(root)


def swap_in_draft(root: Path) -> Path | None:
    """Gives the folder that has what was replaced. The caller holds the gate, and nobody is at work."""
    (draft_folder(root) / "old").mkdir()
    draft_folder(root).rename(_decided(root))
    return _carry_out(root)


def _decided(root: Path) -> Path:
    return root / STATE_FOLDER / "restoring"


def _carry_out(root: Path) -> Path | None:
    new, old, replaced = _decided(root) / "new", _decided(root) / "old", None
    try:
        if old.exists():
            for name in workspace_entries(root):
                _set_aside(root, name, new, old)
            replaced = _keep(root, old)
        for name in workspace_entries(new):
            _move_in(root, name, new)
        # All that is left of it goes at one stroke.
        shutil.rmtree(spent := root / STATE_FOLDER / "cache" / "restored", ignore_errors=True)
        spent.parent.mkdir(exist_ok=True)
        _decided(root).rename(spent)
    except (OSError, sqlite3.Error) as error:
        raise Error(
            f"The restore of {root} is half done: {error}. Nothing is lost, and once that is mended, "
            "any command finishes it."
        ) from None
    shutil.rmtree(spent.parent, ignore_errors=True)
    return replaced


def _set_aside(root: Path, name: PurePath, new: Path, old: Path) -> None:
    present, aside, in_state = root / name, old / name, name.parts[0] == STATE_FOLDER
    if is_link(root, name):
        if not (new / name).exists():
            return
    elif present.is_dir() and (in_state or (new / name).is_dir()):
        return
    aside.parent.mkdir(parents=True, exist_ok=True)
    if is_database(name):
        # The app keeps the ledger open, and would go on writing to a file that was moved.
        if in_state and (new / name).exists() and _copied(present, aside):
            return
        for end in SIDECARS:
            with suppress(FileNotFoundError):
                shutil.move(f"{present}{end}", f"{aside}{end}")
    shutil.move(present, aside)


def _copied(database: Path, copy: Path) -> bool:
    try:
        copy_database(database, copy)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in _DAMAGED:
            raise
        return False
    return True


def _keep(root: Path, old: Path) -> Path | None:
    if not any(old.iterdir()):
        old.rmdir()
        return None
    (shelf := root / STATE_FOLDER / "replaced").mkdir(exist_ok=True)
    names = (f"{datetime.now(UTC):%Y%m%d-%H%M%S}{f'-{n}' * (n > 1)}" for n in count(1))
    return old.rename(next(shelf / name for name in names if not (shelf / name).exists()))


def _move_in(root: Path, name: PurePath, new: Path) -> None:
    if (new / name).is_dir():
        (root / name).mkdir(exist_ok=True)
    elif is_database(name) and name.parts[0] == STATE_FOLDER:
        copy_database(new / name, root / name)
    else:
        shutil.move(new / name, root / name)
