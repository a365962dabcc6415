"""Users' files as Arrow tables. The readers are imported on first use, since most commands read no file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlkit.readers.landing.folder import Landing, LandingFile
from sqlkit.readers.options import FileRows, ReadOptions, partition_from_options
from sqlkit.readers.serde.data_files import HiveRows, data_files
from sqlkit.sql.tables import Table

__all__ = [
    "FileRows",
    "HiveRows",
    "Landing",
    "LandingFile",
    "ReadOptions",
    "check_landing_file",
    "data_files",
    "is_json_landing",
    "partition_from_options",
    "read_file",
    "read_hive_files",
]


def read_file(path: Path, table: Table, options: ReadOptions) -> FileRows:
    """A file's rows, with exactly the table's schema."""
    from sqlkit.readers import loader

    return loader.read(path, table, options)


def check_landing_file(path: Path, table: Table, options: ReadOptions, as_hive: bool = False) -> FileRows:
    """Refuse a file that the external table's folder should not get; else give its rows."""
    from sqlkit.readers.landing import json_files
    from sqlkit.readers.serde import hive_folder

    return (hive_folder.check if as_hive or not is_json_landing(table) else json_files.check)(
        path, table, options
    )


def is_json_landing(table: Table) -> bool:
    """Whether an external table of tables/ is a `Landing`, which stops at a bad value and knows its dates."""
    return table.stored_as == "json" and not table.partition_by


def read_hive_files(
    paths: Sequence[Path], table: Table, settings: Mapping[str, str] | None = None, base: Path | None = None
) -> HiveRows:
    """Files, or folders of files, as Hive reads them for a text or JSON table.

    `settings` are a script's SETs. Notes name a file by its path from `base`.
    """
    from sqlkit.readers.serde import reader

    return reader.read(paths, table, settings or {}, base)
