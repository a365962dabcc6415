import hashlib
import sqlite3
import zipfile
from contextlib import closing
from itertools import count

STAMP = "sqlkit-backup.json"
_numbers = count()


def files_of(root, folder="."):
    """A digest of each file but the locks. SQLite moves pages between its files, so it gives its content."""
    found = {}
    for path in (root / folder).rglob("*"):
        name = path.relative_to(root)
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                found[name] = list(database.iterdump())
        elif path.is_file() and "locks" not in name.parts and not path.suffix.startswith(".sqlite-"):
            found[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return found


def repacked(file, changes):
    """A copy of a backup with other members. None takes one out."""
    copy = file.with_name(f"repacked {next(_numbers)}.zip")
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if content is not None:
                new.writestr(name, content)
    return copy
