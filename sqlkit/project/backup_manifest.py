"""The files that make up a workspace. A backup copies them, and a restore replaces them."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePath

STATE_FOLDER = ".sqlkit"
SETTINGS_FILE = PurePath("sqlkit.toml")
SIDECARS = ("-wal", "-shm", "-journal")
"""The endings of the files that SQLite keeps beside a database."""
_USER_FILES = ("sqlkit.toml", "tables", "tasks", "checks", "queries", "sources", "landing")
# Everything else in .sqlkit is backed up, so a new store needs no entry here.
_TEMPORARY = ("locks", "cache", "sessions", "restoring", "restoring.draft", "replaced")


def belongs_to_workspace(name: PurePath) -> bool:
    """Return whether a backup includes this path, which is relative to the workspace."""
    if not name.parts or ".." in name.parts:
        return False
    if any(name.name.endswith(f".sqlite{end}") for end in SIDECARS) and _may_be_database(name):
        return False
    first, *rest = name.parts
    if first != STATE_FOLDER:
        return first in _USER_FILES and not any(
            part.startswith(".") or part == "secrets.toml" for part in rest
        )
    match rest:
        case [top, *_] if top in _TEMPORARY or top.startswith("secret"):
            return False
        case ["warehouses", _, inner, *_]:
            return inner != "locks" and not inner.endswith(".tmp")
    return True


def is_database(name: PurePath) -> bool:
    """Return whether this is a SQLite file. Other processes may have it open, so only SQLite can copy it."""
    return name.suffix == ".sqlite" and _may_be_database(name)


def is_link(root: Path, name: PurePath) -> bool:
    """Return whether this is a symbolic link that must not be followed.

    sqlkit.toml and .sqlkit are always followed, since there is no workspace without them.
    """
    return name not in (SETTINGS_FILE, PurePath(STATE_FOLDER)) and (root / name).is_symlink()


def workspace_entries(root: Path, folder: str | PurePath = "") -> Iterator[PurePath]:
    """Yield the workspace's files, folders and links, each folder before its content. No link is followed."""
    try:
        with os.scandir(root / folder) as entries:
            names = sorted(PurePath(folder, entry.name) for entry in entries)
    except FileNotFoundError:
        return
    for name in filter(belongs_to_workspace, names):
        yield name
        if (root / name).is_dir() and not is_link(root, name):
            yield from workspace_entries(root, name)


def copy_database(source: Path, target: Path) -> None:
    """Copy a SQLite file in one transaction. A reader of the target sees the old content or the new."""
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?mode=rw", timeout=60, uri=True)) as reader,
        closing(sqlite3.connect(target, timeout=60)) as writer,
    ):
        reader.backup(writer)


def _may_be_database(name: PurePath) -> bool:
    return name.parts[0] in (STATE_FOLDER, "sources") and name.parts[:2] != (STATE_FOLDER, "kept")
