"""Read files and source databases as Arrow tables.

loader.py is the strict loader behind `sqlkit load`: it refuses a bad or ambiguous value, with its place.
It reads a file with formats/, and gives the values their types with values/. parts.py feeds it large files.

landing/    folders of JSON files behind an external table, read as strictly
serde/      a Hive table's own files, read as leniently as Hive does: a bad value becomes NULL
databases/  MySQL and SQLite, for extract tasks
proposals/  a table definition for a file that has no table yet

The functions here import the readers on first use, since most commands read no file.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from sqlkit.readers.landing.folder import Landing, LandingFile
from sqlkit.readers.options import FileRows, ReadOptions
from sqlkit.sql.tables import Table

if TYPE_CHECKING:
    from sqlkit.readers.serde.reader import HiveRows

__all__ = [
    "FileRows",
    "Landing",
    "LandingFile",
    "ReadOptions",
    "check_landing_file",
    "is_json_landing",
    "partition_from_options",
    "read_file",
    "read_file_in_parts",
    "read_hive_files",
]


def read_file(path: Path, table: Table, options: ReadOptions) -> FileRows:
    """Return a file's rows, with exactly the table's schema."""
    parts: list[pa.Table] = []
    notes = read_file_in_parts(path, table, options, parts.append, parts.clear)
    return FileRows(pa.concat_tables(parts), notes)


def read_file_in_parts(
    path: Path,
    table: Table,
    options: ReadOptions,
    add: Callable[[pa.Table], None],
    restart: Callable[[], None],
) -> list[str]:
    """Give `add` a file's rows, a part at a time, and return the notes. `restart` must take them all back."""
    from sqlkit.readers import parts

    return parts.read(path, table, options, add, restart)


def partition_from_options(table: Table, options: ReadOptions) -> dict[str, str]:
    """Return the `--partition` values, with names and values formatted as the table has them."""
    from sqlkit.readers.values import partitions

    return partitions.from_options(table, options)


def check_landing_file(path: Path, table: Table, options: ReadOptions, as_hive: bool = False) -> FileRows:
    """Return the rows of a file for an external table's folder, or refuse the file if it does not fit."""
    from sqlkit.readers.landing import json_files
    from sqlkit.readers.serde import hive_folder

    reader = json_files if is_json_landing(table) and not as_hive else hive_folder
    return reader.check(path, table, options)


def is_json_landing(table: Table) -> bool:
    """Return whether an external table in tables/ is read as a `Landing`, and not by Hive's SerDe."""
    return table.stored_as == "json" and not table.partition_by


def read_hive_files(
    paths: Sequence[Path], table: Table, settings: Mapping[str, str] | None = None, base: Path | None = None
) -> "HiveRows":
    """Read files, or folders of files, as Hive reads them for a text or JSON table.

    `settings` are the values of a script's SET statements. Notes name a file by its path relative to `base`.
    """
    from sqlkit.readers.serde import reader

    return reader.read(paths, table, settings or {}, base)
